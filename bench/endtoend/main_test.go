//go:build linux

package endtoend

import (
	"flag"
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"slices"
	"testing"
	"time"
)

var (
	window      = flag.Duration("window", 2*time.Second, "about how long a subject's turn lasts")
	rounds      = flag.Int("rounds", 3, "turns for each subject")
	profiles    = flag.String("profiles", "", "a folder for a CPU and a heap profile of each turn of the bus")
	backlogSize = flag.Int("backlog", 1_000_000, "events in BenchmarkBacklog's backlog")
	plotFile    = flag.String("plot", "", "the SVG file that BenchmarkSubscriptions draws")
	soakTime    = flag.Duration("soak", 0, "how long BenchmarkSoak runs; it is skipped without this")
	soakRate    = flag.Int("soakrate", 1000, "events a second in BenchmarkSoak")
	earlier     = flag.String("earlier", "", "the binary that BenchmarkEarlier compares with; it is skipped without this")
)

// patience is how long anything may make no progress before the benchmark fails.
const patience = time.Minute

// scratch holds what the benchmarks of one process share: seeded data directories and the binary.
var scratch string

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) != "" {
		runChild(os.Args[1:])
	}
	var err error
	if scratch, err = os.MkdirTemp("", "eventbus-bench"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(scratch)
	debug.SetGCPercent(400) // the producers and the sink should take as little as they can from the subject
	m.Run()
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// report adds a figure to the result line, and removes the meaningless time per iteration.
func report(b *testing.B, value float64, unit string) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(value, unit)
}

// quantile interpolates between the two nearest values.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	rank, part := math.Modf(q * float64(len(sorted)-1))
	below, above := sorted[int(rank)], sorted[min(int(rank)+1, len(sorted)-1)]
	return below + part*(above-below)
}

func median(values []float64) float64 { return quantile(values, 0.5) }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }
