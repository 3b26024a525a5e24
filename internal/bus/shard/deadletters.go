package shard

import (
	"context"
	"errors"
	"time"

	"github.com/eventbus/eventbus/internal/bus/dispatch"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/store"
)

// One write of dead letters holds at most so many, and about so much.
const (
	maxDeadLettersPerWrite     = 1000
	maxDeadLetterBytesPerWrite = 4 << 20
)

var errDeadLettersFull = errors.New("the dead-letter store is full: redrive or delete dead letters, or raise --max-deadletters")

// DeadLetterConfig is what a shard needs for its dead letters.
type DeadLetterConfig struct{}

type deadLetterStore = store.DeadLetters

func openDeadLetters(config Config) deadLetterStore { return config.Store.DeadLetters(config.ID) }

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

func (s *Shard) writeQueuedDeadLetters() {
	for {
		s.mu.Lock()
		letters := s.deadLetters.letters
		s.deadLetters = deadLetterQueue{writing: len(letters) > 0}
		s.mu.Unlock()
		if len(letters) == 0 {
			s.handoverMoved.Raise()
			return
		}
		s.warn(s.ctx, "dead letters could not be stored, and stay in the backlog", s.writeDeadLetters(s.ctx, letters, canWait))
	}
}

// writeDeadLetters answers the lanes for every one of the letters.
func (s *Shard) writeDeadLetters(ctx context.Context, letters []lane.DeadLetter, urgency urgency) error {
	for len(letters) > 0 {
		records, err := s.deadLetterRecords(ctx, letters)
		saved := 0
		if len(records) > 0 {
			saved, err = s.dead.Save(ctx, records)
		}
		s.deadLettersStored(letters[:saved])
		letters = letters[saved:]
		switch {
		case len(records) == 0 && eventlog.IsMissing(err):
			s.deadLettersLost(letters[:1], "the log no longer has them")
			letters = letters[1:]
		case errors.Is(err, store.ErrFull) && urgency == cannotWait:
			s.deadLettersLost(letters, "the log or the backlog is at its size limit, and the dead-letter store is full")
			return nil
		case err != nil:
			if errors.Is(err, store.ErrFull) && !errors.Is(err, store.ErrDiskFull) {
				err = errDeadLettersFull
			}
			s.answerLanes(letters, func(h *laneHost, its []lane.DeadLetter, now int64) {
				h.lane.DeadLettersRefused(its, err.Error(), now)
			})
			return err
		}
	}
	return nil
}

// deadLetterRecords makes what is stored for the first of the letters. Its error is about the one after those.
func (s *Shard) deadLetterRecords(ctx context.Context, letters []lane.DeadLetter) (records []store.DeadLetter, err error) {
	if err := s.dead.Room(); err != nil {
		return nil, err
	}
	if !s.config.Lease.Valid() {
		return nil, errLeaseLapsed
	}
	size := 0
	for _, letter := range letters[:min(len(letters), maxDeadLettersPerWrite)] {
		item, err := s.config.Log.Item(ctx, letter.Entry.Pos)
		if err != nil {
			return records, err
		}
		item.Event = eventlog.Detach(item.Event)
		reason := letter.Reason
		if reason == "" {
			reason = "given up: " + dispatch.StatusText(int(letter.Entry.Status))
		}
		records = append(records, store.DeadLetter{
			Subscription: store.ID(letter.Lane.ID()), Position: letter.Entry.Known(), Time: time.Now(),
			Attempts: int(letter.Entry.Attempts), Reason: reason, Item: item,
		})
		size += item.Size()
		if size > maxDeadLetterBytesPerWrite {
			break
		}
	}
	return records, nil
}

func (s *Shard) deadLettersStored(letters []lane.DeadLetter) {
	s.answerLanes(letters, func(h *laneHost, its []lane.DeadLetter, _ int64) {
		h.lane.DeadLettersStored(its)
		first := its[0].Entry
		s.config.Counters.DeadLettered.Add(uint64(len(its)))
		s.config.Logger.WarnLimited("events became dead letters", "subscription", h.nameLocked(), "count", len(its),
			"position", first.Known(), "attempts", first.Attempts, "status", first.Status)
	})
}

func (s *Shard) deadLettersLost(letters []lane.DeadLetter, why string) {
	s.answerLanes(letters, func(h *laneHost, its []lane.DeadLetter, now int64) {
		h.reportLossLocked(h.lane.DeadLettersLost(its, why, now), why)
	})
}

// answerLanes calls answer, under the lock, for each lane that has some of the letters and still exists.
func (s *Shard) answerLanes(letters []lane.DeadLetter, answer func(h *laneHost, its []lane.DeadLetter, now int64)) {
	byLane := map[store.ID][]lane.DeadLetter{}
	for _, letter := range letters {
		uid := store.ID(letter.Lane.ID())
		byLane[uid] = append(byLane[uid], letter)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := now()
	for uid, its := range byLane {
		if h := s.hosts[uid]; h != nil {
			answer(h, its, now)
			s.pumpLocked(h.lane, now)
		}
	}
}
