package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/subscription"
)

func labelsText(labels map[string]string) terminal.Text {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return terminal.Escape(strings.Join(pairs, ", "))
}

// healthText is the state, but does not let "active" pass for "healthy". That state says only that nothing holds
// deliveries back, which is also so when every event is refused at once.
func healthText(s resource.Status) terminal.Text {
	switch {
	case s.State != resource.Active:
		return stateText(s.State)
	case resource.DeliversNothing(s):
		return terminal.Red.Of("active, delivering nothing")
	case s.Failures > 0:
		return terminal.Yellow.Of("active, failing")
	case s.DeadLetters > 0:
		return terminal.Yellow.Of("active, with dead letters")
	}
	return stateText(s.State)
}

func stateText(state resource.State) terminal.Text {
	switch state {
	case resource.Active:
		return terminal.Green.Of(state)
	case resource.Down, resource.Stalled:
		return terminal.Red.Of(state)
	}
	return terminal.Yellow.Of(state)
}

func (p *program) statusCommand() *cobra.Command {
	return forEach(p, subscriptionsByName, &cobra.Command{
		Use:        "status NAME...",
		SuggestFor: []string{"describe", "info"},
		Short:      "Show a subscription's progress, health and last error",
		Example: `  eventbus subscriptions status billing
  eventbus subscriptions status billing -o json | jq .backlog`,
	}, func(ctx context.Context, c *client.Client, name string) (signedStatus, error) {
		status, err := c.Status(ctx, name)
		if err != nil {
			return signedStatus{}, err
		}
		s, err := c.Subscription(ctx, name)
		return signedStatus{status, s.SigningKeys}, err
	}, func(s signedStatus, index int) { p.printStatus(s.Status, index, s.SigningKeys...) })
}

// A signedStatus is what `subscriptions status -o json` prints.
type signedStatus struct {
	resource.Status
	SigningKeys []subscription.SigningKey `json:"signingkeys,omitempty"`
}

func (p *program) printStatus(s resource.Status, index int, keys ...subscription.SigningKey) {
	if index > 0 {
		p.out.Line("")
	}
	state := healthText(s)
	if s.Reason != "" {
		state += terminal.Format(": %s", s.Reason)
	}
	p.out.Line("%s on bus %s is %s", terminal.Bold.Of(s.ID), s.Bus, state)
	var d details
	d.row(s.Tenant != "", "tenant", "%s", s.Tenant)
	d.row(s.Description != "", "description", "%s", strings.Join(strings.Fields(s.Description), " "))
	d.row(len(s.Labels) > 0, "labels", "%s", labelsText(s.Labels))
	d.row(!s.Until.IsZero() && s.Backlog > 0, "next try", "%s, %s", clock(s.Until), relative(s.Until))
	d.row(!s.Until.IsZero() && s.Backlog == 0, "held until", "%s, %s; nothing waits", clock(s.Until), relative(s.Until))
	d.row(true, "matched", "%s", number(s.Matched))
	d.row(true, "delivered", "%s", number(s.Delivered))
	d.row(s.Dropped > 0, "dropped", "%s, by the transformer", number(s.Dropped))
	d.row(true, "backlog", "%s", alarming(s.Backlog, terminal.Yellow))
	if pull := s.Pull; pull != nil {
		d.row(true, "leased", "%s", number(pull.Leased))
		d.row(true, "workers", "%s", describeWorkers(*pull, s.ID))
	}
	d.row(true, "dead letters", "%s", alarming(s.DeadLetters, terminal.Red))
	d.row(s.Expired > 0, "expired", "%s", counted(s.Expired, "dead letter"))
	if lost := s.Lost; lost != nil {
		d.row(true, "lost", "%s to a storage limit or damage, between %s and %s", terminal.Red.Of(counted(lost.Count, "event")), lost.From, lost.To)
	}
	d.row(s.Damage != "", "damage", "%s; a resume clears this note", terminal.Red.Of(s.Damage))
	d.row(s.Position != 0 && s.Lag == 0, "position", "%s, up to date", s.Position)
	d.row(s.Lag > 0, "position", "%s, %s", s.Position, describeLag(s))
	d.row(!s.Indexed, "filter", "not indexed, so it is tried on every event")
	if failed := s.FilterErrors; failed != nil {
		d.row(true, "filter errors", "%s; the last, at %s: %s", terminal.Yellow.Of(number(failed.Count)), failed.Last.Position, failed.Last.Detail)
	}
	if r := s.Replay; r != nil {
		d.row(true, "replay", "from %s: %s", r.From, describeReplay(*r))
	}
	d.row(s.Failures > 0, "failures", "%s in a row", terminal.Red.Of(number(s.Failures)))
	if last := s.LastError; last != nil && last.Detail != s.Damage {
		d.row(true, "last error", "%s: %s", relative(last.Time), last.Detail)
	}
	d.signingKeys(keys)
	p.out.Table("  ", &d.Table)
}

// describeLag gives no number where it may be wrong: a tenant's token is shown 1 for any lag.
func describeLag(s resource.Status) terminal.Text {
	if s.Tenant != "" && s.Lag == 1 {
		return terminal.Yellow.Of("not up to date")
	}
	return terminal.Format("%s behind", terminal.Yellow.Of(counted(s.Lag, "event")))
}

func describeWorkers(pull resource.PullStatus, id string) terminal.Text {
	switch {
	case pull.Waiting > 0:
		return terminal.Format("%s waiting", counted(pull.Waiting, "request"))
	case pull.LastReceive.IsZero():
		return terminal.Format("%s; `eventbus receive %s` is one", terminal.Yellow.Of("none has asked yet"), id)
	}
	return terminal.Format("none is waiting; the last asked at %s, %s", clock(pull.LastReceive), relative(pull.LastReceive))
}
