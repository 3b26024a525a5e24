package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The bus has no consumers. It reads by direct get, which keeps no state in the server and so needs no recovery
// when a server goes away. Any replica of a stream may answer one, with a past state; the leader is asked where
// that matters.

const (
	readBytes    = 1 << 20
	readMessages = 1000
)

type message struct {
	seq     uint64
	subject string
	header  nats.Header
	data    []byte
}

type getRequest struct {
	Seq       uint64     `json:"seq,omitempty"`
	LastFor   string     `json:"last_by_subj,omitempty"`
	NextFor   string     `json:"next_by_subj,omitempty"`
	StartTime *time.Time `json:"start_time,omitempty"`
	Batch     int        `json:"batch,omitempty"`
	MaxBytes  int        `json:"max_bytes,omitempty"`
}

// A page is the answer to one read. pending counts the matching messages beyond it.
type page struct {
	messages []message
	pending  uint64
}

// read returns up to limit messages from seq on, from any replica. An empty subject means all.
func (s *Store) read(ctx context.Context, stream, subject string, seq uint64, limit int) (page, error) {
	return s.readPage(ctx, stream, getRequest{Seq: max(seq, 1), NextFor: subject, Batch: limit, MaxBytes: readBytes})
}

func (s *Store) readPage(ctx context.Context, stream string, request getRequest) (p page, err error) {
	err = s.retry(ctx, func(ctx context.Context) (err error) {
		p, err = s.readOnce(ctx, stream, request)
		return err
	})
	return p, err
}

func (s *Store) readOnce(ctx context.Context, stream string, request getRequest) (p page, _ error) {
	body, _ := json.Marshal(request)
	inbox, err := s.conn.SubscribeSync(s.conn.NewInbox())
	if err != nil {
		return p, err
	}
	defer inbox.Unsubscribe() //nolint:errcheck // fails only on a closed connection
	if err := s.conn.PublishRequest("$JS.API.DIRECT.GET."+stream, inbox.Subject, body); err != nil {
		return p, err
	}
	for {
		reply, err := inbox.NextMsgWithContext(ctx)
		if err != nil {
			return p, err
		}
		if done, err := p.add(reply); done || err != nil {
			return p, err
		}
	}
}

func (p *page) add(reply *nats.Msg) (done bool, err error) {
	var last uint64
	if n := len(p.messages); n > 0 {
		last = p.messages[n-1].seq
	}
	status := reply.Header.Get("Status")
	switch {
	case status == "404":
		return true, nil
	case status != "" && status != "204":
		return true, fmt.Errorf("a read was answered with %s %s", status, reply.Header.Get("Description"))
	case headerNumber(reply, jetstream.LastSequenceHeader) != last:
		// Each reply names the one before it, and replies are lost when a route between servers breaks.
		return true, errors.New("a read lost part of its answer")
	case status == "204":
		p.pending = headerNumber(reply, "Nats-Num-Pending")
		return true, nil
	}
	p.messages = append(p.messages, directMessage(reply))
	return false, nil
}

func directMessage(reply *nats.Msg) message {
	return message{headerNumber(reply, jetstream.SequenceHeader), reply.Header.Get(jetstream.SubjectHeader), reply.Header, reply.Data}
}

func headerNumber(m *nats.Msg, name string) uint64 {
	n, _ := strconv.ParseUint(m.Header.Get(name), 10, 64)
	return n
}

// get returns one message. Messages never change, so only "not found" has to be confirmed by the leader.
func (s *Store) get(ctx context.Context, stream string, seq uint64) (message, error) {
	request := getRequest{Seq: seq}
	m, err := s.getDirect(ctx, stream, request)
	if err == nil {
		return m, nil
	}
	if m, err = s.askLeader(ctx, stream, request); errors.Is(err, ErrNotFound) {
		err = s.confirmMissing(ctx, stream, seq)
	}
	return m, err
}

// getDirect asks any replica, once, for the message at a sequence number, or for the next on a subject from there.
func (s *Store) getDirect(ctx context.Context, stream string, request getRequest) (m message, err error) {
	body, _ := json.Marshal(request)
	err = s.try(ctx, func(ctx context.Context) error {
		reply, err := s.conn.RequestWithContext(ctx, "$JS.API.DIRECT.GET."+stream, body)
		if err != nil {
			return err
		}
		m = directMessage(reply)
		if m.seq < max(request.Seq, 1) {
			return ErrNotFound
		}
		return nil
	})
	return m, err
}

// confirmMissing returns ErrNotFound only on evidence, because callers count the event as lost. The server gives
// the same answer for a message that it fails to read, and while it is still loading the stream.
func (s *Store) confirmMissing(ctx context.Context, stream string, seq uint64) error {
	extent, err := s.extent(ctx, stream)
	if err == nil && (seq < extent.First || seq > extent.Last) {
		return ErrNotFound
	}
	if err == nil {
		var next message
		if next, err = s.askLeader(ctx, stream, getRequest{Seq: seq, NextFor: ">"}); err == nil && next.seq > seq {
			return errGap
		}
	}
	if err == nil || errors.Is(err, ErrNotFound) {
		return unproven{fmt.Errorf("%w: message %d of %s cannot be read just now", ErrUnavailable, seq, stream)}
	}
	return err
}

// errGap is the ErrNotFound of a message that is gone while earlier ones are kept.
var errGap = fmt.Errorf("%w", ErrNotFound)

// unproven is the ErrUnavailable of a message that the server does not give, while nothing proves that it is gone.
type unproven struct{ error }

func (u unproven) Unwrap() error { return u.error }

func isUnproven(err error) bool {
	_, is := errors.AsType[unproven](err)
	return is
}

// rereadPause is how long the server has to get over a failure to read.
const rereadPause = time.Second

// getOrGiveUp is get for a message that the bus can do without. If the message stays unreadable, as the last of a stream
// does after damage, it counts as missing.
func (s *Store) getOrGiveUp(ctx context.Context, stream string, seq uint64) (message, error) {
	m, err := s.get(ctx, stream, seq)
	if !isUnproven(err) || !sleep(ctx, rereadPause) {
		return m, err
	}
	if m, err = s.get(ctx, stream, seq); isUnproven(err) {
		err = ErrNotFound
	}
	return m, err
}

// lastSeq asks the leader for the newest message on a subject, and returns 0 if there is none.
func (s *Store) lastSeq(ctx context.Context, stream, subject string) (uint64, error) {
	m, err := s.askLeader(ctx, stream, getRequest{LastFor: subject})
	if errors.Is(err, ErrNotFound) {
		return 0, nil
	}
	return m.seq, err
}

// readCurrent is like read, but returns an empty page only if the leader confirms that there are no more messages.
func (s *Store) readCurrent(ctx context.Context, stream, subject string, seq uint64, limit int) (page, error) {
	p, err := s.read(ctx, stream, subject, seq, limit)
	if err != nil || len(p.messages) > 0 || !s.Shared() {
		return p, err
	}
	m, err := s.askLeader(ctx, stream, getRequest{Seq: max(seq, 1), NextFor: subject})
	if errors.Is(err, ErrNotFound) {
		return page{}, nil
	}
	return page{messages: []message{m}}, err
}
