package intake

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
)

// keptRefusals is for each cause, so that a flood of wrong signatures cannot push out the refusal of a genuine request.
const keptRefusals = 10

// counters holds what one replica has counted for a source. It stays in memory, since strangers must not cause writes.
type counters struct {
	mu     sync.Mutex
	counts resource.SourceStatus
}

func (t *counters) accept(receipts []resource.Receipt, fallback string, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range receipts {
		if r.Duplicate {
			t.counts.Duplicates++
		} else {
			t.counts.Accepted++
		}
	}
	t.counts.LastAccepted = now.UTC()
	if fallback != "" {
		t.counts.Fallbacks++
		t.counts.LastFallback = &resource.SourceFallback{Time: now.UTC(), Detail: resource.Clip(fallback)}
	}
}

func (t *counters) refuse(r resource.SourceRefusal, now time.Time) {
	// The copies let go of the request.
	r.Time, r.Detail, r.Delivery = now.UTC(), strings.Clone(resource.Clip(r.Detail)), strings.Clone(resource.Clip(r.Delivery))
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts.Causes == nil {
		t.counts.Causes = map[resource.RefusalCause]uint64{}
	}
	t.counts.Refused++
	t.counts.Causes[r.Cause]++
	t.counts.Refusals = newestOfEachCause(slices.Insert(t.counts.Refusals, 0, r))
}

// newestOfEachCause shortens refusals, which are newest first.
func newestOfEachCause(refusals []resource.SourceRefusal) []resource.SourceRefusal {
	kept := map[resource.RefusalCause]int{}
	return slices.DeleteFunc(refusals, func(r resource.SourceRefusal) bool {
		kept[r.Cause]++
		return kept[r.Cause] > keptRefusals
	})
}

func (t *counters) status() resource.SourceStatus {
	t.mu.Lock()
	defer t.mu.Unlock()
	status := t.counts
	status.Causes, status.Refusals = maps.Clone(status.Causes), slices.Clone(status.Refusals)
	return status
}

// Sum puts the replicas' parts of a status together.
func Sum(parts []resource.SourceStatus) resource.SourceStatus {
	sum := resource.SourceStatus{Causes: map[resource.RefusalCause]uint64{}, Refusals: []resource.SourceRefusal{}}
	for _, part := range parts {
		sum.Accepted += part.Accepted
		sum.Duplicates += part.Duplicates
		sum.Refused += part.Refused
		sum.Fallbacks += part.Fallbacks
		for cause, count := range part.Causes {
			sum.Causes[cause] += count
		}
		sum.Refusals = append(sum.Refusals, part.Refusals...)
		if part.LastAccepted.After(sum.LastAccepted) {
			sum.LastAccepted = part.LastAccepted
		}
		if last := part.LastFallback; last != nil && (sum.LastFallback == nil || last.Time.After(sum.LastFallback.Time)) {
			sum.LastFallback = last
		}
		// Two replicas have a reader only during a handover, and the one that has just begun goes on.
		if reader := part.Reader; reader != nil && (sum.Reader == nil || reader.Since.After(sum.Reader.Since)) {
			sum.Reader = reader
		}
	}
	slices.SortStableFunc(sum.Refusals, func(a, b resource.SourceRefusal) int { return b.Time.Compare(a.Time) })
	sum.Refusals = newestOfEachCause(sum.Refusals)
	return sum
}
