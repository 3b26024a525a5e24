package shard

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/resource"
)

const (
	// inlineBudget is for the chunks of all shards that are not in the store. A shard that holds more than a third of
	// what is left of it stores even its part-filled chunks. At a half its scans wait, and then its router, so that a
	// backfill cannot stop the live events. For a shard that is alone, that is at 16, 21 and 32 MiB.
	inlineBudget = 64 << 20
	sealShare    = 3
	scanShare    = 2
	routerShare  = 1

	// The headers of all chunks may take headerBudget, which is enough for 300 million waiting deliveries, or else
	// headersPerLane, which is enough for a timing wheel each.
	headerBudget   = 96 << 20
	headersPerLane = 10 << 10

	// cutShare is the part of all backlogs that is given up at a time.
	cutShare = 10

	// memoryPause is how often a reader of the log that waits for memory looks again.
	memoryPause = 20 * time.Millisecond
)

// Backlogs shares the memory and the store for backlogs among the lanes of all shards of a replica. When either is
// full, the lanes with the largest backlogs give way, whichever shard they are in. It is safe for concurrent use.
type Backlogs struct {
	// These are sums over the shards, as each has last reported.
	inline, headers, lanes, count atomic.Int64

	// mu guards shards. It is held while lanes are chosen to give way, and so comes before any shard's lock.
	mu     sync.Mutex
	shards map[*Shard]struct{}
}

// NewBacklogs returns Backlogs that no shard uses yet.
func NewBacklogs() *Backlogs { return &Backlogs{shards: map[*Shard]struct{}{}} }

// backlogUse is a shard's part in its replica's Backlogs. The shard's mu guards it.
type backlogUse struct {
	// These are what the shard has last reported.
	inline, headers, lanes int
	// storeFull is set when the store has refused a chunk.
	storeFull bool
	// cuts is what the shard's lanes have been told to give up, and have not yet.
	cuts []lane.Cut
}

func (b *Backlogs) join(s *Shard) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.shards[s] = struct{}{}
	b.count.Add(s.weight())
}

// weight is what the shard adds to the number of shards among which the memory for lanes' windows is divided. The system
// bus has few lanes, and so does not count.
func (s *Shard) weight() int64 {
	if s.config.BusName == resource.SystemBus {
		return 0
	}
	return 1
}

// leave comes after the shard's goroutines have ended.
func (b *Backlogs) leave(s *Shard) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.shards, s)
	b.count.Add(-s.weight())
	s.mu.Lock()
	defer s.mu.Unlock()
	b.report(&s.backlog, 0, 0, 0)
}

func (b *Backlogs) report(use *backlogUse, inline, headers, lanes int) {
	b.inline.Add(int64(inline - use.inline))
	b.headers.Add(int64(headers - use.headers))
	b.lanes.Add(int64(lanes - use.lanes))
	use.inline, use.headers, use.lanes = inline, headers, lanes
}

// overInlineShareLocked reports whether the shard holds more inline than what is free, divided by share.
func (s *Shard) overInlineShareLocked(share int64) bool {
	b := s.config.Backlogs
	b.report(&s.backlog, s.set.InlineBytes(), s.set.HeaderBytes(), s.set.Len())
	s.set.ShareMemory(int(b.count.Load()))
	return int64(s.backlog.inline)*share > max(inlineBudget-b.inline.Load(), 0)
}

func (s *Shard) hasMemory(share int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.overInlineShareLocked(share)
}

// awaitMemory holds a reader of the log back while the backlog cannot be moved out of memory.
func (s *Shard) awaitMemory(ctx context.Context, share int64) error {
	for !s.hasMemory(share) && background.Sleep(ctx, memoryPause) {
	}
	return ctx.Err()
}

// backlogNeedsRoomLocked reports whether some lane of the replica has to give way for this shard to go on. Memory takes
// the overflow of the store first.
func (s *Shard) backlogNeedsRoomLocked() bool {
	b, use := s.config.Backlogs, &s.backlog
	overflows := s.overInlineShareLocked(sealShare) || int64(use.inline) > s.config.Store.BacklogBudget()
	return use.storeFull && overflows || b.headers.Load() > max(headerBudget, b.lanes.Load()*headersPerLane)
}

// chooseCuts tells the largest lanes how much to give up, unless room is being made already.
func (b *Backlogs) chooseCuts(requester *Shard) {
	b.mu.Lock()
	defer b.mu.Unlock()
	var hosts []*laneHost
	var holdings []fair.Holding
	var total int64
	for s := range b.shards {
		s.mu.Lock()
		// Chunks that wait to be deleted will make room by themselves.
		underWay := len(s.backlog.cuts) > 0 || s == requester && s.backlog.storeFull && len(s.garbage.chunks) > 0
		for _, l := range s.set.Busy() {
			h := s.hostOfLocked(l)
			hosts, holdings = append(hosts, h), append(holdings, fair.Holding{Owner: h.owner(), Amount: int64(l.Backlog())})
			total += int64(l.Backlog())
		}
		s.mu.Unlock()
		if underWay {
			return
		}
	}
	for i, count := range fair.GiveWay(holdings, total/cutShare) {
		if s := hosts[i].shard; count > 0 {
			s.mu.Lock()
			s.backlog.cuts = append(s.backlog.cuts, lane.Cut{Lane: hosts[i].lane(), Count: int(count)})
			s.mu.Unlock()
			s.trimNow.Raise()
		}
	}
	// The next refusal will tell whether that was enough.
	requester.mu.Lock()
	defer requester.mu.Unlock()
	requester.backlog.storeFull = false
}

// evictForBacklog has the largest lanes chosen if this shard is short of room, and makes the cuts that fall to it.
func (s *Shard) evictForBacklog(ctx context.Context) error {
	s.mu.Lock()
	needsRoom := s.backlogNeedsRoomLocked()
	s.mu.Unlock()
	if needsRoom {
		s.config.Backlogs.chooseCuts(s)
	}

	s.mu.Lock()
	cuts := s.backlog.cuts
	eviction := s.set.BeginCuts(cuts, "the backlog reached --max-backlog before the event was delivered")
	s.mu.Unlock()
	if len(cuts) == 0 {
		return nil
	}
	// The chunks that were given up are deleted after the commit.
	commit := func() error { return s.commit(ctx) }
	err := s.evict(ctx, eviction, rescueNone, commit)
	if err == nil {
		err = commit()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.backlog.cuts = s.backlog.cuts[len(cuts):]
	s.config.Backlogs.report(&s.backlog, s.set.InlineBytes(), s.set.HeaderBytes(), s.set.Len())
	return err
}
