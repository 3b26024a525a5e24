package store

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// headerWrite tells a writer whose answer was lost whether the last message is its own.
const headerWrite = "Eventbus-Write"

type answer struct {
	Error     *jetstream.APIError `json:"error"`
	Seq       uint64              `json:"seq"`
	Duplicate bool                `json:"duplicate"`
}

// actualLast returns the sequence number that a refused compare-and-set should have named, or 0.
func (a answer) actualLast() uint64 {
	if a.Error == nil || a.Error.ErrorCode != jetstream.JSErrCodeStreamWrongLastSequence {
		return 0
	}
	seq, _ := strconv.ParseUint(strings.TrimPrefix(a.Error.Description, "wrong last sequence: "), 10, 64)
	return seq
}

// ask sends one request to JetStream.
func (s *Store) ask(ctx context.Context, m *nats.Msg) (answer, error) {
	reply, err := s.conn.RequestMsgWithContext(ctx, m)
	if err != nil {
		return answer{}, err
	}
	return readAnswer(reply)
}

func readAnswer(reply *nats.Msg) (a answer, err error) {
	if err := json.Unmarshal(reply.Data, &a); err != nil || a.Error == nil {
		return a, err
	}
	return a, a.Error
}

// swap stores m if the last message on its subject is the expected one, and returns its sequence number. Calling
// it again with the same m, after ErrUnavailable, is safe.
func (s *Store) swap(ctx context.Context, stream string, m *nats.Msg, expected uint64) (seq uint64, err error) {
	tries := 0
	if m.Header.Get(headerWrite) != "" {
		tries++
	} else {
		m.Header.Set(headerWrite, NewID().String())
	}
	m.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(expected, 10))
	var a answer
	err = s.retry(ctx, func(ctx context.Context) (err error) {
		tries++
		a, err = s.askStream(ctx, m)
		return err
	})
	seq = a.Seq
	if actual := a.actualLast(); expected == 0 && actual != 0 {
		// The server does not give out a message whose checksum fails, and still expects the next to name it.
		switch _, err := s.getOrGiveUp(ctx, stream, actual); {
		case errors.Is(err, ErrNotFound):
			return s.swap(ctx, stream, m, actual)
		case err != nil:
			return 0, err
		}
	}
	if !errors.Is(err, ErrConflict) || tries == 1 {
		return seq, err
	}
	last, err := s.askLeader(ctx, stream, getRequest{LastFor: m.Subject})
	if errors.Is(err, ErrNotFound) || err == nil && last.header.Get(headerWrite) != m.Header.Get(headerWrite) {
		return 0, ErrConflict
	}
	return last.seq, err
}

// manage calls JetStream's API about a stream.
func (s *Store) manage(ctx context.Context, verb, stream string, request []byte) error {
	return s.retry(ctx, func(ctx context.Context) error {
		_, err := s.ask(ctx, &nats.Msg{Subject: "$JS.API.STREAM." + verb + "." + stream, Data: request})
		return err
	})
}

// purge removes the messages on a subject that lie before seq; 0 means all. An empty subject means every one.
func (s *Store) purge(ctx context.Context, stream, subject string, seq uint64) error {
	if seq == 1 {
		return nil // the server would take this for "all"
	}
	request, _ := json.Marshal(jetstream.StreamPurgeRequest{Subject: subject, Sequence: seq})
	return s.manage(ctx, "PURGE", stream, request)
}

// codeNoSuchMessage and codeDeleteFailed are the answers to deleting what is already gone.
const (
	codeNoSuchMessage = 10043
	codeDeleteFailed  = 10057
)

func (s *Store) deleteMessage(ctx context.Context, stream string, seq uint64) error {
	err := s.manage(ctx, "MSG.DELETE", stream, []byte(`{"no_erase":true,"seq":`+strconv.FormatUint(seq, 10)+`}`))
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && (refusal.ErrorCode == codeNoSuchMessage || refusal.ErrorCode == codeDeleteFailed) {
		return nil
	}
	return err
}
