package natssource

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// ackWait is how long after a delivery the server is ready to repeat it, and so how long a reader waits for what an
// earlier one left unacknowledged. A batch may take much longer than this, because the server repeats a message only to
// a request, and a reader makes none while it has a batch.
const ackWait = time.Second

// progress is what a reader knows beyond a session, about the stream that was created at that time.
type progress struct {
	created time.Time
	// floor is a sequence number up to which everything has been handled.
	floor uint64
	// handled has the sequence numbers of the last batch, whose acknowledgements may not have arrived. It has
	// their times too, since a server that loses the end of a stream gives those numbers to other messages.
	handled map[uint64]time.Time
}

// findConsumer makes the consumer if there is none, and corrects its settings if they are not the reader's.
func (s *session) findConsumer(ctx context.Context) error {
	stream, err := s.js.Stream(ctx, s.target.Stream)
	if err != nil {
		return err
	}
	if created := stream.CachedInfo().Created; !created.Equal(s.progress.created) {
		s.progress = progress{created: created, handled: map[uint64]time.Time{}}
	}
	consumer, err := stream.Consumer(ctx, s.target.Consumer)
	switch {
	case errors.Is(err, jetstream.ErrConsumerNotFound):
		consumer, err = stream.CreateConsumer(ctx, s.adjust(s.newConfig(stream.CachedInfo().Config.Retention)))
	case err != nil:
	case consumer.CachedInfo().Config.AckPolicy != jetstream.AckExplicitPolicy:
		err = fmt.Errorf("the consumer %s does not wait for each acknowledgement, so messages could be lost; delete it", s.target.Consumer)
	default:
		if found := consumer.CachedInfo().Config; !reflect.DeepEqual(found, s.adjust(found)) {
			consumer, err = stream.UpdateConsumer(ctx, s.adjust(found))
		}
	}
	if err != nil {
		return err
	}
	s.consumer = consumer
	s.progress.floor = max(s.progress.floor, consumer.CachedInfo().AckFloor.Stream)
	return nil
}

// newConfig has the settings that cannot change later. It leaves the limits to the stream and the server.
func (s *session) newConfig(retention jetstream.RetentionPolicy) jetstream.ConsumerConfig {
	config := jetstream.ConsumerConfig{
		Durable: s.target.Consumer, Description: "Read by a source of eventbus.", AckPolicy: jetstream.AckExplicitPolicy,
	}
	switch {
	case s.progress.floor > 0 && retention != jetstream.WorkQueuePolicy:
		// This replaces a consumer that was deleted. A work queue has dropped what that acknowledged, and takes no start.
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, s.progress.floor+1
	case !s.target.From.IsZero():
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &s.target.From
	}
	return config
}

// adjust sets what the reader depends on. With a limit on deliveries, for one, a few crashes would lose a message.
func (s *session) adjust(config jetstream.ConsumerConfig) jetstream.ConsumerConfig {
	config.FilterSubject, config.FilterSubjects = s.target.Subject, nil
	config.AckWait, config.BackOff, config.MaxDeliver = s.ackWait, nil, -1
	config.HeadersOnly = false
	return config
}

func (s *session) deleteConsumer(ctx context.Context) error {
	err := s.js.DeleteConsumer(ctx, s.target.Stream, s.target.Consumer)
	if errors.Is(err, jetstream.ErrConsumerNotFound) || errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil
	}
	return err
}
