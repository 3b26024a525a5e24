package natssink

import (
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/eventbus/eventbus/internal/percent"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/event"
)

// maxTraceHeader is the length that W3C Trace Context asks to be passed on.
const maxTraceHeader = 512

// encode follows the CloudEvents NATS binding. That takes header names in any case, but NATS's clients do not, so
// each is spelled as its readers look it up.
func encode(subject string, m delivery.Message, mode delivery.Mode) *nats.Msg {
	message := nats.NewMsg(subject)
	header, ev := message.Header, m.Events[0]
	if mode == delivery.Binary {
		setAttributes(header, ev)
		message.Data = []byte(ev.BinaryBody())
	} else {
		header.Set("Content-Type", "application/cloudevents+json; charset=utf-8")
		message.Data = ev.AppendJSON(nil)
	}
	header.Set(nats.MsgIdHdr, m.ID)
	header.Set(delivery.AttemptHeader, strconv.Itoa(m.Attempt))
	header.Set(delivery.HopsHeader, strconv.Itoa(m.Hops))
	if fitsTraceHeader(m.TraceParent) {
		header.Set("traceparent", m.TraceParent)
		if fitsTraceHeader(m.TraceState) {
			header.Set("tracestate", m.TraceState)
		}
	}
	return message
}

// setAttributes differs from the HTTP binding only in that datacontenttype is an attribute like the others. So no
// Content-Type can make a receiver take the data for a whole event.
func setAttributes(header nats.Header, ev event.Event) {
	for name, value := range ev.BinaryHeaders() {
		if name == "Content-Type" {
			name, value = "ce-datacontenttype", percent.Header(value)
		}
		header.Set(strings.ToLower(name), value)
	}
}

func fitsTraceHeader(value string) bool {
	return value != "" && len(value) <= maxTraceHeader && !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
}
