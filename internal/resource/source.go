package resource

import (
	"encoding/json"
	"time"

	"github.com/eventbus/eventbus/pkg/delivery"
)

// A SourceKind names the sender whose requests or messages a source takes.
type SourceKind string

// The kinds of source. All but SourceNATS take webhooks.
const (
	SourceGitHub           SourceKind = "github"
	SourceGitLab           SourceKind = "gitlab"
	SourceStripe           SourceKind = "stripe"
	SourceShopify          SourceKind = "shopify"
	SourceSlack            SourceKind = "slack"
	SourceStandardWebhooks SourceKind = "standardwebhooks"
	SourceGeneric          SourceKind = "generic"
	SourceNATS             SourceKind = "nats"
)

// SourceSettings are the fields of a source that a client sets.
type SourceSettings struct {
	Kind SourceKind `json:"kind"`
	Bus  string     `json:"bus,omitempty"`
	// Tenant is given to each of its events, in place of any that the sender names.
	Tenant string `json:"tenant,omitempty"`
	// Secrets are read as ********, and each ******** that is written keeps a stored one, newest first. A fingerprint
	// keeps the one that has it.
	Secrets []string `json:"secrets,omitempty"`
	// Verify is for SourceGeneric.
	Verify Verification `json:"verify,omitzero"`
	// Attributes has a template for each attribute that it sets.
	Attributes map[string]string `json:"attributes,omitempty"`
	// Split is the path of an array, each of whose elements becomes an event.
	Split string `json:"split,omitempty"`

	// The rest is for SourceNATS. Start is "earliest", which is the default, or "latest".
	URL        string               `json:"url,omitempty"`
	Stream     string               `json:"stream,omitempty"`
	Subject    string               `json:"subject,omitempty"`
	Start      string               `json:"start,omitempty"`
	Credential *delivery.Credential `json:"credential,omitempty"`
}

// A Verification says how a generic source's sender proves itself. One of its fields is set.
type Verification struct {
	// Scheme is "basic", "bearer" or "none". In JSON that word stands for the whole Verification.
	Scheme string `json:"-"`
	// Header names the header that holds the secret itself.
	Header string            `json:"header,omitempty"`
	HMAC   *HMACVerification `json:"hmac,omitempty"`
}

// An HMACVerification describes a header that holds an HMAC of the body.
type HMACVerification struct {
	Header string `json:"header"`
	// Algorithm is "sha256", which is the default, "sha1" or "sha512".
	Algorithm string `json:"algorithm,omitempty"`
	// Encoding is "hex", which is the default, or "base64".
	Encoding string `json:"encoding,omitempty"`
	// Prefix comes before the signature, as "sha256=" does.
	Prefix string `json:"prefix,omitempty"`
}

// verificationObject is a Verification without its methods.
type verificationObject Verification

// MarshalJSON writes a word or an object.
func (v Verification) MarshalJSON() ([]byte, error) {
	if v.Scheme != "" {
		return json.Marshal(v.Scheme)
	}
	return json.Marshal(verificationObject(v))
}

// UnmarshalJSON reads a word or an object.
func (v *Verification) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &v.Scheme)
	}
	return json.Unmarshal(data, (*verificationObject)(v))
}

// A Source turns what a sender really sends into events on a bus.
type Source struct {
	Name string `json:"name"`
	SourceSettings
	// Fingerprints has one for each of Secrets, in the same order. It is empty below the admin scope.
	Fingerprints []string `json:"fingerprints,omitempty"`
	// Path is where the sender posts, below the URL of the bus. A NATS source has none.
	Path string `json:"path,omitempty"`
	// Version changes with each write that changes something, be it only a secret.
	Version  uint64  `json:"version"`
	Warnings []Fault `json:"warnings,omitempty"`
}

// A RefusalCause is the kind of reason for which a source turned a request or a message down.
type RefusalCause string

// The causes of refusals.
const (
	RefusedSignature   RefusalCause = "signature"   // The proof is missing, malformed or wrong.
	RefusedTimestamp   RefusalCause = "timestamp"   // The signed time is too far from now.
	RefusedTooLarge    RefusalCause = "toolarge"    // The body, or an event made from it, is over a limit.
	RefusedTimeout     RefusalCause = "timeout"     // The body did not arrive in time.
	RefusedInvalid     RefusalCause = "invalid"     // It can be no event, or its type's schema rejects it.
	RefusedOverloaded  RefusalCause = "overloaded"  // The source or the bus had no room for it.
	RefusedUnavailable RefusalCause = "unavailable" // The store did not take it.
)

// A SourceStatus sums up all replicas. It counts since each replica started.
type SourceStatus struct {
	Name   string     `json:"name"`
	Kind   SourceKind `json:"kind"`
	Bus    string     `json:"bus"`
	Tenant string     `json:"tenant,omitempty"`
	// Accepted and Duplicates count events.
	Accepted     uint64    `json:"accepted"`
	Duplicates   uint64    `json:"duplicates"`
	LastAccepted time.Time `json:"lastaccepted,omitzero"`
	// Refused counts requests or messages, and Causes splits that count up.
	Refused uint64                  `json:"refused"`
	Causes  map[RefusalCause]uint64 `json:"causes"`
	// Refusals has the last few of each cause, newest first.
	Refusals []SourceRefusal `json:"refusals"`
	// Fallbacks counts the requests or messages that were accepted although attributes or split did not fit them.
	Fallbacks    uint64          `json:"fallbacks"`
	LastFallback *SourceFallback `json:"lastfallback,omitempty"`
	// Reader is for a NATS source.
	Reader *SourceReader `json:"reader,omitempty"`
}

// A SourceRefusal is one request or message that was turned down.
type SourceRefusal struct {
	Time   time.Time    `json:"time"`
	Cause  RefusalCause `json:"cause"`
	Detail string       `json:"detail"`
	// Status is that of the answer to a request, and Address is where the request came from.
	Status  int    `json:"status,omitempty"`
	Address string `json:"address,omitempty"`
	// Delivery is what the sender calls it: the id in a request's header, or a message's sequence number in its stream.
	Delivery string `json:"delivery,omitempty"`
}

// A SourceFallback says what did not fit a request or message that was accepted.
type SourceFallback struct {
	Time   time.Time `json:"time"`
	Detail string    `json:"detail"`
}

// A ReaderState is how a NATS source is doing.
type ReaderState string

// The states of a NATS source.
const (
	ReaderConnecting ReaderState = "connecting"
	ReaderReading    ReaderState = "reading"
	ReaderFailing    ReaderState = "failing"
)

// A SourceReader describes the connection of a NATS source.
type SourceReader struct {
	State ReaderState `json:"state"`
	Since time.Time   `json:"since,omitzero"`
	// Error is why it is failing.
	Error string `json:"error,omitempty"`
	// Consumer is the name of the durable consumer, and Pending is how many messages that has yet to give.
	Consumer string `json:"consumer"`
	Pending  uint64 `json:"pending"`
}
