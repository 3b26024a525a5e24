package subscription

import "github.com/eventbus/eventbus/pkg/dialects"

// warnings lists what a valid subscription says that its author is unlikely to have meant.
func (s *Subscription) warnings(c *Compiled) []dialects.Warning {
	var warnings []dialects.Warning
	for _, warning := range c.Filter.Warnings() {
		warning.Pointer = "/filters" + warning.Pointer
		warnings = append(warnings, warning)
	}
	return warnings
}
