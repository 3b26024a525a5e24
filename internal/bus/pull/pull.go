// Package pull serves the workers of pull subscriptions, on any replica. It bounds the requests that wait, and takes
// each to the owner of its subscription's shard. The leases themselves are the lanes'.
package pull

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/limitlog"
	"github.com/eventbus/eventbus/internal/bus/shard"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/store"
)

// Callers of the engine need these of the shard's types.
type (
	Want    = shard.Want
	Handout = shard.Handout
	Message = shard.Message
)

// Peers carries requests to the Handle of other replicas, or of this one.
type Peers interface {
	Self() store.ID
	// CallOwner waits for the shard to have an owner, and may repeat the request.
	CallOwner(context.Context, store.ShardID, Request) (Response, error)
	// Call tries once.
	Call(ctx context.Context, replica store.ID, request Request) (Response, error)
}

// Config is what a Service needs.
type Config struct {
	// Local returns a shard that runs here and is current, or nil.
	Local func(store.ShardID) *shard.Shard
	Peers Peers
	// MaxPeerMessage returns how many bytes one request to a peer may have.
	MaxPeerMessage func() int
	// HoldAnswer takes memory for an answer from another replica, if that can be had at once.
	HoldAnswer func(owner fair.Owner, bytes int) (fair.Grant, bool)
	// MaxWaiting bounds the requests for events on this replica.
	MaxWaiting int
	Logger     *limitlog.Logger
}

// A Service is one replica's. It is safe for concurrent use.
type Service struct {
	config Config
	// ctx ends when the engine has stopped.
	ctx  context.Context
	room *waitingRoom
	// serving counts the goroutines that wait here for the workers of other replicas.
	serving background.Group

	// mu guards the requests that wait for another replica's answer.
	mu        sync.Mutex
	forwarded map[store.ID]*forwarded
}

// New returns a Service that has no goroutines yet.
func New(ctx context.Context, config Config) *Service {
	return &Service{config: config, ctx: ctx, room: newWaitingRoom(config.MaxWaiting), forwarded: map[store.ID]*forwarded{}}
}

// Close waits until the workers of other replicas have their answers. It comes after every shard has stopped.
func (p *Service) Close() { p.serving.Close() }

// Waiting returns how many requests for events there are on this replica, and how many there may be.
func (p *Service) Waiting() (count, limit int) { return p.room.usage() }

// Receive waits for events, and leases them. If ctx ends first it returns none, and no error.
func (p *Service) Receive(ctx context.Context, sub *catalog.Subscription, want Want) (Handout, error) {
	if err := p.room.enter(sub.UID); err != nil {
		return Handout{}, err
	}
	defer p.room.leave(sub.UID)
	deadline := time.Now().Add(want.Wait)
	for {
		want.Wait = max(time.Until(deadline), 0)
		handout, err := p.receiveOnce(ctx, sub, want)
		switch {
		case len(handout.Messages) > 0:
			return handout, nil
		case ctx.Err() != nil:
			return Handout{}, nil
		case errors.Is(err, shard.ErrMoving):
			continue
		case err != nil || !time.Now().Before(deadline):
			return Handout{}, err
		}
	}
}

// receiveOnce may return before the wait is over.
func (p *Service) receiveOnce(ctx context.Context, sub *catalog.Subscription, want Want) (Handout, error) {
	if s := p.config.Local(sub.Shard); s != nil && s.TakesWorkers() {
		return s.Receive(ctx, sub.UID, want)
	}
	return p.forward(ctx, sub, want)
}
