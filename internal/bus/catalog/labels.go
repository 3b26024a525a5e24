package catalog

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/resource"
)

// Metadata is the part of a subscription that is only for people and for lists.
type Metadata struct {
	Description string            `json:"description"`
	Labels      map[string]string `json:"labels"`
}

// Metadata reads nothing else of the spec, so it works for one that Decode cannot read whole.
func (s *Subscription) Metadata() Metadata {
	var m Metadata
	if spec := s.spec.json(); bytes.Contains(spec, []byte(`"labels"`)) || bytes.Contains(spec, []byte(`"description"`)) {
		// Decode meets the same error, and the subscription is then shown with a warning.
		_ = json.Unmarshal(spec, &m)
	}
	return m
}

// DeliversLike reports whether two revisions of a subscription differ in nothing that its compiled form depends on.
func (s *Subscription) DeliversLike(other *Subscription) bool {
	return s.Version == other.Version || s.From == other.From && slices.Equal(s.deliveryMembers(), other.deliveryMembers())
}

// deliveryMembers returns the names and values of the spec's members in turn, without those that do not affect delivery.
func (s *Subscription) deliveryMembers() (members []string) {
	for name, value := range jsonscan.Members(string(s.spec.json())) {
		if name != "description" && name != "labels" && name != "warnings" {
			members = append(members, name, value)
		}
	}
	return members
}

// Selects reports whether the labels of a subscription, as the copy has them, meet a selector.
func (c *Catalog) Selects(selector resource.LabelSelector, id string) bool {
	if selector.SelectsAll() {
		return true
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	return selector.Selects(c.labels[id])
}
