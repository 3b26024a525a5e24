package natssource

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/natsconn"
)

const (
	connectTimeout = 10 * time.Second
	// requestTimeout is also the longest that a silent server can hold up a stop.
	requestTimeout = 5 * time.Second
)

var errSessionOver = errors.New("the connection is no longer needed")

// A session is a reader's work on one connection. Any error ends it, and the next one asks the server where things stand.
type session struct {
	*Reader
	conn     *natsconn.Conn
	js       jetstream.JetStream
	consumer jetstream.Consumer
}

// withSession connects, calls use, and closes the connection.
func (r *Reader) withSession(ctx context.Context, use func(*session) error) error {
	if err := r.endpoint.CheckExpiry(); err != nil {
		return err
	}
	conn, cluster := natsconn.New(r.endpoint, natsconn.Options{Name: "eventbus source", MaxMessage: maxMessage}), r.cluster
	var running sync.WaitGroup
	running.Go(func() { conn.Run(r.dialer, cluster, connectTimeout) })
	defer running.Wait()
	defer conn.Close(errSessionOver)

	if err := conn.Await(ctx); err != nil {
		return err
	}
	defer func() { r.cluster = conn.Cluster() }()
	js, err := jetstream.New(conn.Client())
	if err != nil {
		return conn.ClientError(err)
	}
	return use(&session{Reader: r, conn: conn, js: js})
}

// call is around every exchange with the server. It ends the connection if ctx ends or the time runs out, since
// nothing else ends a write that blocks.
func (s *session) call(ctx context.Context, timeout time.Duration, exchange func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, natsconn.TimeoutError(timeout))
	defer cancel()
	stop := context.AfterFunc(ctx, func() { s.conn.Abort(context.Cause(ctx)) })
	defer stop()
	connected, release := context.WithTimeout(s.conn.Life(), timeout)
	defer release()

	switch err := exchange(connected); {
	case err == nil:
		return nil
	case s.conn.Failure() != nil:
		return s.conn.Failure()
	case errors.Is(err, context.DeadlineExceeded):
		return natsconn.TimeoutError(timeout)
	default:
		return s.explain(err)
	}
}

// These are JetStream's codes for a consumer that a work queue does not allow.
const (
	codeQueueHasConsumer   jetstream.ErrorCode = 10099
	codeQueueSubjectTaken  jetstream.ErrorCode = 10100
	codeQueueNeedsEarliest jetstream.ErrorCode = 10101
)

// explain adds the remedy to an error of nats.go, which may quote the server.
func (s *session) explain(err error) error {
	var code jetstream.ErrorCode
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		code = refusal.ErrorCode
	}
	switch stream := s.target.Stream; {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return fmt.Errorf("the server has no stream %s in this user's account; create it, or correct stream", stream)
	case errors.Is(err, jetstream.ErrConsumerNotFound):
		return fmt.Errorf("the consumer %s has been deleted, and will be made again", s.target.Consumer)
	case errors.Is(err, nats.ErrNoResponders) && s.consumer == nil:
		return errors.New("JetStream does not answer on that server; turn it on there, and for this user's account")
	case errors.Is(err, nats.ErrNoResponders):
		return fmt.Errorf("the consumer %s does not answer; it or its stream has been deleted, or has no leader", s.target.Consumer)
	case code == codeQueueHasConsumer || code == codeQueueSubjectTaken:
		return fmt.Errorf("%s is a work queue, and another consumer takes these messages; delete that one, or set a subject that it does not take", stream)
	case code == codeQueueNeedsEarliest:
		return fmt.Errorf("%s is a work queue, which can only be read from its beginning; set start to earliest", stream)
	default:
		return fmt.Errorf("reading the stream %s: %s", stream, s.endpoint.Excerpt(err.Error()))
	}
}
