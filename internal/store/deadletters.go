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

	// MaxDeadRecords is how many records the dead letters of all shards may take. The server keeps the subject of each
	// in memory.
	MaxDeadRecords = 1_000_000
)

// DeadLetters are the dead-letter records of one shard.
type DeadLetters struct {
	store  *Store
	prefix string
}

// DeadLetters returns a handle to a shard's dead letters.
func (s *Store) DeadLetters(shard ShardID) DeadLetters {
	return DeadLetters{s, subjectDead + shard.String() + "."}
}

// DeadSpace is how the store that all shards' dead letters share is filled.
type DeadSpace struct {
	Extent
	Allowed int64
}

// Space measures the whole store, and not only the shard's part. It returns ErrDiskFull if nothing may be added.
func (d DeadLetters) Space(ctx context.Context) (DeadSpace, error) {
	if err := d.store.room(); err != nil {
		return DeadSpace{}, err
	}
	extent, err := d.store.extent(ctx, streamDead)
	return DeadSpace{extent, d.Allowed()}, err
}

// Allowed returns the bytes that the dead letters of all shards may take.
func (d DeadLetters) Allowed() int64 { return d.store.layout.DeadLetters }

// Save stores the records of letters that their lanes still hold, each in the place of any with the same key. It returns
// the sequence numbers of the first ones, which it stored before an error.
func (d DeadLetters) Save(ctx context.Context, records []DeadRecord) ([]uint64, error) {
	return d.store.publishAll(ctx, d.bulk(records))
}

// Replace is Save for new versions of records. After an error, each key has either version.
func (d DeadLetters) Replace(ctx context.Context, records []DeadRecord) ([]uint64, error) {
	b := d.bulk(records)
	b.replaces = true
	return d.store.publishAll(ctx, b)
}

func (d DeadLetters) bulk(records []DeadRecord) bulk {
	messages := make([]*nats.Msg, len(records))
	for i, record := range records {
		messages[i] = &nats.Msg{Subject: d.prefix + string(record.Key()), Data: record.encode()}
	}
	return bulk{stream: streamDead, filter: d.prefix + ">", messages: messages}
}

// A ScannedDead is a stored record. Its Record is nil if it cannot be decoded.
type ScannedDead struct {
	Seq    uint64
	Key    DeadKey
	Record DeadRecord
}

// A DeadScan reads all of a shard's records, of every kind.
type DeadScan struct {
	d     DeadLetters
	after uint64
	// unfiltered is set once the scan reads the whole stream, and picks out the shard's records by itself.
	unfiltered bool
}

// The server counts all that match at every read, so reading a million records by their subjects takes minutes. A shard
// that has more than crowdedRecords, and more than a crowdedParts part of all, is quicker to read without a filter.
const crowdedRecords, crowdedParts = 10_000, 8

// Scan begins with the record that was stored first.
func (d DeadLetters) Scan() *DeadScan { return &DeadScan{d: d} }

// Next returns up to about a megabyte of records, and reports whether there may be more.
func (s *DeadScan) Next(ctx context.Context) (records []ScannedDead, more bool, err error) {
	store, subject := s.d.store, s.d.prefix+">"
	if s.unfiltered {
		subject = ">"
	}
	p, err := store.readCurrent(ctx, streamDead, subject, s.after+1, readMessages)
	if err != nil {
		return nil, false, err
	}
	if len(p.messages) == 0 {
		// The server also says "no message" when it fails to read, and callers count what they do not find as lost.
		last, err := store.lastSeq(ctx, streamDead, s.d.prefix+">")
		if err == nil && last > s.after {
			err = fmt.Errorf("%w: the dead letters cannot be read to their end just now", ErrUnavailable)
		}
		return nil, false, err
	}
	if s.after == 0 && p.pending > crowdedRecords {
		all, err := store.extent(ctx, streamDead)
		if err != nil {
			return nil, false, err
		}
		s.unfiltered = p.pending > all.Messages/crowdedParts
	}
	s.after = p.messages[len(p.messages)-1].seq
	records, err = s.d.decode(p)
	return records, true, err
}

// decode leaves out the messages of other shards.
func (d DeadLetters) decode(p page) (records []ScannedDead, err error) {
	for _, m := range p.messages {
		key, ours := strings.CutPrefix(m.subject, d.prefix)
		if !ours {
			continue
		}
		record, err := decodeDead(DeadKey(key), m.seq, m.data)
		if err != nil && !errors.Is(err, codec.ErrDamaged) {
			return nil, err
		}
		records = append(records, ScannedDead{m.seq, DeadKey(key), record})
	}
	return records, nil
}

// Read returns up to limit records of the kind DeadLetter and about a megabyte, oldest first, that were stored after
// seq. It leaves out those that cannot be decoded. Subscription 0 means all of the shard's.
func (d DeadLetters) Read(ctx context.Context, subscription ID, after uint64, limit int) (letters []DeadLetter, err error) {
	pattern := "*.*"
	if subscription != 0 {
		pattern = subscription.String() + ".*"
	}
	for len(letters) == 0 {
		p, err := d.store.readCurrent(ctx, streamDead, d.prefix+pattern, after+1, limit)
		if err != nil {
			return nil, err
		}
		records, err := d.decode(p)
		if len(records) == 0 {
			return nil, err
		}
		for _, r := range records {
			if letter, ok := r.Record.(DeadLetter); ok {
				letters = append(letters, letter)
			}
			after = r.Seq
		}
	}
	return letters, nil
}

// Count returns how many records of the kind DeadLetter a subscription has that were stored after seq. A follower that
// lags may leave out the newest.
func (d DeadLetters) Count(ctx context.Context, subscription ID, after uint64) (uint64, error) {
	var count uint64
	err := d.store.retry(ctx, func(ctx context.Context) error {
		p, err := d.store.read(ctx, streamDead, d.prefix+subscription.String()+".*", after+1, 1)
		count = uint64(len(p.messages)) + p.pending
		if err != nil || count > 0 || !d.store.Shared() {
			return err
		}
		if last, err := d.Last(ctx, subscription); err != nil || last <= after {
			return err
		}
		return errLagging
	})
	return count, err
}

// Last returns the Seq of a subscription's newest record of the kind DeadLetter, or 0.
func (d DeadLetters) Last(ctx context.Context, subscription ID) (uint64, error) {
	return d.store.lastSeq(ctx, streamDead, d.prefix+subscription.String()+".*")
}

// Letter returns ErrNotFound also for a record that cannot be decoded, as do List and Copies.
func (d DeadLetters) Letter(ctx context.Context, subscription ID, p resource.Position) (DeadLetter, error) {
	return getDead[DeadLetter](ctx, d, DeadLetter{Subscription: subscription, Position: p}.Key())
}

// List returns a subscription's list of the given time.
func (d DeadLetters) List(ctx context.Context, subscription ID, t time.Time) (DeadList, error) {
	return getDead[DeadList](ctx, d, DeadList{Subscription: subscription, Time: t}.Key())
}

// Copies returns the copies that are stored under an ID.
func (d DeadLetters) Copies(ctx context.Context, id ID) (DeadCopies, error) {
	return getDead[DeadCopies](ctx, d, DeadCopies{ID: id}.Key())
}

func getDead[T DeadRecord](ctx context.Context, d DeadLetters, key DeadKey) (none T, err error) {
	m, err := d.store.askLeader(ctx, streamDead, getRequest{LastFor: d.prefix + string(key)})
	if err != nil {
		return none, err
	}
	record, err := decodeDead(key, m.seq, m.data)
	if errors.Is(err, codec.ErrDamaged) {
		return none, ErrNotFound
	}
	if err != nil {
		return none, err
	}
	return record.(T), nil // The key says which kind it is.
}

// Delete removes the record of a key, if there is one.
func (d DeadLetters) Delete(ctx context.Context, key DeadKey) error {
	return d.store.purge(ctx, streamDead, d.prefix+string(key), 0)
}

// DeleteLetter removes a DeadLetter that was stored at seq, but not a later one for the same event.
func (d DeadLetters) DeleteLetter(ctx context.Context, subscription ID, p resource.Position, seq uint64) error {
	return d.store.purge(ctx, streamDead, d.prefix+string(DeadLetter{Subscription: subscription, Position: p}.Key()), seq+1)
}

// DeleteThrough removes a subscription's letters and lists up to and including seq.
func (d DeadLetters) DeleteThrough(ctx context.Context, subscription ID, seq uint64) error {
	return d.store.purge(ctx, streamDead, d.prefix+subscription.String()+".>", seq+1)
}

// DeleteListsThrough removes the lists of all the shard's subscriptions up to and including seq.
func (d DeadLetters) DeleteListsThrough(ctx context.Context, seq uint64) error {
	return d.store.purge(ctx, streamDead, d.prefix+"*"+listToken+"*", seq+1)
}

// DeleteAll removes all of a subscription's letters and lists.
func (d DeadLetters) DeleteAll(ctx context.Context, subscription ID) error {
	return d.store.purge(ctx, streamDead, d.prefix+subscription.String()+".>", 0)
}
