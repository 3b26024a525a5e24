package sysevents

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/limitlog"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	// maxQueued bounds the bytes of the events that wait for the store. Trouble leaves a quarter of that to the audit trail.
	maxQueued        = 64 << 20
	maxQueuedTrouble = maxQueued / 4 * 3
	// batchBytes fits the smallest log.
	batchBytes = 128 << 10
	// patience is how long a request waits for its event to be stored, and a stop for the last ones.
	patience = 2 * time.Second
)

// Config is what a Recorder needs.
type Config struct {
	// Enabled reports false while there can be no system bus. Nothing is recorded then.
	Enabled func() bool
	// Publish returns once the events are stored on the system bus.
	Publish func(context.Context, []event.Event) error
	Logger  *limitlog.Logger
}

// A Recorder is safe for concurrent use. Its lock is held during no call to anything else, so a caller may hold any.
type Recorder struct {
	config  Config
	wake    background.Signal
	dropped atomic.Uint64
	// failing is set while the store does not take the events. No request then waits for it.
	failing atomic.Bool

	// mu guards the rest. A draft stays in the queue until it is stored.
	mu       sync.Mutex
	throttle throttle
	queue    []*draft
	bytes    int
}

// New returns a Recorder that stores nothing until Start.
func New(config Config) *Recorder {
	return &Recorder{config: config, wake: background.NewSignal(), throttle: newThrottle()}
}

// Record is for something that the caller of a request has done. It returns once the event is stored, unless that takes
// long: what was done stands in any case, and the event then follows.
func (r *Recorder) Record(ctx context.Context, report Report) {
	if !r.config.Enabled() {
		return
	}
	d := newDraft(report, access.FromContext(ctx).Name(), time.Now())
	d.done = make(chan struct{})
	r.mu.Lock()
	queued := r.enqueueLocked(d, maxQueued)
	r.mu.Unlock()
	if !queued || r.failing.Load() {
		return
	}
	timer := time.NewTimer(patience)
	defer timer.Stop()
	select {
	case <-d.done:
	case <-timer.C:
		r.failing.Store(true)
	}
}

// Note is for something that has happened by itself, and may do so very often. It never waits.
func (r *Recorder) Note(report Report) {
	// An event about a subscription of the system bus could fail there in turn, without end.
	if !r.config.Enabled() || report.Subject.Bus == resource.SystemBus && report.Type != StoreDamaged {
		return
	}
	now := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.throttle.admit(report, now) {
		r.enqueueLocked(newDraft(report, "", now), maxQueuedTrouble)
	}
}

func (r *Recorder) enqueueLocked(d *draft, limit int) (queued bool) {
	r.wake.Raise()
	if r.bytes+d.size() > limit {
		r.dropped.Add(1)
		return false
	}
	r.queue, r.bytes = append(r.queue, d), r.bytes+d.size()
	return true
}

// Start stores events in the background until stop is called, which stores the last ones.
func (r *Recorder) Start(ctx context.Context) (stop func()) {
	// A write that is cut short may still succeed, so a stop lets the one in flight end, and does not repeat it.
	writing, cutShort := context.WithCancel(ctx)
	running, cancel := context.WithCancel(writing)
	var writer sync.WaitGroup
	writer.Go(func() { r.run(running, writing) })
	return func() {
		defer cutShort()
		defer time.AfterFunc(patience, cutShort).Stop()
		cancel()
		writer.Wait()
		if err := r.flush(writing, r.throttle.releaseAll); err != nil {
			r.config.Logger.Error(messageDropped, "error", err)
		}
		r.failing.Store(true)
	}
}

const messageDropped = "system events were dropped"

func (r *Recorder) run(running, writing context.Context) {
	var logged uint64
	for r.wake.Wait(running, background.PollInterval) {
		err := r.flush(writing, func() []Report { return r.throttle.release(time.Now()) })
		r.failing.Store(err != nil)
		if dropped := r.dropped.Load(); dropped > logged {
			r.config.Logger.ErrorLimited(messageDropped, "count", dropped-logged)
			logged = dropped
		}
		if err != nil {
			r.config.Logger.Failure(running, "system events could not be stored yet", err)
			background.Sleep(running, background.RetryPause)
		}
	}
}

// flush empties the queue, after adding the reports that release gives under the lock.
func (r *Recorder) flush(ctx context.Context, release func() []Report) error {
	r.mu.Lock()
	for _, report := range release() {
		r.enqueueLocked(newDraft(report, "", time.Now()), maxQueuedTrouble)
	}
	r.mu.Unlock()
	for batch := r.nextBatch(); len(batch) > 0; batch = r.nextBatch() {
		if err := r.store(ctx, batch); err != nil {
			return err
		}
		r.dequeue(batch)
	}
	return nil
}

func (r *Recorder) nextBatch() (batch []*draft) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for size := 0; len(batch) < len(r.queue) && size < batchBytes; {
		d := r.queue[len(batch)]
		batch, size = append(batch, d), size+d.size()
	}
	return batch
}

func (r *Recorder) store(ctx context.Context, batch []*draft) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	var events []event.Event
	for _, d := range batch {
		e, err := d.event()
		if err != nil {
			r.config.Logger.ErrorLimited(messageDropped, "type", d.Type, "error", err)
			r.dropped.Add(1)
			continue
		}
		events = append(events, e)
	}
	return r.config.Publish(ctx, events)
}

func (r *Recorder) dequeue(batch []*draft) {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.queue[:len(batch)])
	r.queue = r.queue[len(batch):]
	for _, d := range batch {
		r.bytes -= d.size()
		if d.done != nil {
			close(d.done)
		}
	}
}

var (
	descQueued  = prometheus.NewDesc("eventbus_system_events_queued", "System events that wait to be stored.", nil, nil)
	descDropped = prometheus.NewDesc("eventbus_system_events_dropped_total", "System events that were given up, as when the queue had no room.", nil, nil)
)

// Describe and Collect make the Recorder a prometheus.Collector.
func (r *Recorder) Describe(out chan<- *prometheus.Desc) { prometheus.DescribeByCollect(r, out) }

func (r *Recorder) Collect(out chan<- prometheus.Metric) {
	r.mu.Lock()
	queued := len(r.queue)
	r.mu.Unlock()
	out <- prometheus.MustNewConstMetric(descQueued, prometheus.GaugeValue, float64(queued))
	out <- prometheus.MustNewConstMetric(descDropped, prometheus.CounterValue, float64(r.dropped.Load()))
}
