package shard

import (
	"cmp"
	"context"
	"slices"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/dispatch"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// scanPause is the wait for the router, when a replay's range reaches beyond it.
const scanPause = background.RetryPause / 10

// These say why a scan missed events.
const (
	whyRemoved   = "messages are missing from the log, and had not been tried against its filter"
	whyUndecided = "the log reached the bus's maxbytes before its filter had been tried on them, so they may have matched"
)

// A scanTask is a lane's next step, with the version of its subscription at that moment. plan is nil if it is suspended.
type scanTask struct {
	host *laneHost
	step lane.ScanStep
	sub  *catalog.Subscription
	plan *dispatch.Plan
}

func (h *laneHost) scanTaskLocked(step lane.ScanStep) scanTask {
	if h.lane().Suspended() {
		return scanTask{host: h, step: step}
	}
	return scanTask{h, step, h.sub, h.plan}
}

// Scan gives the lane to the shard's scanner, unless its filter would hold that up.
func (h *laneHost) Scan() {
	s := h.shard
	if h.costly(now()) {
		s.helpers.Go(h.scanAlone)
		return
	}
	s.scanning[h] = struct{}{}
	s.scanNow.Raise()
}

func (h *laneHost) scanEndedLocked(now int64) {
	h.greedy.Store(false)
	h.lane().Recount(now)
}

// scanFilters are the versions of a lane's filter from a position on. A lane that reads the log again may need earlier
// ones than the router has.
type scanFilters struct {
	plan     *dispatch.Plan
	from     resource.Position
	matchers []*matcher
}

// update makes them cover a task, and reports whether they have changed.
func (f *scanFilters) update(task scanTask) bool {
	if f.plan == task.plan && f.from <= task.step.From {
		return false
	}
	*f = scanFilters{plan: task.plan, from: task.step.From}
	if task.plan != nil {
		f.matchers = task.host.shard.matchersOf(task.sub, task.plan, f.from)
	}
	for _, m := range f.matchers {
		m.host = task.host
	}
	return true
}

// appliesIn reports whether the event at p meets the matcher: in a replay the present one, and else that of its time.
func (m *matcher) appliesIn(step lane.ScanStep, p resource.Position) bool {
	if step.Replay != 0 {
		return m.until == forever
	}
	return m.covers(p)
}

// appendAddressed appends the matches that a private item makes for a lane in a step.
func appendAddressed(matches []backlog.Entry, step lane.ScanStep, uid store.ID, p resource.Position, item store.Item) []backlog.Entry {
	if p >= step.AddressedUntil {
		return matches
	}
	for _, addressee := range item.Addressees() {
		if addressee == uid {
			matches = append(matches, newEntry(p, item, now()))
		}
	}
	return matches
}

// takeScanned reports whether the lane still awaited the step. why explains the events that were missed, if any were.
func (h *laneHost) takeScanned(step lane.ScanStep, result lane.ScanResult, errors []filterError, why string) (taken bool) {
	h.input(func(now int64) {
		taken = h.lane().Scanned(step, result, now)
		// A replay tries events that have been counted, or that the present filter never met.
		if taken && step.Replay == 0 {
			h.shard.noteFilterErrorsLocked(errors)
		}
		if !taken || result.Missed.Count == 0 {
			return
		}
		h.reportLossLocked(result.Missed, why)
		h.lane().NoteError("events were lost: "+why, now)
		if config := &h.shard.config; why == whyRemoved {
			h.lane().NoteDamage(why, now)
			config.Store.Damage.Note(damage.Finding{Kind: damage.Log, Bus: config.BusName, Subscription: h.nameLocked(), Detail: why})
		}
	})
	return taken
}

func (h *laneHost) reportScanFailure(err error) {
	h.input(func(now int64) {
		h.lane().ScanFailed(err.Error(), now)
		h.reportStallLocked(err.Error())
	})
}

// keepScanning reads the log for all backfills and replays. Lanes at the same place share a read.
func (s *Shard) keepScanning(ctx context.Context) {
	scanner := newScanner(s)
	for ctx.Err() == nil {
		tasks, waiting, overdue := s.scanTasks()
		share := int64(scanShare)
		if overdue {
			share = routerShare
		}
		switch {
		case len(tasks) == 0 && waiting:
			s.scanNow.Wait(ctx, scanPause)
		case len(tasks) == 0:
			scanner = newScanner(s)
			s.scanNow.Wait(ctx, background.PollInterval)
		case !s.hasMemory(share):
			background.Sleep(ctx, memoryPause)
		default:
			worked := scanner.step(ctx, tasks, overdue)
			if !worked {
				background.Sleep(ctx, background.RetryPause)
			}
		}
	}
}

// scanTasks returns what there is to read, by position, and whether other lanes wait for the router. While some lanes
// keep the log from being trimmed it returns only those, as overdue.
func (s *Shard) scanTasks() (tasks []scanTask, waiting, overdue bool) {
	s.mu.Lock()
	for l, step := range s.set.Overdue() {
		tasks, overdue = append(tasks, s.hostOfLocked(l).scanTaskLocked(step)), true
	}
	if !overdue {
		tasks, waiting = s.usualScanTasksLocked()
	}
	s.noteChangesLocked()
	s.mu.Unlock()
	slices.SortFunc(tasks, func(a, b scanTask) int { return cmp.Compare(a.step.From, b.step.From) })
	return tasks, waiting, overdue
}

func (s *Shard) usualScanTasksLocked() (tasks []scanTask, waiting bool) {
	now := now()
	for h := range s.scanning {
		step, ok := h.lane().NextScan()
		switch {
		case !ok:
			delete(s.scanning, h)
			h.scanEndedLocked(now)
		case h.costly(now):
			delete(s.scanning, h)
			h.Scan()
		case step.From >= step.Until:
			waiting = true
		default:
			tasks = append(tasks, h.scanTaskLocked(step))
		}
	}
	return tasks, waiting
}
