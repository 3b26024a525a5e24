package store

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
)

const (
	maxReason = 1 << 10

	// DeadOverhead is the most that a record takes besides its events, entries and reason: its other fields, its
	// subject, the headers of an atomic batch and JetStream's own.
	DeadOverhead = 256
	// DeadEntrySize is the most that an entry of a DeadList or of DeadCopies takes, besides its event.
	DeadEntrySize = 16

	// These set the keys of format 2 apart from those of format 1, which have two tokens.
	listToken    = ".list."
	copiesPrefix = "shared.copies."
)

// A DeadKey names a record within its shard.
type DeadKey string

// Subscription returns whose record it is, or 0 for shared copies.
func (k DeadKey) Subscription() ID {
	first, _, _ := strings.Cut(string(k), ".")
	id, err := ParseID(first)
	if err != nil {
		return 0
	}
	return id
}

// Position returns that of a DeadLetter, and 0 for any other kind of record.
func (k DeadKey) Position() resource.Position {
	_, rest, _ := strings.Cut(string(k), ".")
	p, _ := resource.ParsePosition(rest) // It is 0 after an error.
	return p
}

// A DeadRecord is a DeadLetter, a DeadList or DeadCopies.
type DeadRecord interface {
	Key() DeadKey
	encode() []byte
}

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

// A DeadList is dead letters of one subscription that were made together. Their events are in DeadCopies, which all
// the shard's lists share. Both are of format 2.
type DeadList struct {
	Subscription ID
	// Time tells the list from the subscription's others.
	Time   time.Time
	Reason string
	// EventBytes is the size of its events.
	EventBytes int
	// Entries is not empty, and ascends by position.
	Entries []DeadEntry
}

// A DeadEntry is one dead letter in a DeadList.
type DeadEntry struct {
	Position resource.Position
	Attempts int
}

// DeadCopies are events that lists refer to.
type DeadCopies struct {
	ID     ID
	Copies []DeadCopy
}

// A DeadCopy is an event with the position by which users know it.
type DeadCopy struct {
	Position resource.Position
	Item     Item
}

// Key follows from the subscription and the position.
func (l DeadLetter) Key() DeadKey {
	return DeadKey(l.Subscription.String() + "." + l.Position.String())
}

// Key follows from the subscription and the time.
func (l DeadList) Key() DeadKey {
	return DeadKey(l.Subscription.String() + listToken + strconv.FormatUint(uint64(l.Time.UnixNano()), 36))
}

// Key follows from the ID.
func (c DeadCopies) Key() DeadKey { return DeadKey(copiesPrefix + c.ID.String()) }

// Size is at least what the letter takes in the store.
func (l DeadLetter) Size() int { return DeadOverhead + min(len(l.Reason), maxReason) + l.Item.Size() }

func appendReason(data []byte, reason string) []byte {
	return codec.Text(data, strings.ToValidUTF8(reason[:min(len(reason), maxReason)], ""))
}

func (l DeadLetter) encode() []byte {
	data := codec.Uints(make([]byte, 0, l.Size()),
		format1, uint64(l.Subscription), uint64(l.Position), uint64(l.Time.UnixNano()), uint64(l.Attempts))
	return appendItem(appendReason(data, l.Reason), l.Item)
}

// encode takes one to three bytes for most entries: the step from the position before, and whether attempts follow.
func (l DeadList) encode() []byte {
	data := codec.Uints(make([]byte, 0, 48+len(l.Reason)+2*len(l.Entries)),
		format2, uint64(l.Subscription), uint64(l.Time.UnixNano()), uint64(l.EventBytes))
	data = codec.Uints(appendReason(data, l.Reason), uint64(len(l.Entries)))
	var previous resource.Position
	for _, e := range l.Entries {
		data = codec.Uints(data, uint64(e.Position-previous)<<1|codec.Flag(e.Attempts > 0))
		if e.Attempts > 0 {
			data = codec.Uints(data, uint64(e.Attempts))
		}
		previous = e.Position
	}
	return data
}

func (c DeadCopies) encode() []byte {
	size := 32
	for _, one := range c.Copies {
		size += one.Item.Size() + DeadEntrySize
	}
	data := codec.Uints(make([]byte, 0, size), format2, uint64(c.ID), uint64(len(c.Copies)))
	for _, one := range c.Copies {
		data = appendItem(codec.Uints(data, uint64(one.Position)), one.Item)
	}
	return data
}

// decodeDead takes over data: the events are views of it.
func decodeDead(key DeadKey, seq uint64, data []byte) (record DeadRecord, err error) {
	switch {
	case strings.HasPrefix(string(key), copiesPrefix):
		record, err = decodeWith(readDeadCopies, data)
	case strings.Contains(string(key), listToken):
		record, err = decodeWith(readDeadList, data)
	default:
		record, err = decodeDeadLetter(seq, data)
	}
	if err == nil && record.Key() != key {
		err = codec.ErrDamaged
	}
	if err != nil {
		return nil, fmt.Errorf("dead letter %d: %w", seq, err)
	}
	return record, nil
}

func decodeWith[T DeadRecord](read func(*codec.Reader) T, data []byte) (T, error) {
	r := codec.NewReader(data)
	readFormat(&r)
	record := read(&r)
	return record, r.Err()
}

func decodeDeadLetter(seq uint64, data []byte) (DeadLetter, error) {
	return decodeWith(func(r *codec.Reader) DeadLetter {
		return DeadLetter{
			Seq: seq, Subscription: ID(r.Uint()), Position: resource.Position(r.Uint()),
			Time: readTime(r), Attempts: int(r.Uint()), Reason: string(r.Bytes()), Item: readItem(r),
		}
	}, data)
}

func readTime(r *codec.Reader) time.Time { return time.Unix(0, int64(r.Uint())).UTC() }

func readDeadList(r *codec.Reader) DeadList {
	l := DeadList{Subscription: ID(r.Uint()), Time: readTime(r), EventBytes: r.AtMost(math.MaxInt32), Reason: string(r.Bytes())}
	l.Entries = make([]DeadEntry, r.AtMost(r.Len()))
	if len(l.Entries) == 0 {
		r.Fail()
	}
	var previous resource.Position
	for i := range l.Entries {
		head := r.Uint()
		e := DeadEntry{Position: previous + resource.Position(head>>1)}
		if head&1 != 0 {
			e.Attempts = r.AtMost(math.MaxInt32)
		}
		if e.Position <= previous {
			r.Fail()
		}
		l.Entries[i], previous = e, e.Position
	}
	return l
}

func readDeadCopies(r *codec.Reader) DeadCopies {
	c := DeadCopies{ID: ID(r.Uint())}
	for n := r.AtMost(r.Len()); n > 0 && r.Err() == nil; n-- {
		c.Copies = append(c.Copies, DeadCopy{resource.Position(r.Uint()), readItem(r)})
	}
	return c
}
