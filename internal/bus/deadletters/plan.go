package deadletters

import (
	"cmp"
	"context"
	"slices"

	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	// One write holds about writeBytes of events, and at most writeSingles single letters.
	writeBytes   = 4 << 20
	writeSingles = 1000

	// bundleBytes trades the records that are written and deleted against what is read to get at one event.
	bundleBytes = 128 << 10

	// A list goes whole when its subscription gives way, so its events weigh at most this part of the store.
	listsPerStore = 16
	maxListed     = 1000
	// listedBytes is what a letter usually adds to a list.
	listedBytes = 3
)

// A plan is what one write stores. It is put together in the box's turn.
type plan struct {
	box    *Box
	index  *index
	form   Form
	parts  []part
	denied map[store.ID]bool

	// free is the weight that the store can still take, and bytes the size of the events so far.
	free  int64
	bytes int

	singles []single
	copies  []store.DeadCopy
	// sizes has the events among the copies, and missing those that the log has lost.
	sizes   map[resource.Position]int
	missing map[resource.Position]bool
}

// A part is what a plan has of one request.
type part struct {
	Request
	result Result
	// taken counts the letters that are in the plan, or missing. Those are listed by their indexes.
	taken   int
	missing []int
	// claim is set if the next letter needs more room than there is.
	claim *Claim

	held, newest int64
	list         store.DeadList
	// positions are those of its letters in the plan.
	positions []resource.Position
}

type single struct {
	letter     store.DeadLetter
	checkpoint checkpoint
}

// A checkpoint says that a part is done up to a letter, once a certain record is stored.
type checkpoint struct {
	part *part
	done int
}

// fill takes the parts' letters in turns. Subscriptions that wait for the same events then keep the same ones when
// room runs out, and one with many letters does not hold up one with few.
func (p *plan) fill(ctx context.Context) {
	p.sizes, p.missing = map[resource.Position]int{}, map[resource.Position]bool{}
	open := make([]*part, len(p.parts))
	for i := range p.parts {
		d := &p.parts[i]
		if a := p.index.accounts[d.Subscription]; a != nil {
			d.held, d.newest = a.held, a.tally.Newest
		}
		// A subscription's letters are dropped in a turn after its deletion, so these would stay behind.
		if _, exists := p.box.journal.Owner(d.Subscription); !exists {
			d.taken = len(d.Letters)
		}
		open[i] = d
	}
	for len(open) > 0 {
		open = slices.DeleteFunc(open, func(d *part) bool { return d.taken == len(d.Letters) || !p.takeNext(ctx, d) })
	}
}

// takeNext reports false if the plan can take no more of this part.
func (p *plan) takeNext(ctx context.Context, d *part) (taken bool) {
	letter := d.Letters[d.taken]
	if p.form == Listed {
		taken = p.takeListed(ctx, d, letter)
	} else {
		taken = p.takeSingle(ctx, d, letter)
	}
	if taken {
		d.taken++
	}
	return taken
}

func (p *plan) takeSingle(ctx context.Context, d *part, letter Letter) bool {
	if len(p.singles) == writeSingles || slices.Contains(d.positions, letter.Known) {
		return false
	}
	item, found, goOn := p.event(ctx, d, letter)
	if !found {
		return goOn
	}
	stored := store.DeadLetter{Subscription: d.Subscription, Position: letter.Known, Attempts: letter.Attempts, Reason: letter.Reason, Item: item}
	weight := p.index.weigh(stored.Size())
	if !p.admit(d, d.held, weight) {
		return false
	}
	stored.Time = d.nextTime()
	p.singles, p.bytes = append(p.singles, single{stored, checkpoint{d, d.taken + 1}}), p.bytes+item.Size()
	d.held, d.positions = d.held+weight, append(d.positions, letter.Known)
	return true
}

func (p *plan) takeListed(ctx context.Context, d *part, letter Letter) bool {
	x, list, cost := p.index, &d.list, int64(listedBytes)
	weight := max(int64(list.EventBytes), int64(len(list.Entries))*x.unit)
	switch {
	case len(list.Entries) == 0:
		list.Reason, cost = letter.Reason, x.weigh(store.DeadOverhead+len(letter.Reason))
	case len(list.Entries) == maxListed, letter.Reason != list.Reason, weight >= min(p.box.stored.Allowed()/listsPerStore, writeBytes):
		return false
	}
	size := cmp.Or(p.sizes[letter.Known], int(x.copies[letter.Known].size))
	if size == 0 {
		item, found, goOn := p.event(ctx, d, letter)
		if !found {
			return goOn
		}
		size = item.Size()
		if !p.admit(d, d.held, cost+x.weigh(size+store.DeadEntrySize)) {
			return false
		}
		p.copies, p.sizes[letter.Known], p.bytes = append(p.copies, store.DeadCopy{Position: letter.Known, Item: item}), size, p.bytes+size
	} else if !p.admit(d, d.held/2, cost) {
		// Whoever paid for the copy went to its limit, so its equals may use half of the room that they have to leave.
		return false
	}
	list.Entries, list.EventBytes = append(list.Entries, store.DeadEntry{Position: letter.Known, Attempts: letter.Attempts}), list.EventBytes+size
	d.held += x.weigh(size)
	return true
}

// event reads a letter's event. If it is not found, goOn says whether the part has dealt with the letter all the same.
func (p *plan) event(ctx context.Context, d *part, letter Letter) (item store.Item, found, goOn bool) {
	if p.bytes >= writeBytes {
		return item, false, false
	}
	err := store.ErrNotFound
	if !p.missing[letter.At] {
		item, err = p.box.config.Event(ctx, letter.At)
	}
	switch {
	case eventlog.IsMissing(err):
		p.missing[letter.At], d.missing = true, append(d.missing, d.taken)
		return item, false, true
	case err != nil:
		d.result.Err = err
		return item, false, false
	}
	return store.Item{Event: eventlog.Detach(item.Event), Via: item.Via}, true, true
}

// admit takes room for a part's next letter, as for one that holds so much, or else notes why there is none.
func (p *plan) admit(d *part, held, cost int64) bool {
	switch {
	case fair.MayStore(held, cost, p.free):
		p.free -= cost
		return true
	case p.box.index == nil || p.denied[d.Subscription]:
		d.result.Err = errFull
	case d.taken == len(d.missing):
		// The others find out in the next write, by what the store then really holds.
		d.claim = &Claim{Held: d.held, More: cost}
	}
	return false
}

// records puts copies before the lists that need them, since a write that fails has stored the first records.
func (p *plan) records() (records []store.DeadRecord, checkpoints []checkpoint) {
	for rest := p.copies; len(rest) > 0; {
		n, bytes := 1, rest[0].Item.Size()
		for n < len(rest) && bytes+rest[n].Item.Size() <= bundleBytes {
			n, bytes = n+1, bytes+rest[n].Item.Size()
		}
		records, checkpoints, rest = append(records, store.DeadCopies{ID: store.NewID(), Copies: rest[:n]}), append(checkpoints, checkpoint{}), rest[n:]
	}
	for _, one := range p.singles {
		records, checkpoints = append(records, one.letter), append(checkpoints, one.checkpoint)
	}
	for i := range p.parts {
		d := &p.parts[i]
		if len(d.list.Entries) > 0 {
			records, checkpoints = append(records, d.finishList()), append(checkpoints, checkpoint{d, d.taken})
		}
	}
	return records, checkpoints
}

func (d *part) finishList() store.DeadList {
	l := d.list
	slices.SortFunc(l.Entries, func(a, b store.DeadEntry) int { return cmp.Compare(a.Position, b.Position) })
	l.Entries = slices.CompactFunc(l.Entries, func(a, b store.DeadEntry) bool { return a.Position == b.Position })
	l.Subscription, l.Time, l.Reason = d.Subscription, d.nextTime(), resource.Clip(l.Reason)
	d.positions = make([]resource.Position, len(l.Entries))
	for i, e := range l.Entries {
		d.positions[i] = e.Position
	}
	return l
}

// replaced returns the stored letters whose positions the plan has too. It comes after records.
func (p *plan) replaced(ctx context.Context) (*removal, error) {
	m := p.box.newRemoval(p.index)
	for i := range p.parts {
		d := &p.parts[i]
		a := p.index.accounts[d.Subscription]
		if a == nil {
			continue
		}
		slices.Sort(d.positions)
		if err := m.cutWhere(ctx, a, d.positions, func(record) bool { return true }); err != nil {
			return nil, err
		}
		for j, c := range m.cuts[a] {
			m.cuts[a][j].overwritten = p.form == Single && !c.record.listed
		}
	}
	return m, nil
}

// markStored notes how far each part has come, by the records that were stored.
func (p *plan) markStored(stored []checkpoint, all bool) {
	for _, c := range stored {
		if c.part != nil {
			c.part.result.Done = c.done
		}
	}
	for i := range p.parts {
		switch d := &p.parts[i]; {
		case all:
			d.result.Done = d.taken
		case d.result.Done < d.taken:
			d.result.Err = nil // It was about a later letter.
		}
	}
}

// count tells each request of the letters that are done.
func (p *plan) count() {
	for _, d := range p.parts {
		if done := d.result.Done; done > 0 && d.Count != nil {
			n, _ := slices.BinarySearch(d.missing, done)
			d.Count(done, d.missing[:n])
		}
	}
}
