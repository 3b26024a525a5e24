package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
)

// shownSamples is how many events of each kind a backtest prints; -o json has more.
const shownSamples = 3

// backtest tries the updates on the last events of their buses. A refusal is only a warning, since the plan holds
// without the backtest, and a bus of an earlier release knows none.
func (p *program) backtest(ctx context.Context, c *client.Client, steps []step, last int) error {
	for i := range steps {
		s := &steps[i]
		if s.Resource != kindSubscription || s.Effect != updated || !slices.ContainsFunc(s.Changes, change.affectsEvents) {
			continue
		}
		backtest, err := c.Backtest(ctx, s.Name, last, s.next)
		if _, refused := errors.AsType[*client.Problem](err); refused {
			p.warn("%s was not tried on recent events: %v", s.Name, err)
			continue
		}
		if err != nil {
			return err
		}
		s.Backtest = &backtest
		for _, w := range asWarnings(backtest.Warnings) {
			// Those that the file shows by itself are printed already, and those about a masked secret are not news.
			if (strings.HasPrefix(w.Pointer, "/filters") || w.Pointer == "/last") && !slices.Contains(s.warnings, w) {
				s.lateWarnings = append(s.lateWarnings, w)
			}
		}
	}
	return nil
}

// affectsEvents reports whether the change is to which events the sink gets, or to their shape.
func (c change) affectsEvents() bool {
	return slices.ContainsFunc([]string{"source", "types", "filters", "transformer"}, func(field string) bool { return strings.HasPrefix(c.Path, field) })
}

func (p *program) printBacktest(b resource.Backtest) {
	if b.Scanned == 0 {
		p.out.Line("    %s", terminal.Dim.Of("the bus has no events to try this on"))
		return
	}
	p.out.Line("    on the newest %s: %s gained, %s lost, %s reshaped", counted(b.Scanned, "event"),
		alarming(uint64(b.Gained.Count), terminal.Green), alarming(uint64(b.Lost.Count), terminal.Red), alarming(uint64(b.Reshaped.Count), terminal.Yellow))
	table := terminal.NewTable()
	rows := func(label terminal.Text, lead string, d resource.Difference) {
		for _, e := range d.Samples[:min(len(d.Samples), shownSamples)] {
			detail := ""
			if e.Detail != "" {
				detail = lead + e.Detail
			}
			table.Row(label, terminal.Cyan.Of(e.Position), e.Event.Type(), detail)
		}
	}
	rows(terminal.Green.Of("gained"), "until now, ", b.Gained)
	rows(terminal.Red.Of("lost"), "", b.Lost)
	rows(terminal.Yellow.Of("reshaped"), "", b.Reshaped)
	p.out.Table("      ", table)
	if b.Uncompared > 0 {
		p.out.Line("    there was no time to compare the outputs for %s, so more may be reshaped", counted(b.Uncompared, "event"))
	}
}
