package fair

import (
	"maps"
	"sync"
	"time"
)

// A Pacer spaces out something that each tenant does. It is for work that cannot be held back once it has begun, and of
// which a burst would delay everyone. It is safe for concurrent use.
type Pacer struct {
	burst, maxWait time.Duration

	// mu guards the rest. paid has, for each tenant that was lately busy, when its costs will have been waited out.
	mu    sync.Mutex
	paid  map[uint64]time.Time
	swept time.Time
}

// NewPacer lets a tenant's costs run ahead of the clock by burst. What would make it wait for longer than maxWait is forgiven.
func NewPacer(burst, maxWait time.Duration) *Pacer {
	return &Pacer{burst: burst, maxWait: maxWait, paid: map[uint64]time.Time{}}
}

// Charge adds a cost to an owner's tenant, and returns how long from now the owner has to wait. One without a tenant never does.
func (p *Pacer) Charge(o Owner, cost time.Duration, now time.Time) time.Duration {
	if o.Tenant == 0 {
		return 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.swept) > time.Second {
		maps.DeleteFunc(p.paid, func(_ uint64, paid time.Time) bool { return paid.Before(now) })
		p.swept = now
	}
	ahead := min(max(p.paid[o.Tenant].Sub(now), 0)+cost, p.burst+p.maxWait)
	p.paid[o.Tenant] = now.Add(ahead)
	return max(ahead-p.burst, 0)
}
