package fair

import (
	"container/heap"
	"slices"
)

// An account is what a class, a tenant or a subscription holds of a pool. It exists only while it holds something or
// waits, so that idle subscriptions cost nothing.
type account struct {
	key    accountKey
	parent *account // It is nil for a class.
	held   int64
	// users counts the grants and tickets of this account and of those below it.
	users int

	// Only a subscription has tickets, oldest first. Any other account lists those below it that have some.
	tickets []*Ticket
	waiting accountHeap
	// index is the account's place in its parent's list, or -1. Of two that hold the same, the lower turn goes first.
	index int
	turn  uint64
}

type accountKey struct {
	class Class
	owner Owner
}

func (a *account) waits() bool { return len(a.tickets) > 0 || len(a.waiting) > 0 }

// claim is how much of the pool must be free for the account to take an amount.
func (a *account) claim(amount int64) int64 {
	for ; a != nil; a = a.parent {
		amount += a.held
	}
	return amount
}

// next returns the ticket below a waiting account that is to be served first.
func (a *account) next() *Ticket {
	for len(a.tickets) == 0 {
		a = a.waiting[0]
	}
	return a.tickets[0]
}

func (a *account) add(amount int64) {
	for ; a != nil; a = a.parent {
		a.held += amount
		if a.index >= 0 {
			heap.Fix(&a.parent.waiting, a.index)
		}
	}
}

func (a *account) enqueue(t *Ticket, turn uint64) {
	a.tickets = append(a.tickets, t)
	for ; a.parent != nil && a.index < 0; a = a.parent {
		a.turn = turn
		heap.Push(&a.parent.waiting, a)
	}
}

// dequeue also sends the accounts behind their equals, so that those take turns.
func (a *account) dequeue(t *Ticket, turn uint64) {
	i := slices.Index(a.tickets, t)
	a.tickets = slices.Delete(a.tickets, i, i+1)
	for ; a.parent != nil; a = a.parent {
		a.turn = turn
		if a.waits() {
			heap.Fix(&a.parent.waiting, a.index)
		} else {
			heap.Remove(&a.parent.waiting, a.index)
		}
	}
}

// An accountHeap has the account first that holds least.
type accountHeap []*account

func (h accountHeap) Len() int { return len(h) }

func (h accountHeap) Less(i, j int) bool {
	return h[i].held < h[j].held || h[i].held == h[j].held && h[i].turn < h[j].turn
}

func (h accountHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *accountHeap) Push(x any) {
	a := x.(*account)
	a.index, *h = len(*h), append(*h, a)
}

func (h *accountHeap) Pop() any {
	last := len(*h) - 1
	a := (*h)[last]
	(*h)[last], *h, a.index = nil, (*h)[:last], -1
	return a
}
