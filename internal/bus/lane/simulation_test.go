package lane_test

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/resource"
)

var (
	seeds   = flag.Int("seeds", 2000, "run the simulation with so many seeds")
	oneSeed = flag.Int("seed", -1, "run the simulation with this seed alone, and print its history")
)

// TestSimulation runs several lanes through random traffic, edits, faults and crashes, and checks every promise at
// every step.
func TestSimulation(t *testing.T) {
	if *oneSeed >= 0 {
		history, err := historyOf(*oneSeed)
		fmt.Print(history)
		if err != nil {
			t.Fatal(err)
		}
		return
	}
	count, workers := *seeds, runtime.GOMAXPROCS(0)
	if testing.Short() {
		count = min(count, 100)
	}
	for worker := range workers {
		t.Run(fmt.Sprint("worker", worker), func(t *testing.T) {
			t.Parallel()
			for seed := worker; seed < count; seed += workers {
				if err := simulate(seed, nil); err != nil {
					t.Fatalf("seed %d: %v\nFor its history: go test ./internal/bus/lane -run Simulation -v -seed %[1]d", seed, err)
				}
			}
		})
	}
}

// The histories also have to show everything that the simulation is meant to bring about, or it would prove little.
func TestOneSeedGivesOneHistory(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector, and runs on one goroutine")
	}
	var all strings.Builder
	for seed := range 40 {
		first, _ := historyOf(seed)
		second, _ := historyOf(seed)
		if first != second {
			t.Fatalf("seed %d gave two different histories", seed)
		}
		all.WriteString(first)
	}
	for _, happening := range slices.Concat(verdictNames, []string{
		"untried", "dropped", "untransformable", "unreadable", " missing", "crash", "handover ends", "evicted", "the floor is",
		"is cut short", "loads a chunk", "cannot load a chunk", "misses a chunk", "cannot read keys", "cannot scan", "(replayed)",
		"out of attempts", "maxage", "the status is final", "cannot store the dead letter", "loses", "stores its pause",
		"leases", "takes the ack", "takes the release", "takes the reject", "takes the extend", "takes the return", "refuses a stale",
		"worker that crashes", "worker that stalls", "its lease ran out", "its lease was revoked",
		"carries", "gives way", "is overdue", "falls behind", "is at rest",
	}) {
		if !strings.Contains(all.String(), happening) {
			t.Errorf("no history has %q", happening)
		}
	}
}

func historyOf(seed int) (string, error) {
	var history strings.Builder
	err := simulate(seed, &history)
	return history.String(), err
}

// A simulation is a world that a seed drives.
type simulation struct {
	*world
	random *rand.Rand
	// made counts the subscriptions and sinks, to name them.
	made int
	// A third of the seeds have no crash, so that nothing at all may be repeated in them, and few damage the store.
	mayCrash, mayDamage bool
}

func simulate(seed int, history *strings.Builder) error {
	return catch(func() {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		m := &simulation{world: newWorld(random.Int64N), random: random, mayCrash: seed%3 != 0, mayDamage: seed%5 == 0}
		m.history, m.autoCommit = history, true
		m.latency, m.sockets = oneOf(m, int64(0), 3, 40, 300), oneOf(m, 2, 8, math.MaxInt, math.MaxInt)
		m.format1, m.sets = seed%10 == 0, oneOf(m, 1, 1, 5000)
		m.open()
		for range 3 {
			m.create()
		}
		for range 80 {
			m.act()
			m.rest()
			m.run(oneOf(m, int64(0), 1, 10, 100, 100, 1000, 3000))
			for _, s := range m.subscribers {
				s.promises.checkCounts()
			}
			m.checkCensus()
			m.rest()
		}
		m.drain()
	})
}

// rest may come between any two inputs, as it does after a status. The checks wake every lane, so without it no act would
// meet one that rests.
func (m *simulation) rest() {
	if m.oneIn(4) {
		return
	}
	m.set.Rest(m.now)
	for _, s := range m.subscribers {
		if s.seat.Lane() == nil {
			s.note("is at rest")
		}
	}
}

func oneOf[T any](m *simulation, choices ...T) T { return choices[m.random.IntN(len(choices))] }

func (m *simulation) oneIn(n int) bool { return m.random.IntN(n) == 0 }

// somePosition returns one that the log still has, or its end.
func (m *simulation) somePosition() resource.Position {
	first := max(m.set.Marks().Floor, m.horizon, 1)
	return resource.At(first+m.random.Uint64N(m.end().Seq()-first+1), 0)
}

// act does one thing that a producer, an operator or bad luck might.
func (m *simulation) act() {
	s := oneOf(m, m.subscribers...)
	switch roll := m.random.IntN(100); {
	case roll < 32:
		m.publishSome()
	case roll < 35:
		s.note("is told to retry")
		s.retry(oneOf(m, 0, m.somePosition(), m.somePosition()))
	case roll < 45:
		m.changeSink(s)
	case roll < 49:
		s.note("is paused")
		s.pause("a pause was requested")
	case roll < 57:
		s.note("is resumed")
		s.resume()
	case roll < 64:
		m.edit(s)
	case roll < 67:
		m.sendAgain(s)
	case roll < 70 && len(m.subscribers) < 5:
		m.create()
	case roll < 71 && len(m.subscribers) > 1:
		s.note("is deleted")
		s.delete()
	case roll < 77:
		m.set.SealChunks()
		m.damage()
	case roll < 78:
		m.cut(s, 1+m.random.IntN(100))
	case roll < 81:
		seq := m.somePosition().Seq()
		m.hurry(seq)
		m.evict(seq)
	case roll < 83:
		m.trim(m.somePosition().Seq())
	case roll < 93:
		m.setFaults(m.oneIn(4), m.oneIn(4), m.oneIn(8))
	case roll < 96 || !m.mayCrash:
		m.setFaults(false, m.deadLettersFull, false)
		m.restart()
	default:
		m.crash()
	}
}

func (m *simulation) publishSome() {
	events := make([]logEvent, 1+m.random.IntN(oneOf(m, 3, 3, 12, 12, 60)))
	if m.oneIn(300) {
		// That is more than a chunk holds, and more than an ordered lane looks ahead.
		events = make([]logEvent, 1200)
	}
	for i := range events {
		events[i] = logEvent{kind: m.random.IntN(3), key: m.random.IntN(6)}
		if m.oneIn(15) {
			events[i].deliverAt = m.now + 1 + m.random.Int64N(20_000)
		}
	}
	m.note("publish %d to %d", len(m.log)+1, len(m.log)+len(events))
	m.publish(events...)
}

func (m *simulation) create() {
	m.made++
	s := &subscriber{id: lane.ID(m.made), name: fmt.Sprint("s", m.made), kinds: 1 + m.random.IntN(7), compiles: !m.oneIn(10)}
	s.policy, s.costly = m.somePolicy(), m.oneIn(4) && !m.format1
	if m.oneIn(3) {
		s.transform = m.transform
	}
	start := oneOf(m, m.end(), m.somePosition())
	m.note("%s is made, from %d: %+v", s.name, start.Seq(), s.policy)
	m.subscribe(s, start)
	m.changeSink(s)
	s.allowedRate = oneOf(m, 0, 2.0, 30)
	m.hire(s)
	s.callStaff()
}

func (m *simulation) somePolicy() lane.Policy {
	m.made++
	p := lane.Policy{
		Sink: uint64(m.made) + 1, Concurrency: oneOf(m, 1, 2, 5, 20), RateLimit: oneOf(m, 0, 0, 0, 0, 3, 7.5, 40, 250),
		OrderBy: oneOf(m, "", "", "subject", "subject", lane.OneOrder), Attempts: oneOf(m, 0, 1, 3, 8),
		Backoff: oneOf(m, int64(50), 1000, 20_000), MaxAge: oneOf(m, int64(2000), 60_000, 3_600_000),
	}
	p.Frugal = m.made%3 == 0
	p.MaxBackoff = p.Backoff * oneOf(m, int64(1), 4, 30)
	// Nobody can ask for workers or a handshake while an old replica may take over.
	p.Handshake = !m.format1 && m.oneIn(6)
	switch {
	case !m.format1 && m.oneIn(3):
		p.Sink, p.Pull, p.Lease, p.Handshake = 0, true, 2000, false
	case m.oneIn(3):
		p.BatchSize, p.BatchWait = oneOf(m, 3, 10), oneOf(m, int64(0), 200)
	}
	return p
}

// edit mostly leaves the order, the rate and the sink alone, so that their promises are checked across edits.
func (m *simulation) edit(s *subscriber) {
	policy, compiles := m.somePolicy(), !m.oneIn(4)
	if !m.oneIn(4) {
		policy.OrderBy, policy.RateLimit, policy.Sink = s.policy.OrderBy, s.policy.RateLimit, s.policy.Sink
		policy.Pull, policy.Lease, policy.Handshake = s.policy.Pull, s.policy.Lease, s.policy.Handshake
	}
	if m.oneIn(4) {
		policy.RateLimit = m.somePolicy().RateLimit
	}
	s.note("is replaced, and compiles: %t; %+v", compiles, policy)
	s.replace(policy, compiles)
}

func (m *simulation) transform(index int, p resource.Position) lane.Result {
	switch {
	case index > 0 && m.oneIn(20):
		return lane.Untried
	case p.Seq()%13 == 0:
		return lane.Dropped
	case p.Seq()%29 == 0:
		return lane.TransformFailed
	case m.mayDamage && m.oneIn(100):
		return lane.Missing
	}
	return lane.Sent
}

// sendAgain redrives an event, or replays a range unless the last replay is still being read.
func (m *simulation) sendAgain(s *subscriber) {
	if len(m.log) == 0 {
		return
	}
	if m.oneIn(2) {
		origin := 1 + m.random.IntN(len(m.log))
		s.note("redrives %d as %d", origin, len(m.log)+1)
		m.publish(logEvent{key: m.log[origin-1].key, redrivenFor: s, origin: resource.At(uint64(origin), 0)})
		return
	}
	scanning := func() bool { last := s.status().Replay; return last != nil && last.State == resource.ReplayScanning }
	if scanning() {
		return
	}
	// The record holds only the latest replay, so a crash would forget what the last one had not committed.
	m.setFaults(false, m.deadLettersFull, false)
	m.commitNow()
	// A chunk that was missed during the commit has set the last replay reading again.
	if from := m.somePosition(); from < m.end() && !scanning() {
		to := min(resource.At(from.Seq()+m.random.Uint64N(40), 0), m.end()-resource.At(1, 0))
		s.note("replays %d to %d", from.Seq(), to.Seq())
		s.replay(from, to)
	}
}

// changeSink gives a subscriber's sink a new way to behave, which may be any mix of answers.
func (m *simulation) changeSink(s *subscriber) {
	type mood struct {
		name string
		// Each of these is the chance in a hundred of that verdict.
		retry, throttle, gone int
		choosy, hangs         bool
	}
	now := oneOf(m,
		mood{name: "healthy"}, mood{name: "healthy"}, mood{name: "flaky", retry: 30}, mood{name: "down", retry: 100},
		mood{name: "hanging", retry: 100, hangs: true}, mood{name: "choosy", choosy: true},
		mood{name: "moody", retry: 10, throttle: 10, gone: 3, choosy: true})
	slowest := oneOf(m, int64(5), 5, 100, 900)
	s.note("has a %s sink", now.name)
	s.sink = func(parts []lane.Part) (lane.Answer, bool) {
		answer := lane.Answer{Verdict: lane.Done, Code: 1, Detail: now.name, Took: 1 + m.random.Int64N(slowest)}
		poison := func(part lane.Part) bool { return part.Result == lane.Sent && part.Entry.Pos.Seq()%7 == 0 }
		switch roll := m.random.IntN(100); {
		case now.hangs:
			answer.Verdict, answer.Code, answer.Took = lane.Retry, 0, 5000
		case roll < now.retry:
			answer.Verdict = lane.Retry
		case roll < now.retry+now.throttle:
			answer.Verdict, answer.Hold, answer.AlsoReject = lane.Throttle, 1+m.random.Int64N(3000), m.oneIn(10)
			if !answer.AlsoReject && m.oneIn(3) {
				// It is the token endpoint that asks.
				answer.Code = 0
			}
		case roll < now.retry+now.throttle+now.gone:
			answer.Verdict, answer.AlsoReject = lane.Gone, m.oneIn(10)
		case now.choosy && slices.ContainsFunc(parts, poison):
			answer.Verdict = lane.Reject
		}
		return answer, true
	}
}

func (m *simulation) setFaults(storeDown, deadLettersFull, leaseLapsed bool) {
	m.note("the store is down: %t; the dead letters are full: %t; the lease has lapsed: %t", storeDown, deadLettersFull, leaseLapsed)
	m.storeDown, m.deadLettersFull = storeDown, deadLettersFull
	m.setLeaseLapsed(leaseLapsed)
}

// damage takes the oldest chunk from the store.
func (m *simulation) damage() {
	if !m.mayDamage || len(m.chunks) == 0 {
		return
	}
	m.note("a chunk is damaged")
	delete(m.chunks, slices.MinFunc(slices.Collect(maps.Keys(m.chunks)), func(a, b backlog.Ref) int { return int(a.Seq) - int(b.Seq) }))
	for _, s := range m.subscribers {
		s.promises.mayLoseChunks = true
	}
}

// drain heals one sink after another, while the rest go on as they were. Nothing pumps a lane but its own timer and
// answers, and it is resumed only if it is paused. So a lane that has missed a wake-up never drains.
func (m *simulation) drain() {
	m.setFaults(false, false, false)
	for _, s := range m.subscribers {
		s.note("has a sink that is healthy for good")
		s.sink = func([]lane.Part) (lane.Answer, bool) { return lane.Answer{Verdict: lane.Done, Code: 1, Took: 2}, true }
		if !s.compiles {
			s.replace(s.policy, true)
		}
		// An answer that was on its way may still pause the lane.
		paused := func() bool { state, _, _ := s.lane().State(m.now); return state == resource.Paused }
		for !m.idle(s) {
			if paused() {
				s.resume()
			}
			// Slow workers may take longer over a whole backlog, so a lane that has halved it gets more time.
			before := s.lane().Backlog()
			drained := m.runUntil(func() bool { return m.idle(s) || paused() }, patience)
			if !drained && 2*s.lane().Backlog() >= before {
				violated("%s does not drain, though its sink is healthy: %+v", s.name, s.status())
			}
		}
		s.promises.checkAllEnded()
	}
}

// checkCensus holds the running counts against a visit to every lane. A lane that may not be pumped is not recounted here.
func (m *simulation) checkCensus() {
	want := lane.Census{States: map[resource.State]int{}}
	for _, s := range m.subscribers {
		status := s.status()
		want.Backlog += status.Backlog
		want.Leased += s.lane().Leased()
		want.States[status.State]++
	}
	got := m.set.Census()
	maps.DeleteFunc(got.States, func(_ resource.State, n int) bool { return n == 0 })
	if !m.leaseLapsed && (got.Backlog != want.Backlog || got.Leased != want.Leased || !maps.Equal(got.States, want.States)) {
		violated("the census is %v, and the lanes hold %v", got, want)
	}
}

func (m *simulation) idle(s *subscriber) bool {
	if s.lane().Backlog() > 0 || s.lane().Unmatched() < m.end() || s.lane().Backfilling() {
		return false
	}
	replay := s.status().Replay
	return replay == nil || replay.State == resource.ReplayDone
}
