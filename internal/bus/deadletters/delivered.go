package deadletters

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	// Replays wait while a shard has so many notes, which take about a second to work off. A handover waits for that too.
	manyDelivered = 2000
	// maxDelivered is for a store that fails to delete, which must not stop a subscription.
	maxDelivered = 500_000
)

// deliveries notes the events that were delivered although they may have a dead letter. From then on no list or redrive
// finds that, and it is deleted soon after. A crash forgets the notes, and such a letter stays.
type deliveries struct {
	// mu is taken after all other locks.
	mu sync.Mutex
	// through has, for each event, the time of its subscription's newest letter when it was delivered. A later letter
	// for it tells of a later failure, and stays.
	through map[store.ID]map[resource.Position]int64
	count   int
	// held has the subscriptions whose replays wait, and failing is set while the last try to delete has failed.
	held    map[store.ID]bool
	failing bool
}

// NoteDelivered has the letter at a position deleted, if there is one that is not newer than through. It waits for
// nothing, and reports false if too many notes are waiting already.
func (b *Box) NoteDelivered(subscription store.ID, p resource.Position, through int64) bool {
	d := &b.delivered
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.count >= maxDelivered {
		return false
	}
	if d.through == nil {
		d.through = map[store.ID]map[resource.Position]int64{}
	}
	if d.through[subscription] == nil {
		d.through[subscription] = map[resource.Position]int64{}
	}
	if _, noted := d.through[subscription][p]; !noted {
		d.count++
	}
	d.through[subscription][p] = through
	b.wake.Raise()
	return true
}

// HoldsReplay reports whether a subscription's replay has to wait, until the Journal is told to Release it.
func (b *Box) HoldsReplay(subscription store.ID) bool {
	d := &b.delivered
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.count < manyDelivered || d.failing || len(d.through[subscription]) == 0 {
		return false
	}
	if d.held == nil {
		d.held = map[store.ID]bool{}
	}
	d.held[subscription] = true
	return true
}

func (d *deliveries) release(failing bool) (held []store.ID) {
	d.mu.Lock()
	defer d.mu.Unlock()
	held, d.held, d.failing = slices.Collect(maps.Keys(d.held)), nil, failing
	return held
}

// clearAndRelease is one round of Run. If the index could not be read, it is given that failure, and only releases.
func (b *Box) clearAndRelease(ctx context.Context, journal Journal, failure error) error {
	busy := failure == nil && len(b.delivered.subscriptions()) > 0
	if busy {
		failure = b.ClearDelivered(ctx)
	}
	for _, subscription := range b.delivered.release(failure != nil) {
		journal.Release(subscription)
	}
	if busy {
		background.Sleep(ctx, clearPause)
	}
	return failure
}

// leaveOut removes the letters that are to be deleted.
func (d *deliveries) leaveOut(subscription store.ID, refs []Ref) []Ref {
	d.mu.Lock()
	defer d.mu.Unlock()
	through := d.through[subscription]
	return slices.DeleteFunc(refs, func(ref Ref) bool { return ref.Time <= through[ref.Position] })
}

func (d *deliveries) subscriptions() []store.ID {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.through))
}

func (d *deliveries) of(subscription store.ID) map[resource.Position]int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.through[subscription])
}

// forget keeps the notes that have changed since they were read.
func (d *deliveries) forget(subscription store.ID, done map[resource.Position]int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	notes := d.through[subscription]
	d.count -= len(notes)
	maps.DeleteFunc(notes, func(p resource.Position, through int64) bool { return done[p] == through })
	d.count += len(notes)
	if len(notes) == 0 {
		delete(d.through, subscription)
	}
}

// ClearDelivered deletes the letters of the events that have been noted so far. Others have their turns in between, and
// so do the subscriptions.
func (b *Box) ClearDelivered(ctx context.Context) error {
	var cleanups []*cleanup
	for _, id := range b.delivered.subscriptions() {
		through := b.delivered.of(id)
		cleanups = append(cleanups, &cleanup{subscription: id, through: through, positions: slices.Sorted(maps.Keys(through))})
	}
	for len(cleanups) > 0 {
		c, more := cleanups[0], false
		err := b.serve(ctx, func(ctx context.Context) (err error) {
			more, err = b.clearSome(ctx, c)
			return err
		})
		if err != nil {
			return err
		}
		cleanups = cleanups[1:]
		if more {
			cleanups = append(cleanups, c)
		} else {
			b.delivered.forget(c.subscription, c.through)
		}
	}
	return nil
}

// A cleanup is the notes of one subscription, on their way through its records.
type cleanup struct {
	subscription store.ID
	through      map[resource.Position]int64
	positions    []resource.Position
	// since is the time of the first record that has not been looked at.
	since int64
}

// deliveredIn returns the positions that a record may have letters for which are to go.
func (c *cleanup) deliveredIn(r record) (positions []resource.Position) {
	first, _ := slices.BinarySearch(c.positions, r.from)
	for _, p := range c.positions[first:] {
		if p > r.to {
			break
		}
		if r.time <= c.through[p] {
			positions = append(positions, p)
		}
	}
	return positions
}

// clearSome is one turn's work, and reports whether there is more.
func (b *Box) clearSome(ctx context.Context, c *cleanup) (more bool, err error) {
	if b.index == nil || b.index.accounts[c.subscription] == nil {
		return false, nil
	}
	a, m := b.index.accounts[c.subscription], b.newRemoval(b.index)
	records, since, requests := a.since(c.since), c.since, 0
	// The oldest letters take one request together, and each that lies behind one which stays takes its own.
	behind := len(records) < len(a.records)
	for _, r := range records {
		if r.time > since && (requests >= batchScattered || len(m.cuts[a]) >= recordsPerTurn) {
			since, more = r.time, true
			break
		}
		positions := c.deliveredIn(r)
		if len(positions) > 0 {
			if err := m.cut(ctx, a, r, positions); err != nil {
				return false, err
			}
		}
		if len(positions) > 0 && (behind || r.listed) {
			requests++
		}
		since, behind = r.time, behind || len(positions) == 0 || r.listed
	}
	if err := b.remove(ctx, m, Delivered); err != nil {
		return false, err
	}
	c.since = since
	return more, nil
}
