package shard

import (
	"context"
	"fmt"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// A Lease is the right to run a shard.
type Lease interface {
	// Valid reports whether the shard may send and write now.
	Valid() bool
	// Publish tells the other replicas of a floor, and of a position before which no filter is needed any more.
	Publish(ctx context.Context, floor uint64, routed resource.Position) error
	// LowestFloor returns the lowest floor that the bus's shards, of which there are so many, have published.
	LowestFloor(shards int) uint64
}

// Open takes over a shard's journal, and restores its lanes. ctx is for that, and the shard lives until engine ends.
// Open calls attach at a moment when the catalog stands still. From then on the caller must pass each change of the
// shard's subscriptions to PutSubscription or RemoveSubscription.
func Open(ctx, engine context.Context, config Config, attach func(*Shard)) (*Shard, error) {
	journal, commits, err := config.Store.ClaimJournal(ctx, config.ID)
	if err != nil {
		return nil, err
	}
	state, err := backlog.Restore(commits)
	if err != nil {
		return nil, fmt.Errorf("the journal of shard %d of the bus %q: %w", config.ID.Number, config.BusName, err)
	}
	lastChunk, err := config.Store.LastChunk(ctx, config.ID)
	if err != nil {
		return nil, err
	}
	if err := config.Catalog.Latest(ctx); err != nil {
		return nil, err
	}
	s := newShard(engine, config, journal, state, lastChunk)
	passed := state.Marks.Next
	for _, sub := range s.subscriptions() {
		passed = max(passed, sub.From)
	}
	if err := config.Log.PadTo(ctx, passed); err != nil {
		return nil, err
	}

	s.ctx, s.abandon = context.WithCancelCause(engine)
	s.sending, s.cutShort = context.WithCancel(s.ctx)
	err = config.Catalog.Hold(ctx, func() error {
		s.restoreLanes(state.Lanes)
		attach(s)
		return nil
	})
	if err != nil {
		s.abandon(err)
		return nil, err
	}
	return s, nil
}

// restoreLanes comes before any other goroutine knows the shard.
func (s *Shard) restoreLanes(saved map[uint64]*backlog.Lane) {
	for uid, state := range saved {
		s.addLaneLocked(store.ID(uid), state)
	}
	for _, sub := range s.subscriptions() {
		s.PutSubscription(sub)
	}
	for uid, h := range s.hosts {
		switch {
		case h.sub != nil:
		case s.config.Catalog.Damaged():
			h.lane.KeepPlace("the subscription's record could not be read; any events that left the log meanwhile were missed", now())
			s.config.Logger.ErrorLimited("a subscription has no record that can be read, and misses the events that leave the log",
				"uid", uid, "bus", s.config.BusName, "backlog", h.lane.Backlog())
		default:
			s.RemoveSubscription(uid)
		}
	}
}
