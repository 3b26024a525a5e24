package lane_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/resource"
)

// A subscriber is a subscription's record, its sink, and the lane.Host of its lane.
type subscriber struct {
	world *world
	id    lane.ID
	name  string

	// kinds has a bit for each kind of event that the filter takes.
	kinds    int
	policy   lane.Policy
	control  lane.Control
	compiles bool
	// costly makes the router give up on the filter now and then.
	costly   bool
	pausedAt int64

	// sink answers a request, or reports false to leave it hanging for a script to answer.
	sink func(parts []lane.Part) (lane.Answer, bool)
	// allowedRate is what its handshake answers.
	allowedRate float64
	// transform may be nil. It returns Sent, Dropped or TransformFailed, or Untried to close a batch early.
	transform func(index int, p resource.Position) lane.Result

	seat *lane.Seat
	// given is what the lane was last told, which the record is ahead of during a change.
	given struct {
		policy  lane.Policy
		control lane.Control
	}
	timer    int
	promises promises
	crew
}

// subscribe makes a subscription that starts at the given position. Unless that is the log's end, it has a backfill.
func (w *world) subscribe(s *subscriber, start resource.Position) {
	s.world, s.control = w, lane.Control{Start: start, Backfill: start != w.end()}
	s.promises = newPromises(s)
	w.subscribers = append(w.subscribers, s)
	s.open(nil)
	s.pump()
}

func (s *subscriber) lane() *lane.Lane {
	if l := s.seat.Lane(); l != nil {
		return l
	}
	return s.world.set.Wake(s.seat, s, new(s.given.policy), s.given.control)
}

func (s *subscriber) setControl() {
	s.lane().SetControl(s.control)
	s.given.control = s.control
}

func (s *subscriber) open(saved *backlog.Lane) {
	s.seat = new(lane.Seat)
	s.world.set.Add(s.seat, s.id, saved, s)
	s.setControl()
	s.load()
}

func (s *subscriber) load() {
	if s.compiles {
		s.promises.configured()
		s.lane().Configure(new(s.policy), s.world.now)
		s.given.policy = s.policy
	} else {
		s.lane().Suspend("it does not compile", s.world.now)
	}
}

// replace stores a new version of the subscription.
func (s *subscriber) replace(policy lane.Policy, compiles bool) {
	if compiles {
		s.promises.policyChanged(policy)
		s.policy = policy
	}
	s.compiles = compiles
	s.load()
	if !s.policy.Pull {
		s.dismissWorkers()
	}
	s.callStaff()
	s.pump()
}

func (s *subscriber) delete() {
	w := s.world
	w.subscribers = slices.DeleteFunc(w.subscribers, func(other *subscriber) bool { return other == s })
	w.set.Remove(s.lane())
	w.deleted = append(w.deleted, &subscriber{world: w, name: "deleted", seat: s.seat})
	w.commitSoon()
}

func (s *subscriber) pause(reason string) {
	if s.control.PauseReason == "" {
		s.control.PauseReason, s.pausedAt = reason, s.world.now
	}
	s.controlChanged()
}

func (s *subscriber) resume() {
	if s.control.PauseReason != "" {
		s.control.PausedFor += s.world.now - s.pausedAt
	}
	s.control.PauseReason = ""
	s.control.Resumes++
	s.promises.resumed()
	s.controlChanged()
	if status := s.status(); status.State == resource.Down || status.State == resource.Throttled || status.Failures > 0 {
		s.promises.violated("holds something against its sink after a resume: %+v", status)
	}
}

// retry is for all events if p is 0.
func (s *subscriber) retry(p resource.Position) {
	s.promises.endHold()
	if p == 0 {
		s.lane().RetryAll()
	} else {
		s.lane().Retry(p, s.world.now)
	}
	s.pump()
}

func (s *subscriber) replay(from, to resource.Position) {
	s.control.Replay = lane.Replay{Number: s.control.Replay.Number + 1, From: from, To: to}
	s.promises.replays = append(s.promises.replays, s.control.Replay)
	s.controlChanged()
}

func (s *subscriber) controlChanged() {
	s.setControl()
	s.pump()
}

// selects is the filter.
func (s *subscriber) selects(p resource.Position) bool {
	ev := s.world.log[p.Seq()-1]
	return ev.redrivenFor == nil && s.kinds&(1<<ev.kind) != 0
}

func (s *subscriber) matches(p resource.Position) bool { return p >= s.control.Start && s.selects(p) }

func (s *subscriber) status() resource.Status { return s.lane().Status(s.world.now) }

func (s *subscriber) note(format string, args ...any) {
	if s.world.history != nil {
		s.world.note(s.name+" "+format, args...)
	}
}

func (s *subscriber) pump() {
	if !s.world.leaseLapsed {
		s.lane().Pump(s.world.now)
	}
	s.world.commitSoon()
}

func (s *subscriber) SetTimer(at int64) {
	s.timer++
	timer := s.timer
	s.world.after(at-s.world.now, func() {
		if timer == s.timer {
			s.lane().TimerFired()
			s.pump()
		}
	})
}

func (s *subscriber) LoadChunk(load *lane.ChunkLoad) { s.world.later(func() { s.loadChunk(load) }) }

func (s *subscriber) loadChunk(load *lane.ChunkLoad) (ok bool) {
	defer s.pump()
	data, found := s.world.chunks[load.Ref]
	switch {
	case s.world.storeDown:
		s.note("cannot load a chunk")
		load.Failed("the store is down", s.world.now)
		return false
	case found:
		s.note("loads a chunk")
		s.promises.chunkLost(load.Loaded(data), false)
	default:
		gap := load.Missing()
		s.note("misses a chunk: it loses %d, and reads again from %d", gap.Lost.Count, gap.RedoFrom.Seq())
		if gap.EarlierReplays {
			s.note("may have dropped an earlier replay")
		}
		s.promises.chunkLost(gap, true)
	}
	return true
}

func (s *subscriber) ReadKeys(read *lane.KeyRead) {
	w := s.world
	w.later(func() {
		positions := read.Positions
		if w.storeDown {
			positions = positions[:w.chance(int64(len(positions)))]
			s.note("cannot read keys")
		}
		// The jobs of some positions may have been evicted meanwhile, and the log trimmed.
		var keys []lane.Key
		for _, p := range positions {
			keys = append(keys, lane.Key(w.log[p.Seq()-1].key))
		}
		read.Done(keys, "the store is down", w.now)
		s.pump()
	})
}

func (s *subscriber) WriteDeadLetters(letters []lane.DeadLetter) {
	w := s.world
	w.writes++
	w.later(func() {
		w.writes--
		w.storeDeadLetters(letters, false)
	})
}

func (s *subscriber) deadLettersAnswered(letters []lane.DeadLetter, refused bool) {
	defer s.pump()
	w := s.world
	for _, letter := range letters {
		switch {
		case s.lane().Removed():
		case refused:
			s.note("cannot store the dead letter of %s", entryText(letter.Entry))
		case w.deadLettersFull:
			s.note("loses %s", entryText(letter.Entry))
			s.promises.end(letter.Entry, lost)
		default:
			s.note("dead letter %s: %s", entryText(letter.Entry), letter.Reason)
			s.promises.deadLetter(letter)
		}
	}
	switch {
	case refused:
		s.lane().DeadLettersRefused(letters, "no room", w.now)
	case w.deadLettersFull:
		s.lane().DeadLettersLost(letters, "no room", w.now)
	default:
		s.lane().DeadLettersStored(letters)
	}
}

func (s *subscriber) StorePause() {
	w, resumes := s.world, s.control.Resumes
	w.writes++
	w.later(func() {
		w.writes--
		if resumes == s.control.Resumes && !s.lane().Removed() {
			s.note("stores its pause")
			s.pause(lane.ReasonGone)
		}
	})
}

func (s *subscriber) Scan() { s.world.later(s.scan) }

func (s *subscriber) scan() {
	w := s.world
	step, ok := s.lane().NextScan()
	w.commitSoon()
	switch {
	case !ok:
		s.lane().Recount(w.now)
	case step.From >= step.Until:
		w.after(50, s.scan)
	case w.storeDown:
		s.note("cannot scan")
		s.lane().ScanFailed("the store is down", w.now)
		s.pump()
		w.after(500, s.scan)
	default:
		w.later(func() {
			s.scanStep(step, false)
			s.scan()
		})
	}
}

// scanStep reads some of a step. With undecided, the filter is tried on none of the events.
func (s *subscriber) scanStep(step lane.ScanStep, undecided bool) {
	w := s.world
	if !s.lane().Awaits(step) {
		return
	}
	var result lane.ScanResult
	p := step.From
	for n := 30 - w.chance(30); n > 0 && p < step.Until; n, p = n-1, resource.At(p.Seq()+1, 0) {
		switch ev := w.event(p); {
		case p.Index() > 0:
			// A replay's cursor stops just after its last event, within that event's message.
		case undecided && ev.redrivenFor == nil:
			result.Missed = resource.JoinLosses(result.Missed, resource.Loss{Count: 1, From: p, To: p})
			s.promises.missed(match{p, step.Replay})
		case s.selects(p), ev.redrivenFor == s && p < step.AddressedUntil:
			result.Matches = append(result.Matches, w.entryOf(p))
		}
	}
	s.note("scans %d to %d", step.From.Seq(), p.Seq()-1)
	result.UpTo = p
	s.lane().Scanned(step, result, w.now)
	s.pump()
}

// An attempt is a lane.Attempt on its way to the sink and back.
type attempt struct {
	of    *subscriber
	taken *lane.Attempt
	// era tells the promises whether the answer comes from before a resume or a change of sink.
	era int
	// worker is nil unless the attempt fetches events for one.
	worker *worker
	// handshake is set if the sink has to allow the request, under the given version of the subscription.
	handshake bool
	version   int
}

func (s *subscriber) StartAttempt(offer lane.Offer) bool {
	w := s.world
	if s.policy.Pull {
		s.startFetch(offer)
		return true
	}
	if len(w.attempts) >= w.sockets {
		// As with the real sockets, a lane that has a request in flight tries again at its answer.
		if offer.InFlight() == 0 && !slices.Contains(w.wantSocket, s) {
			w.wantSocket = append(w.wantSocket, s)
		}
		return false
	}
	a := &attempt{of: s, taken: offer.Take(), era: s.promises.era, handshake: s.policy.Handshake, version: s.promises.version}
	w.attempts = append(w.attempts, a)
	s.note("sends %s", a)
	s.promises.offered(a.taken.Parts)
	w.later(a.send)
	return true
}

func (a *attempt) settled() bool { return !slices.Contains(a.of.world.attempts, a) }

func (a *attempt) send() {
	s, w, parts := a.of, a.of.world, a.taken.Parts
	if a.settled() {
		return
	}
	sent := false
	for i := 0; i < len(parts) && !w.leaseLapsed && !s.lane().Removed(); i++ {
		part := &parts[i]
		w.event(part.Entry.Pos)
		switch {
		// Recent events come from the cache even while the store is down.
		case w.storeDown && w.chance(2) == 0:
			part.Result, part.Detail = lane.Unreadable, "the store is down"
		case s.transform != nil:
			part.Result, part.Detail = s.transform(i, part.Entry.Pos), "the transformer failed"
		default:
			part.Result = lane.Sent
		}
		sent = sent || part.Result == lane.Sent
		if part.Result == lane.Untried || part.Result == lane.Unreadable {
			break
		}
	}
	if !sent || a.worker != nil {
		a.settle(lane.Answer{})
	} else if answer, answers := s.sink(parts); answers {
		answer = a.withHandshake(answer)
		w.after(answer.Took, func() { a.settle(answer) })
	}
}

// withHandshake takes any sink that answers to have allowed the request.
func (a *attempt) withHandshake(answer lane.Answer) lane.Answer {
	if a.handshake && answer.Code != 0 {
		answer.Allowed, answer.AllowedRate = true, a.of.allowedRate
	}
	return answer
}

func (a *attempt) cutShort() {
	a.of.note("is cut short at %s", a)
	for i, part := range a.taken.Parts {
		if part.Result == lane.Sent {
			a.taken.Parts[i].Result = lane.Untried
		}
	}
	a.settle(lane.Answer{})
}

func (a *attempt) settle(answer lane.Answer) {
	s, w := a.of, a.of.world
	if a.settled() {
		return
	}
	w.attempts = slices.DeleteFunc(w.attempts, func(other *attempt) bool { return other == a })
	for len(w.wantSocket) > 0 && len(w.attempts) < w.sockets {
		first := w.wantSocket[0]
		w.wantSocket = w.wantSocket[1:]
		first.pump()
	}
	if a.worker != nil {
		a.handOut()
		return
	}
	a.noteResults(answer)
	s.promises.settled(a, answer)
	s.lane().Settle(a.taken, answer, w.now)
	s.pump()
}

var (
	verdictNames = []string{lane.Retry: "retry", lane.Done: "done", lane.Reject: "reject", lane.Throttle: "throttle", lane.Gone: "gone"}
	resultNames  = []string{
		lane.Untried: "untried", lane.Sent: "sent", lane.Dropped: "dropped",
		lane.TransformFailed: "untransformable", lane.Unreadable: "unreadable", lane.Missing: "missing",
	}
)

func (a *attempt) noteResults(answer lane.Answer) {
	if a.of.world.history == nil {
		return
	}
	var results []string
	for _, part := range a.taken.Parts {
		result := resultNames[part.Result]
		if part.Result == lane.Sent {
			result = verdictNames[answer.Verdict]
		}
		results = append(results, fmt.Sprint(part.Entry.Pos.Seq(), " ", result))
	}
	a.of.note("settles %s", strings.Join(results, ", "))
}

func (a *attempt) String() string {
	var events []string
	for _, part := range a.taken.Parts {
		events = append(events, entryText(part.Entry))
	}
	return strings.Join(events, ", ")
}

func entryText(e backlog.Entry) string {
	text := fmt.Sprint(e.Pos.Seq())
	if e.Replay != 0 {
		text += " (replayed)"
	}
	if e.Attempts > 0 {
		text += fmt.Sprintf(" (failed %dx)", e.Attempts)
	}
	return text
}
