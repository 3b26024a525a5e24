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
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
)

const deadBytesMetric = `eventbus_store_bytes{store="deadletters"}`

// A pacedSink takes a set time for each request, and turns all down while it is refusing.
type pacedSink struct {
	url      string
	refusing atomic.Bool
	delay    atomic.Int64
}

func newPacedSink(t *testing.T) *pacedSink {
	s := &pacedSink{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		time.Sleep(time.Duration(s.delay.Load())) // the behaviour under test
		if s.refusing.Load() || bytes.Contains(body, []byte(poison)) {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

// feed publishes events in batches, at so many a second, until they or ctx end. It counts the batches that are refused.
func (r *replica) feed(ctx context.Context, bus string, events []cloudEvent, batchSize, perSecond int) (last resource.Position, refused int) {
	pace := time.NewTicker(time.Duration(batchSize) * time.Second / time.Duration(perSecond))
	defer pace.Stop()
	for batch := range slices.Chunk(events, batchSize) {
		<-pace.C
		if ctx.Err() != nil {
			break
		}
		answer, err := r.PublishJSON(context.WithoutCancel(ctx), bus, must(json.Marshal(batch)))
		if err != nil {
			refused++
			continue
		}
		last = answer.Events[len(batch)-1].Position
	}
	return last, refused
}

func (r *replica) makeBus(t *testing.T, name string, maxBytes int64) {
	t.Helper()
	_, err := r.PutBus(t.Context(), name, resource.BusSettings{MaxBytes: maxBytes})
	check(t, err)
}

func checkSums(t *testing.T, s resource.Status) (lost uint64) {
	t.Helper()
	if s.Lost != nil {
		lost = s.Lost.Count
	}
	check(t, expect(s.Matched == s.Delivered+s.Dropped+s.DeadLettered+lost+s.Backlog, "the counts do not add up: %s", must(json.Marshal(s))))
	return lost
}

func TestEvictionCostsOneCopy(t *testing.T) {
	begin(t)
	type load struct {
		subscriptions, events int
		sync                  string
	}
	for _, l := range byForm([]load{{50, 2500, "always"}}, []load{{200, 40_000, "always"}, {200, 40_000, "interval"}, {3000, 40_000, "always"}}) {
		t.Run(fmt.Sprintf("%d-sync-%s", l.subscriptions, l.sync), func(t *testing.T) {
			node := startNode(t, t.TempDir(), "--max-store", "4GiB", "--sync", l.sync)
			node.makeBus(t, "small", byForm[int64](1<<20, 16<<20))
			url := newPacedSink(t).url
			for n := range l.subscriptions {
				node.subscribe(t, "{name: s%d, bus: small, sink: %q}", n, url)
				must(node.Pause(t.Context(), fmt.Sprint("s", n)))
			}
			began := time.Now()
			last, refused := node.feed(t.Context(), "small", numbered("paused", l.events, 1000), byForm(100, 10), byForm(2000, 1000))
			took := time.Since(began)
			check(t, expect(refused == 0, "%d publishes were refused", refused))
			node.awaitStatus(t, "s0", "see every event", func(s resource.Status) bool { return s.Position >= last })
			(&jam{t: t, node: node, bus: "small"}).awaitTrimmed()

			// The log is trimmed in steps, so the eviction may still be going on.
			await(t, func() error {
				before := node.status(t, "s1").DeadLetters
				listed := len(node.deadLetters(t, "s1"))
				return expect(listed == int(before) && node.status(t, "s1").DeadLetters == before, "%d are listed, and %d counted", listed, before)
			})
			var dead uint64
			for _, n := range []int{0, l.subscriptions / 2, l.subscriptions - 1} {
				s := node.status(t, fmt.Sprint("s", n))
				dead = s.DeadLetters
				check(t, expect(checkSums(t, s) == 0 && dead > 0 && dead+s.Backlog == uint64(l.events), "events are missing: %+v", s))
			}
			check(t, expect(len(node.deadLetters(t, "s1")) == int(dead), "the listing disagrees with the count of %d", dead))
			const copySize = 1100
			each := (node.metric(t, deadBytesMetric)/float64(dead) - copySize) / float64(l.subscriptions)
			t.Logf("%d events in %.1f s, none refused; %d evicted, at %d bytes and %.2f for each subscription; %.0f bytes of chunks",
				l.events, took.Seconds(), dead, copySize, each, node.metric(t, `eventbus_store_bytes{store="backlog"}`))
			check(t, expect(each < 8, "an evicted event takes %.1f bytes for each subscription", each))

			node.stop(t)
			began = time.Now()
			node.start(t)
			check(t, expect(len(node.deadLetters(t, "s1")) == int(dead) && node.status(t, "s1").Lost == nil, "a restart changed the dead letters"))
			t.Logf("started and listed again in %.1f s", time.Since(began).Seconds())
		})
	}
}

func TestADeadSinkCostsNoOtherItsEvents(t *testing.T) {
	begin(t)
	count, maxBytes := byForm(3000, 30_000), byForm[int64](2<<20, 16<<20)
	node := startNode(t, t.TempDir(), "--max-store", "128MiB", "--max-deadletters", fmt.Sprint(maxBytes))
	node.makeBus(t, "loud", maxBytes)
	node.makeBus(t, "quiet", maxBytes)
	dead, healthy := newPacedSink(t), newPacedSink(t)
	dead.refusing.Store(true)
	node.subscribe(t, "{name: dead, bus: loud, sink: %q}", dead.url)
	node.subscribe(t, "{name: ordered, bus: quiet, sink: %q, delivery: {orderby: source}}", healthy.url)
	node.feed(t.Context(), "loud", numbered("loud", int(maxBytes)/4000, 10<<10), 20, 1000)
	node.awaitStatus(t, "dead", "have filled the store", func(s resource.Status) bool { return s.Lost != nil })

	events := numbered("quiet", count, 1000)
	events[100].Type = poison
	last, refused := node.feed(t.Context(), "quiet", events, 20, 1000)
	s := node.awaitStatus(t, "ordered", "settle", settledAt(last))
	t.Logf("delivered %d, dead-lettered %d, lost %d; %d publishes refused", s.Delivered, s.DeadLettered, checkSums(t, s), refused)
	check(t, expect(refused == 0 && s.Lost == nil && s.Delivered+s.DeadLetters == uint64(count) && s.DeadLetters > 0, "the ordered subscription has %+v", s))

	// It now wants more than the room that the dead sink had to leave.
	kept := node.status(t, "dead").DeadLetters
	last, _ = node.feed(t.Context(), "quiet", poisoned(numbered("more", int(maxBytes)/40_000, 10<<10)), 20, 1000)
	s = node.awaitStatus(t, "ordered", "settle", settledAt(last))
	large := node.awaitStatus(t, "dead", "have given way", func(s resource.Status) bool { return s.DeadLetters < kept })
	t.Logf("for %d more dead letters, the dead sink kept %d of its %d", s.DeadLetters, large.DeadLetters, kept)
	check(t, expect(s.Lost == nil && large.DeadLettered == large.DeadLetters, "the statuses are %+v and %+v", s, large))
	node.awaitLog(t, `msg="events were lost" subscription=dead .*made room`)
	await(t, func() error {
		lost := checkSums(t, node.status(t, "dead"))
		return expect(node.metric(t, `eventbus_lost_events_total{bus="loud"}`) == float64(lost), "the metric disagrees with the status")
	})
}

// fillDeadLetters gives subscriptions so many dead letters each, on a bus whose log they leave nearly full.
func fillDeadLetters(t *testing.T, node *replica, sinks map[string]*pacedSink, count int, maxBytes int64) {
	node.makeBus(t, "small", maxBytes)
	for name, sink := range sinks {
		sink.refusing.Store(true)
		node.subscribe(t, "{name: %s, bus: small, sink: %q, delivery: {concurrency: 8}}", name, sink.url)
	}
	last, refused := node.feed(t.Context(), "small", numbered("dead", count, 1000), 50, 3000)
	for name, sink := range sinks {
		s := node.awaitStatus(t, name, "settle", settledAt(last))
		check(t, expect(refused == 0 && s.DeadLetters == uint64(count), "%d publishes were refused, and %s has %+v", refused, name, s))
		sink.refusing.Store(false)
	}
}

func TestARedriveGoesAtTheSinksPace(t *testing.T) {
	begin(t)
	count, maxBytes := byForm(1200, 12_772), byForm[int64](1<<20, 8<<20)
	type load struct {
		name   string
		delays []time.Duration
		// live is the events a second that arrive meanwhile.
		live int
	}
	loads := []load{{"slow-and-fast-with-traffic", []time.Duration{byForm[time.Duration](10, 20) * time.Millisecond, 0}, byForm(50, 200)}}
	if *long {
		loads = append(loads, load{"fast", []time.Duration{0}, 0}, load{"slow-with-traffic", []time.Duration{20 * time.Millisecond}, 200})
	}
	for _, l := range loads {
		t.Run(l.name, func(t *testing.T) {
			node, sinks := startNode(t, t.TempDir(), "--max-store", "1GiB"), map[string]*pacedSink{}
			for n := range l.delays {
				sinks[fmt.Sprint("s", n)] = newPacedSink(t)
			}
			fillDeadLetters(t, node, sinks, count, maxBytes)

			ctx, stopFeeding := context.WithCancel(t.Context())
			var feeding, redriving sync.WaitGroup
			if l.live > 0 {
				feeding.Go(func() { node.feed(ctx, "small", numbered("live", 200*l.live, 1000), 10, l.live) })
			}
			for n, delay := range l.delays {
				name := fmt.Sprint("s", n)
				sinks[name].delay.Store(int64(delay))
				redriving.Go(func() {
					began := time.Now()
					result, err := node.RedriveWhere(ctx, name, client.DeadLetterQuery{})
					t.Logf("to a sink that takes %s: %+v in %.1f s", delay, result, time.Since(began).Seconds())
					if err != nil || result != (resource.Redrive{Redriven: count}) {
						t.Errorf("the redrive of %s gave %+v, %v", name, result, err)
					}
				})
			}
			redriving.Wait()
			stopFeeding()
			feeding.Wait()
			for name := range sinks {
				s := node.awaitStatus(t, name, "settle", settledAt(0))
				check(t, expect(checkSums(t, s) == 0 && s.DeadLettered == uint64(count) && s.DeadLetters == 0, "events became dead letters again: %+v", s))
			}
		})
	}
}

func TestMemoryWithManyRedrivesAtOnce(t *testing.T) {
	begin(t)
	node, sink, subscriptions := startMeasured(t), newPacedSink(t), byForm(20, 400)
	sink.refusing.Store(true)
	for n := range subscriptions {
		node.subscribe(t, "{name: s%d, sink: %q}", n, sink.url)
	}
	last := node.publish(t, resource.DefaultBus, numbered("large", 1, largeData))
	for n := range subscriptions {
		node.awaitStatus(t, fmt.Sprint("s", n), "settle", settledAt(last))
	}
	t.Logf("peak memory before the redrives: %d MiB", node.peakMemory(t)>>20)
	sink.refusing.Store(false)
	var redriving sync.WaitGroup
	for n := range subscriptions {
		redriving.Go(func() {
			if result, err := node.RedriveWhere(t.Context(), fmt.Sprint("s", n), client.DeadLetterQuery{}); err != nil || result != (resource.Redrive{Redriven: 1}) {
				t.Errorf("the redrive of s%d gave %+v, %v", n, result, err)
			}
		})
	}
	redriving.Wait()
}

func TestAStopEndsARedriveAndTheCommandSaysWhatRemains(t *testing.T) {
	begin(t)
	node, sink := startNode(t, t.TempDir(), "--max-store", "1GiB"), newPacedSink(t)
	fillDeadLetters(t, node, map[string]*pacedSink{"s": sink}, 800, 1<<20)
	sink.delay.Store(int64(time.Second))
	var output bytes.Buffer
	command := exec.CommandContext(t.Context(), binary, "deadletters", "redrive", "s", "--all", "--url", node.URL())
	command.Stdout, command.Stderr = &output, &output
	check(t, command.Start())
	node.awaitStatus(t, "s", "be redriven", func(s resource.Status) bool { return s.DeadLetters < 800 })
	node.stop(t)
	err := command.Wait()
	node.start(t)
	left := node.status(t, "s").DeadLetters
	check(t, expect(err != nil && strings.Contains(output.String(), fmt.Sprint(left, " dead letters remaining")), "with %d left, the command gave %v: %s", left, err, &output))
}

func TestDamagedDeadLettersAreCountedAndNamed(t *testing.T) {
	begin(t)
	const count = 24
	flip := func(block string) error {
		data := must(os.ReadFile(block))
		data[bytes.Index(data, []byte("doomed-12"))] ^= 1
		return os.WriteFile(block, data, 0o600)
	}
	for name, c := range map[string]struct {
		killed bool
		harm   func(block string) error
	}{
		"bit-after-a-kill": {true, flip},
		"bit-after-a-stop": {false, flip},
		"cut-off":          {true, func(block string) error { return os.Truncate(block, must(os.Stat(block)).Size()/2) }},
		"missing-file":     {false, os.Remove},
		"missing-stream":   {false, func(block string) error { return os.RemoveAll(filepath.Dir(filepath.Dir(block))) }},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			node := startNode(t, dir, "--max-store", "1GiB")
			node.subscribe(t, "{name: s, sink: %q, delivery: {concurrency: 1}}", newPacedSink(t).url)
			last := node.publish(t, resource.DefaultBus, poisoned(numbered("doomed", count+1, 100)))
			node.awaitStatus(t, "s", "settle", settledAt(last))
			// This commits the journal, so that a kill leaves nothing to repeat.
			must(node.DeleteDeadLetters(t.Context(), "s", []resource.Position{last}))
			if c.killed {
				node.kill()
			} else {
				node.stop(t)
			}
			check(t, c.harm(must(filepath.Glob(filepath.Join(dir, "jetstream/*/streams/EVENTBUS_DEADLETTERS/msgs/1.blk")))[0]))

			stopped := &site{place: []string{"--data-dir", dir}}
			code, found := stopped.check(t)
			check(t, expect(code == 3 && strings.Contains(found, "subscription s"), "the check ended with %d:\n%s", code, found))
			if !c.killed {
				stopped.repair(t)
			}

			node.start(t)
			s := node.awaitStatus(t, "s", "name the damage", func(s resource.Status) bool { return s.Damage != "" })
			lost, listed := checkSums(t, s), len(node.deadLetters(t, "s"))
			t.Logf("%d are listed, and %d counted as lost", listed, lost)
			check(t, expect(lost > 0 && listed == int(s.DeadLetters) && listed+int(lost) == count, "%d are listed, with the status %+v", listed, s))
			check(t, expect(strings.Contains(found, fmt.Sprint(lost, " dead letters from")), "%d are lost, and the check had found:\n%s", lost, found))
			node.awaitLog(t, `msg="the store is damaged" kind=deadletters bus=default subscription=s`)
		})
	}
}

func TestDeadLettersThroughAnUpgrade(t *testing.T) {
	begin(t)
	const subscriptions, count = 12, 20
	old := buildLastRelease(t)
	_, replicas := startOldFleet(t, old, 2)
	sink := newPacedSink(t)
	sink.refusing.Store(true)
	var names []string
	for n := range subscriptions {
		names = append(names, fmt.Sprint("s", n))
		replicas[0].subscribe(t, "{name: %s, sink: %q}", names[n], sink.url)
	}
	var last resource.Position
	fail := func(prefix string) {
		last = replicas[1].publish(t, resource.DefaultBus, numbered(prefix, count/2, 100))
		for _, name := range names {
			replicas[1].awaitStatus(t, name, "settle", settledAt(last))
		}
	}
	upgrade := func(r *replica) {
		r.stop(t)
		r.binary = ""
		r.start(t)
		replicas.awaitEven(t, upgradeShards)
	}
	fail("before")
	upgrade(replicas[0])
	fail("mixed")
	sink.refusing.Store(false)

	// Each release asks each as the owner, since the subscriptions are spread over both.
	for _, name := range names {
		for _, r := range replicas {
			letters := r.deadLetters(t, name)
			sameJSON(t, "redriven", must(r.Redrive(t.Context(), name, []resource.Position{letters[1].Position})), resource.Redrive{Redriven: 1})
			sameJSON(t, "deleted", must(r.DeleteDeadLetters(t.Context(), name, []resource.Position{letters[0].Position})), 1)
		}
	}
	// The last release's command stands for any program that was written against it.
	redriveAll := func(names []string) {
		for _, name := range names {
			out, err := exec.CommandContext(t.Context(), old, "deadletters", "redrive", name, "--all", "--url", replicas[0].URL()).CombinedOutput()
			check(t, expect(err == nil && strings.Contains(string(out), fmt.Sprint(count-4, " dead letters")), "the old command gave %v: %s", err, out))
		}
	}
	redriveAll(names[:subscriptions/2])
	upgrade(replicas[1])
	replicas[0].awaitLog(t, upgradeLine)
	redriveAll(names[subscriptions/2:])
	for _, name := range names {
		s := replicas[0].awaitStatus(t, name, "deliver them", func(s resource.Status) bool { return s.Delivered >= count-2 && s.Backlog == 0 })
		check(t, expect(checkSums(t, s) == 0 && s.Delivered == count-2 && s.DeadLetters == 0, "the status is %+v", s))
	}
	sameJSON(t, "the findings", replicas[0].findings(t), nil)
}
