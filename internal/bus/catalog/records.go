package catalog

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/internal/tenant"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// These are the stored records. Their times are milliseconds since the epoch.

type busRecord struct {
	Format   int                  `json:"format"`
	UID      store.ID             `json:"uid"`
	Settings resource.BusSettings `json:"settings"`
}

// A Bus is one revision of a bus.
type Bus struct {
	Name string
	busRecord
	revision uint64
}

// A SubscriptionRecord is what is stored for a subscription.
type SubscriptionRecord struct {
	Format int           `json:"format"`
	UID    store.ID      `json:"uid"`
	Shard  store.ShardID `json:"shard"`
	// Tenant repeats that of Spec, so that deciding who may see the subscription decodes nothing.
	Tenant string `json:"tenant,omitempty"`
	// Version is the revision that last changed Spec. It is stored as 0 when that is this record's own.
	Version uint64          `json:"version,omitempty"`
	Spec    json.RawMessage `json:"spec"`

	// The subscription takes events from Start on. With Backfill, the router may have passed Start already.
	Start    resource.Position `json:"start"`
	Backfill bool              `json:"backfill,omitempty"`
	// Spec's filter applies from From on, and Earlier ones before that, oldest first.
	From    resource.Position `json:"from"`
	Earlier []Selection       `json:"earlier,omitempty"`

	// PausedAt is 0 while the subscription runs, and PausedFor is the length of all earlier pauses together.
	PausedAt    int64  `json:"pausedat,omitempty"`
	PauseReason string `json:"pausereason,omitempty"`
	PausedFor   int64  `json:"pausedfor,omitempty"`
	Resumes     uint64 `json:"resumes,omitempty"`

	Replay Replay `json:"replay,omitzero"`

	// Retired has the fingerprints of the last signing secrets that were dropped, oldest first.
	Retired []string `json:"retired,omitempty"`
}

// A Replay is the latest request to deliver a range again.
type Replay struct {
	Number uint32            `json:"number"`
	From   resource.Position `json:"from"`
	To     resource.Position `json:"to"`
}

// Pause leaves a pause that has begun as it is.
func (r *SubscriptionRecord) Pause(reason string, now time.Time) {
	if r.PausedAt == 0 {
		r.PausedAt, r.PauseReason = now.UnixMilli(), reason
	}
}

// Resume counts also without a pause, because it ends holds and backoffs too.
func (r *SubscriptionRecord) Resume(now time.Time) {
	if r.PausedAt != 0 {
		r.PausedFor += max(now.UnixMilli()-r.PausedAt, 0)
	}
	r.PausedAt, r.PauseReason = 0, ""
	r.Resumes++
}

// Filters that the router has passed are kept only for traces, and so only a few small ones.
const (
	keptSelections     = 4
	keptSelectionBytes = 32 << 10
)

// Supersede ends the present selection, which is was, at from. It forgets old ones that end before routed.
func (r *SubscriptionRecord) Supersede(was Selection, from, routed resource.Position) {
	if from > r.From {
		r.Earlier, r.From = append(slices.Clone(r.Earlier), was), from
	}
	for len(r.Earlier) > 0 && r.Until(0) <= routed && (len(r.Earlier) > keptSelections || len(codec.JSON(r.Earlier)) > keptSelectionBytes) {
		r.Earlier = r.Earlier[1:]
	}
}

// Until returns where the earlier selection with the given index ended.
func (r *SubscriptionRecord) Until(i int) resource.Position {
	if i+1 < len(r.Earlier) {
		return r.Earlier[i+1].From
	}
	return r.From
}

// Remembers reports whether the selection that was in force at p is still kept.
func (r *SubscriptionRecord) Remembers(p resource.Position) bool {
	return p >= r.From || len(r.Earlier) > 0 && p >= r.Earlier[0].From
}

// EarlierFilter returns the filter that events at p meet, if that is not the present one. Where the selection of
// that time is no longer kept, or does not compile, the next one stands in for it: replacing a subscription that
// does not compile has to set its events free.
func (r *SubscriptionRecord) EarlierFilter(p resource.Position) (_ *dialects.Filter, ok bool) {
	for i, earlier := range r.Earlier {
		if p >= r.Until(i) {
			continue
		}
		// The lane reported the error while this selection was the present one.
		if filter, err := earlier.Compile(); err == nil {
			return filter, true
		}
	}
	return nil, false
}

// A Subscription is one revision of a subscription.
type Subscription struct {
	ID string
	SubscriptionRecord
	revision uint64
}

// Owner is who the subscription's shares of sockets, memory, time and storage are counted for.
func (s *Subscription) Owner() fair.Owner { return tenant.Owner(s.Tenant, uint64(s.UID)) }

// Decode returns the subscription as its user wrote it. A newer version may have stored one that this cannot read
// whole. It then returns the error with as much as it could read, which is enough to list, replace or delete it.
func (s *Subscription) Decode() (subscription.Subscription, error) {
	var spec subscription.Subscription
	err := json.Unmarshal(s.Spec, &spec)
	spec.ID, spec.Version = s.ID, s.Version
	return spec, err
}

// Selection returns the subscription's present selection. It reads that apart from the rest of the spec, and whole
// or not at all, because a selection that lacks a part chooses too many events.
func (s *Subscription) Selection() (Selection, error) {
	var selection Selection
	if err := json.Unmarshal(s.Spec, &selection); err != nil {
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
