package natssource

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
)

const (
	// maxBatch and maxBatchBytes bound a batch, and so what a crash repeats. A larger message is a batch by itself.
	maxBatch      = 256
	maxBatchBytes = 512 << 10
	// maxRecovered bounds the unacknowledged messages that are put in order together. Those can be several batches,
	// because two readers that overlap in a handover each drop one.
	maxRecovered = 4 * maxBatch

	// idleWait is how long a request waits for messages. The notice that ends it shows that the server is still there.
	idleWait = 5 * time.Second

	// unsentHeader is on each notice that ends a request in the ordinary way, and counts the messages that it did not get.
	unsentHeader = "Nats-Pending-Messages"
)

// A request is JetStream's request for a batch.
type request struct {
	Count   int           `json:"batch"`
	Bytes   int           `json:"max_bytes,omitempty"`
	Expires time.Duration `json:"expires"`
	// fresh says that it is for messages that have not been delivered before.
	fresh bool
}

// newRequest sets no limit on the bytes of a single message, so that none is too large to be asked for.
func (s *session) newRequest(count uint64, bytes int) request {
	r := request{Count: int(count), Expires: idleWait}
	config := s.consumer.CachedInfo().Config
	for _, limit := range []int{config.MaxAckPending, config.MaxRequestBatch} {
		if limit > 0 {
			r.Count = min(r.Count, limit)
		}
	}
	if r.Count > 1 {
		r.Bytes = bytes
	}
	return r
}

// fetch does not use nats.go's Fetch, which stops at the notice that ends a request. A replicated consumer sends that
// notice at once and the messages only after a quorum has them, so with a limit on bytes Fetch drops whole batches.
func (s *session) fetch(ctx context.Context, r request) (batch []delivered, err error) {
	err = s.call(ctx, idleWait+requestTimeout, func(ctx context.Context) error {
		client := s.conn.Client()
		inbox, err := client.SubscribeSync(client.NewInbox())
		if err != nil {
			return err
		}
		// Only a server that sends more than it was asked for can reach these limits.
		if err := inbox.SetPendingLimits(2*maxRecovered, 2*maxMessage); err != nil {
			return err
		}
		if err := client.PublishRequest("$JS.API.CONSUMER.MSG.NEXT."+s.target.Stream+"."+s.target.Consumer, inbox.Subject, codec.JSON(r)); err != nil {
			return err
		}
		if err := s.confirmReading(ctx, r); err != nil {
			return err
		}
		if batch, err = collect(ctx, inbox, r); err != nil {
			return err
		}
		return inbox.Unsubscribe()
	})
	return batch, err
}

// collect returns when all the messages have come that the server sends in answer to r.
func collect(ctx context.Context, inbox *nats.Subscription, r request) (batch []delivered, err error) {
	for expected, size := r.Count, 0; len(batch) < expected; {
		m, err := inbox.NextMsgWithContext(ctx)
		if err != nil {
			return nil, err
		}
		if m.Reply == "" {
			unsent, err := strconv.ParseUint(m.Header.Get(unsentHeader), 10, 16)
			if err != nil {
				return nil, fmt.Errorf("the server ended a request for messages: %s %s", m.Header.Get("Status"), m.Header.Get("Description"))
			}
			expected = r.Count - int(unsent)
			continue
		}
		metadata, err := m.Metadata()
		if err != nil {
			return nil, err
		}
		batch, size = append(batch, delivered{m, metadata}), size+m.Size()
		// No notice follows a message that fills the bytes exactly. And messages that were counted may have expired
		// since, in whose place the request would wait for others.
		if r.Bytes > 0 && size >= r.Bytes || r.fresh && metadata.NumPending == 0 {
			break
		}
	}
	return batch, nil
}

// confirmReading follows a request for messages. A server that forbids that has said so by the end of a flush.
func (s *session) confirmReading(ctx context.Context, r request) error {
	if !r.fresh || s.Status().State == resource.ReaderReading {
		return nil
	}
	err := s.conn.Client().FlushWithContext(ctx)
	if err == nil {
		s.setState(resource.ReaderReading, "")
	}
	return err
}
