package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/importer"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/event"
)

func (p *program) importCommand() *cobra.Command {
	var options importer.Options
	format := oneOf("yaml", "json")
	cmd := &cobra.Command{
		Use:        "import [FILE|DIR]...",
		SuggestFor: []string{"convert", "migrate"},
		Short:      "Convert Knative, Vanus or EventBridge definitions to subscriptions",
		Long: `Print subscriptions for Knative Triggers, Vanus subscriptions and EventBridge
rules, from files or standard input. It needs no bus and changes nothing: give
what it prints to test and apply.

Whatever is not carried over is listed on standard error. A definition whose
filter or transformer cannot be converted is left out whole. The rest are still
printed, and the exit code is 1.`,
		Example: `  kubectl get triggers -A -o yaml | eventbus import > subscriptions.yaml
  vsctl subscription list --format json | eventbus import --bus orders
  aws events list-rules | eventbus import --sink 'https://hooks.example.com/{name}'`,
		Args: takes(0, -1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			im, err := importer.New(options)
			if fault, ok := errors.AsType[*event.InputError](err); ok {
				return misuse("--%s: %s", strings.TrimPrefix(fault.Pointer, "/"), fault.Detail)
			}
			if err == nil {
				err = p.readImports(cmd.Context(), im, paths)
			}
			if err != nil {
				return err
			}
			return p.printImports(im.Results(), format.value == "json")
		},
	}
	cmd.Flags().SortFlags = false
	cmd.Flags().StringVar(&options.Sink, "sink", "", "the `URL` for those that have none; {name} in it stands for each one's name")
	cmd.Flags().StringVarP(&options.Bus, "bus", "b", "", "the `name` of the bus for all, in place of the bus or broker that each names")
	cmd.Flags().BoolVar(&options.Disabled, "disabled", false, "convert the disabled ones too; pause them once they are applied")
	format.add(cmd, "output", "o", "YAML documents, or a JSON array")
	return cmd
}

// readImports reads every file, so that all that cannot be read show at once.
func (p *program) readImports(ctx context.Context, im *importer.Importer, paths []string) error {
	if len(paths) == 0 {
		if terminal.IsTerminal(p.Stdin) {
			return misuse("name a file, or pipe one in")
		}
		paths = []string{"-"}
	}
	chosen, err := selectFiles(paths, true)
	if err != nil {
		return err
	}
	var errs []error
	for _, file := range chosen.files {
		if err := p.readImport(ctx, im, file); err != nil {
			errs = append(errs, err)
		}
		if len(errs) == maxFaults {
			return errors.Join(append(errs, errors.New("there may be more mistakes"))...)
		}
	}
	return errors.Join(errs...)
}

// readImport takes an empty file for a mistake, since that is how a failed export leaves it.
func (p *program) readImport(ctx context.Context, im *importer.Importer, file string) error {
	empty := true
	for v, err := range p.values(ctx, file) {
		if err != nil {
			return withoutSecrets(err)
		}
		if err := im.Add(v); err != nil {
			return err
		}
		empty = false
	}
	if empty {
		return fmt.Errorf("%s holds nothing to import", displayName(file))
	}
	return nil
}

func (p *program) printImports(results []importer.Result, asJSON bool) error {
	var converted []importer.Result
	var subscriptions []json.RawMessage
	failed := 0
	for _, r := range results {
		for _, warning := range r.Warnings {
			p.printFault(terminal.Yellow.Of("warning:"), warning)
		}
		for _, err := range r.Errors {
			p.printFault(terminal.Red.Of("error:"), err)
		}
		if r.Errors != nil {
			failed++
		}
		if r.Subscription != nil {
			converted, subscriptions = append(converted, r), append(subscriptions, r.Subscription)
		}
	}
	switch {
	case converted == nil:
		return errors.New("nothing was converted")
	case asJSON:
		p.out.JSON(subscriptions)
	default:
		for i, s := range subscriptions {
			p.printDocument(s, i)
		}
	}
	p.note("%s converted", counted(len(converted), "subscription"))
	p.printNextSteps(converted)
	if failed > 0 {
		return fmt.Errorf("the output lacks %s that could not be converted", counted(failed, "definition"))
	}
	return nil
}

// printNextSteps says what has to be done before and after apply. Names need no quotes in a shell.
func (p *program) printNextSteps(converted []importer.Result) {
	var buses, disabled []string
	sinkless := 0
	for _, r := range converted {
		if r.Bus != "" {
			buses = append(buses, r.Bus)
		}
		if r.Disabled {
			disabled = append(disabled, r.Name)
		}
		if !r.HasSink {
			sinkless++
		}
	}
	if sinkless > 0 {
		p.hint("apply needs a sink for %s; write it in, or import again with --sink URL", counted(sinkless, "subscription"))
	}
	for _, bus := range slices.Compact(slices.Sorted(slices.Values(buses))) {
		p.hint("apply needs the bus %s, which `eventbus buses create %[1]s` makes", bus)
	}
	if disabled != nil {
		p.hint("what was disabled delivers once it is applied, until `eventbus subscriptions pause %s`", strings.Join(disabled, " "))
	}
}
