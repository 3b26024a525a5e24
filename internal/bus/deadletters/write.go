package deadletters

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// A write that the store turns down has usually lost a race with another shard's, and the next one shares out what is
// left. After maxRefusals the server is taken to have less room than the budget says.
const maxRefusals = 4

// errFull is the store.ErrFull of a subscription that has no more claim to the store than the others.
var errFull error = fullError{}

type fullError struct{}

func (fullError) Error() string {
	return "the dead-letter store is full: redrive or delete dead letters, or raise --max-deadletters"
}

func (fullError) Unwrap() error { return store.ErrFull }

// A Letter is a dead letter to be written.
type Letter struct {
	// At is where the log has the event, and Known the position by which users know it.
	At, Known resource.Position
	Attempts  int
	Reason    string
}

// A Request is the letters of one subscription.
type Request struct {
	Subscription store.ID
	Letters      []Letter
	// Count, if it is set, is told that the first letters are stored, but for those at the indexes in missing: the log no
	// longer has their events. It is called while others wait, so that no letter gives way before it is counted, and it
	// must not call the box.
	Count func(done int, missing []int)
}

// A Result says what became of a Request.
type Result struct {
	// Done is how many of the first letters are dealt with.
	Done int
	// Err is why the next letter cannot be stored. Without one, the rest only wait for the next write.
	Err error
}

// A Form is how letters are stored.
type Form uint8

const (
	// Single letters each have their event with them.
	Single Form = iota
	// Listed letters share their events with the other subscriptions of the shard. That pays for many at once.
	Listed
)

// Write stores a few megabytes of the letters, taking one of each request in turn, and returns a result for each
// request. No two may be for the same subscription. A letter replaces an earlier one at its position.
func (b *Box) Write(ctx context.Context, requests []Request, form Form) []Result {
	p := &plan{box: b, form: form, denied: b.recentlyDenied()}
	p.parts = make([]part, len(requests))
	for i, r := range requests {
		p.parts[i].Request = r
	}
	err := b.enter(ctx)
	if err == nil {
		err = b.carryOut(ctx, p)
		p.count()
		b.leave()
	}
	if err == nil {
		b.claimRoom(ctx, p.parts)
	}
	results := make([]Result, len(requests))
	for i, d := range p.parts {
		results[i] = d.result
		if d.result.Done < len(d.Letters) {
			results[i].Err = cmp.Or(d.result.Err, err)
		}
	}
	return results
}

func (b *Box) carryOut(ctx context.Context, p *plan) error {
	if err := take(ctx, b.keeper.transfers); err != nil {
		return err
	}
	defer func() { <-b.keeper.transfers }()
	space, err := b.space(ctx)
	if err != nil {
		return err
	}
	p.index, p.free = b.index, b.free(space, b.keeper.copies.Load())
	if b.index == nil {
		p.index, p.form = newIndex(b.unit()), Single
	}
	p.fill(ctx)
	records, checkpoints := p.records()
	replaced, err := p.replaced(ctx)
	if err != nil {
		return err
	}
	if !b.config.MayWrite() {
		return errLeaseExpired
	}
	if err := b.announce(replaced, Taken); err != nil {
		return err
	}

	seqs, err := b.stored.Save(ctx, records)
	p.markStored(checkpoints[:len(seqs)], err == nil)
	if b.index != nil {
		b.updateIndex(ctx, records, seqs, replaced, err)
	}
	if !errors.Is(err, store.ErrFull) {
		b.refusals = 0
		return err
	}
	b.refusals++
	if b.refusals > maxRefusals {
		return err
	}
	return nil
}

// updateIndex brings the index up to date after a write, which stored the first records and may have failed.
func (b *Box) updateIndex(ctx context.Context, records []store.DeadRecord, seqs []uint64, replaced *removal, failure error) {
	x := b.index
	// Sequence numbers go back when the stream was made anew.
	sure := len(seqs) == 0 || seqs[0] > x.lastSeq
	sure = sure && (failure == nil || errors.Is(failure, store.ErrFull) && len(replaced.cuts) == 0)
	var changes []Change
	changed := map[*account]bool{nil: true}
	for i, seq := range seqs {
		if a := x.add(seq, records[i]); !changed[a] {
			changed[a], changes = true, append(changes, Change{Subscription: a.id})
		}
	}
	if !sure {
		_ = b.invalidateIndex(failure)
		return
	}
	// The letters are stored whatever becomes of those that they replace.
	if err := b.erase(ctx, replaced); err != nil {
		b.journal.Warn(err)
		return
	}
	b.note(changes)
}

// nextTime returns a time for a record that is later than that of the subscription's others, whatever the clocks say.
func (d *part) nextTime() time.Time {
	d.newest = max(time.Now().UnixNano(), d.newest+1)
	return time.Unix(0, d.newest)
}
