package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/input"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
)

// validations returns the choice between the kinds of validation.
func validations() choice {
	return oneOf(string(resource.ValidationOff), string(resource.ValidationWarn), string(resource.ValidationReject))
}

func (p *program) declareTypeCommand() *cobra.Command {
	var bus, schemaFile, description string
	validation := validations()
	cmd := &cobra.Command{
		Use:        "declare TYPE",
		SuggestFor: []string{"create", "update", "put", "add", "set"},
		Short:      "Declare a type, or change some of its declaration and keep the rest",
		Long: `Declare a type, with a description and a JSON Schema for its data. If it is
declared already, what the flags leave out stays as it is.

--validation says what becomes of an event that does not fit the schema: off
checks nothing, warn accepts the event and counts it, and reject refuses it.`,
		Example: `  eventbus types declare order.paid --schema order.schema.json --validation warn
  eventbus types declare order.paid --validation reject
  eventbus types declare user.renamed --bus crm --description "A user has changed their name"`,
		Args:              takes(1, 1),
		ValidArgsFunction: p.liveName(typesOf(&bus).names),
	}
	cmd.Flags().StringVar(&schemaFile, "schema", "", "a `file` with a JSON Schema for the data, in JSON or YAML, or - for standard input")
	validation.add(cmd, "validation", "", "what becomes of an event that does not fit the schema")
	cmd.Flags().StringVar(&description, "description", "", "a `text` that says what the type means")
	p.addBusFlag(cmd, &bus)
	return p.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		stored, err := c.EventType(ctx, bus, args[0])
		if _, err := found(err); err != nil {
			return err
		}
		settings, changed := stored.EventTypeSettings, cmd.Flags().Changed
		var origin input.Value
		if changed("schema") {
			if origin, err = p.readSchema(ctx, schemaFile); err != nil {
				return err
			}
			schema, _ := jsonscan.Child(string(origin.JSON), "schema")
			settings.Schema = []byte(schema.Value)
		}
		if changed("validation") {
			settings.Validation = resource.Validation(validation.value)
		}
		if changed("description") {
			settings.Description = description
		}
		written, err := c.PutEventType(ctx, bus, args[0], settings)
		if err != nil {
			return explainMissingBus(ctx, c, bus, locateRefusal(origin, err))
		}
		p.printWarnings(origin, asWarnings(written.Warnings))
		if p.json() {
			p.out.JSON(written)
		} else {
			p.out.Line("%s type %s declared on bus %s; validation is %s", markGood, terminal.Bold.Of(written.Type), bus, describeValidation(written))
		}
		return nil
	})
}

// readSchema returns a file as the member schema of an object, which is where the bus's faults point.
func (p *program) readSchema(ctx context.Context, file string) (input.Value, error) {
	if file == "" {
		return input.Value{}, misuse("--schema is empty; is a variable of the shell not set?")
	}
	content, err := p.readAll(ctx, file, input.MaxValue)
	if errors.Is(err, errTooLarge) {
		err = fmt.Errorf("%s is far too large for a schema; give a file that holds only the schema", displayName(file))
	}
	if err != nil {
		return input.Value{}, err
	}
	return input.AsMember("schema", displayName(file), content)
}
