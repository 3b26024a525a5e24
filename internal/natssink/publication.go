package natssink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/eventbus/eventbus/internal/natsconn"
)

// These are JetStream's codes for a message that is too large for a stream.
const (
	codeMessageTooLarge = 10054
	codeHeadersTooLarge = 10097
)

var errAbandoned = errors.New("the connection was closed because another attempt on it got no answer")

// A publication is a message whose outcome an attempt waits for.
type publication struct {
	subject string
	outcome chan outcome // It has room for one, and the first counts.
}

type outcome struct {
	answer string
	err    error
}

func (p *publication) complete(o outcome) {
	select {
	case p.outcome <- o:
	default:
	}
}

// publish sends a message and waits for its outcome. ctx must have a deadline.
func (c *connection) publish(ctx context.Context, message *nats.Msg) (answer string, err error) {
	if err := c.Await(ctx); err != nil {
		return "", err
	}
	p, replyTo := c.track(message.Subject)
	defer c.untrack(replyTo)
	if c.session.jetStream {
		message.Reply = replyTo
	}
	if err := c.flush(ctx, message); err != nil {
		return "", err
	}

	// A refusal comes before the flush ends, so without JetStream no news is good news.
	if !c.session.jetStream {
		p.complete(outcome{})
	}
	select {
	case o := <-p.outcome:
		return o.answer, o.err
	case <-c.Life().Done():
		err = c.Failure()
	case <-ctx.Done():
		err = fmt.Errorf("%w: the server has the message on %s, but no stream has acknowledged it; "+
			"if only plain subscribers listen there, set protocolsettings.jetstream to false", context.Cause(ctx), message.Subject)
	}
	// An outcome that is there as well still counts.
	p.complete(outcome{err: err})
	o := <-p.outcome
	return o.answer, o.err
}

// flush returns nil once the server has read the message. If that is in doubt, it aborts the connection, which is the
// only way to take back a message that is still in a buffer, and to end a write that blocks.
func (c *connection) flush(ctx context.Context, message *nats.Msg) error {
	stop := context.AfterFunc(ctx, func() { c.Abort(errAbandoned) })
	defer stop()
	err := c.Client().PublishMsg(message)
	if errors.Is(err, nats.ErrMaxPayload) {
		return finalError{fmt.Errorf("the message is larger than the server's max_payload of %d bytes, which counts its headers too; "+
			"raise that, or shorten the event with a transformer", c.Client().MaxPayload())}
	}
	if err == nil {
		err = c.Client().FlushWithContext(ctx)
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		c.Abort(errAbandoned)
		return fmt.Errorf("%w: the server has not confirmed the message", context.Cause(ctx))
	}
	c.Abort(c.ClientError(err))
	return c.Failure()
}

func (c *connection) track(subject string) (p *publication, replyTo string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.published++
	p, replyTo = &publication{subject: subject, outcome: make(chan outcome, 1)}, c.inbox+"."+strconv.FormatUint(c.published, 36)
	c.inFlight[replyTo] = p
	return p, replyTo
}

func (c *connection) untrack(replyTo string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.inFlight, replyTo)
}

// deny fails the publications on a subject that the server forbids, and reports whether there are any. The others go on.
func (c *connection) deny(subject string) (found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.inFlight {
		if p.subject == subject {
			p.complete(outcome{err: natsconn.DenialError(subject)})
			found = true
		}
	}
	return found
}

// An acknowledgement is a stream's reply to a message.
type acknowledgement struct {
	Stream    string `json:"stream"`
	Sequence  uint64 `json:"seq"`
	Duplicate bool   `json:"duplicate"`
	Error     struct {
		Code        int    `json:"err_code"`
		Description string `json:"description"`
	} `json:"error"`
}

// replied ignores what is not from JetStream, since a plain subscriber may answer too, and sooner than the stream. That
// is why the jetstream package is not used, which takes the first reply.
func (c *connection) replied(reply *nats.Msg) {
	c.mu.Lock()
	p := c.inFlight[reply.Subject]
	c.mu.Unlock()
	var ack acknowledgement
	switch {
	case p == nil:
	case len(reply.Data) == 0 && reply.Header.Get("Status") == "503":
		p.complete(outcome{err: fmt.Errorf("no stream takes the subject %s; add it to a stream's subjects, "+
			"or set protocolsettings.jetstream to false", p.subject)})
	case json.Unmarshal(reply.Data, &ack) != nil:
	case ack.Error.Code != 0:
		err := fmt.Errorf("JetStream refused the message: %s (code %d)", c.session.Excerpt(ack.Error.Description), ack.Error.Code)
		if ack.Error.Code == codeMessageTooLarge || ack.Error.Code == codeHeadersTooLarge {
			err = finalError{fmt.Errorf("%w; raise the stream's max_msg_size, or shorten the event with a transformer", err)}
		}
		p.complete(outcome{err: err})
	case ack.Stream != "" && ack.Sequence > 0:
		answer := fmt.Sprintf("stream %s, sequence %d", c.session.Excerpt(ack.Stream), ack.Sequence)
		if ack.Duplicate {
			answer += ", which it had already"
		}
		p.complete(outcome{answer: answer})
	}
}
