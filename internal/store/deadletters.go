package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
)

const (
	subjectDead = "eventbus.dead."

	maxReason = 1 << 10

	// fullMemory is how long a refusal stands for later writes, which saves preparing them.
	fullMemory = time.Second
)

// A DeadLetter holds a copy of its event, so that it outlives the log. A subscription has one per position.
type DeadLetter struct {
	Seq          uint64 // in the store; set by reads
	Subscription ID
	Position     resource.Position
	Time         time.Time
	Attempts     int
	Reason       string
	Item         Item
}

// DeadLetters are those of one shard.
type DeadLetters struct {
	store  *Store
	prefix string
}

// DeadLetters returns a handle to a shard's dead letters.
func (s *Store) DeadLetters(shard ShardID) DeadLetters {
	return DeadLetters{s, subjectDead + shard.String() + "."}
}

// subject matches a subscription's dead letters; with 0, the whole shard's.
func (d DeadLetters) subject(subscription ID) string {
	if subscription == 0 {
		return d.prefix + ">"
	}
	return d.prefix + subscription.String() + ".*"
}

func (d DeadLetters) subjectAt(subscription ID, p resource.Position) string {
	return d.prefix + subscription.String() + "." + p.String()
}

// Room returns ErrFull if a write was refused for lack of room just now, or ErrDiskFull.
func (d DeadLetters) Room() error {
	if time.Since(time.Unix(0, d.store.deadFullAt.Load())) < fullMemory {
		return ErrFull
	}
	return d.store.room()
}

// Save stores dead letters, and returns how many of the first ones it stored before an error.
func (d DeadLetters) Save(ctx context.Context, letters []DeadLetter) (int, error) {
	messages := make([]*nats.Msg, len(letters))
	for i, letter := range letters {
		messages[i] = &nats.Msg{Subject: d.subjectAt(letter.Subscription, letter.Position), Data: letter.encode()}
	}
	seqs, err := d.store.publishAll(ctx, messages)
	if errors.Is(err, ErrFull) {
		d.store.deadFullAt.Store(time.Now().UnixNano())
	}
	return len(seqs), err
}

func (l DeadLetter) encode() []byte {
	reason := strings.ToValidUTF8(l.Reason[:min(len(l.Reason), maxReason)], "")
	data := codec.Uints(make([]byte, 0, l.Item.Size()+len(reason)+48),
		format1, uint64(l.Subscription), uint64(l.Position), uint64(l.Time.UnixNano()), uint64(l.Attempts))
	return appendItem(codec.Text(data, reason), l.Item)
}

func decodeDeadLetter(seq uint64, data []byte) (DeadLetter, error) {
	r := codec.NewReader(data)
	readFormat(&r)
	letter := DeadLetter{
		Seq: seq, Subscription: ID(r.Uint()), Position: resource.Position(r.Uint()),
		Time: time.Unix(0, int64(r.Uint())).UTC(), Attempts: int(r.Uint()), Reason: string(r.Bytes()), Item: readItem(&r),
	}
	if r.Err() != nil {
		return DeadLetter{}, fmt.Errorf("dead letter %d: %w", seq, r.Err())
	}
	return letter, nil
}

// Read returns up to limit dead letters and about a megabyte, oldest first, that were stored after seq.
// Subscription 0 means all of the shard's.
func (d DeadLetters) Read(ctx context.Context, subscription ID, after uint64, limit int) ([]DeadLetter, error) {
	p, err := d.store.readCurrent(ctx, streamDead, d.subject(subscription), after+1, limit)
	if err != nil {
		return nil, err
	}
	letters := make([]DeadLetter, len(p.messages))
	for i, m := range p.messages {
		if letters[i], err = decodeDeadLetter(m.seq, m.data); err != nil {
			return nil, err
		}
	}
	return letters, nil
}

// Count returns how many dead letters a subscription has. A follower that lags may leave out the newest.
func (d DeadLetters) Count(ctx context.Context, subscription ID) (uint64, error) {
	var count uint64
	err := d.store.retry(ctx, func(ctx context.Context) error {
		p, err := d.store.read(ctx, streamDead, d.subject(subscription), 1, 1)
		if count = uint64(len(p.messages)) + p.pending; err != nil || count > 0 || !d.store.Shared() {
			return err
		}
		if last, err := d.Last(ctx, subscription); err != nil || last == 0 {
			return err
		}
		return errors.New("a server that has not caught up answered")
	})
	return count, err
}

// Last returns the Seq of a subscription's newest dead letter, or 0.
func (d DeadLetters) Last(ctx context.Context, subscription ID) (uint64, error) {
	return d.store.lastSeq(ctx, streamDead, d.subject(subscription))
}

// Get returns the dead letter of one event, or ErrNotFound.
func (d DeadLetters) Get(ctx context.Context, subscription ID, p resource.Position) (DeadLetter, error) {
	m, err := d.store.askLeader(ctx, streamDead, getRequest{LastFor: d.subjectAt(subscription, p)})
	if err != nil {
		return DeadLetter{}, err
	}
	return decodeDeadLetter(m.seq, m.data)
}

// Delete removes one dead letter, but not a later one for the same event.
func (d DeadLetters) Delete(ctx context.Context, seq uint64) error {
	d.store.deadFullAt.Store(0)
	return d.store.deleteMessage(ctx, streamDead, seq)
}

// DeleteThrough removes a subscription's dead letters up to and including seq. Subscription 0 means all of the shard's.
func (d DeadLetters) DeleteThrough(ctx context.Context, subscription ID, seq uint64) error {
	d.store.deadFullAt.Store(0)
	return d.store.purge(ctx, streamDead, d.subject(subscription), seq+1)
}
