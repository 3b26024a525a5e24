package bus

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"hash/fnv"
	"iter"
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/subscription"
)

const (
	// Filters that the router has passed are kept only for traces, and so only a few small ones.
	keptSelections     = 4
	keptSelectionBytes = 32 << 10
)

// CreateSubscription stores a new subscription. Every event accepted after it returns is tried against it.
func (e *Engine) CreateSubscription(ctx context.Context, spec subscription.Subscription) (_ subscription.Subscription, err error) {
	defer explained(&err)
	spec.ID, spec.Bus = cmp.Or(spec.Name, strings.ToLower(rand.Text()[:20])), cmp.Or(spec.Bus, resource.DefaultBus)
	if err := e.check(&spec); err != nil {
		return spec, err
	}
	b, err := e.catalog.bus(ctx, spec.Bus)
	if errors.Is(err, ErrNotFound) {
		err = badInput("/bus", "%v", err)
	}
	if err != nil {
		return spec, err
	}
	if _, used := e.catalog.size(); used > e.store.CatalogBudget() {
		return spec, refuse(ErrConflict, "subscriptions take all the %d bytes that they may: delete some, or raise --max-store", e.store.CatalogBudget())
	}
	record := subRecord{Format: store.Format, UID: store.NewID(), Shard: shardOf(b, spec.ID), Spec: encode(spec)}
	if record.Start, record.Backfill, err = startOf(ctx, b, spec.Start); err != nil {
		return spec, err
	}
	record.From = record.Start
	spec.Version, err = e.writeSub(ctx, spec.ID, record, 0)
	if errors.Is(err, store.ErrConflict) {
		return spec, refuse(ErrConflict, "a subscription named %q exists: choose another name, or replace it with PUT /subscriptions/%s", spec.ID, spec.ID)
	}
	if err != nil {
		return spec, err
	}
	if e.catalog.busByID(b.UID) == nil { // deleted since we looked it up
		if revision, err := e.store.Catalog.Delete(ctx, key(keySubscription, spec.ID), spec.Version, 0); err == nil {
			_ = e.catalog.written(ctx, revision)
		}
		return spec, badInput("/bus", "%v", errNoBus(spec.Bus))
	}
	return spec, b.writer.mark(ctx)
}

// check compiles a subscription and gives it its warnings.
func (e *Engine) check(spec *subscription.Subscription) error {
	compiled, err := spec.Compile()
	if err != nil {
		return err
	}
	spec.Warnings, spec.Version = compiled.Warnings, 0
	urls := [][2]string{{"/sink", spec.Sink}}
	if c := spec.SinkCredential; c != nil {
		urls = append(urls, [2]string{"/sinkcredential/tokenendpoint", c.TokenEndpoint}, [2]string{"/sinkcredential/refreshtokenendpoint", c.RefreshTokenEndpoint})
	}
	for _, u := range urls {
		if pointer, url := u[0], u[1]; url != "" {
			if err := e.sender.CheckURL(url); err != nil {
				return badInput(pointer, "%v", err)
			}
		}
	}
	return nil
}

func shardOf(b *bus, id string) store.ShardID {
	hash := fnv.New32a()
	hash.Write([]byte(id))
	return store.ShardID{Bus: b.UID, Number: int(hash.Sum32() % uint32(b.Settings.Shards))}
}

func startOf(ctx context.Context, b *bus, start string) (_ resource.Position, backfill bool, err error) {
	extent, err := b.log.extent(ctx)
	if err != nil {
		return 0, false, err
	}
	p, err := b.log.resolveFrom(ctx, extent, cmp.Or(start, "latest"), "/start")
	return p, p < end(extent), err
}

func (e *Engine) writeSub(ctx context.Context, id string, record subRecord, revision uint64) (uint64, error) {
	if record.Format > store.Format { // we would drop the fields that we do not know
		return 0, refuse(ErrUnavailable, "a newer eventbus wrote this subscription: send the request to a replica that is upgraded")
	}
	value := encode(record)
	if len(value) > e.store.MaxRecordSize() {
		return 0, refuse(ErrUnavailable, "the router has not caught up with this subscription's earlier filters yet; try again shortly")
	}
	revision, err := e.store.Catalog.Put(ctx, key(keySubscription, id), value, revision)
	if err != nil {
		return 0, err
	}
	return revision, e.catalog.written(ctx, revision)
}

// UpdateSubscription replaces a subscription, if it still has the given version; 0 is any. A replacement that
// changes nothing keeps the version.
func (e *Engine) UpdateSubscription(ctx context.Context, id string, spec subscription.Subscription, version uint64) (next subscription.Subscription, err error) {
	defer explained(&err)
	err = e.rewrite(ctx, func() error {
		s, b, old, err := e.versioned(ctx, id, version)
		if err != nil {
			return err
		}
		if next, err = spec.Replacing(old); err != nil {
			return err
		}
		if err := e.check(&next); err != nil {
			return err
		}
		record := s.subRecord
		if record.Spec, record.Version = encode(next), 0; bytes.Equal(record.Spec, s.Spec) {
			next.Version = s.Version
			return b.writer.mark(ctx) // this may be the repeat of a write that failed just before its mark
		}
		if was := selectionOf(old, s.From); !was.same(selectionOf(next, 0)) {
			extent, err := b.log.extent(ctx)
			if err != nil {
				return err
			}
			record.supersede(was, end(extent), e.cluster.lease(s.Shard).Routed)
		}
		if next.Version, err = e.writeSub(ctx, id, record, s.revision); err != nil {
			return err
		}
		return b.writer.mark(ctx)
	})
	return next, err
}

// supersede ends the present selection at from, and forgets old ones that end before routed.
func (r *subRecord) supersede(was selection, from, routed resource.Position) {
	if from > r.From {
		r.Earlier, r.From = append(slices.Clone(r.Earlier), was), from
	}
	for len(r.Earlier) > 0 && r.until(0) <= routed && (len(r.Earlier) > keptSelections || len(encode(r.Earlier)) > keptSelectionBytes) {
		r.Earlier = r.Earlier[1:]
	}
}

func (e *Engine) versioned(ctx context.Context, id string, version uint64) (*sub, *bus, subscription.Subscription, error) {
	s, b, err := e.catalog.sub(ctx, id)
	if err == nil && version != 0 && version != s.Version {
		err = refuse(ErrPrecondition, "the subscription is at version %d, not %d: read it again, and repeat the change", s.Version, version)
	}
	if err != nil {
		return nil, nil, subscription.Subscription{}, err
	}
	spec, err := s.spec()
	return s, b, spec, err
}

// DeleteSubscription removes a subscription with its backlog and dead letters, and returns it as it was.
func (e *Engine) DeleteSubscription(ctx context.Context, id string, version uint64) (spec subscription.Subscription, err error) {
	defer explained(&err)
	err = e.rewrite(ctx, func() error {
		s, b, old, err := e.versioned(ctx, id, version)
		if err != nil {
			return err
		}
		revision, err := e.store.Catalog.Delete(ctx, key(keySubscription, id), s.revision, 0)
		if err != nil {
			return err
		}
		if spec, err = old, e.catalog.written(ctx, revision); err != nil {
			return err
		}
		return b.writer.mark(ctx)
	})
	return spec, err
}

// Subscription returns one subscription, with its secrets in clear.
func (e *Engine) Subscription(ctx context.Context, id string) (subscription.Subscription, error) {
	_, _, spec, err := e.versioned(ctx, id, 0)
	return spec, explain(err)
}

// A SubscriptionQuery selects a page of subscriptions, in the order of their ids.
type SubscriptionQuery struct {
	Bus    string
	Search string         // a part of the id, in any case
	State  resource.State // for Statuses only
	After  string
	Limit  int
}

// Subscriptions returns a page, with secrets in clear, and the After of the next page if there is one.
func (e *Engine) Subscriptions(ctx context.Context, q SubscriptionQuery) (page []subscription.Subscription, next string, err error) {
	defer explained(&err)
	subs, err := e.search(ctx, q)
	if err != nil {
		return nil, "", err
	}
	size := 0
	for s := range subs {
		if len(page) == pageSize(q.Limit) || size > pageBytes {
			return page, page[len(page)-1].ID, nil
		}
		spec, err := s.spec()
		if err != nil {
			return nil, "", err
		}
		page, size = append(page, spec), size+len(s.Spec)
	}
	return page, "", nil
}

func (e *Engine) search(ctx context.Context, q SubscriptionQuery) (iter.Seq[*sub], error) {
	b, err := e.catalog.bus(ctx, cmp.Or(q.Bus, resource.DefaultBus))
	part := strings.ToLower(q.Search)
	return func(yield func(*sub) bool) {
		for _, id := range e.catalog.idsAfter(q.After) {
			if part != "" && !strings.Contains(strings.ToLower(id), part) {
				continue
			}
			if s := e.catalog.knownSub(id); s != nil && (q.Bus == "" || s.Shard.Bus == b.UID) && !yield(s) {
				return
			}
		}
	}, err
}
