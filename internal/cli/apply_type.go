package cli

import (
	"cmp"
	"context"

	"github.com/eventbus/eventbus/internal/input"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/strictjson"
	"github.com/eventbus/eventbus/pkg/client"
)

// A typeDefinition is the declaration of an event type as a user wrote it.
type typeDefinition struct {
	heading
	settings resource.EventTypeSettings
}

func defineType(v input.Value) (definition, error) {
	d := typeDefinition{heading: heading{identity: identity{Resource: kindType}, origin: v}}
	validation := validations()
	err := strictjson.Read(string(v.JSON), nil, func(object strictjson.Value) {
		object.Object(
			strictjson.Field("name", strictjson.Text(&d.Name)),
			strictjson.Field("bus", strictjson.Text(&d.Bus)),
			strictjson.Field("description", strictjson.Text(&d.settings.Description)),
			strictjson.Field("schema", func(schema strictjson.Value) { d.settings.Schema = strictjson.Compact(schema.Raw()) }),
			strictjson.Field("validation", likeFlag(validation.Set)),
		)
	})
	d.Bus, d.settings.Validation = cmp.Or(d.Bus, resource.DefaultBus), resource.Validation(validation.value)
	return d, v.Locate(err)
}

func (d typeDefinition) plan(ctx context.Context, c *client.Client, with planContext) (step, error) {
	s := step{heading: d.heading, onBus: d.Bus}
	if err := d.checkUsersBus("/bus", d.Bus, with); err != nil {
		return s, err
	}
	stored, err := c.EventType(ctx, d.Bus, d.Name)
	if _, err := found(err); err != nil {
		return s, err
	}
	stored.Validation = cmp.Or(stored.Validation, resource.ValidationOff)
	s.write = func(ctx context.Context, c *client.Client) (writeResult, error) {
		written, err := c.PutEventType(ctx, d.Bus, d.Name, d.settings)
		return writeResult{changed: true, warnings: asWarnings(written.Warnings)}, err
	}
	err = s.compareSettings(stored.Declared, stored.EventTypeSettings, d.settings)
	return s, err
}
