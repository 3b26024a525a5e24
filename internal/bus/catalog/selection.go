package catalog

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// A Selection is the part of a subscription that chooses events, and the position from which it did.
type Selection struct {
	From    resource.Position `json:"from"`
	Tenant  string            `json:"tenant,omitempty"`
	Source  string            `json:"source,omitempty"`
	Types   []string          `json:"types,omitempty"`
	Filters json.RawMessage   `json:"filters,omitempty"`
}

// SameAs reports whether a subscription's selection is written as this one is.
func (s Selection) SameAs(spec subscription.Subscription) bool {
	return s.Tenant == spec.Tenant && s.Source == spec.Source && slices.Equal(s.Types, spec.Types) &&
		bytes.Equal(codec.JSON(s.Filters), codec.JSON(spec.Filters))
}

// Compile returns the filter that the selection stands for.
func (s Selection) Compile() (*dialects.Filter, error) {
	filter, err := dialects.Compile(s.Filters)
	if err != nil {
		return nil, err
	}
	return filter.Restrict(s.Source, s.Types).ForTenant(s.Tenant), nil
}
