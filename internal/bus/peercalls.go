package bus

import (
	"context"

	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/cluster"
	"github.com/eventbus/eventbus/internal/bus/deadletters"
	"github.com/eventbus/eventbus/internal/bus/intake"
	"github.com/eventbus/eventbus/internal/bus/pull"
	"github.com/eventbus/eventbus/internal/bus/shard"
	"github.com/eventbus/eventbus/internal/bus/typecatalog"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// A peerRequest asks a replica what only its memory knows, or for what only a shard's owner may do.
// Replicas of different versions exchange it as JSON.
type peerRequest struct {
	// Revision is the revision of the catalog that the owner must reach before it answers.
	Revision uint64 `json:"revision"`
	// A zero Shard asks for the replica's totals.
	Shard store.ShardID `json:"shard"`

	Statuses     []store.ID          `json:"statuses,omitempty"`
	Trace        *shard.TraceQuery   `json:"trace,omitempty"`
	SaveAttempts bool                `json:"saveattempts,omitempty"`
	Backlog      *shard.BacklogQuery `json:"backlog,omitempty"`
	Retry        *shard.RetryQuery   `json:"retry,omitempty"`
	// Queue asks how much work that subscription has before it.
	Queue       store.ID           `json:"queue,omitzero"`
	DeadLetters *deadletters.Query `json:"deadletters,omitempty"`
	GiveWay     *deadletters.Claim `json:"giveway,omitempty"`
	// Buses limits the totals to those buses, and has them count the dead letters too.
	Buses []string `json:"buses,omitempty"`
	// Holdings asks, with a zero Shard, who holds most dead letters.
	Holdings bool `json:"holdings,omitempty"`
	// Pull is on behalf of a worker. With a zero Shard it brings the answer to one.
	Pull *pull.Request `json:"pull,omitempty"`
	// Source asks, with a zero Shard, for the replica's part of that source's status.
	Source string `json:"source,omitempty"`
	// Types asks, with a zero Shard, for the replica's part of a list of types.
	Types *typecatalog.Query `json:"types,omitempty"`
}

type peerResponse struct {
	shard.Statuses
	Trace  shard.OwnerTrace `json:"trace,omitzero"`
	Totals resource.Stats   `json:"totals,omitzero"`

	// A replica of format 1 sets none of the rest.
	DeadLetterCounts map[store.ID]uint64   `json:"deadlettercounts,omitempty"`
	Queue            *shard.Queue          `json:"queue,omitempty"`
	DeadLetters      *deadletters.Answer   `json:"deadletters,omitempty"`
	Backlog          *shard.BacklogPage    `json:"backlog,omitempty"`
	Retried          *shard.Wait           `json:"retried,omitempty"`
	GaveWay          bool                  `json:"gaveway,omitempty"`
	Holdings         deadletters.Holdings  `json:"holdings,omitzero"`
	Pull             pull.Response         `json:"pull,omitzero"`
	Source           resource.SourceStatus `json:"source,omitzero"`
	Types            typecatalog.Report    `json:"types,omitempty"`
	// DeadLetterSurplus comes with the totals. It is by how much the replica's dead letters outnumber their records.
	DeadLetterSurplus int64 `json:"deadlettersurplus,omitempty"`
}

type peerCalls = cluster.PeerCalls[peerRequest, peerResponse]

// callOwner makes sure that the owner knows every change of the catalog that this replica does.
func (e *Engine) callOwner(ctx context.Context, request peerRequest) (peerResponse, error) {
	request.Revision = e.catalog.Revision()
	return e.peers.CallOwner(ctx, request.Shard, request)
}

// A peerHandler answers for this replica, to others and to itself.
type peerHandler struct {
	catalog  *catalog.Catalog
	registry *registry
	keeper   *deadletters.Keeper
	pull     *pull.Service
	intake   *intake.Intake
	types    *typecatalog.Types
	self     func() store.ID
}

func (h peerHandler) handle(ctx context.Context, request peerRequest) (response peerResponse, err error) {
	if request.Holdings {
		return peerResponse{Holdings: h.keeper.Holdings()}, nil
	}
	if request.Pull != nil && request.Pull.Part != nil {
		return peerResponse{Pull: h.pull.HandlePart(*request.Pull)}, nil
	}
	if request.Source != "" {
		err := h.catalog.Reach(ctx, request.Revision)
		return peerResponse{Source: h.intake.Status(request.Source)}, err
	}
	if request.Types != nil {
		return peerResponse{Types: h.types.Report(*request.Types)}, nil
	}
	if request.Shard.Bus == 0 {
		return peerResponse{Totals: h.totals(request.Buses), DeadLetterSurplus: h.keeper.Surplus()}, nil
	}
	s := h.registry.currentShard(request.Shard)
	if s == nil {
		return response, cluster.ErrNotOwner
	}
	if err := h.catalog.Reach(ctx, request.Revision); err != nil {
		return response, err
	}
	if request.Pull != nil {
		response.Pull, err = h.pull.HandleForShard(s, *request.Pull)
		return response, err
	}
	if len(request.Statuses) > 0 {
		s.DeadLetters().AwaitIndex(ctx)
	}
	// Each of these covers at least the events that the one before it does.
	response.Statuses = s.Statuses(request.Statuses)
	response.Queue, response.DeadLetterCounts = s.Queue(request.Queue), s.DeadLetterCounts(request.Statuses)
	switch {
	case request.Trace != nil:
		response.Trace, err = s.Trace(ctx, *request.Trace)
	case request.Backlog != nil:
		response.Backlog, err = s.Backlog(ctx, *request.Backlog)
	case request.Retry != nil:
		response.Retried, err = s.Retry(ctx, *request.Retry)
	case request.DeadLetters != nil:
		response.DeadLetters = &deadletters.Answer{}
		*response.DeadLetters, err = s.DeadLetters().Answer(ctx, *request.DeadLetters)
	case request.GiveWay != nil:
		response.GaveWay, err = s.DeadLetters().GiveWay(ctx, *request.GiveWay)
	}
	if request.SaveAttempts {
		s.SaveAttempts(ctx)
	}
	return response, err
}

func (e *Engine) wirePeerCalls() peerCalls {
	return cluster.NewPeerCalls(e.cluster, peerHandler{e.catalog, e.registry, e.keeper, e.pull, e.intake, e.types, e.cluster.Self}.handle)
}
