package resource

// A Sample is what a filter makes of the newest events of a log.
type Sample struct {
	Scanned int           `json:"scanned"`
	Count   int           `json:"count"`
	Samples []StoredEvent `json:"samples"`
	// Reasons has those that turned the most events away first.
	Reasons []Reason `json:"reasons"`
	// Unexplained counts the events that did not match, and that a limit kept out of Reasons.
	Unexplained int     `json:"unexplained,omitempty"`
	Warnings    []Fault `json:"warnings"`
}

// A Reason is a clause that turned events away.
type Reason struct {
	Pointer string `json:"pointer"`
	Clause  string `json:"clause"`
	Count   int    `json:"count"`
	// Example says what the clause made of the event at Position.
	Example  string   `json:"example"`
	Position Position `json:"position"`
}

// A Backtest is the Sample of a changed subscription, with how it differs from the stored one.
type Backtest struct {
	Sample
	Gained   Difference `json:"gained"`
	Lost     Difference `json:"lost"`
	Reshaped Difference `json:"reshaped"`
	// Uncompared counts the events that both match, and that a limit kept out of Reshaped.
	Uncompared int `json:"uncompared,omitempty"`
}

// A Difference counts the events that a change affects in one way, and has the newest of them.
type Difference struct {
	Count   int             `json:"count"`
	Samples []AffectedEvent `json:"samples"`
}

// An AffectedEvent is an event that a changed subscription treats differently.
type AffectedEvent struct {
	StoredEvent
	// Detail says why one of the two does not match, or where their outputs differ.
	Detail string `json:"detail,omitempty"`
}
