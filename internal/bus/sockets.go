package bus

import (
	"sync"
	"time"

	"github.com/eventbus/eventbus/pkg/delivery"
)

// maxSockets is more than one process can keep busy, and each costs a goroutine and buffers.
const maxSockets = 8192

// SocketBudget returns how many requests to sinks may be in flight. The rest of the file limit is for idle and
// incoming connections, and for the store's files.
func SocketBudget() int { return min(fileLimit()*3/10, maxSockets) }

// A pool is a share of the sockets. A lane draws on the one that its last attempt earned it, so sinks that are
// slow or hang can use up only their own.
type pool uint8

const (
	poolUntried pool = iota
	poolQuick
	poolSlow
	poolHanging
)

// poolShares gives each pool's percentage of the budget, and the percentage of that which lanes may fill with
// requests beyond their first.
var poolShares = [...]struct{ size, extra int }{
	poolUntried: {30, 50}, poolQuick: {25, 75}, poolSlow: {30, 75}, poolHanging: {15, 50},
}

// quickAnswer is the longest attempt that is quick, whatever its outcome.
const quickAnswer = 250 * time.Millisecond

func poolAfter(result delivery.Result) pool {
	switch {
	case result.Duration < quickAnswer:
		return poolQuick
	case result.Status != 0:
		return poolSlow
	}
	return poolHanging
}

type sockets struct {
	mu    sync.Mutex
	pools [len(poolShares)]struct {
		size, extra, used int
		waiting           []*lane
	}
}

func newSockets(budget int) *sockets {
	s := &sockets{}
	for i, share := range poolShares {
		p := &s.pools[i]
		p.size = max(budget*share.size/100, 1)
		p.extra = p.size * share.extra / 100
	}
	return s
}

// acquire takes a socket from a pool. A part of each pool is kept for lanes that have no request in flight; such a
// lane is queued if it gets none. Any other will try again at its next answer.
func (s *sockets) acquire(l *lane, from pool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &s.pools[from]
	if p.used < p.extra || l.inflight == 0 && p.used < p.size {
		p.used++
		return true
	}
	if l.inflight == 0 {
		l.waiting, p.waiting = true, append(p.waiting, l)
	}
	return false
}

// release gives a socket back, or straight to the lane that has waited longest.
func (s *sockets) release(to pool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &s.pools[to]
	if len(p.waiting) == 0 {
		p.used--
		return
	}
	l := p.waiting[0]
	p.waiting[0], p.waiting = nil, p.waiting[1:]
	go l.grant(to) // the caller may hold that lane's lock, or another shard's
}

func (l *lane) grant(from pool) {
	l.shard.mu.Lock()
	defer l.shard.mu.Unlock()
	l.waiting, l.granted, l.socket = false, true, from
	if l.pump(nowMillis()); l.granted {
		l.granted = false
		l.shard.engine.sockets.release(from)
	}
}

func (l *lane) acquireSocket() (pool, bool) {
	if l.granted {
		l.granted = false
		return l.socket, true
	}
	return l.health.pool, l.shard.engine.sockets.acquire(l, l.health.pool)
}

func (s *sockets) inUse() (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.pools {
		n += p.used
	}
	return n
}
