package lane

import (
	"slices"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/resource"
)

// stallPause is the wait before a read that the store failed is tried again.
const stallPause = 500

// A read is one of the things that a lane needs from the store.
type read uint8

const (
	loadingChunk read = iota
	readingKeys
	readingEvents
	scanningLog
)

var readFailures = [...]string{
	loadingChunk:  "its backlog cannot be read",
	readingKeys:   "its events cannot be read",
	readingEvents: "its events cannot be read",
	scanningLog:   "the log cannot be read",
}

// A stall is a read that the store has failed. It lasts until a read of that kind succeeds, or is no longer needed.
type stall struct {
	read   read
	reason string
	// until is when the lane may send again.
	until int64
}

func (l *Lane) storeFailed(failed read, cause string, now int64) {
	l.stall = &stall{read: failed, reason: resource.Clip(readFailures[failed] + ": " + cause)}
	// The events that a scan has found already can still be delivered.
	if failed != scanningLog {
		l.stall.until = now + stallPause
	}
	l.NoteError(l.stall.reason, now)
}

func (l *Lane) recovered(reads ...read) {
	if l.stall != nil && slices.Contains(reads, l.stall.read) {
		l.stall = nil
	}
}

// A ChunkLoad asks for a stored part of a lane's backlog.
type ChunkLoad struct {
	Lane *Lane
	Ref  backlog.Ref

	chunk *backlog.Chunk
}

func (l *Lane) newChunkLoad(c *backlog.Chunk) *ChunkLoad {
	return &ChunkLoad{Lane: l, Ref: c.Ref(), chunk: c}
}

// Loaded gives the chunk its bytes. If they are damaged, it does and returns what Missing does.
func (c *ChunkLoad) Loaded(data []byte) Gap {
	err := c.chunk.Load(c.Ref.Seq, data)
	if err != nil {
		return c.Missing()
	}
	c.end()
	c.Lane.recovered(loadingChunk)
	return Gap{}
}

// A Gap is what a lane made of a missing chunk. It is zero if the chunk was used up meanwhile.
type Gap struct {
	// RedoFrom is where the lane reads the log again from, to rebuild its backlog.
	RedoFrom resource.Position
	// EarlierReplays is set if the backlog may have held matches of a replay before the last. The lane knows the range
	// of the last one only, and so cannot find those again.
	EarlierReplays bool
	// Lost is set instead while a replica of format 1 may take the lane over, which would not go on with that.
	Lost resource.Loss
}

// Missing is for a chunk that the store will never give.
func (c *ChunkLoad) Missing() Gap {
	l := c.Lane
	c.end()
	l.recovered(loadingChunk)
	switch {
	case l.mode == removed || c.chunk.Ref() != c.Ref:
		return Gap{}
	case l.set.format2:
		return Gap{RedoFrom: l.redo(), EarlierReplays: l.control.Replay.Number > 1}
	}
	loss := l.queues.Discard(c.chunk)
	l.progress.Lost = resource.JoinLosses(l.progress.Lost, loss)
	l.touch()
	return Gap{Lost: loss}
}

// Failed stalls the lane, which will ask again.
func (c *ChunkLoad) Failed(cause string, now int64) {
	c.end()
	c.Lane.storeFailed(loadingChunk, cause, now)
}

func (c *ChunkLoad) end() {
	if c.Lane.loading == c {
		c.Lane.loading = nil
	}
}

// A KeyRead asks for the order keys of the events at some positions.
type KeyRead struct {
	Positions []resource.Position

	lane *Lane
	jobs []*job
}

// requestKeys asks for the keys of the unlinked jobs.
func (l *Lane) requestKeys() {
	o := l.order
	if o == nil || o.unlinked == 0 || o.reading != nil {
		return
	}
	jobs := l.window[len(l.window)-o.unlinked:]
	if l.policy.OrderBy == OneOrder {
		for _, j := range jobs {
			o.link(j, 0)
		}
		return
	}
	o.reading = &KeyRead{Positions: make([]resource.Position, len(jobs)), lane: l, jobs: slices.Clone(jobs)}
	for i, j := range jobs {
		o.reading.Positions[i] = j.Pos
	}
	l.host.ReadKeys(o.reading)
}

// Done gives the keys of the first positions. If those are not all, cause says why, and the lane stalls. An event
// that is missing from the log may get any key, since its attempt will count the loss.
func (r *KeyRead) Done(keys []Key, cause string, now int64) {
	l, o := r.lane, r.lane.order
	// OrderBy may have changed meanwhile.
	if l.mode == removed || o == nil || o.reading != r {
		return
	}
	o.reading = nil
	for i, key := range keys {
		if r.jobs[i].state != leaving {
			o.link(r.jobs[i], key)
		}
	}
	if len(keys) < len(r.jobs) {
		l.storeFailed(readingKeys, cause, now)
	} else {
		l.recovered(readingKeys)
	}
}
