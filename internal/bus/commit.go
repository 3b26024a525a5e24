package bus

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// A commit copies what changed in a shard to its journal: the checkpoint, and every match before it that is not
// settled yet. It is cut under the shard's lock and counts whole or not at all, so the journal always holds a state
// that the shard really was in. No delivery waits for it; after a crash, those since the last commit are repeated.
const (
	commitEvery = 200 * time.Millisecond
	// commitRate, in bytes a second, spaces out large commits, up to maxCommitPause.
	commitRate     = 4 << 20
	maxCommitPause = 2 * time.Second

	// A snapshot replaces the journal when the commits since the last one outweigh it by this much.
	snapshotSlack = 1 << 20
	// commitOverhead stands for the cost of a message, however small.
	commitOverhead = 256

	// Beyond sealInlineAbove even part-filled chunks go to the store. At maxInline the router waits.
	sealInlineAbove = 16 << 20
	maxInline       = 32 << 20
	shipChunks      = 1000

	saveAttemptsEvery = time.Second
)

// The committer is the part of a shard that only one commit at a time touches.
type committer struct {
	committing    sync.Mutex
	journal       *store.Journal
	staged        *staged // cut, but not known to be written
	saved         backlog.Marks
	routed        resource.Position // as of saved
	snapshotBytes int               // 0 before the first snapshot
	sinceSnapshot int
	lastBytes     int
}

// staged is what takes effect once a commit is written.
type staged struct {
	marks   backlog.Marks
	routed  resource.Position
	freed   []backlog.Ref
	removed []removal
}

func (s *shard) keepCommitting(ctx context.Context) {
	var attemptsSaved time.Time
	for pause := commitEvery; s.changed.wait(ctx, saveAttemptsEvery) && sleep(ctx, pause); {
		if time.Since(attemptsSaved) >= saveAttemptsEvery {
			s.saveAttempts(ctx)
			attemptsSaved = time.Now()
		}
		s.storeChunks(ctx)
		if err := s.commit(ctx); err != nil && ctx.Err() == nil {
			s.engine.noisy.warn("a shard's progress could not be saved", "bus", s.busName, "shard", s.id.Number, "error", err)
		}
		s.committing.Lock()
		pause = min(max(commitEvery, time.Duration(s.lastBytes)*time.Second/commitRate), maxCommitPause)
		s.committing.Unlock()
	}
}

func (s *shard) storeChunks(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ledger.Inline() > sealInlineAbove {
		for _, l := range s.lanes {
			l.queues.Seal()
		}
	}
	for more := true; more; {
		shipment := s.ledger.Ship(shipChunks)
		if len(shipment.Data) == 0 {
			s.full = false
			return
		}
		s.mu.Unlock()
		seqs, err := s.engine.store.SaveChunks(ctx, s.id, shipment.Labels, shipment.Data)
		s.mu.Lock()
		s.ledger.Shipped(shipment, seqs)
		s.stale = s.stale || len(seqs) > 0
		if s.full = errors.Is(err, store.ErrFull); s.full {
			s.trimNow.raise()
		}
		more = err == nil && len(seqs) == shipChunks
	}
}

var errLeaseLapsed = errors.New("this replica's lease has run out")

func (s *shard) commit(ctx context.Context) error {
	s.committing.Lock()
	defer s.committing.Unlock()
	if err := s.flush(ctx); err != nil {
		return err
	}
	snapshot := s.snapshotBytes == 0 || s.sinceSnapshot > 2*s.snapshotBytes+snapshotSlack
	var data []byte
	if data, s.staged = s.cutCommit(snapshot); s.staged == nil {
		return nil
	}
	s.lastBytes, s.sinceSnapshot = len(data), s.sinceSnapshot+len(data)+commitOverhead
	if snapshot {
		s.snapshotBytes, s.sinceSnapshot = len(data), 0
	}
	s.journal.Stage(data, snapshot)
	return s.flush(ctx)
}

func (s *shard) flush(ctx context.Context) error {
	if s.staged == nil {
		return nil
	}
	if !s.owner.valid() {
		return errLeaseLapsed
	}
	if err := s.journal.Flush(ctx); err != nil {
		if errors.Is(err, store.ErrConflict) {
			s.abandon(errNotOwner)
		}
		return err
	}
	s.saved, s.routed = s.staged.marks, s.staged.routed
	s.discard(s.staged.freed, s.staged.removed)
	s.staged = nil
	return nil
}

// cutCommit returns nothing if nothing has changed.
func (s *shard) cutCommit(snapshot bool) ([]byte, *staged) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.stale && s.marks == s.saved {
		return nil, nil
	}
	if snapshot {
		for _, l := range s.lanes {
			if l.progress != (backlog.Progress{}) {
				l.touch()
				l.queues.Rewind()
			}
		}
	}
	data := backlog.AppendMarks(make([]byte, 0, s.lastBytes+64), s.marks)
	var open []backlog.Entry
	for _, l := range s.dirty {
		if l.dirty = false; l.removed {
			data = backlog.AppendLaneGone(data, uint64(l.uid))
			continue
		}
		open = open[:0]
		for _, j := range l.open {
			open = append(open, j.Entry)
		}
		data = backlog.AppendLane(data, uint64(l.uid), &l.progress, open)
	}
	cut := &staged{marks: s.marks, routed: s.unscanned(false), freed: s.ledger.TakeFreed(), removed: s.removed}
	s.dirty, s.removed, s.stale = nil, nil, false
	return s.ledger.AppendChanges(data), cut
}

// touch marks the lane for the next commit.
func (l *lane) touch() {
	if s := l.shard; !l.dirty {
		l.dirty, s.dirty, s.stale = true, append(s.dirty, l), true
		s.changed.raise()
	}
}

func (s *shard) saveAttempts(ctx context.Context) {
	s.savingAttempts.Lock() // whoever asks for a flush must also see the one under way
	defer s.savingAttempts.Unlock()
	s.mu.Lock()
	pages := s.attempts
	s.attempts = store.AttemptPages{}
	s.mu.Unlock()
	_ = s.engine.store.SaveAttempts(context.WithoutCancel(ctx), s.id, pages) // a gap in the attempt log loses no event
}
