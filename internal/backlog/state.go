package backlog

import (
	"bytes"
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
)

// A commit is a series of records, each of which replaces the last one about the same thing.
const (
	recordMarks = iota + 1
	recordLane
	recordLaneGone
	recordChunk
	recordChunkGone
	// These are of format 2, and follow the recordLane that they add to.
	recordLaneRepair
	recordLaneTally
	recordLanePace
	recordLaneFilterErrors
	recordLaneLeases
	recordLaneAsked
	recordLaneAllowedRate
	recordLaneAlarm
)

// Marks are a shard's places in the log.
type Marks struct {
	Next  resource.Position // the checkpoint: every match before it is settled or in the backlog
	Last  resource.Position // the last event before the checkpoint
	Floor uint64            // the shard needs no message before it, and never will again
}

// Progress is what a subscription remembers besides its entries.
type Progress struct {
	Matched, Delivered, Dropped, DeadLettered, Expired uint64
	Lost                                               resource.Loss

	// Backfill is where the catch-up from the subscription's start goes on, until it is Backfilled.
	Backfill   resource.Position
	Backfilled bool
	Replay     Replay

	HoldUntil   int64  // the end of a Retry-After
	Resumes     uint64 // how many resumes have been acted on
	Failures    uint64 // since the last success
	LastErrorAt int64
	LastError   string

	Repair Repair
	Tally  Tally
	// LastRequestAt is what a rate limit counts from. It is 0 without one.
	LastRequestAt int64
	FilterErrors  resource.FilterErrors
	// AskedAt is when a worker last asked for events.
	AskedAt int64
	// AllowedRate is the requests a second that the sink's handshake has allowed. It is 0 for any number.
	AllowedRate float64
	// AlarmOpen is set while the last system event about the sink says that it is down.
	AlarmOpen bool
}

// A Tally says how many dead letters the store must have for a subscription. It rises after they are stored and falls
// before they are deleted, so a crash can leave more than it says, and only damage fewer.
type Tally struct {
	Count uint64
	// Newest is the time of the last one that was counted, in nanoseconds since the epoch.
	Newest int64
	// Their positions lie within these.
	From, To resource.Position
}

// Repair is what a subscription remembers of damage to the store.
type Repair struct {
	// Before RedoUntil, a backfill also takes the events that are addressed to the subscription alone. The router has
	// handed them over once, to a backlog that is gone.
	RedoUntil resource.Position
	// Damage describes it to people.
	Damage string
}

// Replay is the progress of a subscription's latest replay.
type Replay struct {
	Number           uint32
	Cursor           resource.Position
	Matched, Settled uint64
}

// AppendMarks adds the shard's marks to a commit.
func AppendMarks(commit []byte, m Marks) []byte {
	return codec.Uints(commit, recordMarks, uint64(m.Next), uint64(m.Last), m.Floor)
}

// AppendLane adds a subscription's progress and its open entries, which are those that are in no chunk.
func AppendLane(commit []byte, lane uint64, p *Progress, open []Entry) []byte {
	commit = codec.Fixed(append(commit, recordLane), lane)
	commit = codec.Uints(commit, p.Matched, p.Delivered, p.Dropped, p.DeadLettered, p.Expired,
		p.Lost.Count, uint64(p.Lost.From), uint64(p.Lost.To), uint64(p.Backfill), codec.Flag(p.Backfilled),
		uint64(p.Replay.Number), uint64(p.Replay.Cursor), p.Replay.Matched, p.Replay.Settled,
		uint64(p.HoldUntil), p.Resumes, p.Failures, uint64(p.LastErrorAt))
	commit = codec.Uints(codec.Text(commit, p.LastError), uint64(len(open)))
	var previous resource.Position
	for _, e := range open {
		commit, previous = e.appendTo(commit, previous), e.Pos
	}
	if p.Repair != (Repair{}) {
		commit = codec.Fixed(append(commit, recordLaneRepair), lane)
		commit = codec.Text(codec.Uints(commit, uint64(p.Repair.RedoUntil)), p.Repair.Damage)
	}
	if t := p.Tally; t != (Tally{}) {
		commit = appendTally(commit, lane, t)
	}
	if p.LastRequestAt != 0 {
		commit = codec.Uints(codec.Fixed(append(commit, recordLanePace), lane), uint64(p.LastRequestAt))
	}
	if e := p.FilterErrors; e.Count > 0 {
		commit = codec.Fixed(append(commit, recordLaneFilterErrors), lane)
		commit = codec.Text(codec.Uints(commit, e.Count, uint64(e.Last.Position)), e.Last.Detail)
	}
	if p.AskedAt != 0 {
		commit = codec.Uints(codec.Fixed(append(commit, recordLaneAsked), lane), uint64(p.AskedAt))
	}
	if p.AllowedRate != 0 {
		commit = codec.Fixed(codec.Fixed(append(commit, recordLaneAllowedRate), lane), math.Float64bits(p.AllowedRate))
	}
	if p.AlarmOpen {
		commit = codec.Fixed(append(commit, recordLaneAlarm), lane)
	}
	return commit
}

// readAddition reads the rest of a record that adds to a lane.
func (lane *Lane) readAddition(kind uint64, r *codec.Reader) {
	p := &lane.Progress
	position := func() resource.Position { return resource.Position(r.Uint()) }
	switch kind {
	case recordLaneRepair:
		p.Repair = Repair{RedoUntil: position(), Damage: string(r.Bytes())}
	case recordLaneTally:
		p.Tally = Tally{r.Uint(), int64(r.Uint()), position(), position()}
	case recordLanePace:
		p.LastRequestAt = int64(r.Uint())
	case recordLaneFilterErrors:
		p.FilterErrors = resource.FilterErrors{Count: r.Uint(), Last: resource.FilterError{Position: position(), Detail: string(r.Bytes())}}
	case recordLaneLeases:
		lane.readLeases(r)
	case recordLaneAsked:
		p.AskedAt = int64(r.Uint())
	case recordLaneAllowedRate:
		p.AllowedRate = math.Float64frombits(r.Fixed())
	case recordLaneAlarm:
		p.AlarmOpen = true
	}
}

func readLane(r *codec.Reader) Lane {
	position := func() resource.Position { return resource.Position(r.Uint()) }
	lane := Lane{Progress: Progress{
		Matched: r.Uint(), Delivered: r.Uint(), Dropped: r.Uint(), DeadLettered: r.Uint(), Expired: r.Uint(),
		Lost:     resource.Loss{Count: r.Uint(), From: position(), To: position()},
		Backfill: position(), Backfilled: r.Uint() != 0,
		Replay:    Replay{Number: uint32(r.Uint()), Cursor: position(), Matched: r.Uint(), Settled: r.Uint()},
		HoldUntil: int64(r.Uint()), Resumes: r.Uint(), Failures: r.Uint(), LastErrorAt: int64(r.Uint()),
		LastError: string(r.Bytes()),
	}}
	var previous resource.Position
	for range r.AtMost(r.Len()) {
		e := readEntry(r, previous)
		lane.Open, previous = append(lane.Open, e), e.Pos
	}
	return lane
}

// AppendLaneGone adds that a subscription was deleted.
func AppendLaneGone(commit []byte, lane uint64) []byte {
	return codec.Fixed(append(commit, recordLaneGone), lane)
}

// AppendChanges adds the chunks that changed since the last call, each with only the bytes that are new.
func (l *Ledger) AppendChanges(commit []byte) []byte {
	for _, c := range l.dirty {
		c.dirty = false
		commit = c.appendTo(commit)
	}
	l.dirty = nil
	return commit
}

// Rewind makes the next AppendChanges carry these queues whole, as a snapshot needs.
func (q *Queues) Rewind() {
	for c := range q.chunks() {
		c.journaled = 0
		q.ledger.touch(c)
	}
}

func (c *Chunk) appendTo(commit []byte) []byte {
	if c.empty() {
		return codec.Uints(commit, recordChunkGone, c.id)
	}
	commit = codec.Fixed(codec.Uints(commit, recordChunk, c.id), c.lane)
	commit = codec.Uints(commit, uint64(c.wake), c.seq, uint64(c.count), uint64(c.taken),
		uint64(c.low), uint64(c.first), uint64(c.last))
	if c.seq == 0 {
		commit = codec.Text(codec.Uints(commit, uint64(c.journaled)), c.data[c.journaled:])
		c.journaled = len(c.data)
	}
	return commit
}

func readChunk(r *codec.Reader, chunks map[uint64]*Chunk) {
	c := &Chunk{
		id: r.Uint(), lane: r.Fixed(), wake: int64(r.Uint()), seq: r.Uint(),
		count: r.AtMost(chunkSize), taken: r.AtMost(chunkSize),
		low: resource.Position(r.Uint()), first: resource.Position(r.Uint()), last: resource.Position(r.Uint()),
	}
	if c.taken >= c.count {
		r.Fail()
	}
	if c.seq == 0 {
		if before := chunks[c.id]; before != nil {
			c.data = before.data
		}
		kept := r.AtMost(len(c.data))
		c.data = append(c.data[:kept], r.Bytes()...)
	}
	chunks[c.id] = c
}

// State is a shard as its journal left it.
type State struct {
	Marks  Marks
	Ledger *Ledger
	Lanes  map[uint64]*Lane
	Stored map[uint64]bool // the sequence numbers of the chunks in use
}

// Filtered returns a position before which every event has met the filters of all the lanes that have begun.
func (s State) Filtered() resource.Position {
	p := s.Marks.Next
	for _, lane := range s.Lanes {
		if lane.Progress.Backfill != 0 && !lane.Progress.Backfilled {
			p = min(p, lane.Progress.Backfill)
		}
	}
	return p
}

// OldestWaiting returns a position that no event lies before which is still to be filtered or delivered.
func (s State) OldestWaiting() resource.Position {
	p := s.Filtered()
	for _, lane := range s.Lanes {
		p = lane.Queues.Lowest(p)
		for _, e := range lane.Open {
			p = min(p, e.Pos)
		}
	}
	return p
}

// A Lane is one subscription's part of a State.
type Lane struct {
	Progress Progress
	Open     []Entry
	Leases   []Lease
	Queues   Queues
}

// Restore replays a snapshot and the commits after it.
func Restore(commits [][]byte) (State, error) {
	state := State{Ledger: &Ledger{}, Lanes: map[uint64]*Lane{}, Stored: map[uint64]bool{}}
	chunks := map[uint64]*Chunk{}
	for _, commit := range commits {
		r := codec.NewReader(commit)
		for r.Len() > 0 {
			switch kind := r.Uint(); kind {
			case recordMarks:
				state.Marks = Marks{Next: resource.Position(r.Uint()), Last: resource.Position(r.Uint()), Floor: r.Uint()}
			case recordLane:
				id := r.Fixed()
				state.Lanes[id] = new(readLane(&r))
			case recordLaneRepair, recordLaneTally, recordLanePace, recordLaneFilterErrors,
				recordLaneLeases, recordLaneAsked, recordLaneAllowedRate, recordLaneAlarm:
				if lane := state.Lanes[r.Fixed()]; lane != nil {
					lane.readAddition(kind, &r)
				} else {
					r.Fail()
				}
			case recordLaneGone:
				delete(state.Lanes, r.Fixed())
			case recordChunk:
				readChunk(&r, chunks)
			case recordChunkGone:
				delete(chunks, r.Uint())
			default:
				r.Fail()
			}
		}
		if r.Err() != nil {
			return State{}, r.Err()
		}
	}
	for id, lane := range state.Lanes {
		lane.Queues = state.Ledger.NewQueues(id)
	}
	for _, c := range slices.SortedFunc(maps.Values(chunks), func(a, b *Chunk) int { return cmp.Compare(a.id, b.id) }) {
		if err := state.adopt(c); err != nil {
			return State{}, err
		}
	}
	return state, nil
}

func (s State) adopt(c *Chunk) error {
	lane := s.Lanes[c.lane]
	if lane == nil {
		return codec.ErrDamaged
	}
	if c.seq != 0 {
		c.sealed, s.Stored[c.seq] = true, true
	} else {
		data := bytes.Clone(c.data)
		c.data = nil
		if err := c.Load(0, data); err != nil {
			return err
		}
		c.cutToCount()
		s.Ledger.inline += len(c.data)
		if c.count == chunkSize {
			s.Ledger.seal(c)
		}
	}
	to := lane.Queues.queue(c.wake)
	if n := len(to.chunks); n > 0 {
		s.Ledger.seal(to.chunks[n-1])
	}
	to.chunks = append(to.chunks, c)
	lane.Queues.size += c.count - c.taken
	s.Ledger.lastID = c.id
	return nil
}
