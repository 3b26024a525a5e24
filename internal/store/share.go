package store

import (
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A replica that has stored a pack passes it on to those that follow the log, which costs NATS and them less than a read
// by each. Nothing depends on that: what does not come is read.
const (
	subjectPacks = "eventbus.packs."

	// maxSharedBytes leaves large packs to be read. That costs little for each of their events, and goes at the reader's
	// pace, whereas NATS disconnects a client that cannot keep up with what it is sent.
	maxSharedBytes = 32 << 10

	// These bound what waits for one follower. What comes beyond them is dropped.
	maxPendingPacks     = 4096
	maxPendingPackBytes = 4 << 20
)

// Share tells the other replicas of a pack that Append has stored.
func (l Log) Share(a Appended) {
	if !l.store.Shared() {
		return
	}
	m := &nats.Msg{Subject: l.packsSubject(), Header: nats.Header{
		jetstream.SequenceHeader: {strconv.FormatUint(a.Seq, 10)}, jetstream.MsgIDHeader: {a.draft.id},
	}}
	if len(a.draft.data) <= maxSharedBytes {
		m.Data = a.draft.data
	}
	_ = l.store.conn.PublishMsg(m) // If this fails, the followers read the pack from the log.
	l.store.Announce(strings.TrimPrefix(l.subject, subjectLog), a.Seq)
}

// Follow passes the packs that other replicas share to hear, in no fixed order, until stop is called. A pack is nil if
// it has to be read from the log. hear must not block.
func (l Log) Follow(hear func(seq uint64, p *Pack)) (stop func(), err error) {
	subscription, err := l.store.conn.Subscribe(l.packsSubject(), func(shared *nats.Msg) {
		m := directMessage(shared)
		p, _ := m.pack() // A large pack comes without its data, and so is nil, as is one that cannot be decoded.
		hear(m.seq, p)
	})
	if err == nil {
		err = subscription.SetPendingLimits(maxPendingPacks, maxPendingPackBytes)
	}
	if err != nil {
		return nil, classify(err)
	}
	return func() { _ = subscription.Unsubscribe() }, nil // That fails only on a closed connection.
}

func (l Log) packsSubject() string { return subjectPacks + strings.TrimPrefix(l.subject, subjectLog) }
