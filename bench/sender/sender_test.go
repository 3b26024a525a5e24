//go:build unix

// Package sender measures one delivery attempt beside the same request sent through net/http.
package sender

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	inFlight  = 64
	endpoints = 10_000
	sinkRole  = "EVENTBUS_BENCH_SINK"
	messageID = "msg_0123456789abcdef"
)

// TestMain also serves as the sink. It runs in a process of its own, so that this one's CPU time is the sender's alone.
func TestMain(m *testing.M) {
	if os.Getenv(sinkRole) == "" {
		os.Exit(m.Run())
	}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusNoContent)
	})
	fmt.Println(httptest.NewServer(handler).URL, httptest.NewTLSServer(handler).URL)
	_, _ = io.Copy(io.Discard, os.Stdin) // until the parent is done or gone
}

func startSink(b *testing.B) (plain, secure string) {
	child := exec.Command(os.Args[0])
	child.Env = append(os.Environ(), sinkRole+"=1")
	stdin, err := child.StdinPipe()
	check(b, err)
	stdout, err := child.StdoutPipe()
	check(b, err)
	check(b, child.Start())
	b.Cleanup(func() {
		stdin.Close()
		check(b, child.Wait())
	})
	_, err = fmt.Fscanln(bufio.NewReader(stdout), &plain, &secure)
	check(b, err)
	return plain, secure
}

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// send delivers the event to the i-th endpoint and returns the status.
type send func(ctx context.Context, i int) (int, error)

func BenchmarkAttempt(b *testing.B) {
	e, err := event.Parse(fmt.Appendf(nil,
		`{"specversion":"1.0","id":"1","source":"/bench","type":"com.example.created","data":{"pad":%q}}`, strings.Repeat("x", 930)))
	check(b, err)
	// Every httptest server has the same certificate.
	local := httptest.NewTLSServer(nil)
	roots := x509.NewCertPool()
	roots.AddCert(local.Certificate())
	local.Close()

	plain, secure := startSink(b)
	for _, sink := range []string{plain, secure} {
		scheme, _, _ := strings.Cut(sink, ":")
		transport := &http.Transport{
			MaxIdleConnsPerHost: 2 * inFlight, DisableCompression: true, TLSClientConfig: &tls.Config{RootCAs: roots},
			DialContext: (&net.Dialer{}).DialContext,
		}
		b.Cleanup(transport.CloseIdleConnections)
		measure(b, scheme+"/Client", viaNetHTTP((&http.Client{Transport: transport}).Do, sink, e))
		measure(b, scheme+"/Transport", viaNetHTTP(transport.RoundTrip, sink, e))
		measure(b, scheme+"/eventbus", viaSender(b, roots, sink, e, nil))
		measure(b, scheme+"/eventbus-signed", viaSender(b, roots, sink, e, []string{"whsec_" + strings.Repeat("A", 32)}))
	}
}

func viaNetHTTP(do func(*http.Request) (*http.Response, error), sink string, e event.Event) send {
	return func(ctx context.Context, _ int) (int, error) {
		ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
		defer cancel()
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, sink+"/hook", bytes.NewReader(e.AppendJSON(make([]byte, 0, 1152))))
		if err != nil {
			return 0, err
		}
		request.Header = http.Header{
			"Content-Type": {"application/cloudevents+json; charset=utf-8"}, "Webhook-Id": {messageID},
			delivery.AttemptHeader: {"1"}, delivery.HopsHeader: {"1"},
		}
		response, err := do(request)
		if err != nil {
			return 0, err
		}
		defer response.Body.Close()
		_, err = io.Copy(io.Discard, response.Body)
		return response.StatusCode, err
	}
}

func viaSender(b *testing.B, roots *x509.CertPool, sink string, e event.Event, secrets []string) send {
	sender := delivery.NewSender(delivery.Config{Policy: delivery.Policy{AllowPrivate: true}, RootCAs: roots})
	b.Cleanup(sender.Close)
	all := make([]*delivery.Endpoint, endpoints)
	for i := range all {
		var err error
		all[i], err = sender.Endpoint(delivery.Target{URL: fmt.Sprintf("%s/%d", sink, i), SigningSecrets: secrets}, nil)
		check(b, err)
	}
	message := delivery.Message{Events: []event.Event{e}, ID: messageID, Attempt: 1, Hops: 1}
	return func(ctx context.Context, i int) (int, error) {
		result := all[i%endpoints].Send(ctx, message)
		return result.Status, result.Err
	}
}

func measure(b *testing.B, name string, s send) {
	b.Run(name, func(b *testing.B) {
		run(b, s, 4*inFlight) // opens the connections
		b.ReportAllocs()
		b.ResetTimer()
		before := cpuTime()
		run(b, s, b.N)
		b.ReportMetric(float64(cpuTime()-before)/float64(b.N), "cpu-ns/op")
	})
}

func run(b *testing.B, s send, attempts int) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range inFlight {
		workers.Go(func() {
			for i := int(next.Add(1)); i <= attempts; i = int(next.Add(1)) {
				if status, err := s(b.Context(), i); status != http.StatusNoContent {
					b.Errorf("status %d: %v", status, err)
					return
				}
			}
		})
	}
	workers.Wait()
}
