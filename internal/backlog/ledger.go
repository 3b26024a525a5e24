package backlog

// A Ledger tracks the chunks of all of a shard's queues: which have changed, which wait to be stored, and which
// stored ones are no longer needed. Its zero value is ready for use.
type Ledger struct {
	lastID uint64
	inline int
	// chunks counts those in all queues. Restore leaves it to Adopt.
	chunks int
	dirty  []*Chunk
	sealed []*Chunk
	freed  []Ref
}

// Inline returns the size of the chunks that only memory and the journal hold.
func (l *Ledger) Inline() int { return l.inline }

// headerSize is about the memory that a chunk takes besides its bytes.
const headerSize = 160

// Headers returns the memory that the chunks take even when they are stored.
func (l *Ledger) Headers() int { return l.chunks * headerSize }

// Adopt counts the chunks of queues that were restored.
func (l *Ledger) Adopt(q *Queues) {
	for range q.chunks() {
		l.chunks++
	}
}

func (l *Ledger) touch(c *Chunk) {
	if !c.dirty {
		c.dirty = true
		l.dirty = append(l.dirty, c)
	}
}

func (l *Ledger) seal(c *Chunk) {
	if !c.sealed {
		c.sealed = true
		l.sealed = append(l.sealed, c)
	}
}

// release gives up a chunk's bytes, wherever they are.
func (l *Ledger) release(c *Chunk) {
	if c.seq != 0 {
		l.freed = append(l.freed, c.Ref())
	} else {
		l.inline -= len(c.data)
	}
	*c = Chunk{id: c.id, lane: c.lane, wake: c.wake, dirty: c.dirty}
	l.touch(c)
}

// A Shipment is a set of sealed chunks on their way to the store.
type Shipment struct {
	Data   [][]byte
	Labels []uint64
	chunks []*Chunk
}

// Ship returns up to limit chunks to store. Its caller reports back with Shipped before it calls again.
func (l *Ledger) Ship(limit int) Shipment {
	var s Shipment
	for len(l.sealed) > 0 && len(s.chunks) < limit {
		c := l.sealed[0]
		l.sealed[0], l.sealed = nil, l.sealed[1:]
		if c.sealed && c.seq == 0 && !c.storing {
			c.storing = true
			s.chunks, s.Data, s.Labels = append(s.chunks, c), append(s.Data, c.data), append(s.Labels, c.Ref().Label)
		}
	}
	return s
}

// Shipped records where the first len(seqs) chunks of s were stored. The rest will be shipped again.
func (l *Ledger) Shipped(s Shipment, seqs []uint64) {
	for i, c := range s.chunks {
		switch stored := i < len(seqs); {
		case stored && c.storing:
			l.inline -= len(c.data)
			c.seq, c.data, c.journaled = seqs[i], nil, 0
			l.touch(c)
		case stored: // used up or rewritten meanwhile
			l.freed = append(l.freed, Ref{seqs[i], s.Labels[i]})
		case c.storing:
			l.sealed = append(l.sealed, c)
		}
		c.storing = false
	}
}

// TakeFreed returns the stored chunks that the changes so far have made needless. They may be deleted once those
// changes are in the journal.
func (l *Ledger) TakeFreed() []Ref {
	freed := l.freed
	l.freed = nil
	return freed
}
