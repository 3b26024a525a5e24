package store

import (
	"context"
	"errors"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A Message is what a stream holds, as a backup copies it: without a look inside.
type Message struct {
	Seq uint64
	// Key is the subject, less the part that all the stream's messages share.
	Key string
	// ID is the one by which a log knows a repeated message.
	ID string
	// Deleted marks a table's tombstone.
	Deleted bool
	Data    []byte
}

// A Feed is a stream that is copied to or from a backup.
type Feed struct {
	store          *Store
	stream, prefix string
}

// Feed returns the stream of a log, a table, the backlog, the dead letters or the attempts.
func (l Log) Feed() Feed              { return Feed{l.store, l.stream, subjectLog} }
func (t *Table) Feed() Feed           { return Feed{t.store, t.stream, t.prefix} }
func (s *Store) BacklogFeed() Feed    { return Feed{s, streamBacklog, subjectBacklog} }
func (s *Store) DeadLetterFeed() Feed { return Feed{s, streamDead, subjectDead} }
func (s *Store) AttemptFeed() Feed    { return Feed{s, streamAttempts, subjectAttempts} }

func (f Feed) String() string { return f.stream }

// Extent asks the leader what the stream holds.
func (f Feed) Extent(ctx context.Context) (Extent, error) { return f.store.extent(ctx, f.stream) }

// Newest asks the leader for the last message that the stream still has, and returns 0 if it has none.
func (f Feed) Newest(ctx context.Context) (uint64, error) { return f.store.lastSeq(ctx, f.stream, ">") }

// Read returns about a megabyte from seq on. It returns nothing only if the leader has no more, and ErrNotFound if the
// stream has been deleted.
func (f Feed) Read(ctx context.Context, seq uint64) ([]Message, error) {
	s := f.store
	var p page
	err := s.retry(ctx, func(ctx context.Context) (err error) {
		p, err = s.readOnce(ctx, f.stream, getRequest{Seq: seq, Batch: readMessages, MaxBytes: readBytes})
		if errors.Is(err, nats.ErrNoResponders) {
			// Unlike the engine, a backup does not wait for a stream to be made again.
			if _, err := s.js.Stream(ctx, f.stream); err != nil {
				return err
			}
		}
		return err
	})
	if err == nil && len(p.messages) == 0 {
		p, err = s.readCurrent(ctx, f.stream, ">", seq, readMessages)
	}
	messages := make([]Message, len(p.messages))
	for i, m := range p.messages {
		messages[i] = Message{
			Seq: m.seq, Key: strings.Clone(strings.TrimPrefix(m.subject, f.prefix)), ID: m.header.Get(jetstream.MsgIDHeader),
			Deleted: m.header.Get(headerOperation) != "", Data: m.data,
		}
	}
	return messages, err
}

// Budgets are the limits of a store, as Config has them.
type Budgets struct{ MaxBytes, MaxBacklogBytes, MaxDeadLetterBytes int64 }

// StoredBudgets returns the budgets that the next start would keep, and the store's format.
func (s *Store) StoredBudgets(ctx context.Context) (_ Budgets, format int, _ error) {
	l, _, err := s.storedLayout(ctx)
	if l == (layout{}) {
		l = s.layout
	}
	return Budgets{l.Budget, l.Backlog, l.DeadLetters}, l.Format, err
}
