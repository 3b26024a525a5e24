package backlog

import (
	"cmp"
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/eventbus/eventbus/internal/resource"
)

const (
	// Never is later than any time.
	Never = math.MaxInt64

	// ready is the wake time of the queue whose entries wait for nothing but their turn.
	ready = 0

	// hastened is the wake time of the queue that Hasten makes. It has always passed.
	hastened = 1

	// Resolution is how late, in milliseconds, a waiting entry may come up.
	Resolution = 4

	// refileLimit bounds the work of one call, which runs under the shard's lock.
	refileLimit = 2 * chunkSize
)

// Queues is one subscription's backlog: a FIFO queue of entries that are ready, and a timing wheel of those that
// are not. The wheel's buckets are queues too. The farther off an entry is, the coarser its bucket, and it moves
// to a finer one when that wakes; so a few dozen buckets hold any number of entries with any due times.
//
// A method that needs a chunk whose bytes are in the store returns that chunk. Load it and call again.
type Queues struct {
	ledger *Ledger
	lane   uint64
	queues []queue // by wake time; none is empty
	size   int
	// hastenedAfter spares retries that first failed before it. A restart forgets it, and spares none.
	hastenedAfter int64
	// expedited has the retries that are to come up before their time. A restart forgets it, and they wait again.
	expedited map[resource.Position]bool
}

type queue struct {
	wake   int64
	chunks []*Chunk
}

// NewQueues returns the empty backlog of a lane.
func (l *Ledger) NewQueues(lane uint64) Queues { return Queues{ledger: l, lane: lane} }

// Len returns the number of entries.
func (q *Queues) Len() int { return q.size }

// HasReady reports whether any entry waits only for its turn.
func (q *Queues) HasReady() bool { return len(q.queues) > 0 && q.queues[0].wake == ready }

// NextWake returns when TakeDue is next worth calling.
func (q *Queues) NextWake() int64 {
	if i := q.firstTimed(); i < len(q.queues) {
		return q.queues[i].wake
	}
	return Never
}

func (q *Queues) firstTimed() int {
	if q.HasReady() {
		return 1
	}
	return 0
}

// Push adds an entry behind all that are ready, or to the wheel if it has a due time.
func (q *Queues) Push(e Entry, now int64) {
	wake := wakeFor(e.Due, now)
	to := q.queue(wake)
	if n := len(to.chunks); n == 0 || to.chunks[n-1].sealed {
		q.ledger.lastID++
		q.ledger.chunks++
		to.chunks = append(to.chunks, &Chunk{id: q.ledger.lastID, lane: q.lane, wake: wake})
	}
	q.add(to.chunks[len(to.chunks)-1], e)
	q.size++
}

func wakeFor(due, now int64) int64 {
	wait := due - now
	switch {
	case due == 0:
		return ready
	case wait <= 8*Resolution:
		return (max(due, now) + Resolution - 1) / Resolution * Resolution
	}
	width := int64(1) << (bits.Len64(uint64(wait)) - 2) // between a quarter and half of the wait
	return due &^ (width - 1)
}

func (q *Queues) queue(wake int64) *queue {
	i, found := slices.BinarySearchFunc(q.queues, wake, func(u queue, wake int64) int { return cmp.Compare(u.wake, wake) })
	if !found {
		q.queues = slices.Insert(q.queues, i, queue{wake: wake})
	}
	return &q.queues[i]
}

func (q *Queues) add(c *Chunk, e Entry) {
	before := len(c.data)
	c.add(e)
	q.ledger.inline += len(c.data) - before
	q.ledger.touch(c)
	if c.count == chunkSize {
		q.ledger.seal(c)
	}
}

// TakeReady removes the oldest ready entry.
func (q *Queues) TakeReady() (e Entry, ok bool, load *Chunk) {
	if !q.HasReady() {
		return Entry{}, false, nil
	}
	return q.take(0, 0, (*Chunk).takeFirst)
}

// TakeNewest removes the newest ready entry.
func (q *Queues) TakeNewest() (e Entry, ok bool, load *Chunk) {
	if !q.HasReady() {
		return Entry{}, false, nil
	}
	return q.take(0, len(q.queues[0].chunks)-1, (*Chunk).takeLast)
}

// TakeDue removes an entry whose time has come. It may give up early; NextWake then says so.
func (q *Queues) TakeDue(now int64) (e Entry, ok bool, load *Chunk) {
	for i := 0; i < refileLimit && q.NextWake() <= now; i++ {
		from := q.queues[q.firstTimed()].wake
		if e, ok, load = q.take(q.firstTimed(), 0, (*Chunk).takeFirst); from == hastened && e.FailedAfter(q.hastenedAfter) {
			e.Due = 0
		}
		if q.expedited[e.Known()] && e.Attempts > 0 {
			delete(q.expedited, e.Known())
			e.Due = 0
		}
		if !ok || e.Due <= now {
			return e, ok, load
		}
		q.Push(e, now)
	}
	if q.NextWake() > now {
		q.expedited = nil
	}
	return Entry{}, false, nil
}

// Hasten makes the retries due that first failed after the given time. Delayed entries keep theirs.
func (q *Queues) Hasten(after int64) {
	if q.NextWake() != hastened || after < q.hastenedAfter {
		q.hastenedAfter = after
	}
	first, all := q.firstTimed(), queue{wake: hastened}
	for _, timed := range q.queues[first:] {
		for _, c := range timed.chunks {
			c.wake, all.chunks = hastened, append(all.chunks, c)
			q.ledger.touch(c)
		}
	}
	if len(all.chunks) > 0 {
		q.queues = append(slices.Delete(q.queues, first, len(q.queues)), all)
	}
}

// Expedite makes the retry due of the event that users know by p. It wakes the chunks that may hold that, whose other
// entries then find their places in the wheel again.
func (q *Queues) Expedite(p resource.Position, now int64) {
	var woken []*Chunk
	for i := range q.queues {
		if from := &q.queues[i]; from.wake > now {
			from.chunks = slices.DeleteFunc(from.chunks, func(c *Chunk) bool {
				if c.mayHold(p) {
					woken = append(woken, c)
				}
				return c.mayHold(p)
			})
		}
	}
	q.queues = slices.DeleteFunc(q.queues, func(u queue) bool { return len(u.chunks) == 0 })
	for _, c := range woken {
		to := q.queue(now)
		c.wake, to.chunks = now, append(to.chunks, c)
		q.ledger.touch(c)
	}
	if q.expedited == nil {
		q.expedited = map[resource.Position]bool{}
	}
	q.expedited[p] = true
}

func (q *Queues) take(queue, chunk int, take func(*Chunk) Entry) (Entry, bool, *Chunk) {
	c := q.queues[queue].chunks[chunk]
	if c.data == nil {
		return Entry{}, false, c
	}
	before := len(c.data)
	e := take(c)
	q.ledger.inline -= before - len(c.data)
	q.ledger.touch(c)
	q.size--
	if c.empty() {
		q.remove(queue, chunk)
	}
	return e, true, nil
}

func (q *Queues) remove(queue, chunk int) {
	from := &q.queues[queue]
	q.ledger.release(from.chunks[chunk])
	q.ledger.chunks--
	if chunk == 0 { // the usual case, and the list can be long
		from.chunks[0], from.chunks = nil, from.chunks[1:]
	} else {
		from.chunks = slices.Delete(from.chunks, chunk, chunk+1)
	}
	if len(from.chunks) == 0 {
		q.queues = slices.Delete(q.queues, queue, queue+1)
	}
}

// StoredBelow returns the chunk that TakeBelow would ask for, if any.
func (q *Queues) StoredBelow(cut resource.Position) *Chunk {
	if i, j := q.firstBelow(cut); i >= 0 && q.queues[i].chunks[j].data == nil {
		return q.queues[i].chunks[j]
	}
	return nil
}

// firstBelow looks in the wheel first, so that all lanes come to the same delayed events at about the same time. It
// returns -1 if no chunk may have an entry before cut.
func (q *Queues) firstBelow(cut resource.Position) (queue, chunk int) {
	for i, from := range slices.Backward(q.queues) {
		if j := slices.IndexFunc(from.chunks, func(c *Chunk) bool { return c.low < cut }); j >= 0 {
			return i, j
		}
	}
	return -1, -1
}

// TakeBelow removes the entries that lie before cut from one chunk that may have any, and in each queue from the
// first such. more is false when there is none.
func (q *Queues) TakeBelow(cut resource.Position) (taken []Entry, more bool, load *Chunk) {
	i, j := q.firstBelow(cut)
	if i < 0 {
		return nil, false, nil
	}
	chunks := q.queues[i].chunks
	c := chunks[j]
	if c.data == nil {
		return nil, true, c
	}
	entries := c.remaining()
	q.ledger.release(c)
	taken = entries[:0]
	for _, e := range entries {
		if e.Pos < cut {
			taken = append(taken, e)
		} else {
			q.add(c, e)
		}
	}
	q.size -= len(taken)
	if c.empty() {
		q.remove(i, j)
	} else if j < len(chunks)-1 {
		q.ledger.seal(c)
	}
	return taken, true, nil
}

// After returns a position, at most limit, that about count entries lie before. It counts whole chunks.
func (q *Queues) After(count int, limit resource.Position) resource.Position {
	var previous resource.Position
	for _, c := range slices.SortedFunc(q.chunks(), func(a, b *Chunk) int { return cmp.Compare(a.low, b.low) }) {
		if count <= 0 && c.low > previous {
			return min(c.low, limit)
		}
		count, previous = count-(c.count-c.taken), c.low
	}
	return limit
}

// Discard removes a chunk that cannot be loaded, and returns what was lost with it.
func (q *Queues) Discard(c *Chunk) resource.Loss {
	for i, from := range q.queues {
		if j := slices.Index(from.chunks, c); j >= 0 {
			loss := resource.Loss{Count: uint64(c.count - c.taken), From: c.first, To: c.last}
			q.size -= c.count - c.taken
			q.remove(i, j)
			return loss
		}
	}
	return resource.Loss{}
}

// Clear removes everything.
func (q *Queues) Clear() {
	for c := range q.chunks() {
		q.ledger.release(c)
		q.ledger.chunks--
	}
	q.queues, q.size = nil, 0
}

// Seal readies even half-empty chunks for the store, to free memory.
func (q *Queues) Seal() {
	for c := range q.chunks() {
		q.ledger.seal(c)
	}
}

// Lowest returns a position that no entry lies before, which is at most limit.
func (q *Queues) Lowest(limit resource.Position) resource.Position {
	for c := range q.chunks() {
		limit = min(limit, c.low)
	}
	return limit
}

// Find returns the entries in memory for the event that users know by p, and the stored chunks that may hold more.
func (q *Queues) Find(p resource.Position) (found []Entry, stored []StoredChunk) {
	for c := range q.chunks() {
		switch {
		case !c.mayHold(p):
		case c.data == nil:
			stored = append(stored, StoredChunk{Ref: c.Ref(), count: c.count, taken: c.taken})
		default:
			found = append(found, slices.DeleteFunc(c.remaining(), func(e Entry) bool { return e.Known() != p })...)
		}
	}
	return found, stored
}

// A Stretch is adjacent entries of the queues. They are either in memory, or those of a stored chunk.
type Stretch struct {
	Entries []Entry
	Stored  *StoredChunk
}

// Stretches returns up to limit entries after the first skip: the ready ones in their order, and then those of the
// wheel, the nearest bucket first.
func (q *Queues) Stretches(skip, limit int) (stretches []Stretch) {
	for c := range q.chunks() {
		size := c.count - c.taken
		n := min(size-skip, limit)
		switch {
		case limit <= 0:
			return stretches
		case n <= 0:
			skip -= size
			continue
		case c.data == nil:
			stretches = append(stretches, Stretch{Stored: &StoredChunk{Ref: c.Ref(), count: c.taken + skip + n, taken: c.taken + skip}})
		default:
			stretches = append(stretches, Stretch{Entries: c.remaining()[skip : skip+n]})
		}
		skip, limit = 0, limit-n
	}
	return stretches
}

func (q *Queues) chunks() iter.Seq[*Chunk] {
	return func(yield func(*Chunk) bool) {
		for _, queue := range q.queues {
			for _, c := range queue.chunks {
				if !yield(c) {
					return
				}
			}
		}
	}
}
