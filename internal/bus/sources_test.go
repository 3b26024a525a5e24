package bus

import (
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/event"
)

// A rig's policy for NATS servers is that of a bus which others can reach, so it refuses loopback.
func TestANATSSourceIsUnderTheAddressPolicy(t *testing.T) {
	r := newRig(t)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	defer listener.Close()
	_, _, err := r.PutSource(r.ctx, "orders", resource.SourceSettings{
		Kind: resource.SourceNATS, Bus: resource.DefaultBus, URL: "nats://" + listener.Addr().String(), Stream: "ORDERS",
	})
	if input, ok := errors.AsType[*event.InputError](err); !ok || input.Pointer != "/url" || !strings.Contains(input.Detail, "--allow-sink") {
		t.Errorf("got %v, want a refusal of the URL", err)
	}
}
