package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/deliverat"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// The exit codes of test, which are those of grep.
const (
	exitNoMatch   = 1
	exitTestError = 2
)

type testOptions struct {
	eventSource
	paths []string
	name  string
	brief bool
}

// A verdict is a line of `test -o json`: what one subscription makes of one event.
type verdict struct {
	Subscription string `json:"subscription"`
	Source       string `json:"source"`
	ID           string `json:"id"`
	subscription.Evaluation
}

func (p *program) testCommand() *cobra.Command {
	o := &testOptions{}
	cmd := &cobra.Command{
		Use:        "test -f SUBSCRIPTION [EVENT_FILE|DIR]...",
		SuggestFor: []string{"evaluate", "check", "explain", "try"},
		Short:      "Try subscriptions on events, with no bus",
		Long: `Try subscriptions on events, with no bus, and with the code that routes in one.
It shows what each clause saw, and the event as the transformer leaves it.
Events come from files, standard input or flags, as they do for send. Sources,
buses and types in the files are checked, and take no part in the test.

It exits 0 if anything matched, 1 if nothing did, and 2 on an error, such as a
mistake in a file or a transformer that fails.`,
		Example: `  eventbus test -f stars.yaml event.json
  eventbus test -f stars.yaml --type order.paid --data '{"total": 250}'
  eventbus test -f subscriptions/ events/ --brief

  # On the last 100 events of a running bus
  eventbus tail -n 100 --no-follow -o json | eventbus test -f stars.yaml --brief`,
		Args: takes(0, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(o.paths) == 0 {
				return misuse("name the subscription's file with -f")
			}
			matched, err := p.test(cmd, o, args)
			switch {
			case err != nil:
				return &failure{err: err, code: exitTestError}
			case !matched:
				return &failure{code: exitNoMatch}
			}
			return nil
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringArrayVarP(&o.paths, "file", "f", nil, "a `file` or a directory of subscriptions, or - for standard input")
	cmd.Flags().StringVar(&o.name, "name", "", "try only the subscription with this `name`")
	cmd.Flags().BoolVar(&o.brief, "brief", false, "give each verdict on one line")
	o.addFlags(cmd)
	cmd.Flags().Var(tenantValue{(*singleValue)(&o.tenant)}, "tenant", "give each event, also from files, to the tenant with this `name`")
	p.addOutputFlag(cmd)
	return cmd
}

func (p *program) test(cmd *cobra.Command, o *testOptions, args []string) (matched bool, err error) {
	if err := o.choose(cmd, args, p.Stdin); err != nil {
		return false, err
	}
	if slices.Contains(o.paths, "-") && (slices.Contains(o.files, "-") || o.data == "@-") {
		return false, misuse("standard input can hold the subscription or the events, but not both")
	}
	chosen, err := selectFiles(o.paths, false)
	if err != nil {
		return false, err
	}
	all, err := p.readDefinitions(cmd.Context(), chosen.files)
	if err != nil {
		return false, err
	}
	definitions := only[subscriptionDefinition](all)
	switch {
	case len(definitions) == 0:
		return false, errors.New("the files hold no subscription, and test tries only those; `eventbus apply --dry-run` checks the other resources")
	case o.name != "":
		if definitions, err = onlyNamed(definitions, kindSubscription, o.name); err != nil {
			return false, err
		}
	}
	for _, d := range definitions {
		p.printDefinitionWarnings(d.heading)
	}
	return p.evaluateAll(cmd.Context(), o, definitions)
}

// checkDeliverAt refuses a deliverat that no bus would take. How far ahead it may be is left to the bus.
func checkDeliverAt(e event.Event) error {
	if _, problem := deliverat.Of(e); problem != nil {
		return problem
	}
	return nil
}

func (p *program) evaluateAll(ctx context.Context, o *testOptions, definitions []subscriptionDefinition) (bool, error) {
	var events, matching, failed, width int
	for _, d := range definitions {
		width = max(width, terminal.Escape(d.nameOrPlace()).Width())
	}
	for e, err := range p.events(ctx, &o.eventSource) {
		if err == nil {
			err = e.origin.Locate(checkDeliverAt(e.Event))
		}
		if err != nil {
			return false, err
		}
		if events++; !p.json() {
			if events > 1 {
				p.out.Line("")
			}
			p.out.Line("%s  %s", headline(e.Event), terminal.Dim.Of(e.origin.Where()))
		}
		matched := false
		for _, d := range definitions {
			v := verdict{d.nameOrPlace(), e.Source(), e.ID(), d.compiled.Evaluate(ctx, e.Event)}
			if matched = matched || v.Matched; v.Error != nil && !v.Dropped {
				failed++
			}
			p.printVerdict(d, v, o.brief, width)
		}
		if matched {
			matching++
		}
	}
	if events > 1 && !p.json() {
		p.out.Line("\n%s of %s matched", number(matching), counted(events, "event"))
	}
	switch {
	case events == 0:
		return false, errors.New("the input holds no event")
	case failed > 0:
		return false, fmt.Errorf("a transformer or a template failed %s; on a bus, each failure is a dead letter", counted(failed, "time"))
	}
	return matching > 0, nil
}

func (d subscriptionDefinition) nameOrPlace() string { return cmp.Or(d.Name, d.origin.Where()) }

func (p *program) printVerdict(d subscriptionDefinition, v verdict, brief bool, width int) {
	mark, text := markBad, "does not match"
	if v.Matched {
		mark, text = markGood, "matches"
	}
	switch {
	case p.json():
		p.out.JSONLine(v)
		return
	case brief:
		p.out.Line("%s %s  %s", mark, terminal.Bold.Of(v.Subscription).Pad(width), v.Explanation.Summary)
	default:
		p.out.Line("%s %s %s", mark, terminal.Bold.Of(v.Subscription), text)
		p.printExplanation("  ", v.Explanation)
	}
	switch {
	case v.Dropped:
		p.out.Line("  %s the transformer drops it", markNeutral)
	case v.Error != nil && strings.HasPrefix(v.Error.Step, "/protocolsettings"):
		p.out.Line("  %s it becomes a dead letter: %v", terminal.Red.Of("!"), d.origin.At(v.Error.Step, 0, v.Error.Detail))
	case v.Error != nil:
		p.out.Line("  %s the transformer fails at %v", terminal.Red.Of("!"), d.origin.At("/transformer"+v.Error.Step, 0, v.Error.Detail))
	case v.Matched && d.settings.Transformer != nil && !brief:
		p.out.Line("  %s", terminal.Dim.Of("the transformer gives"))
		p.printEventJSON("  ", *v.Output)
	}
}
