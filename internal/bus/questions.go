package bus

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// ownerPatience is long enough to sit out a failover.
const ownerPatience = 12 * time.Second

// A question asks a shard's owner what only its memory knows, so that every replica gives the same answers.
type question struct {
	Revision uint64        `json:"revision"` // of the catalog, which the owner first catches up with
	Shard    store.ShardID `json:"shard"`    // zero asks for the replica's totals

	Statuses     []store.ID     `json:"statuses,omitempty"`
	Trace        *traceQuestion `json:"trace,omitempty"`
	SaveAttempts bool           `json:"saveattempts,omitempty"`
}

type answer struct {
	Next     resource.Position `json:"next"`
	Statuses []resource.Status `json:"statuses,omitempty"`
	// Backfills gives, by id, where those subscriptions are that have not caught up with Next.
	Backfills map[string]resource.Position `json:"backfills,omitempty"`
	Trace     traceAnswer                  `json:"trace,omitzero"`
	Totals    resource.Stats               `json:"totals,omitzero"`
}

// askOwner waits for the shard to have an owner that answers.
func (e *Engine) askOwner(ctx context.Context, q question) (answer, error) {
	q.Revision = e.catalog.revision.Load()
	deadline := time.Now().Add(ownerPatience)
	for pause := time.Millisecond; ; pause = min(2*pause, balanceEvery/2) {
		a, err := e.answer(ctx, q)
		if owner := e.cluster.lease(q.Shard).Owner; errors.Is(err, errNotOwner) && owner != 0 && owner != e.cluster.self().id {
			a, err = e.askPeer(ctx, owner, q)
		}
		if err == nil {
			return a, nil
		}
		if e.catalog.busByID(q.Shard.Bus) == nil {
			return a, store.ErrNotFound
		}
		if time.Now().After(deadline) || e.stopping.Load() || e.store.Shared() && e.store.Writable() != nil {
			return a, refuse(ErrUnavailable, "no replica answers for the subscription's shard just now; try again shortly")
		}
		if !sleep(ctx, pause) {
			return a, ctx.Err()
		}
	}
}

func (e *Engine) askPeer(ctx context.Context, peer store.ID, q question) (a answer, err error) {
	data, err := e.store.Ask(ctx, peer, encode(q))
	if err == nil {
		err = json.Unmarshal(data, &a)
	}
	return a, err
}

func (e *Engine) answerPeer(ctx context.Context, data []byte) ([]byte, error) {
	var q question
	if err := json.Unmarshal(data, &q); err != nil {
		return nil, err
	}
	a, err := e.answer(ctx, q)
	return encode(a), err
}

func (e *Engine) answer(ctx context.Context, q question) (a answer, err error) {
	if q.Shard.Bus == 0 {
		return answer{Totals: e.totals()}, nil
	}
	s := e.cluster.local(q.Shard)
	if s == nil || s.ctx.Err() != nil || e.store.Shared() && !s.owner.valid() {
		return a, errNotOwner
	}
	if err := e.catalog.reach(ctx, q.Revision); err != nil {
		return a, err
	}
	a = s.statuses(q.Statuses)
	if q.Trace != nil {
		a.Trace, err = s.trace(ctx, *q.Trace)
	}
	if q.SaveAttempts {
		s.saveAttempts(ctx)
	}
	return a, err
}
