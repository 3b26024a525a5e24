package bus

import (
	"bytes"
	"context"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/intake"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/bus/sysevents"
	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/source"
	"github.com/eventbus/eventbus/internal/store"
)

// maxSources limits the sources, because each is a label on metrics.
const maxSources = 1000

func (e *Engine) wireIntake(config Config) *intake.Intake {
	return intake.New(intake.Config{
		Refresh: func(ctx context.Context) error { return e.catalog.Current(ctx) },
		Publish: e.publish,
		Leads: func(name string) bool {
			b := e.registry.bus(name)
			return b != nil && e.registry.currentShard(store.ShardID{Bus: b.UID}) != nil
		},
		Refused: e.noteRefusal,
		NATS:    config.NATSSinks, TenantNATS: config.TenantNATSSinks, MaxHops: MaxHops, MaxConnections: config.maxConnections(), Logger: e.logger,
	})
}

// Intake returns the sources as they run on this replica.
func (e *Engine) Intake() *intake.Intake { return e.intake }

// PutSource makes a source or replaces its settings. A replacement that changes nothing keeps the version.
func (e *Engine) PutSource(ctx context.Context, name string, written resource.SourceSettings) (_ resource.Source, created bool, err error) {
	defer explain(&err)
	if !e.store.Upgraded() {
		return resource.Source{}, false, refusal.BadInput("", "a replica of an earlier release does not know sources; make them once all replicas are upgraded")
	}
	var old, stored *catalog.Source
	err = e.catalog.Edit(ctx, func() error {
		old = e.catalog.KnownSource(name)
		if old != nil && !access.FromContext(ctx).SeesSource(old.Settings) {
			return refusal.New(ErrConflict, "the name %q is taken, and all buses share the names of sources: choose another", name)
		}
		stored = old
		settings, err := e.checkSource(ctx, name, written, old)
		if err != nil || old != nil && bytes.Equal(codec.JSON(settings), codec.JSON(old.Settings)) {
			return err
		}
		stored, err = e.catalog.PutSource(ctx, name, settings, old)
		return err
	})
	if err != nil {
		return resource.Source{}, false, err
	}
	if old == nil {
		e.system.Record(ctx, sysevents.Report{
			Type: sysevents.SourceCreated, Subject: sourceSubject(stored), Version: stored.Revision,
			Change: sysevents.Created(source.Masked(stored.Settings)),
		})
	} else if old != stored {
		// It has no tenant if that has changed, since neither of the two may learn of the other.
		subject := sourceSubject(stored)
		if old.Settings.Tenant != subject.Tenant {
			subject.Tenant = ""
		}
		e.system.Record(ctx, sysevents.Report{
			Type: sysevents.SourceUpdated, Subject: subject, Version: stored.Revision,
			Change: sysevents.Updated(old.Settings, stored.Settings, source.Masked),
		})
	}
	return e.describeSource(stored), old == nil, nil
}

// checkSource returns the settings to store. old is nil for a new source.
func (e *Engine) checkSource(ctx context.Context, name string, written resource.SourceSettings, old *catalog.Source) (resource.SourceSettings, error) {
	var was resource.SourceSettings
	if old != nil {
		was = old.Settings
	}
	// What was written is checked first, because the stored secrets come in another order than the pointers would say.
	if _, err := source.Compile(name, written); err != nil {
		return was, err
	}
	settings, err := source.Unmasked(written, was)
	if err != nil {
		return was, err
	}
	if _, err := source.Compile(name, settings); err != nil {
		return was, err
	}
	if e.knownBus(ctx, settings.Bus) == nil {
		return was, refusal.BadInput("/bus", "%v", catalog.ErrNoBus(settings.Bus))
	}
	if settings.Bus == resource.SystemBus {
		return was, errSystemBus("/bus")
	}
	if settings.Kind == resource.SourceNATS {
		if err := e.egress.Of(settings.Tenant).NATS.CheckURL(settings.URL); err != nil {
			return was, refusal.BadInput("/url", "%v", err)
		}
		if was.Kind != resource.SourceNATS && e.countNATSSources() >= intake.MaxReaders {
			return was, refusal.New(ErrConflict, "there are %d NATS sources, which is the limit: delete one first, "+
				"or gather their streams into one on the NATS server", intake.MaxReaders)
		}
	}
	switch _, used := e.catalog.Size(); {
	case old != nil:
	case len(e.catalog.Sources("")) >= maxSources:
		return was, refusal.New(ErrConflict, "there are %d sources, which is the limit: delete one first", maxSources)
	case used > e.store.CatalogBudget():
		return was, e.catalogFull()
	}
	return settings, nil
}

func (e *Engine) countNATSSources() (count int) {
	for _, s := range e.catalog.Sources("") {
		if s.Settings.Kind == resource.SourceNATS {
			count++
		}
	}
	return count
}

// describeSource masks the secrets, which never leave the engine.
func (e *Engine) describeSource(s *catalog.Source) resource.Source {
	described := resource.Source{Name: s.Name, SourceSettings: source.Masked(s.Settings), Version: s.Revision}
	described.Fingerprints = source.Fingerprints(s.Settings)
	if s.Settings.Kind != resource.SourceNATS {
		described.Path = source.Path(s.Name)
	}
	if compiled, err := source.Compile(s.Name, s.Settings); err != nil {
		described.Warnings = []resource.Fault{{Detail: "this eventbus cannot use the stored source: " + err.Error()}}
	} else {
		described.Warnings = compiled.Warnings
	}
	// A bus that is deleted at the very moment when it gets a source does not see it.
	if e.catalog.KnownBus(s.Settings.Bus) == nil {
		described.Warnings = append(described.Warnings, resource.Fault{Pointer: "/bus", Detail: catalog.ErrNoBus(s.Settings.Bus).Error()})
	}
	return described
}

// Source returns one source.
func (e *Engine) Source(ctx context.Context, name string) (_ resource.Source, err error) {
	defer explain(&err)
	s, err := e.source(ctx, name)
	if err != nil {
		return resource.Source{}, err
	}
	return e.describeSource(s), nil
}

// Sources returns the sources, sorted by name. A bus or a tenant that is not empty limits them to its own.
func (e *Engine) Sources(ctx context.Context, bus, tenant string) (sources []resource.Source, err error) {
	defer explain(&err)
	if _, err := e.chosenBus(ctx, bus); err != nil {
		return nil, err
	}
	for _, s := range e.catalog.Sources(bus) {
		if access.FromContext(ctx).SeesSource(s.Settings) && (tenant == "" || s.Settings.Tenant == tenant) {
			sources = append(sources, e.describeSource(s))
		}
	}
	return sources, nil
}

// DeleteSource removes a source, and returns it as it was. Its events stay in the log.
func (e *Engine) DeleteSource(ctx context.Context, name string) (deleted resource.Source, err error) {
	defer explain(&err)
	err = e.catalog.Edit(ctx, func() error {
		s, err := e.source(ctx, name)
		if err != nil {
			return err
		}
		deleted = e.describeSource(s)
		if err := e.catalog.DeleteSource(ctx, s); err != nil {
			return err
		}
		e.system.Record(ctx, sysevents.Report{Type: sysevents.SourceDeleted, Subject: sourceSubject(s), Change: sysevents.Deleted(deleted.SourceSettings)})
		return nil
	})
	return deleted, err
}

// SourceStatus sums up all replicas. One that does not answer within a second is left out.
func (e *Engine) SourceStatus(ctx context.Context, name string) (status resource.SourceStatus, err error) {
	defer explain(&err)
	s, err := e.source(ctx, name)
	if err != nil {
		return status, err
	}
	responses, err := e.peers.CallEveryone(ctx, peerRequest{Revision: s.Revision, Source: name})
	parts := make([]resource.SourceStatus, len(responses))
	for i, response := range responses {
		parts[i] = response.Source
	}
	status = intake.Sum(parts)
	status.Name, status.Kind, status.Bus, status.Tenant = name, s.Settings.Kind, s.Settings.Bus, s.Settings.Tenant
	if s.Settings.Kind == resource.SourceNATS && status.Reader == nil {
		// No replica has taken the source up yet, or the one that had it has just gone.
		status.Reader = &resource.SourceReader{State: resource.ReaderConnecting, Consumer: intake.ConsumerOf(s)}
	}
	return status, err
}
