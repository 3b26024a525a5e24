package backlog

import (
	"cmp"
	"flag"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/eventbus/eventbus/internal/resource"
)

func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil { // the command line still overrides it
		panic(err)
	}
	os.Exit(m.Run())
}

// A machine runs one lane's queues beside two plain lists, with a store and a journal in memory.
type machine struct {
	ledger  *Ledger
	queues  *Queues
	stored  map[uint64][]byte
	lastSeq uint64
	commits [][]byte
	shipped *Shipment

	now          int64
	last         resource.Position
	ready, timed []Entry
}

func newMachine() *machine {
	m := &machine{ledger: &Ledger{}, stored: map[uint64][]byte{}, now: 1 << 40, last: 1 << 20}
	m.queues = new(m.ledger.NewQueues(7))
	return m
}

func (m *machine) take(t *rapid.T, take func() (Entry, bool, *Chunk)) (Entry, bool) {
	for {
		e, ok, load := take()
		if load == nil {
			return e, ok
		}
		m.load(t, load)
	}
}

func (m *machine) load(t *rapid.T, c *Chunk) {
	if err := c.Load(c.seq, m.stored[c.seq]); err != nil {
		t.Fatal(err)
	}
}

func (m *machine) Push(t *rapid.T) {
	span := rapid.SampledFrom([]int64{0, 0, 50, 100_000, 1 << 31}).Draw(t, "span")
	for i := range rapid.IntRange(1, 1300).Draw(t, "count") {
		m.last += resource.Position(1 + i%3*4096)
		e := Entry{Pos: m.last}
		if i%5 == 4 {
			e = Entry{Pos: m.last - 70000, Origin: m.last, First: m.now, Replay: 2, Attempts: 3, Status: 502, Alone: true, Once: i%2 == 0}
		}
		if span == 0 {
			m.ready = append(m.ready, e)
		} else {
			e.Due = m.now + int64(i)*7919%span
			m.timed = append(m.timed, e)
		}
		m.queues.Push(e, m.now)
	}
}

func (m *machine) TakeReady(t *rapid.T) {
	for range min(rapid.IntRange(1, 900).Draw(t, "count"), len(m.ready)) {
		if e, _ := m.take(t, m.queues.TakeReady); e != m.ready[0] {
			t.Fatalf("took %+v, want %+v", e, m.ready[0])
		}
		m.ready = m.ready[1:]
	}
}

func (m *machine) TakeNewest(t *rapid.T) {
	for range min(rapid.IntRange(1, 20).Draw(t, "count"), len(m.ready)) {
		last := len(m.ready) - 1
		if e, _ := m.take(t, m.queues.TakeNewest); e != m.ready[last] {
			t.Fatalf("took %+v, want %+v", e, m.ready[last])
		}
		m.ready = m.ready[:last]
	}
}

// Wait checks that no entry comes up early, and none later than the Resolution.
func (m *machine) Wait(t *rapid.T) {
	m.now += rapid.SampledFrom([]int64{Resolution, 30, 20_000, 1 << 29}).Draw(t, "wait")
	taken := map[Entry]bool{}
	for m.queues.NextWake() <= m.now {
		if e, ok := m.take(t, func() (Entry, bool, *Chunk) { return m.queues.TakeDue(m.now) }); ok {
			taken[e] = true
		}
	}
	m.timed = slices.DeleteFunc(m.timed, func(e Entry) bool {
		if taken[e] && e.Due > m.now || !taken[e] && e.Due <= m.now-Resolution {
			t.Fatalf("at %d, taken is %t for %+v", m.now, taken[e], e)
		}
		return taken[e]
	})
}

func (m *machine) Hasten(t *rapid.T) {
	m.queues.Hasten(0)
	if rapid.Bool().Draw(t, "restart") {
		m.Restart(t)
	}
	for i, e := range m.timed {
		if e.Attempts > 0 {
			m.timed[i].Due = 0
		}
	}
	m.Wait(t)
}

func (m *machine) Expedite(t *rapid.T) {
	if len(m.timed) == 0 {
		return
	}
	e := &m.timed[rapid.IntRange(0, len(m.timed)-1).Draw(t, "entry")]
	m.queues.Expedite(e.Known(), m.now)
	if e.Attempts > 0 {
		e.Due = 0
	}
	m.Wait(t)
}

// List checks that pages of any size have the ready entries in their order, and then the others.
func (m *machine) List(t *rapid.T) {
	var listed []Entry
	for size := rapid.IntRange(200, 900).Draw(t, "size"); len(listed) < m.queues.Len(); {
		before := len(listed)
		for _, s := range m.queues.Stretches(before, size) {
			if s.Stored != nil {
				s.Entries, _ = s.Stored.Entries(m.stored[s.Stored.Seq])
			}
			listed = append(listed, s.Entries...)
		}
		if want := min(before+size, m.queues.Len()); len(listed) != want {
			t.Fatalf("a page ends at %d, want %d", len(listed), want)
		}
	}
	byKnown := func(a, b Entry) int { return cmp.Compare(a.Known(), b.Known()) }
	timed := listed[len(m.ready):]
	slices.SortFunc(timed, byKnown)
	if !slices.Equal(listed[:len(m.ready)], m.ready) || !slices.Equal(timed, slices.SortedFunc(slices.Values(m.timed), byKnown)) {
		t.Fatal("the pages are not what waits")
	}
}

func (m *machine) Evict(t *rapid.T) {
	cut := resource.Position(rapid.Uint64Range(0, uint64(m.last)).Draw(t, "cut"))
	var got, want []Entry
	for more := true; more; {
		var taken []Entry
		var load *Chunk
		if taken, more, load = m.queues.TakeBelow(cut); load != nil {
			m.load(t, load)
		}
		got = append(got, taken...)
	}
	below := func(e Entry) bool {
		if e.Pos < cut {
			want = append(want, e)
		}
		return e.Pos < cut
	}
	m.ready, m.timed = slices.DeleteFunc(m.ready, below), slices.DeleteFunc(m.timed, below)
	byKnown := func(a, b Entry) int { return cmp.Compare(a.Known(), b.Known()) }
	if !slices.Equal(slices.SortedFunc(slices.Values(got), byKnown), slices.SortedFunc(slices.Values(want), byKnown)) {
		t.Fatalf("evicted %d, want %d", len(got), len(want))
	}
}

// Ship begins a write to the store, or ends the one under way, perhaps with a failure halfway.
func (m *machine) Ship(t *rapid.T) {
	if m.shipped == nil {
		if rapid.Bool().Draw(t, "seal") {
			m.queues.Seal()
		}
		m.shipped = new(m.ledger.Ship(50))
		return
	}
	var seqs []uint64
	for _, data := range m.shipped.Data[:max(0, len(m.shipped.Data)-rapid.IntRange(0, 1).Draw(t, "failed"))] {
		m.lastSeq++
		m.stored[m.lastSeq], seqs = slices.Clone(data), append(seqs, m.lastSeq)
	}
	m.ledger.Shipped(*m.shipped, seqs)
	m.shipped = nil
}

func (m *machine) Commit(t *rapid.T) {
	if rapid.IntRange(0, 4).Draw(t, "snapshot") == 0 {
		m.commits = nil
		m.queues.Rewind()
	}
	m.commits = append(m.commits, m.ledger.AppendChanges(AppendLane(nil, 7, &Progress{Matched: 1}, nil)))
	for _, ref := range m.ledger.TakeFreed() {
		delete(m.stored, ref.Seq)
	}
}

func (m *machine) Restart(t *rapid.T) {
	m.Commit(t)
	state, err := Restore(m.commits)
	if err != nil {
		t.Fatal(err)
	}
	if len(state.Stored) != len(m.stored) {
		t.Fatalf("%d chunks are in use, and %d stored", len(state.Stored), len(m.stored))
	}
	m.ledger, m.queues, m.shipped, m.commits = state.Ledger, &state.Lanes[7].Queues, nil, nil
	m.queues.Rewind() // a new owner's first commit is a snapshot
}

func (m *machine) Check(t *rapid.T) {
	if m.queues.Len() != len(m.ready)+len(m.timed) {
		t.Fatalf("the length is %d, want %d", m.queues.Len(), len(m.ready)+len(m.timed))
	}
	inline, lowest := 0, m.queues.Lowest(1<<62)
	for c := range m.queues.chunks() {
		if c.seq == 0 {
			inline += len(c.data)
		}
	}
	if inline != m.ledger.Inline() {
		t.Fatalf("%d bytes are inline, and the ledger says %d", inline, m.ledger.Inline())
	}
	for _, e := range slices.Concat(m.ready, m.timed) {
		if e.Pos < lowest {
			t.Fatalf("%s lies before the lowest, %s", e.Pos, lowest)
		}
	}
}

func TestQueuesAgreeWithPlainListsThroughStoreAndJournal(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { t.Repeat(rapid.StateMachineActions(newMachine())) })
}

func TestAMillionEntriesLeaveLittleInMemory(t *testing.T) {
	m := newMachine()
	for i := range int64(1_000_000) {
		m.queues.Push(Entry{Pos: resource.At(uint64(i), 0), Due: i % 2 * (m.now + i*7919%(1<<31))}, m.now)
	}
	shipment := m.ledger.Ship(1 << 20)
	seqs := make([]uint64, len(shipment.Data))
	for i := range seqs {
		seqs[i] = uint64(i + 1)
	}
	m.ledger.Shipped(shipment, seqs)
	if inline, queues := m.ledger.Inline(), len(m.queues.queues); inline > 256<<10 || queues > 80 {
		t.Fatalf("%d bytes are inline, in %d queues", inline, queues)
	}
}

func TestLaneAndMarksComeBack(t *testing.T) {
	marks, open := Marks{1, 2, 3}, []Entry{{Pos: 9}, {Pos: 4, GivenUp: true, Due: 5}}
	progress := Progress{1, 2, 3, 4, 5, resource.Loss{Count: 6, From: 7, To: 8}, 9, true, Replay{10, 11, 12, 13}, 14, 15, 16, 17, "no", Repair{7, "a part is missing"}, Tally{18, 19, 20, 21}, 22, resource.FilterErrors{Count: 3, Last: resource.FilterError{Position: 9, Detail: "wrong kind"}}, 23, 0.5, true}
	leases := []Lease{{Open: 1, Receipt: Receipt{1, 15: 2}, Since: 24, Until: 25}}
	commit := AppendLane(AppendLeases(AppendLane(AppendMarks(nil, marks), 1, &progress, open), 1, leases), 2, &progress, nil)
	state, err := Restore([][]byte{commit, AppendLaneGone(nil, 2)})
	if err != nil || state.Marks != marks || len(state.Lanes) != 1 || state.Lanes[1].Progress != progress || !slices.Equal(state.Lanes[1].Open, open) ||
		!slices.Equal(state.Lanes[1].Leases, leases) {
		t.Fatalf("got %+v, %v", state, err)
	}
}

// FuzzRestore checks that whatever restores can be emptied of as many entries as it claims to have.
func FuzzRestore(f *testing.F) {
	m := newMachine()
	for i := range 9 {
		m.queues.Push(Entry{Pos: resource.Position(i), Due: int64(i % 3)}, 0)
	}
	f.Add(m.ledger.AppendChanges(AppendLane(AppendMarks(nil, Marks{}), 7, &Progress{}, []Entry{{Pos: 1}})))
	f.Add(AppendLeases(AppendLane(nil, 7, &Progress{}, []Entry{{Pos: 1}}), 7, []Lease{{Until: 9}}))
	f.Fuzz(func(t *testing.T, commit []byte) {
		state, err := Restore([][]byte{commit})
		if err != nil {
			return
		}
		for _, lane := range state.Lanes {
			if slices.ContainsFunc(lane.Leases, func(l Lease) bool { return l.Open >= len(lane.Open) }) {
				t.Fatalf("the leases %v are not among %d entries", lane.Leases, len(lane.Open))
			}
			for len(lane.Queues.queues) > 0 {
				if _, ok, load := lane.Queues.take(0, 0, (*Chunk).takeFirst); !ok {
					lane.Queues.Discard(load)
				}
			}
			if lane.Queues.Len() != 0 {
				t.Fatalf("%d entries are left", lane.Queues.Len())
			}
		}
	})
}
