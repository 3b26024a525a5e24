package bus

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/bus/deadletters"
	"github.com/eventbus/eventbus/internal/resource"
)

func TestAReplayThatDeliversRemovesTheDeadLetters(t *testing.T) {
	r := newRig(t)
	r.sink.answer("s", always(http.StatusBadRequest))
	r.subscribe("s")
	receipts := r.publish(r.events(3000, "t", "")...)
	r.settled("s")

	// The first hundred lie before the range, and one in it fails again.
	stubborn := receipts[300].ID
	r.sink.answer("s", func(q *request) int {
		if q.id() == stubborn {
			return http.StatusUnprocessableEntity
		}
		return http.StatusOK
	})
	must(r.Replay(r.ctx, "s", resource.ReplayRange{From: receipts[100].Position.String()}))(t)
	r.settled("s")
	left := append(idsOf(receipts[:100]), stubborn)
	equalIDs(t, "dead letters at once", r.deadIDs("s"), left)
	r.restart()
	equalIDs(t, "dead letters after a clean stop", r.deadIDs("s"), left)
	equal(t, "lost", r.status("s").Lost, nil)

	r.sink.answer("s", nil)
	equal(t, "redriven", must(r.Redrive(r.ctx, "s", DeadLetterChoice{}))(t).Redriven, len(left))
	r.settled("s")
	equalIDs(t, "each is delivered once", sorted(r.sink.accepted("s")), idsOf(receipts))
}

func TestAReplayRemovesTheLettersOfEvictedEventsThatTheLogStillHas(t *testing.T) {
	r := newRig(t)
	receipts := r.evictFor(200, "s")
	groups := must(r.DeadLetterGroups(r.ctx, "s", deadletters.Selector{}))(t)
	equal(t, "the cause", groups[0].Cause, resource.CauseEvicted)
	equal(t, "counted", groups[0].Count, r.status("s").DeadLetters)
	r.configure(resource.BusSettings{MaxBytes: 100 << 20})
	r.resume("s")
	must(r.Replay(r.ctx, "s", resource.ReplayRange{From: "earliest"}))(t)
	r.settled("s")
	delivered := slices.Compact(sorted(r.sink.accepted("s")))
	equalIDs(t, "each is delivered or a dead letter, and none both", sorted(append(delivered, r.deadIDs("s")...)), idsOf(receipts))
}

func TestEveryReplicaResendsRetriesAndListsWhatWaits(t *testing.T) {
	first := newRig(t, onNATS)
	second := first.replica()
	first.await("the upgrade", func() bool { return first.config.Store.Upgraded() && second.config.Store.Upgraded() })
	first.sink.answer("s", func(q *request) int {
		if q.events[0].Type() == "refused" {
			return http.StatusBadRequest
		}
		return http.StatusInternalServerError
	})
	first.subscribe("s", "delivery: {retry: {backoff: 1h, maxbackoff: 1h}}")
	first.subscribe("other")
	dead, retrying := first.publish(first.events(2, "refused", "")...), first.publish(first.events(3, "t", "")...)
	first.awaitStatus("s", "every first attempt", func(s resource.Status) bool { return s.DeadLetters == 2 && s.Failures == 5 })
	first.sink.answer("s", nil)

	for i, r := range []*rig{first, second} {
		waiting, _, err := r.Backlog(r.ctx, "s", "", 0)
		check(t, err)
		equal(t, "waiting", len(waiting), 3-i)
		equal(t, "why", strings.Contains(waiting[0].Summary, "Attempt 1 failed") && waiting[0].Status == 500 && waiting[0].EventType == "t", true)
		equal(t, "groups", must(r.DeadLetterGroups(r.ctx, "s", deadletters.Selector{Status: new(400)}))(t)[0].Count, uint64(2-i))

		_, err = r.Resend(r.ctx, "s", retrying[i].Position, false)
		refused(t, err, ErrUnwanted)
		must(r.Retry(r.ctx, "s", retrying[i].Position))(t)
		must(r.Resend(r.ctx, "s", dead[i].Position, false))(t)
		first.awaitStatus("s", "both", func(s resource.Status) bool { return s.Delivered == uint64(2*i+2) && s.DeadLetters == uint64(1-i) })
		equal(t, "the trace of what was resent", r.fate("s", dead[i].Position).Outcome, resource.Delivered)
		_, err = r.Retry(r.ctx, "s", retrying[i].Position)
		refused(t, err, ErrConflict)
	}
	equal(t, "the retry that nobody asked for", first.fate("s", retrying[2].Position).Outcome, resource.Retrying)
	must(second.Retry(second.ctx, "s", 0))(t)
	first.settled("s")
	equal(t, "deliveries to the other subscription", first.settled("other").Delivered, 5)
}

func TestALongBacklogIsListedInItsOrder(t *testing.T) {
	r := newRig(t)
	r.subscribe("s")
	r.pause("s")
	receipts := r.publish(r.events(1500, "t", "")...)
	r.awaitStatus("s", "the backlog", func(s resource.Status) bool { return s.Backlog == 1500 })
	r.restart()
	var ids []string
	for after, more := "", true; more; more = after != "" {
		page, next, err := r.Backlog(r.ctx, "s", after, MaxPage)
		check(t, err)
		for _, w := range page {
			equal(t, "the reason names the pause", strings.Contains(w.Summary, "is paused"), true)
			ids = append(ids, w.EventID)
		}
		after = next
	}
	equalIDs(t, "listed", ids, idsOf(receipts))
}

func FuzzBacklogCursor(f *testing.F) {
	for _, seed := range []string{"", "200", "-1", "9223372036854775807", "1-0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if skip, err := parseBacklogCursor(text); err == nil && (skip < 0 || skip+MaxPage < 0) {
			t.Fatalf("%q gives %d", text, skip)
		}
	})
}
