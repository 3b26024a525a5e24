package shard

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// No delivery waits for a commit. After a crash, those since the last one are repeated.
const (
	commitEvery = 200 * time.Millisecond
	// commitRate, in bytes a second, spaces out large commits, up to maxCommitPause.
	commitRate     = 4 << 20
	maxCommitPause = 2 * time.Second

	// A snapshot replaces the journal when the commits since the last one outweigh it by this much.
	snapshotSlack = 1 << 20
	// commitOverhead stands for the cost of a message, however small.
	commitOverhead = 256
	// maxCommitGuess bounds the room that a commit is given for being like the last, which may have been a snapshot.
	maxCommitGuess = 1 << 20

	chunksPerWrite = 1000

	saveAttemptsEvery = time.Second
)

var (
	errLeaseLapsed = errors.New("this replica's lease has run out")
	errFenced      = errors.New("the shard has another owner")
)

// A committer is the part of a shard that one commit at a time works on. Its mu guards the rest, and is held during
// the write.
type committer struct {
	mu      sync.Mutex
	journal *store.Journal
	// staged is a commit that is not known to be written. It goes before any other.
	staged *lane.Commit

	// These are the marks of the last commit that was written. routed is 0 before this owner's first.
	floor  uint64
	routed resource.Position

	// These are sizes in bytes. snapshot is 0 while the journal has none that is sound.
	snapshot, sinceSnapshot, last int
}

// continueAfter takes over a sound history, so that a new owner need not begin with a snapshot of every lane.
func (c *committer) continueAfter(commits [][]byte) {
	for i, commit := range commits {
		if i == 0 {
			c.snapshot = len(commit)
		} else {
			c.sinceSnapshot += len(commit) + commitOverhead
		}
	}
}

func (c *committer) pause() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return min(max(commitEvery, time.Duration(c.last)*time.Second/commitRate), maxCommitPause)
}

func (c *committer) marks() (floor uint64, routed resource.Position) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.floor, c.routed
}

func (s *Shard) keepCommitting(ctx context.Context) {
	var attemptsSaved time.Time
	for s.changed.Wait(ctx, saveAttemptsEvery) && background.Sleep(ctx, s.committer.pause()) {
		if time.Since(attemptsSaved) >= saveAttemptsEvery {
			s.SaveAttempts(ctx)
			attemptsSaved = time.Now()
		}
		s.warn(ctx, "a part of the backlog could not be stored, and stays in memory", s.storeChunks(ctx))
		s.warn(ctx, "a shard's progress could not be saved", s.commit(ctx))
	}
}

// storeChunks moves the chunks that are full from memory to the store.
func (s *Shard) storeChunks(ctx context.Context) error {
	s.mu.Lock()
	if s.overInlineShareLocked(sealShare) {
		s.set.SealChunks()
	}
	s.mu.Unlock()
	for {
		s.mu.Lock()
		shipment := s.set.ChunksToStore(chunksPerWrite)
		s.mu.Unlock()

		seqs, err := s.config.Store.SaveChunks(ctx, s.config.ID, shipment.Labels, shipment.Data)
		full := errors.Is(err, store.ErrFull)

		s.mu.Lock()
		s.set.ChunksStored(shipment, seqs)
		s.backlog.storeFull = full
		pressed := s.backlogNeedsRoomLocked()
		s.mu.Unlock()
		if pressed {
			s.trimNow.Raise()
		}
		if err != nil || len(seqs) < chunksPerWrite {
			return err
		}
	}
}

// commit copies what has changed to the journal.
func (s *Shard) commit(ctx context.Context) error {
	c := &s.committer
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := s.writeStaged(ctx); err != nil {
		return err
	}
	snapshot := c.snapshot == 0 || c.sinceSnapshot > 2*c.snapshot+snapshotSlack
	expected := min(c.last, maxCommitGuess) + commitOverhead
	if snapshot {
		expected += c.snapshot
	}
	s.mu.Lock()
	s.followFormatLocked()
	if s.set.Changed() {
		c.staged = new(s.set.Commit(make([]byte, 0, expected), snapshot))
	}
	s.set.Rest(now())
	s.mu.Unlock()
	if c.staged == nil {
		return nil
	}
	c.last = len(c.staged.Data)
	c.sinceSnapshot += c.last + commitOverhead
	if snapshot {
		c.snapshot, c.sinceSnapshot = c.last, 0
	}
	c.journal.Stage(c.staged.Data, snapshot)
	// The journal has its own copy, and a snapshot can be large.
	c.staged.Data = nil
	return s.writeStaged(ctx)
}

// writeStaged needs the committer's lock.
func (s *Shard) writeStaged(ctx context.Context) error {
	c := &s.committer
	if c.staged == nil {
		return nil
	}
	if !s.config.Lease.Valid() {
		return errLeaseLapsed
	}
	err := c.journal.Flush(ctx)
	if errors.Is(err, store.ErrConflict) {
		s.abandon(errFenced)
	}
	if err != nil {
		return err
	}
	c.floor, c.routed = c.staged.Marks.Floor, c.staged.Routed
	s.addGarbage(c.staged.Freed, c.staged.Removed)
	c.staged = nil
	return nil
}
