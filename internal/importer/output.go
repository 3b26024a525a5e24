package importer

import (
	"bytes"
	"encoding/json"

	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// An output is a subscription as a person would write it. The JSON of a subscription.Subscription spells out defaults.
type output struct {
	Name             string                        `json:"name,omitzero"`
	Bus              string                        `json:"bus,omitzero"`
	Description      string                        `json:"description,omitzero"`
	Labels           map[string]string             `json:"labels,omitempty"`
	Source           string                        `json:"source,omitzero"`
	Types            json.RawMessage               `json:"types,omitzero"`
	Filters          []filter                      `json:"filters,omitempty"`
	Transformer      transformer                   `json:"transformer,omitzero"`
	Sink             string                        `json:"sink,omitzero"`
	ProtocolSettings subscription.ProtocolSettings `json:"protocolsettings,omitzero"`
	Reply            subscription.Reply            `json:"reply,omitzero"`
	Delivery         struct {
		Timeout   subscription.Duration `json:"timeout,omitzero"`
		RateLimit int64                 `json:"ratelimit,omitzero"`
		OrderBy   string                `json:"orderby,omitzero"`
		Retry     struct {
			Attempts int64                 `json:"attempts,omitzero"`
			Backoff  subscription.Duration `json:"backoff,omitzero"`
		} `json:"retry,omitzero"`
	} `json:"delivery,omitzero"`
	Start string `json:"start,omitzero"`
}

// A filter has one of its fields set.
type filter struct {
	Exact   json.RawMessage `json:"exact,omitzero"`
	Prefix  json.RawMessage `json:"prefix,omitzero"`
	Suffix  json.RawMessage `json:"suffix,omitzero"`
	SQL     string          `json:"sql,omitzero"`
	CEL     string          `json:"cel,omitzero"`
	Pattern json.RawMessage `json:"pattern,omitzero"`
	All     []filter        `json:"all,omitzero"`
	Any     []filter        `json:"any,omitzero"`
	Not     *filter         `json:"not,omitzero"`
}

type transformer struct {
	Define       json.RawMessage `json:"define,omitzero"`
	Pipeline     []step          `json:"pipeline,omitzero"`
	Template     string          `json:"template,omitzero"`
	TemplateType string          `json:"template_type,omitzero"`
}

type step struct {
	Command  json.RawMessage `json:"command"`
	Optional bool            `json:"optional"`
}

// asTheGoSDKSends is what the sinks of Knative and Vanus are used to: binary mode, without percent-encoding.
var asTheGoSDKSends = subscription.ProtocolSettings{Mode: delivery.Binary, HeaderEncoding: delivery.NoEncoding}

// compile returns the JSON of o once it has passed what `eventbus test` asks of a subscription.
func (o output) compile() (json.RawMessage, []dialects.Warning, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false) // Expressions and templates are full of < and &.
	if err := encoder.Encode(o); err != nil {
		return nil, nil, err
	}
	s, err := subscription.Parse(text.Bytes())
	if err != nil {
		return nil, nil, err
	}
	compiled, err := s.CompileDryRun()
	if err != nil {
		return nil, nil, err
	}
	return bytes.TrimSpace(text.Bytes()), compiled.Warnings, nil
}
