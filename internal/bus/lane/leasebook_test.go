package lane_test

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/eventbus/eventbus/internal/bus/lane"
)

// A leaseBook is the leases that must be running, as seen from outside.
type leaseBook map[lane.Receipt]leaseTerms

type leaseTerms struct {
	match
	until int64
	// A new owner may let a lease run longer than until, and no shorter.
	restored bool
}

func (p *promises) isLeased(m match) bool {
	for _, terms := range p.leases {
		if terms.match == m {
			return true
		}
	}
	return false
}

func (p *promises) checkFetch(parts []lane.Part) {
	s := p.of
	p.fetching += len(parts)
	switch out := len(p.leases) + p.fetching; {
	case len(parts) > s.Demand():
		p.violated("offers %d events to a worker that asks for %d", len(parts), s.Demand())
	case out > s.policy.Concurrency:
		p.violated("leases %d events, and has a concurrency of %d", out, s.policy.Concurrency)
	}
}

func (p *promises) handedOut(a *attempt, taken []*holding) {
	p.requests, p.fetching = p.requests-1, p.fetching-len(a.taken.Parts)
	for _, part := range a.taken.Parts {
		m := match{part.Entry.Pos, part.Entry.Replay}
		delete(p.inFlight, m)
		switch part.Result {
		case lane.Dropped:
			p.end(part.Entry, dropped)
		case lane.Missing:
			p.end(part.Entry, lost)
		case lane.TransformFailed:
			p.failed[m] = true
		}
	}
	for _, h := range taken {
		p.leases[h.receipt] = leaseTerms{match: match{h.entry.Pos, h.entry.Replay}, until: p.of.world.now + h.length}
	}
}

// leaseSettled holds a receipt to its own lease, for as long as that runs.
func (p *promises) leaseSettled(h *holding, s lane.Settlement, running bool) {
	now := p.of.world.now
	terms, listed := p.leases[h.receipt]
	switch {
	case running && !listed:
		p.violated("takes a stale receipt for %d", h.entry.Pos.Seq())
	case !running && listed:
		p.violated("refuses the receipt for %d, whose lease still runs", h.entry.Pos.Seq())
	case !running:
		return
	}
	delete(p.leases, h.receipt)
	switch s.Action {
	case lane.Ack:
		p.end(h.entry, delivered)
	case lane.Extend:
		p.leases[h.receipt] = leaseTerms{match: terms.match, until: now + s.After}
	case lane.Release, lane.RejectEvent:
		p.failed[terms.match] = true
	}
}

// leaseTaken is for a lease that the lane has ended by itself.
func (p *promises) leaseTaken(end lane.LeaseEnd) {
	w, m := p.of.world, match{end.Entry.Pos, end.Entry.Replay}
	// There are several only where a damaged backlog is read again.
	its := slices.DeleteFunc(slices.Collect(maps.Keys(p.leases)), func(r lane.Receipt) bool { return p.leases[r].match != m })
	if len(its) == 0 {
		p.violated("takes %d back, which no worker holds", m.pos.Seq())
	}
	first := slices.MinFunc(its, func(a, b lane.Receipt) int {
		return cmp.Or(cmp.Compare(p.leases[a].until, p.leases[b].until), bytes.Compare(a[:], b[:]))
	})
	switch {
	case end.Action == lane.Expire && w.now < p.leases[first].until:
		p.violated("takes %d back before its lease has run out", m.pos.Seq())
	case end.Action == lane.Expire && w.handingOver:
		p.violated("takes %d back during a handover", m.pos.Seq())
	case end.Action == lane.Revoke && w.eviction == nil:
		p.violated("revokes the lease of %d without an eviction", m.pos.Seq())
	}
	delete(p.leases, first)
	p.failed[m] = p.failed[m] || end.Action == lane.Expire
}

// restoreLeases gives each worker a moment to reach the lane again.
func (p *promises) restoreLeases() {
	for receipt, terms := range p.leases {
		p.leases[receipt] = leaseTerms{terms.match, max(terms.until, p.of.world.now+3000), true}
	}
}

func (p *promises) checkLeases() {
	w := p.of.world
	if leased := p.of.lane().Leased(); leased != len(p.leases) {
		p.violated("counts %d leases, and its workers hold %d", leased, len(p.leases))
	}
	for _, terms := range p.leases {
		if terms.until < w.now && !terms.restored && !w.leaseLapsed && !w.handingOver {
			p.violated("has a lease that ran out %d ms ago", w.now-terms.until)
		}
	}
}
