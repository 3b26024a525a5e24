package client

import (
	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/resource"
)

// DefaultBus is the bus that always exists.
const DefaultBus = resource.DefaultBus

// SystemBus holds the events about the installation. It can be read and subscribed to, but not published to.
const SystemBus = resource.SystemBus

// A Position names an event in a bus's log, and is written as "42-0". Positions of one bus are ordered as numbers.
type Position = resource.Position

// ParsePosition reads what Position.String wrote.
func ParsePosition(text string) (Position, error) { return resource.ParsePosition(text) }

// These are the API's forms of buses and their events.
type (
	// A Bus is a named log with its settings and its present size.
	Bus = resource.Bus
	// BusSettings are the fields of a bus that a client sets. Its durations are of the type subscription.Duration.
	BusSettings = resource.BusSettings
	// Accepted is the answer to Publish.
	Accepted = resource.Accepted
	// An AcceptedEvent tells a producer where one event was stored.
	AcceptedEvent = resource.Receipt
	// A StoredEvent is an event as the log holds it.
	StoredEvent = resource.StoredEvent
	// A Fault points at a part of a request's body that is wrong, or is unlikely to do what was meant.
	Fault = resource.Fault
)

// These are the API's forms of sources.
type (
	// A Source turns what a sender really sends into events on a bus.
	Source = resource.Source
	// SourceSettings are the fields of a source that a client sets.
	SourceSettings = resource.SourceSettings
	// A SourceKind names the sender whose requests or messages a source takes.
	SourceKind = resource.SourceKind
	// A Verification says how the sender of a generic source proves itself.
	Verification = resource.Verification
	// An HMACVerification describes a header that holds an HMAC of the body.
	HMACVerification = resource.HMACVerification
	// A SourceStatus counts what a source has accepted and refused.
	SourceStatus = resource.SourceStatus
	// A SourceRefusal is one request or message that was turned down.
	SourceRefusal = resource.SourceRefusal
	// A RefusalCause is the kind of reason for a SourceRefusal.
	RefusalCause = resource.RefusalCause
	// A SourceFallback says what did not fit a request or message that was accepted.
	SourceFallback = resource.SourceFallback
	// A SourceReader describes the connection of a NATS source.
	SourceReader = resource.SourceReader
	// A ReaderState is how a NATS source is doing.
	ReaderState = resource.ReaderState
)

// These are the values of SourceKind.
const (
	SourceGitHub           = resource.SourceGitHub
	SourceGitLab           = resource.SourceGitLab
	SourceStripe           = resource.SourceStripe
	SourceShopify          = resource.SourceShopify
	SourceSlack            = resource.SourceSlack
	SourceStandardWebhooks = resource.SourceStandardWebhooks
	SourceGeneric          = resource.SourceGeneric
	SourceNATS             = resource.SourceNATS
)

// These are the values of RefusalCause.
const (
	RefusedSignature   = resource.RefusedSignature
	RefusedTimestamp   = resource.RefusedTimestamp
	RefusedTooLarge    = resource.RefusedTooLarge
	RefusedTimeout     = resource.RefusedTimeout
	RefusedInvalid     = resource.RefusedInvalid
	RefusedOverloaded  = resource.RefusedOverloaded
	RefusedUnavailable = resource.RefusedUnavailable
)

// These are the values of ReaderState.
const (
	ReaderConnecting = resource.ReaderConnecting
	ReaderReading    = resource.ReaderReading
	ReaderFailing    = resource.ReaderFailing
)

// These are the API's forms of event types.
type (
	// An EventType is a type that a bus has lately seen, or that was declared for it, or both.
	EventType = resource.EventType
	// EventTypeSettings are the fields of an event type that a client sets.
	EventTypeSettings = resource.EventTypeSettings
	// A Validation says what becomes of an event whose data does not fit the schema of its type.
	Validation = resource.Validation
	// A Violation is such an event.
	Violation = resource.Violation
)

// These are the values of Validation.
const (
	ValidationOff    = resource.ValidationOff
	ValidationWarn   = resource.ValidationWarn
	ValidationReject = resource.ValidationReject
)

// These are the API's forms of a subscription's progress.
type (
	// Status is a subscription's progress and health.
	Status = resource.Status
	// State says whether a subscription is sending.
	State = resource.State
	// PullStatus is the part of a Status that only a pull subscription has.
	PullStatus = resource.PullStatus
	// A Loss counts the events that a storage limit or damage ended.
	Loss = resource.Loss
	// FilterErrors counts the events on which a filter failed.
	FilterErrors = resource.FilterErrors
	// A FilterError names one such event.
	FilterError = resource.FilterError
	// LastError is a subscription's most recent failure.
	LastError = resource.LastError
	// A ReplayRange names the events to deliver again.
	ReplayRange = resource.ReplayRange
	// ReplayProgress describes a subscription's latest replay.
	ReplayProgress = resource.ReplayProgress
	// ReplayState is how far a replay has come.
	ReplayState = resource.ReplayState
)

// These are the values of State.
const (
	StateActive    = resource.Active
	StatePaused    = resource.Paused
	StateThrottled = resource.Throttled
	StateDown      = resource.Down
	StateStalled   = resource.Stalled
)

// These are the values of ReplayState.
const (
	ReplayScanning   = resource.ReplayScanning
	ReplayDelivering = resource.ReplayDelivering
	ReplayDone       = resource.ReplayDone
)

// These are the API's forms of what became of events.
type (
	// A Trace says what became of one event.
	Trace = resource.Trace
	// A Fate is what became of an event in one subscription.
	Fate = resource.Fate
	// An Attempt is one try to deliver one event.
	Attempt = resource.Attempt
	// An Outcome is how a Fate or an Attempt stands.
	Outcome = resource.Outcome
	// A DeadLetter is an event that a subscription gave up on.
	DeadLetter = resource.DeadLetter
	// A DeadLetterCause is the kind of reason for a DeadLetter.
	DeadLetterCause = resource.DeadLetterCause
	// A DeadLetterGroup counts the dead letters that have the same cause and status.
	DeadLetterGroup = resource.DeadLetterGroup
	// A WaitingEvent is one that a subscription has matched, and has not finished with.
	WaitingEvent = resource.WaitingEvent
	// An EventName is the id and type of the event that an Attempt or a WaitingEvent is about.
	EventName = resource.EventName
	// A Redrive counts the dead letters that were queued again.
	Redrive = resource.Redrive
	// A Settlement says which receipts of a request took effect.
	Settlement = resource.Settlement
	// A FailedReceipt is one that changed nothing: its lease had run out or was settled already, or it is malformed.
	FailedReceipt = resource.FailedReceipt
)

// These are the values of Outcome.
const (
	OutcomeDelivered    = resource.Delivered
	OutcomeFailed       = resource.Failed
	OutcomeDropped      = resource.Dropped
	OutcomePending      = resource.Pending
	OutcomeRetrying     = resource.Retrying
	OutcomeDelayed      = resource.Delayed
	OutcomeDeadLettered = resource.DeadLettered
	OutcomeSettled      = resource.Settled
	OutcomeFiltered     = resource.Filtered
	OutcomeEarlier      = resource.Earlier
)

// These are the values of DeadLetterCause.
const (
	CauseResponse    = resource.CauseResponse
	CauseTimeout     = resource.CauseTimeout
	CauseConnection  = resource.CauseConnection
	CauseCredential  = resource.CauseCredential
	CauseTransformer = resource.CauseTransformer
	CauseWorker      = resource.CauseWorker
	CauseLease       = resource.CauseLease
	CauseEvicted     = resource.CauseEvicted
	CauseOther       = resource.CauseOther
)

// These are the API's forms of dry runs.
type (
	// A Sample is what a filter makes of the newest events of a log.
	Sample = resource.Sample
	// A Reason is a clause that turned events away.
	Reason = resource.Reason
	// A Backtest is the Sample of a changed subscription, with how it differs from the stored one.
	Backtest = resource.Backtest
	// A Difference counts the events that a change affects in one way.
	Difference = resource.Difference
	// An AffectedEvent is one of those.
	AffectedEvent = resource.AffectedEvent
)

// These are the API's forms of tokens and tenants.
type (
	// A Token is a stored token.
	Token = resource.Token
	// TokenSettings are the fields of a token that a client sets.
	TokenSettings = resource.TokenSettings
	// Rights are what a token may do, and to what.
	Rights = resource.Rights
	// A Scope names something that a token may do.
	Scope = resource.Scope
	// A Caller is the answer to Whoami. Its Scopes include those that ScopeAdmin implies.
	Caller = resource.Caller
	// A Tenant counts what has one tenant's name on it.
	Tenant = resource.Tenant
)

// These are the values of Scope.
const (
	ScopePublish = resource.ScopePublish
	ScopeRead    = resource.ScopeRead
	ScopeConsume = resource.ScopeConsume
	ScopeAdmin   = resource.ScopeAdmin
)

// These are the API's forms of the server's state.
type (
	// Stats sums up all replicas.
	Stats = resource.Stats
	// A Replica is one process of the server.
	Replica = resource.Replica
	// A Finding is one piece of damage to the store.
	Finding = damage.Finding
	// A FindingKind is the part of the store that a Finding is about, such as "log" or "journal".
	FindingKind = damage.Kind
)
