//go:build unix && !race

package faults

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
)

const (
	pulledID = "pulled"
	// storedLease outlasts the making of a fixture, and has run out whenever one is opened later.
	storedLease = time.Minute
)

// pulled is the part of the contents that a pull subscription has. Its status changes when the leases run out, so it is
// not among the others. It allows one attempt, so that the outcome of that does not depend on its maxage.
type pulled struct {
	// A worker holds the first two events. It comes back for the first one only.
	Events   []cloudEvent
	Receipts []string
	// The leases began between these two.
	Asked, Received time.Time
	LastReceive     time.Time
}

func stockPulled(t *testing.T, r *replica) *pulled {
	p := &pulled{Events: numbered(pulledID, 3, 8)}
	r.subscribe(t, "{name: %s, source: %[1]s, protocol: PULL, delivery: {retry: {attempts: 1}}}", pulledID)
	r.publish(t, resource.DefaultBus, p.Events)
	p.Asked = time.Now()
	for _, want := range p.Events[:2] {
		m := r.receiveOne(t, pulledID, storedLease)
		sameJSON(t, "a leased event", plain(m.Event), want)
		p.Receipts = append(p.Receipts, m.Receipt)
	}
	p.Received, p.LastReceive = time.Now(), r.status(t, pulledID).Pull.LastReceive
	return p
}

func (r *replica) receiveOne(t *testing.T, id string, lease time.Duration) client.Message {
	t.Helper()
	received, err := r.Receive(t.Context(), id, client.ReceiveOptions{Wait: resource.MaxWait, Lease: lease})
	check(t, err)
	check(t, expect(len(received.Messages) == 1, "%s gave %d events for one", id, len(received.Messages)))
	return received.Messages[0]
}

// verify comes first after a start, since a lease that has run out meanwhile gets only a few seconds more. The short
// form allows that even those pass on a busy machine, but the bus must then have ended the lease, and must say so.
func (p *pulled) verify(t *testing.T, r *replica) {
	t.Helper()
	returning := p.Receipts[:1]
	if time.Since(p.Received) < storedLease {
		returning = p.Receipts // the other's end is not worth the wait
	}
	acked := eventually(t, func() (resource.Settlement, error) { return r.Ack(t.Context(), pulledID, returning) })
	status := r.status(t, pulledID)
	tooLate := !*long && time.Since(p.Asked) > storedLease && status.Pull.Leased < len(p.Receipts)-len(acked.Succeeded)
	check(t, expect(len(acked.Failed) == 0 || tooLate, "a stored lease does not take its receipt: %+v", acked))
	sameJSON(t, "the time of the last receive", status.Pull.LastReceive, p.LastReceive)

	m := r.receiveOne(t, pulledID, storedLease)
	check(t, expect(plain(m.Event) == p.Events[2] && m.Attempt == 1, "got attempt %d at %s, and not the event that waited", m.Attempt, m.Event.ID()))
	must(r.Ack(t.Context(), pulledID, []string{m.Receipt}))

	var ranOut, dead []cloudEvent
	for n, receipt := range p.Receipts {
		if !slices.Contains(acked.Succeeded, receipt) {
			ranOut = append(ranOut, p.Events[n])
		}
	}
	r.awaitStatus(t, pulledID, "end every event once", func(s resource.Status) bool {
		return s.Backlog == 0 && s.Delivered == uint64(len(p.Events)-len(ranOut)) && s.DeadLetters == uint64(len(ranOut))
	})
	for _, letter := range r.deadLetters(t, pulledID) {
		check(t, expect(strings.Contains(letter.Reason, "its lease ran out"), "%s is a dead letter because: %s", letter.Event.ID(), letter.Reason))
		dead = append(dead, plain(letter.Event))
	}
	slices.SortFunc(dead, func(a, b cloudEvent) int { return strings.Compare(a.ID, b.ID) })
	sameJSON(t, "the events whose leases ran out", dead, ranOut)
}

// verifyJournal reads the leases as they were stored, which no clock changes.
func (p *pulled) verifyJournal(t *testing.T, lane *backlog.Lane) {
	t.Helper()
	var receipts []string
	for _, l := range lane.Leases {
		receipts = append(receipts, hex.EncodeToString(l.Receipt[:]))
		since := time.UnixMilli(l.Since)
		check(t, expect(since.After(p.Asked.Add(-clockSlack)) && since.Before(p.Received.Add(clockSlack)) && l.Until-l.Since == storedLease.Milliseconds(),
			"a stored lease runs from %s to %s", since, time.UnixMilli(l.Until)))
	}
	sameJSON(t, "the stored receipts", receipts, p.Receipts)
}
