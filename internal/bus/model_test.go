package bus

import (
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/event"
)

// TestModel drives the whole engine with random steps, and holds the outcome against a model that is just a list of
// the events that each subscription is owed. It covers the real store and sockets, which the lanes' simulation leaves
// out; so a seed fixes its steps, but not their timing. EVENTBUS_TEST_SEEDS runs more seeds. Odd seeds also crash.
func TestModel(t *testing.T) {
	t.Parallel()
	seeds, err := strconv.Atoi(os.Getenv("EVENTBUS_TEST_SEEDS"))
	if err != nil {
		seeds = 4
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			m := &model{
				rig:    newRig(t, func(r *rig) { r.config.Shards = 1 + seed%3 }),
				random: rand.New(rand.NewPCG(uint64(seed), 0)), mayCrash: seed%2 == 1,
				subs: map[string]*modelSub{}, published: map[string]event.Event{},
			}
			m.subscribe("witness")
			for range 150 {
				m.step()
			}
			m.verify()
		})
	}
}

type model struct {
	*rig
	random    *rand.Rand
	mayCrash  bool
	crashed   bool
	subs      map[string]*modelSub
	made      int
	log       []event.Event
	published map[string]event.Event
}

type modelSub struct {
	types    []string
	settings []string
	ordered  bool
	owed     []string
}

var modelTypes = []string{"a", "b", "c", "d"}

func (m *model) step() {
	names := slices.Sorted(maps.Keys(m.subs))
	roll := m.random.IntN(100)
	if len(names) < 3 || roll < 6 && len(names) < 8 {
		m.create()
		return
	}
	switch name := names[m.random.IntN(len(names))]; {
	case roll < 50:
		m.publishSome()
	case roll < 60:
		m.subs[name].types = m.someTypes()
		m.update(name, m.subs[name].lines()...)
	case roll < 62:
		must(m.DeleteSubscription(m.ctx, name, 0))(m.t)
		delete(m.subs, name)
	case roll < 68:
		m.pause(name)
	case roll < 77:
		m.resume(name)
	case roll < 88:
		m.sink.answer(name, m.behaviour(m.random.IntN(4)))
	case roll < 92: // promise 3: whatever the others suffer, a healthy sink is served
		m.settled("witness")
	case roll < 96 || !m.mayCrash:
		m.restart()
	default:
		m.publishSome()
		m.crash()
		m.start()
		m.crashed = true
	}
}

func (m *model) someTypes() []string {
	types := slices.Clone(modelTypes)
	m.random.Shuffle(len(types), func(i, j int) { types[i], types[j] = types[j], types[i] })
	return types[:1+m.random.IntN(3)]
}

func (s *modelSub) lines() []string {
	return append([]string{"types: [" + strings.Join(s.types, ", ") + "]"}, s.settings...)
}

func (m *model) create() {
	m.made++
	name, s := fmt.Sprint("s", m.made), &modelSub{types: m.someTypes(), ordered: m.random.IntN(2) == 0}
	delivery := fmt.Sprintf("concurrency: %d, retry: {attempts: 4, backoff: 2ms, maxbackoff: 10ms}", 1+m.random.IntN(12))
	if s.ordered {
		delivery += ", orderby: subject"
	}
	if m.random.IntN(3) == 0 {
		s.settings, delivery = []string{"protocolsettings: {mode: batch}"}, delivery+", batch: {size: 7, wait: 2ms}"
	}
	s.settings = append(s.settings, "delivery: {"+delivery+"}")
	if m.random.IntN(3) == 0 {
		s.settings = append(s.settings, "start: earliest")
		s.owe(m.log)
	}
	m.sink.answer(name, m.behaviour(m.random.IntN(2)))
	m.subscribe(name, s.lines()...)
	m.subs[name] = s
}

func (s *modelSub) owe(events []event.Event) {
	for _, e := range events {
		if slices.Contains(s.types, e.Type()) {
			s.owed = append(s.owed, e.ID())
		}
	}
}

func (m *model) publishSome() {
	events := make([]event.Event, 1+m.random.IntN(12))
	if m.random.IntN(30) == 0 {
		events = make([]event.Event, 1000) // enough for stored chunks
	}
	for i := range events {
		members := fmt.Sprintf(`"subject":"k%d","time":"2026-03-01T09:30:00.10+05:30","data":{"z":%d.10, "a":"<"}`, m.random.IntN(9), m.count)
		events[i] = m.event(modelTypes[m.random.IntN(len(modelTypes))], members)
		m.published[events[i].ID()] = events[i]
	}
	m.publish(events...)
	m.log = append(m.log, events...)
	for _, s := range m.subs {
		s.owe(events)
	}
}

// behaviour is healthy, flaky, down, or slow and choosy.
func (m *model) behaviour(kind int) func(*request) int {
	return func(q *request) int {
		hash := fnv.New32a()
		fmt.Fprint(hash, q.id())
		poison := hash.Sum32()%40 == 0
		fmt.Fprint(hash, q.attempt)
		switch {
		case kind == 1 && hash.Sum32()%4 == 0, kind == 2:
			return http.StatusInternalServerError
		case kind == 3 && poison:
			return http.StatusBadRequest
		case kind == 3:
			time.Sleep(time.Millisecond) // the behaviour under test
		}
		return http.StatusOK
	}
}

func (m *model) verify() {
	for name := range m.subs {
		m.sink.answer(name, nil)
		m.resume(name)
	}
	for name, s := range m.subs {
		status := m.settled(name)
		accepted, dead := m.sink.accepted(name), m.deadIDs(name)
		ended := sorted(append(slices.Clone(accepted), dead...))
		if m.crashed {
			ended = slices.Compact(ended)
		}
		equalIDs(m.t, name+": promises 1, 2 and 6", ended, s.owed)
		equal(m.t, name+": matched", status.Matched, uint64(len(s.owed)))
		for _, q := range m.sink.received(name) {
			for _, e := range q.events {
				equal(m.t, name+": promise 7", e.Record(), m.published[e.ID()].Record())
			}
		}
		if s.ordered {
			m.verifyOrder(name, accepted, dead)
		}
	}
	var stored int
	for q := (EventQuery{Limit: MaxPage}); ; {
		page, err := m.Events(m.ctx, resource.DefaultBus, q)
		check(m.t, err)
		stored, q.After = stored+len(page.Events), page.Next
		if page.Next == 0 {
			break
		}
	}
	equal(m.t, "promise 5: events in the log", stored, len(m.log))
	equal(m.t, "events of the witness", m.settled("witness").Delivered, uint64(len(m.log)))
}

// verifyOrder looks at first arrivals: a crash repeats a stretch of each key's events.
func (m *model) verifyOrder(name string, accepted, dead []string) {
	last, seen := map[string]string{}, map[string]bool{}
	for _, id := range accepted {
		// An event that became a dead letter just before a crash may be delivered after it.
		if _, wasDead := slices.BinarySearch(dead, id); seen[id] || wasDead {
			continue
		}
		key, _ := m.published[id].Attribute("subject")
		if id < last[key.Value] {
			m.t.Fatalf("%s: %s arrived after %s, and both have the key %s", name, id, last[key.Value], key.Value)
		}
		last[key.Value], seen[id] = id, true
	}
}
