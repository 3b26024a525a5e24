package deadletters

import (
	"cmp"
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// An index describes what the store holds for a shard. It has an entry for each record and each shared copy, and none
// for a list's letters, of which there may be billions.
type index struct {
	// unit is the least that a letter weighs: the store's bytes for each record that it may hold. With that, one measure
	// covers both of its limits.
	unit int64

	accounts map[store.ID]*account
	copies   map[resource.Position]sharedCopy
	// bundles counts the stored ones, and toCompact holds those with events that no list may need any more.
	bundles   int
	toCompact map[*bundle]struct{}
	// lastSeq is the highest sequence number that the store is known to have given out.
	lastSeq uint64
}

func newIndex(unit int64) *index {
	return &index{unit: unit, accounts: map[store.ID]*account{}, copies: map[resource.Position]sharedCopy{}, toCompact: map[*bundle]struct{}{}}
}

// An account is the dead letters of one subscription.
type account struct {
	id store.ID
	// records has the oldest first.
	records []record
	tally   backlog.Tally
	// held is the weight of its letters. A shared copy counts in full for each subscription that needs it, so that none
	// grows when another deletes its letters.
	held int64
}

// A record is a store.DeadLetter or a store.DeadList.
type record struct {
	seq      uint64
	time     int64
	from, to resource.Position
	// bytes is the size of a letter, or of a list's events.
	bytes  uint32
	count  uint32
	kind   kind
	listed bool
}

// A sharedCopy is an event that lists refer to.
type sharedCopy struct {
	bundle      *bundle
	size, lists int32
}

// A bundle is one store.DeadCopies.
type bundle struct {
	id        store.ID
	positions []resource.Position
}

func letterRecord(seq uint64, l store.DeadLetter) record {
	return record{seq: seq, time: l.Time.UnixNano(), from: l.Position, to: l.Position, bytes: uint32(l.Size()), count: 1, kind: kindOf(l.Reason)}
}

func listRecord(seq uint64, l store.DeadList) record {
	return record{
		seq: seq, time: l.Time.UnixNano(), from: l.Entries[0].Position, to: l.Entries[len(l.Entries)-1].Position,
		bytes: uint32(l.EventBytes), count: uint32(len(l.Entries)), kind: kindOf(l.Reason), listed: true,
	}
}

// compareRecords tells apart by their positions the letters of format 1 that have the same time.
func compareRecords(a, b record) int {
	if a.time != b.time || a.listed || b.listed {
		return cmp.Compare(a.time, b.time)
	}
	return cmp.Compare(a.from, b.from)
}

func (r record) key(subscription store.ID) store.DeadKey {
	if r.listed {
		return store.DeadList{Subscription: subscription, Time: time.Unix(0, r.time)}.Key()
	}
	return store.DeadLetter{Subscription: subscription, Position: r.from}.Key()
}

// mayHold reports whether any of the positions, which ascend, lies within the record's range.
func (r record) mayHold(positions []resource.Position) bool {
	if r.to < positions[0] {
		return false
	}
	i, _ := slices.BinarySearch(positions, r.from)
	return i < len(positions) && positions[i] <= r.to
}

func (x *index) weigh(bytes int) int64 { return max(int64(bytes), x.unit) }

func (x *index) weight(r record) int64 { return max(int64(r.bytes), int64(r.count)*x.unit) }

func (x *index) account(id store.ID) *account {
	a := x.accounts[id]
	if a == nil {
		a = &account{id: id}
		x.accounts[id] = a
	}
	return a
}

// count adds a record to its account's sums.
func (x *index) count(a *account, r record) {
	t := &a.tally
	if t.Count == 0 {
		t.From, t.To = r.from, r.to
	}
	t.Count, t.Newest, t.From, t.To = t.Count+uint64(r.count), max(t.Newest, r.time), min(t.From, r.from), max(t.To, r.to)
	a.held += x.weight(r)
}

// add takes in a record that is in the store, and returns its account, or nil for shared copies.
func (x *index) add(seq uint64, stored store.DeadRecord) *account {
	x.lastSeq = max(x.lastSeq, seq)
	switch stored := stored.(type) {
	case store.DeadLetter:
		return x.addRecord(stored.Subscription, letterRecord(seq, stored))
	case store.DeadList:
		for _, e := range stored.Entries {
			c := x.copies[e.Position]
			c.lists++
			x.copies[e.Position] = c
		}
		return x.addRecord(stored.Subscription, listRecord(seq, stored))
	case store.DeadCopies:
		x.addBundle(stored)
	}
	return nil
}

func (x *index) addRecord(id store.ID, r record) *account {
	a := x.account(id)
	a.records = append(a.records, r)
	x.count(a, r)
	return a
}

// addBundle marks the bundle for compaction, since the lists that need it may never get stored.
func (x *index) addBundle(stored store.DeadCopies) {
	b := &bundle{id: stored.ID, positions: make([]resource.Position, len(stored.Copies))}
	for i, one := range stored.Copies {
		c := x.copies[one.Position]
		c.bundle, c.size = b, int32(one.Item.Size())
		x.copies[one.Position], b.positions[i] = c, one.Position
	}
	x.bundles++
	x.toCompact[b] = struct{}{}
}

// needs reports whether a list refers to the copy of an event that a bundle has.
func (x *index) needs(b *bundle, p resource.Position) bool {
	c := x.copies[p]
	return c.bundle == b && c.lists > 0
}

// release notes that so many lists fewer refer to an event.
func (x *index) release(p resource.Position, lists int32) {
	c := x.copies[p]
	c.lists -= lists
	x.copies[p] = c
	switch {
	case c.lists > 0:
	case c.bundle == nil:
		delete(x.copies, p)
	default:
		x.toCompact[c.bundle] = struct{}{}
	}
}
