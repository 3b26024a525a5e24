package shard

import (
	"github.com/eventbus/eventbus/internal/bus/dispatch"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/bus/sysevents"
	"github.com/eventbus/eventbus/internal/resource"
)

// noteLocked tells the system bus of something that has happened to the lane's subscription.
func (h *laneHost) noteLocked(what sysevents.Type, count uint64, detail string) {
	subject := sysevents.Subject{ID: h.nameLocked(), Bus: h.shard.config.BusName}
	if h.sub != nil {
		subject.Tenant = h.sub.Tenant
	}
	h.shard.config.System.Note(sysevents.Report{Type: what, Subject: subject, Count: count, Detail: resource.Clip(detail)})
}

// reportHealthLocked follows a request to the sink.
func (h *laneHost) reportHealthLocked(wasDown bool, response dispatch.Response, now int64) {
	logger := h.shard.config.Logger
	switch down := h.lane().SinkDown(); {
	case down && !wasDown:
		logger.WarnLimited("a sink is down, and is being probed", "subscription", h.nameLocked(), "error", resource.Clip(response.Detail))
	case wasDown && !down:
		logger.InfoLimited("a sink is back", "subscription", h.nameLocked())
	}
	switch h.lane().NextAlarm(response.Verdict, now) {
	case lane.AlarmRaised:
		h.noteLocked(sysevents.SubscriptionDown, 0, response.Detail)
	case lane.AlarmCleared:
		h.noteLocked(sysevents.SubscriptionRecovered, 0, "")
	}
}
