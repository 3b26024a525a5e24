package natssource

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/eventbus/eventbus/internal/resource"
)

// finish has a batch handled, for as long as that takes, and acknowledges each part as soon as it is done.
func (s *session) finish(ctx context.Context, batch []delivered, handle Handler) error {
	var repeated, open []delivered
	var messages []Message
	for _, d := range batch {
		if s.progress.handled[d.Sequence.Stream].Equal(d.Timestamp) {
			repeated = append(repeated, d)
		} else {
			open, messages = append(open, d), append(messages, s.message(d))
		}
	}
	if err := s.acknowledge(ctx, repeated); err != nil {
		return err
	}
	if len(open) > 0 {
		clear(s.progress.handled)
	}
	for len(open) > 0 {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		done, failure := handle(ctx, messages)
		for _, m := range messages[:done] {
			s.progress.handled[m.Sequence] = m.Time
		}
		if err := s.acknowledge(ctx, open[:done]); err != nil {
			return err
		}
		open, messages = open[done:], messages[done:]
		if failure == nil {
			continue
		}
		s.backOff(ctx, fmt.Errorf("the bus cannot store events, so messages wait in the stream: %w", failure))
		if err := s.call(ctx, requestTimeout, s.refreshPending); err != nil {
			return err
		}
	}
	s.failures = 0
	s.setState(resource.ReaderReading, "")
	return nil
}

// acknowledge goes on after ctx has ended, so that a stop repeats nothing. A consumer takes acknowledgements in their
// order, so only the last needs to be confirmed.
func (s *session) acknowledge(ctx context.Context, done []delivered) error {
	if len(done) == 0 {
		return nil
	}
	err := s.call(context.WithoutCancel(ctx), requestTimeout, func(ctx context.Context) error {
		for _, d := range done[:len(done)-1] {
			if err := d.Ack(); err != nil {
				return err
			}
		}
		return done[len(done)-1].AckSync(nats.Context(ctx))
	})
	if err == nil {
		pending := s.Status().Pending
		s.setPending(pending - min(pending, uint64(len(done))))
	} else if ctx.Err() != nil {
		s.logger.Warn("a NATS source stopped before the server confirmed its acknowledgements, so some events may be repeated",
			"messages", len(done), "error", err)
	}
	return err
}

// refreshPending keeps the count true while the stream grows and nothing is fetched.
func (s *session) refreshPending(ctx context.Context) error {
	info, err := s.consumer.Info(ctx)
	if err == nil {
		s.setPending(unfinished(info))
	}
	return err
}
