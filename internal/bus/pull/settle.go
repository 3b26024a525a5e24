package pull

import (
	"context"
	"time"

	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// An Action is what a worker does with the events that it holds.
type Action = lane.Action

// These are the actions.
const (
	Ack     = lane.Ack
	Release = lane.Release
	Reject  = lane.RejectEvent
	Extend  = lane.Extend
)

// A Settlement is one action for some receipts.
type Settlement struct {
	Action   Action
	Receipts []string
	// After is the delay of a Release, or the lease of an Extend. If it is nil, the subscription's backoff or lease applies.
	After *time.Duration
	// Reason may say why the events are released or rejected.
	Reason string
}

const (
	detailMalformed = "this is not a receipt; send the receipt of a message as it came"
	detailEnded     = "no lease runs under this receipt: it was settled, ran out, or is of another subscription"

	messageNotReturned = "events that never reached their worker stay leased until their leases run out"
)

// Settle carries a settlement out, and says which receipts it took effect for.
func (p *Service) Settle(ctx context.Context, sub *catalog.Subscription, s Settlement) (resource.Settlement, error) {
	request := settleRequest{Subscription: sub.UID, Settlement: lane.Settlement{Action: s.Action, After: lane.ByPolicy, Reason: resource.Clip(s.Reason)}}
	if s.After != nil {
		request.Settlement.After = s.After.Milliseconds()
	}
	request.Receipts = make([]lane.Receipt, 0, len(s.Receipts))
	wellFormed := make([]bool, len(s.Receipts))
	for i, text := range s.Receipts {
		var receipt lane.Receipt
		receipt, wellFormed[i] = parseReceipt(text)
		if wellFormed[i] {
			request.Receipts = append(request.Receipts, receipt)
		}
	}
	running, err := p.settle(ctx, sub.Shard, request)
	if err != nil {
		return resource.Settlement{}, err
	}
	result := resource.Settlement{Succeeded: make([]string, 0, len(running)), Failed: []resource.FailedReceipt{}}
	for i, text := range s.Receipts {
		switch {
		case !wellFormed[i]:
			result.Failed = append(result.Failed, resource.FailedReceipt{Receipt: text, Detail: detailMalformed})
			continue
		case running[0]:
			result.Succeeded = append(result.Succeeded, text)
		default:
			result.Failed = append(result.Failed, resource.FailedReceipt{Receipt: text, Detail: detailEnded})
		}
		running = running[1:]
	}
	return result, nil
}

// Return is for messages that have not reached their worker. They are offered again, and no attempt is spent.
func (p *Service) Return(sub *catalog.Subscription, messages []Message) {
	p.giveBack(sub.Shard, sub.UID, messages)
}

func (p *Service) giveBack(shard store.ShardID, subscription store.ID, messages []Message) {
	request := settleRequest{Subscription: subscription, Settlement: lane.Settlement{Action: lane.Return}}
	for _, m := range messages {
		request.Receipts = append(request.Receipts, m.Receipt)
	}
	_, err := p.settle(p.ctx, shard, request)
	p.config.Logger.Failure(p.ctx, messageNotReturned, err, "count", len(messages))
}

func (p *Service) settle(ctx context.Context, shard store.ShardID, request settleRequest) (running []bool, err error) {
	response, err := p.config.Peers.CallOwner(ctx, shard, Request{Settle: &request})
	if err != nil {
		return nil, err
	}
	if response.Refusal == nil && len(response.Running) != len(request.Receipts) {
		return nil, refusal.New(refusal.ErrUnavailable, "the replica that runs the subscription does not know workers; upgrade it")
	}
	return response.Running, response.Refusal.Err()
}
