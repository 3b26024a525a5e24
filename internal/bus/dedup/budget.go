package dedup

import (
	"sync"
	"time"
)

// MaxIDs is how many events the indexes of one replica know together, before the largest gives way.
const MaxIDs = 16_000_000

// A Budget bounds the indexes of all buses together. It is safe for concurrent use.
type Budget struct {
	limit int

	// mu guards sizes, which has the number of ids that each open index has last reported.
	mu    sync.Mutex
	sizes map[*Index]int
}

// NewBudget returns a Budget for so many ids, and up to an eighth more.
func NewBudget(limit int) *Budget { return &Budget{limit: limit, sizes: map[*Index]int{}} }

// Open returns an index that has not read any of the log.
func (b *Budget) Open(now time.Time, window time.Duration) *Index {
	x := newIndex(b, now, window)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sizes[x] = 0
	return x
}

// Close gives an index's part of the budget back.
func (b *Budget) Close(x *Index) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.sizes, x)
}

// mustGiveWay notes the size of an index. It reports whether that is the largest, and the budget would be used up even
// without so many of its ids.
func (b *Budget) mustGiveWay(x *Index, size, without int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if _, open := b.sizes[x]; !open {
		return false
	}
	b.sizes[x] = size
	total, largest := 0, 0
	for _, n := range b.sizes {
		total, largest = total+n, max(largest, n)
	}
	return size > 0 && size == largest && total-without >= b.limit
}
