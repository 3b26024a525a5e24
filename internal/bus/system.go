package bus

import (
	"context"
	"time"

	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/bus/sysevents"
	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/internal/timetext"
	"github.com/eventbus/eventbus/pkg/event"
)

// systemRetention is long because the system bus is the audit trail. Its size is usually reached first.
const systemRetention = timetext.Duration(90 * 24 * time.Hour)

// errSystemBus is the refusal of anything that would put other events on the system bus, or turn some of its own away.
func errSystemBus(pointer string) error {
	return refusal.BadInput(pointer, "the bus %s holds only the events that eventbus makes about itself; use another bus", resource.SystemBus)
}

func (e *Engine) wireSystem() *sysevents.Recorder {
	return sysevents.New(sysevents.Config{
		Enabled: e.store.Upgraded, Logger: e.logger,
		Publish: func(ctx context.Context, events []event.Event) error {
			_, err := e.publish(ctx, resource.SystemBus, eventlog.Items(events, Origin{}))
			return err
		},
	})
}

// ensureSystemBus makes the system bus once no replica of format 1 is left, which would take it for a user's.
func (e *Engine) ensureSystemBus(ctx context.Context) error {
	if !e.store.Upgraded() || e.catalog.KnownBus(resource.SystemBus) != nil {
		return nil
	}
	return e.catalog.Edit(ctx, func() error {
		// A record that cannot be read may be this bus's, and no write would get past it.
		if e.catalog.KnownBus(resource.SystemBus) != nil || e.catalog.Damaged() {
			return nil
		}
		_, err := e.writeBus(ctx, resource.SystemBus, resource.BusSettings{}, nil)
		return err
	})
}

const messageNoSystemBus = "the bus .system could not be made, so system events wait"

func (e *Engine) noteDamage(f damage.Finding) {
	e.system.Note(sysevents.Report{
		Type: sysevents.StoreDamaged, Subject: sysevents.Subject{ID: string(f.Kind), Bus: f.Bus}, Count: 1, Detail: resource.Clip(f.Detail),
	})
}

func (e *Engine) noteRefusal(s *catalog.Source, r resource.SourceRefusal) {
	e.system.Note(sysevents.Report{Type: sysevents.SourceRefused, Subject: sourceSubject(s), Count: 1, Detail: resource.Clip(r.Detail)})
}

func (e *Engine) noteViolation(bus store.ID, eventType string, v *resource.Violation) {
	e.system.Note(sysevents.Report{
		Type: sysevents.TypeViolated, Subject: sysevents.Subject{ID: eventType, Bus: e.busName(bus)}, Count: 1, Detail: v.Pointer + " " + v.Detail,
	})
}

func sourceSubject(s *catalog.Source) sysevents.Subject {
	return sysevents.Subject{ID: s.Name, Bus: s.Settings.Bus, Tenant: s.Settings.Tenant}
}

func (e *Engine) recordBus(ctx context.Context, name string, what sysevents.Type, change sysevents.Change) {
	e.system.Record(ctx, sysevents.Report{Type: what, Subject: sysevents.Subject{ID: name, Bus: name}, Change: change})
}

// record puts something that the caller has done to a subscription on the audit trail.
func (e *Engine) record(ctx context.Context, s *catalog.Subscription, r sysevents.Report) {
	r.Subject = sysevents.Subject{ID: s.ID, Bus: e.busName(s.Shard.Bus), Tenant: s.Tenant}
	e.system.Record(ctx, r)
}
