package intake

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/limitlog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/natssource"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

// Each message is an array to split, and has come its own way. The bus rejects the element 0, fails at 9, and takes four events at once at most.
func TestStoringMessages(t *testing.T) {
	for _, c := range []struct {
		name, messages, writes string
		done                   int
		refused                string
	}{
		{"neighbours share a write", "[1] [2,3] [] [4]", "1234", 4, ""},
		{"a rejected event takes only its message along", "[1] [2,0] [3]", "1 3", 3, "2"},
		{"all are rejected", "[0] [0] [0]", "", 3, "321"},
		{"too much at once", "[1,2] [3,4] [5] [6]", "1234 56", 4, ""},
		{"nothing counts beyond a failure", "[1] [0] [9] [0]", "1", 2, "2"},
	} {
		var writes []string
		i := New(Config{MaxHops: 8, Logger: limitlog.New(slog.New(slog.DiscardHandler)),
			Publish: func(_ context.Context, _ string, items []store.Item) ([]resource.Receipt, error) {
				var data []string
				for _, item := range items {
					data = append(data, item.Event.Data().Bytes)
				}
				switch bad := slices.Index(data, "0"); {
				case len(data) == 0:
					return nil, nil
				case len(data) > 4:
					return nil, refusal.ErrOverloaded
				case data[0] == "9":
					return nil, refusal.ErrUnavailable
				case bad >= 0:
					return nil, &refusal.BadEvent{Index: bad, Count: len(items), Problem: &event.InputError{Pointer: "/data", Detail: "rejected"}}
				}
				writes = append(writes, strings.Join(data, ""))
				return make([]resource.Receipt, len(items)), nil
			}})
		record := &catalog.Source{Name: "orders"}
		record.Settings = resource.SourceSettings{Kind: resource.SourceNATS, URL: "nats://nats.test", Stream: "ORDERS", Split: "$.data"}
		i.SourceChanged(nil, record)
		var batch []natssource.Message
		for n, body := range strings.Fields(c.messages) {
			batch = append(batch, natssource.Message{Sequence: uint64(n + 1), Data: []byte(body), Header: http.Header{"Eventbus-Hops": {strconv.Itoa(n)}}})
		}
		done, err := i.known("orders").storeMessages(t.Context(), batch)
		refused := ""
		for _, r := range i.Status("orders").Refusals {
			refused += r.Delivery
			if r.Detail != "/data: rejected" {
				t.Errorf("%s: the reason is %q", c.name, r.Detail)
			}
		}
		if strings.Join(writes, " ") != c.writes || done != c.done || refused != c.refused || (err == nil) != (done == len(batch)) {
			t.Errorf("%s: wrote %v, refused %q, and was done with %d: %v", c.name, writes, refused, done, err)
		}
	}
}
