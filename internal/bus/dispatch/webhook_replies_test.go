package dispatch

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/event"
)

func TestTheVerdictOnAReply(t *testing.T) {
	const size = 100_000
	sink := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/cloudevents+json")
		_, _ = io.WriteString(w, `{"id":"r","source":"/sink","type":"done","data":"`+strings.Repeat("x", size)+`"}`)
	}))
	defer sink.Close()
	sender := delivery.NewSender(delivery.Config{Policy: delivery.Policy{AllowPrivate: true}})
	defer sender.Close()
	endpoint, err := sender.Endpoint(delivery.Target{URL: sink.URL}, nil)
	if err != nil {
		t.Fatal(err)
	}

	for name, c := range map[string]struct {
		memory  int64
		storing error
		verdict lane.Verdict
		code    uint16
	}{
		"stored":                {memoryBudget, nil, lane.Done, http.StatusOK},
		"the store is away":     {memoryBudget, refusal.ErrUnavailable, lane.Retry, http.StatusOK},
		"the bus refuses it":    {memoryBudget, refusal.BadInput("", "no"), lane.Reject, 0},
		"the bus is overloaded": {memoryBudget, refusal.ErrOverloaded, lane.Throttle, 0},
		"there is no memory":    {size, nil, lane.Throttle, 0},
	} {
		d := &Dispatcher{Memory: fair.NewPool(c.memory)}
		d.config.Reply = func(context.Context, string, []event.Event, store.Via) error {
			if used, _ := d.Memory.Usage(); used < size*copiesInFlight {
				t.Errorf("%s: only %d bytes are reserved while the reply is stored", name, used)
			}
			return c.storing
		}
		r := (&replies{dispatcher: d}).send(t.Context(), endpoint, Request{Message: delivery.Message{Events: []event.Event{sized(t, 1)}}}, nil)
		if used, _ := d.Memory.Usage(); r.Verdict != c.verdict || r.Code != c.code || (r.Error == "") != (c.verdict == lane.Done) || used != 0 {
			t.Errorf("%s: got %+v, and %d bytes are still taken", name, r, used)
		}
	}
}
