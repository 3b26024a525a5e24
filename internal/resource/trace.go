package resource

import (
	"time"

	"github.com/eventbus/eventbus/pkg/dialects"
)

// An Outcome is what became of an event in one subscription, or of one attempt.
type Outcome string

const (
	Delivered    Outcome = "delivered"
	Failed       Outcome = "failed"       // attempts only
	Dropped      Outcome = "dropped"      // the transformer gave no output
	Pending      Outcome = "pending"      // queued or in flight
	Retrying     Outcome = "retrying"     // failed, and will be tried again
	Delayed      Outcome = "delayed"      // waits for its deliverat
	DeadLettered Outcome = "deadlettered" // given up
	Settled      Outcome = "settled"      // matched and no longer waits; the attempt log does not say how it ended
	Filtered     Outcome = "filtered"     // turned away by the filter
	Earlier      Outcome = "earlier"      // accepted before the subscription began
)

// An Attempt is one try to deliver one event.
type Attempt struct {
	Time     time.Time `json:"time"`
	Position Position  `json:"position"`
	// EventName is left out in a trace, which has the whole event.
	EventName
	Attempt int `json:"attempt"`
	// Outcome is Delivered, Failed or Dropped.
	Outcome Outcome `json:"outcome"`
	// Status is the sink's HTTP status, or 0 when there was no answer.
	Status     int     `json:"status"`
	DurationMS float64 `json:"durationms"`
	Error      string  `json:"error,omitempty"`
	Excerpt    string  `json:"excerpt,omitempty"`
}

// A WaitingEvent is one that a subscription has matched, and has not finished with.
type WaitingEvent struct {
	Position Position `json:"position"`
	EventName
	// Outcome is Pending, Retrying or Delayed, and Summary says why in a sentence.
	Outcome Outcome `json:"outcome"`
	Summary string  `json:"summary"`
	// Attempts counts those that have failed, and Status is the sink's answer to the last.
	Attempts    int       `json:"attempts"`
	Status      int       `json:"status,omitempty"`
	NextAttempt time.Time `json:"nextattempt,omitzero"`
}

// An EventName tells people which event a position stands for. It is empty if the log no longer has the event.
type EventName struct {
	EventID   string `json:"eventid,omitempty"`
	EventType string `json:"eventtype,omitempty"`
}

// A Trace says what became of one event. Subscriptions that matched come first.
type Trace struct {
	Bus string `json:"bus"`
	StoredEvent
	// Total counts the subscriptions asked about, and Matched those among them that took the event.
	// The list may be cut shorter than either.
	Total         int    `json:"total"`
	Matched       int    `json:"matched"`
	Subscriptions []Fate `json:"subscriptions"`
}

// A Fate is what became of an event in one subscription.
type Fate struct {
	ID      string  `json:"id"`
	Outcome Outcome `json:"outcome"`
	// Summary answers "why did it not arrive?" in a sentence.
	Summary string `json:"summary"`
	// Attempts are oldest first, as far as the attempt log reaches.
	Attempts    []Attempt             `json:"attempts"`
	NextAttempt time.Time             `json:"nextattempt,omitzero"`
	Explanation *dialects.Explanation `json:"explanation,omitempty"`
}
