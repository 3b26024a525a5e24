package lane

import (
	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/resource"
)

// A Commit is what changed in a set since the last one: the checkpoint, and every match before it that has not ended.
// It counts whole or not at all, so the journal always holds a state that the set really was in.
type Commit struct {
	Data []byte

	// The rest takes effect once Data is in the journal.
	Marks backlog.Marks
	// Routed is the position before which no filter is needed any more.
	Routed resource.Position
	// Freed lists the stored chunks that may be deleted.
	Freed []backlog.Ref
	// Removed lists the lanes that were removed and may have dead letters.
	Removed []ID
}

// Changed reports whether there is anything to commit.
func (s *Set) Changed() bool { return len(s.unsaved) > 0 || s.chunksStored || s.marks != s.committed }

// Commit appends the changes to buffer. A snapshot carries everything, and replaces the commits before it. Commits
// must reach the journal in the order in which they were made.
func (s *Set) Commit(buffer []byte, snapshot bool) Commit {
	c := Commit{Data: backlog.AppendMarks(buffer, s.marks), Marks: s.marks, Routed: s.unmatched(), Freed: s.ledger.TakeFreed()}
	if snapshot {
		for _, seat := range s.seats {
			if l := seat.lane; l == nil {
				c.Data = seat.progress.AppendTo(c.Data, uint64(seat.id))
			} else if l.progress != (backlog.Progress{}) {
				l.touch()
				l.queues.Rewind()
			}
		}
	}
	var window []backlog.Entry
	var leases []backlog.Lease
	for _, l := range s.unsaved {
		l.unsaved = false
		if l.mode == removed {
			c.Data = backlog.AppendLaneGone(c.Data, uint64(l.ID()))
			if l.progress.Matched > 0 {
				c.Removed = append(c.Removed, l.ID())
			}
			continue
		}
		if l.Backlog() == 0 {
			l.noteIdle()
		}
		window = window[:0]
		for _, j := range l.window {
			window = append(window, j.journalEntry())
		}
		c.Data = backlog.AppendLane(c.Data, uint64(l.ID()), &l.progress, window)
		leases = l.appendLeases(leases[:0])
		c.Data = backlog.AppendLeases(c.Data, uint64(l.ID()), leases)
	}
	c.Data = s.ledger.AppendChanges(c.Data)
	s.unsaved, s.committed, s.chunksStored = nil, s.marks, false
	return c
}

// InlineBytes returns the size of the chunks that only memory and the journal hold.
func (s *Set) InlineBytes() int { return s.ledger.Inline() }

// HeaderBytes returns the memory that the chunks take even when they are stored.
func (s *Set) HeaderBytes() int { return s.ledger.Headers() }

// SealChunks readies even half-empty chunks for the store, to free memory.
func (s *Set) SealChunks() {
	for _, l := range s.busy {
		l.queues.Seal()
	}
}

// ChunksToStore returns up to limit chunks. The caller answers with ChunksStored before it asks again.
func (s *Set) ChunksToStore(limit int) backlog.Shipment { return s.ledger.Ship(limit) }

// ChunksStored records where the first chunks of a shipment went. The rest will be shipped again.
func (s *Set) ChunksStored(shipment backlog.Shipment, seqs []uint64) {
	s.ledger.Shipped(shipment, seqs)
	s.chunksStored = s.chunksStored || len(seqs) > 0
}
