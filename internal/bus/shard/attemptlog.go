package shard

import (
	"context"

	"github.com/eventbus/eventbus/internal/bus/dispatch"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/millis"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// reportLocked puts what became of one event into the counters and the attempt log.
func (a *attempt) reportLocked(part lane.Part, response dispatch.Response, now int64) {
	s := a.host.shard
	record := resource.Attempt{Position: part.Entry.Known(), Attempt: int(part.Entry.Attempts) + 1, Outcome: resource.Failed}
	switch {
	case part.Result == lane.Sent:
		record.Status, record.Error, record.Excerpt = int(response.Code), response.Error, response.Excerpt
		record.DurationMS = float64(response.Duration.Microseconds()) / 1000
		if response.Verdict == lane.Done {
			record.Outcome = resource.Delivered
			a.host.noteDeliveredLocked(part.Entry)
		} else {
			s.config.Counters.Failed.Add(1)
		}
	case part.Result == lane.Dropped:
		record.Outcome = resource.Dropped
		s.config.Counters.Dropped.Add(1)
	case part.Result == lane.TransformFailed:
		record.Error = part.Detail
	case part.Result == lane.Untried && a.evicted && response.Error != "":
		record.Error = "cut short, because the log is at its size limit"
	case part.Result == lane.Unreadable:
		a.host.reportStallLocked(part.Detail)
		return
	default:
		return
	}
	record.Time = millis.Time(now - int64(record.DurationMS))
	s.attemptLog.Add(store.Attempt{Subscription: a.host.uid(), Attempt: record})
}

// SaveAttempts writes the attempts that are still in memory to the attempt log. A gap there loses no event, so a
// failure is only logged.
func (s *Shard) SaveAttempts(ctx context.Context) {
	s.savingAttempts.Lock()
	defer s.savingAttempts.Unlock()
	s.mu.Lock()
	pages := s.attemptLog
	s.attemptLog = store.AttemptPages{}
	s.mu.Unlock()
	err := s.config.Store.SaveAttempts(context.WithoutCancel(ctx), s.config.ID, pages)
	s.warn(s.engine, "the attempt log could not be written, and has a gap", err)
}
