package natssink

import (
	"context"
	"errors"
	"time"

	"github.com/eventbus/eventbus/internal/natsconn"
	"github.com/eventbus/eventbus/internal/natssubject"
	"github.com/eventbus/eventbus/pkg/delivery"
)

// A Target is a NATS server, and how to publish there.
type Target struct {
	URL        string
	Credential *delivery.Credential // It is nil, or has passed natssubject.CheckCredential.
	Mode       delivery.Mode
	// JetStream makes an attempt wait for a stream's acknowledgement, and not only for the server to have the message.
	JetStream bool
	// Timeout is for a whole attempt, with its dial.
	Timeout time.Duration
}

// A Publisher sends one subscription's events to a Target. It is safe for concurrent use, and holds no connection
// between attempts, so it needs no closing.
type Publisher struct {
	pool    *Pool
	session session
	mode    delivery.Mode
	timeout time.Duration

	// The pool's lock guards the rest.
	current *connection
	cluster natsconn.Cluster
}

// Publisher prepares a target. It does no I/O.
func (p *Pool) Publisher(t Target) (*Publisher, error) {
	server, err := natssubject.ParseURL(t.URL)
	if err != nil {
		return nil, err
	}
	s := session{natsconn.NewEndpoint(server, t.Credential, "sinkcredential"), t.JetStream}
	return &Publisher{pool: p, session: s, mode: t.Mode, timeout: t.Timeout}, nil
}

// Publish makes one attempt with a message of one event, and describes the acknowledgement if there is one. After an
// error, nothing of the message is left on this side that could still go out. If ctx ends first, the error is ctx's.
func (p *Publisher) Publish(ctx context.Context, subject string, m delivery.Message) (answer string, err error) {
	if err := p.session.CheckExpiry(); err != nil {
		return "", err
	}
	message := encode(subject, m, p.mode)
	c, err := p.pool.acquire(p, message.Size())
	if err != nil {
		return "", err
	}
	defer p.pool.release(p, c)

	attempt, cancel := context.WithTimeoutCause(ctx, p.timeout, natsconn.TimeoutError(p.timeout))
	defer cancel()
	answer, err = c.publish(attempt, message)
	if err != nil && ctx.Err() != nil {
		return "", ctx.Err()
	}
	return answer, err
}

// A finalError is about the message itself, and so would be the same on every attempt.
type finalError struct{ error }

// IsFinal reports whether an error of Publish means that the event is not worth another attempt.
func IsFinal(err error) bool {
	_, final := errors.AsType[finalError](err)
	return final
}
