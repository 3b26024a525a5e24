package shard

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// A Lease is the right to run a shard.
type Lease interface {
	// Valid reports whether the shard may send and write now.
	Valid() bool
	// Publish tells the other replicas of a floor, and of a position before which no filter is needed any more.
	Publish(ctx context.Context, floor uint64, routed resource.Position) error
	// Published returns what Publish was last given, by any owner.
	Published() (floor uint64, routed resource.Position)
	// LowestFloor returns the lowest floor that the bus's shards, of which there are so many, have published.
	LowestFloor(shards int) uint64
}

// Open takes over a shard's journal, and restores its lanes. ctx is for that, and the shard lives until engine ends.
// Open calls attach at a moment when the catalog stands still. From then on the caller must pass each change of the
// shard's subscriptions to PutSubscription or RemoveSubscription. It must also call Run.
func Open(ctx, engine context.Context, config Config, attach func(*Shard)) (*Shard, error) {
	s, err := open(ctx, engine, config, attach)
	if err != nil {
		return nil, err
	}
	s.joinIndex()
	floor, _ := s.committer.marks()
	extent, err := config.Log.Extent(ctx)
	s.warn(ctx, "the start of a log could not be checked", err)
	for _, f := range lostStart(config, floor, extent) {
		config.Store.Damage.Note(f)
	}
	return s, nil
}

// open is Open without the finding that no repair can end.
func open(ctx, engine context.Context, config Config, attach func(*Shard)) (*Shard, error) {
	journal, commits, err := config.Store.ClaimJournal(ctx, config.ID)
	if err != nil {
		return nil, err
	}
	state, journalDamage, err := recoverState(ctx, config, store.History{Commits: commits, Broken: journal.Broken()})
	if err != nil {
		return nil, err
	}
	lastChunk, err := config.Store.LastChunk(ctx, config.ID)
	if err != nil {
		return nil, err
	}
	if err := recoverRecords(ctx, config, state); err != nil {
		return nil, err
	}
	unseenFrom, unseenUntil, err := padLog(ctx, config, state)
	if err != nil {
		return nil, err
	}
	next := state.Marks.Next
	if journalDamage != "" {
		// A checkpoint that has moved is committed, and so replaces the damaged journal even if there is no lane.
		state.Marks.Next = 0
	}
	s := newShard(engine, config, journal, state, lastChunk)
	if journalDamage == "" {
		s.committer.continueAfter(commits)
	}
	s.set.Advance(max(next, resource.At(1, 0)), 0)

	s.ctx, s.abandon = context.WithCancelCause(engine)
	s.sending, s.cutShort = context.WithCancel(s.ctx)
	err = config.Catalog.Hold(ctx, func() error {
		s.restoreLanes(state.Lanes)
		s.noteDamage(journalDamage, unseenFrom, unseenUntil)
		attach(s)
		return nil
	})
	if err != nil {
		s.abandon(err)
		return nil, err
	}
	return s, nil
}

// passedBy returns the first position that neither a shard nor any of its subscriptions has passed.
func passedBy(config Config, state backlog.State) resource.Position {
	_, passed := config.Lease.Published()
	for _, sub := range subscriptionsOf(config) {
		passed = max(passed, sub.From)
	}
	return max(passed, state.Marks.Next)
}

// padLog makes up for a log that has lost its end. It returns the part of that which the router has yet to read, and
// where it will now find empty messages.
func padLog(ctx context.Context, config Config, state backlog.State) (from, until resource.Position, err error) {
	passed := passedBy(config, state)
	extent, err := config.Log.Extent(ctx)
	if err != nil || eventlog.End(extent) >= passed {
		return 0, 0, err
	}
	until = resource.At(passed.Seq(), 0)
	if extent.Messages == 0 && until.Seq() > extent.Last+2 {
		// Skipping spares the writes, and leaves a gap that the router sees by itself. The last message is still
		// padded, which notes the loss.
		extent.Last = until.Seq() - 2
		if err := config.Store.Log(config.ID.Bus).SkipTo(ctx, extent.Last+1); err != nil {
			return 0, 0, err
		}
	}
	return max(eventlog.End(extent), state.Marks.Next), until, config.Log.PadTo(ctx, passed)
}

// noteDamage tells the lanes' statuses what Open has found.
func (s *Shard) noteDamage(journal string, unseenFrom, unseenUntil resource.Position) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if unseenFrom < unseenUntil {
		s.reportRemovedLocked(unseenFrom, unseenUntil)
	}
	for _, h := range s.hosts {
		switch {
		case h.sub != nil && h.sub.IsStandIn():
			h.lane().NoteDamage(catalog.StandInAdvice, now())
		case journal != "":
			h.lane().NoteDamage(journal, now())
		}
	}
	s.noteChangesLocked()
}

// maxRestorers bounds the goroutines that compile a shard's subscriptions. More would only wait for its locks.
const maxRestorers = 4

// restoreLanes comes before the shard runs, and uses saved up.
func (s *Shard) restoreLanes(saved map[uint64]*backlog.Lane) {
	// The records lie in memory in about this order. If what refers to them does too, a collection misses fewer caches.
	subs := slices.SortedFunc(slices.Values(subscriptionsOf(s.config)), func(a, b *catalog.Subscription) int { return cmp.Compare(a.Version, b.Version) })
	var restorers sync.WaitGroup
	for part := range slices.Chunk(subs, len(subs)/min(runtime.GOMAXPROCS(0), maxRestorers)+1) {
		restorers.Go(func() {
			for _, sub := range part {
				s.restoreLane(sub, saved)
			}
		})
	}
	restorers.Wait()
	for uid, state := range saved {
		h := s.addLaneLocked(store.ID(uid), state)
		if !s.config.Catalog.Damaged() {
			s.RemoveSubscription(h.uid())
			continue
		}
		h.lane().KeepPlace("the subscription's record could not be read; any events that left the log meanwhile were missed", now())
		s.config.Logger.ErrorLimited("a subscription has no record that can be read, and misses the events that leave the log",
			"uid", h.uid(), "bus", s.config.BusName, "backlog", h.lane().Backlog())
	}
}

// restoreLane takes a subscription's lane out of saved, which the shard's mu guards. It puts those before it to rest, so
// that the lanes are never all in memory at once.
func (s *Shard) restoreLane(sub *catalog.Subscription, saved map[uint64]*backlog.Lane) {
	s.mu.Lock()
	s.set.Rest(now())
	if state := saved[uint64(sub.UID)]; state != nil {
		s.addLaneLocked(sub.UID, state)
		delete(saved, uint64(sub.UID))
	}
	s.mu.Unlock()
	s.PutSubscription(sub)
}
