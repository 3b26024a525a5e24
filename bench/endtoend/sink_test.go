//go:build linux

package endtoend

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A flight is a numbered run of events, with a record of their arrivals. An event's id is "flight-index".
type flight struct {
	id        int
	events    int
	templates []template
	// Event i is for the fanout subscriptions from target(i) on.
	target func(i int) int
	fanout int

	began   time.Time
	posted  []atomic.Int64 // for each event, the time since began
	arrived []atomic.Int64 // for each delivery, the same; 0 until then
	pending atomic.Int64
	done    chan struct{}
	ended   time.Time // set when done is closed
}

// scatter spreads a flight's events evenly over n subscriptions, in an order that caches cannot learn. Any n
// events in a row reach them all.
func scatter(n int) func(int) int {
	// It is far from a multiple of any n in use, or each event would be for a neighbour of the last one's subscription.
	const prime = 611_953
	return func(i int) int { return i * prime % n }
}

func (f *flight) arrive(i, subscription int) error {
	if i >= f.events {
		return errors.New("was never sent")
	}
	offset := subscription - f.target(i)
	if offset < 0 || offset >= f.fanout {
		return fmt.Errorf("reached subscription %d, not %d", subscription, f.target(i))
	}
	if !f.arrived[i*f.fanout+offset].CompareAndSwap(0, int64(time.Since(f.began))) {
		return errors.New("arrived twice")
	}
	if f.pending.Add(-1) == 0 {
		f.ended = time.Now()
		close(f.done)
	}
	return nil
}

// wait returns deliveries a second, from the flight's start to its last delivery.
func (f *flight) wait(tb testing.TB) float64 {
	tb.Helper()
	for {
		pending := f.pending.Load()
		select {
		case <-f.done:
			check(tb, theSink.err())
			return float64(len(f.arrived)) / f.ended.Sub(f.began).Seconds()
		case <-time.After(patience):
			if f.pending.Load() == pending {
				tb.Fatal(errors.Join(fmt.Errorf("%d of %d deliveries never came", pending, len(f.arrived)), theSink.err()))
			}
		}
	}
}

// latencies returns the milliseconds from POST to sink, for the subscriptions that keep accepts.
func (f *flight) latencies(keep func(subscription int) bool) (all []float64) {
	for i := range f.events {
		if keep(f.target(i)) {
			all = append(all, milliseconds(time.Duration(f.arrived[i].Load()-f.posted[i].Load())))
		}
	}
	return all
}

func everyone(int) bool { return true }

// A sink takes the deliveries of subscription n at the path /n of any of its addresses. It keeps every flight,
// so it also catches a duplicate that comes late.
type sink struct {
	flights sync.Map // by id
	lastID  atomic.Int64
	fault   atomic.Pointer[error] // the first
	outage  atomic.Pointer[outage]

	mu   sync.Mutex
	urls []string
}

// theSink lives as long as the process, because seeded subscriptions hold its addresses.
var theSink sink

// url returns the sink's nth address.
func (s *sink) url(n int) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.urls) <= n {
		s.urls = append(s.urls, serve(s))
	}
	return s.urls[n]
}

// serve listens on a free loopback port until the process ends.
func serve(handler http.Handler) (url string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	go func() { panic(http.Serve(listener, handler)) }()
	return "http://" + listener.Addr().String()
}

// expect starts the clock of a flight in which each event is for one of the workload's subscriptions.
func (s *sink) expect(w workload, events int) *flight {
	spread := scatter(w.subscriptions)
	target := func(i int) int { return spread(i / max(w.run, 1)) }
	return s.register(&flight{events: events, templates: w.templates, target: target, fanout: 1})
}

func (s *sink) register(f *flight) *flight {
	f.id, f.done = int(s.lastID.Add(1)), make(chan struct{})
	f.posted, f.arrived = make([]atomic.Int64, f.events), make([]atomic.Int64, f.events*f.fanout)
	f.pending.Store(int64(len(f.arrived)))
	f.began = time.Now()
	s.flights.Store(f.id, f)
	return f
}

// An outage makes some subscriptions' requests hang, until it ends or the sender gives up.
type outage struct {
	hits func(subscription int) bool
	over chan struct{}
}

func (s *sink) hang(hits func(subscription int) bool) (end func()) {
	o := &outage{hits, make(chan struct{})}
	s.outage.Store(o)
	return sync.OnceFunc(func() {
		s.outage.Store(nil)
		close(o.over)
	})
}

func (s *sink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.Header.Get("Content-Type"), batchType) {
		s.takeBatch(w, r)
		return
	}
	var head [64]byte // holds the id, which is every event's second member
	n, _ := io.ReadFull(r.Body, head[:])
	if _, err := io.Copy(io.Discard, r.Body); err != nil {
		return
	}
	subscription, err := strconv.Atoi(r.URL.Path[1:])
	if o := s.outage.Load(); o != nil && o.hits(subscription) {
		select {
		case <-o.over:
		case <-r.Context().Done():
		}
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	if err == nil {
		err = s.record(idOf(head[:n]), subscription)
	}
	if err != nil {
		fault := fmt.Errorf("the event %s… %w", string(head[:n]), err)
		s.fault.CompareAndSwap(nil, &fault)
	}
	w.WriteHeader(http.StatusNoContent)
}

var batchBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func (s *sink) takeBatch(w http.ResponseWriter, r *http.Request) {
	body := batchBuffers.Get().(*bytes.Buffer)
	defer batchBuffers.Put(body)
	body.Reset()
	if _, err := body.ReadFrom(r.Body); err != nil {
		return
	}
	subscription, err := strconv.Atoi(r.URL.Path[1:])
	// No event is much shorter than eventSize, so the search for the next id can leap.
	for rest := body.Bytes(); err == nil && len(rest) > eventSize/2; {
		rest = rest[bytes.Index(rest, []byte(`"id":"`)):]
		err = s.record(idOf(rest), subscription)
		rest = rest[eventSize-64:]
	}
	if err != nil {
		fault := fmt.Errorf("an event of a batch %w", err)
		s.fault.CompareAndSwap(nil, &fault)
	}
	w.WriteHeader(http.StatusNoContent)
}

// idOf returns the id of an event, which is its second member.
func idOf(body []byte) string {
	_, id, _ := bytes.Cut(body, []byte(`"id":"`))
	id, _, _ = bytes.Cut(id, []byte(`"`))
	return string(id)
}

func (s *sink) record(id string, subscription int) error {
	flightText, indexText, _ := strings.Cut(id, "-")
	flightID, _ := strconv.Atoi(flightText)
	index, err := strconv.Atoi(indexText)
	f, known := s.flights.Load(flightID)
	if err != nil || !known {
		return errors.New("has an id that was never sent")
	}
	return f.(*flight).arrive(index, subscription)
}

// err returns the first wrong delivery since the last call.
func (s *sink) err() error {
	if fault := s.fault.Swap(nil); fault != nil {
		return *fault
	}
	return nil
}

func TestSinkCatchesWrongDeliveries(t *testing.T) {
	var s sink
	f := s.expect(orders(10), 2)
	for _, c := range []struct {
		index, subscription int
		fault               string
	}{
		{0, f.target(0), "<nil>"},
		{0, f.target(0), "arrived twice"},
		{1, f.target(0), "reached subscription"},
		{2, f.target(2), "never sent"},
	} {
		body := bytes.NewReader(f.appendEvent(nil, c.index))
		s.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, fmt.Sprint("/", c.subscription), body))
		if got := fmt.Sprint(s.err()); !strings.Contains(got, c.fault) {
			t.Errorf("event %d at subscription %d: got %s, want %s", c.index, c.subscription, got, c.fault)
		}
	}
	if got := f.pending.Load(); got != 1 {
		t.Errorf("%d deliveries are pending, want 1", got)
	}
}
