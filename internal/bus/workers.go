package bus

import (
	"context"
	"errors"

	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/cluster"
	"github.com/eventbus/eventbus/internal/bus/pull"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// A Queue is a subscription as its workers see it. It is for one request.
type Queue struct {
	service *pull.Service
	sub     *catalog.Subscription
	// Bus names the subscription's bus.
	Bus string
}

// Queue looks a subscription up. Whether it is one for workers shows when they use it.
func (e *Engine) Queue(ctx context.Context, id string) (_ Queue, err error) {
	defer explain(&err)
	if e.stopping.Load() {
		return Queue{}, refusal.ErrStopping
	}
	s, err := e.catalog.Subscription(ctx, id)
	if known := e.catalog.KnownSubscription(id); known != nil && errors.Is(err, store.ErrUnavailable) {
		// A settlement needs no store, and its lease would run out meanwhile.
		s, err = known, nil
	}
	if err != nil {
		return Queue{}, err
	}
	b := e.catalog.BusByUID(s.Shard.Bus)
	if b == nil {
		return Queue{}, store.ErrNotFound
	}
	if !e.store.Upgraded() {
		return Queue{}, refusal.New(ErrConflict, "there are no pull subscriptions until all replicas are upgraded")
	}
	return Queue{service: e.pull, sub: s, Bus: b.Name}, nil
}

// Receive waits for events, and leases them. If ctx ends first it returns none. The caller releases the handout.
func (q Queue) Receive(ctx context.Context, want pull.Want) (_ pull.Handout, err error) {
	defer explain(&err)
	return q.service.Receive(ctx, q.sub, want)
}

// Settle ends or extends leases.
func (q Queue) Settle(ctx context.Context, s pull.Settlement) (_ resource.Settlement, err error) {
	defer explain(&err)
	return q.service.Settle(ctx, q.sub, s)
}

// Return takes back messages that could not be written to their worker. They spend no attempt.
func (q Queue) Return(messages []pull.Message) { q.service.Return(q.sub, messages) }

// pullPeers is pull.Peers. Its calls are wired after it is made.
type pullPeers struct {
	calls   *peerCalls
	cluster *cluster.Cluster
	catalog *catalog.Catalog
}

func (p pullPeers) Self() store.ID { return p.cluster.Self() }

func (p pullPeers) CallOwner(ctx context.Context, id store.ShardID, request pull.Request) (pull.Response, error) {
	response, err := p.calls.CallOwner(ctx, id, peerRequest{Revision: p.catalog.Revision(), Shard: id, Pull: &request})
	return response.Pull, err
}

func (p pullPeers) Call(ctx context.Context, replica store.ID, request pull.Request) (pull.Response, error) {
	response, err := p.calls.Call(ctx, replica, peerRequest{Pull: &request})
	return response.Pull, err
}
