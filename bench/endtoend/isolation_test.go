//go:build linux

package endtoend

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// add makes a subscription beside those of the workload, for the events of one type.
func (s *subject) add(name, kind, sink, settings string) {
	spec := fmt.Appendf(nil, `{"name":%q,"types":[%q],"sink":%q,%s}`, name, kind, sink, settings)
	check(s.tb, post(s.url+"/subscriptions", "application/json", spec))
}

func (s *subject) remove(name string) {
	check(s.tb, send(http.MethodDelete, s.url+"/subscriptions/"+name, "", nil))
}

// publish posts so many events of a type, with so many bytes of data each, in one batch.
func (s *subject) publish(kind string, count, size int) error {
	one := fmt.Sprintf(`{"specversion":"1.0","id":"1","source":"/bench","type":%q,"data":%q}`, kind, strings.Repeat("a", size))
	return post(s.url+"/events", batchType, []byte("["+strings.Repeat(one+",", count-1)+one+"]"))
}

// slowSink answers after a delay, and counts its answers.
func slowSink(b *testing.B, delay time.Duration) (url string, answers *atomic.Int64) {
	answers = &atomic.Int64{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // The bus retries a request that broke off.
		time.Sleep(delay)
		answers.Add(1)
	}))
	b.Cleanup(server.Close)
	return server.URL, answers
}

// BenchmarkSlowNeighbours measures the rate of a sink that takes 300 ms: alone, beside 60 that take 5 s, and beside two
// such with a concurrency of 1,000. All have a backlog throughout.
func BenchmarkSlowNeighbours(b *testing.B) {
	const turn = 6 * time.Second
	url, answers := slowSink(b, 300*time.Millisecond)
	slowURL, slowAnswers := slowSink(b, 5*time.Second)
	bus := startBus(b, "bus", orders(10), syncing)
	bus.add("measured", "measured", url, `"delivery":{}`)
	rateBeside := func(neighbours, concurrency int) float64 {
		for n := range neighbours {
			bus.add(fmt.Sprint("slow", n), "slow", slowURL, fmt.Sprintf(`"delivery":{"concurrency":%d}`, concurrency))
			defer bus.remove(fmt.Sprint("slow", n))
		}
		answered := slowAnswers.Load()
		for range 5 {
			check(b, bus.publish("slow", 1000, 10))
		}
		check(b, bus.publish("measured", 1000, 10))
		check(b, bus.publish("measured", 500, 10))
		eventually(b, "the neighbours to be known as slow", func() bool {
			return slowAnswers.Load() >= answered+int64(neighbours*concurrency)
		})
		before := answers.Load()
		time.Sleep(turn)
		return float64(answers.Load()-before) / turn.Seconds()
	}
	var alone, many, greedy []float64
	for range *rounds {
		alone, many, greedy = append(alone, rateBeside(0, 0)), append(many, rateBeside(60, 32)), append(greedy, rateBeside(2, 1000))
	}
	report(b, median(alone), "alone/s")
	report(b, median(many)/median(alone), "x-alone-beside-60")
	report(b, median(greedy)/median(alone), "x-alone-beside-2x1000")
}

// BenchmarkCostly measures the latency of steady traffic, with two events of 1 MB a second in its midst. In one turn
// those match nothing. In the others a subscription spends seconds on each, in its filter or its transformer.
func BenchmarkCostly(b *testing.B) {
	url, _ := slowSink(b, 0)
	bus := startBus(b, "bus", orders(100), syncing)
	singly(bus).warm()
	cases := []struct {
		name, settings string
		spread
	}{
		{name: "none", settings: `"filters":[{"exact":{"subject":"other"}}]`},
		{name: "like", settings: fmt.Sprintf(`"filters":[{"sql":"data LIKE '%%%sb%%'"}]`, strings.Repeat("a_", 2000))},
		{name: "terms", settings: fmt.Sprintf(`"filters":[{"sql":"%sLENGTH(type) = 0"}]`, strings.Repeat("LOWER(data) LIKE '%a_b%' OR ", 1000))},
		{name: "regex", settings: `"transformer":{"pipeline":[{"command":["replace_with_regex","$.data","(a?){400}b","c"]}]}`},
		{name: "jq", settings: `"transformer":{"jq":"until(false; .)"}`},
	}
	for range *rounds {
		for i := range cases {
			c := &cases[i]
			bus.add("costly", "large", url, c.settings)
			posted := make(chan error, 1)
			go func() {
				var err error
				for began := time.Now(); err == nil && time.Since(began) < *window; time.Sleep(time.Second / 2) {
					err = bus.publish("large", 1, 1_000_000)
				}
				posted <- err
			}()
			f := bus.steady(*window)
			f.wait(b)
			check(b, <-posted)
			c.add(f.latencies(everyone))
			bus.remove("costly")
			time.Sleep(rest)
		}
	}
	calm := cases[0].report(b, cases[0].name)
	for _, c := range cases[1:] {
		report(b, c.report(b, c.name)/calm, c.name+"-x-none-p99")
	}
}

// BenchmarkStats measures GET /stats among 100,000 subscriptions against that among 10. It counts under the lanes' lock.
func BenchmarkStats(b *testing.B) {
	subjects := []*contender{busWith(b, 10), busWith(b, 100_000)}
	times := make([][]float64, len(subjects))
	for range 100 * *rounds {
		for i, s := range subjects {
			began := time.Now()
			check(b, send(http.MethodGet, s.url+"/stats", "", nil))
			times[i] = append(times[i], milliseconds(time.Since(began)))
		}
	}
	report(b, median(times[1]), "bus100000-ms")
	report(b, median(times[1])/median(times[0]), "x-bus10")
}

// BenchmarkGreedy measures the latency of steady traffic while another subscription, with a concurrency of 1,000,
// works off a backlog as fast as the processor lets it. Its sink is another bus, so that it has a process of its own.
func BenchmarkGreedy(b *testing.B) {
	bus, sink := startBus(b, "bus", orders(100), syncing), startBus(b, "sink", orders(10), notSyncing)
	singly(bus).warm()
	for range int(window.Seconds()+2) * 50 {
		check(b, bus.publish("bulk", 1000, 10))
	}
	var calm, troubled spread
	var rates []float64
	for range *rounds {
		f := bus.steady(*window)
		f.wait(b)
		calm.add(f.latencies(everyone))

		const accepted = `eventbus_ingested_events_total{bus="default",outcome="accepted"}`
		bus.add("greedy", "bulk", sink.url+"/events", `"start":"earliest","delivery":{"concurrency":1000}`)
		time.Sleep(time.Second)
		before, began := sink.metric(accepted), time.Now()
		bus.profile(func() { f = bus.steady(*window) })
		rates = append(rates, (sink.metric(accepted)-before)/time.Since(began).Seconds())
		f.wait(b)
		troubled.add(f.latencies(everyone))
		bus.remove("greedy")
		time.Sleep(rest)
	}
	report(b, median(rates), "greedy/s")
	report(b, troubled.report(b, "greedy")/calm.report(b, "none"), "x-none-p99")
}
