package store

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A stream's leader gives a message in base64, which makes it a third larger. Nothing checks that on the way to a
// client, but a leaf node drops its link to the hub when a reply passes max_payload. So where messages may be that large,
// the leader is asked only for the sequence number, and any replica for the bytes.

const (
	// A follower is a few milliseconds behind, and each try goes to a replica of the server's choice.
	directTries = 12
	directPause = 2 * time.Millisecond
)

func (s *Store) hasLargeMessages(stream string) bool {
	return strings.HasPrefix(stream, streamLog) || stream == streamDead || stream == s.Catalog.stream || stream == streamCopy
}

// askLeader returns a message as the stream's leader knows it, or ErrNotFound.
func (s *Store) askLeader(ctx context.Context, stream string, request getRequest) (message, error) {
	if !s.Shared() || !s.hasLargeMessages(stream) {
		return s.getFromLeader(ctx, stream, request)
	}
	direct, err := s.locate(ctx, stream, request)
	switch {
	case errors.Is(err, errCannotProbe):
		// Nothing is being written then, so a replica is as good as the leader for what the leader cannot give.
		if m, err := s.getDirect(ctx, stream, request); err == nil && base64.StdEncoding.EncodedLen(len(m.data)) > s.MaxRecordSize() {
			return m, nil
		}
		return s.getFromLeader(ctx, stream, request)
	case err != nil:
		return message{}, err
	}
	deadline := time.Now().Add(retryWindow / 2)
	for try := 1; try <= directTries && time.Now().Before(deadline); try++ {
		if m, err := s.getDirect(ctx, stream, direct); err == nil {
			return m, nil
		}
		if !sleep(ctx, time.Duration(try)*directPause) {
			return message{}, ctx.Err()
		}
	}
	// The message has been deleted since, or is damaged.
	return s.getFromLeader(ctx, stream, request)
}

// locate returns ErrNotFound if the leader has no such message, and otherwise the request that gets it from a replica.
func (s *Store) locate(ctx context.Context, stream string, request getRequest) (getRequest, error) {
	filter := request.LastFor + request.NextFor
	if filter == "" || filter == ">" || strings.HasPrefix(stream, streamLog) {
		extent, err := s.extent(ctx, stream)
		if err == nil && (request.Seq > extent.Last || extent.First > extent.Last || filter == "" && request.Seq < extent.First) {
			err = ErrNotFound
		}
		return request, err
	}
	last, err := s.probeSubject(ctx, stream, filter)
	switch {
	case err != nil:
		return request, err
	case last < max(request.Seq, 1):
		return request, ErrNotFound
	case request.LastFor != "":
		return getRequest{Seq: last}, nil
	}
	return request, nil
}

// errCannotProbe is for a store that is only read, and for a full account, for which a cluster refuses even a probe.
var errCannotProbe = errors.New("no write can be sent")

// probeSubject returns the sequence number of the last message that matches a filter, or 0.
func (s *Store) probeSubject(ctx context.Context, stream, filter string) (last uint64, err error) {
	if s.ReadOnly() {
		return 0, errCannotProbe
	}
	err = s.retry(ctx, func(ctx context.Context) (err error) {
		last, err = s.probe(ctx, anySubject.Replace(filter), nats.Header{
			jetstream.ExpectedLastSubjSeqHeader: {neverReached}, jetstream.ExpectedLastSubjSeqSubjHeader: {filter},
		})
		if errors.Is(err, nats.ErrNoResponders) {
			// That is also the answer during an election, and only the stream's absence is worth no wait.
			if _, err := s.js.Stream(ctx, stream); err != nil {
				return err
			}
		}
		return err
	})
	if errors.Is(err, ErrFull) {
		return 0, errCannotProbe
	}
	return last, err
}

var (
	anySubject   = strings.NewReplacer("*", "any", ">", "any")
	neverReached = strconv.FormatInt(math.MaxInt64, 10)
)

// probe sends, once, a write that expects a sequence number that is never reached. The leader stores nothing, and
// answers with the number that would have been right.
func (s *Store) probe(ctx context.Context, subject string, expectation nats.Header) (last uint64, err error) {
	var a answer
	err = s.try(ctx, func(ctx context.Context) (err error) {
		a, err = s.ask(ctx, &nats.Msg{Subject: subject, Header: expectation})
		return err
	})
	switch {
	case errors.Is(err, ErrConflict):
		return a.actualLast(), nil
	case err == nil:
		return 0, errors.New("NATS stored a message whose condition does not hold")
	}
	return 0, err
}

func (s *Store) getFromLeader(ctx context.Context, stream string, request getRequest) (m message, err error) {
	var answer struct {
		Error   *jetstream.APIError `json:"error"`
		Message struct {
			Subject string `json:"subject"`
			Seq     uint64 `json:"seq"`
			Header  []byte `json:"hdrs"`
			Data    []byte `json:"data"`
		} `json:"message"`
	}
	body, _ := json.Marshal(request)
	err = s.retry(ctx, func(ctx context.Context) error {
		answer.Error = nil
		reply, err := s.conn.RequestWithContext(ctx, "$JS.API.STREAM.MSG.GET."+stream, body)
		if err != nil {
			return err
		}
		if err := json.Unmarshal(reply.Data, &answer); err != nil || answer.Error == nil {
			return err
		}
		return answer.Error
	})
	m = message{seq: answer.Message.Seq, subject: answer.Message.Subject, data: answer.Message.Data}
	if err == nil && len(answer.Message.Header) > 0 {
		m.header, err = nats.DecodeHeadersMsg(answer.Message.Header)
	}
	return m, err
}
