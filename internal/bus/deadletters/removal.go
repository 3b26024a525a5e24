package deadletters

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	// While others wait, an expiry or a deleted subscription makes about requestsPerTurn requests to the store, and
	// gathers up to recordsPerTurn records in memory.
	requestsPerTurn = 256
	recordsPerTurn  = 20_000

	// manyAccounts is how many subscriptions' deletes are worth a look at all of the shard's records.
	manyAccounts = 8
)

// A removal is letters that are to go. Gathering them reads lists, and changes nothing.
type removal struct {
	box   *Box
	index *index
	// cuts has each account's in the order of its records.
	cuts map[*account][]cut
	// released counts, for each shared copy, the lists that would let go of it.
	released map[resource.Position]int32
	// freed is the weight that the store would get back.
	freed int64
}

// A cut is what goes of one record.
type cut struct {
	record record
	gone   resource.Loss
	// rest is nil unless a part of a list stays.
	rest *store.DeadList
	// overwritten is set for a letter whose place another has taken in the store.
	overwritten bool
}

func goneBy(cuts []cut) (gone resource.Loss) {
	for _, c := range cuts {
		gone = resource.JoinLosses(gone, c.gone)
	}
	return gone
}

func (b *Box) newRemoval(x *index) *removal {
	return &removal{box: b, index: x, cuts: map[*account][]cut{}, released: map[resource.Position]int32{}}
}

// list reads a record that is a list.
func (b *Box) list(ctx context.Context, a *account, r record) (store.DeadList, error) {
	list, err := b.stored.List(ctx, a.id, time.Unix(0, r.time))
	if errors.Is(err, store.ErrNotFound) || err == nil && len(list.Entries) != int(r.count) {
		return list, b.invalidateIndex(errOutOfDate)
	}
	return list, err
}

// cut adds those letters of a record whose positions are among the given ones, which ascend. nil means all.
func (m *removal) cut(ctx context.Context, a *account, r record, positions []resource.Position) error {
	if !r.listed {
		m.cuts[a] = append(m.cuts[a], cut{record: r, gone: resource.Loss{Count: 1, From: r.from, To: r.to}})
		m.freed += m.index.weight(r)
		return nil
	}
	list, err := m.box.list(ctx, a, r)
	if err != nil {
		return err
	}
	c := cut{record: r}
	list.EventBytes = 0
	list.Entries = slices.DeleteFunc(list.Entries, func(e store.DeadEntry) bool {
		if _, chosen := slices.BinarySearch(positions, e.Position); !chosen && positions != nil {
			list.EventBytes += int(m.index.copies[e.Position].size)
			return false
		}
		c.gone = resource.JoinLosses(c.gone, resource.Loss{Count: 1, From: e.Position, To: e.Position})
		m.release(e.Position)
		return true
	})
	if len(list.Entries) > 0 {
		c.rest = &list
	} else {
		m.freed += m.index.weigh(store.DeadOverhead + int(r.count))
	}
	if c.gone.Count > 0 {
		m.cuts[a] = append(m.cuts[a], c)
	}
	return nil
}

func (m *removal) release(p resource.Position) {
	m.released[p]++
	if c := m.index.copies[p]; c.lists == m.released[p] {
		m.freed += m.index.weigh(int(c.size))
	}
}

// cutWhere adds an account's letters at the positions, which ascend, from the records that satisfy among.
func (m *removal) cutWhere(ctx context.Context, a *account, positions []resource.Position, among func(record) bool) error {
	if len(positions) == 0 || a.tally.Count == 0 || positions[0] > a.tally.To {
		return nil
	}
	for _, r := range a.records {
		if !r.mayHold(positions) || !among(r) {
			continue
		}
		if err := m.cut(ctx, a, r, positions); err != nil {
			return err
		}
	}
	return nil
}

// cutOldest adds an account's next oldest records for as long as they satisfy while.
func (m *removal) cutOldest(ctx context.Context, a *account, while func(record) bool) error {
	for _, r := range a.records[len(m.cuts[a]):] {
		if !while(r) {
			break
		}
		if err := m.cut(ctx, a, r, nil); err != nil {
			return err
		}
	}
	return nil
}

// cutReplaced adds the letters up to the given time whose positions a later record has too.
func (m *removal) cutReplaced(ctx context.Context, a *account, through int64) error {
	var positions []resource.Position
	for _, r := range slices.Backward(a.records) {
		if r.time <= through {
			break
		}
		entries, err := m.box.entries(ctx, a, r)
		if err != nil {
			return err
		}
		for _, e := range entries {
			positions = append(positions, e.Position)
		}
	}
	slices.Sort(positions)
	return m.cutWhere(ctx, a, positions, func(r record) bool { return r.time <= through })
}

func (b *Box) entries(ctx context.Context, a *account, r record) ([]store.DeadEntry, error) {
	if !r.listed {
		return []store.DeadEntry{{Position: r.from}}, nil
	}
	list, err := b.list(ctx, a, r)
	return list.Entries, err
}

// detach takes a removal's letters out of the index.
func (x *index) detach(m *removal) {
	for a, cuts := range m.cuts {
		first, _ := slices.BinarySearchFunc(a.records, cuts[0].record, compareRecords)
		kept := a.records[:first]
		for _, r := range a.records[first:] {
			if len(cuts) == 0 || r != cuts[0].record {
				kept = append(kept, r)
				continue
			}
			a.tally.Count, a.held = a.tally.Count-cuts[0].gone.Count, a.held-x.weight(r)
			if rest := cuts[0].rest; rest != nil {
				r = listRecord(r.seq, *rest)
				kept, a.held = append(kept, r), a.held+x.weight(r)
			}
			cuts = cuts[1:]
		}
		a.records = kept
		if len(kept) <= cap(kept)/4 {
			a.records = append([]record(nil), kept...)
		}
	}
	for p, lists := range m.released {
		x.release(p, lists)
	}
}

// remove carries a removal out.
func (b *Box) remove(ctx context.Context, m *removal, why RemovalReason) error {
	if err := b.announce(m, why); err != nil {
		return err
	}
	return b.erase(ctx, m)
}

// announce has the journal stop counting a removal's letters, or a crash would make their deletion look like damage.
func (b *Box) announce(m *removal, why RemovalReason) error {
	if len(m.cuts) == 0 {
		return nil
	}
	if !b.config.MayWrite() {
		return errLeaseExpired
	}
	b.index.detach(m)
	changes := make([]Change, 0, len(m.cuts))
	for a, cuts := range m.cuts {
		changes = append(changes, Change{Subscription: a.id, Gone: goneBy(cuts), Why: why})
	}
	b.note(changes)
	return b.commit()
}

func (b *Box) commit() error {
	if err := b.journal.Commit(); err != nil {
		return b.invalidateIndex(err)
	}
	return nil
}

// erase deletes from the store what has been announced, and then the copies that no list needs.
func (b *Box) erase(ctx context.Context, m *removal) error {
	listsThrough := m.oldestLists()
	if err := b.stored.DeleteListsThrough(ctx, listsThrough); err != nil {
		return b.invalidateIndex(err)
	}
	var rests []store.DeadRecord
	for a, cuts := range m.cuts {
		if err := b.eraseRecords(ctx, a, cuts, listsThrough); err != nil {
			return b.invalidateIndex(err)
		}
		for _, c := range cuts {
			if c.rest != nil {
				rests = append(rests, *c.rest)
			}
		}
	}
	seqs, err := b.stored.Replace(ctx, rests)
	if err != nil {
		return b.invalidateIndex(err)
	}
	for i, seq := range seqs {
		list := rests[i].(store.DeadList)
		records := b.index.accounts[list.Subscription].records
		at, _ := slices.BinarySearchFunc(records, listRecord(seq, list), compareRecords)
		records[at].seq, b.index.lastSeq = seq, max(b.index.lastSeq, seq)
	}
	return b.compact(ctx)
}

// oldestLists returns a sequence number up to which all the shard's lists go, or 0. Subscriptions that were evicted
// together give way together, and a request for each of thousands would hold up the shard's next eviction. It comes
// after detach.
func (m *removal) oldestLists() (through uint64) {
	if len(m.cuts) < manyAccounts {
		return 0
	}
	firstKept := uint64(math.MaxUint64)
	for _, a := range m.index.accounts {
		for _, r := range a.records {
			if r.listed {
				firstKept = min(firstKept, r.seq)
			}
		}
	}
	for _, cuts := range m.cuts {
		for _, c := range cuts {
			if c.record.listed && c.record.seq < firstKept {
				through = max(through, c.record.seq)
			}
		}
	}
	return through
}

// eraseRecords takes one request for all the records that were stored before any that stays. The lists up to
// listsThrough are gone already.
func (b *Box) eraseRecords(ctx context.Context, a *account, cuts []cut, listsThrough uint64) error {
	firstKept, through := uint64(math.MaxUint64), uint64(0)
	for _, r := range a.records {
		firstKept = min(firstKept, r.seq)
	}
	var others []store.DeadKey
	for _, c := range cuts {
		switch {
		case c.rest != nil, c.overwritten, c.record.listed && c.record.seq <= listsThrough:
		case c.record.seq < firstKept && len(cuts) > 1:
			through = max(through, c.record.seq)
		default:
			others = append(others, c.record.key(a.id))
		}
	}
	err := b.stored.DeleteThrough(ctx, a.id, through)
	for i := 0; i < len(others) && err == nil; i++ {
		err = b.stored.Delete(ctx, others[i])
	}
	return err
}
