package typecatalog

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// MaxPage lets a replica's report fit in one message.
const MaxPage = 200

// A Query asks for the first types of a bus, by name, that do not sort before From.
type Query struct {
	Bus   store.ID `json:"bus"`
	From  string   `json:"from"`
	Limit int      `json:"limit"`
}

// first returns the keys of a map that the query asks for.
func first[V any](q Query, byType map[string]V) []string {
	names := slices.Sorted(maps.Keys(byType))
	start, _ := slices.BinarySearch(names, q.From)
	return names[start:min(len(names), start+q.Limit)]
}

// A Report is what only one replica's memory knows, by type.
type Report map[string]Activity

// An Activity is what has lately become of the events of a type.
type Activity struct {
	Seen          Sighting            `json:"seen,omitzero"`
	Violations    uint64              `json:"violations,omitempty"`
	LastViolation *resource.Violation `json:"lastviolation,omitempty"`
}

func (r Report) add(eventType string, more Activity) {
	sum := r[eventType]
	sum.Violations += more.Violations
	if more.Seen.Time.After(sum.Seen.Time) {
		sum.Seen = more.Seen
	}
	if last := more.LastViolation; last != nil && (sum.LastViolation == nil || last.Time.After(sum.LastViolation.Time)) {
		sum.LastViolation = last
	}
	r[eventType] = sum
}

// Report returns this replica's part of the answer to a query.
func (t *Types) Report(q Query) Report {
	b, report := t.Of(q.Bus), Report{}
	seen, declared := b.seen.recent(time.Now()), b.declarations()
	for _, name := range first(q, seen) {
		report.add(name, Activity{Seen: seen[name]})
	}
	for _, name := range first(q, declared) {
		v := declared[name].violations
		report.add(name, Activity{Violations: v.accepted.Load() + v.rejected.Load(), LastViolation: v.last.Load()})
	}
	return report
}

// An Entry is a type without its example, and where in the log that is. Position is 0 if the type has not been seen.
type Entry struct {
	resource.EventType
	Position resource.Position
}

// List answers a query from the reports of all replicas and what they have saved.
func (t *Types) List(ctx context.Context, q Query, reports []Report) ([]Entry, error) {
	b, sum := t.Of(q.Bus), Report{}
	saved, _, err := b.saved(ctx)
	if err != nil {
		return nil, err
	}
	for name, sighting := range saved {
		sum.add(name, Activity{Seen: sighting})
	}
	for _, report := range reports {
		for name, activity := range report {
			sum.add(name, activity)
		}
	}
	return b.entries(q, sum), nil
}

// ListForTenant is List with the declared types, and of all that was seen only what the caller has found among one
// tenant's events.
func (t *Types) ListForTenant(q Query, seen map[string]Sighting) []Entry {
	b, sum := t.Of(q.Bus), Report{}
	for name := range b.declarations() {
		sum.add(name, Activity{})
	}
	for name, sighting := range seen {
		sum.add(name, Activity{Seen: sighting})
	}
	return b.entries(q, sum)
}

func (b *Bus) entries(q Query, sum Report) (entries []Entry) {
	for _, name := range first(q, sum) {
		a := sum[name]
		entry := Entry{resource.EventType{Type: name, LastSeen: a.Seen.Time.UTC(), Violations: a.Violations, LastViolation: a.LastViolation}, a.Seen.Position}
		entry.Validation = resource.ValidationOff
		if d := b.declarations()[name]; d != nil {
			entry.Declared, entry.EventTypeSettings, entry.Warnings = true, d.Settings, d.Warnings
		}
		entries = append(entries, entry)
	}
	return entries
}
