package catalog

import (
	"encoding/json"
	"reflect"

	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/internal/tenant"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// A Subscription is one revision of a subscription. It has the fields of a SubscriptionRecord, in a form of which a
// replica can hold a million.
type Subscription struct {
	ID          string
	UID         store.ID
	Shard       store.ShardID
	Tenant      string
	Version     uint64
	Start, From resource.Position
	*History
	Backfill bool

	specSize int32
	spec     compressedSpec
	format   int
	revision uint64
}

// noHistory is shared by all subscriptions that have none.
var noHistory History

// NewSubscription returns the subscription that a record describes.
func NewSubscription(id string, r SubscriptionRecord) *Subscription {
	s := &Subscription{
		ID: id, UID: r.UID, Shard: r.Shard, Tenant: r.Tenant, Version: r.Version, Start: r.Start, From: r.From, Backfill: r.Backfill,
		History: &noHistory, spec: compressSpec(r.Spec), specSize: int32(len(r.Spec)), format: r.Format,
	}
	if !reflect.ValueOf(r.History).IsZero() {
		s.History = new(r.History)
	}
	return s
}

// Record undoes NewSubscription.
func (s *Subscription) Record() SubscriptionRecord {
	return SubscriptionRecord{
		UID: s.UID, Shard: s.Shard, Tenant: s.Tenant, Version: s.Version, Start: s.Start, From: s.From, Backfill: s.Backfill,
		History: *s.History, Spec: s.spec.json(), Format: s.format,
	}
}

func decodeSubscription(id string, value []byte) (*Subscription, error) {
	var record SubscriptionRecord
	if err := json.Unmarshal(value, &record); err != nil {
		return nil, err
	}
	return NewSubscription(id, record), nil
}

// SpecSize returns the length of the spec's JSON.
func (s *Subscription) SpecSize() int { return int(s.specSize) }

// Until returns where the earlier selection with the given index ended.
func (s *Subscription) Until(i int) resource.Position { return s.until(i, s.From) }

// Remembers reports whether the selection that was in force at p is still kept.
func (s *Subscription) Remembers(p resource.Position) bool {
	return p >= s.From || len(s.Earlier) > 0 && p >= s.Earlier[0].From
}

// EarlierFilter returns the filter that events at p meet, if that is not the present one. Where the selection of
// that time is no longer kept, or does not compile, the next one stands in for it: replacing a subscription that
// does not compile has to set its events free.
func (s *Subscription) EarlierFilter(p resource.Position) (_ *dialects.Filter, ok bool) {
	for i, earlier := range s.Earlier {
		if p >= s.Until(i) {
			continue
		}
		// The lane reported the error while this selection was the present one.
		if filter, err := earlier.Compile(); err == nil {
			return filter, true
		}
	}
	return nil, false
}

// Owner is who the subscription's shares of sockets, memory, time and storage are counted for.
func (s *Subscription) Owner() fair.Owner { return tenant.Owner(s.Tenant, uint64(s.UID)) }

// Decode returns the subscription as its user wrote it. A newer version may have stored one that this cannot read
// whole. It then returns the error with as much as it could read, which is enough to list, replace or delete it.
func (s *Subscription) Decode() (subscription.Subscription, error) {
	var spec subscription.Subscription
	err := json.Unmarshal(s.spec.json(), &spec)
	spec.ID, spec.Version = s.ID, s.Version
	return spec, err
}

// Selection returns the subscription's present selection. It reads that apart from the rest of the spec, and whole
// or not at all, because a selection that lacks a part chooses too many events.
func (s *Subscription) Selection() (Selection, error) {
	var selection Selection
	if err := json.Unmarshal(s.spec.json(), &selection); err != nil {
		return Selection{}, err
	}
	selection.From = s.From
	return selection, nil
}

// Filter compiles the subscription's present filter.
func (s *Subscription) Filter() (*dialects.Filter, error) {
	selection, err := s.Selection()
	if err != nil {
		return nil, err
	}
	return selection.Compile()
}
