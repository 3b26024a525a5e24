package bus

import (
	"context"

	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/cluster"
	"github.com/eventbus/eventbus/internal/bus/shard"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// A peerRequest asks a replica what only its memory knows. Replicas of different versions exchange it as JSON.
type peerRequest struct {
	// Revision is one of the catalog, which the owner first catches up with.
	Revision uint64 `json:"revision"`
	// A zero Shard asks for the replica's totals.
	Shard store.ShardID `json:"shard"`

	Statuses     []store.ID        `json:"statuses,omitempty"`
	Trace        *shard.TraceQuery `json:"trace,omitempty"`
	SaveAttempts bool              `json:"saveattempts,omitempty"`
}

type peerResponse struct {
	shard.Statuses
	Trace  shard.OwnerTrace `json:"trace,omitzero"`
	Totals resource.Stats   `json:"totals,omitzero"`
}

// callOwner makes sure that the owner knows every change of the catalog that this replica does.
func (e *Engine) callOwner(ctx context.Context, request peerRequest) (peerResponse, error) {
	request.Revision = e.catalog.Revision()
	return e.peers.CallOwner(ctx, request.Shard, request)
}

// A peerHandler answers for this replica, to others and to itself.
type peerHandler struct {
	catalog  *catalog.Catalog
	registry *registry
	self     func() store.ID
}

func (h peerHandler) handle(ctx context.Context, request peerRequest) (response peerResponse, err error) {
	if request.Shard.Bus == 0 {
		return peerResponse{Totals: h.totals()}, nil
	}
	s := h.registry.shard(request.Shard)
	if s == nil || !s.Current() {
		return response, cluster.ErrNotOwner
	}
	if err := h.catalog.Reach(ctx, request.Revision); err != nil {
		return response, err
	}
	response.Statuses = s.Statuses(request.Statuses)
	if request.Trace != nil {
		response.Trace, err = s.Trace(ctx, *request.Trace)
	}
	if request.SaveAttempts {
		s.SaveAttempts(ctx)
	}
	return response, err
}

func (e *Engine) wirePeerCalls() cluster.PeerCalls[peerRequest, peerResponse] {
	return cluster.NewPeerCalls(e.cluster, peerHandler{e.catalog, e.registry, e.cluster.Self}.handle)
}
