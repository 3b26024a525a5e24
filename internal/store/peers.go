package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
)

// Replicas talk to each other over plain NATS. Nothing depends on these messages for safety: news only saves a
// poll, and a call that is lost or repeated loses no event.
const (
	subjectNews = "eventbus.news."
	subjectCall = "eventbus.ask."

	headerFailure = "Eventbus-Failure"

	// maxCalls bounds the calls that a replica works on at once.
	maxCalls = 64
)

// Announce tells the other replicas that a table or log has reached a sequence number.
func (s *Store) Announce(topic string, seq uint64) {
	if s.Shared() {
		_ = s.conn.Publish(subjectNews+topic, binary.BigEndian.AppendUint64(nil, seq)) // If this fails, they find out by polling.
	}
}

// Listen passes on other replicas' announcements until stop is called. hear must not block.
func (s *Store) Listen(hear func(topic string, seq uint64)) (stop func(), err error) {
	return s.subscribe(subjectNews+"*", func(m *nats.Msg) {
		if len(m.Data) == 8 {
			hear(strings.TrimPrefix(m.Subject, subjectNews), binary.BigEndian.Uint64(m.Data))
		}
	})
}

// CallPeer sends a request to one replica, once.
func (s *Store) CallPeer(ctx context.Context, replica ID, request []byte) (response []byte, err error) {
	err = s.try(ctx, func(ctx context.Context) error {
		reply, err := s.conn.RequestWithContext(ctx, subjectCall+replica.String(), request)
		if err != nil {
			return err
		}
		if failure := reply.Header.Get(headerFailure); failure != "" {
			return errors.New(failure)
		}
		response = reply.Data
		return nil
	})
	return response, err
}

// ServePeers answers the calls to a replica until stop is called.
func (s *Store) ServePeers(replica ID, handle func(ctx context.Context, request []byte) ([]byte, error)) (stop func(), err error) {
	working := make(chan struct{}, maxCalls)
	return s.subscribe(subjectCall+replica.String(), func(m *nats.Msg) {
		working <- struct{}{}
		go func() {
			defer func() { <-working }()
			ctx, cancel := context.WithTimeout(context.Background(), tryTimeout)
			defer cancel()
			data, err := handle(ctx, m.Data)
			if len(data) > s.MaxRecordSize() {
				err = fmt.Errorf("the answer of %d bytes is larger than the max_payload of NATS allows: ask for less at a time", len(data))
			}
			reply := &nats.Msg{Data: data}
			if err != nil {
				reply = &nats.Msg{Header: nats.Header{headerFailure: {err.Error()}}}
			}
			_ = m.RespondMsg(reply) // The caller tries again.
		}()
	})
}

func (s *Store) subscribe(subject string, handle nats.MsgHandler) (stop func(), err error) {
	subscription, err := s.conn.Subscribe(subject, handle)
	if err != nil {
		return nil, classify(err)
	}
	return func() { _ = subscription.Unsubscribe() }, nil
}
