package natssource

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/resource"
)

const (
	// maxBatch and maxBatchBytes bound a batch, and so what a crash repeats. A larger message is a batch by itself.
	maxBatch      = 256
	maxBatchBytes = 512 << 10

	// idleTimeout is how long a request waits on an idle stream. For so long a request nats.go asks for a heartbeat
	// every 5 seconds, and fails it when two are missed.
	idleTimeout = 30 * time.Second
)

// A request asks for a batch.
type request struct {
	count uint64
	// bytes does not apply to a request for one message, so that none is too large to be asked for.
	bytes int
	// fresh says that it is for messages that have not been delivered before.
	fresh bool
}

func (s *session) fetch(ctx context.Context, r request) (batch []delivered, err error) {
	config := s.consumer.CachedInfo().Config
	count := int(min(r.count, maxBatch))
	for _, limit := range []int{config.MaxAckPending, config.MaxRequestBatch} {
		if limit > 0 {
			count = min(count, limit)
		}
	}
	timeout := requestTimeout
	if r.fresh {
		timeout = idleTimeout
	}
	err = s.call(ctx, timeout, func(ctx context.Context) error {
		fetching, enough := context.WithCancel(ctx)
		defer enough()
		options := []jetstream.FetchOpt{jetstream.FetchContext(fetching)}
		if count > 1 {
			options = append(options, jetstream.FetchMaxBytes(r.bytes))
		}
		fetched, err := s.consumer.Fetch(count, options...)
		if err == nil && r.fresh {
			err = s.confirmReading(ctx)
		}
		if err != nil {
			return err
		}
		for message := range fetched.Messages() {
			metadata, err := message.Metadata()
			if err != nil {
				return err
			}
			batch = append(batch, delivered{message, metadata})
			// Messages that were counted may have expired since, and the fetch would wait for others in their place.
			if r.fresh && metadata.NumPending == 0 {
				enough()
			}
		}
		if fetching.Err() != nil {
			return ctx.Err()
		}
		return fetched.Error()
	})
	return batch, err
}

// confirmReading follows a request for messages. A server that forbids that has said so by the end of a flush.
func (s *session) confirmReading(ctx context.Context) error {
	if s.Status().State == resource.ReaderReading {
		return nil
	}
	err := s.conn.Client().FlushWithContext(ctx)
	if err == nil {
		s.setState(resource.ReaderReading, "")
	}
	return err
}
