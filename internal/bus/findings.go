package bus

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

// The owner's half of a trace: which lanes take an event, and where it waits in them.

type traceQuestion struct {
	Position resource.Position `json:"position"`
	Lane     store.ID          `json:"lane,omitzero"` // zero for all
	Limit    int               `json:"limit"`
}

type traceAnswer struct {
	Total    int       `json:"total"`
	Matched  int       `json:"matched"`
	Findings []finding `json:"findings"`
}

// A finding is what a shard's owner knows about an event in one lane.
type finding struct {
	ID      string           `json:"id"`
	Lane    store.ID         `json:"lane"`
	Matched bool             `json:"matched,omitempty"`
	Waiting resource.Outcome `json:"waiting,omitempty"` // empty if the lane does not hold it
	Due     int64            `json:"due,omitempty"`
	Note    string           `json:"note,omitempty"`

	lane   *lane
	sub    *sub
	filter *dialects.Filter
}

func compareFindings(a, b finding) int {
	switch {
	case a.Matched == b.Matched:
		return strings.Compare(a.ID, b.ID)
	case a.Matched:
		return -1
	}
	return 1
}

func (s *shard) trace(ctx context.Context, q traceQuestion) (traceAnswer, error) {
	item, err := s.log.item(ctx, q.Position)
	if err != nil {
		return traceAnswer{}, err
	}
	var a traceAnswer
	s.mu.Lock()
	for uid, l := range s.lanes {
		if l.plan != nil && (q.Lane == 0 || q.Lane == uid) {
			a.Findings = append(a.Findings, finding{ID: l.sub.id, Lane: uid, lane: l, sub: l.sub, filter: l.plan.Filter})
		}
	}
	s.mu.Unlock()
	for i := range a.Findings {
		if f := &a.Findings[i]; f.matches(q.Position, item.Event) {
			f.Matched = true
			a.Matched++
		}
	}
	slices.SortFunc(a.Findings, compareFindings)
	a.Total, a.Findings = len(a.Findings), a.Findings[:min(len(a.Findings), q.Limit)]
	for i := 0; i < len(a.Findings) && err == nil; i++ {
		err = a.Findings[i].locate(ctx, q.Position)
	}
	return a, err
}

func (f *finding) matches(p resource.Position, ev event.Event) bool {
	filter := f.filter
	if selected, earlier := f.sub.earlierAt(p); earlier {
		if compiled, err := selected.compile(); err == nil {
			filter = compiled
		}
	}
	return p >= f.sub.Start && filter.Match(ev)
}

// locate looks for the event in the lane's window and backlog.
func (f *finding) locate(ctx context.Context, p resource.Position) error {
	for _, probe := range f.locateInMemory(p) {
		data, err := f.lane.shard.engine.store.LoadChunk(ctx, probe.Seq, probe.Label)
		if err != nil {
			return err // also if the chunk was used up just now: the question is then asked again
		}
		entries, err := probe.Entries(data)
		if i := slices.IndexFunc(entries, func(e backlog.Entry) bool { return e.Known() == p }); i >= 0 {
			f.wait(entries[i])
		}
		if err != nil || f.Waiting != "" {
			return err
		}
	}
	return nil
}

func (f *finding) locateInMemory(p resource.Position) []backlog.Probe {
	l, s := f.lane, f.lane.shard
	s.mu.Lock()
	defer s.mu.Unlock()
	if state, reason, until := l.state(nowMillis()); state != resource.Active {
		f.Note = fmt.Sprintf("The subscription is %s: %s.", state, reason)
		if !until.IsZero() {
			f.Due = until.UnixMilli()
		}
	}
	if f.Matched && (p >= s.marks.Next || l.backfilling() && p >= l.backfillCursor()) {
		f.Waiting = resource.Pending
		return nil
	}
	if i := slices.IndexFunc(l.open, func(j *job) bool { return j.Known() == p }); i >= 0 {
		j := l.open[i]
		if f.wait(j.Entry); j.attempt != nil {
			f.Waiting, f.Due, f.Note = resource.Pending, 0, "An attempt is in flight."
		} else if j.prev != nil {
			f.Note = strings.TrimSpace(fmt.Sprintf("The event at %s has the same orderby value, and goes first. %s", j.prev.Known(), f.Note))
		}
		return nil
	}
	found, stored := l.queues.Find(p)
	if len(found) > 0 {
		f.wait(found[0])
		return nil
	}
	return stored
}

func (f *finding) wait(e backlog.Entry) {
	switch f.Due = max(f.Due, e.Due); {
	case e.Doomed:
		f.Waiting, f.Due, f.Note = resource.Pending, 0, "It is given up, and its dead letter is not stored yet."
	case e.Attempts > 0:
		f.Waiting = resource.Retrying
	case e.Due > nowMillis():
		f.Waiting = resource.Delayed
	default:
		f.Waiting = resource.Pending
	}
}
