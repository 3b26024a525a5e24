package resource

import (
	"cmp"
	"strings"
	"time"
)

// State says whether a subscription is sending.
type State string

const (
	Active    State = "active"
	Paused    State = "paused"    // by request, or by a 410 from the sink
	Throttled State = "throttled" // held by a Retry-After of the sink or its token endpoint
	Down      State = "down"      // different events failed in a row, so the sink is probed with those that wait
	Stalled   State = "stalled"   // the store does not give the subscription its events
)

// States lists every State.
var States = []State{Active, Paused, Throttled, Down, Stalled}

// Status is a subscription's progress and health.
// Matched = Delivered + Dropped + DeadLettered + Lost.Count + Backlog; replays and redrives count as matches.
type Status struct {
	ID  string `json:"id"`
	Bus string `json:"bus"`
	// Tenant, Description and Labels are the subscription's, so that a list needs no second request.
	Tenant      string            `json:"tenant,omitempty"`
	Description string            `json:"description,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`

	State State `json:"state"`
	// Reason explains any state but Active.
	Reason string `json:"reason,omitempty"`
	// Until is when a throttled subscription may send again, or the earliest time for the next probe of a sink that is
	// down. It is zero while a probe is under way, and when no event waits to be one.
	Until time.Time `json:"until,omitzero"`
	// Position is the last event that was tried against the filter, and Lag the number that wait for that.
	Position Position `json:"position"`
	Lag      uint64   `json:"lag"`

	Matched   uint64 `json:"matched"`
	Delivered uint64 `json:"delivered"`
	// Dropped counts events for which the transformer gave no output.
	Dropped uint64 `json:"dropped"`
	// Backlog counts the events that are queued, delayed, in flight or waiting for a retry.
	Backlog uint64 `json:"backlog"`
	// DeadLetters counts those kept now, DeadLettered all that were ever made, and Expired those that aged out.
	DeadLetters  uint64 `json:"deadletters"`
	DeadLettered uint64 `json:"deadlettered"`
	Expired      uint64 `json:"expired"`
	Lost         *Loss  `json:"lost,omitempty"`

	Indexed bool `json:"indexed"`
	// FilterErrors is nil while there are none.
	FilterErrors *FilterErrors `json:"filtererrors,omitempty"`
	// Failures counts the attempts that failed since the last success, resume or change of sink.
	Failures  int             `json:"failures"`
	LastError *LastError      `json:"lasterror,omitempty"`
	Replay    *ReplayProgress `json:"replay,omitempty"`
	// Pull is nil unless the protocol is PULL.
	Pull *PullStatus `json:"pull,omitempty"`
	// Damage says what the store has lost of the subscription's state, until the next resume.
	Damage string `json:"damage,omitempty"`
}

// DeliversNothing reports whether events have ended, and every one of them as a dead letter or a loss. The console has
// the same rule, and a test holds it to this one.
func DeliversNothing(s Status) bool {
	return s.Delivered+s.Dropped == 0 && (s.DeadLettered > 0 || s.Lost != nil)
}

// A Loss counts the events that a storage limit ended, and gives the range that they lie in.
type Loss struct {
	Count uint64   `json:"count"`
	From  Position `json:"from"`
	To    Position `json:"to"`
}

// JoinLosses returns the loss that covers both. As a method it would be part of the public client.
func JoinLosses(a, b Loss) Loss {
	if a.Count == 0 || b.Count == 0 {
		return cmp.Or(a, b)
	}
	return Loss{Count: a.Count + b.Count, From: min(a.From, b.From), To: max(a.To, b.To)}
}

// FilterErrors counts the events on which the filter failed, as it does on a value of the wrong kind. A missing value
// is not counted.
type FilterErrors struct {
	Count uint64      `json:"count"`
	Last  FilterError `json:"last"`
}

// A FilterError names an event on which a filter failed, and says why.
type FilterError struct {
	Position Position `json:"position"`
	Detail   string   `json:"detail"`
}

// LastError is a subscription's most recent failure.
type LastError struct {
	Time   time.Time `json:"time"`
	Detail string    `json:"detail"`
}

// maxText keeps a subscription's journal record, and a span's attributes, small.
const maxText = 300

// Clip shortens a text that comes from outside, such as a sink's answer, without splitting a character.
func Clip(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "…"
}

// A ReplayRange asks for the events from From to To, both included. Each is "earliest", an RFC 3339 time or a
// position; To may also be "latest" or empty.
type ReplayRange struct {
	From string `json:"from"`
	To   string `json:"to,omitempty"`
}

// ReplayState is how far a replay has come.
type ReplayState string

const (
	ReplayScanning   ReplayState = "scanning"   // still reading the range, and delivering what it found
	ReplayDelivering ReplayState = "delivering" // Matched is final
	ReplayDone       ReplayState = "done"
)

// ReplayProgress describes a subscription's latest replay.
type ReplayProgress struct {
	State    ReplayState `json:"state"`
	From     Position    `json:"from"`
	To       Position    `json:"to"`
	Position Position    `json:"position"`
	Matched  uint64      `json:"matched"`
	// Settled counts the matches that were delivered, dropped or dead-lettered.
	Settled uint64 `json:"settled"`
}
