// Package quota caps the requests of each tenant on one replica.
package quota

import (
	"cmp"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// These are the defaults of Limits.
const (
	DefaultRequests = 100
	DefaultChanges  = 120
	DefaultWaiting  = 32
)

// Limits are for each tenant. A zero field means its default.
type Limits struct {
	// Requests is how many a tenant may make in a second, and twice that at once.
	Requests int
	// Changes is how many of those in a minute may write to the store, other than to publish or to settle.
	Changes int
	// Waiting is how many tails and waiting workers it may have. Twice as many requests may be open in all.
	Waiting int
}

// A Cap names one of the Limits.
type Cap string

// The caps.
const (
	Requests Cap = "requests"
	Changes  Cap = "changes"
	Waiting  Cap = "waiting"
)

// An Exceeded is the refusal of a request that is over a cap.
type Exceeded struct {
	Cap    Cap
	detail string
}

func (e *Exceeded) Error() string { return e.detail }

func exceeded(c Cap, limit int, unit string) error {
	return &Exceeded{c, fmt.Sprintf("this tenant has reached its limit of %d %s; try again shortly", limit, unit)}
}

// forgetAfter is when all of an idle tenant's allowance has come back, so that a new account is no different.
const forgetAfter = time.Minute

// A Ledger has an account for each tenant that has lately made a request. It is safe for concurrent use.
type Ledger struct {
	limits Limits

	// mu guards the rest, and the accounts but for their Bodies.
	mu       sync.Mutex
	accounts map[string]*Account
	swept    time.Time
}

// NewLedger returns one without accounts.
func NewLedger(l Limits) *Ledger {
	l = Limits{cmp.Or(l.Requests, DefaultRequests), cmp.Or(l.Changes, DefaultChanges), cmp.Or(l.Waiting, DefaultWaiting)}
	return &Ledger{limits: l, accounts: map[string]*Account{}}
}

// An Account is what one tenant uses.
type Account struct {
	// Bodies counts the bytes that its requests hold. It is for the caller to keep.
	Bodies atomic.Int64

	ledger            *Ledger
	requests, changes *rate.Limiter
	open, waiting     int
	used              time.Time
}

// Begin admits a request, which the caller must End. The error is an *Exceeded.
func (l *Ledger) Begin(tenant string, changes bool, now time.Time) (*Account, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	a := l.accountLocked(tenant, now)
	switch {
	case a.open >= 2*l.limits.Waiting:
		return nil, exceeded(Waiting, 2*l.limits.Waiting, "requests at once")
	case !a.requests.AllowN(now, 1):
		return nil, exceeded(Requests, l.limits.Requests, "requests a second")
	case changes && !a.changes.AllowN(now, 1):
		return nil, exceeded(Changes, l.limits.Changes, "changes a minute")
	}
	a.open++
	return a, nil
}

func (l *Ledger) accountLocked(tenant string, now time.Time) *Account {
	if now.Sub(l.swept) > forgetAfter {
		maps.DeleteFunc(l.accounts, func(_ string, a *Account) bool { return a.open == 0 && now.Sub(a.used) > forgetAfter })
		l.swept = now
	}
	a := l.accounts[tenant]
	if a == nil {
		a = &Account{
			ledger:   l,
			requests: rate.NewLimiter(rate.Limit(l.limits.Requests), 2*l.limits.Requests),
			changes:  rate.NewLimiter(rate.Limit(l.limits.Changes)/60, l.limits.Changes),
		}
		l.accounts[tenant] = a
	}
	a.used = now
	return a
}

// End follows Begin.
func (a *Account) End() {
	a.ledger.mu.Lock()
	defer a.ledger.mu.Unlock()
	a.open--
}

// Wait counts a request that has begun among those that wait for events, until done is called.
func (a *Account) Wait() (done func(), err error) {
	l := a.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	if a.waiting >= l.limits.Waiting {
		return nil, exceeded(Waiting, l.limits.Waiting, "tails and waiting workers")
	}
	a.waiting++
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		a.waiting--
	}, nil
}
