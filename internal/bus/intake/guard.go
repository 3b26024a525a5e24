package intake

import (
	"time"

	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/fair"
)

const (
	// MaxBody has room for the largest event as a form, and for a batch to split.
	MaxBody = 4 << 20
	// bodyTime is as long as Shopify waits for an answer, and longer than Slack does.
	bodyTime = 5 * time.Second

	// unverifiedMemory is shared out among the bodies that are being read, which anyone can send. By the rules of a
	// fair.Pool all sources together get half of it, and one a third at most.
	unverifiedMemory = 96 << 20

	// A source whose share is taken still reads a body that is small and comes at once, as a genuine one does. So those
	// who hold its share with slow bodies do not shut its sender out.
	crowdedBody = 64 << 10
	crowdedTime = 250 * time.Millisecond
)

// ErrCrowded is for a body that is larger than a crowded source reads.
var ErrCrowded = refusal.New(refusal.ErrOverloaded,
	"so many bodies are on their way to this source that it takes only those of up to %d KiB just now; try again shortly", crowdedBody>>10)

// An Allowance is what the body of a request may take before it is verified. It is released once.
type Allowance struct {
	Bytes int
	Time  time.Duration
	fair.Grant
}

// Crowded reports whether the allowance is the small one of a source whose share is taken.
func (a Allowance) Crowded() bool { return a.Bytes < MaxBody }

// Allow never waits. The length is that of the buffer for the body, and negative if the body does not tell its own.
func (s *Source) Allow(length int64) Allowance {
	if length < 0 {
		length = MaxBody
	}
	// A request also holds a connection, so it counts for at least that part of the pool.
	amount := max(length, crowdedBody, unverifiedMemory/int64(s.intake.config.MaxConnections))
	grant, ok := s.intake.unverified.TryTake(fair.Request{Owner: s.owner(), Amount: amount})
	if !ok {
		return Allowance{Bytes: crowdedBody, Time: crowdedTime}
	}
	return Allowance{Bytes: MaxBody, Time: bodyTime, Grant: grant}
}
