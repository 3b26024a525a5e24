//go:build linux

package endtoend

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

const sourceSecret = "a secret for the benchmark"

// A request is ready to be posted. Signing is the sender's work, and so is done before the clock starts.
type request struct {
	path, contentType string
	body              []byte
	headers           []string
}

func (r request) post(s *subject) error {
	return post(s.url+r.path, r.contentType, r.body, r.headers...)
}

// asCloudEvents returns the real GitHub payloads as events for POST /events.
func asCloudEvents(tb testing.TB) (requests []request) {
	for _, line := range githubEvents(tb) {
		requests = append(requests, request{path: "/events", contentType: structuredType, body: []byte(line)})
	}
	return requests
}

// asWebhooks returns them as GitHub posts them to a source.
func asWebhooks(tb testing.TB, source, secret string) (requests []request) {
	for _, line := range githubEvents(tb) {
		body, mac := []byte(gjson.Get(line, "data").Raw), hmac.New(sha256.New, []byte(secret))
		mac.Write(body)
		requests = append(requests, request{"/sources/" + source + "/events", "application/json", body, []string{
			"X-Github-Event", strings.Split(gjson.Get(line, "type").Str, ".")[2], "X-Github-Delivery", gjson.Get(line, "id").Str,
			"X-Hub-Signature-256", "sha256=" + hex.EncodeToString(mac.Sum(nil)),
		}})
	}
	return requests
}

// startWithSources starts a bus that has no subscriptions, so that only the way in is measured.
func startWithSources(b *testing.B, name string, sources ...string) *subject {
	s := startBus(b, name, workload{name: "none"}, syncing)
	for _, source := range sources {
		check(b, send(http.MethodPut, s.url+"/sources/"+source, "application/json", fmt.Appendf(nil, `{"kind":"github","secrets":[%q]}`, sourceSecret)))
	}
	return s
}

// An inlet is one way into a bus, with the results of its turns.
type inlet struct {
	*subject
	requests    []request
	count       int       // of the next turn's requests
	rates, cpus []float64 // events a second, and microseconds of CPU for each
}

func (in *inlet) turn() {
	const accepted = `eventbus_ingested_events_total{bus="default",outcome="accepted"}`
	stored, cpu, began := in.metric(accepted), in.cpu(), time.Now()
	check(in.tb, share(in.count, func(i int, _ *[]byte) error { return in.requests[i%len(in.requests)].post(in.subject) }))
	rate := float64(in.count) / time.Since(began).Seconds()
	time.Sleep(rest)
	in.rates, in.cpus = append(in.rates, rate), append(in.cpus, float64((in.cpu()-cpu).Microseconds())/float64(in.count))
	if got := int(in.metric(accepted) - stored); got != in.count {
		in.tb.Fatalf("%s stored %d of %d events", in.name, got, in.count)
	}
	in.count = int(rate * window.Seconds())
}

// raceInlets reports each inlet, and the median of the rounds' ratios of the second to the first.
func raceInlets(b *testing.B, baseline, other *inlet) {
	for _, in := range []*inlet{baseline, other} {
		in.count = 5000
		in.turn()
		in.rates, in.cpus = nil, nil
	}
	var ratios []float64
	for round := range *rounds {
		baseline.profile(baseline.turn)
		other.profile(other.turn)
		ratios = append(ratios, other.rates[round]/baseline.rates[round])
	}
	for _, in := range []*inlet{baseline, other} {
		b.Logf("%s: %.0f events/s, %.1f µs of CPU each", in.name, in.rates, in.cpus)
		report(b, median(in.rates), in.name+"/s")
		report(b, median(in.cpus), in.name+"-cpu-µs")
	}
	report(b, median(ratios), "x-"+baseline.name)
}

// BenchmarkSource stores the same payloads through a signed source and through POST /events.
func BenchmarkSource(b *testing.B) {
	raceInlets(b,
		&inlet{subject: startWithSources(b, "events"), requests: asCloudEvents(b)},
		&inlet{subject: startWithSources(b, "source", "repo"), requests: asWebhooks(b, "repo", sourceSecret)})
}

// BenchmarkSourceFlooded times one source's answers, at a steady rate, while another is flooded and while it is not.
func BenchmarkSourceFlooded(b *testing.B) {
	s, genuine := startWithSources(b, "bus", "repo", "flooded"), asWebhooks(b, "repo", sourceSecret)
	wrong := asWebhooks(b, "flooded", "another secret")[0]
	large, huge := wrong, wrong
	large.body, huge.body = make([]byte, 1<<20), make([]byte, 5<<20)
	floods := []struct {
		name    string
		clients int
		request request
	}{{"alone", 0, wrong}, {"wrong", 64, wrong}, {"large", 64, large}, {"huge", 64, huge}}
	spreads := make([]spread, len(floods))
	for range *rounds {
		for i, flood := range floods {
			stop := floodWith(s, flood.request, flood.clients)
			spreads[i].add(timeAnswers(s, genuine))
			if refused := stop(); refused < int64(flood.clients) {
				b.Fatalf("the flood %q was refused only %d times", flood.name, refused)
			}
		}
	}
	alone := spreads[0].report(b, floods[0].name)
	for i := 1; i < len(floods); i++ {
		report(b, spreads[i].report(b, floods[i].name)/alone, "x-"+floods[i].name+"-p99")
	}
}

// floodWith has each client repeat a request as soon as it is refused, from a second before it returns until stop is called.
func floodWith(s *subject, r request, clients int) (stop func() (refused int64)) {
	ctx, cancel := context.WithCancel(context.Background())
	var group sync.WaitGroup
	var refused atomic.Int64
	for range clients {
		group.Go(func() {
			for ctx.Err() == nil {
				if send(http.MethodPost, s.url+r.path, r.contentType, r.body, r.headers...) == nil {
					s.tb.Error("a forged request was accepted")
				}
				refused.Add(1)
			}
		})
	}
	time.Sleep(time.Second)
	return func() int64 {
		cancel()
		group.Wait()
		return refused.Load()
	}
}

// timeAnswers returns the milliseconds that each request of a window took. None waits for an earlier one.
func timeAnswers(s *subject, requests []request) []float64 {
	const rate = 500
	latencies, began := make([]float64, int(window.Seconds()*rate)), time.Now()
	var group sync.WaitGroup
	for i := range latencies {
		time.Sleep(time.Duration(i)*time.Second/rate - time.Since(began))
		posted := time.Now()
		group.Go(func() {
			r := requests[i%len(requests)]
			if err := send(http.MethodPost, s.url+r.path, r.contentType, r.body, r.headers...); err != nil {
				s.tb.Error(err)
			}
			latencies[i] = milliseconds(time.Since(posted))
		})
	}
	group.Wait()
	return latencies
}
