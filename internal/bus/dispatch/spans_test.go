package dispatch

import (
	"fmt"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/event"
)

func TestOnlyWellFormedTraceExtensionsBecomeHeaders(t *testing.T) {
	const parent = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01"
	type context struct{ parent, state string }
	for given, want := range map[context]context{
		{parent, "shop=1,cart=2"}:        {parent, "shop=1,cart=2"},
		{parent, "no equals sign"}:       {parent, ""},
		{parent, "shop=1,shop=2"}:        {parent, ""},
		{parent, "shop=é"}:               {parent, ""},
		{"nonsense", "shop=1"}:           {},
		{"", "shop=1"}:                   {},
		{strings.ToUpper(parent), "a=1"}: {},
		{"ff" + parent[2:], ""}:          {},
		{parent + "-more", ""}:           {},
		{strings.ReplaceAll(parent, "0123456789abcdef", "0000000000000000"), ""}: {},
	} {
		ev, err := event.Parse(fmt.Appendf(nil, `{"id":"1","source":"/","type":"t","traceparent":%q,"tracestate":%q}`, given.parent, given.state))
		if err != nil {
			t.Fatal(err)
		}
		var m delivery.Message
		addOrigin(&m, store.Item{Event: ev})
		if got := (context{m.TraceParent, m.TraceState}); got != want {
			t.Errorf("%q gave %q", given, got)
		}
	}
}
