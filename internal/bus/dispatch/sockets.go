package dispatch

import (
	"time"

	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/fair"
)

// maxSockets is more than one process can keep busy, and each costs a goroutine and buffers.
const maxSockets = 8192

// A tenant opens 100 connections a second, which is also enough to reach each of its sinks within a second of a start.
const (
	dialSpacing = 10 * time.Millisecond
	dialBurst   = 4 * dialSpacing
)

// SocketBudget returns how many requests to sinks may be in flight. The rest of the file limit is for idle and
// incoming connections, and for the store's files.
func SocketBudget() int { return min(fileLimit()*3/10, maxSockets) }

// Sockets shares the right to have a request in flight among the lanes of all shards. It is safe for concurrent use.
type Sockets struct {
	*fair.Pool
	dials *fair.Pacer
}

// NewSockets returns Sockets that allow budget requests in flight.
func NewSockets(budget int) *Sockets {
	return &Sockets{fair.NewPool(int64(budget)), fair.NewPacer(dialBurst, time.Minute)}
}

// ReserveDial returns how long an owner has to wait before it opens a connection.
func (s *Sockets) ReserveDial(owner fair.Owner, now time.Time) time.Duration {
	return s.dials.Charge(owner, dialSpacing, now)
}

// SocketRequest asks for a socket for a lane that has so many requests in flight. Each use is a class, so neither
// sinks that hang nor transformers that wait can use up what others need. So are first requests, because a few lanes
// with a high concurrency would otherwise fill their class before the others had asked, and keep it for as long as
// their sinks take.
func (p *Plan) SocketRequest(speed lane.Speed, inFlight int) fair.Request {
	return fair.Request{Class: fair.Class(int(p.use(speed))*2 + min(inFlight, 1)), Owner: p.Owner, Amount: 1}
}
