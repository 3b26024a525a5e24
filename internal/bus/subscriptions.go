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
	"sort"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/bus/sysevents"
	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/subscription"
)

const startLatest = "latest"

// CreateSubscription stores a new subscription. Every event accepted after it returns is tried against it.
func (e *Engine) CreateSubscription(ctx context.Context, spec subscription.Subscription) (_ subscription.Subscription, err error) {
	defer explain(&err)
	caller := access.FromContext(ctx)
	spec.Tenant, err = caller.TenantFor(spec.Tenant)
	if err := cmp.Or(err, caller.MayCreate(spec.Name)); err != nil {
		return spec, err
	}
	spec.ID, spec.Bus = cmp.Or(spec.Name, strings.ToLower(rand.Text()[:20])), cmp.Or(spec.Bus, resource.DefaultBus)
	spec.SigningKeys = nil
	if err := e.check(ctx, &spec); err != nil {
		return spec, err
	}
	b, err := e.currentBus(ctx, spec.Bus)
	if errors.Is(err, ErrNotFound) {
		err = refusal.BadInput("/bus", "%v", err)
	}
	if err != nil {
		return spec, err
	}
	if _, used := e.catalog.Size(); used > e.store.CatalogBudget() {
		return spec, e.catalogFull()
	}
	record, err := newRecord(ctx, b, spec)
	if err != nil {
		return spec, err
	}
	spec.Version, err = e.storeNew(ctx, spec.ID, record)
	if err != nil {
		return spec, err
	}
	if e.catalog.BusByUID(b.UID) == nil {
		// The bus was deleted since we looked it up.
		if s := e.catalog.KnownSubscription(spec.ID); s != nil && s.UID == record.UID {
			e.logger.Failure(e.ctx, messageOrphans, e.catalog.DeleteSubscription(context.WithoutCancel(ctx), s))
		}
		return spec, refusal.BadInput("/bus", "%v", catalog.ErrNoBus(spec.Bus))
	}
	e.system.Record(ctx, sysevents.Report{
		Type: sysevents.SubscriptionCreated, Subject: sysevents.Subject{ID: spec.ID, Bus: spec.Bus, Tenant: spec.Tenant},
		Version: spec.Version, Change: sysevents.Created(spec.MaskedWithURLs()),
	})
	return spec, b.log.MarkRevision(ctx)
}

func (e *Engine) storeNew(ctx context.Context, id string, record catalog.SubscriptionRecord) (version uint64, err error) {
	release, err := e.tenantCap.reserve(e.catalog, record.Tenant, id)
	if err != nil {
		return 0, err
	}
	defer release()
	version, err = e.catalog.PutSubscription(ctx, id, record, nil)
	if errors.Is(err, store.ErrConflict) {
		return 0, refusal.New(ErrConflict, "a subscription named %q exists: choose another name, or replace it with PUT /subscriptions/%[1]s", id)
	}
	return version, err
}

func newRecord(ctx context.Context, b *openBus, spec subscription.Subscription) (catalog.SubscriptionRecord, error) {
	extent, err := b.log.Extent(ctx)
	if err != nil {
		return catalog.SubscriptionRecord{}, err
	}
	start := cmp.Or(spec.Start, startLatest)
	from, err := b.log.ResolveFrom(ctx, extent, start, "/start")
	hash := fnv.New32a()
	hash.Write([]byte(spec.ID))
	return catalog.SubscriptionRecord{
		Format: store.Format1, UID: store.NewID(), Tenant: spec.Tenant, Spec: codec.JSON(spec), Start: from, From: from,
		Shard: store.ShardID{Bus: b.UID, Number: int(hash.Sum32() % uint32(b.Settings.Shards))},
		// Even a start at the log's end needs a backfill, because the router may pass it while the record is written.
		// Only "latest" promises nothing before the write has returned.
		Backfill: start != startLatest,
	}, err
}

// UpdateSubscription replaces a subscription, if it still has the given version; 0 is any. A replacement that
// changes nothing keeps the version.
func (e *Engine) UpdateSubscription(ctx context.Context, id string, spec subscription.Subscription, version uint64) (subscription.Subscription, error) {
	if _, err := access.FromContext(ctx).TenantFor(spec.Tenant); err != nil {
		return spec, err
	}
	var replaced subscription.Subscription
	next, err := e.editSubscription(ctx, id, version, func(old subscription.Subscription, _ error) (subscription.Subscription, error) {
		replaced = old
		// A stand-in has lost its tenant with the rest.
		if s := e.catalog.KnownSubscription(id); s != nil && s.IsStandIn() && spec.Tenant != "" {
			if err := e.checkHeir(ctx, s, spec.Tenant); err != nil {
				return old, err
			}
			old.Tenant = spec.Tenant
		}
		return spec.Replacing(old)
	})
	if err == nil {
		next.Warnings = slices.Concat(maskWarnings(spec, replaced, next), next.Warnings)
	}
	return next, err
}

// A subscriptionEdit returns the successor of a subscription. If unreadable is not nil, old is only a part of what is
// stored. It is called again if another writer comes first.
type subscriptionEdit func(old subscription.Subscription, unreadable error) (subscription.Subscription, error)

func (e *Engine) editSubscription(ctx context.Context, id string, version uint64, edit subscriptionEdit) (next subscription.Subscription, err error) {
	defer explain(&err)
	err = e.catalog.Edit(ctx, func() error {
		s, b, err := e.subscriptionAt(ctx, id, version)
		if err != nil {
			return err
		}
		stored, unreadable := s.Decode()
		old := e.decodedSpec(s, stored, unreadable)
		next, err = edit(old, unreadable)
		if err != nil {
			return err
		}
		if err := e.check(ctx, &next); err != nil {
			return err
		}
		record := s.Record()
		storedJSON := record.Spec
		record.Spec, record.Tenant, record.Version = codec.JSON(next), next.Tenant, 0
		// old differs from the stored spec by the secrets that have expired, and leaving those out is no change.
		old.Version = 0
		if bytes.Equal(record.Spec, storedJSON) || unreadable == nil && bytes.Equal(record.Spec, codec.JSON(old)) {
			next.Version = s.Version
			// This may be the repeat of a write that failed just before its mark.
			return b.log.MarkRevision(ctx)
		}
		retired := retire(record.Retired, stored, old)
		next.Warnings = slices.Concat(reuseWarnings(retired, next), next.Warnings)
		record.Retired = retire(retired, old, next)
		// A selection that cannot be read is not kept, so the events that wait for it meet the new one.
		was, err := s.Selection()
		if err == nil && !was.SameAs(next) {
			extent, err := b.log.Extent(ctx)
			if err != nil {
				return err
			}
			record.Supersede(was, eventlog.End(extent), e.cluster.Routed(s.Shard))
		}
		next.Version, err = e.catalog.PutSubscription(ctx, id, record, s)
		if err != nil {
			return err
		}
		e.record(ctx, s, sysevents.Report{
			Type: sysevents.SubscriptionUpdated, Version: next.Version, Change: sysevents.Updated(old, next, subscription.Subscription.MaskedWithURLs),
		})
		return b.log.MarkRevision(ctx)
	})
	return next, err
}

// DeleteSubscription removes a subscription with its backlog, dead letters and token, and returns it as it was.
func (e *Engine) DeleteSubscription(ctx context.Context, id string, version uint64) (spec subscription.Subscription, err error) {
	defer explain(&err)
	err = e.catalog.Edit(ctx, func() error {
		s, b, err := e.subscriptionAt(ctx, id, version)
		if err != nil {
			return err
		}
		if err := e.catalog.DeleteSubscription(ctx, s); err != nil {
			return err
		}
		spec = e.specOf(s)
		e.record(ctx, s, sysevents.Report{Type: sysevents.SubscriptionDeleted, Change: sysevents.Deleted(spec.MaskedWithURLs())})
		// The token does not wait for the shard, which may go next with its bus. If this fails, it goes as an orphan.
		e.logger.Failure(e.ctx, messageOrphans, e.sinkTokens.Forget(context.WithoutCancel(ctx), s.UID))
		return b.log.MarkRevision(ctx)
	})
	return spec, err
}

// subscriptionAt returns a subscription with its bus, if it has the given version; 0 is any.
func (e *Engine) subscriptionAt(ctx context.Context, id string, version uint64) (*catalog.Subscription, *openBus, error) {
	s, err := e.subscription(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	if version != 0 && version != s.Version {
		return nil, nil, refusal.New(ErrPrecondition, "the subscription is at version %d, not %d: read it again, and repeat the change", s.Version, version)
	}
	b := e.registry.busByUID(s.Shard.Bus)
	if b == nil {
		return nil, nil, store.ErrNotFound
	}
	return s, b, nil
}

// specOf returns a subscription as its user wrote it, less the signing secrets that have expired. One that cannot be
// read whole comes with a warning, and not with an error, because it has to be listed, and replaced or deleted, all
// the more.
func (e *Engine) specOf(s *catalog.Subscription) subscription.Subscription {
	spec, err := s.Decode()
	return e.decodedSpec(s, spec, err)
}

// decodedSpec is specOf for a caller that has the results of Decode.
func (e *Engine) decodedSpec(s *catalog.Subscription, spec subscription.Subscription, err error) subscription.Subscription {
	spec = spec.At(time.Now())
	if err == nil {
		return spec
	}
	spec.Tenant = s.Tenant
	spec.Warnings = append(spec.Warnings, dialects.Warning{Detail: "this eventbus cannot read all of the stored subscription: " + err.Error()})
	if b := e.catalog.BusByUID(s.Shard.Bus); b != nil {
		spec.Bus = b.Name
	}
	return spec
}

// Subscription returns one subscription, with its secrets in clear.
func (e *Engine) Subscription(ctx context.Context, id string) (_ subscription.Subscription, err error) {
	defer explain(&err)
	s, err := e.subscription(ctx, id)
	if err != nil {
		return subscription.Subscription{}, err
	}
	return e.specOf(s), nil
}

// A SubscriptionQuery selects a page of subscriptions, in the order of their ids.
type SubscriptionQuery struct {
	Bus, Tenant string
	// Search is a part of the id, in any case.
	Search string
	Labels resource.LabelSelector
	// State counts only for Statuses.
	State resource.State
	After string
	Limit int
}

// Subscriptions returns a page, with secrets in clear, and the After of the next page if there is one.
func (e *Engine) Subscriptions(ctx context.Context, q SubscriptionQuery) (page []subscription.Subscription, next string, err error) {
	defer explain(&err)
	found, err := e.search(ctx, q)
	if err != nil {
		return nil, "", err
	}
	size := 0
	for s := range found {
		if len(page) == pageSize(q.Limit) || size > pageBytes {
			return page, page[len(page)-1].ID, nil
		}
		page, size = append(page, e.specOf(s)), size+s.SpecSize()
	}
	return page, "", nil
}

func (e *Engine) search(ctx context.Context, q SubscriptionQuery) (iter.Seq[*catalog.Subscription], error) {
	b, err := e.chosenBus(ctx, q.Bus)
	if err != nil {
		return nil, err
	}
	caller, part := access.FromContext(ctx), strings.ToLower(q.Search)
	ids := e.candidateIDs(caller, q.Tenant)
	ids = ids[sort.Search(len(ids), func(i int) bool { return ids[i] > q.After }):]
	return func(yield func(*catalog.Subscription) bool) {
		for _, id := range ids {
			if part != "" && !strings.Contains(strings.ToLower(id), part) || !e.catalog.Selects(q.Labels, id) {
				continue
			}
			s := e.catalog.KnownSubscription(id)
			if s == nil || b != nil && s.Shard.Bus != b.UID || q.Tenant != "" && s.Tenant != q.Tenant || !e.sees(caller, s) {
				continue
			}
			if !yield(s) {
				return
			}
		}
	}, nil
}
