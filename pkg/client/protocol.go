package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/cloudevents/sdk-go/v2/binding"
	"github.com/cloudevents/sdk-go/v2/protocol"

	"github.com/eventbus/eventbus/pkg/event"
)

// ProtocolOptions say where a Protocol sends to and receives from.
type ProtocolOptions struct {
	Bus          string         // for sending; "" means DefaultBus
	Subscription string         // a pull subscription, for receiving
	Consume      ConsumeOptions // for receiving; it takes no Limit
}

// A Protocol is what cloudevents.NewClient, of the CloudEvents SDK for Go, takes to send to a bus and to receive from
// one. Its methods are for the SDK to call.
//
// StartReceiver runs [Client.Consume], so leases, stops and errors are as described there. A receiver that returns nil
// or an ACK acknowledges its event. A NACK or any other error releases it, and [Reject] and [RetryAfter] work as they
// do for a [Handler]. An event that the SDK cannot represent is rejected.
type Protocol struct {
	client   *Client
	options  ProtocolOptions
	messages chan *sdkMessage
}

var _ interface {
	protocol.Sender
	protocol.Receiver
	protocol.Opener
} = (*Protocol)(nil)

// Protocol returns the client as a protocol of the CloudEvents SDK.
func (c *Client) Protocol(o ProtocolOptions) *Protocol {
	return &Protocol{client: c, options: o, messages: make(chan *sdkMessage)}
}

// Send publishes an event. A refusal is a NACK, which wraps the *Problem.
func (p *Protocol) Send(ctx context.Context, m binding.Message, transformers ...binding.Transformer) (err error) {
	defer func() { err = cmp.Or(err, m.Finish(err)) }()
	sdkEvent, err := binding.ToEvent(ctx, m, transformers...)
	if err != nil {
		return err
	}
	e, err := event.FromSDK(*sdkEvent)
	if err != nil {
		return err
	}
	_, err = p.client.Publish(ctx, cmp.Or(p.options.Bus, DefaultBus), e)
	if _, refused := errors.AsType[*Problem](err); refused {
		return protocol.NewReceipt(false, "%w", err)
	}
	return err
}

// OpenInbound consumes the subscription until ctx ends, and hands its events to Receive.
func (p *Protocol) OpenInbound(ctx context.Context) error {
	switch {
	case p.options.Subscription == "":
		return errors.New("there is nothing to receive from; name a pull subscription in ProtocolOptions.Subscription")
	case p.options.Consume.Limit != 0:
		return errors.New("the SDK's receiver takes no Limit; end its context to stop it")
	}
	return p.client.Consume(ctx, p.options.Subscription, p.options.Consume, func(handling context.Context, m Message) error {
		e, err := m.Event.ToSDK()
		if err != nil {
			return Reject(err)
		}
		message := &sdkMessage{EventMessage: (*binding.EventMessage)(&e), ctx: handling, result: make(chan error, 1)}
		select {
		case p.messages <- message:
		case <-handling.Done():
			return context.Cause(handling)
		case <-ctx.Done():
			return RetryAfter(0, errors.New("the worker stopped before its receiver got the event"))
		}
		switch result := <-message.result; {
		case protocol.IsACK(result):
			return nil
		case result.Error() == "":
			return fmt.Errorf("the receiver answered with a NACK%w", result)
		default:
			return result
		}
	})
}

// Receive waits for an event, and returns io.EOF once ctx has ended. The message's Finish settles it.
func (p *Protocol) Receive(ctx context.Context) (binding.Message, error) {
	select {
	case m := <-p.messages:
		return m, nil
	case <-ctx.Done():
		return nil, io.EOF
	}
}

// An sdkMessage gives the SDK's receiver a handler's context, and takes its result back.
type sdkMessage struct {
	*binding.EventMessage
	ctx    context.Context
	result chan error
}

func (m *sdkMessage) Context() context.Context { return m.ctx }

func (m *sdkMessage) GetWrappedMessage() binding.Message { return m.EventMessage }

// Finish passes on the first result, and ignores any other.
func (m *sdkMessage) Finish(result error) error {
	select {
	case m.result <- result:
	default:
	}
	return nil
}
