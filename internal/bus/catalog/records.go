package catalog

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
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
	// Spec's filter applies from From on.
	From resource.Position `json:"from"`

	History
}

// A History is the part of a record that stays empty until somebody changes, pauses or replays the subscription.
type History struct {
	// Earlier has the filters that applied before the present one, oldest first.
	Earlier []Selection `json:"earlier,omitempty"`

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
	for len(r.Earlier) > 0 && r.until(0, r.From) <= routed && (len(r.Earlier) > keptSelections || len(codec.JSON(r.Earlier)) > keptSelectionBytes) {
		r.Earlier = r.Earlier[1:]
	}
}

// until returns where the earlier selection with the given index ended. The present one began at from.
func (h *History) until(i int, from resource.Position) resource.Position {
	if i+1 < len(h.Earlier) {
		return h.Earlier[i+1].From
	}
	return from
}
