package natssource

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/eventbus/eventbus/internal/natsconn"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/delivery"
)

const (
	patience = time.Minute
	consumer = "reader"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// An upstream is a server on loopback with the stream ORDERS, which takes orders.>.
type upstream struct {
	t      *testing.T
	server *server.Server
	js     nats.JetStreamContext
}

func startUpstream(t *testing.T, options *server.Options, stream nats.StreamConfig) *upstream {
	t.Parallel()
	options.Host, options.Port, options.NoLog, options.NoSigs = "127.0.0.1", server.RANDOM_PORT, true, true
	options.JetStream, options.StoreDir = true, t.TempDir()
	s := must(server.NewServer(options))
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	if !s.ReadyForConnections(patience) {
		t.Fatal("the NATS server did not start")
	}
	client := must(nats.Connect(s.ClientURL(), nats.Timeout(patience), nats.UserInfo("admin", "admin")))
	t.Cleanup(client.Close)
	u := &upstream{t: t, server: s, js: must(client.JetStream(nats.MaxWait(patience)))}
	u.addStream(stream)
	return u
}

func (u *upstream) addStream(config nats.StreamConfig) {
	config.Name, config.Subjects = "ORDERS", []string{"orders.>"}
	must(u.js.AddStream(&config))
}

func (u *upstream) publish(count, size int) {
	for range count {
		must(u.js.Publish("orders.eu", make([]byte, size)))
	}
}

func (u *upstream) awaitAcknowledged(sequence uint64) {
	u.t.Helper()
	eventually(u.t, "the acknowledgements", func() bool {
		info, err := u.js.ConsumerInfo("ORDERS", consumer)
		return err == nil && info.NumAckPending == 0 && info.AckFloor.Stream >= sequence
	})
}

// dropReaders has the server close the connections of readers.
func (u *upstream) dropReaders() {
	for _, c := range must(u.server.Connz(nil)).Conns {
		if c.Name == "eventbus source" {
			if err := u.server.DisconnectClientByID(c.Cid); err != nil {
				u.t.Error(err)
			}
		}
	}
}

func (u *upstream) reader(target Target) *Reader {
	target.URL, target.Stream, target.Consumer = u.server.ClientURL(), "ORDERS", consumer
	r := must(NewReader(natsconn.NewDialer(natsconn.Config{Policy: delivery.Policy{AllowPrivate: true}}), target, slog.New(slog.DiscardHandler)))
	r.ackWait = 200 * time.Millisecond
	return r
}

// run reads until stop is called, or the test ends.
func run(t *testing.T, r *Reader, handle Handler) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx, handle) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func awaitFailing(t *testing.T, r *Reader, text string) {
	t.Helper()
	eventually(t, "a failure that says "+text, func() bool {
		status := r.Status()
		return status.State == resource.ReaderFailing && strings.Contains(status.Error, text)
	})
}

// A record keeps the messages that it has handled.
type record struct {
	mu       sync.Mutex
	messages []Message
}

func (r *record) handle(_ context.Context, batch []Message) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.messages = append(r.messages, batch...)
	return len(batch), nil
}

func (r *record) got() []Message {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.messages)
}

// want waits for the message with the last sequence number, and demands each from the first on, once and in order.
func (r *record) want(t *testing.T, first, last uint64) []Message {
	t.Helper()
	eventually(t, "the messages", func() bool { return len(r.got()) > int(last-first) })
	messages := r.got()
	for i, m := range messages {
		if m.Sequence != first+uint64(i) || m.Sequence > last {
			t.Fatalf("message %d of %d to %d has the sequence number %d", i, first, last, m.Sequence)
		}
	}
	return messages
}
