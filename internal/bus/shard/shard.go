// Package shard runs one shard: it routes a bus's log into the lanes of the shard's subscriptions, does the I/O that
// those ask for, journals their state, and trims the log. It is the only holder of the lanes' lock.
package shard

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/deadletters"
	"github.com/eventbus/eventbus/internal/bus/dispatch"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/bus/limitlog"
	"github.com/eventbus/eventbus/internal/bus/sysevents"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/store"
)

// lastWriteTimeout bounds the writes that a shard still tries while it stops, when NATS is away.
const lastWriteTimeout = 15 * time.Second

// Counters count what became of matches. The shards of a bus share them.
type Counters struct {
	Delivered, Failed, Dropped  atomic.Uint64
	DeadLettered, Expired, Lost atomic.Uint64
	// Cleared counts the dead letters that went because their events were delivered after all.
	Cleared atomic.Uint64
	// LeasesExpired counts the leases of workers that ran out.
	LeasesExpired atomic.Uint64
	// Costly counts the times that a filter took too long to be tried with the others.
	Costly atomic.Uint64
	// FilterErrors counts the times that a filter failed on an event.
	FilterErrors atomic.Uint64
}

// Config is what a Shard needs.
type Config struct {
	ID      store.ShardID
	BusName string
	Lease   Lease

	Store       *store.Store
	Log         *eventlog.Log
	Index       *Index
	Catalog     *catalog.Catalog
	Dispatcher  *dispatch.Dispatcher
	Sockets     *dispatch.Sockets
	Backlogs    *Backlogs
	Evictions   *fair.Pool
	DeadLetters *deadletters.Keeper
	System      *sysevents.Recorder

	Logger   *limitlog.Logger
	Counters *Counters
}

// A Shard keeps its state in memory, and copies it to its journal a few times a second. It is safe for concurrent use.
//
// Its locks are taken in this order: the catalog's turn; routing, the committer's or savingAttempts; and then mu.
// Neither routing nor mu is held during a call to the store or a sink. An unexported method takes the locks that it
// needs, unless its name ends in Locked: then the caller holds mu. So does whoever calls a lane, and with that the
// methods of lane.Host.
type Shard struct {
	config Config
	dead   *deadletters.Box

	// engine ends when the replica has stopped, ctx also when the shard has stopped or is abandoned, and sending also
	// when a handover is cut short.
	engine, ctx, sending context.Context
	abandon              context.CancelCauseFunc
	cutShort             context.CancelFunc
	// helpers counts the attempts, reads and writes under way for lanes. Run waits for them.
	helpers sync.WaitGroup

	changed, scanNow, trimNow, cleanUpNow, handoverAsked, handoverMoved background.Signal
	carrier                                                             carrier
	committer                                                           committer
	// savingAttempts makes whoever asks for a write of the attempt log wait for the one under way too.
	savingAttempts sync.Mutex

	// routing is held while an event is matched and its matches are taken, and while a lane's filters change.
	// Otherwise an event could fall between two versions. It guards the shard's part of the index, and retiring, which lists
	// the earlier filters that are still in that.
	routing  sync.Mutex
	index    indexPart
	retiring []*matcher

	// mu guards the set with its lanes, their hosts, and everything below.
	mu    sync.Mutex
	set   *lane.Set
	hosts map[store.ID]*laneHost
	// takers lists the lanes that the router has given matches, and has yet to pump.
	takers []*laneHost
	// scanning holds the lanes that the shard's scanner reads the log for.
	scanning    map[*laneHost]struct{}
	inFlight    map[*attempt]struct{}
	contexts    attemptContexts
	throttle    routerThrottle
	attemptLog  store.AttemptPages
	deadLetters deadLetterQueue
	garbage     garbage
	backlog     backlogUse
	// workersDismissed is set once the shard is too near its end to serve workers.
	workersDismissed bool
}

// newShard returns a shard that goes on from a state, and has no lanes yet.
func newShard(engine context.Context, config Config, journal *store.Journal, state backlog.State, lastChunk uint64) *Shard {
	s := &Shard{
		config: config, engine: engine,
		dead:    config.DeadLetters.NewBox(deadletters.Config{Shard: config.ID, Event: config.Log.Item, MayWrite: config.Lease.Valid}),
		changed: background.NewSignal(), trimNow: background.NewSignal(), cleanUpNow: background.NewSignal(),
		handoverAsked: background.NewSignal(), handoverMoved: background.NewSignal(),
		scanNow: background.NewSignal(), scanning: map[*laneHost]struct{}{},
		committer: committer{journal: journal, floor: state.Marks.Floor},
		index:     indexPart{Index: config.Index}, set: lane.NewSet(state, rand.Int64N),
		hosts: map[store.ID]*laneHost{}, inFlight: map[*attempt]struct{}{}, throttle: newRouterThrottle(),
		garbage: garbage{sweepTo: lastChunk, inUse: state.Stored},
	}
	s.followFormatLocked()
	return s
}

// Run returns when the shard has stopped, and all its goroutines have. It returns nil after a handover that saved
// everything.
func (s *Shard) Run() error {
	s.config.Logger.Debug("shard started", "bus", s.config.BusName, "shard", s.config.ID.Number)
	ctx, stopLoops := context.WithCancel(s.ctx)
	var loops sync.WaitGroup
	s.config.Backlogs.join(s)
	defer s.config.Backlogs.leave(s)
	defer s.leaveIndex()
	s.mu.Lock()
	s.set.Start()
	s.mu.Unlock()
	for _, loop := range []func(context.Context){s.route, s.keepScanning, s.keepCommitting, s.keepTrimming, s.keepCleaningUp} {
		loops.Go(func() { loop(ctx) })
	}
	s.pumpAll()

	select {
	case <-s.handoverAsked:
		s.drain()
		s.clearDeliveredLetters()
	case <-s.ctx.Done():
	}
	stopLoops()
	loops.Wait()
	s.closeLanes()
	err := context.Cause(s.ctx)
	if err == nil {
		err = s.saveForHandover()
	}
	s.abandon(nil)
	s.helpers.Wait()
	if err != nil {
		return fmt.Errorf("shard %d of the bus %q stopped without saving, so its latest deliveries will be repeated: %w",
			s.config.ID.Number, s.config.BusName, err)
	}
	return nil
}

// Abandon makes Run return the cause without saving.
func (s *Shard) Abandon(cause error) { s.abandon(cause) }

// LeaseRenewed wakes the lanes, which did nothing while the lease had lapsed.
func (s *Shard) LeaseRenewed() {
	s.mu.Lock()
	s.set.ResumeLeases()
	s.mu.Unlock()
	s.pumpAll()
}

// Current reports whether what the shard knows is the truth: it runs, and no other replica can have taken it over.
func (s *Shard) Current() bool {
	return s.ctx.Err() == nil && (!s.config.Store.Shared() || s.config.Lease.Valid())
}

func (s *Shard) closeLanes() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopTakingWorkersLocked()
	s.set.Close()
	for _, h := range s.hosts {
		h.stopTimerLocked()
	}
}

func (s *Shard) pumpAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.config.Lease.Valid() {
		s.set.PumpAll(now())
	}
	s.noteChangesLocked()
}

// pumpLocked follows every input to a lane: whatever that changed, the lane may now be able to do more.
func (s *Shard) pumpLocked(l *lane.Lane, now int64) {
	if s.config.Lease.Valid() {
		l.Pump(now)
	} else {
		l.NoteOutage()
		l.Recount(now)
	}
	s.noteChangesLocked()
}

// followFormatLocked passes on to the lanes that the store has been upgraded, and reports whether it has.
func (s *Shard) followFormatLocked() bool {
	upgraded := s.config.Store.Upgraded()
	if upgraded {
		s.set.AllowFormat2()
	}
	return upgraded
}

func (s *Shard) noteChangesLocked() {
	if s.set.Changed() {
		s.changed.Raise()
	}
}

// warn logs an error of work that will be tried again.
func (s *Shard) warn(ctx context.Context, message string, err error) {
	// Once its bus is deleted, everything that a shard does fails, until the cluster stops it.
	if err != nil && s.config.Catalog.BusByUID(s.config.ID.Bus) != nil {
		s.config.Logger.Failure(ctx, message, err, "bus", s.config.BusName, "shard", s.config.ID.Number)
	}
}

// now is the lanes' clock.
func now() int64 { return time.Now().UnixMilli() }
