package dispatch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/bus/limitlog"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/event"
)

// A script plays the log, the transformer and the sink. Each event's id says what is to happen to it.
type script struct {
	ids  []string
	sent []string
}

func (s *script) Item(_ context.Context, p resource.Position) (store.Item, error) {
	switch s.ids[p] {
	case "missing":
		return store.Item{}, store.ErrNotFound
	case "unreadable":
		return store.Item{}, store.ErrUnavailable
	}
	ev, err := event.Parse(fmt.Appendf(nil, `{"id":%q,"source":"/test","type":"t"}`, s.ids[p]))
	return store.Item{Event: ev}, err
}

func (*script) StillWanted() bool           { return true }
func (*script) MaySend() bool               { return true }
func (*script) OrderKey(event.Event) string { return "" }

func (*script) Transform(_ context.Context, ev event.Event) (event.Event, bool, error) {
	if ev.ID() == "panics" {
		panic("index out of range")
	}
	return ev, ev.ID() != "dropped", nil
}

func (s *script) Send(_ context.Context, m Request) Response {
	for _, ev := range m.Events {
		s.sent = append(s.sent, ev.ID())
	}
	return Response{Answer: lane.Answer{Verdict: lane.Done}}
}

func transformingPlan(owner uint64, shaper shaper, sink Sink) *Plan {
	return &Plan{Owner: fair.Owner{Subscription: owner}, sub: &catalog.Subscription{ID: "s"}, shaper: shaper, sink: sink, transforming: make(chan struct{}, 1)}
}

// run carries out one attempt at the events with the given ids.
func run(t *testing.T, ids ...string) (parts []lane.Part, results []lane.Result, sent []string, logged string) {
	var log strings.Builder
	d := New(Config{Logger: limitlog.New(slog.New(slog.NewTextHandler(&log, nil))), Answered: func(time.Duration) {}})
	s := &script{ids: ids}
	for i := range ids {
		parts = append(parts, lane.Part{Entry: backlog.Entry{Pos: resource.Position(i)}})
	}
	d.Run(t.Context(), Task{Plan: transformingPlan(0, s, s), Parts: parts, Caller: s})
	for _, part := range parts {
		results = append(results, part.Result)
	}
	return parts, results, s.sent, log.String()
}

func TestAPanicInATransformerFailsOnlyItsEvent(t *testing.T) {
	parts, results, sent, logged := run(t, "a", "panics", "b")
	if !slices.Equal(results, []lane.Result{lane.Sent, lane.TransformFailed, lane.Sent}) || !slices.Equal(sent, []string{"a", "b"}) {
		t.Fatalf("the results are %v, and %v were sent", results, sent)
	}
	if !strings.Contains(parts[1].Detail, "index out of range") || !strings.Contains(logged, "dispatch_test.go") {
		t.Fatalf("the reason is %q, and the log has no stack: %s", parts[1].Detail, logged)
	}
}

func TestNothingOvertakesAnEventThatCannotBeRead(t *testing.T) {
	parts, results, sent, _ := run(t, "a", "missing", "dropped", "unreadable", "b")
	want := []lane.Result{lane.Sent, lane.Missing, lane.Dropped, lane.Unreadable, lane.Untried}
	if !slices.Equal(results, want) || !slices.Equal(sent, []string{"a"}) || parts[3].Detail != store.ErrUnavailable.Error() {
		t.Fatalf("the parts are %+v, and %v were sent", parts, sent)
	}
}

// A stuckShaper says when it has begun, and then waits as a transformer does for its turn at the processor.
type stuckShaper struct {
	script
	begun chan struct{}
}

func (s *stuckShaper) Transform(ctx context.Context, ev event.Event) (event.Event, bool, error) {
	close(s.begun)
	<-ctx.Done()
	return ev, false, ctx.Err()
}

// A doomedContext ends as soon as somebody has seen it alive.
type doomedContext struct {
	context.Context
	cancel context.CancelFunc
}

func (c doomedContext) Err() error {
	defer c.cancel()
	return c.Context.Err()
}

// An eviction waits for the attempts that it has cut short, and ingest waits for the eviction.
func TestAnAttemptThatIsCutShortDoesNotWaitForAnothersTransformer(t *testing.T) {
	d := New(Config{})
	s := &stuckShaper{script: script{ids: []string{"a"}}, begun: make(chan struct{})}
	plan := transformingPlan(0, s, s)
	first, endFirst := context.WithTimeout(t.Context(), time.Minute)
	var running sync.WaitGroup
	defer running.Wait()
	defer endFirst()
	running.Go(func() { d.Run(first, Task{Plan: plan, Parts: make([]lane.Part, 1), Caller: s}) })
	<-s.begun

	second, cancel := context.WithCancel(t.Context())
	parts := make([]lane.Part, 1)
	d.Run(doomedContext{second, cancel}, Task{Plan: plan, Parts: parts, Caller: s})
	if first.Err() != nil || parts[0].Result != lane.Untried {
		t.Fatalf("the first attempt has ended with %v, and the second with %+v", first.Err(), parts[0])
	}
}

// An attempt holds its socket while its transformer waits for the processor, however quick its sink is.
func TestTransformersCannotUseUpTheSocketsOfOthers(t *testing.T) {
	sockets := NewSockets(100)
	for _, speed := range []lane.Speed{lane.Unknown, lane.Quick} {
		for owner := range uint64(100) {
			sockets.TryTake(transformingPlan(owner, nil, nil).SocketRequest(speed, 0))
		}
		if _, ok := sockets.TryTake((&Plan{Owner: fair.Owner{Subscription: 100}}).SocketRequest(speed, 0)); !ok {
			t.Errorf("a sink of speed %d gets no socket", speed)
		}
	}
}

func TestVerdictsOnHTTP(t *testing.T) {
	for _, c := range []struct {
		result delivery.Result
		final  []int
		want   lane.Answer
	}{
		{delivery.Result{Status: 204, Duration: 7 * time.Millisecond}, nil, lane.Answer{Verdict: lane.Done, Code: 204, Took: 7}},
		{delivery.Result{Err: errors.New("timeout")}, nil, lane.Answer{Verdict: lane.Retry, Detail: "timeout"}},
		{delivery.Result{Status: 502, Excerpt: "no"}, []int{400}, lane.Answer{Verdict: lane.Retry, Code: 502, Detail: "the sink answered 502 Bad Gateway: no"}},
		{delivery.Result{Status: 400}, []int{400}, lane.Answer{Verdict: lane.Reject, Code: 400, Detail: StatusText(http.StatusBadRequest)}},
		{delivery.Result{Status: 410}, nil, lane.Answer{Verdict: lane.Gone, Code: 410, Detail: lane.ReasonGone}},
		{delivery.Result{Status: 410}, []int{410}, lane.Answer{Verdict: lane.Gone, AlsoReject: true, Code: 410, Detail: lane.ReasonGone}},
		{delivery.Result{Status: 429}, nil, lane.Answer{Verdict: lane.Retry, Code: 429, Detail: StatusText(http.StatusTooManyRequests)}},
		{
			delivery.Result{Status: 429, RetryAfter: time.Second}, []int{429},
			lane.Answer{Verdict: lane.Throttle, AlsoReject: true, Hold: 1000, Code: 429, Detail: StatusText(http.StatusTooManyRequests)},
		},
	} {
		if got := responseTo(c.result, c.final).Answer; got != c.want {
			t.Errorf("%+v with final %v: got %+v, want %+v", c.result, c.final, got, c.want)
		}
	}
}
