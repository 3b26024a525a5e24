package resource

import (
	"time"
)

// These are the limits of a worker's requests.
const (
	// MaxMessages bounds the messages of one answer, and the receipts of one request.
	MaxMessages = 1000
	// MaxAnswerBytes bounds the body of an answer that carries messages.
	MaxAnswerBytes = 8 << 20
	// MaxWait is about as long as proxies leave a silent request alone.
	MaxWait = 2 * time.Minute

	// MaxLeased bounds the leases of one subscription, which are all in memory and in each commit of its journal.
	MaxLeased = 10_000

	MinLease = 100 * time.Millisecond
	MaxLease = 12 * time.Hour
	// MaxReleaseDelay is the longest backoff, too.
	MaxReleaseDelay = 24 * time.Hour
)

// A Settlement says which receipts of a request took effect.
type Settlement struct {
	Succeeded []string        `json:"succeeded"`
	Failed    []FailedReceipt `json:"failed"`
}

// A FailedReceipt is one that changed nothing.
type FailedReceipt struct {
	Receipt string `json:"receipt"`
	Detail  string `json:"detail"`
}

// PullStatus is the part of a status that only a pull subscription has.
type PullStatus struct {
	// Leased counts the events that workers hold, and Waiting the requests that wait for one.
	Leased  int `json:"leased"`
	Waiting int `json:"waiting"`
	// LastReceive is when a worker last asked for events. It is zero if none ever has.
	LastReceive time.Time `json:"lastreceive,omitzero"`
}
