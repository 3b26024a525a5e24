// Package subscription is the subscription resource: its JSON and YAML form, defaults, limits and secrets, and its
// compilation into what selects, transforms and delivers events.
package subscription

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/dialects"
)

// Subscription extends that of the CloudEvents Subscriptions API. Only Sink is required, and not even that with
// ProtocolPull: a zero field means its default.
// Its JSON form holds secrets in clear; show only what Masked or MaskedWithURLs returns.
type Subscription struct {
	ID      string `json:"id,omitempty"`      // set by the server
	Version uint64 `json:"version,omitempty"` // set by the server
	Name    string `json:"name,omitempty"`
	Bus     string `json:"bus,omitempty"`
	// Tenant limits the subscription to the events that have it in their tenant extension. It cannot change.
	Tenant string `json:"tenant,omitempty"`

	// These two are for people and for lists, and have no effect on delivery.
	Description string            `json:"description,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`

	Source      string          `json:"source,omitempty"`
	Types       []string        `json:"types,omitempty"`
	Filters     json.RawMessage `json:"filters,omitempty"` // an array
	Transformer json.RawMessage `json:"transformer,omitempty"`

	Sink             string               `json:"sink,omitempty"`
	Protocol         string               `json:"protocol,omitempty"`
	ProtocolSettings ProtocolSettings     `json:"protocolsettings,omitzero"`
	SinkCredential   *delivery.Credential `json:"sinkcredential,omitempty"`
	SigningSecrets   []string             `json:"signingsecrets,omitempty"`
	SigningKeys      []SigningKey         `json:"signingkeys,omitempty"` // set by the server
	Reply            *Reply               `json:"reply,omitempty"`
	Delivery         Delivery             `json:"delivery,omitzero"`

	Start    string             `json:"start,omitempty"`    // latest, earliest, an RFC 3339 time or a position
	Config   json.RawMessage    `json:"config,omitempty"`   // an object, kept and returned
	Warnings []dialects.Warning `json:"warnings,omitempty"` // set by the server

	// readAsExpiring has the fingerprint of each key with an expiry in the signingkeys that Parse was given.
	readAsExpiring []string
}

// ProtocolSettings shapes the HTTP request, or the NATS message.
type ProtocolSettings struct {
	Method  string            `json:"method,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Mode    delivery.Mode     `json:"mode,omitempty"`

	HeaderEncoding delivery.HeaderEncoding `json:"headerencoding,omitempty"` // only in binary mode
	Computed       *Computed               `json:"computed,omitempty"`
	Handshake      string                  `json:"handshake,omitempty"` // the origin that the sink has to allow first

	Subject   string `json:"subject,omitempty"`   // for NATS; a template such as orders.<$.type>
	JetStream *bool  `json:"jetstream,omitempty"` // for NATS; nil means true
}

// Delivery sets the pace, the order and the persistence of deliveries. With ProtocolPull, Timeout is the default lease,
// Concurrency is how many events may be leased at once, and RateLimit counts events.
type Delivery struct {
	Timeout     Duration `json:"timeout,omitzero"`
	Concurrency int      `json:"concurrency,omitzero"`
	RateLimit   float64  `json:"ratelimit"`         // requests a second; 0 is none
	OrderBy     string   `json:"orderby,omitempty"` // a path, or * for one order over all events
	Retry       Retry    `json:"retry,omitzero"`
	Batch       Batch    `json:"batch,omitzero"` // only in batch mode
}

// Retry is the JSON form of delivery.Retry.
type Retry struct {
	Attempts   int      `json:"attempts"`
	Backoff    Duration `json:"backoff,omitzero"`
	MaxBackoff Duration `json:"maxbackoff,omitzero"`
	MaxAge     Duration `json:"maxage,omitzero"`
	Final      []int    `json:"final,omitzero"` // nil means the default; empty means none
}

// Batch says when a batch is sent: once it has Size events, or its first has waited for Wait.
type Batch struct {
	Size int      `json:"size,omitzero"`
	Wait Duration `json:"wait"`
}

const (
	defaultBus         = "default"
	defaultStart       = "latest"
	defaultTimeout     = Duration(15 * time.Second)
	defaultConcurrency = 32
	defaultBackoff     = Duration(time.Second)
	defaultMaxBackoff  = Duration(time.Hour)
	defaultMaxAge      = Duration(day)
)

var defaultBatch = Batch{Size: 100, Wait: Duration(100 * time.Millisecond)}

// fillDefaults leaves name, bus and start alone, since an update that omits them keeps the stored ones.
func (s *Subscription) fillDefaults() {
	s.fillProtocolDefaults()
	settings, d, retry := &s.ProtocolSettings, &s.Delivery, &s.Delivery.Retry
	if settings.HeaderEncoding == delivery.PercentEncoding {
		settings.HeaderEncoding = "" // the default is left out, so that releases without the field take what this writes
	}

	// Either bound may be given alone; the other's default gives way to it.
	retry.MaxBackoff = cmp.Or(retry.MaxBackoff, max(defaultMaxBackoff, min(retry.Backoff, maxBackoff)))
	retry.Backoff = cmp.Or(retry.Backoff, min(defaultBackoff, max(retry.MaxBackoff, minDuration)))
	retry.MaxAge = cmp.Or(retry.MaxAge, defaultMaxAge)

	if settings.Mode == delivery.Batch {
		d.Batch = cmp.Or(d.Batch, defaultBatch)
		d.Batch.Size = cmp.Or(d.Batch.Size, defaultBatch.Size)
	} else if d.Batch == defaultBatch {
		d.Batch = Batch{} // spelling out the defaults asks for nothing
	}
}
