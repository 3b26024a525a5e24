package shard

import (
	"context"
	"slices"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/dialects"
)

// The router and the scanner work for all lanes, and so give each filter only a moment. A lane whose filter takes
// longer falls behind at that event, and catches up on a goroutine of its own, within its share of the processor.

// costlyFor, in milliseconds, is how long such a filter is given next to no time, since it would only waste it again.
const costlyFor = 10_000

// A hit is a filter that matches an event, or that may.
type hit struct {
	*matcher
	undecided bool
}

// verdicts is what an index made of one event. It is kept to use its memory again.
type verdicts = dialects.Verdicts[*matcher]

func appendHits(hits []hit, found *verdicts) []hit {
	for _, m := range found.Matched() {
		hits = append(hits, hit{matcher: m})
	}
	for _, m := range found.Undecided() {
		hits = append(hits, hit{matcher: m, undecided: true})
	}
	return hits
}

// cheap reports whether the router gives a filter the usual time. A greedy one may be at one event for far longer than
// costlyFor, and would meanwhile use up the time of the others at every new event.
func (m *matcher) cheap() bool { return !m.host.greedy.Load() && !m.host.costly(now()) }

func (h *laneHost) costly(now int64) bool { return now < h.costlyUntil.Load() }

func (h *laneHost) noteCostly(now int64) {
	if !h.costly(now) {
		h.costlyUntil.Store(now + costlyFor)
		h.shard.config.Counters.Costly.Add(1)
	}
}

// scanAlone reads the log for one lane, until that has no next step or its filter deserves another chance.
func (h *laneHost) scanAlone() {
	s := h.shard
	scanner := newScanner(s)
	for more := true; more && s.awaitMemory(s.ctx, scanShare) == nil; {
		ctx, cancel := context.WithCancel(fair.WithOwner(s.ctx, h.owner()))
		var task scanTask
		task, more = h.nextTaskAlone(cancel)
		switch {
		case !more:
		case task.step.From >= task.step.Until:
			background.Sleep(ctx, scanPause)
		default:
			worked, err := h.stepAlone(ctx, scanner, task)
			if err != nil && ctx.Err() == nil {
				h.reportScanFailure(err)
			}
			if !worked {
				background.Sleep(ctx, background.RetryPause)
			}
		}
		cancel()
	}
}

func (h *laneHost) nextTaskAlone(stop context.CancelFunc) (scanTask, bool) {
	s := h.shard
	s.mu.Lock()
	defer s.mu.Unlock()
	h.stopDeciding = nil
	if !h.costly(now()) {
		h.Scan()
		return scanTask{}, false
	}
	step, ok := h.lane().NextScan()
	s.noteChangesLocked()
	if ok {
		h.stopDeciding = stop
	} else {
		h.scanEndedLocked(now())
	}
	return h.scanTaskLocked(step), ok
}

// stopDecidingLocked ends the work on an event whose verdict the lane no longer needs.
func (h *laneHost) stopDecidingLocked() {
	if h.stopDeciding != nil {
		h.stopDeciding()
	}
}

// stepAlone goes through as many events as it can in one turn at the processor. If one of them takes longer, it
// gives that all the turns that it needs. It holds no pack while it waits for one. It reports whether it came further.
func (h *laneHost) stepAlone(ctx context.Context, scanner *scanner, task scanTask) (worked bool, err error) {
	// Others wait for the turn, and so should not wait for the store.
	if err := h.shard.config.Log.Prefetch(ctx, h.owner(), task.step.From.Seq()); err != nil {
		return false, err
	}
	scanner.turn, err = cpu.Take(ctx)
	if err != nil {
		return false, err
	}
	worked = scanner.step(ctx, []scanTask{task}, false)
	scanner.turn.Release()

	if l := scanner.lanes[h]; worked && l.undecided != 0 {
		task.step.From = l.undecided
		err = h.decide(ctx, task.step, l.filters.matchers)
	}
	return worked && err == nil, err
}

// decide tries the lane's filter on the first event of a step, however long that takes.
func (h *laneHost) decide(ctx context.Context, step lane.ScanStep, matchers []*matcher) error {
	config, p := &h.shard.config, step.From
	filter := matchers[slices.IndexFunc(matchers, func(m *matcher) bool { return m.appliesIn(step, p) })].filter
	result := lane.ScanResult{UpTo: p + 1}
	var errors []filterError
	err := config.Dispatcher.WithEvent(ctx, h.owner(), config.Log, p, func(item store.Item) error {
		matched, problem, err := filter.TryContext(ctx, item.Event)
		if problem != nil {
			errors = append(errors, newFilterError(h, p, *problem))
		}
		if matched {
			result.Matches = append(result.Matches, newEntry(p, item, now()))
		}
		return err
	})
	if err == nil {
		h.takeScanned(step, result, errors, "")
	}
	return err
}
