package natssource

import (
	"cmp"
	"context"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
)

// maxRecoveries is how often a reader tries to get all unacknowledged messages together. After that it takes them as
// they come, since going on matters more than order.
const maxRecoveries = 3

// read returns only with an error. A server gives new messages without waiting for older ones that are unacknowledged,
// so the reader asks for new ones only when there are none of those.
func (s *session) read(ctx context.Context, handle Handler) error {
	for recoveries := 0; ; {
		err := s.call(ctx, requestTimeout, s.findConsumer)
		if err != nil {
			return err
		}
		info := s.consumer.CachedInfo()
		s.setPending(unfinished(info))
		switch {
		case info.NumAckPending == 0:
			recoveries = 0
			err = s.follow(ctx, info, handle)
		case recoveries < maxRecoveries:
			recoveries++
			err = s.recoverInOrder(ctx, info, handle)
		default:
			err = s.recoverOne(ctx, handle)
		}
		if err != nil {
			return err
		}
	}
}

func unfinished(info *jetstream.ConsumerInfo) uint64 {
	return info.NumPending + uint64(info.NumAckPending)
}

// follow reads new messages. It returns nil at one that is not the next: an earlier one was lost on its way or went to
// another reader, or this one is repeated.
func (s *session) follow(ctx context.Context, info *jetstream.ConsumerInfo, handle Handler) error {
	last, waiting := info.Delivered, info.NumPending
	for {
		// A fetch waits until it is full, so it asks for no more than is known to be there.
		r := s.newRequest(min(max(waiting, 1), maxBatch), maxBatchBytes)
		r.fresh = true
		batch, err := s.fetch(ctx, r)
		if err != nil {
			return err
		}
		// If nothing came, the next message may be too large for a batch, and is then asked for by itself.
		waiting = 0
		inOrder := 0
		for _, d := range batch {
			if d.Sequence.Consumer != last.Consumer+1 || d.Sequence.Stream <= last.Stream {
				break
			}
			last.Consumer, last.Stream, waiting = d.Sequence.Consumer, d.Sequence.Stream, d.NumPending
			inOrder++
		}
		if inOrder > 0 || r.Count == 1 {
			s.setPending(waiting + uint64(len(batch)))
		}
		if err := s.finish(ctx, batch[:inOrder], handle); err != nil {
			return err
		}
		s.progress.floor = last.Stream
		if inOrder < len(batch) {
			return nil
		}
	}
}

// recoverInOrder gets the unacknowledged messages, which the server repeats in any order, and handles them in the
// stream's. If it does not get exactly those, it leaves them all for another try.
func (s *session) recoverInOrder(ctx context.Context, info *jetstream.ConsumerInfo, handle Handler) error {
	// By then all are due, and the server gives what is due before anything new.
	sleep(ctx, s.ackWait+s.ackWait/4)
	batch, err := s.fetch(ctx, s.newRequest(min(uint64(info.NumAckPending), maxRecovered), maxMessage))
	if err != nil {
		return err
	}
	slices.SortFunc(batch, func(a, b delivered) int { return cmp.Compare(a.Sequence.Stream, b.Sequence.Stream) })
	batch = slices.CompactFunc(batch, func(a, b delivered) bool { return a.Sequence.Stream == b.Sequence.Stream })
	if len(batch) != info.NumAckPending || batch[len(batch)-1].Sequence.Stream > info.Delivered.Stream {
		return nil
	}
	return s.finish(ctx, batch, handle)
}

func (s *session) recoverOne(ctx context.Context, handle Handler) error {
	batch, err := s.fetch(ctx, s.newRequest(1, maxMessage))
	if err != nil {
		return err
	}
	return s.finish(ctx, batch, handle)
}
