// Package damage collects what a replica has found missing or unreadable in its store, so that each finding reaches
// the log, the metrics and the API in the same words.
package damage

import (
	"log/slog"
	"slices"
	"sync"
)

// A Kind is the part of the store that is damaged.
type Kind string

const (
	Catalog     Kind = "catalog"
	Log         Kind = "log"
	Journal     Kind = "journal"
	Backlog     Kind = "backlog"
	DeadLetters Kind = "deadletters"
)

// A Finding is one piece of damage.
type Finding struct {
	Kind Kind
	// Bus and Subscription are names, and are empty where the damage is wider or the name is lost.
	Bus, Subscription string
	// Detail says what is missing, what was done about it, and what that cost.
	Detail string
}

// maxFindings bounds those that a Register keeps.
const maxFindings = 100

// A Register is safe for concurrent use. It takes no other lock, and does no I/O but logging.
type Register struct {
	logger *slog.Logger

	mu       sync.Mutex
	findings []Finding
}

// NewRegister returns an empty Register.
func NewRegister(logger *slog.Logger) *Register { return &Register{logger: logger} }

// Note reports a finding.
func (r *Register) Note(f Finding) {
	r.logger.Error("the store is damaged", "kind", f.Kind, "bus", f.Bus, "subscription", f.Subscription, "detail", f.Detail)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.findings = append(r.findings[max(len(r.findings)-maxFindings+1, 0):], f)
}

// Findings returns the latest ones, oldest first.
func (r *Register) Findings() []Finding {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.findings)
}
