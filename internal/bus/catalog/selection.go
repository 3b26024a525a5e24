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
	Source  string            `json:"source,omitempty"`
	Types   []string          `json:"types,omitempty"`
	Filters json.RawMessage   `json:"filters,omitempty"`
}

// SelectionOf returns the selection of a subscription.
func SelectionOf(s subscription.Subscription, from resource.Position) Selection {
	return Selection{From: from, Source: s.Source, Types: s.Types, Filters: s.Filters}
}

// Same reports whether two selections are written alike, whatever their positions.
func (s Selection) Same(other Selection) bool {
	return s.Source == other.Source && slices.Equal(s.Types, other.Types) && bytes.Equal(codec.JSON(s.Filters), codec.JSON(other.Filters))
}

// Compile returns the filter that the selection stands for.
func (s Selection) Compile() (*dialects.Filter, error) {
	filter, err := dialects.Compile(s.Filters)
	if err != nil {
		return nil, err
	}
	return filter.Restrict(s.Source, s.Types), nil
}
