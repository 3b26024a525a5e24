// Package intake runs the sources on this replica: it keeps them compiled, reads the streams of NATS sources,
// stores their events, bounds what strangers can make them hold, and remembers what they have refused.
package intake

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/limitlog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/natsconn"
	"github.com/eventbus/eventbus/internal/natssource"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/source"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/internal/tenant"
	"github.com/eventbus/eventbus/pkg/event"
)

// Config is what an Intake needs.
type Config struct {
	// Refresh brings the catalog's copy up to date, and with it the Intake.
	Refresh func(context.Context) error
	// Publish returns once the events are stored.
	Publish func(ctx context.Context, bus string, items []store.Item) ([]resource.Receipt, error)
	// Leads reports whether this replica is the one that does for a bus what only one may do.
	Leads func(bus string) bool
	// NATS says how the servers of NATS sources are reached, and TenantNATS those of sources with a tenant.
	NATS, TenantNATS natsconn.Config
	// Refused is told of each refusal. It must not block, and may be nil.
	Refused func(*catalog.Source, resource.SourceRefusal)
	// MaxHops is how many buses an event may pass through.
	MaxHops int
	// MaxConnections is the limit on incoming connections, of which unverified requests may hold a part.
	MaxConnections int
	Logger         *limitlog.Logger
}

// An Intake is safe for concurrent use.
type Intake struct {
	config Config
	// unverified counts the bytes of the bodies that are being read, and paused the refusals that are held back.
	unverified, paused *fair.Pool
	// unknownSources paces the requests for sources that do not exist.
	unknownSources pacer
	readers        *readers

	refresher *background.Refresher

	// mu guards the map, whose values never change.
	mu      sync.RWMutex
	sources map[string]*Source
}

// New returns an Intake that has no sources yet.
func New(config Config) *Intake {
	i := &Intake{
		config: config, unverified: fair.NewPool(unverifiedMemory), paused: fair.NewPool(int64(config.MaxConnections/2 + 1)),
		refresher: background.NewRefresher(config.Refresh), sources: map[string]*Source{},
	}
	i.readers = newReaders(config, i.all)
	return i
}

// Start begins to read the streams of NATS sources, until Close. What has been read is stored under ctx.
func (i *Intake) Start(ctx context.Context) { i.readers.start(ctx) }

// Close stops the readers, and waits until ctx ends for them to store and acknowledge what they have begun.
func (i *Intake) Close(ctx context.Context) { i.readers.close(ctx) }

// A Source is one revision of a source, with what carries over to the next.
type Source struct {
	*source.Source
	intake *Intake
	record *catalog.Source
	// broken is why the record does not compile. The embedded Source is then nil.
	broken   error
	counters *counters
	pacer    *pacer
	// reader is nil unless this replica reads the source's stream.
	reader atomic.Pointer[natssource.Reader]
}

// Bus returns the name of the bus that the source feeds.
func (s *Source) Bus() string { return s.record.Settings.Bus }

// owner has a source compete with the others as subscriptions do among themselves.
func (s *Source) owner() fair.Owner {
	return tenant.Owner(s.record.Settings.Tenant, uint64(s.record.UID))
}

// SourceChanged follows the catalog.
func (i *Intake) SourceChanged(old, next *catalog.Source) {
	defer i.readers.sourceChanged(old, next)
	if next == nil {
		i.mu.Lock()
		defer i.mu.Unlock()
		if old != nil {
			delete(i.sources, old.Name)
		}
		return
	}
	s := &Source{intake: i, record: next, counters: &counters{}, pacer: &pacer{}}
	s.Source, s.broken = source.Compile(next.Name, next.Settings)
	if s.broken != nil {
		i.config.Logger.Error("a stored source does not compile", "source", next.Name, "error", s.broken)
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	if was := i.sources[next.Name]; was != nil && was.record.UID == next.UID {
		s.counters, s.pacer = was.counters, was.pacer
	}
	i.sources[next.Name] = s
}

func (i *Intake) known(name string) *Source {
	i.mu.RLock()
	defer i.mu.RUnlock()
	return i.sources[name]
}

func (i *Intake) all() []*Source {
	i.mu.RLock()
	defer i.mu.RUnlock()
	return slices.Collect(maps.Values(i.sources))
}

// Webhook returns the source to which a sender posts under the given name.
func (i *Intake) Webhook(ctx context.Context, name string) (*Source, error) {
	s := i.known(name)
	if s == nil {
		// It may have been made on another replica just now. A sender takes a 404 for final, so doubt is a 503.
		if err := i.refresher.Refresh(ctx); err != nil {
			return nil, refusal.New(refusal.ErrUnavailable, "this replica cannot tell just now whether there is a source %.128q; try again shortly", name)
		}
		s = i.known(name)
	}
	switch {
	case s == nil:
		return nil, catalog.ErrNoSource(name)
	case s.record.Settings.Kind == resource.SourceNATS:
		return nil, refusal.New(refusal.ErrNotFound, "the source %q reads from NATS, and takes no requests", name)
	case s.broken != nil:
		return nil, refusal.New(refusal.ErrUnavailable, "this eventbus cannot use the stored source %q; GET /sources/%[1]s says why", name)
	}
	return s, nil
}

// Newer returns the revision that has replaced s on any replica, or nil. It is for a request that s has refused, whose
// secret may have been added elsewhere a moment ago.
func (s *Source) Newer(ctx context.Context) *Source {
	s.intake.config.Logger.Failure(ctx, "the catalog could not be read", s.intake.refresher.Refresh(ctx))
	next := s.intake.known(s.record.Name)
	if next == nil || next == s || next.broken != nil || next.record.Settings.Kind == resource.SourceNATS {
		return nil
	}
	return next
}

// Store returns once the events of a webhook are in the source's bus, and counts them.
func (s *Source) Store(ctx context.Context, result source.Result, via store.Via) ([]resource.Receipt, error) {
	if err := s.assignTenant(result.Events); err != nil {
		return nil, err
	}
	receipts, err := s.intake.config.Publish(ctx, s.record.Settings.Bus, eventlog.Items(result.Events, via))
	if err == nil {
		s.counters.accept(receipts, result.Fallback, time.Now())
	}
	return receipts, err
}

// assignTenant overrules a sender that names a tenant of its own, since one that is refused may never try again.
func (s *Source) assignTenant(events []event.Event) (err error) {
	for i := 0; i < len(events) && s.record.Settings.Tenant != "" && err == nil; i++ {
		events[i], err = tenant.Assign(events[i], s.record.Settings.Tenant)
	}
	return err
}

// Refused counts a refusal, and keeps it for the source's status.
func (s *Source) Refused(r resource.SourceRefusal) {
	s.counters.refuse(r, time.Now())
	if tell := s.intake.config.Refused; tell != nil {
		tell(s.record, r)
	}
	s.intake.config.Logger.WarnLimited("a source has refused something", "source", s.record.Name, "cause", r.Cause, "detail", resource.Clip(r.Detail))
}

// Status returns this replica's part of a source's status.
func (i *Intake) Status(name string) resource.SourceStatus {
	if s := i.known(name); s != nil {
		return s.status()
	}
	return resource.SourceStatus{}
}

func (s *Source) status() resource.SourceStatus {
	status := s.counters.status()
	if s.broken != nil && s.record.Settings.Kind == resource.SourceNATS {
		status.Reader = &resource.SourceReader{
			State: resource.ReaderFailing, Error: "this eventbus cannot use the stored source: " + s.broken.Error(), Consumer: ConsumerOf(s.record),
		}
	} else if reader := s.reader.Load(); reader != nil {
		status.Reader = new(reader.Status())
	}
	return status
}
