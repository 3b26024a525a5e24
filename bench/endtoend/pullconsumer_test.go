//go:build linux

package endtoend

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing"

	sdksql "github.com/cloudevents/sdk-go/sql/v2/parser"
	cloudevents "github.com/cloudevents/sdk-go/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

// This file is the baseline of BenchmarkPull: JetStream's own pull consumers, with explicit acknowledgements.

// A selection is how a consumer gets only its own events.
type selection int

const (
	unfiltered selection = iota
	// bySQL decodes every event and runs the SDK's SQL engine on it, as a filter on anything but the subject has to.
	bySQL
	// bySubject leaves it to the server. That works only where the producer knows what consumers will ask for.
	bySubject
)

// natsServer returns the URL of a server with JetStream.
func natsServer(dir, sync string) string {
	ns := must(server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: dir, SyncAlways: sync == syncing, NoSigs: true,
	}))
	if ns.Start(); !ns.ReadyForConnections(patience) {
		log.Fatal("NATS did not start")
	}
	return ns.ClientURL()
}

func connectJetStream(b *testing.B, url string) jetstream.JetStream {
	conn, err := nats.Connect(url, nats.NoReconnect())
	check(b, err)
	b.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	check(b, err)
	return js
}

// fillStream does not sync, which would take a sync for each event and is not what is measured.
func fillStream(b *testing.B, dir string, f *flight) {
	s := start(b, "filling", workload{}, child("nats", dir, notSyncing))
	defer s.stop()
	js := connectJetStream(b, s.url)
	_, err := js.CreateStream(context.Background(), jetstream.StreamConfig{Name: "events", Subjects: []string{"events.*"}})
	check(b, err)
	check(b, share(f.events, func(i int, buffer *[]byte) error {
		*buffer = f.appendEvent((*buffer)[:0], i)
		_, err := js.Publish(context.Background(), "events."+subscriptionName(f.target(i)), *buffer)
		return err
	}))
}

// streamDrain makes its consumers before a turn's clock starts, since they do nothing until they are asked.
func streamDrain(b *testing.B, name string, w workload, events, workersEach int, how selection) *drain {
	d, dir := &drain{name: name, flight: theSink.expect(w, events)}, b.TempDir()
	fillStream(b, dir, d.flight)
	js := connectJetStream(b, start(b, name, w, child("nats", dir, syncing)).url)
	d.turn = func() {
		consumers := make([]jetstream.Consumer, w.subscriptions)
		for n := range consumers {
			config := jetstream.ConsumerConfig{Durable: subscriptionName(n), AckPolicy: jetstream.AckExplicitPolicy, AckWait: patience}
			if how == bySubject {
				config.FilterSubject = "events." + subscriptionName(n)
			}
			var err error
			consumers[n], err = js.CreateConsumer(context.Background(), "events", config)
			check(b, err)
		}
		d.flight.again()
		var workers errgroup.Group
		for i := range w.subscriptions * workersEach {
			workers.Go(func() error { return pullAll(consumers[i%w.subscriptions], i%w.subscriptions, how, d.flight.done) })
		}
		check(b, workers.Wait())
		for n := range consumers {
			check(b, js.DeleteConsumer(context.Background(), "events", subscriptionName(n)))
		}
	}
	return d
}

// pullAll does not wait for the server to confirm an acknowledgement, which the bus's workers do.
func pullAll(consumer jetstream.Consumer, n int, how selection, done <-chan struct{}) error {
	filter := must(sdksql.Parse(attributeExpression(n)))
	for {
		select {
		case <-done:
			return nil
		default:
		}
		batch, err := consumer.Fetch(batchSize, jetstream.FetchMaxWait(*window))
		if err != nil {
			return err
		}
		for m := range batch.Messages() {
			matches := true
			if how == bySQL {
				var e cloudevents.Event
				fatalIf(e.UnmarshalJSON(m.Data()))
				matches = must(filter.Evaluate(e)) == true
			}
			if matches {
				err = theSink.record(idOf(m.Data()), n)
			}
			if err := errors.Join(err, m.Ack()); err != nil {
				return fmt.Errorf("the event %s: %w", idOf(m.Data()), err)
			}
		}
		if batch.Error() != nil {
			return batch.Error()
		}
	}
}
