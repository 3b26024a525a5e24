package bus

import (
	"context"
	"strconv"

	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/bus/shard"
	"github.com/eventbus/eventbus/internal/millis"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// backlogPage keeps an owner's response within one message.
const backlogPage = 200

// Attempts returns a subscription's latest attempts, newest first. An empty outcome is any. The events' names are read
// from the log, so that they cost a delivery nothing.
func (e *Engine) Attempts(ctx context.Context, id string, outcome resource.Outcome, limit int) (attempts []resource.Attempt, err error) {
	defer explain(&err)
	s, b, err := e.subscriptionAt(ctx, id, 0)
	if err != nil {
		return nil, err
	}
	response, err := e.callOwner(ctx, peerRequest{Shard: s.Shard, Statuses: []store.ID{s.UID}, SaveAttempts: true})
	if list := response.List; err != nil || len(list) == 0 || list[0].Matched == 0 {
		return nil, err
	}
	found, err := e.store.RecentAttempts(ctx, s.Shard, s.UID, outcome, pageSize(limit))
	if err != nil {
		return nil, err
	}
	positions := make([]resource.Position, len(found))
	for i, a := range found {
		positions[i] = a.Position
	}
	names, err := b.log.Names(ctx, positions)
	for _, a := range found {
		a.EventName = names[a.Position]
		attempts = append(attempts, a.Attempt)
	}
	return attempts, err
}

// Backlog returns a page of the events that wait for a subscription, about in the order in which they will go, and the
// cursor of the next page if there is one. The cursor counts places in a queue, so if that moves, pages miss or repeat
// some events.
func (e *Engine) Backlog(ctx context.Context, id, after string, limit int) (page []resource.WaitingEvent, next string, err error) {
	defer explain(&err)
	skip, err := parseBacklogCursor(after)
	if err != nil {
		return nil, "", err
	}
	s, b, err := e.subscriptionAt(ctx, id, 0)
	if err != nil {
		return nil, "", err
	}
	q := shard.BacklogQuery{Lane: s.UID, Skip: skip, Limit: min(pageSize(limit), backlogPage)}
	response, err := e.callOwner(ctx, peerRequest{Shard: s.Shard, Backlog: &q})
	if err != nil {
		return nil, "", err
	}
	if response.Backlog == nil {
		return nil, "", errNotUpgraded
	}
	matches := response.Backlog.Matches
	positions := make([]resource.Position, len(matches))
	for i, m := range matches {
		positions[i] = m.At
	}
	names, err := b.log.Names(ctx, positions)
	for _, m := range matches {
		page = append(page, waitingEvent(m, names[m.At]))
	}
	if listed := skip + len(page); listed < response.Backlog.Total {
		next = strconv.Itoa(listed)
	}
	return page, next, err
}

func parseBacklogCursor(text string) (skip int, err error) {
	if text == "" {
		return 0, nil
	}
	n, err := strconv.ParseUint(text, 10, 30)
	if err != nil {
		return 0, refusal.BadInput("/after", "%.40q is no cursor: follow the Link header of the page before", text)
	}
	return int(n), nil
}

func waitingEvent(m shard.WaitingMatch, name resource.EventName) resource.WaitingEvent {
	// A backlog keeps the status of the last attempt, but not its error.
	var last resource.Attempt
	if m.Status != 0 {
		last = resource.Attempt{Attempt: m.Attempts, Outcome: resource.Failed, Status: m.Status}
	}
	return resource.WaitingEvent{
		Position: m.Known, EventName: name, Outcome: m.Waiting, Summary: waitingSummary(m.Wait, last),
		Attempts: m.Attempts, Status: m.Status, NextAttempt: millis.Time(m.Due),
	}
}
