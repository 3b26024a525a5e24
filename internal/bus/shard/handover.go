package shard

import (
	"context"
	"errors"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/millis"
	"github.com/eventbus/eventbus/internal/store"
)

// HandOver makes Run wait for the attempts in flight, save, and return.
func (s *Shard) HandOver() { s.handoverAsked.Raise() }

// CutShort ends the attempts in flight, whose events will be sent again, and lets no more begin.
func (s *Shard) CutShort() { s.cutShort() }

// drain lets every attempt end by itself, so that none has to be repeated.
func (s *Shard) drain() {
	s.mu.Lock()
	s.set.BeginHandover(now())
	s.mu.Unlock()
	for alive := true; alive; alive = s.handoverMoved.Wait(s.ctx, millis.Duration(lane.QuickAnswer)) {
		s.mu.Lock()
		drained := s.set.AdvanceHandover()
		writing := s.deadLetters.writing && s.sending.Err() == nil
		done := drained && !writing
		if done {
			// A rejection that came now would begin another write.
			s.stopTakingWorkersLocked()
		}
		s.mu.Unlock()
		if done {
			return
		}
		s.pumpAll()
	}
}

// wakeHandoverLocked follows the end of anything that a handover waits for.
func (s *Shard) wakeHandoverLocked() {
	if s.set.HandoverCanAdvance() {
		s.handoverMoved.Raise()
	}
}

// holdHandoverLocked makes a handover wait until release is called, or the shard's attempts are cut short.
func (s *Shard) holdHandoverLocked() (release func()) {
	ended := s.set.HoldHandover()
	end := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		ended()
		s.wakeHandoverLocked()
	}
	stop := context.AfterFunc(s.sending, end)
	return func() {
		if stop() {
			end()
		}
	}
}

// clearDeliveredLetters comes before a handover, since the next owner will not know which letters are to go.
func (s *Shard) clearDeliveredLetters() {
	ctx, cancel := context.WithTimeout(s.sending, lastWriteTimeout)
	defer cancel()
	s.warn(s.ctx, messageLettersStay, s.dead.ClearDelivered(ctx))
}

// saveForHandover makes the last commit.
func (s *Shard) saveForHandover() error {
	ctx, cancel := context.WithTimeout(s.ctx, lastWriteTimeout)
	defer cancel()
	err := s.commit(ctx)
	for err != nil && !errors.Is(err, store.ErrConflict) && s.sending.Err() == nil && background.Sleep(ctx, background.RetryPause) {
		err = s.commit(ctx)
	}
	if err != nil {
		return err
	}
	s.SaveAttempts(ctx)
	// The next owner will not know of the lanes that were removed. What is left of their dead letters expires.
	s.warn(s.ctx, messageCleanup, s.deleteRemovedDeadLetters(ctx))
	return nil
}
