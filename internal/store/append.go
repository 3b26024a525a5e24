package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/pkg/event"
)

// A Draft is a pack that is not stored yet. It keeps its message ID, so appending it twice stores it once.
type Draft struct {
	id   string
	data []byte
	// after is the message that the draft must follow, or nil.
	after *uint64
	// named says that the ID comes from the event, so a duplicate may be another's.
	named bool
}

// The ID of a message that was written under a dedupwindow is longer than that of any other, in both formats. That is how
// a reader tells whose events count toward the window.
const (
	plainIDLength = 16
	dedupIDPrefix = "dedup-"
)

// NewDraft packs items.
func (l Log) NewDraft(accepted time.Time, revision uint64, items []Item) Draft {
	format := uint64(format1)
	if l.store.Upgraded() {
		format = format2
	}
	return Draft{id: NewID().String(), data: encodePack(format, accepted, revision, items)}
}

// After is for events that are no duplicates of any in the log up to last. Append returns ErrConflict unless the log
// still ends there.
func (d Draft) After(last uint64) Draft {
	d.id, d.after = dedupIDPrefix+d.id, &last
	return d
}

// NamedFor is for a draft of one event, and leaves it to the server to find its duplicates, as a replica of format 1 does.
// That knows of no tenants.
func (d Draft) NamedFor(e event.Event) Draft {
	sum := sha256.Sum256(codec.Text(codec.Text(nil, e.Source()), e.ID()))
	d.id, d.named = base64.RawURLEncoding.EncodeToString(sum[:18]), true
	return d
}

// Appended is where a draft went. Pack is nil if the log already had the event of a named one, at Seq.
type Appended struct {
	Seq  uint64
	Pack *Pack

	draft Draft
}

// Append stores a draft once, however often it has to ask. dedupWindow is the one that the log was configured with. It
// returns ErrFull when the log is at its size limit.
func (l Log) Append(ctx context.Context, d Draft, dedupWindow time.Duration) (result Appended, err error) {
	if err := l.store.room(); err != nil {
		return result, err
	}
	m := &nats.Msg{Subject: l.subject, Header: nats.Header{jetstream.MsgIDHeader: {d.id}}, Data: d.data}
	if d.after != nil {
		m.Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(*d.after, 10))
	}
	forgetful := d.after == nil && dedupWindow != 0 && dedupWindow < retryMemory
	began, tries := time.Now(), 0
	var a answer
	err = l.store.retry(ctx, func(ctx context.Context) (err error) {
		tries++
		if tries > 1 && forgetful {
			a = answer{}
			if a.Seq, err = l.findDraft(ctx, d, began); a.Seq != 0 || err != nil {
				return err
			}
		}
		a, err = l.store.ask(ctx, m)
		if tries > 1 && d.after != nil && a.actualLast() > *d.after {
			// A single server looks at the condition before the ID, so what is in the way may be an earlier try.
			a = answer{Seq: *d.after + 1}
			return l.confirmDraft(ctx, a.Seq, d)
		}
		return err
	})
	if err != nil {
		return result, err
	}
	result.Seq, result.draft = a.Seq, d
	if !a.Duplicate || !d.named || tries > 1 && l.confirmDraft(ctx, a.Seq, d) == nil {
		result.Pack, err = message{seq: a.Seq, header: m.Header, data: d.data}.pack()
	}
	return result, err
}

// is tells the draft from another request's copy of the same event by the time in the pack.
func (d Draft) is(m message) bool {
	return m.header.Get(jetstream.MsgIDHeader) == d.id && bytes.Equal(m.data, d.data)
}

// confirmDraft returns nil if the message at seq is an earlier try of the same write, and ErrConflict if it is another,
// or is gone.
func (l Log) confirmDraft(ctx context.Context, seq uint64, d Draft) error {
	extent, err := l.Extent(ctx)
	if err != nil {
		return err
	}
	if extent.Last < seq {
		return errLagging // It is still being replicated.
	}
	m, err := l.store.get(ctx, l.stream, seq)
	if errors.Is(err, ErrNotFound) || err == nil && !d.is(m) {
		return ErrConflict
	}
	return err
}

// clockSkew is by how much the clock of a stream's former leader may be behind that of the present one.
const clockSkew = 2 * time.Second

// findDraft returns where a try of a write that began at the given time has stored the draft, or 0 if none has or will.
// It is for a log that forgets a message's ID sooner than a write is given up, as one that was configured in format 1 may.
func (l Log) findDraft(ctx context.Context, d Draft, began time.Time) (uint64, error) {
	// The probe queues up behind the earlier tries, and its answer counts those that are still being replicated.
	last, err := l.store.probe(ctx, l.subject, nats.Header{jetstream.ExpectedLastSeqHeader: {neverReached}})
	if err != nil {
		return 0, err
	}
	info, err := l.store.streamInfo(ctx, l.stream)
	for err == nil && info.State.LastSeq < last && sleep(ctx, directPause) {
		info, err = l.store.streamInfo(ctx, l.stream)
	}
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return 0, err
	}
	// Only the server's clock is compared with the server's times.
	since := info.TimeStamp.Add(-time.Since(began) - clockSkew)
	if info.State.Msgs == 0 || info.State.LastTime.Before(since) {
		return 0, nil
	}
	first, err := l.store.readPage(ctx, l.stream, getRequest{StartTime: &since, Batch: 1})
	if err != nil {
		return 0, err
	}
	if len(first.messages) == 0 {
		return 0, errLagging
	}
	for next := first.messages[0].seq; next <= last; {
		p, err := l.store.readCurrent(ctx, l.stream, l.subject, next, readMessages)
		if err != nil || len(p.messages) == 0 {
			return 0, err
		}
		for _, m := range p.messages {
			if next = m.seq + 1; d.is(m) {
				return m.seq, nil
			}
		}
	}
	return 0, nil
}
