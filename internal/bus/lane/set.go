package lane

import (
	"math"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/resource"
)

// A Set is the lanes of one shard with what they share: their place in the log, their memory and their journal.
type Set struct {
	random func(n int64) int64

	// These are lists, not maps, so that whatever visits them all does so in the same order every time. awake has the
	// lanes that do not rest, and idle those of them that may have run out of work.
	seats       []*Seat
	awake, idle []*Lane
	// tallies has those of the lanes' progress that are not zero, so that summing them up wakes no lane.
	tallies map[ID]backlog.Tally
	// scans holds the lanes that have a backfill or a replay to read.
	scans map[*Lane]scanState
	// busy holds those that have a backlog.
	busy   laneHeap
	census Census
	// jobs counts those in all windows, and jobBudget is the set's part of maxJobs.
	jobs, jobBudget int

	// format2 is set once the journal may hold what a replica of format 1 would misread.
	format2 bool

	marks    backlog.Marks
	handover handover
	// horizon is where the log has to begin if it is to stay within its size.
	horizon resource.Position
	// routerFailure is empty unless the router cannot read the log.
	routerFailure  string
	routerFailedAt int64

	ledger *backlog.Ledger
	// What the next commit has to carry is the unsaved lanes, the marks if they differ from the committed ones, and
	// the places of chunks that were stored.
	unsaved      []*Lane
	committed    backlog.Marks
	chunksStored bool
}

// NewSet goes on from a state that the journal held. The caller then adds the state's lanes, and calls Start.
// random(n) must return a number from 0 to n-1.
func NewSet(state backlog.State, random func(n int64) int64) *Set {
	s := &Set{random: random, scans: map[*Lane]scanState{}, marks: state.Marks, committed: state.Marks, ledger: state.Ledger}
	s.census.States, s.tallies, s.jobBudget = map[resource.State]int{}, map[ID]backlog.Tally{}, maxJobs
	s.marks.Next = max(s.marks.Next, resource.At(1, 0))
	return s
}

// Add makes a lane on a new seat, from its part of the journal if it has one. The caller then calls SetControl, and
// Configure or Suspend; without a record it calls KeepPlace.
func (s *Set) Add(seat *Seat, id ID, saved *backlog.Lane, host Host) *Lane {
	*seat = Seat{id: id, index: int32(len(s.seats))}
	s.seats = append(s.seats, seat)
	l := s.newLane(seat, host)
	if saved == nil {
		return l
	}
	l.progress, l.queues, l.health = saved.Progress, saved.Queues, restoredHealth(saved.Progress)
	l.pace.lastAt = saved.Progress.LastRequestAt
	s.noteTally(id, saved.Progress.Tally)
	for _, entry := range saved.Open {
		l.window = append(l.window, &job{Entry: entry})
		l.mayHoldGivenUp = l.mayHoldGivenUp || entry.GivenUp
	}
	l.restoreLeases(saved.Leases)
	s.jobs += len(l.window)
	s.ledger.Adopt(&l.queues)
	if l.Backlog() > 0 {
		l.refersTo(l.lowest(s.marks.Next))
	}
	return l
}

func (s *Set) newLane(seat *Seat, host Host) *Lane {
	seat.lane = &Lane{seat: seat, set: s, host: host, index: len(s.awake), busyIndex: -1, queues: s.ledger.NewQueues(uint64(seat.id))}
	s.awake = append(s.awake, seat.lane)
	return seat.lane
}

func (s *Set) dropAwake(l *Lane) {
	last := len(s.awake) - 1
	s.awake[l.index], s.awake[last].index = s.awake[last], l.index
	s.awake[last], s.awake = nil, s.awake[:last]
}

// Remove ends a lane with its backlog.
func (s *Set) Remove(l *Lane) {
	last := len(s.seats) - 1
	s.seats[l.seat.index], s.seats[last].index = s.seats[last], l.seat.index
	s.seats[last], s.seats = nil, s.seats[:last]
	s.dropAwake(l)
	delete(s.tallies, l.ID())
	delete(s.scans, l)
	s.jobs -= len(l.window)
	l.mode, l.window, l.leases = removed, nil, nil
	l.queues.Clear()
	l.Recount(0)
	l.touch()
}

// Len counts the lanes.
func (s *Set) Len() int { return len(s.seats) }

// ShareMemory tells the set how many there are on its replica.
func (s *Set) ShareMemory(sets int) { s.jobBudget = maxJobs / max(sets, 1) }

func (s *Set) crowded() bool { return s.jobs >= s.jobBudget }

// jobShare returns how many jobs a lane's window may grow to.
func (s *Set) jobShare() int {
	if !s.crowded() {
		return math.MaxInt
	}
	return max(s.jobBudget/max(len(s.busy), 1), smallestShare)
}

// AllowFormat2 lets the lanes use what a replica of format 1 would misread in their journal.
func (s *Set) AllowFormat2() { s.format2 = true }

// PumpAll pumps every lane that is awake.
func (s *Set) PumpAll(now int64) {
	for _, l := range s.awake {
		l.Pump(now)
	}
}

// Marks returns the set's places in the log.
func (s *Set) Marks() backlog.Marks { return s.marks }

// Advance moves the checkpoint to next, once the lanes have taken every match before it. last is the last event
// that was routed, or 0 if there was none.
func (s *Set) Advance(next, last resource.Position) {
	s.marks.Next, s.marks.Last = next, max(s.marks.Last, last)
}

// SetRouterFailure makes every lane's status say why no new event reaches it. An empty cause ends that.
func (s *Set) SetRouterFailure(cause string, now int64) {
	s.routerFailure, s.routerFailedAt = cause, now
}

// Unread returns the first position that the router, a backfill or a replay has yet to read.
func (s *Set) Unread() resource.Position {
	first := s.unmatched()
	for l := range s.scans {
		if l.replaying() {
			first = min(first, l.progress.Replay.Cursor)
		}
	}
	return first
}

// unmatched returns the first position that some lane's filter has yet to see.
func (s *Set) unmatched() resource.Position {
	first := s.marks.Next
	for l := range s.scans {
		first = min(first, l.Unmatched())
	}
	return first
}

// RaiseFloor gives up the log before the message want, or as much of that as no lane needs. It reports whether the
// floor moved. The log may be trimmed to the floor once that is committed. With many lanes, it goes all the way only
// after Survey is done.
func (s *Set) RaiseFloor(want uint64) bool {
	if want <= s.marks.Floor {
		return false
	}
	s.Survey(resource.At(want, 0))
	floor := min(want, s.Unread().Seq(), s.OldestWaiting().Seq())
	moved := floor > s.marks.Floor
	s.marks.Floor = max(s.marks.Floor, floor)
	return moved
}
