package shard

import (
	"github.com/eventbus/eventbus/internal/bus/sysevents"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/dialects"
)

// A filterError is an event on which a lane's filter has failed. Its text is made before the shard's lock is taken.
type filterError struct {
	host *laneHost
	resource.FilterError
}

func newFilterError(h *laneHost, p resource.Position, problem dialects.Problem) filterError {
	return filterError{h, resource.FilterError{Position: p, Detail: resource.Clip(problem.String())}}
}

// noteFilterErrorsLocked tells the shard's lanes of their errors, in the order of the log, once they have passed those events.
func (s *Shard) noteFilterErrorsLocked(errors []filterError) {
	for _, e := range errors {
		if e.host.shard == s && e.host.lane().NoteFilterError(e.FilterError) {
			s.config.Counters.FilterErrors.Add(1)
			e.host.noteLocked(sysevents.SubscriptionFilterErrors, 1, e.Detail)
		}
	}
}
