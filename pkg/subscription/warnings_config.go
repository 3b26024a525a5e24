package subscription

import (
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/pkg/dialects"
)

// A vanusSetting is a member of config that Vanus acts on, and that is only kept and returned here.
type vanusSetting struct {
	name    string   // as Vanus's API definition has it; its JSON form may also be in camel case
	idle    []string // the values, as JSON in lower case, that ask for nothing
	carried bool     // the subscription sets the field that takes its place
	remedy  string
}

func (s *Subscription) vanusSettings() []vanusSetting {
	d, starts := s.Delivery, s.Start != "" && s.Start != defaultStart
	return []vanusSetting{
		{"rate_limit", []string{"0"}, d.RateLimit != 0, "set delivery.ratelimit, in requests a second"},
		{"ordered_event", []string{"false"}, d.OrderBy != "", `set delivery.orderby to "*" for one order, or to a path for an order per value`},
		{"delivery_timeout", []string{"0"}, d.Timeout != defaultTimeout, "set delivery.timeout, with a unit, such as 5000ms"},
		{"max_retry_attempts", nil, d.Retry.Attempts != 0, "set delivery.retry.attempts, which counts the first attempt too"},
		{"offset_type", []string{"0", `"latest"`}, starts, "set start to earliest or an RFC 3339 time when the subscription is created"},
		{"offset_timestamp", []string{"0", `"0"`}, starts, "set start to an RFC 3339 time when the subscription is created"},
		{"disable_dead_letter", []string{"false"}, false, "there is no such setting, and an event that is given up always becomes a dead letter"},
	}
}

// configWarnings gives at most one warning for each setting.
func (s *Subscription) configWarnings() (warnings []dialects.Warning) {
	if len(s.Config) == 0 {
		return nil
	}
	settings := s.vanusSettings()
	for key, value := range jsonscan.Members(jsonscan.Trim(string(s.Config))) {
		i := slices.IndexFunc(settings, func(v vanusSetting) bool {
			return strings.EqualFold(key, v.name) || strings.EqualFold(key, strings.ReplaceAll(v.name, "_", ""))
		})
		if i < 0 || settings[i].carried || value == "null" || slices.Contains(settings[i].idle, strings.ToLower(value)) {
			continue
		}
		warnings = append(warnings, dialects.Warning{
			Pointer: jsonscan.Pointer("/config", key),
			Detail:  "config is only kept and returned, so " + key + " has no effect; " + settings[i].remedy,
		})
		settings = slices.Delete(settings, i, i+1)
	}
	return warnings
}
