//go:build unix && !race

package faults

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
)

// A specimen is a stopped store with something in every stream, and the knowledge of what it owes to whom. Tests
// damage copies of it, one at a time.
type specimen struct {
	dir      string
	external bool
	sink     *sink

	// owed has the positions of the events that each subscription has matched, by their ids.
	owed map[string]map[string]resource.Position
	// delivered is what had arrived when the store was stopped.
	delivered map[string][]arrival
}

// The subscriptions of a specimen. The first is up to date, the next two are paused with a backlog, and the fourth has
// dead letters of its own. The last two are paused on a log that has turned over, and so share their dead letters.
var specimenBuses = map[string]string{
	"live": "default", "waiting": "default", "ordered": "orders", "rejected": "orders", "evicted-a": "small", "evicted-b": "small",
}

var specimenPaused = []string{"waiting", "ordered", "evicted-a", "evicted-b"}

const smallBus = 1 << 20

const specimenLetters = 24

// newSpecimen ends the process that holds the store with a kill, or else cleanly.
func newSpecimen(t *testing.T, external, killed bool) *specimen {
	s := &specimen{dir: t.TempDir(), external: external, sink: newSink(t), owed: map[string]map[string]resource.Position{}, delivered: map[string][]arrival{}}
	site := s.siteAt(t, s.dir)
	site.flags = append(site.flags, "--max-store", "512MiB", "--shards", "2")
	site.start(t)
	must(site.PutBus(t.Context(), "orders", resource.BusSettings{MaxBytes: 64 << 20}))
	must(site.PutBus(t.Context(), "small", resource.BusSettings{MaxBytes: smallBus}))
	const inBatches = "protocolsettings: {mode: batch}, delivery: {batch: {size: 100, wait: 1ms}}"
	for _, sub := range [][2]string{
		{"deleted", "source: nobody"}, {"live", inBatches}, {"waiting", inBatches}, {"ordered", "types: [plain], delivery: {orderby: '*'}"}, {"rejected", "types: [poison]"},
		{"evicted-a", "types: [plain]"}, {"evicted-b", "types: [plain]"},
	} {
		site.subscribe(t, "{name: %s, bus: %q, sink: %q, %s}", sub[0], specimenBuses[sub[0]], s.sink.url+sub[0], sub[1])
		s.owed[sub[0]] = map[string]resource.Position{}
	}
	must(site.DeleteSubscription(t.Context(), "deleted", 0))
	delete(s.owed, "deleted")
	for _, id := range specimenPaused {
		must(site.Pause(t.Context(), id))
	}

	// Each round waits for the journals, so that those have several commits. In the long form a log takes two blocks.
	var last [3]resource.Position
	const rounds = 4
	for round := range rounds {
		last[0] = s.publish(t, site, numbered(fmt.Sprint("small-", round), 300, 8), "live", "waiting")
		s.publish(t, site, numbered(fmt.Sprint("large-", round), 10, byForm(100, 250_000)), "ordered")
		last[1] = s.publish(t, site, poisoned(numbered(fmt.Sprint("poison-", round), specimenLetters/rounds, 8)), "rejected")
		last[2] = s.publish(t, site, numbered(fmt.Sprint("bulky-", round), 9, 50_000), "evicted-a", "evicted-b")
		before := len(readBlocks(t, s.dir, "EVENTBUS_JOURNAL"))
		site.awaitStatus(t, "live", "settle", settledAt(last[0]))
		site.awaitStatus(t, "rejected", "settle", settledAt(last[1]))
		await(t, func() error {
			return expect(round == rounds-1 || len(readBlocks(t, s.dir, "EVENTBUS_JOURNAL")) != before || s.published(t, site, last), "nothing is committed")
		})
	}
	site.awaitTrimmed(t, "small")
	await(t, s.hasEveryKindOfRecord(t))
	// Of an event that only the log knows, nothing can tell that it was ever there.
	await(t, func() error {
		return expect(s.published(t, site, last), "the shards have not published their checkpoints")
	})
	site.end(t, killed)
	for id := range s.owed {
		s.delivered[id] = s.sink.received(id)
	}
	return s
}

// publish sends the events in three messages of the log.
func (s *specimen) publish(t *testing.T, site *site, events []cloudEvent, matching ...string) (last resource.Position) {
	for batch := range slices.Chunk(events, (len(events)+2)/3) {
		for _, receipt := range must(site.PublishJSON(t.Context(), specimenBuses[matching[0]], must(json.Marshal(batch)))).Events {
			last = receipt.Position
			for _, id := range matching {
				s.owed[id][receipt.ID] = last
			}
		}
	}
	return last
}

// awaitTrimmed waits until a bus of the size smallBus has no more to evict.
func (r *replica) awaitTrimmed(t *testing.T, bus string) {
	t.Helper()
	await(t, func() error {
		b, err := r.Bus(t.Context(), bus)
		return cmp.Or(err, expect(b.Bytes <= eventlog.TrimAbove(smallBus), "the log still has %d bytes", b.Bytes))
	})
}

// hasEveryKindOfRecord also fails for a stream that it does not know, so that a new one cannot be left undamaged.
func (s *specimen) hasEveryKindOfRecord(t *testing.T) func() error {
	kinds := map[string][]string{
		"EVENTBUS_LOG":       {"eventbus.log."},
		journalStream:        {"eventbus.journal."},
		"EVENTBUS_BACKLOG":   {"eventbus.backlog."},
		deadStream:           {"poison-0-0", deadList, deadCopies},
		"EVENTBUS_ATTEMPTS":  {"eventbus.attempts."},
		catalogStream:        {"layout", "bus.small", "subscription.live", "KV-Operation"},
		copyStream:           {"layout", "bus.small", "subscription.live", "KV-Operation"},
		"KV_eventbus_leases": {"member.", "shard."},
		"KV_eventbus_tokens": {"deleted."},
	}
	return func() (err error) {
		for _, stream := range must(os.ReadDir(streamsIn(s.dir))) {
			name, blocks := stream.Name(), readBlocks(t, s.dir, stream.Name())
			if strings.HasPrefix(name, "EVENTBUS_LOG") {
				name = "EVENTBUS_LOG"
			}
			check(t, expect(kinds[name] != nil, "the specimen knows nothing of the stream %s", name))
			for _, text := range kinds[name] {
				err = errors.Join(err, expect(bytes.Contains(blocks, []byte(text)), "%s has no %q", name, text))
			}
		}
		return err
	}
}

var routedInLease = regexp.MustCompile(`"shard":({[^}]+})[^{}]*"routed":"([^"]+)"`)

// published reports whether the leases of the default bus's two shards, and of the others' one, are past the positions.
func (s *specimen) published(t *testing.T, site *site, last [3]resource.Position) bool {
	routed := map[string]string{}
	for _, match := range routedInLease.FindAllSubmatch(readBlocks(t, s.dir, "KV_eventbus_leases"), -1) {
		routed[string(match[1])] = string(match[2])
	}
	var want []string
	for _, p := range append(last[:], last[0]) {
		want = append(want, resource.At(p.Seq()+1, 0).String())
	}
	for newest, err := range site.Events(t.Context(), resource.SystemBus, client.EventQuery{Newest: true, PageSize: 1}) {
		check(t, err)
		want = append(want, resource.At(newest.Position.Seq()+1, 0).String())
		break
	}
	slices.Sort(want)
	return slices.Equal(slices.Sorted(maps.Values(routed)), want)
}

func streamsIn(dir string) string { return filepath.Join(dir, "jetstream", "$G", "streams") }

func blocksOf(dir, stream string) []string {
	return must(filepath.Glob(filepath.Join(streamsIn(dir), stream, "msgs", "*.blk")))
}

func readBlocks(t *testing.T, dir, stream string) (all []byte) {
	for _, path := range blocksOf(dir, stream) {
		block, err := os.ReadFile(path)
		check(t, expect(err == nil || os.IsNotExist(err), "%v", err))
		all = append(all, block...)
	}
	return all
}

// A site is a bus on a store in a directory, which is its own or a NATS server's.
type site struct {
	*replica
	dir    string
	server *natsServer // nil if the store is embedded
	place  []string    // the flags that say where it is
	// since is how much of each subscription's arrivals at the sink belongs to earlier sites.
	since map[string]int
}

func (s *specimen) siteAt(t *testing.T, dir string) *site {
	site := &site{dir: dir, place: []string{"--data-dir", dir}, since: map[string]int{}}
	if s.external {
		site.server = newNATS(t, "nats", "")
		site.server.dir, site.place = dir, []string{"--nats-url", site.server.url()}
	}
	site.replica = newReplica(t, "bus", slices.Clone(site.place)...)
	for id := range s.owed {
		site.since[id] = len(s.sink.received(id))
	}
	return site
}

// copy returns a site that has not been started.
func (s *specimen) copy(t *testing.T) *site {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(s.dir)))
	return s.siteAt(t, dir)
}

func (s *site) startServer(t *testing.T) {
	if s.server != nil && s.server.process == nil {
		s.server.start(t)
	}
}

func (s *site) start(t *testing.T) {
	t.Helper()
	s.startServer(t)
	s.replica.start(t)
}

func (s *site) end(t *testing.T, killed bool) {
	switch {
	case s.server == nil && killed:
		s.kill()
	case s.server == nil:
		s.stop(t)
	case killed:
		s.stop(t)
		s.server.kill()
	default:
		s.stop(t)
		s.server.stop(t)
	}
}

// check runs "eventbus check", and returns its exit code and all that it printed.
func (s *site) check(t *testing.T, flags ...string) (code int, text string) {
	t.Helper()
	s.startServer(t)
	p := startProcess(t, &output{}, nil, slices.Concat([]string{binary, "check"}, s.place, flags)...)
	defer p.destroy()
	return p.exitCode(t), p.log()
}

// repair demands that "check --repair" leaves a store in which a check finds nothing, and returns what it printed.
func (s *site) repair(t *testing.T) string {
	t.Helper()
	code, text := s.check(t, "--repair")
	check(t, expect(code == 0, "the repair ended with %d:\n%s", code, text))
	code, after := s.check(t)
	check(t, expect(code == 0, "after the repair\n%s\na check ended with %d:\n%s", text, code, after))
	return text
}

func (r *replica) findings(t *testing.T) []damage.Finding {
	t.Helper()
	return eventually(t, func() (resource.Stats, error) { return r.Stats(t.Context()) }).Damage
}

// awaitFinding demands that the API, the log and the metrics all name the damage.
func (r *replica) awaitFinding(t *testing.T, kind damage.Kind, text string) {
	t.Helper()
	await(t, func() error {
		findings := r.findings(t)
		return expect(slices.ContainsFunc(findings, func(f damage.Finding) bool { return f.Kind == kind && strings.Contains(f.Detail+f.Cost, text) }),
			"no finding about the %s says %q: %+v", kind, text, findings)
	})
	r.awaitLog(t, `msg="the store is damaged" kind=`+string(kind))
	check(t, expect(r.metric(t, fmt.Sprintf("eventbus_damage_total{kind=%q}", kind)) > 0, "no metric counts damage to the %s", kind))
}

// verify demands that a site has the specimen's subscriptions, that each has delivered, dead-lettered or counted as
// lost all that it owes, and that it goes on. It returns how many of the events are gone.
func (s *specimen) verify(t *testing.T, site *site) (gone int) {
	t.Helper()
	var ids []string
	for _, sub := range must(client.Collect(site.Subscriptions(t.Context(), client.SubscriptionQuery{}), 0)) {
		ids = append(ids, sub.ID)
	}
	sameJSON(t, "the subscriptions", ids, slices.Sorted(maps.Keys(specimenBuses)))
	check(t, expect(site.status(t, "waiting").State == resource.Paused, "a pause is forgotten"))
	for _, id := range specimenPaused {
		must(site.Resume(t.Context(), id))
	}
	fresh := numbered("fresh", 2, 8)
	poisoned(fresh[1:])
	last := map[string]resource.Position{
		"default": site.publish(t, "default", fresh[:1]), "orders": site.publish(t, "orders", fresh), "small": site.publish(t, "small", fresh[:1]),
	}
	for _, id := range ids {
		site.awaitStatus(t, id, "settle", settledAt(last[specimenBuses[id]]))
		gone += eventually(t, func() (int, error) { return s.account(t, site, id) })
	}
	return gone
}

// account returns how many of its events a subscription has neither delivered nor kept, and an error unless its
// status owns up to them.
func (s *specimen) account(t *testing.T, site *site, id string) (gone int, err error) {
	ended := map[string]bool{}
	for _, a := range slices.Concat(s.delivered[id], s.sink.received(id)[site.since[id]:]) {
		ended[a.ID] = true
	}
	for _, letter := range site.deadLetters(t, id) {
		ended[letter.Event.ID()] = true
	}
	status, lost := site.status(t, id), resource.Loss{}
	if status.Lost != nil {
		lost = *status.Lost
	}
	inRange := true
	for event, p := range s.owed[id] {
		if !ended[event] {
			gone, inRange = gone+1, inRange && lost.Count > 0 && p >= lost.From && p <= lost.To
		}
	}
	text := must(json.Marshal(status))
	switch {
	case !ended["fresh-0"] && !ended["fresh-1"]:
		return gone, fmt.Errorf("%s has not dealt with a new event: %s", id, text)
	// A message that nobody has read counts as one event, and its range says the rest.
	case !inRange && uint64(gone) > lost.Count:
		return gone, fmt.Errorf("%s lacks %d events, and does not say so: %s", id, gone, text)
	}
	return gone, expect(status.Matched == status.Delivered+status.Dropped+status.DeadLettered+lost.Count+status.Backlog, "the counts do not add up: %s", text)
}
