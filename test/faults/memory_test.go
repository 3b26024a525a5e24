//go:build unix && !race

package faults

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/timetext"
)

const (
	// largeData makes an event that is close to the largest.
	largeData = 1_000_000
	busyBuses = 48
	// These are what the docs allow for every limit being reached at once, and for large jq programs on top of that.
	mixMemory = floodMemory + 128<<20
	jqMemory  = 256 << 20
)

func startMeasured(t *testing.T, flags ...string) *replica {
	return startWithin(t, floodMemory, flags...)
}

// startWithin runs a bus with no setting of the collector, and holds its peak to a limit at the end.
func startWithin(t *testing.T, limit int64, flags ...string) *replica {
	if runtime.GOOS != "linux" {
		t.Skip("the peak of a process's memory is read from /proc, which only Linux has")
	}
	r := newReplica(t, "bus", append([]string{"--data-dir", t.TempDir(), "--sync", "interval", "--max-store", "16GiB"}, flags...)...)
	r.wrapper = []string{"env", "-u", "GOGC", "-u", "GOMEMLIMIT"}
	r.start(t)
	t.Cleanup(func() {
		peak := r.peakMemory(t)
		t.Logf("peak memory: %d MiB", peak>>20)
		check(t, expect(peak < limit, "the bus took more than %d MiB", limit>>20))
	})
	return r
}

// peakMemory returns the most bytes that the process has had resident.
func (p *process) peakMemory(t *testing.T) int64 {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	check(t, err)
	match := regexp.MustCompile(`VmHWM:\s+(\d+) kB`).FindSubmatch(status)
	check(t, expect(match != nil, "the process has ended"))
	return must(strconv.ParseInt(string(match[1]), 10, 64)) << 10
}

// A drain is a sink that keeps nothing. The path says what it does: /ok, /slow, /hang or /refuse.
type drain struct {
	url      string
	ok, slow atomic.Int64 // requests that were answered
	hung     atomic.Int64
}

func newDrain(t *testing.T, slowness time.Duration) *drain {
	d := &drain{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err != nil {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		switch r.URL.Path {
		case "/ok":
			d.ok.Add(1)
		case "/slow":
			time.Sleep(slowness)
			d.slow.Add(1)
		case "/hang":
			d.hung.Add(1)
			select {
			case <-r.Context().Done():
			case <-t.Context().Done():
			}
		default:
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(sinkCertificate().cert, sinkCertificate().key))}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // attempts that time out break handshakes
	server.StartTLS()
	t.Cleanup(server.Close)
	d.url = server.URL
	return d
}

// awaitCounter waits for as long as the counter keeps rising.
func awaitCounter(t *testing.T, counter *atomic.Int64, goal int, what string) {
	t.Helper()
	for last := counter.Load(); last < int64(goal); last = counter.Load() {
		await(t, func() error { return expect(counter.Load() > last, "%d of %d %s", last, goal, what) })
	}
}

func TestMemoryWithLargeEventsToSlowSinks(t *testing.T) {
	begin(t)
	events, subscriptions := byForm(8, 64), 40
	sink := newDrain(t, byForm(100*time.Millisecond, 4*time.Second))
	node := startMeasured(t)
	for range subscriptions {
		node.subscribe(t, "{sink: %s/slow}", sink.url)
	}
	for _, e := range numbered("large", events, largeData) {
		node.publish(t, resource.DefaultBus, []cloudEvent{e})
	}
	awaitCounter(t, &sink.slow, events*subscriptions, "deliveries")
}

// The embedded server reads a whole block of 8 MiB for each of these events.
func TestMemoryWithDelayedEventsOutOfLogOrder(t *testing.T) {
	begin(t)
	const padding, spread = 500_000, 2 * time.Second
	sink := newDrain(t, 0)
	node := startMeasured(t)
	node.subscribe(t, "{source: delayed, sink: %s/ok}", sink.url)
	delayed, pad := numbered("delayed", byForm(100, 2400), 4000), numbered("padding", 1, padding)
	due, luck := time.Now().Add(byForm(4*time.Second, 45*time.Second)), dice(t.Name())
	for _, e := range delayed {
		e.DeliverAt = due.Add(time.Duration(luck.Int64N(int64(spread)))).Format(time.RFC3339Nano)
		node.publish(t, resource.DefaultBus, []cloudEvent{e, pad[0]})
	}
	t.Logf("%d events were delivered before the last was published", sink.ok.Load())
	awaitCounter(t, &sink.ok, len(delayed), "deliveries")
}

// The embedded server keeps the last block, of 8 MiB, of each log that was written to in the last 10 s. Nothing makes it
// let go sooner, so the limit holds only for so many busy buses.
func TestMemoryWithManyBusyBuses(t *testing.T) {
	begin(t)
	node := startMeasured(t)
	buses := addBuses(t, node, byForm(10, busyBuses))
	for range byForm(10, 100) {
		for _, bus := range buses {
			node.publish(t, bus, numbered("busy", 1, 200_000))
		}
	}
}

func addBuses(t *testing.T, r *replica, count int) (names []string) {
	for n := range count {
		names = append(names, fmt.Sprint("bus", n))
		_, err := r.PutBus(t.Context(), names[n], resource.BusSettings{MaxBytes: 48 << 20, Shards: 1, Retention: timetext.Duration(time.Hour)})
		check(t, err)
	}
	return names
}

// hostileKinds are the subscriptions of the hostile mix: how many, and their fields. SINK stands for the drain,
// and STRING for the length of one that jq makes.
var hostileKinds = []struct {
	count  int
	paused bool
	fields string
}{
	{6000, false, `types: [small], sink: SINK/hang, delivery: {timeout: 10s}`},
	{1000, false, `types: [large], sink: SINK/hang, delivery: {timeout: 10s}`},
	{1500, true, `sink: SINK/ok`},
	{100, false, `sink: SINK/slow, protocolsettings: {mode: batch}`},
	{100, false, `types: [small, large], sink: SINK/refuse`},
	{300, false, `types: [small], sink: SINK/slow, transformer: {jq: '.data = "x" * 1000000'}`},
	{300, false, `types: [small], sink: SINK/hang, transformer: {template: '` + strings.Repeat("<$.data>", 900) + `'}`},
	{200, false, `types: [list], sink: SINK/ok, transformer: {jq: '.data |= map(.n + 1)'}`},
	{20, false, `types: [small], sink: SINK/ok, transformer: {jq: '.data = ("x" * STRING | length)'}`},
	{80, false, `types: [large], sink: SINK/ok, transformer: {pipeline: [{command: [replace_with_regex, $.data, '(x?){400}b', y]}]}`},
	{200, false, `sink: SINK/ok, filters: {sql: "data LIKE '%` + strings.Repeat("x_", 2000) + `b%' OR LENGTH(id) = 0"}`},
	{199, false, `sink: SINK/ok, filters: {sql: "` + strings.Repeat("UPPER(CONCAT(data, data)) LIKE '%b_b%' OR ", 100) + `FALSE"}`},
}

func TestMemoryUnderAHostileMix(t *testing.T) {
	if !*long {
		t.Skip("it takes both cores for minutes; run it with -long")
	}
	t.Run("usual programs", func(t *testing.T) { hostileMix(t, 8_000_000, mixMemory) })
	t.Run("programs that take all that jq may", func(t *testing.T) { hostileMix(t, 250_000_000, mixMemory+jqMemory) })
}

func hostileMix(t *testing.T, stringBytes int, limit int64) {
	const buses, crowded, producers, duration = 8, 4, 64, time.Minute
	sink := newDrain(t, 4*time.Second)
	node := startWithin(t, limit)
	addBuses(t, node, buses)
	filled := strings.NewReplacer("SINK", sink.url, "STRING", strconv.Itoa(stringBytes))
	for k, kind := range hostileKinds {
		for n := range kind.count {
			name := fmt.Sprint(k, "-", n)
			node.subscribe(t, "{name: s%s, bus: bus%d, %s}", name, n%crowded, filled.Replace(kind.fields))
			if kind.paused {
				_, err := node.Pause(t.Context(), "s"+name)
				check(t, err)
			}
		}
	}
	healthy := newDrain(t, 0)
	node.subscribe(t, "{sink: %s/ok}", healthy.url)
	deliverOne := func() time.Duration {
		began, goal := time.Now(), healthy.ok.Load()+1
		eventually(t, func() (resource.Accepted, error) {
			return node.PublishJSON(t.Context(), resource.DefaultBus, must(json.Marshal(numbered("calm", 1, 0))))
		})
		awaitCounter(t, &healthy.ok, int(goal), "deliveries to the healthy sink")
		return time.Since(began)
	}
	deliverOne()
	t.Logf("before any event: %d MiB", node.peakMemory(t)>>20)

	ctx, stop := context.WithTimeout(t.Context(), duration+patience)
	defer stop()
	var accepted, refused atomic.Int64
	heavyEnough := func() bool {
		return accepted.Load() > crowded*48<<20 && sink.hung.Load() > 1000 && sink.slow.Load() > 0
	}
	var producing sync.WaitGroup
	bodies := hostileBodies()
	for n := range producers {
		producing.Go(func() {
			for luck := dice("producer", n); ctx.Err() == nil; {
				bus, body := luck.IntN([]int{crowded, buses}[luck.IntN(2)]), bodies[luck.IntN(len(bodies))]
				if offer(ctx, fmt.Sprintf("%s/buses/bus%d/events", node.URL(), bus), body) {
					accepted.Add(int64(len(body)))
				} else {
					refused.Add(1)
					time.Sleep(200 * time.Millisecond) // as Retry-After asks, if sooner
				}
			}
		})
	}
	var latencies []time.Duration
	// Which kinds get the saturated processor first is luck, so the load goes on until each has had its turn.
	for began := time.Now(); ctx.Err() == nil && (time.Since(began) < duration || !heavyEnough()); {
		latencies = append(latencies, deliverOne())
	}
	stop()
	producing.Wait()
	slices.Sort(latencies)
	t.Logf("meanwhile %d events, one after the other, reached a healthy sink on another bus: the median took %v, and the slowest %v",
		len(latencies), latencies[len(latencies)/2], latencies[len(latencies)-1])
	t.Logf("%d MiB were accepted and %d requests refused; %d requests hung, %d slow ones and %d others were answered",
		accepted.Load()>>20, refused.Load(), sink.hung.Load(), sink.slow.Load(), sink.ok.Load())
	check(t, expect(heavyEnough(), "the load was too light to show much"))
}

// hostileBodies are batches: of small events, of one large event, of as many as a request takes, and of a long list.
func hostileBodies() [][]byte {
	batch := func(kind string, count, size int) []byte {
		events := numbered("mix", count, size)
		for n := range events {
			events[n].Type = kind
		}
		return must(json.Marshal(events))
	}
	list := `[{"specversion":"1.0","id":"1","source":"mix","type":"list","data":[` + strings.Repeat(`{"n":1},`, largeData/8) + `{"n":1}]}]`
	return [][]byte{batch("small", 10, 1100), batch("other", 1000, 1100), batch("large", 1, largeData), batch("large", 8, largeData), []byte(list)}
}

// offer reports whether a batch was accepted. A refusal ahead of the body can reset the connection.
func offer(ctx context.Context, url string, batch []byte) bool {
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(batch)))
	request.Header.Set("Content-Type", "application/cloudevents-batch+json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err == nil && response.StatusCode == http.StatusAccepted
}
