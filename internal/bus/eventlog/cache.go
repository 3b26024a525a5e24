package eventlog

import (
	"sync"

	"github.com/eventbus/eventbus/internal/store"
)

// cacheBytes holds the last seconds of traffic, which is all that a delivery on the happy path needs.
const cacheBytes = 16 << 20

// The cache holds the packs of all buses that were written or read last. Lanes keep positions, never events, so
// this is all the memory that waiting events take.
type cache struct {
	// mu guards the rest. order lists the keys, oldest first.
	mu    sync.RWMutex
	packs map[packKey]*store.Pack
	order []packKey
	bytes int
}

type packKey struct {
	bus store.ID
	seq uint64
}

func newCache() *cache { return &cache{packs: map[packKey]*store.Pack{}} }

func (c *cache) get(key packKey) *store.Pack {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.packs[key]
}

func (c *cache) put(bus store.ID, p *store.Pack) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := packKey{bus, p.Seq}
	if c.packs[key] != nil {
		return
	}
	c.packs[key], c.order, c.bytes = p, append(c.order, key), c.bytes+footprint(p)
	for c.bytes > cacheBytes {
		c.bytes -= footprint(c.packs[c.order[0]])
		delete(c.packs, c.order[0])
		c.order = c.order[1:]
	}
}

func footprint(p *store.Pack) int { return p.Size + 128 + 64*len(p.Items) }
