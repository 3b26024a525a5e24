package bus

import (
	"cmp"
	"fmt"
	"time"

	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/timetext"
)

const (
	// Each bus is a stream and a label on metrics, and each shard reads the whole of its bus's log.
	maxBuses  = 100
	maxShards = 64

	defaultRetention = timetext.Duration(7 * 24 * time.Hour)
	minRetention     = timetext.Duration(time.Second)
	maxRetention     = timetext.Duration(3650 * 24 * time.Hour)

	// Beside replicas of format 1 the window is the stream's, which NATS lets be no shorter. Every replica reads all of it
	// when it starts.
	minDedupWindow = timetext.Duration(100 * time.Millisecond)
	maxDedupWindow = timetext.Duration(24 * time.Hour)

	minBusBytes     = 1 << 20
	defaultBusBytes = 1 << 30
)

// A logBudget is the room for the logs of users' buses, and what the system bus has besides.
type logBudget struct{ users, system int64 }

// reserved returns what a bus takes of the users' room.
func (b logBudget) reserved(name string, maxBytes int64) int64 {
	if name == resource.SystemBus {
		return max(eventlog.Capacity(maxBytes)-eventlog.Capacity(b.system), 0)
	}
	return eventlog.Capacity(maxBytes)
}

// completeSettings fills in the defaults of a bus's settings, and checks them against the budget of all logs. old is
// nil for a new bus.
func completeSettings(name string, s resource.BusSettings, old *catalog.Bus, buses []*catalog.Bus, budget logBudget) (resource.BusSettings, error) {
	room, count := budget.users, 0
	for _, other := range buses {
		if other.Name != name {
			room -= budget.reserved(other.Name, other.Settings.MaxBytes)
		}
		if other.Name != resource.SystemBus {
			count++
		}
	}
	was := resource.BusSettings{Shards: cmp.Or(s.Shards, 1), MaxBytes: max(min(budget.users/20, defaultBusBytes), minBusBytes)}
	switch {
	case old != nil:
		was = old.Settings
	case name == resource.DefaultBus:
		was.MaxBytes = budget.users / 2
	case name == resource.SystemBus:
		was.MaxBytes = budget.system
	case count >= maxBuses:
		return s, refusal.New(ErrConflict, "there are %d buses, which is the limit: delete one first", maxBuses)
	}
	if name == resource.SystemBus {
		s.Retention = cmp.Or(s.Retention, systemRetention)
	}
	s.Retention, s.MaxBytes, s.Shards = cmp.Or(s.Retention, defaultRetention), cmp.Or(s.MaxBytes, was.MaxBytes), cmp.Or(s.Shards, was.Shards)
	switch {
	case s.Retention < minRetention || s.Retention > maxRetention:
		return s, refusal.BadInput("/retention", "retention must be from %s to %s", minRetention, maxRetention)
	case s.DedupWindow != 0 && (s.DedupWindow < minDedupWindow || s.DedupWindow > maxDedupWindow):
		return s, refusal.BadInput("/dedupwindow", "dedupwindow must be from %s to %s, or 0s for none", minDedupWindow, maxDedupWindow)
	case s.Shards < 1 || s.Shards > maxShards:
		return s, refusal.BadInput("/shards", "shards must be from 1 to %d", maxShards)
	case s.Shards != was.Shards:
		return s, refusal.BadInput("/shards", "shards is fixed when a bus is made, and %q has %d", name, was.Shards)
	case s.MaxBytes < minBusBytes:
		return s, refusal.BadInput("/maxbytes", "maxbytes must be at least %d", minBusBytes)
	case budget.reserved(name, s.MaxBytes) > max(room, 0) && (old == nil || s.MaxBytes > was.MaxBytes):
		return s, refusal.BadInput("/maxbytes", "each bus reserves its maxbytes, however little it holds. --max-store leaves %d bytes for that, "+
			"of which the other buses leave %d, and this one needs %d: give it a smaller maxbytes, lower another bus's, or raise --max-store",
			budget.users, max(room, 0), budget.reserved(name, s.MaxBytes))
	}
	return s, nil
}

func busWarnings(s resource.BusSettings) []resource.Fault {
	if s.DedupWindow <= s.Retention {
		return nil
	}
	return []resource.Fault{{Pointer: "/dedupwindow", Detail: fmt.Sprintf(
		"dedupwindow (%s) is longer than retention (%s), and after a restart the bus knows only the ids of the events that it still has: raise retention to %[1]s",
		s.DedupWindow, s.Retention)}}
}
