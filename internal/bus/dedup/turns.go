package dedup

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/store"
)

// ticketLife is for how long a ticket holds others up, if its write hangs, its replica dies or its return is lost.
const ticketLife = 250 * time.Millisecond

// Turns lets all replicas' writers write to a log in the order in which they asked. A write is refused if another came
// after its check for duplicates, so without turns the one who wrote last, and has nothing to read first, would always
// win. Nothing depends on them for safety. It is safe for concurrent use.
type Turns struct {
	self     store.ID
	announce func(store.TicketNews)

	// mu guards the rest. highest is the highest number that any replica is known to have drawn, expiries has the
	// tickets that are out, and returned is closed when one comes back.
	mu       sync.Mutex
	highest  uint64
	expiries map[store.Ticket]time.Time
	returned chan struct{}
}

// NewTurns returns a replica's view of the queue. announce passes news to the other replicas' Hear.
func NewTurns(announce func(store.TicketNews)) *Turns {
	return &Turns{self: store.NewID(), announce: announce, expiries: map[store.Ticket]time.Time{}, returned: make(chan struct{})}
}

// Draw returns a ticket that comes after all which this replica knows of.
func (t *Turns) Draw() store.Ticket {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.highest++
	return store.Ticket{Number: t.highest, Replica: t.self}
}

// Await returns when no ticket is ahead of the given one, or ctx ends. Calling it again renews the ticket, which keeps
// its place.
func (t *Turns) Await(ctx context.Context, ticket store.Ticket) {
	t.tell(store.TicketNews{Ticket: ticket})
	for ctx.Err() == nil {
		wait, returned := t.waitFor(ticket)
		if wait <= 0 {
			return
		}
		select {
		case <-returned:
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

// waitFor returns how long it is until all tickets that are ahead have expired.
func (t *Turns) waitFor(ticket store.Ticket) (longest time.Duration, returned <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for other, expiry := range t.expiries {
		if other.Number < ticket.Number || other.Number == ticket.Number && other.Replica < ticket.Replica {
			longest = max(longest, time.Until(expiry))
		}
	}
	return longest, t.returned
}

// Return ends a turn, and tells the next writer how far to read first.
func (t *Turns) Return(ticket store.Ticket, head uint64) {
	t.tell(store.TicketNews{Ticket: ticket, Returned: true, Head: head})
}

// Hear notes what a replica has announced. It does not block.
func (t *Turns) Hear(news store.TicketNews) {
	if news.Replica != t.self {
		t.note(news)
	}
}

func (t *Turns) tell(news store.TicketNews) {
	t.note(news)
	t.announce(news)
}

func (t *Turns) note(news store.TicketNews) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	t.highest = max(t.highest, news.Number)
	maps.DeleteFunc(t.expiries, func(_ store.Ticket, expiry time.Time) bool { return now.After(expiry) })
	if !news.Returned {
		t.expiries[news.Ticket] = now.Add(ticketLife)
		return
	}
	delete(t.expiries, news.Ticket)
	close(t.returned)
	t.returned = make(chan struct{})
}
