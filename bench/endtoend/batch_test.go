//go:build linux

package endtoend

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"testing"
)

// A sorter divides a batch into those that go to each account's sink.
type sorter func(batch []byte) (byAccount map[string][]byte, err error)

// splitByAccount is the least that routes a batch: it finds where each event ends, and searches it for the account.
func splitByAccount(batch []byte) (map[string][]byte, error) {
	var events []json.RawMessage
	if err := json.Unmarshal(batch, &events); err != nil {
		return nil, err
	}
	parts := map[string][]byte{}
	for _, event := range events {
		account := string(accountIn(event))
		part := parts[account]
		if part == nil {
			part = append(make([]byte, 0, len(batch)), '[')
		}
		parts[account] = append(append(part, event...), ',')
	}
	for _, part := range parts {
		part[len(part)-1] = ']'
	}
	return parts, nil
}

// keepWhole reads no further than the first account, and so is right only if a batch has no other.
func keepWhole(batch []byte) (map[string][]byte, error) {
	return map[string][]byte{string(accountIn(batch)): batch}, nil
}

// batchRelay is relay with batches on both sides.
func batchRelay(sinks []string, sort sorter) http.HandlerFunc {
	routes := routesTo(sinks)
	forward := func(r *http.Request) error {
		batch := make([]byte, r.ContentLength)
		if _, err := io.ReadFull(r.Body, batch); err != nil {
			return err
		}
		parts, err := sort(batch)
		if err != nil {
			return err
		}
		for account, part := range parts {
			if err := post(routes[account], batchType, part); err != nil {
				return err
			}
		}
		return nil
	}
	return func(w http.ResponseWriter, r *http.Request) {
		if err := forward(r); err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		w.WriteHeader(http.StatusAccepted)
	}
}

// BenchmarkBatchMode has batches of 100 on both sides. All events of a request are for one of 1,000 subscriptions, so
// that it can also be compared with a pipe, which passes each request on unread.
func BenchmarkBatchMode(b *testing.B) {
	w := orders(1000)
	filters := w.settings
	w.name, w.run = "batches", batchSize
	w.settings = func(n int) string { return filters(n) + `,"protocolsettings":{"mode":"batch"}` }
	baseline := func(kind string) *contender {
		return inBatches(start(b, kind, w, child(kind, theSink.url(0), strconv.Itoa(w.subscriptions))))
	}
	bus, relay, pipe := inBatches(startBus(b, "bus", w, syncing)), baseline("batchrelay"), baseline("pipe")
	race(b, bus, relay, pipe)
	report(b, bus.rate()/relay.rate(), "x-relay")
	report(b, bus.rate()/pipe.rate(), "x-pipe")
}
