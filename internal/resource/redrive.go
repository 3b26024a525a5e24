package resource

// A Redrive is the result of a request to deliver dead letters again.
type Redrive struct {
	Redriven int `json:"redriven"`
	// Remaining counts those that were asked for and are still dead letters, because the subscription does not take them.
	Remaining int `json:"remaining,omitempty"`
}
