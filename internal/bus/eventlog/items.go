package eventlog

import (
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

// W3C Trace Context lets longer values be dropped.
const maxTraceHeader = 512

// Items returns what to append for events that came the same way.
func Items(events []event.Event, via store.Via) []store.Item {
	if len(via.TraceParent) > maxTraceHeader {
		via.TraceParent = ""
	}
	if len(via.TraceState) > maxTraceHeader || via.TraceParent == "" {
		via.TraceState = ""
	}
	var shared *store.Via
	if via != (store.Via{}) {
		shared = new(via)
	}
	items := make([]store.Item, len(events))
	for i, e := range events {
		items[i] = store.Item{Event: e, Via: shared}
	}
	return items
}

// CopyFor returns a copy of an item that only one subscription sees, and knows by the position origin.
func CopyFor(item store.Item, subscription store.ID, origin resource.Position) store.Item {
	var via store.Via
	if item.Via != nil {
		via = *item.Via
	}
	via.For, via.Origin = subscription, origin
	return store.Item{Event: item.Event, Via: &via}
}
