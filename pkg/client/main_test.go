package client_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"testing"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// TestMain runs the bus of the examples.
func TestMain(m *testing.M) {
	config := app.Config{Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)}
	config.Store.DataDir, config.Store.SyncInterval = must(os.MkdirTemp("", "eventbus-examples")), true
	defer os.RemoveAll(config.Store.DataDir)
	bus := must(app.Start(context.Background(), config))
	if err := os.Setenv("EVENTBUS_URL", bus.URL()); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := bus.Stop(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// withEvents returns a client of the examples' bus, on which it has filled a pull subscription.
func withEvents(name string, ids ...string) *client.Client {
	c := must(client.New(client.Config{URL: os.Getenv("EVENTBUS_URL")}))
	fill(c, name, ids...)
	return c
}

// fill makes a pull subscription for the type of that name, and publishes an event for each id.
func fill(c *client.Client, name string, ids ...string) {
	ctx := context.Background()
	must(c.CreateSubscription(ctx, subscription.Subscription{Name: name, Types: []string{name}, Protocol: subscription.ProtocolPull}))
	var events []event.Event
	for _, id := range ids {
		events = append(events, must(event.Parse(fmt.Appendf(nil, `{"id":%q,"source":"/test","type":%q}`, id, name))))
	}
	if events != nil {
		must(c.Publish(ctx, client.DefaultBus, events...))
	}
}
