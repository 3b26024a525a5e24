package natssource

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/eventbus/eventbus/internal/natsconn"
	"github.com/eventbus/eventbus/pkg/event"
)

// maxMessage has room for the largest event with its data in base64.
const maxMessage = 2 * event.MaxSize

// A Message is one message of a stream.
type Message struct {
	// ID is made of the stream's name, Sequence and Time. So it is the same at each delivery, and differs from that of
	// the message with the same Sequence in a stream that was made anew.
	ID       string
	Sequence uint64
	// Time is when the stream stored the message.
	Time    time.Time
	Subject string
	// Header has canonical names, since the CloudEvents binding takes them in any case.
	Header http.Header
	Data   []byte
	// Unreadable, unless it is nil, says why the message has come without its headers and data.
	Unreadable *event.InputError
}

// A delivered is a message as the consumer gave it.
type delivered struct {
	*nats.Msg
	*nats.MsgMetadata
}

func (s *session) message(d delivered) Message {
	m := Message{
		ID:       fmt.Sprintf("%s-%d-%d", s.target.Stream, d.Sequence.Stream, d.Timestamp.UnixNano()),
		Sequence: d.Sequence.Stream, Time: d.Timestamp, Subject: d.Subject, Header: http.Header{}, Data: d.Data,
	}
	headers := d.Header
	switch reason := headers.Get(natsconn.UnreadableHeader); {
	case reason == natsconn.TooLarge && len(m.Data) == 0:
		m.Unreadable = &event.InputError{TooLarge: true, Detail: fmt.Sprintf(
			"the message is larger than the limit of %d MiB; have its sender make it smaller", maxMessage>>20)}
	case reason == natsconn.BadHeaders && len(m.Data) == 0:
		m.Unreadable = &event.InputError{Detail: "the message's headers are malformed; have its sender write NATS/1.0 and then lines of Name: value"}
	default:
		// Names that differ only in case are merged, and must be merged alike at each delivery.
		for _, name := range slices.Sorted(maps.Keys(headers)) {
			for _, value := range headers[name] {
				m.Header.Add(name, strings.TrimRight(value, " \t"))
			}
		}
	}
	return m
}
