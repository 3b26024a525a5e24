package cli

import (
	"context"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	// headerTimeout drops a connection that never sends a request.
	headerTimeout = 30 * time.Second
	// closeTimeout is for the answers under way at a stop, which are quick.
	closeTimeout = 2 * time.Second
)

// A received is one request to a sink of ours, and a line of `listen -o json`.
type received struct {
	Time      time.Time         `json:"time"`
	Method    string            `json:"method"`
	Path      string            `json:"path"`
	Status    int               `json:"status"`
	Attempt   int               `json:"attempt,omitempty"`
	Signature string            `json:"signature,omitempty"` // "verified", or why not
	Headers   map[string]string `json:"headers"`
	Events    []event.Event     `json:"events"`
	Error     string            `json:"error,omitempty"` // why there are no events
	Body      string            `json:"body,omitempty"`  // if there are none

	body []byte
}

// A sink is the HTTP server behind listen and demo.
type sink struct {
	url    string
	server *http.Server
}

func startSink(address string, respond func(http.ResponseWriter, *http.Request, received)) (*sink, error) {
	socket, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	s := &sink{url: "http://" + socket.Addr().String(), server: &http.Server{ReadHeaderTimeout: headerTimeout}}
	s.server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, event.MaxRequestSize))
		if err != nil {
			http.Error(w, "the body is cut short, or over the limit of "+formatSize(event.MaxRequestSize), http.StatusRequestEntityTooLarge)
			return
		}
		respond(w, r, receive(r, body))
	})
	go s.server.Serve(socket) //nolint:errcheck // It rides out errors of accept, and so ends only with close.
	return s, nil
}

func receive(r *http.Request, body []byte) received {
	got := received{Time: time.Now(), Method: r.Method, Path: r.URL.RequestURI(), Headers: map[string]string{}, Events: []event.Event{}, body: body}
	got.Attempt, _ = strconv.Atoi(r.Header.Get(delivery.AttemptHeader))
	for name, values := range r.Header {
		// What a sink prints ends up in logs.
		if got.Headers[name] = strings.Join(values, ", "); webhook.SecretHeader(name) && !strings.HasPrefix(name, "Ce-") {
			got.Headers[name] = webhook.Mask
		}
	}
	if events, err := event.ReadHTTP(r.Header, body, 0); err != nil {
		got.Error, got.Body = err.Error(), string(body)
	} else {
		got.Events = append(got.Events, events...)
	}
	return got
}

// close lets the answers under way go out, so that their events are not sent again.
func (s *sink) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, closeTimeout)
	defer cancel()
	if s.server.Shutdown(ctx) != nil {
		s.server.Close()
	}
}
