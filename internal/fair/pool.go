package fair

import (
	"context"
	"sync"
)

// A Class sets apart the requests to a pool that behave alike, such as those to sinks that hang. It is a level above
// the owners, so no number of them in one class can use up what another class needs. Nothing that a pool has granted
// can be taken back, and without classes a crowd that never releases would starve the rest.
type Class uint8

// A Request asks a pool for an amount.
type Request struct {
	Class  Class
	Owner  Owner
	Amount int64
}

// A Pool shares out a capacity. It grants a request when the amount is free, and on top of that as much as the
// request's subscription, tenant and class each hold. So one class can fill half of the pool, and a subscription that
// is alone in it a third. It is safe for concurrent use.
type Pool struct {
	capacity int64

	// mu guards the rest, and all accounts and tickets. It is never held while a waiter is called.
	mu       sync.Mutex
	used     int64
	classes  []*account
	accounts map[accountKey]*account
	tickets  int
	turns    uint64
}

// NewPool returns a Pool of which nothing is taken.
func NewPool(capacity int64) *Pool {
	return &Pool{capacity: capacity, accounts: map[accountKey]*account{}}
}

// A Grant is an amount that was taken. The zero Grant is nothing.
type Grant struct {
	pool    *Pool
	account *account
	amount  int64
}

// Amount returns how much was granted.
func (g Grant) Amount() int64 { return g.amount }

// A Waiter is given the grant that it has queued for, and reports whether it keeps it. It is called by whoever made
// the room, and must not wait for long.
type Waiter func(Grant) (kept bool)

// A Ticket is a place in a pool's queue.
type Ticket struct {
	pool *Pool
	// account is nil once the ticket has left the queue.
	account *account
	amount  int64
	waiter  Waiter
}

// TryTake grants a request at once, or not at all.
func (p *Pool) TryTake(r Request) (Grant, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	a := p.open(r)
	if p.admits(a, p.amountOf(r)) {
		return p.grant(a, p.amountOf(r)), true
	}
	p.close(a)
	return Grant{}, false
}

// TakeOrQueue grants a request at once, or else returns the ticket with which the waiter is queued. It calls no waiter,
// so the caller may hold the locks that those take.
func (p *Pool) TakeOrQueue(r Request, waiter Waiter) (Grant, *Ticket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	a := p.open(r)
	if p.admits(a, p.amountOf(r)) {
		return p.grant(a, p.amountOf(r)), nil
	}
	t := &Ticket{pool: p, account: a, amount: p.amountOf(r), waiter: waiter}
	p.tickets++
	p.turns++
	a.enqueue(t, p.turns)
	return Grant{}, t
}

// Take waits until a request is granted, or ctx ends.
func (p *Pool) Take(ctx context.Context, r Request) (Grant, error) {
	if g, ok := p.TryTake(r); ok {
		return g, nil
	}
	granted := make(chan Grant, 1)
	g, ticket := p.TakeOrQueue(r, func(g Grant) bool {
		granted <- g
		return true
	})
	if ticket == nil {
		return g, nil
	}
	select {
	case g := <-granted:
		return g, nil
	case <-ctx.Done():
	}
	if ticket.Cancel() {
		// A smaller request may have been held up by this one.
		p.serve(Grant{})
	} else {
		(<-granted).Release()
	}
	return Grant{}, ctx.Err()
}

// Cancel leaves the queue. It reports false if that is too late: the waiter has been called, or is about to be.
func (t *Ticket) Cancel() bool {
	p := t.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	a := t.account
	if a != nil {
		p.dequeue(t)
		p.close(a)
	}
	return a != nil
}

// Release gives a grant back, once. It calls the waiters that can then be served, so the caller must hold no lock
// that one of them takes.
func (g Grant) Release() {
	if g.pool != nil {
		g.pool.serve(g)
	}
}

// Usage returns how much is taken, and how many requests wait.
func (p *Pool) Usage() (used int64, waiting int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used, p.tickets
}

// Capacity returns what the pool was made with.
func (p *Pool) Capacity() int64 { return p.capacity }

// serve takes a grant back, and then serves waiters for as long as there is room.
func (p *Pool) serve(returned Grant) {
	for {
		g, waiter := p.exchange(returned)
		if waiter == nil {
			return
		}
		returned = Grant{}
		if kept := waiter(g); !kept {
			returned = g
		}
	}
}

// exchange takes a grant back, and makes the next one if a waiter can have it.
func (p *Pool) exchange(returned Grant) (Grant, Waiter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if a := returned.account; a != nil {
		a.add(-returned.amount)
		p.used -= returned.amount
		p.close(a)
	}
	if p.tickets == 0 {
		return Grant{}, nil
	}
	var first *Ticket
	var least *account
	for _, class := range p.classes {
		if !class.waits() || least != nil && (class.held > least.held || class.held == least.held && class.turn > least.turn) {
			continue
		}
		if t := class.next(); t.account.claim(t.amount) <= p.capacity-p.used {
			first, least = t, class
		}
	}
	if first == nil {
		return Grant{}, nil
	}
	a := first.account
	p.dequeue(first)
	least.turn = p.turns
	return p.grant(a, first.amount), first.waiter
}

// The methods below need the lock.

// amountOf lets a request that is larger than the pool have all of it, rather than wait for ever.
func (p *Pool) amountOf(r Request) int64 { return min(r.Amount, p.capacity) }

// admits lets a request pass the queue of its class only if it holds less than the first there.
func (p *Pool) admits(a *account, amount int64) bool {
	class := p.classes[a.key.class]
	if class.waits() && class.next().account.claim(0) <= a.claim(0) {
		return false
	}
	return a.claim(amount) <= p.capacity-p.used
}

func (p *Pool) grant(a *account, amount int64) Grant {
	a.add(amount)
	p.used += amount
	return Grant{p, a, amount}
}

func (p *Pool) dequeue(t *Ticket) {
	p.tickets--
	p.turns++
	t.account.dequeue(t, p.turns)
	t.account = nil
}

// open returns the account of a request's subscription, and counts one more user of it.
func (p *Pool) open(r Request) *account {
	for len(p.classes) <= int(r.Class) {
		p.classes = append(p.classes, &account{index: -1})
	}
	parent := p.classes[r.Class]
	if r.Owner != r.Owner.top() {
		parent = p.openBelow(parent, accountKey{r.Class, r.Owner.top()})
	}
	return p.openBelow(parent, accountKey{r.Class, r.Owner})
}

func (p *Pool) openBelow(parent *account, key accountKey) *account {
	a := p.accounts[key]
	if a == nil {
		a = &account{key: key, parent: parent, index: -1}
		p.accounts[key] = a
	}
	a.users++
	return a
}

func (p *Pool) close(a *account) {
	for ; a.parent != nil; a = a.parent {
		a.users--
		if a.users == 0 {
			delete(p.accounts, a.key)
		}
	}
}
