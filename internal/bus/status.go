package bus

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	// statusBatch keeps an owner's answer within one message.
	statusBatch = 200

	// Lag is counted in the first lagPacks unrouted messages, and estimated from those beyond.
	lagPacks = 16
)

// Status returns a subscription's progress and health.
func (e *Engine) Status(ctx context.Context, id string) (_ resource.Status, err error) {
	defer explained(&err)
	s, _, err := e.catalog.sub(ctx, id)
	if err != nil {
		return resource.Status{}, err
	}
	statuses, err := e.statuses(ctx, []*sub{s}, "", 1)
	if len(statuses) == 0 {
		return resource.Status{}, cmp.Or(err, store.ErrNotFound)
	}
	return statuses[0], nil
}

// Statuses returns a page, and the After of the next page unless that is known to be empty.
func (e *Engine) Statuses(ctx context.Context, q SubscriptionQuery) (page []resource.Status, next string, err error) {
	defer explained(&err)
	subs, err := e.search(ctx, q)
	if err != nil {
		return nil, "", err
	}
	limit, rest := pageSize(q.Limit), slices.Collect(subs)
	for len(rest) > 0 && len(page) < limit {
		n := min(len(rest), statusBatch)
		if q.State == "" {
			n = min(n, limit-len(page))
		}
		more, err := e.statuses(ctx, rest[:n], q.State, limit-len(page))
		if err != nil {
			return nil, "", err
		}
		if page = append(page, more...); len(page) == limit && page[limit-1].ID != rest[len(rest)-1].id {
			next = page[limit-1].ID
		}
		rest = rest[n:]
	}
	return page, next, nil
}

// statuses returns the first of subs that are in the given state, if one is given.
func (e *Engine) statuses(ctx context.Context, subs []*sub, state resource.State, limit int) (statuses []resource.Status, err error) {
	byShard, byID := map[store.ShardID][]store.ID{}, map[string]*sub{}
	for _, s := range subs {
		byShard[s.Shard], byID[s.id] = append(byShard[s.Shard], s.UID), s
	}
	for shard, lanes := range byShard {
		a, err := e.askOwner(ctx, question{Shard: shard, Statuses: lanes})
		if err != nil {
			return nil, err
		}
		found := slices.DeleteFunc(a.Statuses, func(s resource.Status) bool { return state != "" && s.State != state })
		if err := e.addProgress(ctx, shard, a, found); err != nil {
			return nil, err
		}
		statuses = append(statuses, found...)
	}
	slices.SortFunc(statuses, func(a, b resource.Status) int { return strings.Compare(a.ID, b.ID) })
	statuses = statuses[:min(len(statuses), limit)]
	for i := range statuses {
		if status, s := &statuses[i], byID[statuses[i].ID]; status.Matched > 0 {
			if status.DeadLetters, err = e.store.DeadLetters(s.Shard).Count(ctx, s.UID); err != nil {
				return nil, err
			}
		}
	}
	return statuses, nil
}

// addProgress fills in each status's lag.
func (e *Engine) addProgress(ctx context.Context, shard store.ShardID, a answer, statuses []resource.Status) error {
	b := e.catalog.busByID(shard.Bus)
	if b == nil || len(statuses) == 0 {
		return nil
	}
	extent, err := b.log.extent(ctx)
	lags := map[resource.Position]uint64{}
	for i := 0; i < len(statuses) && err == nil; i++ {
		from := cmp.Or(a.Backfills[statuses[i].ID], a.Next)
		if _, known := lags[from]; !known {
			lags[from], err = b.log.count(ctx, from, extent)
		}
		statuses[i].Lag = lags[from]
	}
	return err
}

// count returns how many events there are from a position on.
func (g *eventLog) count(ctx context.Context, from resource.Position, extent store.Extent) (uint64, error) {
	if from >= end(extent) {
		return 0, nil
	}
	total := extent.Last + 1 - from.Seq()
	packs, _, err := g.stretch(ctx, from.Seq(), from.Seq()+min(total, lagPacks)-1)
	events := -from.Index()
	for _, p := range packs {
		events += len(p.Items)
	}
	if total <= lagPacks {
		return uint64(max(events, 0)), err
	}
	return uint64(max(events, 1)) * total / lagPacks, err
}

func (s *shard) statuses(lanes []store.ID) answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	a, now := answer{Next: s.marks.Next, Backfills: map[string]resource.Position{}}, nowMillis()
	for _, uid := range lanes {
		if l := s.lanes[uid]; l != nil && l.sub != nil {
			if a.Statuses = append(a.Statuses, l.status(now)); l.backfilling() {
				a.Backfills[l.sub.id] = l.backfillCursor()
			}
		}
	}
	return a
}

func (l *lane) status(now int64) resource.Status {
	p := &l.progress
	status := resource.Status{
		ID: l.sub.id, Bus: l.shard.busName, Position: l.shard.marks.Last,
		Matched: p.Matched, Delivered: p.Delivered, Dropped: p.Dropped, Backlog: uint64(l.backlog()),
		DeadLettered: p.DeadLettered, Expired: p.Expired, Failures: int(p.Failures),
		Indexed: l.plan != nil && l.plan.Filter.Indexed(),
	}
	status.State, status.Reason, status.Until = l.state(now)
	if l.backfilling() {
		status.Position = l.backfillCursor()
	}
	if p.Lost.Count > 0 {
		status.Lost = new(p.Lost)
	}
	if p.LastError != "" {
		status.LastError = &resource.LastError{Time: timeAt(p.LastErrorAt), Detail: p.LastError}
	}
	if r := l.sub.Replay; r.Number != 0 {
		status.Replay = &resource.ReplayProgress{
			State: resource.ReplayDone, From: r.From, To: r.To, Position: min(p.Replay.Cursor, r.To),
			Matched: p.Replay.Matched, Settled: p.Replay.Settled,
		}
		if l.replaying() {
			status.Replay.State = resource.ReplayScanning
		} else if p.Replay.Settled < p.Replay.Matched && l.backlog() > 0 {
			status.Replay.State = resource.ReplayDelivering
		}
	}
	return status
}

func (l *lane) state(now int64) (state resource.State, reason string, until time.Time) {
	switch h := &l.health; {
	case l.plan == nil:
		return resource.Paused, "the stored subscription does not compile: replace it", until
	case l.paused():
		return resource.Paused, cmp.Or(l.sub.PauseReason, reasonGone), until
	case l.progress.HoldUntil > now:
		return resource.Throttled, "the sink asked for a pause with Retry-After", timeAt(l.progress.HoldUntil)
	case h.down:
		return resource.Down, fmt.Sprintf("%d or more different events failed in a row", downAfter),
			timeAt(max(now, min(h.probes[probeNew].at, h.probes[probeRetry].at)))
	}
	return resource.Active, "", until
}
