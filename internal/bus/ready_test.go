package bus

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

func TestAReplicaIsNotReadyWhileWritesToALogTimeOut(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for a write to be given up")
	}
	server := newNATSServer(t)
	r := newRig(t, func(r *rig) {
		r.store = store.Config{URL: server.ClientURL(), MaxBytes: 1 << 30, Logger: r.config.Logger}
	})
	r.subscribe("all")
	check(t, r.Ready())

	// The log's writes go to a subscriber that never answers, while the leases are renewed.
	conn := must(nats.Connect(server.ClientURL()))(t)
	defer conn.Close()
	must(conn.Subscribe("silence", func(*nats.Msg) {}))(t)
	check(t, conn.Flush())
	subject := "eventbus.log." + r.registry.bus(resource.DefaultBus).UID.String()
	check(t, server.GlobalAccount().AddMapping(subject, "silence"))

	_, err := r.Publish(r.ctx, resource.DefaultBus, []event.Event{r.event("refused", "")}, Origin{})
	refused(t, err, ErrUnavailable)
	if err := r.Ready(); err == nil || !strings.Contains(err.Error(), `the log of the bus "default"`) {
		t.Fatalf("readiness says %v", err)
	}

	server.GlobalAccount().RemoveMapping(subject)
	r.await("readiness to return without a request", func() bool { return r.Ready() == nil })
	ids := idsOf(r.publish(r.event("accepted", "")))
	r.settled("all")
	equalIDs(t, "delivered", r.sink.accepted("all"), ids)
}
