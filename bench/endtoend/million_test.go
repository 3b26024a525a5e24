//go:build linux

package endtoend

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/internal/timetext"
	"github.com/eventbus/eventbus/pkg/subscription"
)

var million = flag.Int("million", 1_000_000, "subscriptions in the benchmarks Million, at most a million")

// BenchmarkMillionIdle is BenchmarkIdle for a million subscriptions.
func BenchmarkMillionIdle(b *testing.B) { idle(b, restored(b, orders(*million))) }

// BenchmarkMillionCPU is BenchmarkCPU for a million subscriptions. Its turns should add up to some minutes.
func BenchmarkMillionCPU(b *testing.B) {
	w := restored(b, orders(*million))
	few, many := busWith(b, 10), singly(startBus(b, "million", w, syncing))
	race(b, few, many)
	// A median would leave the collections out, since most turns have none.
	mean := func(values []float64) (mean float64) {
		for _, v := range values {
			mean += v / float64(len(values))
		}
		return mean
	}
	report(b, mean(many.cpus)/mean(few.cpus), "x-cpu")
	report(b, many.megabytes(peakResident), "million-peak-MB")
}

// restored makes the data directory that seededDir copies. It writes the records as a restore does, which is many times
// quicker than a request for each. The journal says that each subscription has had deliveries, as on a bus that is in use.
func restored(tb testing.TB, w workload) workload {
	w.name += "-restored"
	seed := filepath.Join(scratch, fmt.Sprint(w.name, w.subscriptions))
	if _, err := os.Stat(seed); errors.Is(err, os.ErrNotExist) {
		writeStore(tb, seed, w)
	}
	return w
}

func writeStore(tb testing.TB, dir string, w workload) {
	ctx, start := tb.Context(), resource.At(1, 0)
	// The catalog may take a twentieth of the budget.
	r, err := store.OpenRestore(ctx, store.Config{DataDir: dir, MaxBytes: 20 << 30}, store.Budgets{})
	check(tb, err)
	defer func() { check(tb, r.Close()) }()
	check(tb, r.Begin(ctx, store.Volume{}, store.Volume{}, store.Volume{}))
	var revision uint64
	put := func(key string, value []byte) {
		revision++
		check(tb, r.PutRecord(ctx, store.Message{Seq: revision, Key: key, Data: value}))
	}

	bus := catalog.Bus{Name: resource.DefaultBus}
	bus.Format, bus.UID = store.Format1, store.NewID()
	bus.Settings = resource.BusSettings{Retention: timetext.Duration(24 * time.Hour), MaxBytes: 8 << 30, Shards: 1}
	check(tb, r.MakeLog(ctx, store.RestoredLog{Bus: bus.UID, First: 1, MaxBytes: eventlog.Capacity(bus.Settings.MaxBytes)}))
	put(bus.Encode())

	shard, journal := store.ShardID{Bus: bus.UID}, backlog.AppendMarks(nil, backlog.Marks{Next: start})
	for n := range w.subscriptions {
		spec, err := subscription.Parse(w.subscription(n))
		check(tb, err)
		spec.ID, spec.Bus = spec.Name, bus.Name
		record := catalog.SubscriptionRecord{Format: store.Format1, UID: store.NewID(), Shard: shard, Spec: codec.JSON(spec), Start: start, From: start}
		put(store.SubscriptionKeys+spec.ID, codec.JSON(record))
		journal = backlog.AppendLane(journal, uint64(record.UID), &backlog.Progress{Matched: 100, Delivered: 100}, nil)
	}
	check(tb, r.PutJournal(ctx, shard, journal, false))
	check(tb, r.Finish(ctx, revision))
}
