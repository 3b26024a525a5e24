package resource

import (
	"time"

	"github.com/eventbus/eventbus/pkg/event"
)

// A DeadLetter is an event that a subscription gave up on, as it was accepted.
type DeadLetter struct {
	Position Position        `json:"position"`
	Event    event.Event     `json:"event"`
	Reason   string          `json:"reason"`
	Cause    DeadLetterCause `json:"cause"`
	// Status is the sink's last HTTP status. It is 0 unless the cause is CauseResponse.
	Status   int       `json:"status"`
	Attempts int       `json:"attempts"`
	Time     time.Time `json:"time"`
}

// A DeadLetterCause is the kind of reason for a dead letter.
type DeadLetterCause string

const (
	CauseResponse    DeadLetterCause = "response"    // The sink answered with a status that is no success.
	CauseTimeout     DeadLetterCause = "timeout"     // It did not answer in time.
	CauseConnection  DeadLetterCause = "connection"  // It could not be reached, or broke the connection.
	CauseCredential  DeadLetterCause = "credential"  // There was no token to send.
	CauseTransformer DeadLetterCause = "transformer" // The transformer, or a template of the sink, failed on the event.
	CauseWorker      DeadLetterCause = "worker"      // A worker rejected or released the event.
	CauseLease       DeadLetterCause = "lease"       // A worker let its lease run out.
	CauseEvicted     DeadLetterCause = "evicted"     // The log or the backlog was full.
	CauseOther       DeadLetterCause = "other"
)

// DeadLetterCauses lists every DeadLetterCause.
var DeadLetterCauses = []DeadLetterCause{
	CauseResponse, CauseTimeout, CauseConnection, CauseCredential, CauseTransformer, CauseWorker, CauseLease, CauseEvicted, CauseOther,
}

// A DeadLetterGroup counts the dead letters of a subscription that have the same cause and status.
type DeadLetterGroup struct {
	Cause  DeadLetterCause `json:"cause"`
	Status int             `json:"status"`
	Count  uint64          `json:"count"`
	First  time.Time       `json:"first"`
	Last   time.Time       `json:"last"`
	// Reason is that of the newest. Only the largest groups have one.
	Reason string `json:"reason,omitempty"`
}

// A Redrive is the result of a request to deliver dead letters again.
type Redrive struct {
	Redriven int `json:"redriven"`
	// Remaining counts those that were asked for and are still dead letters, because the subscription does not take them.
	// With a filter it also counts those that the filter has not been tried on.
	Remaining int `json:"remaining,omitempty"`
}
