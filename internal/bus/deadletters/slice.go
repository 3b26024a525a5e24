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
	// One write holds about sliceBytes of events, and at most sliceSingles single letters.
	sliceBytes   = 4 << 20
	sliceSingles = 1000

	// bundleBytes trades the records that are written and deleted against what is read to get at one event.
	bundleBytes = 128 << 10

	// A list goes whole when its subscription gives way, so its events weigh at most this part of the store.
	listsPerStore = 16
	maxListed     = 1000
	// listedBytes is what a letter usually adds to a list.
	listedBytes = 3
)

// A slice is what one write stores. It is put together in the box's turn.
type slice struct {
	box      *Box
	index    *index
	form     Form
	drafts   []draft
	hopeless map[store.ID]bool

	// free is the weight that the store can still take, and bytes the size of the events so far.
	free  int64
	bytes int

	singles []single
	copies  []store.DeadCopy
	// sizes has the events among the copies, and missing those that the log has lost.
	sizes   map[resource.Position]int
	missing map[resource.Position]bool
}

// A draft is one request's part of a slice.
type draft struct {
	Request
	result Result
	// taken counts the letters that are in the slice, or missing. Those are listed by their indexes.
	taken   int
	missing []int
	// claim is set if the next letter needs more room than there is.
	claim *Claim

	held, newest int64
	list         store.DeadList
	// positions are those of its letters in the slice.
	positions []resource.Position
}

type single struct {
	letter store.DeadLetter
	end    end
}

// An end says that a draft is done up to a letter, once a certain record is stored.
type end struct {
	draft *draft
	done  int
}

// fill takes the drafts' letters in turns. Subscriptions that wait for the same events then keep the same ones when
// room runs out, and one with many letters does not hold up one with few.
func (s *slice) fill(ctx context.Context) {
	s.sizes, s.missing = map[resource.Position]int{}, map[resource.Position]bool{}
	open := make([]*draft, len(s.drafts))
	for i := range s.drafts {
		d := &s.drafts[i]
		if a := s.index.accounts[d.Subscription]; a != nil {
			d.held, d.newest = a.held, a.tally.Newest
		}
		// A subscription's letters are dropped in a turn after its deletion, so these would stay behind.
		if _, exists := s.box.journal.Owner(d.Subscription); !exists {
			d.taken = len(d.Letters)
		}
		open[i] = d
	}
	for len(open) > 0 {
		open = slices.DeleteFunc(open, func(d *draft) bool { return d.taken == len(d.Letters) || !s.takeNext(ctx, d) })
	}
}

// takeNext reports false if the draft's part of the slice is complete.
func (s *slice) takeNext(ctx context.Context, d *draft) (taken bool) {
	letter := d.Letters[d.taken]
	if s.form == Listed {
		taken = s.takeListed(ctx, d, letter)
	} else {
		taken = s.takeSingle(ctx, d, letter)
	}
	if taken {
		d.taken++
	}
	return taken
}

func (s *slice) takeSingle(ctx context.Context, d *draft, letter Letter) bool {
	if len(s.singles) == sliceSingles || slices.Contains(d.positions, letter.Known) {
		return false
	}
	item, found, goOn := s.event(ctx, d, letter)
	if !found {
		return goOn
	}
	stored := store.DeadLetter{Subscription: d.Subscription, Position: letter.Known, Attempts: letter.Attempts, Reason: letter.Reason, Item: item}
	weight := s.index.weigh(stored.Size())
	if !s.admit(d, d.held, weight) {
		return false
	}
	stored.Time = d.nextTime()
	s.singles, s.bytes = append(s.singles, single{stored, end{d, d.taken + 1}}), s.bytes+item.Size()
	d.held, d.positions = d.held+weight, append(d.positions, letter.Known)
	return true
}

func (s *slice) takeListed(ctx context.Context, d *draft, letter Letter) bool {
	x, list, cost := s.index, &d.list, int64(listedBytes)
	weight := max(int64(list.EventBytes), int64(len(list.Entries))*x.unit)
	switch {
	case len(list.Entries) == 0:
		list.Reason, cost = letter.Reason, x.weigh(store.DeadOverhead+len(letter.Reason))
	case len(list.Entries) == maxListed, letter.Reason != list.Reason, weight >= min(s.box.stored.Allowed()/listsPerStore, sliceBytes):
		return false
	}
	size := cmp.Or(s.sizes[letter.Known], int(x.copies[letter.Known].size))
	if size == 0 {
		item, found, goOn := s.event(ctx, d, letter)
		if !found {
			return goOn
		}
		size = item.Size()
		if !s.admit(d, d.held, cost+x.weigh(size+store.DeadEntrySize)) {
			return false
		}
		s.copies, s.sizes[letter.Known], s.bytes = append(s.copies, store.DeadCopy{Position: letter.Known, Item: item}), size, s.bytes+size
	} else if !s.admit(d, d.held/2, cost) {
		// Whoever paid for the copy went to its limit, so its equals may use half of the room that they have to leave.
		return false
	}
	list.Entries, list.EventBytes = append(list.Entries, store.DeadEntry{Position: letter.Known, Attempts: letter.Attempts}), list.EventBytes+size
	d.held += x.weigh(size)
	return true
}

// event reads a letter's event. If it is not found, goOn says whether the draft has dealt with the letter all the same.
func (s *slice) event(ctx context.Context, d *draft, letter Letter) (item store.Item, found, goOn bool) {
	if s.bytes >= sliceBytes {
		return item, false, false
	}
	err := store.ErrNotFound
	if !s.missing[letter.At] {
		item, err = s.box.config.Event(ctx, letter.At)
	}
	switch {
	case eventlog.IsMissing(err):
		s.missing[letter.At], d.missing = true, append(d.missing, d.taken)
		return item, false, true
	case err != nil:
		d.result.Err = err
		return item, false, false
	}
	return store.Item{Event: eventlog.Detach(item.Event), Via: item.Via}, true, true
}

// admit takes room for a draft's next letter, as for one that holds so much, or else notes why there is none.
func (s *slice) admit(d *draft, held, cost int64) bool {
	switch {
	case fair.MayStore(held, cost, s.free):
		s.free -= cost
		return true
	case s.box.index == nil || s.hopeless[d.Subscription]:
		d.result.Err = ErrFull
	case d.taken == len(d.missing):
		// The others find out in the next write, by what the store then really holds.
		d.claim = &Claim{Held: d.held, More: cost}
	}
	return false
}

// records puts copies before the lists that need them, since a write that fails has stored the first records.
func (s *slice) records() (records []store.DeadRecord, ends []end) {
	for rest := s.copies; len(rest) > 0; {
		n, bytes := 1, rest[0].Item.Size()
		for n < len(rest) && bytes+rest[n].Item.Size() <= bundleBytes {
			n, bytes = n+1, bytes+rest[n].Item.Size()
		}
		records, ends, rest = append(records, store.DeadCopies{ID: store.NewID(), Copies: rest[:n]}), append(ends, end{}), rest[n:]
	}
	for _, one := range s.singles {
		records, ends = append(records, one.letter), append(ends, one.end)
	}
	for i := range s.drafts {
		d := &s.drafts[i]
		if len(d.list.Entries) > 0 {
			records, ends = append(records, d.finishList()), append(ends, end{d, d.taken})
		}
	}
	return records, ends
}

func (d *draft) finishList() store.DeadList {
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

// replaced returns the stored letters whose positions the slice has too. It comes after records.
func (s *slice) replaced(ctx context.Context) (*removal, error) {
	m := s.box.newRemoval(s.index)
	for i := range s.drafts {
		d := &s.drafts[i]
		a := s.index.accounts[d.Subscription]
		if a == nil {
			continue
		}
		slices.Sort(d.positions)
		if err := m.cutWhere(ctx, a, d.positions, func(record) bool { return true }); err != nil {
			return nil, err
		}
		for j, c := range m.cuts[a] {
			m.cuts[a][j].overwritten = s.form == Single && !c.record.listed
		}
	}
	return m, nil
}

// settle notes how far each draft has come, by the records that were stored.
func (s *slice) settle(stored []end, all bool) {
	for _, e := range stored {
		if e.draft != nil {
			e.draft.result.Done = e.done
		}
	}
	for i := range s.drafts {
		switch d := &s.drafts[i]; {
		case all:
			d.result.Done = d.taken
		case d.result.Done < d.taken:
			d.result.Err = nil // It was about a later letter.
		}
	}
}

// count tells each request of the letters that are done.
func (s *slice) count() {
	for _, d := range s.drafts {
		if done := d.result.Done; done > 0 && d.Count != nil {
			n, _ := slices.BinarySearch(d.missing, done)
			d.Count(done, d.missing[:n])
		}
	}
}
