package intake

import (
	"context"
	"errors"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/natsconn"
	"github.com/eventbus/eventbus/internal/natssource"
	"github.com/eventbus/eventbus/internal/natssubject"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/source"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	// MaxReaders is the limit on NATS sources, each of which holds a connection and a batch.
	MaxReaders = 64
	// maxStoring is how many readers may hold events at once. A split can make those many times larger than their batch.
	// By the rules of a fair.Pool that is half of its capacity, and the readers of a bus that is stuck get two thirds of them.
	maxStoring = 16

	// leadInterval is how often a replica looks at which buses it leads.
	leadInterval = 250 * time.Millisecond
	// removalTimeout is also the longest that the deletion of a consumer holds up a stop.
	removalTimeout = 5 * time.Second
)

// busSeed turns the name of a bus into an owner.
var busSeed = maphash.MakeSeed()

var errTooManyRemovals = errors.New("too many other consumers are being deleted")

// readers runs a reader for each NATS source whose bus this replica leads, and deletes the consumers that sources have
// given up. One goroutine, the supervisor, starts and stops all of that.
type readers struct {
	config               Config
	dialer, tenantDialer *natsconn.Dialer
	sources              func() []*Source
	storing              *fair.Pool
	changed              background.Signal

	// Both are nil until start. stopped is closed when the supervisor and all that it started have ended.
	stop    context.CancelFunc
	stopped chan struct{}

	// Only the supervisor touches these.
	running  map[store.ID]*run
	removals errgroup.Group

	// mu guards abandoned, which has the revisions whose consumers are yet to be deleted.
	mu        sync.Mutex
	abandoned []*catalog.Source
}

// A run is the goroutine that reads for one revision of a source.
type run struct {
	source *Source
	stop   context.CancelFunc
	done   chan struct{}
}

func (r *run) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

func newReaders(config Config, sources func() []*Source) *readers {
	r := &readers{
		config: config, dialer: natsconn.NewDialer(config.NATS), tenantDialer: natsconn.NewDialer(config.TenantNATS),
		sources: sources, storing: fair.NewPool(2 * maxStoring), changed: background.NewSignal(), running: map[store.ID]*run{},
	}
	r.removals.SetLimit(MaxReaders)
	return r
}

// ConsumerOf returns the name of a NATS source's durable consumer. The UID keeps it apart from those of other
// installations, and of an earlier source of the same name.
func ConsumerOf(s *catalog.Source) string {
	return "eventbus-" + strings.ReplaceAll(s.Name, ".", "_") + "-" + s.UID.String()
}

func (r *readers) newReader(s *catalog.Source) (*natssource.Reader, error) {
	dialer := r.dialer
	if s.Settings.Tenant != "" {
		dialer = r.tenantDialer
	}
	return natssource.NewReader(dialer, natssource.Target{
		URL: s.Settings.URL, Credential: s.Settings.Credential, Stream: s.Settings.Stream, Subject: s.Settings.Subject,
		Consumer: ConsumerOf(s), From: source.ReadsFrom(s.Settings, s.Pointed),
	}, r.config.Logger.With("source", s.Name))
}

// sourceChanged does not block, since the catalog waits for it.
func (r *readers) sourceChanged(old, next *catalog.Source) {
	switch {
	case old == nil || old.Settings.Kind != resource.SourceNATS:
	case next == nil || next.UID != old.UID || next.Settings.Stream != old.Settings.Stream:
		r.mu.Lock()
		r.abandoned = append(r.abandoned, old)
		r.mu.Unlock()
	case !natssubject.SameServer(next.Settings.URL, old.Settings.URL):
		// The new URL may lead to the same stream, where the consumer is all that knows how far the source has come.
		r.config.Logger.Info("a NATS source has a new URL; if that is another server, delete its consumer on the old one",
			"source", old.Name, "url", old.Settings.URL, "stream", old.Settings.Stream, "consumer", ConsumerOf(old))
	}
	r.changed.Raise()
}

func (r *readers) start(work context.Context) {
	ctx, stop := context.WithCancel(work)
	r.stop, r.stopped = stop, make(chan struct{})
	go r.supervise(ctx, work)
}

func (r *readers) close(ctx context.Context) {
	if r.stop == nil {
		return
	}
	r.stop()
	select {
	case <-r.stopped:
	case <-ctx.Done():
		r.config.Logger.Warn("NATS sources did not stop in time, so some events may be repeated")
	}
}

// supervise has streams read until ctx ends. What has been begun by then goes on under work.
func (r *readers) supervise(ctx, work context.Context) {
	defer close(r.stopped)
	for more := true; more; more = r.changed.Wait(ctx, leadInterval) {
		wanted := r.wanted()
		for uid, run := range r.running {
			if run.source != wanted[uid] {
				run.stop()
			}
			if run.ended() {
				delete(r.running, uid)
			}
		}
		for uid, s := range wanted {
			// A revision waits for the one before it to end, so that events keep their order and none is repeated.
			if r.running[uid] == nil {
				r.running[uid] = r.read(ctx, work, s)
			}
		}
		r.removeConsumers(work)
	}
	for _, run := range r.running {
		<-run.done
	}
	clear(r.running)
	r.removeConsumers(work)
	_ = r.removals.Wait() // Each removal logs its own failure.
}

func (r *readers) wanted() map[store.ID]*Source {
	wanted := map[store.ID]*Source{}
	for _, s := range r.sources() {
		if s.record.Settings.Kind == resource.SourceNATS && s.broken == nil && r.config.Leads(s.Bus()) {
			wanted[s.record.UID] = s
		}
	}
	return wanted
}

func (r *readers) read(ctx, work context.Context, s *Source) *run {
	ctx, stop := context.WithCancel(ctx)
	started := &run{source: s, stop: stop, done: make(chan struct{})}
	go func() {
		defer r.changed.Raise()
		defer close(started.done)
		reader, err := r.newReader(s.record)
		if err != nil {
			r.config.Logger.Error("a NATS source cannot be read", "source", s.record.Name, "error", err)
			<-ctx.Done()
			return
		}
		s.reader.Store(reader)
		defer s.reader.Store(nil)
		reader.Run(ctx, func(ctx context.Context, batch []natssource.Message) (int, error) {
			turn, err := r.storing.Take(ctx, fair.Request{Owner: fair.Owner{Subscription: maphash.String(busSeed, s.Bus())}, Amount: 1})
			if err != nil {
				return 0, err
			}
			defer turn.Release()
			// A write that is cut short may still succeed, and its messages would then be stored again.
			return s.storeMessages(work, batch)
		})
	}()
	return started
}

// removeConsumers runs on every replica, since none may lead the bus just now. Each waits for its own reader to end,
// which would make the consumer again. So the last deletion comes after the last reader.
func (r *readers) removeConsumers(ctx context.Context) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.abandoned = slices.DeleteFunc(r.abandoned, func(s *catalog.Source) bool {
		if run := r.running[s.UID]; run != nil && run.source.record.Revision <= s.Revision {
			return false
		}
		started := r.removals.TryGo(func() error {
			r.logRemoval(s, r.removeConsumer(ctx, s))
			return nil
		})
		if !started {
			r.logRemoval(s, errTooManyRemovals)
		}
		return true
	})
}

func (r *readers) removeConsumer(ctx context.Context, s *catalog.Source) error {
	reader, err := r.newReader(s)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, removalTimeout, natsconn.TimeoutError(removalTimeout))
	defer cancel()
	return reader.Remove(ctx)
}

func (r *readers) logRemoval(s *catalog.Source, err error) {
	logger := r.config.Logger.With("source", s.Name, "url", s.Settings.URL, "stream", s.Settings.Stream, "consumer", ConsumerOf(s))
	if err != nil {
		logger.Warn("a consumer that a NATS source no longer needs could not be deleted; delete it on its server", "error", err)
	} else {
		logger.Info("a consumer that a NATS source no longer needs is deleted")
	}
}
