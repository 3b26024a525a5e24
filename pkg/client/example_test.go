package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	cloudevents "github.com/cloudevents/sdk-go/v2"

	"github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// This subscribes, publishes an event and consumes it.
func Example() {
	ctx := context.Background()
	c, err := client.New(client.Config{URL: os.Getenv("EVENTBUS_URL"), Token: os.Getenv("EVENTBUS_TOKEN")})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	_, err = c.CreateSubscription(ctx, subscription.Subscription{
		Name: "billing", Types: []string{"order.paid"}, Protocol: subscription.ProtocolPull,
	})
	if err != nil {
		log.Fatal(err)
	}
	e, err := event.Parse([]byte(`{"id": "1017", "source": "/shop", "type": "order.paid", "data": {"total": 250}}`))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := c.Publish(ctx, client.DefaultBus, e); err != nil {
		log.Fatal(err)
	}

	// Without a Limit it would run until ctx ends.
	err = c.Consume(ctx, "billing", client.ConsumeOptions{Limit: 1}, func(_ context.Context, m client.Message) error {
		fmt.Println(m.Event.ID(), m.Event.Data().Bytes)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 1017 {"total": 250}
}

// What the handler returns settles the message.
func ExampleClient_Consume() {
	ctx := context.Background()
	c := withEvents("emails", "welcome") // a client, and a pull subscription with one event

	options := client.ConsumeOptions{Limit: 2, OnError: func(error) {}}
	err := c.Consume(ctx, "emails", options, func(_ context.Context, m client.Message) error {
		fmt.Println(m.Event.ID(), "attempt", m.Attempt)
		if m.Attempt == 1 {
			return client.RetryAfter(10*time.Millisecond, errors.New("the mail server is busy"))
		}
		return client.Reject(errors.New("there is no such mailbox"))
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// welcome attempt 1
	// welcome attempt 2
}

// A batch job takes many events at once, and settles them itself.
func ExampleClient_Receive() {
	ctx := context.Background()
	c := withEvents("reports", "january") // a client, and a pull subscription with one event

	received, err := c.Receive(ctx, "reports", client.ReceiveOptions{Max: 100, Wait: 20 * time.Second, Lease: 5 * time.Minute})
	if err != nil {
		log.Fatal(err)
	}
	var done []string
	for _, m := range received.Messages {
		fmt.Println(m.Event.ID(), "is leased for", received.Lease)
		done = append(done, m.Receipt)
	}
	settled, err := c.Ack(ctx, "reports", done)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(settled.Succeeded), "acknowledged,", len(settled.Failed), "too late")
	// Output:
	// january is leased for 5m0s
	// 1 acknowledged, 0 too late
}

// The CloudEvents SDK sends to the bus, and receives from it.
func ExampleClient_Protocol() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	c := withEvents("signups") // a client, and a pull subscription for the type signups

	sdk, err := cloudevents.NewClient(c.Protocol(client.ProtocolOptions{Subscription: "signups"}), cloudevents.WithUUIDs())
	if err != nil {
		log.Fatal(err)
	}
	e := cloudevents.NewEvent()
	e.SetSource("/web")
	e.SetType("signups")
	e.SetSubject("ada")
	if result := sdk.Send(ctx, e); !cloudevents.IsACK(result) {
		log.Fatal(result)
	}

	err = sdk.StartReceiver(ctx, func(e cloudevents.Event) cloudevents.Result {
		fmt.Println("welcome,", e.Subject())
		stop()
		return cloudevents.ResultACK
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: welcome, ada
}

// A list is read a page at a time, as the loop goes on.
func ExampleClient_Events() {
	c := withEvents("audit", "a", "b", "c") // a client, and three events of the type audit

	for stored, err := range c.Events(context.Background(), client.DefaultBus, client.EventQuery{Type: "audit", Newest: true}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(stored.Event.ID())
	}
	// Output:
	// c
	// b
	// a
}

// A refusal points at what is wrong.
func ExampleProblem() {
	c, err := client.New(client.Config{URL: os.Getenv("EVENTBUS_URL")})
	if err != nil {
		log.Fatal(err)
	}
	_, err = c.CreateSubscription(context.Background(), subscription.Subscription{Name: "nowhere"})
	if problem, ok := errors.AsType[*client.Problem](err); ok {
		fmt.Println(problem.Status, problem.Faults[0].Pointer)
	}
	// Output: 400 /sink
}
