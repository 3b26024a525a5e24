package apptest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// A Delivery is one request that a Sink got.
type Delivery struct {
	Path   string
	Header http.Header
	Body   string
}

// A Sink is a webhook that records what it gets, and answers 204 until told otherwise.
type Sink struct {
	URL string

	t          testing.TB
	mu         sync.Mutex // guards what follows
	deliveries []Delivery
	status     int
	answer     string
}

// NewSink starts a Sink, which stops when the test ends.
func NewSink(t testing.TB) *Sink {
	s := &Sink{t: t, status: http.StatusNoContent}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

func (s *Sink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // the bus gave up on the attempt
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deliveries = append(s.deliveries, Delivery{Path: r.URL.Path, Header: r.Header, Body: string(body)})
	w.WriteHeader(s.status)
	_, _ = io.WriteString(w, s.answer)
}

// Answer sets the status and the body of every answer from now on.
func (s *Sink) Answer(status int, body string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status, s.answer = status, body
}

// Got returns the requests so far to a path, or to every path if it is "".
func (s *Sink) Got(path string) []Delivery {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.deliveries), func(d Delivery) bool { return path != "" && d.Path != path })
}

// Wait returns Got(path) once it has at least n requests.
func (s *Sink) Wait(path string, n int) []Delivery {
	s.t.Helper()
	Eventually(s.t, fmt.Sprintf("%d deliveries to %s%s", n, s.URL, path), func() bool { return len(s.Got(path)) >= n })
	return s.Got(path)
}
