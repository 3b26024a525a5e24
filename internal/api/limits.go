package api

import (
	"cmp"
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/quota"
)

const (
	// maxBodyMemory bounds the bodies of all requests in flight together, in bytes.
	maxBodyMemory = 96 << 20
	// maxTenantBodyMemory is for one tenant. It has room for the largest request to publish, while its buffer grows.
	maxTenantBodyMemory = 24 << 20
	// maxDocumentSize bounds a body that is not events. A dry run has to hold a
	// subscription and the largest event, in Base64.
	maxDocumentSize = 2 << 20
	// maxYAMLSize is lower, because YAML's tree can take a hundred times its text.
	maxYAMLSize = 256 << 10
	// maxTails bounds the live tails, since each reads the whole log as it grows.
	maxTails = 128
	// maxEvaluations bounds the dry runs at once, which can keep a core busy each.
	maxEvaluations = 4
	// maxScans bounds the reads of the log at once, since each holds a page of events.
	maxScans = 16
	// gateWait is how long a request waits for its turn before it is refused.
	gateWait = 2 * time.Second
)

// A budget counts bytes against maxBodyMemory.
type budget struct {
	used atomic.Int64
	// One tenant's part of a budget leaves used at 0, and counts in these two.
	whole  *budget
	tenant *quota.Account
}

func (b *budget) partFor(tenant *quota.Account) *budget { return &budget{whole: b, tenant: tenant} }

var errNoTenantMemory = refusal(http.StatusTooManyRequests,
	"this tenant's requests in flight already hold its limit of %d MiB; send fewer at once", maxTenantBodyMemory>>20)

var errNoMemory = refusal(http.StatusTooManyRequests,
	"the requests in flight already hold the limit of %d MiB; try again shortly, or send fewer at once", maxBodyMemory>>20)

func (b *budget) take(n int) error {
	switch all, own := b.add(int64(n)); {
	case own > maxTenantBodyMemory:
		b.give(n)
		return errNoTenantMemory
	case all > maxBodyMemory:
		b.give(n)
		return errNoMemory
	}
	return nil
}

func (b *budget) give(n int) { b.add(-int64(n)) }

// add returns the new totals of the whole budget and of the tenant, if there is one.
func (b *budget) add(n int64) (all, own int64) {
	if b.tenant == nil {
		return b.used.Add(n), 0
	}
	return b.whole.used.Add(n), b.tenant.Bodies.Add(n)
}

// A gate bounds how many requests of one kind run at once.
type gate struct {
	slots chan struct{}
	// tenants has as many places again, of which one tenant gets about two thirds.
	tenants *fair.Pool
	wait    time.Duration
	full    error
}

func newGate(kind string, size int, wait time.Duration) gate {
	return gate{
		slots:   make(chan struct{}, size),
		tenants: fair.NewPool(2 * int64(size)),
		wait:    wait,
		full:    refusal(http.StatusTooManyRequests, "the limit of %d %s at once is reached; try again shortly", size, kind),
	}
}

// limit returns h behind the gate.
func (g gate) limit(h handler) handler {
	return func(c call) error {
		if c.account != nil {
			return g.limitTenant(c, h)
		}
		select {
		case g.slots <- struct{}{}:
		default:
			select {
			case g.slots <- struct{}{}:
			case <-time.After(g.wait):
				return g.full
			case <-c.ctx().Done():
				return c.ctx().Err()
			}
		}
		defer func() { <-g.slots }()
		return h(c)
	}
}

func (g gate) limitTenant(c call, h handler) error {
	wait, cancel := context.WithTimeout(c.ctx(), g.wait)
	place, err := g.tenants.Take(wait, fair.Request{Owner: fair.OwnerOf(c.ctx()), Amount: 1})
	cancel()
	if err != nil {
		return cmp.Or(c.ctx().Err(), g.full)
	}
	defer place.Release()
	return h(c)
}

func (g gate) inUse() int64 {
	tenants, _ := g.tenants.Usage()
	return tenants + int64(len(g.slots))
}

// countWaiting counts a request that waits for events against its tenant's cap on those.
func countWaiting(h handler) handler {
	return func(c call) error {
		if c.account == nil {
			return h(c)
		}
		done, err := c.account.Wait()
		if err != nil {
			return err
		}
		defer done()
		return h(c)
	}
}

// RefuseConnection answers a request that came while more than limit connections were open.
func (s *Server) RefuseConnection(w http.ResponseWriter, r *http.Request, limit int) {
	s.refuse(w, r, refusal(http.StatusServiceUnavailable,
		"the bus has more than its limit of %d connections; try again shortly, and reuse connections", limit))
}
