package shard

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/eventbus/eventbus/internal/bus/deadletters"
	"github.com/eventbus/eventbus/internal/bus/dispatch"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/bus/sysevents"
	"github.com/eventbus/eventbus/internal/store"
)

// DeadLetters returns the shard's dead letters.
func (s *Shard) DeadLetters() *deadletters.Box { return s.dead }

// A deadLetterQueue gathers the dead letters of all lanes during one write, for the next. Their jobs stay in the lanes'
// windows, which bounds it.
type deadLetterQueue struct {
	letters []lane.DeadLetter
	// writing is set while a goroutine empties the queue.
	writing bool
}

// An urgency says what becomes of dead letters for which the store has no room.
type urgency uint8

const (
	canWait    urgency = iota // They stay in the backlog.
	cannotWait                // They are lost, because their events are being evicted.
)

func (h *laneHost) WriteDeadLetters(letters []lane.DeadLetter) {
	s := h.shard
	s.deadLetters.letters = append(s.deadLetters.letters, letters...)
	if !s.deadLetters.writing {
		s.deadLetters.writing = true
		s.helpers.Go(s.writeQueuedDeadLetters)
	}
}

// writeQueuedDeadLetters looks at the queue after every slice, so that no lane waits for all the letters of another.
func (s *Shard) writeQueuedDeadLetters() {
	var w deadLetterWrite
	for {
		s.mu.Lock()
		w.add(s.deadLetters.letters)
		// What is stored for a lane that was removed has been deleted already, or is about to be.
		w.waiting = slices.DeleteFunc(w.waiting, func(its *laneLetters) bool { return its.letters[0].Lane.Removed() })
		more := len(w.waiting) > 0
		s.deadLetters = deadLetterQueue{writing: more}
		s.mu.Unlock()
		if !more {
			s.handoverMoved.Raise()
			return
		}
		s.warn(s.ctx, "dead letters could not be stored, and stay in the backlog", s.writeSlice(s.ctx, &w, canWait))
	}
}

// writeDeadLetters returns once the lanes have been told what became of every one of the letters.
func (s *Shard) writeDeadLetters(ctx context.Context, letters []lane.DeadLetter, urgency urgency) (err error) {
	var w deadLetterWrite
	w.add(letters)
	for len(w.waiting) > 0 {
		err = cmp.Or(err, s.writeSlice(ctx, &w, urgency))
	}
	return err
}

// A deadLetterWrite is the letters that lanes wait for an answer about.
type deadLetterWrite struct {
	// waiting has those lanes first whose turn it is.
	waiting []*laneLetters
	byLane  map[*lane.Lane]*laneLetters
}

// laneLetters are one lane's letters, as the lane and as the store know them.
type laneLetters struct {
	letters []lane.DeadLetter
	request deadletters.Request
}

func (w *deadLetterWrite) add(letters []lane.DeadLetter) {
	if w.byLane == nil {
		w.byLane = map[*lane.Lane]*laneLetters{}
	}
	for run := range runsByLane(letters) {
		its := w.byLane[run[0].Lane]
		if its == nil {
			its = &laneLetters{letters: run, request: deadletters.Request{Subscription: store.ID(run[0].Lane.ID())}}
			w.byLane[run[0].Lane], w.waiting = its, append(w.waiting, its)
		} else {
			its.letters = append(its.letters, run...)
		}
		its.request.Letters = slices.Grow(its.request.Letters, len(run))
		for _, letter := range run {
			its.request.Letters = append(its.request.Letters, letterToStore(letter))
		}
	}
}

// runsByLane yields the stretches of letters that are of one lane. Appending to one copies it.
func runsByLane(letters []lane.DeadLetter) iter.Seq[[]lane.DeadLetter] {
	return func(yield func([]lane.DeadLetter) bool) {
		for len(letters) > 0 {
			n := 1
			for n < len(letters) && letters[n].Lane == letters[0].Lane {
				n++
			}
			if !yield(letters[:n:n]) {
				return
			}
			letters = letters[n:]
		}
	}
}

func letterToStore(letter lane.DeadLetter) deadletters.Letter {
	e, reason := letter.Entry, letter.Reason
	switch {
	case reason != "":
	case e.Status == 0:
		reason = "given up after a failed attempt"
	default:
		reason = "given up: " + dispatch.StatusText(int(e.Status))
	}
	return deadletters.Letter{At: e.Pos, Known: e.Known(), Attempts: int(e.Attempts), Reason: reason}
}

// writeSlice stores some of the letters, and answers the lanes for those and for any that cannot be stored. It returns
// why some were handed back.
func (s *Shard) writeSlice(ctx context.Context, w *deadLetterWrite, urgency urgency) (failure error) {
	form, requests := deadletters.Single, make([]deadletters.Request, len(w.waiting))
	if urgency == cannotWait {
		form = deadletters.Listed
	}
	for i, its := range w.waiting {
		requests[i] = its.request
		requests[i].Count = func(done int, missing []int) { s.deadLettersDone(its.letters[:done], missing) }
	}
	var passedOver, served []*laneLetters
	for i, result := range s.dead.Write(ctx, requests, form) {
		its := w.waiting[i]
		l, rest := its.letters[0].Lane, its.letters[result.Done:]
		its.letters, its.request.Letters = rest, its.request.Letters[result.Done:]
		switch {
		case len(rest) == 0 || result.Err != nil:
			failure = cmp.Or(failure, s.deadLettersFailed(rest, result.Err, urgency))
			delete(w.byLane, l)
		case result.Done == 0:
			passedOver = append(passedOver, its)
		default:
			served = append(served, its)
		}
	}
	w.waiting = append(passedOver, served...)
	return failure
}

// deadLettersDone tells the lanes that their letters are stored, except those at the missing indexes, whose events the log
// has lost.
func (s *Shard) deadLettersDone(letters []lane.DeadLetter, missing []int) {
	var lost []lane.DeadLetter
	if len(missing) > 0 {
		all := letters
		letters = nil
		for i, letter := range all {
			if _, isMissing := slices.BinarySearch(missing, i); isMissing {
				lost = append(lost, letter)
			} else {
				letters = append(letters, letter)
			}
		}
	}
	s.deadLettersLost(lost, whyNotInLog)
	s.answerLanes(letters, func(h *laneHost, its []lane.DeadLetter, _ int64) {
		h.lane().DeadLettersStored(its)
		first := its[0].Entry
		s.config.Counters.DeadLettered.Add(uint64(len(its)))
		s.config.Logger.WarnLimited("events became dead letters", "subscription", h.nameLocked(), "count", len(its),
			"position", first.Known(), "attempts", first.Attempts, "status", first.Status)
		h.noteLocked(sysevents.SubscriptionDeadLettered, uint64(len(its)), letterToStore(its[len(its)-1]).Reason)
	})
}

// deadLettersFailed tells the lanes that their letters were not stored. It returns err if they stay in the backlog, and nil
// if they are lost.
func (s *Shard) deadLettersFailed(letters []lane.DeadLetter, err error, urgency urgency) error {
	if errors.Is(err, store.ErrFull) && urgency == cannotWait {
		cause := "the dead-letter store is full"
		if errors.Is(err, store.ErrServerFull) {
			cause = err.Error()
		}
		s.deadLettersLost(letters, "the log or the backlog is at its size limit, and "+cause)
		return nil
	}
	s.answerLanes(letters, func(h *laneHost, its []lane.DeadLetter, now int64) {
		h.lane().DeadLettersRefused(its, err.Error(), now)
	})
	return err
}

func (s *Shard) deadLettersLost(letters []lane.DeadLetter, why string) {
	s.answerLanes(letters, func(h *laneHost, its []lane.DeadLetter, now int64) {
		h.reportLossLocked(h.lane().DeadLettersLost(its, why, now), why)
	})
}

// answerLanes calls answer, under the lock, for each lane that has some of the letters and still exists. It lets go of
// the lock between lanes.
func (s *Shard) answerLanes(letters []lane.DeadLetter, answer func(h *laneHost, its []lane.DeadLetter, now int64)) {
	byLane := map[*lane.Lane][]lane.DeadLetter{}
	for run := range runsByLane(letters) {
		l := run[0].Lane
		if earlier := byLane[l]; earlier != nil {
			run = append(earlier, run...)
		}
		byLane[l] = run
	}
	for l, its := range byLane {
		s.mu.Lock()
		if h, now := s.hostOfLocked(l), now(); h != nil {
			answer(h, its, now)
			s.pumpLocked(l, now)
		}
		s.mu.Unlock()
	}
}
