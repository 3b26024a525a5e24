package lane_test

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/resource"
)

// patience is the virtual time within which anything that is waited for has to happen.
const patience = 30 * 60_000

// A world is all that a set of lanes has around it: a clock, a log, a store, sockets, and a shard that routes, commits
// and evicts as the real one does. Scripts and the simulation both drive it, and it checks the promises in either.
type world struct {
	clock
	// chance(n) returns a number from 0 to n-1. In scripts that is always 0.
	chance func(n int64) int64
	// latency bounds how long the store takes. With autoCommit, changes are committed without being asked for.
	latency    int64
	autoCommit bool
	// history is nil unless somebody will read it.
	history *strings.Builder

	// These outlive a crash. The log has one event in each message, and log[i] is at the sequence number i+1.
	log         []logEvent
	trimmedTo   uint64
	journal     [][]byte
	chunks      map[backlog.Ref][]byte
	lastChunk   uint64
	subscribers []*subscriber
	deleted     []*subscriber

	storeDown, deadLettersFull, leaseLapsed bool
	sockets                                 int
	// With format1, an old replica may take over at any time. sets is how many share the replica's memory.
	format1 bool
	sets    int

	process
}

// A process is what a crash destroys.
type process struct {
	set      *lane.Set
	attempts []*attempt
	// wantSocket lists the subscribers whose offer was turned down.
	wantSocket []*subscriber
	eviction   *lane.Eviction
	horizon    uint64

	routing, committing bool
	// moving is set once the shard turns workers away, before its last commit.
	moving, handingOver bool
	commits             int
	// writes counts the dead letters and pauses that are on their way to the store.
	writes int
}

type logEvent struct {
	kind, key int
	deliverAt int64
	// A redriven event is for one subscriber, and is known by its origin.
	redrivenFor *subscriber
	origin      resource.Position
}

func newWorld(chance func(int64) int64) *world {
	w := &world{chance: chance, chunks: map[backlog.Ref][]byte{}, sockets: math.MaxInt}
	w.now = epoch
	w.open()
	return w
}

func (w *world) note(format string, args ...any) {
	if w.history != nil {
		fmt.Fprintf(w.history, "%s %s\n", w.timeText(w.now), strings.TrimSpace(fmt.Sprintf(format, args...)))
	}
}

func (w *world) timeText(t int64) string {
	return fmt.Sprintf("%d.%03d", (t-epoch)/1000, (t-epoch)%1000)
}

// later runs do once the store has answered.
func (w *world) later(do func()) { w.after(w.chance(w.latency+1), do) }

func (w *world) await(what string, done func() bool) {
	if !w.runUntil(done, patience) {
		violated("it took more than half an hour for %s", what)
	}
}

func (w *world) end() resource.Position { return resource.At(uint64(len(w.log))+1, 0) }

// event is how a lane's host reads the log.
func (w *world) event(p resource.Position) logEvent {
	if p.Seq() < w.trimmedTo {
		violated("event %d is still needed, and the log was trimmed up to %d", p.Seq(), w.trimmedTo)
	}
	return w.log[p.Seq()-1]
}

// open starts a process from the journal.
func (w *world) open() {
	state, err := backlog.Restore(w.journal)
	if err != nil {
		violated("the journal cannot be read: %v", err)
	}
	for id, saved := range state.Lanes {
		if p := saved.Progress; w.format1 && (p.LastRequestAt != 0 || p.Repair != backlog.Repair{}) {
			violated("the journal holds what format 1 cannot read, for s%d: %+v", id, p)
		}
	}
	w.steps, w.process = nil, process{set: lane.NewSet(state, w.chance)}
	if !w.format1 {
		w.set.AllowFormat2()
	}
	w.set.ShareMemory(w.sets)
	for _, s := range w.subscribers {
		s.open(state.Lanes[uint64(s.id)])
		delete(state.Lanes, uint64(s.id))
		s.lane().Pump(w.now)
		w.set.Rest(w.now)
	}
	// These were deleted after the last commit.
	for _, id := range slices.Sorted(maps.Keys(state.Lanes)) {
		w.set.Remove(w.set.Add(new(lane.Seat), lane.ID(id), state.Lanes[id], nil))
	}
	w.set.Start()
	w.pumpAll()
	w.route()
	for _, s := range w.subscribers {
		s.reconnectWorkers()
	}
}

// crash goes back to the last commit.
func (w *world) crash() {
	w.note("crash")
	for _, s := range w.subscribers {
		s.promises.crashed()
	}
	w.open()
}

// restart is a clean stop and a start, or a handover to another replica. The store must be up.
func (w *world) restart() {
	w.note("handover begins")
	w.set.BeginHandover(w.now)
	w.handingOver = true
	for deadline := w.now + patience; ; {
		drained := w.set.AdvanceHandover()
		if drained && w.writes == 0 && w.eviction == nil {
			break
		}
		if w.now > deadline {
			violated("a handover does not end")
		}
		w.hurry(w.horizon)
		w.pumpAll()
		w.runUntil(func() bool { return w.set.HandoverCanAdvance() && w.writes == 0 && w.eviction == nil }, lane.QuickAnswer)
	}
	w.moving = true
	w.set.Close()
	w.commitNow()
	w.note("handover ends")
	for _, s := range w.subscribers {
		s.promises.restarted()
	}
	w.open()
}

func (w *world) pumpAll() {
	if !w.leaseLapsed {
		w.set.PumpAll(w.now)
	}
	w.commitSoon()
}

func (w *world) publish(events ...logEvent) {
	w.log = append(w.log, events...)
	w.route()
}

// route hands the lanes some events at a time, as the real router does with the packs of the log.
func (w *world) route() {
	if w.routing || w.set.Marks().Next == w.end() {
		return
	}
	w.routing = true
	w.later(func() {
		w.routing = false
		first := w.set.Marks().Next.Seq()
		last := min(first+uint64(50-w.chance(50)), uint64(len(w.log)))
		var takers []*subscriber
		for seq := first; seq <= last; seq++ {
			p := resource.At(seq, 0)
			ev := w.event(p)
			for _, s := range w.subscribers {
				tried := ev.redrivenFor == nil && p >= s.control.Start && s.compiles && !s.lane().Backfilling()
				if tried && s.costly && w.chance(10) == 1 {
					s.note("falls behind at %d", seq)
					s.lane().FallBehind(p)
				} else if ev.redrivenFor == s || tried && s.selects(p) {
					s.lane().Take(w.entryOf(p), func() lane.Key { return lane.Key(ev.key) }, w.now)
					takers = append(takers, s)
				}
			}
		}
		w.set.Advance(resource.At(last+1, 0), resource.At(last, 0))
		for _, s := range w.subscribers {
			if slices.Contains(takers, s) {
				s.pump()
			}
		}
		w.commitSoon()
		w.route()
	})
}

func (w *world) entryOf(p resource.Position) backlog.Entry {
	ev := w.event(p)
	entry := backlog.Entry{Pos: p, Origin: ev.origin}
	if ev.deliverAt > w.now {
		entry.Due = ev.deliverAt
	}
	return entry
}

func (w *world) commitSoon() {
	if w.autoCommit && !w.committing && w.set.Changed() {
		w.committing = true
		w.after(200, w.commit)
	}
}

// commitNow returns once everything that has happened so far is in the journal. The store must be up.
func (w *world) commitNow() {
	// A commit that is under way may have been cut already, so it takes the one after that.
	for range 2 {
		before := w.commits
		if !w.committing {
			w.committing = true
			w.commit()
		}
		w.await("a commit", func() bool { return w.commits > before })
	}
}

// commit stores the sealed chunks, and then cuts a commit and writes it. The lanes go on between those steps.
func (w *world) commit() {
	shipment := w.set.ChunksToStore(100)
	w.later(func() {
		var seqs []uint64
		for i := 0; i < len(shipment.Data) && !w.storeDown; i++ {
			w.lastChunk++
			w.chunks[backlog.Ref{Seq: w.lastChunk, Label: shipment.Labels[i]}] = slices.Clone(shipment.Data[i])
			seqs = append(seqs, w.lastChunk)
		}
		w.set.ChunksStored(shipment, seqs)

		snapshot := len(w.journal) == 0 || w.chance(20) == 1
		commit := w.set.Commit(nil, snapshot)
		w.set.Rest(w.now)
		for _, s := range w.subscribers {
			s.promises.commitCut()
		}
		w.later(func() { w.write(commit, snapshot) })
	})
}

func (w *world) write(commit lane.Commit, snapshot bool) {
	if w.storeDown || w.leaseLapsed {
		w.after(200, func() { w.write(commit, snapshot) })
		return
	}
	if snapshot {
		w.journal = nil
	}
	w.journal = append(w.journal, commit.Data)
	w.trimmedTo = commit.Marks.Floor
	for _, ref := range commit.Freed {
		delete(w.chunks, ref)
	}
	for _, s := range w.subscribers {
		s.promises.commitWritten()
	}
	w.commits, w.committing = w.commits+1, false
	w.commitSoon()
}

// evict turns the matches before a message into dead letters, and then lets the log be trimmed up to it.
func (w *world) evict(seq uint64) {
	if w.eviction != nil {
		return
	}
	w.note("evict before %d", seq)
	w.eviction = w.set.BeginEviction(min(resource.At(seq, 0), w.set.Unread()), "evicted")
	if w.eviction == nil {
		w.trim(seq)
		return
	}
	w.evictSome(seq, w.now+500)
}

func (w *world) evictSome(seq uint64, graceEnds int64) {
	w.eviction.RevokeLeases(w.now > graceEnds, w.now)
	for _, a := range slices.Clone(w.attempts) {
		if w.now > graceEnds && w.eviction.Blocks(a.taken) {
			a.cutShort()
		}
	}
	letters, loads := w.eviction.Next(10)
	done, wait := w.eviction.Done(), w.chance(w.latency+1)
	if len(letters)+len(loads) == 0 && !done {
		wait = 20
	}
	w.after(wait, func() {
		rest, carried := w.carryDelayed(letters)
		ok := w.storeDeadLetters(rest, true) && carried
		for _, load := range loads {
			ok = ok && w.hostOf(load.Lane).loadChunk(load)
		}
		if ok && !done {
			w.evictSome(seq, graceEnds)
			return
		}
		for _, l := range w.eviction.End() {
			w.hostOf(l).pump()
		}
		w.eviction = nil
		w.trim(seq)
	})
}

// carryDelayed copies the delayed events to the end of the log, and reports false if that failed.
func (w *world) carryDelayed(letters []lane.DeadLetter) (rest []lane.DeadLetter, ok bool) {
	ok = true
	for _, letter := range letters {
		s, one := w.hostOf(letter.Lane), []lane.DeadLetter{letter}
		switch {
		case s.lane().Removed() || !s.lane().Delayed(letter, w.now):
			rest = append(rest, letter)
		case w.storeDown || w.leaseLapsed:
			s.lane().Spared(one, w.now)
			ok = false
		default:
			s.note("carries %d to %d", letter.Entry.Pos.Seq(), len(w.log)+1)
			copied := w.event(letter.Entry.Pos)
			copied.redrivenFor, copied.origin = s, letter.Entry.Known()
			w.publish(copied)
			s.promises.end(letter.Entry, carried)
			s.lane().Carried(one)
		}
		s.pump()
	}
	return rest, ok
}

// cut makes one lane give up its oldest matches, as when the backlog's store is full.
func (w *world) cut(s *subscriber, count int) {
	if w.eviction != nil {
		return
	}
	s.note("gives way by %d", count)
	w.eviction = w.set.BeginCuts([]lane.Cut{{Lane: s.lane(), Count: count}}, "evicted")
	if w.eviction != nil {
		w.evictSome(0, w.now+500)
	}
}

// hurry reads up to a message for the lanes that are behind it, whether or not they are being scanned for already.
func (w *world) hurry(seq uint64) {
	w.horizon = min(seq, w.set.Marks().Next.Seq())
	w.set.SetHorizon(resource.At(seq, 0))
	overdue := w.set.Overdue()
	for _, s := range w.subscribers {
		if step, ok := overdue[s.seat.Lane()]; ok {
			s.note("is overdue")
			s.scanStep(step, !s.compiles)
		}
	}
}

// trim gives up as much of the log before a message as the lanes allow.
func (w *world) trim(seq uint64) {
	moved := w.set.RaiseFloor(seq)
	if moved {
		w.note("the floor is %d", w.set.Marks().Floor)
	}
	w.commitSoon()
}

// storeDeadLetters answers the lanes for all the letters, and reports false if it refused them.
func (w *world) storeDeadLetters(letters []lane.DeadLetter, evicting bool) bool {
	refused := w.storeDown || w.leaseLapsed || w.deadLettersFull && !evicting
	for len(letters) > 0 {
		n := slices.IndexFunc(letters, func(other lane.DeadLetter) bool { return other.Lane != letters[0].Lane })
		if n < 0 {
			n = len(letters)
		}
		w.hostOf(letters[0].Lane).deadLettersAnswered(letters[:n], refused)
		letters = letters[n:]
	}
	return !refused
}

// hostOf also finds a subscriber that was deleted, whose lane must ignore what it is told.
func (w *world) hostOf(l *lane.Lane) *subscriber {
	for _, s := range slices.Concat(w.subscribers, w.deleted) {
		if s.seat.Lane() == l {
			return s
		}
	}
	violated("the lane of s%d was put to rest while it was still in use", l.ID())
	return nil
}

// setLeaseLapsed begins or ends an outage, in which the replica cannot know that it still owns the shard.
func (w *world) setLeaseLapsed(lapsed bool) {
	renewed := w.leaseLapsed && !lapsed
	w.leaseLapsed = lapsed
	if renewed {
		w.set.ResumeLeases()
		for _, s := range w.subscribers {
			s.promises.restoreLeases()
		}
		w.pumpAll()
	}
}
