// Package fair is the one way in which subscriptions share what is scarce: sockets, memory, processor time and
// storage. It has three rules, which apply to a tenant first and then to the subscriptions within it.
//
//   - Whoever takes more must leave room in proportion to what it holds, so a newcomer finds some free.
//   - What is freed goes to the waiter that holds least.
//   - Where something has to be taken back, the one that holds most gives way.
//
// A [Pool] applies the first two to what is held for a while and then released. [MayStore] and [Largest] apply the
// first and the last to what is held until somebody deletes it.
package fair

import (
	"cmp"
	"slices"
)

// An Owner is who a share is counted for.
type Owner struct {
	// Tenant is 0 for a subscription that stands alone. All the subscriptions of one tenant earn as much as one that does.
	Tenant       uint64 `json:"tenant,omitempty"`
	Subscription uint64 `json:"subscription"`
}

// top names the owner at the level where tenants and lone subscriptions compete.
func (o Owner) top() Owner {
	if o.Tenant != 0 {
		return Owner{Tenant: o.Tenant}
	}
	return o
}

// storeReserve is how many times the room that it leaves an owner may hold in a store. It is far more than in a pool,
// because storage can be taken back.
const storeReserve = 16

// MayStore reports whether an owner that holds so much of a store may add more, given what is free.
func MayStore(held, more, free int64) bool { return more+held/storeReserve <= free }

// A Holding is how much of a store an owner has.
type Holding struct {
	Owner  Owner `json:"owner"`
	Amount int64 `json:"amount"`
}

// Largest returns the index of the holding that gives way first: the largest one of the tenant, or lone subscription,
// that holds most. It returns -1 if there are none.
func Largest(holdings []Holding) int {
	if len(holdings) == 0 {
		return -1
	}
	totals := map[Owner]int64{}
	for _, h := range holdings {
		totals[h.Owner.top()] += h.Amount
	}
	largest := slices.MaxFunc(holdings, func(a, b Holding) int {
		return cmp.Or(cmp.Compare(totals[a.Owner.top()], totals[b.Owner.top()]), cmp.Compare(a.Amount, b.Amount))
	})
	return slices.Index(holdings, largest)
}
