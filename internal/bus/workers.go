package bus

import (
	"context"
	"errors"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/cluster"
	"github.com/eventbus/eventbus/internal/bus/pull"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// A Queue is a subscription as its workers see it. It is for one request.
//
// It goes by this replica's copy of the catalog, and asks the store only before it refuses. Workers then reach their
// leases while NATS is slow or away.
type Queue struct {
	// Bus names the subscription's bus.
	Bus string

	sub     *catalog.Subscription
	service *pull.Service
	// lookUp finds the subscription again, for the same caller.
	lookUp func(context.Context) (*catalog.Subscription, error)
}

// Queue looks a subscription up. If that is no pull subscription, Receive and Settle refuse it.
func (e *Engine) Queue(ctx context.Context, id string) (_ Queue, err error) {
	defer explain(&err)
	if e.stopping.Load() {
		return Queue{}, refusal.ErrStopping
	}
	caller := access.FromContext(ctx)
	lookUp := func(ctx context.Context) (*catalog.Subscription, error) {
		return e.subscription(access.NewContext(ctx, caller), id)
	}
	s := e.catalog.KnownSubscription(id)
	if s == nil || e.catalog.BusByUID(s.Shard.Bus) == nil || !e.sees(caller, s) {
		s, err = lookUp(ctx)
		if err != nil {
			return Queue{}, err
		}
	}
	b := e.catalog.BusByUID(s.Shard.Bus)
	if b == nil {
		return Queue{}, store.ErrNotFound
	}
	if !e.store.Upgraded() {
		return Queue{}, refusal.New(ErrConflict, "there are no pull subscriptions until all replicas are upgraded")
	}
	return Queue{Bus: b.Name, sub: s, service: e.pull, lookUp: lookUp}, nil
}

// Receive waits for events, and leases them. If ctx ends first it returns none. The caller releases the handout.
func (q *Queue) Receive(ctx context.Context, want pull.Want) (handout pull.Handout, err error) {
	err = q.try(ctx, func() (err error) {
		handout, err = q.service.Receive(ctx, q.sub, want)
		return err
	})
	return handout, err
}

// Settle ends or extends leases.
func (q *Queue) Settle(ctx context.Context, s pull.Settlement) (result resource.Settlement, err error) {
	err = q.try(ctx, func() (err error) {
		result, err = q.service.Settle(ctx, q.sub, s)
		return err
	})
	return result, err
}

// Return takes back messages that could not be written to their worker. They spend no attempt.
func (q *Queue) Return(messages []pull.Message) { q.service.Return(q.sub, messages) }

// try repeats a refused call once the catalog is current, since another replica may just have written the subscription.
func (q *Queue) try(ctx context.Context, call func() error) (err error) {
	defer explain(&err)
	refused := refusal.Explain(call())
	if !errors.Is(refused, ErrNotFound) && !errors.Is(refused, ErrConflict) {
		return refused
	}
	current, err := q.lookUp(ctx)
	if err != nil {
		return err
	}
	if current.Shard.Bus != q.sub.Shard.Bus {
		return refusal.New(ErrUnavailable, "the subscription has just been made anew on another bus; try again")
	}
	q.sub = current
	return call()
}

// pullPeers implements pull.Peers. calls is a pointer because the engine sets it up later.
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
