//go:build linux

package endtoend

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/resource"
	api "github.com/eventbus/eventbus/pkg/client"
)

// An incident is a bus in this process that syncs every write, with a log of 1 KiB events.
type incident struct {
	*apptest.Bus
	b      *testing.B
	client *api.Client
}

func newIncident(b *testing.B, events int) *incident {
	i := &incident{b: b, Bus: apptest.Start(b, func(c *app.Config) { c.Store.SyncInterval = false })}
	var err error
	i.client, err = api.New(api.Config{URL: i.URL})
	check(b, err)
	b.Cleanup(i.client.Close)
	batch := make([]string, 1000)
	for n := range events {
		batch[n%len(batch)] = fmt.Sprintf(`{"id":"%d","source":"/shop","type":"order.paid","data":{"note":"%s","email":"u%[1]d@example.com"}}`, n, strings.Repeat("x", 900))
		if (n+1)%len(batch) == 0 {
			i.Publish(batch...)
		}
	}
	return i
}

func perSecond(count int, work func()) float64 {
	began := time.Now()
	work()
	return float64(count) / time.Since(began).Seconds()
}

// BenchmarkSearch looks for one event of a log that is far larger than the cache, by a filter on its data and by its id.
func BenchmarkSearch(b *testing.B) {
	const events = 300_000
	i := newIncident(b, events)
	rate := func(q api.EventQuery) float64 {
		return perSecond(events, func() {
			found, err := api.Collect(i.client.Events(b.Context(), api.DefaultBus, q), 0)
			if err != nil || len(found) != 1 {
				b.Fatalf("found %d events: %v", len(found), err)
			}
		})
	}
	var byID, byFilter, ratios []float64
	for round := range *rounds {
		byID, byFilter = append(byID, rate(api.EventQuery{ID: "3"})), append(byFilter, rate(api.EventQuery{Filter: `{"sql": "data.email = 'u3@example.com'"}`}))
		ratios = append(ratios, byFilter[round]/byID[round])
	}
	report(b, median(byID), "by-id/s")
	report(b, median(byFilter), "by-filter/s")
	report(b, median(ratios), "ratio")
}

// BenchmarkDeadLetters sets the removal of some dead letters against that of all, and a replay that removes dead letters
// against one that finds none.
func BenchmarkDeadLetters(b *testing.B) {
	const events = 20_000
	i, ctx := newIncident(b, events), b.Context()
	var healthy atomic.Bool
	sink := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if n, _ := strconv.Atoi(r.Header.Get("Ce-Id")); !healthy.Load() {
			w.WriteHeader([]int{http.StatusBadRequest, http.StatusUnprocessableEntity}[n%2])
		}
	}))
	defer sink.Close()
	replay := func() {
		_, err := i.client.Replay(ctx, "s", api.ReplayRange{From: "earliest"})
		check(b, err)
		apptest.Eventually(b, "the replay", func() bool {
			s := i.Status("s")
			return s.Replay.State == resource.ReplayDone && (s.DeadLetters == 0 || !healthy.Load())
		})
	}
	remove := func(count int, q api.DeadLetterQuery) float64 {
		healthy.Store(false)
		replay()
		return perSecond(count, func() {
			if deleted, err := i.client.DeleteDeadLettersWhere(ctx, "s", q); err != nil || deleted != count {
				b.Fatalf("deleted %d: %v", deleted, err)
			}
		})
	}
	i.Subscribe("name: s\nprotocolsettings: {mode: binary}\nsink: " + sink.URL)
	var all, scattered, clearing, plain []float64
	for range *rounds {
		scattered = append(scattered, remove(events/2, api.DeadLetterQuery{Status: http.StatusBadRequest}))
		all = append(all, remove(events, api.DeadLetterQuery{}))
		replay()
		healthy.Store(true)
		clearing, plain = append(clearing, perSecond(events, replay)), append(plain, perSecond(events, replay))
	}
	report(b, median(all), "delete-all/s")
	report(b, median(scattered), "delete-scattered/s")
	report(b, median(plain), "replay/s")
	report(b, median(clearing), "replay-clearing/s")
}
