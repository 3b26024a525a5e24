package bus

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	// A window holds twice what can be in flight, within these bounds.
	minWindow = 8
	maxWindow = 4096

	// lookAhead is how many events an ordered subscription holds while it looks for keys that are not blocked.
	lookAhead = 1024
	// Beyond maxJobs in a shard, a lane looks ahead only when all its keys are blocked, and its sink is not down.
	maxJobs = 250_000
)

// A lane is one subscription at work. Each match is either a job in its window or an entry in its queues, until it
// is settled. An idle lane has no goroutine and no timer. The shard's lock guards all of it.
type lane struct {
	shard    *shard
	uid      store.ID
	sub      *sub
	plan     *plan // nil if the subscription does not compile
	matchers []*matcher

	progress backlog.Progress
	open     []*job // the window, oldest first
	queues   backlog.Queues
	order    *order // nil without orderby
	health   health
	pace     *rate.Limiter
	inflight int

	timer        *time.Timer
	wakeAt       int64 // of the timer; 0 when it is not running
	stalledUntil int64 // after the store has failed
	socket       pool  // where the one came from that was granted
	granted      bool  // a socket, after a wait
	waiting      bool  // for a socket
	loading      bool  // a chunk
	unburied     bool  // the window may hold a doomed job
	gone         bool  // the sink has answered 410, and the pause is being stored
	dueTurn      bool  // retries and new events take turns
	usedTokens   bool
	routed       bool
	dirty        bool
	removed      bool
}

// A job is an entry in a lane's window.
type job struct {
	backlog.Entry
	since   int64    // when it arrived, for the wait of a batch
	attempt *attempt // that it is a part of
	buried  bool     // its dead letter is being written
	settled bool     // and about to leave the window
	reason  string   // for its dead letter
	link
}

func (j *job) busy() bool   { return j.attempt != nil || j.buried }
func (j *job) doomed() bool { return j.Doomed || j.reason != "" }

func (s *shard) newLane(uid store.ID) *lane {
	l := &lane{shard: s, uid: uid, queues: s.ledger.NewQueues(uint64(uid))}
	s.lanes[uid] = l
	return l
}

func (l *lane) backlog() int { return len(l.open) + l.queues.Len() }

func (l *lane) paused() bool { return l.plan == nil || l.sub.PausedAt != 0 || l.gone }

// clock stands still during a pause, so that no event ages then.
func (l *lane) clock(now int64) int64 { return now - l.sub.PausedFor }

func (l *lane) window() int {
	if l.health.down {
		return minWindow
	}
	return min(max(2*l.plan.Concurrency*max(l.plan.BatchSize, 1), minWindow), maxWindow)
}

// mayLookAhead reports whether an ordered lane may hold one more job than it has.
func (l *lane) mayLookAhead() bool {
	return l.order != nil && l.plan.orderBy != "*" && len(l.open) < lookAhead && (!l.health.down || l.shard.jobs < maxJobs)
}

// take accepts a match. The caller pumps the lane afterwards.
func (l *lane) take(entry backlog.Entry, ev event.Event, now int64) {
	l.progress.Matched++
	l.touch()
	if entry.Due != 0 || l.paused() || l.queues.HasReady() || len(l.open) >= l.window() && (!l.mayLookAhead() || l.shard.jobs >= maxJobs) {
		l.queues.Push(entry, now)
		return
	}
	j := l.add(entry)
	if j.since = now; l.order != nil && l.order.unlinked == 1 {
		l.order.link(j, keyOf(l.plan, ev))
	}
}

// add puts an entry at the end of the window.
func (l *lane) add(entry backlog.Entry) *job {
	j := &job{Entry: entry}
	l.open = append(l.open, j)
	l.shard.jobs++
	l.unburied = l.unburied || entry.Doomed
	if l.order != nil {
		l.order.unlinked++
	}
	l.touch()
	return j
}

// admit moves entries from the queues to the window until that holds size jobs, and reports whether it moved any.
// While the sink is down it moves only retries: a probe picks its own new event.
func (l *lane) admit(size int, now int64) (moved bool) {
	for misses := 0; len(l.open) < size && misses < 2; {
		var ok bool
		if l.dueTurn = !l.dueTurn; l.dueTurn {
			ok = l.admitted(l.queues.TakeDue(now))
		} else if !l.health.down || l.order != nil {
			ok = l.admitted(l.queues.TakeReady())
		}
		if misses++; ok {
			misses, moved = 0, true
		}
	}
	return moved
}

// admitted deals with the result of taking from the queues.
func (l *lane) admitted(entry backlog.Entry, ok bool, load *backlog.Chunk) bool {
	if ok {
		l.add(entry)
	} else if load != nil && !l.loading {
		l.loading = true
		read := l.loader(load)
		l.shard.helpers.Go(func() {
			err := read(l.shard.ctx)
			l.shard.mu.Lock()
			defer l.pumpAndUnlock()
			if l.loading = false; err != nil {
				l.stall()
			}
		})
	}
	return ok
}

// loader returns a function that reads a chunk of the backlog, to be called without the lock.
func (l *lane) loader(c *backlog.Chunk) func(context.Context) error {
	ref := c.Ref()
	return func(ctx context.Context) error { return l.load(ctx, c, ref) }
}

func (l *lane) load(ctx context.Context, c *backlog.Chunk, ref backlog.Ref) error {
	data, err := l.shard.engine.store.LoadChunk(ctx, ref.Seq, ref.Label)
	l.shard.mu.Lock()
	defer l.shard.mu.Unlock()
	if err == nil {
		err = c.Load(ref.Seq, data)
	}
	if !unrecoverable(err) {
		return err
	}
	if c.Ref() == ref {
		l.lose(l.queues.Discard(c), "a part of its backlog is missing from the store")
	}
	return nil
}

func unrecoverable(err error) bool {
	return errors.Is(err, store.ErrNotFound) || errors.Is(err, codec.ErrDamaged)
}

func (l *lane) stall() { l.stalledUntil = nowMillis() + retryPause.Milliseconds() }

// settle ends a job, which counter has counted. The caller then calls compact.
func (l *lane) settle(j *job, counter *uint64) {
	if *counter++; j.Replay != 0 && j.Replay == l.progress.Replay.Number {
		l.progress.Replay.Settled++
	}
	j.settled = true
}

// postpone makes a job wait. In an ordered lane it stays in the window, where it blocks its key. The caller then
// calls compact.
func (l *lane) postpone(j *job, due, now int64) {
	if j.Due = due; l.order == nil {
		l.queues.Push(j.Entry, now)
		j.settled = true
	}
}

// compact removes the settled jobs from the window.
func (l *lane) compact() {
	before := len(l.open)
	l.open = slices.DeleteFunc(l.open, func(j *job) bool {
		if j.settled && l.order != nil {
			l.order.unlink(j)
		}
		return j.settled
	})
	l.shard.jobs -= before - len(l.open)
	if len(l.open) == 0 && cap(l.open) > minWindow {
		l.open = nil
	}
	l.touch()
}

// lose counts events that neither the sink nor a dead letter will get. This is never throttled in the log.
func (l *lane) lose(loss resource.Loss, why string) {
	if loss.Count == 0 || l.removed {
		return
	}
	l.progress.Lost = joinLoss(l.progress.Lost, loss)
	l.shard.counters.lost.Add(loss.Count)
	l.shard.engine.logger.Error("events were lost", "subscription", l.name(), "bus", l.shard.busName,
		"count", loss.Count, "from", loss.From, "to", loss.To, "reason", why)
	l.touch()
}

// settleLost ends a job and adds it to a loss, which the caller then passes to lose.
func (l *lane) settleLost(j *job, loss resource.Loss) resource.Loss {
	l.settle(j, new(uint64))
	return joinLoss(loss, resource.Loss{Count: 1, From: j.Known(), To: j.Known()})
}

func joinLoss(a, b resource.Loss) resource.Loss {
	if a.Count == 0 {
		return b
	}
	return resource.Loss{Count: a.Count + b.Count, From: min(a.From, b.From), To: max(a.To, b.To)}
}

func (l *lane) name() string {
	if l.sub == nil {
		return l.uid.String()
	}
	return l.sub.id
}

func (l *lane) noteError(detail string, now int64) {
	l.progress.LastError, l.progress.LastErrorAt = clip(detail, maxErrorText), now
}
