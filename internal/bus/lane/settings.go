package lane

import "github.com/eventbus/eventbus/internal/resource"

// A Policy is the part of a subscription that says how to deliver. It does not change once a lane has it.
type Policy struct {
	// Sink stands for the destination. When it changes, what was held against the old one is dropped.
	Sink uint64

	// With Pull there is no sink. Workers then hold up to Concurrency events, each for Lease unless they ask for another
	// time, and RateLimit counts events.
	Pull  bool
	Lease int64

	Concurrency int
	// Frugal sizes the window by the requests that are in flight, and not by those that Concurrency would allow.
	Frugal    bool
	RateLimit float64 // It counts requests a second, and 0 means no limit.
	BatchSize int     // It is 0 for a sink that takes no batches.
	BatchWait int64
	// Handshake is set if the sink has to allow requests first, and may then set a rate of its own.
	Handshake bool

	// OrderBy names what gives an event its [Key]. It is empty without an order, and [OneOrder] if all have the same.
	OrderBy string

	Attempts            int // It is 0 if only MaxAge ends the retries.
	Backoff, MaxBackoff int64
	MaxAge              int64
}

// OneOrder is the OrderBy that puts all events in one order.
const OneOrder = "*"

// Control is the part of a subscription's record that says where it starts, and what operators have asked of it.
type Control struct {
	// FilterFrom is where the present filter took over from an earlier one.
	FilterFrom resource.Position
	// Start is the first position that the subscription takes. With Backfill, the router may have passed it already.
	Start    resource.Position
	Backfill bool

	// PauseReason is empty unless the subscription is paused.
	PauseReason string
	// PausedFor is the length of all earlier pauses together.
	PausedFor int64
	// Resumes counts the requests to resume, so that the lane acts on each one once.
	Resumes uint64

	Replay Replay
}

// A Replay asks for the events from From to To again, both included. Each has a higher Number than the one before.
type Replay struct {
	Number   uint32
	From, To resource.Position
}
