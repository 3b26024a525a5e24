//go:build unix && !race

package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
)

const (
	floodProducers = 400
	floodRequest   = 240 << 10 // bytes, in one message of the log

	// floodMemory is the most that the bus may take from the system under any load.
	floodMemory = 768 << 20
)

// TestOverload runs alone, since it would starve the other tests.
func TestOverload(t *testing.T) {
	// Producers on the same machine cannot outrun the bus tenfold, so a thin link to NATS fixes what it can take.
	t.Run("tenfold", func(t *testing.T) {
		const capacity = 4 << 20 // bytes a second
		server := newNATS(t, "nats", "")
		server.start(t)
		link := server.door(t)
		r := newReplica(t, "bus", "--nats-url", "nats://"+link.address(), "--max-store", "1GiB")
		r.start(t)
		link.upstreamRate.Store(capacity)
		flood(t, r, time.Second*floodRequest/(10*capacity), byForm[int64](200, 4500), func() { link.upstreamRate.Store(0) })
	})

	if *long {
		t.Run("flat-out", func(t *testing.T) {
			flood(t, startNode(t, t.TempDir(), "--max-store", "2GiB"), time.Microsecond, 15_000, func() {})
		})
	}
}

// flood offers a request at each interval, whatever became of the earlier ones, for two rounds of so many refusals.
func flood(t *testing.T, r *replica, interval time.Duration, round int64, relent func()) {
	sink := newSink(t)
	r.subscribe(t, "{name: first, types: [first], sink: %q, delivery: {timeout: 1m}}", sink.url+"first")
	events := numbered("flood", 16, floodRequest/16)
	events[0].Type = "first"
	body := must(json.Marshal(events))

	var accepted, refused, unanswered atomic.Int64
	var producing sync.WaitGroup
	ctx, stop := context.WithCancel(t.Context())
	t.Cleanup(producing.Wait)
	sender := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: floodProducers}, Timeout: patience}
	pace, began := time.NewTicker(interval), time.Now()
	for range floodProducers {
		producing.Go(func() {
			for <-pace.C; ctx.Err() == nil; <-pace.C {
				response, err := sender.Post(r.URL()+"/events", "application/cloudevents-batch+json", bytes.NewReader(body))
				if err != nil {
					unanswered.Add(1) // a refusal ahead of the body can reset the connection
					continue
				}
				text, _ := io.ReadAll(response.Body)
				response.Body.Close()
				switch {
				case response.StatusCode == http.StatusAccepted:
					accepted.Add(1)
				case backsOff(response):
					refused.Add(1)
				default:
					t.Errorf("the answer was %s: %s", response.Status, text)
				}
			}
		})
	}
	var memory [2]float64 // the runtime never lowers this figure, so it is the peak so far
	for n := range memory {
		for goal := refused.Load() + round; refused.Load() < goal; {
			before := refused.Load()
			await(t, func() error { return expect(refused.Load() > before, "nothing is refused") })
		}
		memory[n] = r.metric(t, "go_memstats_sys_bytes")
		check(t, r.Alive(t.Context()))
	}
	seconds, offered, taken := time.Since(began).Seconds(), accepted.Load()+refused.Load()+unanswered.Load(), accepted.Load()
	stop()
	pace.Reset(time.Millisecond)
	relent()
	producing.Wait()
	pace.Stop()
	sender.CloseIdleConnections()

	t.Logf("for %.0f s, offered %.1f MiB/s and accepted %.1f MiB/s; %d refusals, %d without an answer; peak memory %.0f MiB halfway and %.0f MiB at the end",
		seconds, float64(offered*floodRequest>>20)/seconds, float64(taken*floodRequest>>20)/seconds, refused.Load(), unanswered.Load(), memory[0]/(1<<20), memory[1]/(1<<20))
	// Halfway through the short form, the heap is still growing to its working size.
	check(t, expect(memory[1] < floodMemory && (!*long || memory[1] < 1.5*memory[0]), "memory is not flat"))
	last := r.publish(t, resource.DefaultBus, numbered("calm", 1, 0))
	s := r.awaitStatus(t, "first", "settle", settledAt(last))
	check(t, expect(s.Lost == nil && int64(len(sink.received("first")))+int64(s.DeadLetters) >= accepted.Load(),
		"%d requests were accepted, and the status is %+v", accepted.Load(), s))
}

func TestMoreHangingSinksThanFiles(t *testing.T) {
	begin(t)
	const fileLimit = 256
	hanging := byForm(300, 2000)
	node := newReplica(t, "bus", "--data-dir", t.TempDir(), "--sync", "interval")
	node.wrapper = []string{"sh", "-c", fmt.Sprintf(`ulimit -n %d && exec "$@"`, fileLimit), "sh"}
	node.start(t)

	var tried, answered sync.Map
	released := make(chan struct{})
	tarpit := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // only then does the server notice a client that gives up
		tried.Store(r.URL.Path, nil)
		select {
		case <-released:
			answered.Store(r.URL.Path, nil)
		case <-r.Context().Done():
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(tarpit.Close)
	awaitAll := func(paths *sync.Map, what string) {
		await(t, func() error {
			count := 0
			for range paths.Range {
				count++
			}
			return expect(count == hanging, "%d of %d hanging sinks were %s", count, hanging, what)
		})
	}
	for n := range hanging {
		node.subscribe(t, "{source: hanging, sink: '%s/%d', delivery: {timeout: 500ms, retry: {backoff: 10ms, maxbackoff: 100ms}}}", tarpit.URL, n)
	}

	tr := startTraffic(t, node)
	node.publish(t, resource.DefaultBus, numbered("hanging", 3, 0))
	var slowest time.Duration
	for range 5 {
		slowest = max(slowest, tr.recovery(time.Now()))
		tr.flow()
	}
	timed(t, "slowest delivery to the healthy sinks", slowest, 2*time.Second)
	awaitAll(&tried, "tried")
	tr.finishExactlyOnce()
	close(released)
	awaitAll(&answered, "served after their return")
	check(t, expect(!strings.Contains(node.log(), "too many open files"), "the bus ran out of files"))
}
