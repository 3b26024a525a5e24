package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/input"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
)

type applyOptions struct {
	paths                    []string
	recursive, dryRun, prune bool
	last                     count
}

func (p *program) applyCommand() *cobra.Command {
	o := &applyOptions{last: defaultLast}
	cmd := &cobra.Command{
		Use:   "apply -f FILE|DIR",
		Short: "Make subscriptions, sources, buses and types match files",
		Long: `Create or update subscriptions, sources, buses and event types, by name, from
YAML or JSON. Running it again changes nothing. All files are checked first, and
if one has a mistake nothing is written.

A document is a subscription unless its member resource says source, bus or
type. Buses are written first and sources last, whatever the order of the files.
A bus keeps each setting that its document leaves out.

A bus never shows a secret, so one in a file is always sent for the bus to
compare, and --dry-run cannot tell whether it differs. ******** in place of a
secret keeps the stored one. Signing secrets are compared by their fingerprints,
so a file that would undo a rotation shows as a change.

--dry-run also tries each changed filter and transformer on the newest events of
the bus, and shows those that the subscription would gain, lose or reshape.

--prune deletes the subscriptions that no file names, with their backlog and
dead letters, from the buses on which the files have a subscription. It does the
same for sources and for declared types, and never deletes a bus. It comes last,
and only if all else succeeded. Of a tenant's subscriptions it deletes only those
that have a name, and only if the files have one of that tenant on that bus, so
the endpoints that tenants have made for themselves stay.`,
		Example: `  eventbus apply -f stars.yaml
  eventbus apply -f subscriptions/ --prune --dry-run

  eventbus apply -f - <<EOF
  resource: bus
  name: orders
  retention: 30d
  ---
  name: big-orders
  bus: orders
  filters: {sql: data.total > 100}
  sink: ` + defaultSink + `
  EOF`,
		Args: takes(0, -1),
	}
	cmd.Flags().StringArrayVarP(&o.paths, "file", "f", nil, "a `file` or a directory of definitions, or - for standard input")
	cmd.Flags().BoolVarP(&o.recursive, "recursive", "R", false, "read directories within directories too")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "show what would change, and change nothing")
	cmd.Flags().Var(&o.last, "last", "with --dry-run, try the changes on so many of the newest events; 0 for none")
	cmd.Flags().BoolVar(&o.prune, "prune", false, "delete what no file names, of the kinds and on the buses that the files use")
	return p.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		// The shell turns -f *.yaml into one value and many arguments.
		if o.paths = append(o.paths, args...); len(o.paths) == 0 {
			return misuse("name a file or a directory with -f, or standard input with -f -")
		}
		if cmd.Flags().Changed("last") && !o.dryRun {
			return misuse("--last says how many events --dry-run tries; add --dry-run, or leave --last out")
		}
		if err := checkLast(o.last, 0); err != nil {
			return err
		}
		steps, err := p.prepare(ctx, c, o)
		if err == nil && o.dryRun && o.last > 0 {
			err = p.backtest(ctx, c, steps, int(o.last))
		}
		if err != nil {
			if _, unanswered := errors.AsType[*client.NoAnswerError](err); unanswered {
				return err
			}
			return withHint(err, "nothing was changed")
		}
		return p.apply(ctx, c, steps, o.dryRun)
	})
}

func (p *program) prepare(ctx context.Context, c *client.Client, o *applyOptions) ([]step, error) {
	chosen, err := selectFiles(o.paths, o.recursive)
	if err != nil {
		return nil, err
	}
	if len(chosen.skipped) > 0 && o.prune {
		return nil, fmt.Errorf("--prune would delete what is defined in %s, which was not read; add -R, or name the files", chosen.skipped[0])
	}
	for _, directory := range chosen.skipped {
		p.note("%s is left out; -R reads it too", directory)
	}
	definitions, err := p.readDefinitions(ctx, chosen.files)
	if err = errors.Join(err, checkNames(definitions)); err != nil {
		return nil, err
	}
	for _, d := range definitions {
		p.printDefinitionWarnings(d.head())
	}
	caller := p.caller(ctx, c)
	steps, err := plan(ctx, c, caller, definitions)
	if err != nil {
		return nil, err
	}
	if o.prune {
		deletions, spared, err := planPruning(ctx, c, steps)
		if err != nil {
			return nil, err
		}
		if steps = append(steps, deletions...); spared > 0 {
			p.note("--prune leaves %s that no file names, as belonging to tenants", counted(spared, "resource"))
		}
	}
	return steps, checkRights(caller, steps)
}

func checkNames(definitions []definition) error {
	var errs []error
	first := map[identity]input.Value{}
	for _, d := range definitions {
		h := d.head()
		switch earlier, taken := first[h.identity]; {
		case h.Name == "":
			errs = append(errs, h.origin.At("", 0, fmt.Sprintf("the %s needs a name, by which apply finds it again", h.Resource)))
		case taken:
			errs = append(errs, h.origin.At("/name", 0, fmt.Sprintf("%q is defined at %s too; rename or remove one", h.Name, earlier.Where())))
		default:
			first[h.identity] = h.origin
		}
	}
	return errors.Join(errs[:min(len(errs), maxFaults)]...)
}

// apply takes the steps in order, and stops at the first that fails. Those that prune come last.
func (p *program) apply(ctx context.Context, c *client.Client, steps []step, dryRun bool) error {
	var err error
	done := 0
	for ; done < len(steps); done++ {
		s := &steps[done]
		if !dryRun {
			// The first signal lets a request end, so that the report stays true.
			if err = ctx.Err(); err == nil {
				err = s.take(p.abort, c)
			}
		}
		if err != nil {
			break
		}
		p.printWarnings(s.origin, slices.Concat(s.planWarnings, s.lateWarnings))
		if !p.json() {
			p.printStep(*s, dryRun)
		}
	}
	if p.json() {
		p.out.JSON(steps[:done])
	} else if dryRun || done > 1 {
		p.printTotals(steps[:done], dryRun)
	}
	if err == nil || done == len(steps)-1 {
		return err
	}
	left, noun := steps[done+1:], "subscription"
	if slices.ContainsFunc(left, func(s step) bool { return s.Resource != kindSubscription }) {
		noun = "resource"
	}
	return withHint(err, "it stopped at %s, and did not touch the %s after it", steps[done].label(), counted(len(left), noun))
}

func (p *program) printStep(s step, dryRun bool) {
	mark := map[effect]terminal.Text{
		created: terminal.Green.Of("+"), updated: terminal.Yellow.Of("~"), pruned: terminal.Red.Of("-"), unchanged: terminal.Dim.Of("="),
	}[s.Effect]
	text := terminal.Escape(string(s.Effect))
	switch {
	case s.Effect == unchanged && s.SecretsUnchecked:
		text = terminal.Dim.Of("unchanged, unless a secret differs")
	case s.Effect == unchanged:
		text = terminal.Dim.Of(text)
	case dryRun:
		text = "would be " + text
	case s.Effect == updated && len(s.Changes) == 0:
		text += ": a secret changed"
	}
	p.out.Line("%s %s %s", mark, terminal.Bold.Of(s.label()), text)
	if s.Effect != updated && !dryRun {
		return
	}
	for _, c := range s.Changes {
		if len(c.From) > 0 {
			p.out.Line("    %s", terminal.Red.Of(terminal.Format("- %s: %s", c.Path, c.From)))
		}
		if len(c.To) > 0 {
			p.out.Line("    %s", terminal.Green.Of(terminal.Format("+ %s: %s", c.Path, c.To)))
		}
	}
	if s.Backtest != nil {
		p.printBacktest(*s.Backtest)
	}
}

func (p *program) printTotals(steps []step, dryRun bool) {
	counts := map[effect]int{}
	for _, s := range steps {
		counts[s.Effect]++
	}
	var totals []string
	for _, e := range []effect{created, updated, pruned, unchanged} {
		text := string(e)
		if dryRun && e != unchanged {
			text = "to be " + text
		}
		if counts[e] > 0 {
			totals = append(totals, number(counts[e])+" "+text)
		}
	}
	text := strings.Join(totals, ", ")
	if dryRun {
		text += "; this was a dry run"
	}
	p.out.Line("\n%s", text)
}
