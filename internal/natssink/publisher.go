package natssink

import (
	"context"
	"errors"
	"fmt"
	"time"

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
	pool        *Pool
	session     session
	mode        delivery.Mode
	timeout     time.Duration
	tokenExpiry time.Time

	// The pool's lock guards the rest.
	current     *connection
	cluster     []string
	clusterSeen time.Time
}

// Publisher prepares a target. It does no I/O.
func (p *Pool) Publisher(t Target) (*Publisher, error) {
	server, err := natssubject.ParseURL(t.URL)
	if err != nil {
		return nil, err
	}
	publisher := &Publisher{pool: p, session: newSession(server, t), mode: t.Mode, timeout: t.Timeout}
	if t.Credential != nil {
		publisher.tokenExpiry = t.Credential.AccessTokenExpires
	}
	return publisher, nil
}

// Publish makes one attempt with a message of one event, and describes the acknowledgement if there is one. After an
// error, nothing of the message is left on this side that could still go out. If ctx ends first, the error is ctx's.
func (p *Publisher) Publish(ctx context.Context, subject string, m delivery.Message) (answer string, err error) {
	if !p.tokenExpiry.IsZero() && time.Now().After(p.tokenExpiry) {
		return "", fmt.Errorf("the access token expired at %s; update sinkcredential", p.tokenExpiry.UTC().Format(time.RFC3339))
	}
	message := encode(subject, m, p.mode)
	c, err := p.pool.acquire(p, message.Size())
	if err != nil {
		return "", err
	}
	defer p.pool.release(p, c)

	attempt, cancel := context.WithTimeoutCause(ctx, p.timeout, timeoutError(p.timeout))
	defer cancel()
	answer, err = c.publish(attempt, message)
	if err != nil && ctx.Err() != nil {
		return "", ctx.Err()
	}
	return answer, err
}

func timeoutError(timeout time.Duration) error {
	return fmt.Errorf("timeout: no answer within %s", timeout)
}

// A finalError is about the message itself, and so would be the same on every attempt.
type finalError struct{ error }

// IsFinal reports whether an error of Publish means that the event is not worth another attempt.
func IsFinal(err error) bool {
	_, final := errors.AsType[finalError](err)
	return final
}
