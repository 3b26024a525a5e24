package bus

import (
	"context"
	"errors"
	"time"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	// One write of dead letters holds at most so many, and about so much.
	burialCount = 1000
	burialBytes = 4 << 20

	// While the dead-letter store is full, a doomed event tries again after a pause that grows with the backlog.
	minBurialPause = 1000
	maxBurialPause = 60_000
)

// A burial is a job on its way to the dead letters. It stays in its window until the dead letter is stored.
type burial struct {
	lane   *lane
	job    *job
	entry  backlog.Entry
	reason string
}

// buryDoomed sends the window's doomed jobs on their way, and returns when to look again.
func (l *lane) buryDoomed(now int64) (wake int64) {
	// Retries for a sink that is down may never get their last attempt, so they are expired here.
	expiring := l.health.down && !l.paused()
	if wake = backlog.Never; !l.unburied && !expiring {
		return wake
	}
	s := l.shard
	l.unburied = false
	for _, j := range l.open {
		if expiring && j.Attempts > 0 && !j.busy() && !j.doomed() {
			if left := j.First + l.plan.Retry.MaxAge.Milliseconds() - l.clock(now); left > 0 {
				wake = min(wake, now+left)
			} else {
				j.Due = 0
				l.doom(j, tooOld(l.plan.Retry, l.progress.LastError))
			}
		}
		switch {
		case !j.doomed() || j.busy():
		case j.Due > now:
			l.unburied, wake = true, min(wake, j.Due)
		default:
			s.burials = append(s.burials, l.claim(j, j.reason))
		}
	}
	if len(s.burials) > 0 && !s.burying {
		s.burying = true
		s.helpers.Go(s.buryQueued)
	}
	return wake
}

func (l *lane) claim(j *job, reason string) burial {
	if reason == "" { // the text is not kept across a restart, or while the store is full
		reason = "given up: " + statusText(int(j.Status))
	}
	j.buried = true
	return burial{l, j, j.Entry, reason}
}

// buryQueued writes together the dead letters that have gathered during the last write.
func (s *shard) buryQueued() {
	for {
		s.mu.Lock()
		burials := s.burials
		s.burials = nil
		if s.burying = len(burials) > 0; !s.burying {
			s.mu.Unlock()
			s.quiet.raise()
			return
		}
		s.mu.Unlock()
		if err := s.bury(s.ctx, burials, false); err != nil && s.ctx.Err() == nil {
			s.engine.noisy.warn("dead letters could not be stored, and stay in the backlog", "bus", s.busName, "error", err)
		}
	}
}

var errDeadLettersFull = errors.New("the dead-letter store is full: redrive or delete dead letters, or raise --max-deadletters")

// bury settles the burials' jobs, or lets them wait for another try. With evicting they cannot wait: if there is
// no room for their dead letters, they are lost.
func (s *shard) bury(ctx context.Context, burials []burial, evicting bool) error {
	for len(burials) > 0 {
		letters, err := s.compose(ctx, burials)
		saved := 0
		if len(letters) > 0 {
			saved, err = s.dead.Save(ctx, letters)
		}
		s.settleBuried(burials[:saved])
		switch burials = burials[saved:]; {
		case unrecoverable(err):
			s.settleUnburied(burials[:1], "the log no longer has them")
			burials = burials[1:]
		case errors.Is(err, store.ErrFull) && evicting:
			s.settleUnburied(burials, "the log or the backlog is at its size limit, and the dead-letter store is full")
			return nil
		case err != nil:
			if errors.Is(err, store.ErrFull) && !errors.Is(err, store.ErrDiskFull) {
				err = errDeadLettersFull
			}
			s.postponeBurials(burials, err)
			return err
		}
	}
	return nil
}

// compose makes the dead letters of the first burials. Its error is about the one after those.
func (s *shard) compose(ctx context.Context, burials []burial) (letters []store.DeadLetter, err error) {
	if err := s.dead.Room(); err != nil {
		return nil, err
	}
	if !s.owner.valid() {
		return nil, errLeaseLapsed
	}
	size := 0
	for _, b := range burials[:min(len(burials), burialCount)] {
		item, err := s.log.item(ctx, b.entry.Pos)
		if err != nil {
			return letters, err
		}
		item.Event = detach(item.Event)
		letters = append(letters, store.DeadLetter{
			Subscription: b.lane.uid, Position: b.entry.Known(), Time: time.Now(), Attempts: int(b.entry.Attempts), Reason: b.reason, Item: item,
		})
		if size += item.Size(); size > burialBytes {
			break
		}
	}
	return letters, nil
}

// conclude applies what became of burials to each lane that still exists.
func (s *shard) conclude(burials []burial, apply func(l *lane, jobs []burial, now int64)) {
	byLane := map[*lane][]burial{}
	for _, b := range burials {
		byLane[b.lane] = append(byLane[b.lane], b)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := nowMillis()
	for l, its := range byLane {
		if !l.removed {
			apply(l, its, now)
			l.compact()
			l.pump(now)
		}
	}
}

func (s *shard) settleBuried(burials []burial) {
	s.conclude(burials, func(l *lane, its []burial, _ int64) {
		for _, b := range its {
			l.settle(b.job, &l.progress.DeadLettered)
		}
		s.counters.deadLettered.Add(uint64(len(its)))
		s.engine.noisy.warn("events became dead letters", "subscription", l.name(), "count", len(its),
			"position", its[0].entry.Known(), "attempts", its[0].entry.Attempts, "status", its[0].entry.Status)
	})
}

func (s *shard) settleUnburied(burials []burial, why string) {
	s.conclude(burials, func(l *lane, its []burial, now int64) {
		var loss resource.Loss
		for _, b := range its {
			loss = l.settleLost(b.job, loss)
		}
		l.lose(loss, why)
		l.noteError("events were lost: "+why, now)
	})
}

func (s *shard) postponeBurials(burials []burial, cause error) {
	s.conclude(burials, func(l *lane, its []burial, now int64) {
		pause := min(minBurialPause+int64(l.backlog()/10), maxBurialPause)
		for _, b := range its {
			switch j := b.job; {
			case j.doomed():
				l.postpone(j, now+pause, now)
			case j.Due > now && (j.Attempts == 0 || l.order == nil): // an eviction took it out of the wheel
				l.queues.Push(j.Entry, now)
				j.settled = true
			}
			b.job.buried = false
		}
		l.unburied = true
		l.noteError("a dead letter could not be stored: "+cause.Error(), now)
	})
}
