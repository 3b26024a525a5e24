package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	// ownerTimeout is long enough to sit out a failover.
	ownerTimeout = 12 * time.Second
	// broadcastTimeout keeps one replica that is gone from holding up the answers of the rest.
	broadcastTimeout = time.Second
)

// PeerCalls asks replicas what only their memory knows, so that every replica gives the same answers. Requests and
// responses travel as JSON. A call may be repeated, so that must do no harm.
type PeerCalls[Request, Response any] struct {
	cluster *Cluster
	handle  func(context.Context, Request) (Response, error)
}

// NewPeerCalls makes handle this replica's side of all calls. It comes before Join. For a shard that does not run
// here, handle returns ErrNotOwner.
func NewPeerCalls[Request, Response any](c *Cluster, handle func(context.Context, Request) (Response, error)) PeerCalls[Request, Response] {
	c.serve = func(ctx context.Context, data []byte) ([]byte, error) {
		var request Request
		if err := json.Unmarshal(data, &request); err != nil {
			return nil, err
		}
		response, err := handle(ctx, request)
		return codec.JSON(response), err
	}
	return PeerCalls[Request, Response]{c, handle}
}

// CallOwner waits for a shard to have an owner that answers. It returns store.ErrNotFound if the shard's bus is deleted.
func (p PeerCalls[Request, Response]) CallOwner(ctx context.Context, shard store.ShardID, request Request) (Response, error) {
	c, deadline := p.cluster, time.Now().Add(ownerTimeout)
	for pause := time.Millisecond; ; pause = min(2*pause, balanceEvery/2) {
		response, err := p.handle(ctx, request)
		if owner := c.knownLease(shard).Owner; errors.Is(err, ErrNotOwner) && owner != 0 && owner != c.Self() {
			response, err = p.Call(ctx, owner, request)
		}
		switch {
		case err == nil:
			return response, nil
		case !slices.Contains(c.shards.List(), shard):
			return response, store.ErrNotFound
		case time.Now().After(deadline) || c.leaving.Load() || c.store.Shared() && c.store.Writable() != nil:
			return response, refusal.New(refusal.ErrUnavailable, "no replica answers for the subscription's shard just now (%v); try again shortly", err)
		}
		if !background.Sleep(ctx, pause) {
			return response, ctx.Err()
		}
	}
}

// CallEveryone returns the responses of all members, this one included. It leaves out, and logs, any that fails or
// takes longer than a second.
func (p PeerCalls[Request, Response]) CallEveryone(ctx context.Context, request Request) ([]Response, error) {
	c := p.cluster
	if err := c.mirror.Current(ctx); err != nil {
		return nil, err
	}
	own, err := p.handle(ctx, request)
	if err != nil {
		return nil, err
	}
	callCtx, cancel := context.WithTimeout(ctx, broadcastTimeout)
	defer cancel()
	peers := c.knownPeers()
	delete(peers, c.Self())
	responses := make(chan Response, len(peers))
	var calls sync.WaitGroup
	for id := range peers {
		calls.Go(func() {
			response, err := p.Call(callCtx, id, request)
			c.logger.Failure(ctx, "a replica did not answer", err, "replica", id)
			if err == nil {
				responses <- response
			}
		})
	}
	calls.Wait()
	close(responses)
	all := []Response{own}
	for response := range responses {
		all = append(all, response)
	}
	return all, nil
}

// Call asks one other replica, once.
func (p PeerCalls[Request, Response]) Call(ctx context.Context, peer store.ID, request Request) (response Response, err error) {
	data, err := p.cluster.store.CallPeer(ctx, peer, codec.JSON(request))
	if err != nil {
		return response, err
	}
	err = json.Unmarshal(data, &response)
	return response, err
}
