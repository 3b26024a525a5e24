package resource

import (
	"time"

	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/timetext"
	"github.com/eventbus/eventbus/pkg/event"
)

// DefaultBus is the bus that always exists.
const DefaultBus = "default"

// SystemBus holds the events about the installation. No user's bus can have its name.
const SystemBus = ".system"

// BusSettings are the fields of a bus that a client sets. A zero field means its default; when a bus is
// replaced, a zero MaxBytes or Shards keeps the present value.
type BusSettings struct {
	Retention   timetext.Duration `json:"retention"`
	MaxBytes    int64             `json:"maxbytes"`
	Shards      int               `json:"shards"`
	DedupWindow timetext.Duration `json:"dedupwindow"`
}

// A Bus is a named log with its settings and its present size.
type Bus struct {
	Name string `json:"name"`
	BusSettings
	Bytes         int64 `json:"bytes"`
	Subscriptions int   `json:"subscriptions"`
	// Warnings are about settings that are unlikely to do what was meant.
	Warnings []Fault `json:"warnings,omitempty"`
}

// A Receipt tells a producer where one event was stored.
type Receipt struct {
	Source    string   `json:"source"`
	ID        string   `json:"id"`
	Position  Position `json:"position"`
	Duplicate bool     `json:"duplicate"`
}

// Accepted is the answer to an ingest request.
type Accepted struct {
	Accepted int       `json:"accepted"`
	Events   []Receipt `json:"events"`
}

// A StoredEvent is an event as the log holds it.
type StoredEvent struct {
	Position Position    `json:"position"`
	Accepted time.Time   `json:"acceptedat"`
	Event    event.Event `json:"event"`
}

// Stats sums up all replicas. Accepted, Delivered, Failed and DeadLettered count since each replica started.
type Stats struct {
	Time          time.Time `json:"time"`
	Accepted      uint64    `json:"accepted"`
	Delivered     uint64    `json:"delivered"`
	Failed        uint64    `json:"failed"`
	DeadLettered  uint64    `json:"deadlettered"`
	Backlog       uint64    `json:"backlog"`
	DeadLetters   uint64    `json:"deadletters"`
	Subscriptions int       `json:"subscriptions"`
	Replicas      []Replica `json:"replicas"`
	// Damage is what the replicas have found since they started, newest first.
	Damage []damage.Finding `json:"damage,omitempty"`
}

// A Replica is one bus process, with the shards that it owns, each as "bus/number".
type Replica struct {
	ID     string   `json:"id"`
	Host   string   `json:"host"`
	Shards []string `json:"owns"`
}
