package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/timetext"
	"github.com/eventbus/eventbus/pkg/event"
)

// A Message is an event of a pull subscription, leased to the one who received it.
type Message struct {
	// Receipt settles or extends this lease, and no later one of the same event.
	Receipt  string
	Position Position
	Attempt  int // from 1
	Event    event.Event
}

// ReceiveOptions shape a call of Receive. The zero value asks for one message, and does not wait.
type ReceiveOptions struct {
	Max   int           // messages, up to 1,000
	Wait  time.Duration // for the first message, up to 2 minutes
	Lease time.Duration // 0 means the subscription's delivery.timeout
	Ack   []string      // receipts to acknowledge first, which saves a call of Ack
}

// Received is the answer to Receive.
type Received struct {
	Messages []Message
	Lease    time.Duration   // the length of their leases; 0 if there are none
	Failed   []FailedReceipt // those of ReceiveOptions.Ack that changed nothing
}

// Receive leases messages of a pull subscription. It returns as soon as there is one, or with none after the wait.
// Each comes again unless Ack or Reject settles it before its lease runs out.
func (c *Client) Receive(ctx context.Context, id string, o ReceiveOptions) (Received, error) {
	r := repeatablePost(route("subscriptions", id, "receive"), struct {
		Max   int               `json:"max,omitzero"`
		Wait  timetext.Duration `json:"wait,omitzero"`
		Lease timetext.Duration `json:"lease,omitzero"`
		Ack   []string          `json:"ack,omitempty"`
	}{o.Max, timetext.Duration(o.Wait), timetext.Duration(o.Lease), o.Ack})
	r.via = c.polling
	body, _, err := c.exchange(ctx, r)
	if err != nil {
		return Received{}, err
	}
	received, err := readReceived(unsafe.String(unsafe.SliceData(body), len(body))) // Nothing else has these bytes.
	if err != nil {
		return Received{}, c.notABus(err)
	}
	return received, nil
}

// readReceived is on every worker's hot path. It only skips over what surrounds the events, and leaves checking them
// to their parser.
func readReceived(body string) (received Received, err error) {
	var messages string
	for key, value := range jsonscan.Members(body) {
		switch key {
		case "messages":
			messages = value
		case "lease":
			err = (*timetext.Duration)(&received.Lease).UnmarshalText([]byte(gjson.Parse(value).Str))
		case "failed":
			err = json.Unmarshal([]byte(value), &received.Failed)
		}
		if err != nil {
			return Received{}, err
		}
	}
	if !strings.HasPrefix(messages, "[") {
		return Received{}, errors.New("it gives no list of messages")
	}
	var reader messageReader
	for text := range jsonscan.Elements(messages) {
		m, err := reader.read(text)
		if err != nil {
			return Received{}, fmt.Errorf("message %d: %w", len(received.Messages), err)
		}
		received.Messages = append(received.Messages, m)
	}
	if len(received.Messages) > 0 && received.Lease == 0 {
		return Received{}, errors.New("it gives messages without a lease")
	}
	return received, nil
}

// A messageReader keeps one buffer for the events of an answer, since their parser takes bytes.
type messageReader struct{ event []byte }

func (r *messageReader) read(text string) (m Message, err error) {
	r.event = r.event[:0]
	for key, value := range jsonscan.Members(text) {
		switch key {
		case "receipt":
			m.Receipt = strings.Clone(gjson.Parse(value).Str) // It must not keep the whole answer in memory.
		case "position":
			m.Position, err = ParsePosition(gjson.Parse(value).Str)
		case "attempt":
			m.Attempt, err = strconv.Atoi(value)
		case "event":
			r.event = append(r.event[:0], value...)
		}
		if err != nil {
			return Message{}, err
		}
	}
	if m.Receipt == "" {
		return Message{}, errors.New("it has no receipt")
	}
	m.Event, err = event.Parse(r.event)
	return m, err
}

// A leaseChange is the body of a request about leases.
type leaseChange struct {
	Receipts []string           `json:"receipts"`
	Delay    *timetext.Duration `json:"delay,omitzero"`
	Reason   string             `json:"reason,omitzero"`
	Lease    timetext.Duration  `json:"lease,omitzero"`
}

func (c *Client) changeLeases(ctx context.Context, id, verb string, change leaseChange) (Settlement, error) {
	if len(change.Receipts) == 0 {
		return Settlement{}, nil
	}
	return call[Settlement](ctx, c, repeatablePost(route("subscriptions", id, verb), change))
}

// Ack settles up to 1,000 messages as delivered. A receipt that changes nothing is no error: as with Release, Reject
// and Extend, it is listed in the answer's Failed. So is one that an earlier try, which got a 503, has settled.
func (c *Client) Ack(ctx context.Context, id string, receipts []string) (Settlement, error) {
	return c.changeLeases(ctx, id, "ack", leaseChange{Receipts: receipts})
}

// ReleaseOptions shape a call of Release.
type ReleaseOptions struct {
	Delay  *time.Duration // until the messages come again, up to 24 hours; nil means the subscription's backoff
	Reason string         // shown in the subscription's status and attempts
}

// Release settles up to 1,000 messages as failed attempts. They come again, as far as the subscription's retry allows.
func (c *Client) Release(ctx context.Context, id string, receipts []string, o ReleaseOptions) (Settlement, error) {
	return c.changeLeases(ctx, id, "release", leaseChange{Receipts: receipts, Delay: (*timetext.Duration)(o.Delay), Reason: o.Reason})
}

// Reject makes dead letters of up to 1,000 messages.
func (c *Client) Reject(ctx context.Context, id string, receipts []string, reason string) (Settlement, error) {
	return c.changeLeases(ctx, id, "reject", leaseChange{Receipts: receipts, Reason: reason})
}

// Extend lets up to 1,000 leases run that long from now. A lease of 0 means the subscription's delivery.timeout.
func (c *Client) Extend(ctx context.Context, id string, receipts []string, lease time.Duration) (Settlement, error) {
	return c.changeLeases(ctx, id, "extend", leaseChange{Receipts: receipts, Lease: timetext.Duration(lease)})
}
