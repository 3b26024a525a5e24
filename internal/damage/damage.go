// Package damage collects what a replica has found missing or unreadable in its store, so that each finding reaches
// the log, the metrics and the API in the same words.
package damage

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"
)

// A Kind is the part of the store that is damaged.
type Kind string

const (
	Catalog     Kind = "catalog"
	Log         Kind = "log"
	Journal     Kind = "journal"
	Backlog     Kind = "backlog"
	DeadLetters Kind = "deadletters"
	Leases      Kind = "leases"
	Tokens      Kind = "tokens"
	Attempts    Kind = "attempts"
	Format      Kind = "format"
)

// Kinds lists every Kind.
var Kinds = []Kind{Catalog, Log, Journal, Backlog, DeadLetters, Leases, Tokens, Attempts, Format}

// A Finding is one piece of damage.
type Finding struct {
	// Time is when it was first noted. Note sets it.
	Time time.Time `json:"time"`
	Kind Kind      `json:"kind"`
	// Bus and Subscription are names, and are empty where the damage is wider or the name is lost.
	Bus          string `json:"bus,omitempty"`
	Subscription string `json:"subscription,omitempty"`
	// Detail says what is wrong.
	Detail string `json:"detail"`
	// Cost says what is done about it and what that costs, unless Detail does. It is in the present tense, because a
	// check shows it before anything is done.
	Cost string `json:"cost,omitempty"`
}

// MaxFindings bounds those that a Register keeps.
const MaxFindings = 100

// A Register is safe for concurrent use. It does no I/O but logging.
type Register struct {
	logger *slog.Logger

	mu       sync.Mutex
	findings []Finding
	counts   map[Kind]uint64
	listener func(Finding)
}

// NewRegister returns an empty Register.
func NewRegister(logger *slog.Logger) *Register {
	return &Register{logger: logger, counts: map[Kind]uint64{}}
}

// Note reports a finding, unless the register still holds the same one. So work that is tried again may note again.
func (r *Register) Note(f Finding) {
	if r.add(f) {
		r.logger.Error("the store is damaged", "kind", f.Kind, "bus", f.Bus, "subscription", f.Subscription, "detail", f.Detail, "cost", f.Cost)
	}
}

// repeatAfter is when the same words stand for new damage, such as a stream that was deleted again.
const repeatAfter = time.Hour

func (r *Register) add(f Finding) (added bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, kept := range r.findings {
		f.Time = kept.Time
		if f == kept && time.Since(kept.Time) < repeatAfter {
			return false
		}
	}
	f.Time = time.Now().UTC()
	r.findings = append(r.findings[max(len(r.findings)-MaxFindings+1, 0):], f)
	r.counts[f.Kind]++
	if r.listener != nil {
		r.listener(f)
	}
	return true
}

// Listen passes on the findings so far, and each later one. The listener must neither block nor use the register.
func (r *Register) Listen(listener func(Finding)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listener = listener
	for _, f := range r.findings {
		listener(f)
	}
}

// Findings returns the latest ones, oldest first.
func (r *Register) Findings() []Finding {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.findings)
}

// Counts returns how many findings of each kind there have been, kept or not.
func (r *Register) Counts() map[Kind]uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.counts)
}
