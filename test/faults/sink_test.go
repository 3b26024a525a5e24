//go:build unix && !race

package faults

import (
	"crypto/tls"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// A cloudEvent is what the producers send.
type cloudEvent struct {
	SpecVersion string `json:"specversion"`
	ID          string `json:"id"`
	Source      string `json:"source"`
	Type        string `json:"type"`
	Subject     string `json:"subject,omitempty"` // the key that order is kept for
	DeliverAt   string `json:"deliverat,omitempty"`
	Tenant      string `json:"tenant,omitempty"`
	Tag         string `json:"tag,omitempty"`
	Data        string `json:"data"`
}

// poison is the type of event that the sink always turns down for good.
const poison = "poison"

// allowedRate is the requests a minute that the sink allows in a handshake.
const allowedRate = 90

// An arrival is an event that the sink has answered with success.
type arrival struct {
	cloudEvent
	header http.Header
	body   []byte
	sender string // the replica's name
	at     time.Time
}

// A sink takes the deliveries of any subscription, at the path of its id.
type sink struct {
	url string

	mu       sync.Mutex
	flaky    bool // it then takes its time, and fails a tenth of first and second attempts
	down     bool
	arrivals map[string][]arrival // by subscription, in order
}

func newSink(t *testing.T) *sink {
	s := &sink{arrivals: map[string][]arrival{}}
	server := httptest.NewUnstartedServer(s)
	identity := must(tls.X509KeyPair(sinkCertificate().cert, sinkCertificate().key))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{identity}, ClientAuth: tls.RequireAnyClientCert}
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // killed replicas break handshakes
	server.StartTLS()
	t.Cleanup(server.Close)
	s.url = server.URL + "/"
	return s
}

func (s *sink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodOptions {
		w.Header().Set("WebHook-Allowed-Origin", r.Header.Get("WebHook-Request-Origin"))
		w.Header().Set("WebHook-Allowed-Rate", strconv.Itoa(allowedRate))
		return
	}
	a := arrival{header: r.Header, sender: r.TLS.PeerCertificates[0].Subject.CommonName}
	var err error
	if a.body, err = io.ReadAll(r.Body); err != nil {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	events := []cloudEvent{{}}
	if json.Unmarshal(a.body, &events[0]) != nil && json.Unmarshal(a.body, &events) != nil {
		w.WriteHeader(http.StatusUnsupportedMediaType) // final, so it shows as a dead letter
		return
	}
	status, delay := s.take(strings.TrimPrefix(r.URL.Path, "/"), a, events)
	time.Sleep(delay) // so that a stop or a kill finds attempts in flight
	w.WriteHeader(status)
}

func (s *sink) take(subscription string, a arrival, events []cloudEvent) (status int, delay time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	attempt := a.header.Get("Eventbus-Attempt")
	luck := dice(subscription, events[0].ID, attempt)
	switch {
	case s.down, s.flaky && (attempt == "1" || attempt == "2") && luck.IntN(10) == 0:
		return http.StatusServiceUnavailable, 0
	case events[0].Type == poison:
		return http.StatusBadRequest, 0
	case s.flaky:
		delay = time.Duration(luck.IntN(10)) * time.Millisecond
	}
	for _, e := range events {
		a.cloudEvent, a.at = e, time.Now()
		s.arrivals[subscription] = append(s.arrivals[subscription], a)
	}
	return http.StatusNoContent, delay
}

func (s *sink) setDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.down = down
}

func (s *sink) received(subscription string) []arrival {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.arrivals[subscription]) // it is only ever appended to
}

// awaitCount waits until a subscription has delivered at least n events, and returns all that it has.
func (s *sink) awaitCount(t *testing.T, subscription string, n int) []arrival {
	t.Helper()
	return eventually(t, func() ([]arrival, error) {
		got := s.received(subscription)
		return got, expect(len(got) >= n, "%s has delivered %d events of %d", subscription, len(got), n)
	})
}
