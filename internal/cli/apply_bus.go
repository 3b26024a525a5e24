package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/eventbus/eventbus/internal/input"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/strictjson"
	"github.com/eventbus/eventbus/pkg/client"
)

// A busDefinition is a bus as a user wrote it.
type busDefinition struct {
	heading
	settings resource.BusSettings
	// setsDedupWindow tells a window that is turned off from one that is left out.
	setsDedupWindow bool
}

// defineBus takes values as the flags of `buses create` do, and also the form in which the API gives a bus.
func defineBus(v input.Value) (definition, error) {
	d := busDefinition{heading: heading{identity: identity{Resource: kindBus}, origin: v}}
	err := strictjson.Read(string(v.JSON), nil, func(object strictjson.Value) {
		object.Object(
			strictjson.Field("name", strictjson.Text(&d.Name)),
			strictjson.Field("retention", likeFlag(d.setRetention)),
			strictjson.Field("maxbytes", likeFlag((*size)(&d.settings.MaxBytes).Set)),
			strictjson.Field("shards", likeFlag((*count)(&d.settings.Shards).Set)),
			strictjson.Field("dedupwindow", likeFlag(d.setDedupWindow)),
			strictjson.Field("bytes", strictjson.Ignore),
			strictjson.Field("subscriptions", strictjson.Ignore),
			strictjson.Field("warnings", strictjson.Ignore),
		)
	})
	return d, v.Locate(err)
}

// setRetention refuses zero, which its author may well have taken to mean for ever.
func (d *busDefinition) setRetention(text string) error {
	if err := d.settings.Retention.UnmarshalText([]byte(text)); err != nil || d.settings.Retention > 0 {
		return err
	}
	return errors.New("a bus keeps events for a limited time; write how long, such as 7d or 3650d")
}

func (d *busDefinition) setDedupWindow(text string) error {
	d.setsDedupWindow = true
	return window{(*duration)(&d.settings.DedupWindow)}.Set(text)
}

// plan keeps each setting that the file leaves out. To fall back to the default retention would delete events.
func (d busDefinition) plan(ctx context.Context, c *client.Client, _ planContext) (step, error) {
	s := step{heading: d.heading}
	stored, err := c.Bus(ctx, d.Name)
	exists, err := found(err)
	if err != nil {
		return s, err
	}
	next := resource.BusSettings{
		Retention: cmp.Or(d.settings.Retention, stored.Retention), MaxBytes: cmp.Or(d.settings.MaxBytes, stored.MaxBytes),
		Shards: cmp.Or(d.settings.Shards, stored.Shards), DedupWindow: stored.DedupWindow,
	}
	if d.setsDedupWindow {
		next.DedupWindow = d.settings.DedupWindow
	}
	if exists && next.Shards != stored.Shards {
		return s, d.origin.At("/shards", 0, fmt.Sprintf("shards cannot change once a bus is made; write %d, or leave it out", stored.Shards))
	}
	s.write = func(ctx context.Context, c *client.Client) (writeResult, error) {
		written, err := c.PutBus(ctx, d.Name, next)
		return writeResult{changed: true, warnings: asWarnings(written.Warnings)}, err
	}
	err = s.compareSettings(exists, stored.BusSettings, next)
	return s, err
}
