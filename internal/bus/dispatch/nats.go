package dispatch

import (
	"errors"

	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// newNATSSink returns the sink of a subscription that has compiled.
func (d *Dispatcher) newNATSSink(*catalog.Subscription, subscription.Subscription, *subscription.Compiled) (Sink, error) {
	return nil, errors.New("NATS sinks are not available")
}
