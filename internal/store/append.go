package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/tenant"
)

// A Draft is a pack that is not stored yet. It keeps its message ID, so appending it twice stores it once.
type Draft struct {
	id    string
	data  []byte
	named bool // the ID comes from the event, so a duplicate may be another's
}

// NewDraft packs items. With dedup, there is exactly one, and its tenant, source and id name the message.
func (l Log) NewDraft(accepted time.Time, revision uint64, items []Item, dedup bool) Draft {
	format := uint64(format1)
	if l.store.Upgraded() {
		format = format2
	}
	d := Draft{data: encodePack(format, accepted, revision, items), named: dedup}
	if dedup {
		e := items[0].Event
		name := codec.Text(codec.Text(nil, e.Source()), e.ID())
		// One tenant's ids must not suppress another's events. A replica of format 1 would name those without it.
		if its := tenant.Of(e); its != "" && format == format2 {
			name = codec.Text(name, its)
		}
		sum := sha256.Sum256(name)
		d.id = base64.RawURLEncoding.EncodeToString(sum[:18])
	} else {
		d.id = NewID().String()
	}
	return d
}

// Appended is where a draft went. Pack is nil if the log already had an event of that source and id, at Seq.
type Appended struct {
	Seq  uint64
	Pack *Pack
}

// Append stores a draft once, however often it has to ask. dedupWindow is the one that the log was configured with. It
// returns ErrFull when the log is at its size limit.
func (l Log) Append(ctx context.Context, d Draft, dedupWindow time.Duration) (result Appended, err error) {
	if err := l.store.room(); err != nil {
		return result, err
	}
	m := &nats.Msg{Subject: l.subject, Header: nats.Header{jetstream.MsgIDHeader: {d.id}}, Data: d.data}
	forgetful := dedupWindow != 0 && dedupWindow < retryMemory
	began, tries := time.Now(), 0
	var a answer
	err = l.store.retry(ctx, func(ctx context.Context) (err error) {
		if tries++; tries > 1 && forgetful {
			seq, err := l.findDraft(ctx, d, began)
			if a = (answer{Seq: seq}); seq != 0 || err != nil {
				return err
			}
		}
		a, err = l.store.ask(ctx, m)
		return err
	})
	if err != nil {
		return result, err
	}
	result.Seq = a.Seq
	if !a.Duplicate || !d.named || tries > 1 && l.holdsDraft(ctx, a.Seq, d) {
		result.Pack, err = decodePack(a.Seq, d.data)
	}
	return result, err
}

// is tells the draft from another request's copy of the same event by the time in the pack.
func (d Draft) is(m message) bool {
	return m.header.Get(jetstream.MsgIDHeader) == d.id && bytes.Equal(m.data, d.data)
}

// holdsDraft reports whether the first copy of a duplicate is known to be an earlier try of the same write.
func (l Log) holdsDraft(ctx context.Context, seq uint64, d Draft) bool {
	m, err := l.store.get(ctx, l.stream, seq)
	return err == nil && d.is(m)
}

// clockSkew is by how much the clock of a stream's former leader may be behind that of the present one.
const clockSkew = 2 * time.Second

// findDraft returns where a try of a write that began at the given time has stored the draft, or 0 if none has or will.
// It is for a log that forgets a message's ID sooner than a write is given up.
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
