package lane

import (
	"container/heap"
	"maps"

	"github.com/eventbus/eventbus/internal/resource"
)

// A set keeps running counts, so that no question about all its lanes has to visit them.

// surveyStep bounds the lanes that one Survey looks at.
const surveyStep = 1024

// A Census counts what a set's lanes hold, and how many of them are in each state.
type Census struct {
	Backlog uint64
	// Leased counts the part of that which workers hold.
	Leased int
	States map[resource.State]int
}

// counted is what a lane has put into its set's census.
type counted struct {
	backlog, leased int
	state           resource.State
}

// Census returns the counts as of each lane's last Pump or Recount.
func (s *Set) Census() Census {
	c := Census{Backlog: s.census.Backlog, Leased: s.census.Leased, States: maps.Clone(s.census.States)}
	if s.routerFailure != "" {
		for _, hidden := range []resource.State{resource.Active, resource.Down} {
			c.States[resource.Stalled] += c.States[hidden]
			delete(c.States, hidden)
		}
	}
	return c
}

// Recount brings the set's counts up to date with a lane. Pump does that too.
func (l *Lane) Recount(now int64) {
	s, next := l.set, counted{}
	if l.mode != removed {
		next.backlog, next.leased = l.Backlog(), l.Leased()
		next.state, _, _ = l.ownState(now)
	}
	s.census.Backlog += uint64(next.backlog - l.counted.backlog)
	s.census.Leased += next.leased - l.counted.leased
	if was := l.counted.state; was != next.state {
		s.countState(was, -1)
		s.countState(next.state, 1)
	}
	l.counted = next
	if next.backlog == 0 && l.busyIndex >= 0 {
		heap.Remove(&s.busy, l.busyIndex)
	}
	if next.backlog == 0 {
		l.noteIdle()
	}
}

func (s *Set) countState(state resource.State, change int) {
	if state != "" {
		s.census.States[state] += change
	}
}

// refersTo notes that the lane's backlog has gained an entry at p.
func (l *Lane) refersTo(p resource.Position) {
	switch {
	case l.busyIndex < 0:
		l.low = p
		heap.Push(&l.set.busy, l)
	case p < l.low:
		l.low = p
		heap.Fix(&l.set.busy, l.busyIndex)
	}
}

// Survey brings OldestWaiting nearer to the truth, by a bounded step. It reports whether that is now exact, or at
// least the given position.
func (s *Set) Survey(enough resource.Position) (done bool) {
	for range surveyStep {
		if s.OldestWaiting() >= min(enough, s.marks.Next) {
			return true
		}
		first := s.busy[0]
		low := first.lowest(s.marks.Next)
		if low == first.low {
			return true
		}
		first.low = low
		heap.Fix(&s.busy, 0)
	}
	return false
}

// OldestWaiting returns a position, at most the checkpoint, that no backlog refers to anything before.
func (s *Set) OldestWaiting() resource.Position {
	if len(s.busy) == 0 {
		return s.marks.Next
	}
	return min(s.busy[0].low, s.marks.Next)
}

// Busy returns the lanes that have a backlog. The list is valid until the next input, and must not be changed.
func (s *Set) Busy() []*Lane { return s.busy }

// A laneHeap has the lane first whose low is lowest.
type laneHeap []*Lane

// below appends the lanes at and under an index whose low lies before a position.
func (h laneHeap) below(lanes []*Lane, index int, before resource.Position) []*Lane {
	if index >= len(h) || h[index].low >= before {
		return lanes
	}
	return h.below(h.below(append(lanes, h[index]), 2*index+1, before), 2*index+2, before)
}

func (h laneHeap) Len() int           { return len(h) }
func (h laneHeap) Less(i, j int) bool { return h[i].low < h[j].low }

func (h laneHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].busyIndex, h[j].busyIndex = i, j
}

func (h *laneHeap) Push(x any) {
	l := x.(*Lane)
	l.busyIndex, *h = len(*h), append(*h, l)
}

func (h *laneHeap) Pop() any {
	last := len(*h) - 1
	l := (*h)[last]
	(*h)[last], *h, l.busyIndex = nil, (*h)[:last], -1
	return l
}
