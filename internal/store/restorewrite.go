package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A restore sends a window of messages without waiting for each. Every one names the sequence number before its own, so
// a stream only ever holds the first ones, and after a failure the rest can be sent again.

type numberedWrite struct {
	stream  string
	seq     uint64
	message *nats.Msg
}

// maxFillers bounds the sequence numbers that one message may pass over, each of which takes a write.
const maxFillers = 1 << 30

func (r *Restore) nextSeq(f Feed) uint64 { return max(r.next[f.stream], 1) }

// putAt uses up the sequence numbers before the message's own, since JetStream can skip only those of an empty stream.
func (r *Restore) putAt(ctx context.Context, f Feed, m, filler Message) error {
	if next := r.nextSeq(f); m.Seq < next || m.Seq-next > maxFillers {
		return fmt.Errorf("message %d of the stream %s cannot follow message %d", m.Seq, f, next-1)
	}
	for r.nextSeq(f) < m.Seq {
		if err := r.put(ctx, f, filler); err != nil {
			return err
		}
	}
	return r.put(ctx, f, m)
}

// put does not keep the message's Data.
func (r *Restore) put(ctx context.Context, f Feed, m Message) error {
	seq := r.nextSeq(f)
	message := &nats.Msg{
		Subject: f.prefix + m.Key, Data: bytes.Clone(m.Data),
		Header: nats.Header{jetstream.ExpectedLastSeqHeader: {strconv.FormatUint(seq-1, 10)}},
	}
	if m.ID != "" {
		message.Header.Set(jetstream.MsgIDHeader, m.ID)
	}
	for _, t := range []*Table{r.store.Catalog, r.store.copies.table, r.store.Tokens} {
		if m.Deleted && t.stream == f.stream {
			t.markDeleted(message)
		}
	}
	r.next[f.stream] = seq + 1
	r.window, r.windowBytes = append(r.window, numberedWrite{f.stream, seq, message}), r.windowBytes+len(m.Data)
	if len(r.window) < batchMessages && r.windowBytes < batchBytes {
		return nil
	}
	return r.flush(ctx)
}

// flush returns once the window is stored. It tries for as long as that gets on.
func (r *Restore) flush(ctx context.Context) error {
	for progressed := time.Now(); len(r.window) > 0; {
		failure := classify(r.sendWindow(ctx))
		switch {
		case failure == nil:
			r.window = nil
			continue
		case !sleep(ctx, retryPause):
			return ctx.Err()
		case !errors.Is(failure, ErrUnavailable) && !errors.Is(failure, ErrConflict):
			return failure
		}
		unsent := len(r.window)
		if err := r.forgetStored(ctx); err != nil {
			return err
		}
		if len(r.window) < unsent {
			progressed = time.Now()
		}
		if time.Since(progressed) > retryWindow {
			return failure
		}
	}
	r.windowBytes = 0
	return nil
}

func (r *Restore) sendWindow(ctx context.Context) error {
	conn := r.store.conn
	inbox, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return err
	}
	defer inbox.Unsubscribe() //nolint:errcheck // fails only on a closed connection
	for _, w := range r.window {
		w.message.Reply = inbox.Subject
		if err := conn.PublishMsg(w.message); err != nil {
			return err
		}
	}
	for range r.window {
		err := r.store.try(ctx, func(ctx context.Context) error {
			reply, err := inbox.NextMsgWithContext(ctx)
			if err == nil {
				_, err = readAnswer(reply)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// forgetStored takes the writes out of the window that the streams have.
func (r *Restore) forgetStored(ctx context.Context) error {
	last := map[string]uint64{}
	for _, w := range r.window {
		if _, known := last[w.stream]; known {
			continue
		}
		extent, err := r.store.extent(ctx, w.stream)
		if err != nil {
			return fmt.Errorf("the stream %s: %w", w.stream, err)
		}
		last[w.stream] = extent.Last
	}
	r.window = slices.DeleteFunc(r.window, func(w numberedWrite) bool { return w.seq <= last[w.stream] })
	return nil
}
