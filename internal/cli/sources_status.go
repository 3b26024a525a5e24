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
)

func (p *program) sourceStatusCommand() *cobra.Command {
	return forEach(p, sourcesByName, &cobra.Command{
		Use:        "status NAME...",
		SuggestFor: []string{"describe", "info", "logs", "refusals"},
		Short:      "Show what a source has accepted, and what it refused and why",
		Long: `Show what a source has accepted, and its recent refusals with their reasons.
The counts are those since each replica of the bus started.`,
		Example: `  eventbus sources status repo
  eventbus sources status repo -o json | jq .refusals`,
	}, func(ctx context.Context, c *client.Client, name string) (resource.SourceStatus, error) {
		return c.SourceStatus(ctx, name)
	}, p.printSourceStatus)
}

func (p *program) printSourceStatus(s resource.SourceStatus, index int) {
	if index > 0 {
		p.out.Line("")
	}
	p.out.Line("%s is a %s source on bus %s", terminal.Bold.Of(s.Name), s.Kind, s.Bus)
	var d details
	d.row(s.Tenant != "", "tenant", "%s", s.Tenant)
	if r := s.Reader; r != nil {
		d.row(true, "reader", "%s", describeReader(*r))
		d.row(r.Consumer != "", "consumer", "%s, with %s pending", r.Consumer, counted(r.Pending, "message"))
	}
	d.row(s.LastAccepted.IsZero(), "accepted", "%s", counted(s.Accepted, "event"))
	d.row(!s.LastAccepted.IsZero(), "accepted", "%s; the last at %s, %s", counted(s.Accepted, "event"), clock(s.LastAccepted), relative(s.LastAccepted))
	d.row(s.Duplicates > 0, "duplicates", "%s", number(s.Duplicates))
	d.row(true, "refused", "%s%s", alarming(s.Refused, terminal.Red), describeCauses(s.Causes))
	if last := s.LastFallback; last != nil {
		d.row(true, "fallbacks", "%s accepted although attributes or split did not fit; the last, %s: %s",
			alarming(s.Fallbacks, terminal.Yellow), relative(last.Time), last.Detail)
	}
	p.out.Table("  ", &d.Table)
	if len(s.Refusals) > 0 {
		p.out.Line("")
		p.printRefusals(s.Refusals)
	}
}

func describeReader(r resource.SourceReader) terminal.Text {
	style := terminal.Yellow
	switch r.State {
	case resource.ReaderReading:
		style = terminal.Green
	case resource.ReaderFailing:
		style = terminal.Red
	}
	text := style.Of(r.State)
	if !r.Since.IsZero() {
		text += terminal.Format(" since %s", clock(r.Since))
	}
	if r.Error != "" {
		text += terminal.Format(": %s", r.Error)
	}
	return text
}

// describeCauses returns " (signature 3, timestamp 1)", or nothing if there was no refusal.
func describeCauses(causes map[resource.RefusalCause]uint64) string {
	var parts []string
	for _, cause := range slices.Sorted(maps.Keys(causes)) {
		if causes[cause] > 0 {
			parts = append(parts, string(cause)+" "+number(causes[cause]))
		}
	}
	if parts == nil {
		return ""
	}
	return " (" + strings.Join(parts, ", ") + ")"
}

// printRefusals gives each reason a line of its own, since it is a sentence or two.
func (p *program) printRefusals(refusals []resource.SourceRefusal) {
	for _, r := range refusals {
		line := terminal.Format("%s %s  %s", markBad, clock(r.Time), terminal.Red.Of(r.Cause))
		if r.Status != 0 {
			line += terminal.Format("  %s %d", terminal.Dim.Of("answered"), r.Status)
		}
		if r.Address != "" {
			line += terminal.Format("  %s %s", terminal.Dim.Of("from"), r.Address)
		}
		if r.Delivery != "" {
			line += terminal.Format("  %s %s", terminal.Dim.Of("delivery"), r.Delivery)
		}
		p.out.Line("  %s", line)
		p.out.Line("    %s", r.Detail)
	}
}
