package dispatch

import (
	"context"
	"fmt"
	"time"

	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/natssink"
	"github.com/eventbus/eventbus/internal/natssubject"
	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// A natsSink is a Sink that publishes each event on a subject of a NATS server.
type natsSink struct {
	subject   natssubject.Template
	publisher *natssink.Publisher
}

// newNATSSink returns the sink of a subscription that has compiled.
func (d *Dispatcher) newNATSSink(spec subscription.Subscription, compiled *subscription.Compiled) (Sink, error) {
	settings, target := spec.ProtocolSettings, compiled.Target
	subject, err := natssubject.Compile(settings.Subject)
	if err != nil {
		return nil, err
	}
	publisher, err := d.config.Egress.Of(spec.Tenant).NATS.Publisher(natssink.Target{
		URL: target.URL, Credential: target.Credential, Mode: target.Mode, Timeout: target.Timeout,
		JetStream: settings.JetStream == nil || *settings.JetStream,
	})
	if err != nil {
		return nil, err
	}
	return &natsSink{subject: subject, publisher: publisher}, nil
}

func (s *natsSink) Address(r *Request, accepted event.Event) error {
	subject, err := s.subject.Subject(accepted)
	if err != nil {
		return fmt.Errorf("protocolsettings.subject does not fit this event: %w", err)
	}
	r.Subject = subject
	return nil
}

func (s *natsSink) Send(ctx context.Context, r Request) Response {
	start := time.Now()
	answer, err := s.publisher.Publish(ctx, r.Subject, r.Message)
	response := Response{Duration: time.Since(start), Excerpt: answer}
	response.Took = response.Duration.Milliseconds()
	switch {
	case err == nil:
		response.Verdict = lane.Done
		return response
	case natssink.IsFinal(err):
		response.Verdict = lane.Reject
	default:
		response.Verdict = lane.Retry
	}
	response.Error, response.Detail = err.Error(), err.Error()
	return response
}
