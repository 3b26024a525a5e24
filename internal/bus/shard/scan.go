package shard

import (
	"context"
	"slices"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	// maxScans is how many lanes of a shard read the log at a time.
	maxScans = 2
	// scanPacks bounds what one step hands to a lane under the lock.
	scanPacks = 64
	// scanPause is the wait for the router, when a replay's range reaches beyond it.
	scanPause = background.RetryPause / 10
)

func (h *laneHost) Scan() { h.shard.helpers.Go(h.scan) }

// scan reads the log for a backfill or a replay, until the lane has no next step.
func (h *laneHost) scan() {
	s := h.shard
	for s.awaitMemory(s.ctx) == nil {
		step, matchers, ok := h.nextScan()
		if !ok {
			return
		}
		if step.From >= step.Until {
			background.Sleep(s.ctx, scanPause)
			continue
		}
		err := h.scanStep(s.ctx, step, matchers)
		if err != nil && s.ctx.Err() == nil {
			h.input(func(now int64) {
				h.lane.ScanFailed(err.Error(), now)
				h.reportStallLocked(err.Error())
			})
			background.Sleep(s.ctx, background.RetryPause)
		}
	}
}

// nextScan returns a step with the filters to try there: for a replay the present one, and else each of its time.
func (h *laneHost) nextScan() (lane.ScanStep, []*matcher, bool) {
	h.shard.mu.Lock()
	defer h.shard.mu.Unlock()
	step, ok := h.lane.NextScan()
	h.shard.noteChangesLocked()
	if step.Replay != 0 {
		return step, []*matcher{{filter: h.plan.Filter, until: forever}}, ok
	}
	return step, h.matchers, ok
}

func (h *laneHost) scanStep(ctx context.Context, step lane.ScanStep, matchers []*matcher) error {
	s := h.shard
	select {
	case s.scanTurns <- struct{}{}:
		defer func() { <-s.scanTurns }()
	case <-ctx.Done():
		return ctx.Err()
	}
	first, last := step.From.Seq(), (step.Until - 1).Seq()
	packs, next, err := s.config.Log.Read(ctx, first, int(min(last-first+1, scanPacks)))
	if err != nil {
		return err
	}
	entries, events := findMatches(packs, step, matchers)
	h.input(func(now int64) {
		h.lane.Scanned(step, resource.At(next, 0), entries, func(i int) lane.Key { return h.plan.Key(events[i]) }, now)
	})
	return nil
}

func findMatches(packs []*store.Pack, step lane.ScanStep, matchers []*matcher) (entries []backlog.Entry, events []event.Event) {
	now := now()
	for _, pack := range packs {
		for i, item := range pack.Items {
			p := resource.At(pack.Seq, i)
			matches := func(m *matcher) bool { return m.covers(p) && m.filter.Match(item.Event) }
			if p >= step.From && p < step.Until && !item.Private() && slices.ContainsFunc(matchers, matches) {
				entries, events = append(entries, newEntry(p, item.Event, now)), append(events, item.Event)
			}
		}
	}
	return entries, events
}
