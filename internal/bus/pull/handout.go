package pull

import (
	"fmt"
	"time"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
)

// encodeHandout is for the way between replicas. JSON would rewrite the white space in the events' data.
func encodeHandout(h Handout) []byte {
	// This is more than the other fields of a message take.
	const overhead = 48
	size := overhead
	for _, m := range h.Messages {
		size += len(m.Event) + overhead
	}
	data := codec.Uints(make([]byte, 0, size), uint64(h.Lease), uint64(len(h.Messages)))
	for _, m := range h.Messages {
		data = codec.Uints(data, uint64(m.Position), uint64(m.Attempt))
		data = codec.Text(codec.Text(data, m.Receipt[:]), m.Event)
	}
	return data
}

// decodeHandout returns events that point into data.
func decodeHandout(data []byte) (Handout, error) {
	r := codec.NewReader(data)
	h := Handout{Lease: time.Duration(r.Uint())}
	for range r.AtMost(resource.MaxMessages) {
		m := Message{Position: resource.Position(r.Uint()), Attempt: int(r.Uint())}
		if copy(m.Receipt[:], r.Bytes()) != len(m.Receipt) {
			r.Fail()
		}
		m.Event = r.Bytes()
		h.Messages = append(h.Messages, m)
	}
	if r.Err() != nil {
		return Handout{}, fmt.Errorf("another replica's answer to a worker cannot be read: %w", r.Err())
	}
	return h, nil
}
