package dispatch

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/delivery"
)

// A Request is what one attempt sends.
type Request struct {
	delivery.Message
	// Subject is where a NATS sink publishes it.
	Subject string
	// Tenant is that of the events as they were accepted, if all have the same.
	Tenant string
}

// addTenant notes the tenant of an event that is about to be added. A request of several tenants' events has none.
func (r *Request) addTenant(name string) {
	if len(r.Events) > 0 && name != r.Tenant {
		name = ""
	}
	r.Tenant = name
}

// addOrigin gives a message the highest hop count of its events, and the trace context of the first.
func addOrigin(m *delivery.Message, item store.Item) {
	var via store.Via
	if item.Via != nil {
		via = *item.Via
	}
	m.Hops = max(m.Hops, via.Hops+1)
	if len(m.Events) > 0 {
		return
	}
	m.TraceParent, m.TraceState = via.TraceParent, via.TraceState
	if m.TraceParent != "" {
		return
	}
	if parent, ok := item.Event.Attribute("traceparent"); ok {
		state, _ := item.Event.Attribute("tracestate")
		m.TraceParent, m.TraceState = validTrace(parent.Value, state.Value)
	}
}

// messageID follows from the subscription, the events' positions and times of acceptance, and their replay. A redrive
// has a new position.
func messageID(subscription store.ID, members []byte) string {
	sum := sha256.Sum256(codec.Fixed(members, uint64(subscription)))
	return "msg_" + hex.EncodeToString(sum[:14])
}
