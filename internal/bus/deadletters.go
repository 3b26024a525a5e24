package bus

import (
	"context"
	"errors"
	"time"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/deadletters"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/bus/shard"
	"github.com/eventbus/eventbus/internal/bus/sysevents"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

func (e *Engine) deadLettersOf(s *catalog.Subscription) deadletters.Client {
	return deadletters.Client{
		Subscription: s.UID, Stored: e.store.DeadLetters(s.Shard),
		Ask: func(ctx context.Context, q deadletters.Query) (*deadletters.Answer, error) {
			response, err := e.callOwner(ctx, peerRequest{Shard: s.Shard, DeadLetters: &q})
			return response.DeadLetters, err
		},
	}
}

// A DeadLetterChoice says which dead letters a call is about. Its zero value is all of them.
type DeadLetterChoice = deadletters.Choice

// DeadLetters returns a page, oldest first, and the cursor of the next page if there is one. It ignores the choice's positions.
func (e *Engine) DeadLetters(ctx context.Context, id string, choice DeadLetterChoice, after string, limit int) (page []resource.DeadLetter, next string, err error) {
	defer explain(&err)
	s, err := e.subscription(ctx, id)
	if err != nil {
		return nil, "", err
	}
	if choice.Narrowed() && !e.store.Upgraded() {
		return nil, "", errNotUpgraded
	}
	letters, next, err := e.deadLettersOf(s).List(ctx, choice, after, pageSize(limit), pageBytes)
	for _, l := range letters {
		cause, status := deadletters.Classify(l.Reason)
		page = append(page, resource.DeadLetter{
			Position: l.Position, Event: l.Item.Event, Reason: l.Reason, Cause: cause, Status: status, Attempts: l.Attempts, Time: l.Time,
		})
	}
	return page, next, err
}

// DeadLetterGroups counts the selected dead letters by cause and status, and has the largest group first.
func (e *Engine) DeadLetterGroups(ctx context.Context, id string, only deadletters.Selector) (_ []resource.DeadLetterGroup, err error) {
	defer explain(&err)
	s, err := e.subscription(ctx, id)
	if err != nil {
		return nil, err
	}
	if !e.store.Upgraded() {
		return nil, errNotUpgraded
	}
	return e.deadLettersOf(s).Groups(ctx, only)
}

// Redrive delivers dead letters again. It may take as long as the sink does. When ctx ends or the engine stops, it
// returns what it has done by then.
func (e *Engine) Redrive(ctx context.Context, id string, choice DeadLetterChoice) (result resource.Redrive, err error) {
	defer explain(&err)
	err = e.takeDeadLetters(ctx, id, choice, func(s *catalog.Subscription, b *openBus) (err error) {
		if err := access.FromContext(ctx).MaySendByHand(b.Name); err != nil {
			return err
		}
		result, err = e.keeper.Redrive(ctx, e.deadLettersOf(s), choice, deadletters.Destination{
			Log: b.log, MaxBytes: func() int64 { return e.busSettings(b.UID).MaxBytes },
			Progress: func(ctx context.Context) (deadletters.Progress, error) { return e.redriveProgress(ctx, s) },
		})
		if result.Redriven > 0 {
			e.record(ctx, s, sysevents.Report{Type: sysevents.SubscriptionRedriven, Count: uint64(result.Redriven)})
		}
		return err
	})
	if result.Remaining > 0 && (errors.Is(err, refusal.ErrStopping) || ctx.Err() != nil && errors.Is(err, ctx.Err())) {
		return result, nil
	}
	return result, err
}

func (e *Engine) redriveProgress(ctx context.Context, s *catalog.Subscription) (deadletters.Progress, error) {
	if e.stopping.Load() {
		return deadletters.Progress{}, refusal.ErrStopping
	}
	response, err := e.callOwner(ctx, peerRequest{Shard: s.Shard, Statuses: []store.ID{s.UID}, Queue: s.UID})
	if err == nil && len(response.List) == 0 {
		err = store.ErrNotFound
	}
	if err != nil {
		return deadletters.Progress{}, err
	}
	status, queue := response.List[0], response.Queue
	if queue == nil {
		// The owner is of format 1.
		queue = &shard.Queue{Open: int(status.Backlog), Ahead: int(status.Backlog)}
	}
	pull := status.Pull
	unattended := pull != nil && pull.Waiting+pull.Leased == 0 && time.Since(pull.LastReceive) > time.Second
	return deadletters.Progress{
		Sending: status.State == resource.Active && !unattended, Open: queue.Open, Queued: queue.Ahead,
		Delivered: status.Delivered + status.Dropped, Routed: response.Next,
	}, nil
}

// DeleteDeadLetters removes the chosen ones for good.
func (e *Engine) DeleteDeadLetters(ctx context.Context, id string, choice DeadLetterChoice) (deleted int, err error) {
	defer explain(&err)
	err = e.takeDeadLetters(ctx, id, choice, func(s *catalog.Subscription, _ *openBus) (err error) {
		deleted, err = e.deadLettersOf(s).Delete(ctx, choice)
		if deleted > 0 {
			e.record(ctx, s, sysevents.Report{Type: sysevents.SubscriptionPurged, Count: uint64(deleted)})
		}
		return err
	})
	return deleted, err
}

// takeDeadLetters calls take while no other request has the subscription's dead letters. Two at once would redrive the
// same events.
func (e *Engine) takeDeadLetters(ctx context.Context, id string, choice DeadLetterChoice, take func(*catalog.Subscription, *openBus) error) error {
	s, b, err := e.subscriptionAt(ctx, id, 0)
	if err != nil {
		return err
	}
	if choice.Narrowed() && !e.store.Upgraded() {
		return errNotUpgraded
	}
	if len(choice.Positions) > MaxPage {
		return refusal.BadInput("/positions", "give at most %d positions at a time", MaxPage)
	}
	unlock, err := e.cluster.TryLock(ctx, "redrive."+s.UID.String())
	if errors.Is(err, store.ErrConflict) {
		err = refusal.New(ErrConflict, "another request is redriving or deleting this subscription's dead letters: wait for it to end")
	}
	if err != nil {
		return err
	}
	defer unlock()
	return take(s, b)
}

// deadLetterPeers implements deadletters.Peers. calls is a pointer because the engine sets it up later.
type deadLetterPeers struct {
	calls    *peerCalls
	registry *registry
}

func (p deadLetterPeers) Holdings(ctx context.Context) (all []deadletters.Holdings, shards int, err error) {
	responses, err := p.calls.CallEveryone(ctx, peerRequest{Holdings: true})
	for _, response := range responses {
		all = append(all, response.Holdings)
	}
	for _, b := range p.registry.allBuses() {
		shards += b.Settings.Shards
	}
	return all, shards, err
}

func (p deadLetterPeers) GiveWay(ctx context.Context, id store.ShardID, claim deadletters.Claim) (bool, error) {
	response, err := p.calls.CallOwner(ctx, id, peerRequest{Shard: id, GiveWay: &claim})
	return response.GaveWay, err
}
