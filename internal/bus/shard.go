package bus

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/dialects"
)

// A shard reads one bus's log in order, and delivers it to the subscriptions that belong to it. Its state lives in
// memory, under mu, and is copied to its journal a few times a second; see commit.go.
type shard struct {
	engine   *Engine
	owner    *member
	id       store.ShardID
	busName  string
	log      *eventLog
	dead     store.DeadLetters
	counters *busCounters

	// ctx ends when the shard has stopped or is lost, and sending also when a stop is cut short.
	ctx, sending context.Context
	abandon      context.CancelCauseFunc
	cutShort     context.CancelFunc
	helpers      sync.WaitGroup // attempts, loads and scans
	failure      error          // why the last commit failed; set when run returns

	changed, trimNow, reapNow, quiet, leaving flag
	scanTurns                                 chan struct{}

	// routing is held while an event is matched and its matches are taken, and while a lane's filters change.
	// Otherwise an event could fall between two versions.
	routing  sync.Mutex
	index    *dialects.Index[*matcher]
	retiring []*matcher // earlier filters that are still in the index

	committer
	savingAttempts sync.Mutex

	mu       sync.Mutex
	phase    phase
	marks    backlog.Marks
	lanes    map[store.ID]*lane
	ledger   *backlog.Ledger
	dirty    []*lane
	stale    bool           // the journal lacks a change besides the marks
	scanning map[*lane]bool // the lanes with a backfill or replay to read; true once that has begun
	removed  []removal
	garbage  garbage
	attempts store.AttemptPages
	burials  []burial
	burying  bool
	inflight int
	leashes  []leash // spare
	wave     *wave
	// stragglers counts the attempts in flight from before this phase of a handover.
	stragglers int
	drainBegan int64
	jobs       int               // in the windows of all lanes
	cut        resource.Position // events before it are being evicted
	full       bool              // the backlog store has refused a chunk
}

type phase uint8

const (
	opening phase = iota
	running
	// A handover waits for the attempts in flight, and one that hangs must not stop the other lanes meanwhile.
	draining  // all send but those that hang
	finishing // only the quick send
	closing   // none sends
	closed
)

// A removal is a deleted subscription whose stored remains have to go.
type removal struct {
	lane                store.ID
	deadLetters, tokens bool
}

func openShard(ctx context.Context, e *Engine, owner *member, id store.ShardID) (*shard, error) {
	b := e.catalog.busByID(id.Bus)
	if b == nil {
		return nil, errBusDeleted
	}
	journal, commits, err := e.store.ClaimJournal(ctx, id)
	if err != nil {
		return nil, err
	}
	state, err := backlog.Restore(commits)
	if err != nil {
		return nil, fmt.Errorf("the journal of shard %d of the bus %q: %w", id.Number, b.name, err)
	}
	lastChunk, err := e.store.LastChunk(ctx, id)
	if err != nil {
		return nil, err
	}
	if err := e.catalog.latest(ctx); err != nil {
		return nil, err
	}
	if err := padLog(ctx, e, b, id, state.Marks.Next); err != nil {
		return nil, err
	}
	s := &shard{
		engine: e, owner: owner, id: id, busName: b.name, log: b.log, dead: e.store.DeadLetters(id), counters: b.writer.counters,
		changed: newFlag(), trimNow: newFlag(), reapNow: newFlag(), quiet: newFlag(), leaving: newFlag(),
		scanTurns: make(chan struct{}, maxScans), index: dialects.NewIndex[*matcher](),
		marks: state.Marks, ledger: state.Ledger, lanes: map[store.ID]*lane{}, scanning: map[*lane]bool{},
		garbage: garbage{sweepTo: lastChunk, inUse: state.Stored},
	}
	s.wave = newWave(0, newFlag())
	s.committer = committer{journal: journal, saved: state.Marks}
	s.marks.Next = max(s.marks.Next, resource.At(1, 0))
	s.ctx, s.abandon = context.WithCancelCause(e.ctx)
	s.sending, s.cutShort = context.WithCancel(s.ctx)
	// From here on the catalog passes every change to the shard, so none may come between.
	err = e.catalog.hold(ctx, func() error {
		s.restoreLanes(state.Lanes)
		e.cluster.setLocal(id, s)
		return nil
	})
	if err != nil {
		s.abandon(err)
		return nil, err
	}
	return s, nil
}

// padLog makes up for a log that lost its end, as a power failure without syncing can cause. New events must not
// get positions that the checkpoint or a subscription has passed.
func padLog(ctx context.Context, e *Engine, b *bus, id store.ShardID, passed resource.Position) error {
	for _, s := range e.catalog.subsOf(id) {
		passed = max(passed, s.From)
	}
	extent, err := b.log.extent(ctx)
	if err != nil || end(extent) >= passed {
		return err
	}
	e.logger.Error("the log has lost its last messages", "bus", b.name, "from", end(extent), "to", passed)
	for next := end(extent); next < passed && err == nil; next += resource.At(1, 0) {
		_, err = b.writer.write(ctx, nil, false)
	}
	return err
}

func (s *shard) restoreLanes(saved map[uint64]*backlog.Lane) {
	for uid, state := range saved {
		l := s.newLane(store.ID(uid))
		l.progress, l.queues = state.Progress, state.Queues
		l.health.restore(&l.progress)
		for _, entry := range state.Open {
			l.open = append(l.open, &job{Entry: entry})
			l.unburied = l.unburied || entry.Doomed
		}
		s.jobs += len(l.open)
	}
	for _, sub := range s.engine.catalog.subsOf(s.id) {
		s.putLane(sub)
	}
	for uid, l := range s.lanes {
		if l.sub == nil && !s.engine.catalog.damaged.Load() {
			s.removeLane(uid)
		}
	}
}

// run returns when the shard has stopped. It reports whether that was by a handover with everything saved.
func (s *shard) run() (handedOver bool) {
	s.engine.logger.Debug("shard started", "bus", s.busName, "shard", s.id.Number)
	ctx, stopLoops := context.WithCancel(s.ctx)
	var loops sync.WaitGroup
	for _, loop := range []func(context.Context){s.route, s.keepCommitting, s.keepTrimming, s.keepReaping} {
		loops.Go(func() { loop(ctx) })
	}
	s.setPhase(running)
	s.pumpAll()

	select {
	case <-s.leaving:
		s.drain()
	case <-s.ctx.Done():
	}
	stopLoops()
	loops.Wait()
	s.setPhase(closed)
	if s.failure = context.Cause(s.ctx); s.failure == nil {
		s.failure = s.farewell()
	}
	s.abandon(nil)
	s.helpers.Wait()
	s.stopTimers()
	if errors.Is(s.failure, errBusDeleted) {
		s.failure = nil
		_ = s.engine.store.DropBus(s.engine.ctx, s.id.Bus) // for what we wrote while it was being deleted
		return false
	}
	if s.failure != nil {
		s.failure = fmt.Errorf("shard %d of the bus %q stopped without saving, so its latest deliveries will be repeated: %w", s.id.Number, s.busName, s.failure)
		s.engine.logger.Warn("shard lost", "error", s.failure)
	}
	return s.failure == nil
}

func (s *shard) handOver() { s.leaving.raise() }

// drain lets every attempt end by itself, so that none has to be repeated.
func (s *shard) drain() {
	s.mu.Lock()
	s.phase, s.stragglers, s.drainBegan = draining, s.inflight, nowMillis()
	s.mu.Unlock()
	for ok := true; ok && !s.drained(); {
		s.pumpAll()
		ok = s.quiet.wait(s.ctx, quickAnswer)
	}
}

func (s *shard) drained() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.stragglers == 0 && s.phase < closing {
		s.phase, s.stragglers = s.phase+1, s.inflight
	}
	return s.phase == closing && s.inflight == 0 && (!s.burying || s.sending.Err() != nil)
}

func (s *shard) farewell() error {
	ctx, cancel := context.WithTimeout(s.ctx, farewellTimeout)
	defer cancel()
	err := s.commit(ctx)
	for err != nil && !errors.Is(err, store.ErrConflict) && s.sending.Err() == nil && sleep(ctx, retryPause) {
		err = s.commit(ctx)
	}
	if err == nil {
		s.saveAttempts(ctx)
		_ = s.reapRemovals(ctx) // what is left expires
	}
	return err
}

func (s *shard) setPhase(p phase) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.phase = p
}

func (s *shard) pumpAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := nowMillis()
	for _, l := range s.lanes {
		l.startScans()
		if l.backlog() > 0 {
			l.pump(now)
		}
	}
}

func (s *shard) stopTimers() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.lanes {
		l.stopTimer()
	}
}
