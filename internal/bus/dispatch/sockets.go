package dispatch

import (
	"sync"

	"github.com/eventbus/eventbus/internal/bus/lane"
)

// maxSockets is more than one process can keep busy, and each costs a goroutine and buffers.
const maxSockets = 8192

// SocketBudget returns how many requests to sinks may be in flight. The rest of the file limit is for idle and
// incoming connections, and for the store's files.
func SocketBudget() int { return min(fileLimit()*3/10, maxSockets) }

// The sockets are split into a pool for each speed. A lane draws on the one that its last attempt earned it, so sinks
// that are slow or hang can use up only their own. poolShares gives each pool's percentage of the budget, and the
// percentage of that which lanes may fill with requests beyond their first.
var poolShares = [...]struct{ size, extra int }{
	lane.Unknown: {30, 50}, lane.Quick: {25, 75}, lane.Slow: {30, 75}, lane.Hanging: {15, 50},
}

// A Socket is the right to have one request in flight.
type Socket struct{ pool lane.Speed }

// A Waiter is a lane that has nothing in flight, and found no socket.
type Waiter interface {
	// SocketFreed offers a socket, and reports whether it was taken. Either way the lane no longer waits.
	SocketFreed(Socket) bool
}

// Sockets shares a budget of sockets among the lanes of all shards. It is safe for concurrent use.
type Sockets struct {
	// mu guards the pools. It may be taken under a shard's lock, and is never held while a Waiter is called.
	mu    sync.Mutex
	pools [len(poolShares)]socketPool
}

type socketPool struct {
	size, extra, used int
	// waiting holds each lane at most once.
	waiting []Waiter
}

// NewSockets splits a budget into the pools.
func NewSockets(budget int) *Sockets {
	s := &Sockets{}
	for i, share := range poolShares {
		p := &s.pools[i]
		p.size = max(budget*share.size/100, 1)
		p.extra = p.size * share.extra / 100
	}
	return s
}

// AcquireFirst is for a lane that has nothing in flight. A part of each pool is kept for such lanes, and one that
// gets no socket is queued for the next.
func (s *Sockets) AcquireFirst(speed lane.Speed, waiter Waiter) (Socket, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &s.pools[speed]
	if p.used >= p.size {
		p.waiting = append(p.waiting, waiter)
		return Socket{}, false
	}
	p.used++
	return Socket{speed}, true
}

// AcquireExtra is for a lane that has a request in flight, and so will try again at its answer.
func (s *Sockets) AcquireExtra(speed lane.Speed) (Socket, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &s.pools[speed]
	if p.used >= p.extra {
		return Socket{}, false
	}
	p.used++
	return Socket{speed}, true
}

// Release passes a socket to the lane that has waited longest and still wants it, or gives it back. The caller must
// hold no shard's lock.
func (s *Sockets) Release(socket Socket) {
	for taken := false; !taken; {
		waiter := s.nextWaiterOrFree(socket)
		if waiter == nil {
			return
		}
		taken = waiter.SocketFreed(socket)
	}
}

func (s *Sockets) nextWaiterOrFree(socket Socket) Waiter {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &s.pools[socket.pool]
	if len(p.waiting) == 0 {
		p.used--
		return nil
	}
	waiter := p.waiting[0]
	p.waiting[0], p.waiting = nil, p.waiting[1:]
	return waiter
}

// InUse counts the sockets that are taken.
func (s *Sockets) InUse() (n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.pools {
		n += p.used
	}
	return n
}
