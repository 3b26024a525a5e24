package backlog

import (
	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
)

// chunkSize is how many entries a chunk holds. It trades the memory of each subscription's last, open chunk
// against one store write, and one header in memory, per chunk.
const chunkSize = 512

// A Chunk is a run of entries in one queue. It begins inline, with its bytes in memory and in the journal. Once
// it is sealed and stored, only its header stays, until its turn comes.
type Chunk struct {
	id           uint64 // orders the chunks of a queue
	lane         uint64
	wake         int64
	seq          uint64 // where it is stored; 0 while inline
	count, taken int    // the entries that remain are those from taken up to count
	low          resource.Position
	first, last  resource.Position // the range of the entries' Known positions

	data      []byte
	tail      resource.Position // of the last entry in data
	offset    int               // of the next entry to take
	previous  resource.Position // of the entry before that
	journaled int               // how much of data the journal has
	sealed    bool              // data no longer changes
	storing   bool
	dirty     bool
}

// A Ref names a stored chunk. The label is stored with it, because a power failure without syncing can make the
// store give the same sequence number to another.
type Ref struct{ Seq, Label uint64 }

// Ref returns where the chunk is stored.
func (c *Chunk) Ref() Ref { return Ref{c.seq, c.lane + c.id} }

// Load gives a chunk the bytes that were read from seq. Stale or repeated loads are ignored.
func (c *Chunk) Load(seq uint64, data []byte) error {
	if c.seq != seq || c.data != nil || c.empty() {
		return nil
	}
	entries, offset, err := readEntries(data, c.taken)
	if err == nil {
		_, _, err = readEntries(data, c.count)
	}
	if err != nil {
		return err
	}
	c.data, c.offset, c.previous = data, offset, 0
	if c.taken > 0 {
		c.previous = entries[c.taken-1].Pos
	}
	return nil
}

func (c *Chunk) empty() bool { return c.taken == c.count }

func (c *Chunk) mayHold(known resource.Position) bool { return c.first <= known && known <= c.last }

func (c *Chunk) add(e Entry) {
	if c.count == 0 {
		c.low, c.first, c.last = e.Pos, e.Known(), e.Known()
	}
	c.low, c.first, c.last = min(c.low, e.Pos), min(c.first, e.Known()), max(c.last, e.Known())
	c.data, c.tail = e.appendTo(c.data, c.tail), e.Pos
	c.count++
}

func (c *Chunk) takeFirst() Entry {
	r := codec.NewReader(c.data[c.offset:])
	e := readEntry(&r, c.previous)
	c.offset, c.previous = len(c.data)-r.Len(), e.Pos
	c.taken++
	return e
}

func (c *Chunk) takeLast() Entry {
	remaining := c.remaining()
	c.count--
	if !c.sealed {
		c.cutToCount()
	}
	return remaining[len(remaining)-1]
}

// cutToCount drops bytes beyond the last entry, so that more can be added.
func (c *Chunk) cutToCount() {
	entries, size, _ := readEntries(c.data, c.count)
	c.data, c.tail, c.journaled = c.data[:size], 0, min(c.journaled, size)
	if len(entries) > 0 {
		c.tail = entries[len(entries)-1].Pos
	}
}

// remaining needs the chunk's data, which Load has checked.
func (c *Chunk) remaining() []Entry {
	entries, _, _ := readEntries(c.data, c.count)
	return entries[c.taken:]
}

// A StoredChunk is a copy of a chunk's header, with which its entries can be read without the shard's lock.
type StoredChunk struct {
	Ref
	count, taken int
}

// Entries returns those that remained in the chunk, given its stored bytes.
func (c StoredChunk) Entries(data []byte) ([]Entry, error) {
	entries, _, err := readEntries(data, c.count)
	if err != nil {
		return nil, err
	}
	return entries[c.taken:], nil
}
