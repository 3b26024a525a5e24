package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
)

// descriptionWidth is how much of a description a list shows.
const descriptionWidth = 60

func (p *program) typesCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:        "types",
		Aliases:    []string{"type"},
		SuggestFor: []string{"schemas", "schema", "catalog"},
		Short:      "List the event types of a bus, and give them schemas",
		Example: `  eventbus types list
  eventbus types get order.paid
  eventbus types declare order.paid --schema order.schema.json --validation reject`,
	}, p.listTypesCommand(), p.getTypeCommand(), p.declareTypeCommand(), p.deleteTypeCommand())
}

// typesOf returns the types of the bus that a flag names, which has its value only once the command runs.
func typesOf(bus *string) collection {
	names := func(ctx context.Context, c *client.Client, _ []string, part string) ([]string, error) {
		return namesWith(c.EventTypes(ctx, *bus), part, func(t resource.EventType) string { return t.Type })
	}
	return collection{names, func(ctx context.Context, c *client.Client, name string, err error) error {
		// The same answer comes if it is the bus that is missing.
		if buses, listErr := busNames(ctx, c, nil, ""); listErr == nil && !slices.Contains(buses, *bus) {
			return explainMissingBus(ctx, c, *bus, err)
		}
		return explainMissing(ctx, c, err, "type", name, names, "types")
	}}
}

func (p *program) listTypesCommand() *cobra.Command {
	var bus string
	var limit count
	cmd := &cobra.Command{
		Use:               "list",
		Aliases:           []string{"ls"},
		Short:             "List the types that are declared or were lately seen",
		Example:           "  eventbus types list\n  eventbus types list --bus payments -o json | jq -r '.[].type'",
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	p.addBusFlag(cmd, &bus)
	cmd.Flags().Var(&limit, "limit", "list at most so many")
	return p.remote(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		types, err := firstOf(p, c.EventTypes(ctx, bus), limit)
		switch {
		case err != nil:
			return explainMissingBus(ctx, c, bus, err)
		case p.json():
			p.out.JSON(types)
		case len(types) == 0 && bus == resource.SystemBus:
			p.note("bus %s has seen no event lately", bus)
		case len(types) == 0:
			p.note("bus %s has seen no event lately, and has no declared type%s", bus, p.ifAllowed(ctx, c, access.ManageBus, "; `eventbus types declare` adds one"))
		default:
			p.printTypes(types)
		}
		return nil
	})
}

func (p *program) printTypes(types []resource.EventType) {
	table := terminal.NewTable("TYPE", "LAST SEEN", "DECLARED", "VALIDATION", ">VIOLATIONS", "DESCRIPTION")
	for _, t := range types {
		seen, declared, validation, violations := markNeutral, terminal.Dim.Of("no"), markNeutral, markNeutral
		if !t.LastSeen.IsZero() {
			seen = terminal.Escape(relative(t.LastSeen))
		}
		if t.Declared {
			declared = "yes"
		}
		if t.Schema != nil {
			validation, violations = terminal.Plain.Of(t.Validation), alarming(t.Violations, terminal.Red)
		}
		description := terminal.Escape(strings.Join(strings.Fields(t.Description), " ")).Clip(descriptionWidth)
		table.Row(terminal.Bold.Of(t.Type), seen, declared, validation, violations, description)
	}
	p.out.Table("", table)
}

func (p *program) getTypeCommand() *cobra.Command {
	var bus string
	cmd := &cobra.Command{
		Use:        "get TYPE...",
		SuggestFor: []string{"show", "describe", "status"},
		Short:      "Show a type with its schema, an example and its last violation",
		Example: `  eventbus types get order.paid
  eventbus types get order.paid -o json | jq .schema > order.schema.json
  eventbus types get order.paid -o json | jq .example | eventbus test -f big.yaml`,
	}
	p.addBusFlag(cmd, &bus)
	return forEach(p, typesOf(&bus), cmd, func(ctx context.Context, c *client.Client, name string) (resource.EventType, error) {
		return c.EventType(ctx, bus, name)
	}, func(t resource.EventType, index int) {
		if index > 0 {
			p.out.Line("")
		}
		p.printType(bus, t)
	})
}

func (p *program) printType(bus string, t resource.EventType) {
	standing := "is declared"
	if !t.Declared {
		standing = "was seen, and is not declared"
	}
	p.out.Line("%s on bus %s %s", terminal.Bold.Of(t.Type), bus, standing)
	p.out.Block("  ", t.Description)
	var d details
	d.row(t.LastSeen.IsZero(), "last seen", "not lately")
	d.row(!t.LastSeen.IsZero(), "last seen", "%s, %s", clock(t.LastSeen), relative(t.LastSeen))
	d.row(t.Declared, "validation", "%s", describeValidation(t))
	d.row(t.Schema != nil || t.Violations > 0, "violations", "%s", alarming(t.Violations, terminal.Red))
	if v := t.LastViolation; v != nil {
		outcome := "accepted"
		if v.Rejected {
			outcome = "rejected"
		}
		d.row(true, "last violation", "%s, id %s from %s, %s", relative(v.Time), v.ID, v.Source, outcome)
		d.row(true, "", "%s: %s", v.Pointer, v.Detail)
	}
	p.out.Table("  ", &d.Table)
	if t.Schema != nil {
		p.out.Line("\n%s", terminal.Dim.Of("schema"))
		p.printIndented("  ", t.Schema)
	}
	if t.Example != nil {
		p.out.Line("\n%s", terminal.Dim.Of("example"))
		p.printEventJSON("  ", *t.Example)
	}
	p.printBusWarnings(t.Warnings)
}

func describeValidation(t resource.EventType) string {
	switch {
	case t.Schema == nil:
		return "off: it has no schema"
	case t.Validation == resource.ValidationReject:
		return "reject: an event that does not fit the schema is refused"
	case t.Validation == resource.ValidationWarn:
		return "warn: an event that does not fit the schema is accepted and counted"
	}
	return "off: events are not checked against the schema"
}

func (p *program) deleteTypeCommand() *cobra.Command {
	var bus string
	cmd := &cobra.Command{
		Use:        "delete TYPE...",
		Aliases:    []string{"rm"},
		SuggestFor: []string{"undeclare"},
		Short:      "Delete the declaration of a type; its events are still accepted",
		Example:    "  eventbus types delete order.paid",
	}
	p.addBusFlag(cmd, &bus)
	return forEach(p, typesOf(&bus), cmd, func(ctx context.Context, c *client.Client, name string) (resource.EventType, error) {
		t, err := c.EventType(ctx, bus, name)
		switch {
		case err != nil:
			return t, err
		case !t.Declared:
			return t, fmt.Errorf("type %s is not declared, so there is nothing to delete; it is listed because the bus has seen it lately", name)
		}
		return c.DeleteEventType(ctx, bus, name)
	}, func(t resource.EventType, _ int) {
		p.out.Line("%s type %s is no longer declared", markGood, terminal.Bold.Of(t.Type))
	})
}
