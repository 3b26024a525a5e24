// Package natssource reads the JetStream streams that sources name: in order, through one durable consumer each, and
// acknowledging a message only once it has been handled.
package natssource

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/backoff"
	"github.com/eventbus/eventbus/internal/natsconn"
	"github.com/eventbus/eventbus/internal/natssubject"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/delivery"
)

// These bound the wait after a failure.
const (
	firstRetry   = 200 * time.Millisecond
	longestRetry = 10 * time.Second
)

// A Target is a stream, and what to read of it.
type Target struct {
	URL        string
	Credential *delivery.Credential // It is nil, or has passed natssubject.CheckCredential.
	Stream     string
	// Subject selects some of the stream's messages. It is empty for all.
	Subject string
	// Consumer is the name of the durable consumer, which nothing else may use.
	Consumer string
	// From is the time at which a new consumer begins. If it is zero, that begins with the earliest message.
	From time.Time
}

// A Handler deals with a batch in its order, and returns how many messages it is done with. If those are not all, it
// returns an error too, and gets the rest again. It should finish what it has begun even if ctx ends.
type Handler func(ctx context.Context, batch []Message) (done int, err error)

// A Reader reads one Target. Status may be called at any time, and its other methods one after another.
type Reader struct {
	dialer   *natsconn.Dialer
	endpoint natsconn.Endpoint
	target   Target
	logger   *slog.Logger
	// ackWait is a field so that tests need not wait as long.
	ackWait time.Duration

	cluster  natsconn.Cluster
	failures int
	progress progress

	// mu guards status.
	mu     sync.Mutex
	status resource.SourceReader
}

// NewReader returns a Reader that has yet to be run. It does no I/O.
func NewReader(dialer *natsconn.Dialer, target Target, logger *slog.Logger) (*Reader, error) {
	server, err := natssubject.ParseSourceURL(target.URL)
	if err != nil {
		return nil, err
	}
	return &Reader{
		dialer: dialer, endpoint: natsconn.NewEndpoint(server, target.Credential, "credential"), target: target, logger: logger, ackWait: ackWait,
		status: resource.SourceReader{State: resource.ReaderConnecting, Since: time.Now().UTC(), Consumer: target.Consumer},
	}, nil
}

// Run reads until ctx ends, and connects again after every failure. Before it returns it acknowledges what has been
// handled, if the server can be reached.
func (r *Reader) Run(ctx context.Context, handle Handler) {
	for ctx.Err() == nil {
		r.backOff(ctx, r.withSession(ctx, func(s *session) error { return s.read(ctx, handle) }))
	}
}

// Remove deletes the consumer from its server. It is no error if the consumer or its stream is gone already.
func (r *Reader) Remove(ctx context.Context) error {
	return r.withSession(ctx, func(s *session) error { return s.call(ctx, requestTimeout, s.deleteConsumer) })
}

// Status says how the reader is doing.
func (r *Reader) Status() resource.SourceReader {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.status
}

// backOff reports a failure and waits, unless ctx has ended.
func (r *Reader) backOff(ctx context.Context, cause error) {
	if ctx.Err() != nil {
		return
	}
	r.setState(resource.ReaderFailing, cause.Error())
	r.failures++
	sleep(ctx, time.Duration(backoff.Delay(int64(firstRetry), int64(longestRetry), r.failures, rand.Int64N)))
}

func (r *Reader) setState(state resource.ReaderState, detail string) {
	r.mu.Lock()
	previous := r.status.State
	r.status.State, r.status.Error = state, detail
	if state != previous {
		r.status.Since = time.Now().UTC()
	}
	r.mu.Unlock()

	switch state {
	case previous:
	case resource.ReaderFailing:
		r.logger.Warn("a NATS source is failing, and keeps trying", "error", detail)
	default:
		r.logger.Info("a NATS source is reading", "stream", r.target.Stream, "consumer", r.target.Consumer)
	}
}

func (r *Reader) setPending(messages uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.status.Pending = messages
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
