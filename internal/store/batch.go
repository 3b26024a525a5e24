package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Messages that are written together go in atomic batches, which cost one sync each. But a single server checks its
// account's room for each member as it stores it. Version 2.12 leaves out those that do not fit and acknowledges the
// rest, and 2.15 stops at the first and does not answer. So with an external server, no answer is taken at its word.

const (
	// batchMessages is the server's limit, unless it is given a lower one.
	batchMessages = 1000
	batchBytes    = 4 << 20

	headerBatchID       = "Nats-Batch-Id"
	headerBatchSequence = "Nats-Batch-Sequence"
	headerBatchCommit   = "Nats-Batch-Commit"

	codeBatchIncomplete = 10176
	codeBatchTooLarge   = 10199
	codeBatchesInFlight = 10210
)

var (
	// errBatchRefused is about a batch as such. A message by itself is either stored or refused with the real cause.
	errBatchRefused  = errors.New("NATS did not store the whole batch")
	errBatchTooLarge = fmt.Errorf("%w, which has too many messages", errBatchRefused)
)

// A bulk is messages to be stored in their order.
type bulk struct {
	stream string
	// filter matches their subjects.
	filter   string
	messages []*nats.Msg
	// replaces says that they take the place of records of which there is no other copy. A member that was stored out
	// of its turn must then stay.
	replaces bool
}

// publishAll returns the sequence numbers of the messages that were stored, which are the first ones. After
// ErrUnavailable more may have been, and some twice.
func (s *Store) publishAll(ctx context.Context, b bulk) ([]uint64, error) {
	seqs, rest := make([]uint64, 0, len(b.messages)), b.messages
	for limit := int(s.batchLimit.Load()); len(rest) > 0; {
		n, size := 0, 0
		for n < min(len(rest), limit) && size < batchBytes {
			n, size = n+1, size+len(rest[n].Data)
		}
		b.messages = rest[:n]
		stored, err := s.publishBatch(ctx, b)
		seqs, rest = append(seqs, stored...), rest[len(stored):]
		switch {
		case err == nil:
		case n == 1 || !errors.Is(err, ErrFull) && !errors.Is(err, errBatchRefused):
			return seqs, err
		case errors.Is(err, errBatchTooLarge):
			limit = n / 2
			s.batchLimit.Store(int64(limit))
		case len(stored) > 0:
			limit = 1 // The room has just run out.
		default:
			limit = n / 2 // A part may still fit.
		}
	}
	return seqs, nil
}

// publishBatch is publishAll for one batch. Without an error, all of it is stored.
func (s *Store) publishBatch(ctx context.Context, b bulk) (seqs []uint64, err error) {
	checked := s.Shared() && len(b.messages) > 1
	var before Extent
	if checked {
		if before, err = s.extent(ctx, b.stream); err != nil {
			return nil, err
		}
	}
	var ids []string
	var a answer
	err = s.retry(ctx, func(ctx context.Context) (err error) {
		ids = append(ids, NewID().String())
		a, err = s.sendBatch(ctx, ids[len(ids)-1], b.messages)
		return err
	})
	n := uint64(len(b.messages))
	switch {
	case err == nil && (!checked || a.Seq >= n && s.beginsBatch(ctx, b.stream, a.Seq-n+1, ids[len(ids)-1])):
		for i := range n {
			seqs = append(seqs, a.Seq-n+1+i)
		}
		return seqs, nil
	case !checked || errors.Is(err, ErrUnavailable) || ctx.Err() != nil:
		return nil, err
	}
	seqs, failure := s.salvage(ctx, b, before.Last, ids)
	switch {
	case failure != nil || len(seqs) == len(b.messages):
		return seqs, failure
	case err == nil:
		return seqs, errBatchRefused
	}
	return seqs, err
}

func (s *Store) sendBatch(ctx context.Context, id string, batch []*nats.Msg) (answer, error) {
	final := batch[len(batch)-1]
	if len(batch) == 1 {
		final.Header = nil
		return s.ask(ctx, final)
	}
	for i, m := range batch {
		m.Header = nats.Header{headerBatchID: {id}, headerBatchSequence: {strconv.Itoa(i + 1)}}
		if m == final {
			break
		}
		if err := s.conn.PublishMsg(m); err != nil {
			return answer{}, err
		}
	}
	final.Header.Set(headerBatchCommit, "1")
	a, err := s.ask(ctx, final)
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		switch refusal.ErrorCode {
		case codeBatchTooLarge:
			return a, errBatchTooLarge
		case codeBatchIncomplete, codeBatchesInFlight:
			return a, errBatchRefused
		}
	}
	return a, err
}

// beginsBatch reports whether the message at seq is known to be the first of a batch. Nothing comes between a batch's
// members, so that proves it whole, given where its last one is.
func (s *Store) beginsBatch(ctx context.Context, stream string, seq uint64, id string) bool {
	m, err := s.get(ctx, stream, seq)
	return err == nil && m.header.Get(headerBatchID) == id && m.header.Get(headerBatchSequence) == "1"
}

// salvage looks for what the tries with the given IDs have stored after a sequence number. It returns the members up to
// the first that is missing, and deletes the later ones, which may refer to that one.
func (s *Store) salvage(ctx context.Context, b bulk, after uint64, ids []string) ([]uint64, error) {
	seqs := make([]uint64, len(b.messages))
	var strays []uint64
	for {
		p, err := s.readCurrent(ctx, b.stream, b.filter, after+1, readMessages)
		if err != nil {
			return nil, err
		}
		if len(p.messages) == 0 {
			break
		}
		for _, m := range p.messages {
			after = m.seq
			member, err := strconv.Atoi(m.header.Get(headerBatchSequence))
			if err == nil && member >= 1 && member <= len(seqs) && slices.Contains(ids, m.header.Get(headerBatchID)) {
				strays, seqs[member-1] = append(strays, seqs[member-1]), m.seq
			}
		}
	}
	// Callers rely on the order of the numbers, which a later try upsets if it stored only some of the members again.
	whole := 0
	for whole < len(seqs) && seqs[whole] != 0 && (whole == 0 || seqs[whole] > seqs[whole-1]) {
		whole++
	}
	if !b.replaces {
		strays = append(strays, seqs[whole:]...)
	}
	for _, seq := range strays {
		if seq == 0 {
			continue
		}
		if err := s.deleteMessage(ctx, b.stream, seq); err != nil {
			return nil, err
		}
	}
	return seqs[:whole], nil
}
