package bus

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/shard"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// statusBatch keeps an owner's response within one message.
const statusBatch = 200

const messageLag = "a subscription's lag could not be counted"

// Status returns a subscription's progress and health.
func (e *Engine) Status(ctx context.Context, id string) (_ resource.Status, err error) {
	defer explain(&err)
	s, err := e.subscription(ctx, id)
	if err != nil {
		return resource.Status{}, err
	}
	statuses, err := e.statuses(ctx, []*catalog.Subscription{s}, "", 1)
	if len(statuses) == 0 {
		return resource.Status{}, cmp.Or(err, store.ErrNotFound)
	}
	return statuses[0], nil
}

// Statuses returns a page, and the After of the next page unless that is known to be empty.
func (e *Engine) Statuses(ctx context.Context, q SubscriptionQuery) (page []resource.Status, next string, err error) {
	defer explain(&err)
	found, err := e.search(ctx, q)
	if err != nil {
		return nil, "", err
	}
	pull, stop := iter.Pull(found)
	defer stop()
	// ahead is the first subscription that no batch has had, or nil.
	ahead, _ := pull()
	for limit := pageSize(q.Limit); ahead != nil && len(page) < limit; {
		size := statusBatch
		if q.State == "" {
			size = min(size, limit-len(page))
		}
		var batch []*catalog.Subscription
		for ; ahead != nil && len(batch) < size; ahead, _ = pull() {
			batch = append(batch, ahead)
		}
		more, err := e.statuses(ctx, batch, q.State, limit-len(page))
		if err != nil {
			return nil, "", err
		}
		page = append(page, more...)
		if len(page) == limit && (ahead != nil || page[limit-1].ID != batch[len(batch)-1].ID) {
			next = page[limit-1].ID
		}
	}
	return page, next, nil
}

// statuses returns the first of subs that are in the given state, if one is given.
func (e *Engine) statuses(ctx context.Context, subs []*catalog.Subscription, state resource.State, limit int) (statuses []resource.Status, err error) {
	byShard, byID := map[store.ShardID][]store.ID{}, map[string]*catalog.Subscription{}
	for _, s := range subs {
		byShard[s.Shard], byID[s.ID] = append(byShard[s.Shard], s.UID), s
	}
	counts := map[store.ID]uint64{}
	for id, uids := range byShard {
		response, err := e.callOwner(ctx, peerRequest{Shard: id, Statuses: uids})
		if err != nil {
			return nil, err
		}
		maps.Copy(counts, response.DeadLetterCounts)
		found := response.Statuses
		found.List = slices.DeleteFunc(found.List, func(s resource.Status) bool { return state != "" && s.State != state })
		if err := e.addLags(ctx, id.Bus, found); err != nil {
			return nil, err
		}
		statuses = append(statuses, found.List...)
	}
	slices.SortFunc(statuses, func(a, b resource.Status) int { return strings.Compare(a.ID, b.ID) })
	statuses = statuses[:min(len(statuses), limit)]
	for i, status := range statuses {
		s := byID[status.ID]
		count, known := counts[s.UID]
		if !known && status.Matched > 0 {
			count, err = e.store.DeadLetters(s.Shard).Count(ctx, s.UID, 0)
		}
		if err != nil {
			return nil, err
		}
		metadata := s.Metadata()
		statuses[i].Tenant = s.Tenant
		if access.FromContext(ctx).Tenant() != "" {
			statuses[i].Lag = min(status.Lag, 1) // The number would count the events of other tenants.
		}
		statuses[i].DeadLetters, statuses[i].Description, statuses[i].Labels = count, metadata.Description, metadata.Labels
	}
	return statuses, nil
}

// addLags fills in how many events each subscription's filter has yet to see. A log that cannot be read must not hide
// the statuses that say so.
func (e *Engine) addLags(ctx context.Context, bus store.ID, statuses shard.Statuses) error {
	b := e.registry.busByUID(bus)
	if b == nil || len(statuses.List) == 0 {
		return nil
	}
	extent, err := b.log.Extent(ctx)
	if err != nil {
		// The lag stays 0, which would pass for "caught up" in any state but stalled.
		if slices.ContainsFunc(statuses.List, func(s resource.Status) bool { return s.State != resource.Stalled }) {
			return err
		}
		e.logger.Failure(ctx, messageLag, err, "bus", b.Name)
		return nil
	}
	lags := map[resource.Position]uint64{}
	for i, status := range statuses.List {
		from := cmp.Or(statuses.Backfills[status.ID], statuses.Next)
		if _, known := lags[from]; !known {
			lags[from], err = b.log.Count(ctx, extent, from)
			if err != nil {
				e.logger.Failure(ctx, messageLag, err, "bus", b.Name)
				// This takes each message of the log for one event.
				lags[from] = extent.Last + 1 - from.Seq()
			}
		}
		statuses.List[i].Lag = lags[from]
	}
	return ctx.Err()
}
