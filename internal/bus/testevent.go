package bus

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/internal/tenant"
	"github.com/eventbus/eventbus/pkg/event"
)

const testEvent = `{"specversion":"1.0","id":"test-%s","source":"/eventbus","type":"eventbus.test","time":"%s",` +
	`"datacontenttype":"application/json","data":{"message":"This is a test event."}}`

// SendTest queues an event for one attempt by one subscription, whatever its filter says. No list or tail shows it, but
// its position has a trace. A nil event stands for one of the type eventbus.test.
func (e *Engine) SendTest(ctx context.Context, id string, ev *event.Event) (_ resource.StoredEvent, err error) {
	defer explain(&err)
	s, b, err := e.subscriptionAt(ctx, id, 0)
	if err != nil {
		return resource.StoredEvent{}, err
	}
	if ev != nil {
		ev, err = e.checkTestEvent(ctx, s, *ev)
		if err != nil {
			return resource.StoredEvent{}, err
		}
	} else {
		made, err := event.Parse(fmt.Appendf(nil, testEvent, strings.ToLower(rand.Text()[:20]), time.Now().UTC().Format(time.RFC3339)))
		if err != nil {
			return resource.StoredEvent{}, err
		}
		ev = &made
	}
	if s.Tenant != "" {
		*ev, err = tenant.Claim(*ev, s.Tenant)
		if err != nil {
			return resource.StoredEvent{}, refusal.BadInput("/event/tenant", "the subscription is the tenant %s's, and %v; leave tenant out", s.Tenant, err)
		}
	}
	if problem := e.checkEvent(*ev); problem != nil {
		problem.Pointer = "/event" + problem.Pointer
		return resource.StoredEvent{}, problem
	}
	p, err := e.appendFor(ctx, b, store.Item{Event: *ev, Via: &store.Via{For: s.UID}})
	if err != nil {
		return resource.StoredEvent{}, err
	}
	b.counters.tests.Add(1)
	return stored(p, ev.WithAccepted(time.Now())), nil
}

// checkTestEvent holds a test event that the caller has written to the caller's rights, and gives it the caller's tenant.
func (e *Engine) checkTestEvent(ctx context.Context, s *catalog.Subscription, ev event.Event) (*event.Event, error) {
	caller := access.FromContext(ctx)
	if caller.Tenant() != "" && len(ev.Record()) > maxTenantTest {
		return nil, &event.InputError{Pointer: "/event", TooLarge: true, Detail: fmt.Sprintf("a tenant's test event has at most %d KiB", maxTenantTest>>10)}
	}
	// The error does not matter: a subscription that cannot be decoded does not compile, and sends nothing.
	if spec, _ := s.Decode(); spec.Reply != nil && !caller.SeesAll() {
		if err := e.checkReply(ctx, spec.Reply); err != nil {
			return nil, err
		}
	}
	ev, err := caller.Claim(ev)
	return &ev, err
}
