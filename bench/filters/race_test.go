package filters

import (
	"runtime"
	"slices"
	"testing"
	"time"

	"quamina.net/go/quamina"

	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

// A contender does the work on its i-th input.
type contender struct {
	name string
	work func(i int)
}

// race gives the contenders turns, each of so many inputs, and reports the median
// time of each and its ratio to the first. Turns keep a busy machine from
// favouring one of them.
func race(b *testing.B, turn int, contenders ...contender) {
	times := make([][]float64, len(contenders))
	runtime.GC()
	for b.Loop() {
		for c, contender := range contenders {
			start := time.Now()
			for i := range turn {
				contender.work(i)
			}
			times[c] = append(times[c], float64(time.Since(start))/float64(turn))
		}
	}
	b.ReportMetric(0, "ns/op")
	var medians []float64
	for c, contender := range contenders {
		medians = append(medians, median(times[c]))
		b.ReportMetric(medians[c], contender.name+"-ns")
		if c > 0 {
			b.ReportMetric(medians[c]/medians[0], contender.name+"/"+contenders[0].name)
		}
	}
	for _, contender := range contenders {
		next := 0
		b.ReportMetric(testing.AllocsPerRun(min(turn, 600)-1, func() { contender.work(next); next++ }), contender.name+"-allocs")
	}
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// A matcher takes its i-th event from stored bytes to the rules that match.
type matcher func(i int) []int

func (m matcher) as(name string) contender { return contender{name, func(i int) { m(i) }} }

func newIndex(tb testing.TB, filters [][]byte) *dialects.Index[int] {
	index := dialects.NewIndex[int]()
	for i, text := range filters {
		f, err := dialects.Compile(text)
		if err != nil {
			tb.Fatal(err)
		}
		index.Set(i, f)
	}
	return index
}

func (w workload) matcher(tb testing.TB, index *dialects.Index[int]) matcher {
	var matched []int
	return func(i int) []int {
		e, err := event.FromRecord(w.records[i%len(w.records)])
		if err != nil {
			tb.Fatal(err)
		}
		matched = index.Match(e, matched[:0])
		return matched
	}
}

func (w workload) eventbus(tb testing.TB, language string) matcher {
	return w.matcher(tb, newIndex(tb, w.texts(language)))
}

func newQuamina(tb testing.TB, patterns [][]byte) *quamina.Quamina {
	q, err := quamina.New()
	if err != nil {
		tb.Fatal(err)
	}
	for i, pattern := range patterns {
		if err := q.AddPattern(i, string(pattern)); err != nil {
			tb.Fatal(err)
		}
	}
	return q
}

func (w workload) quamina(tb testing.TB) matcher {
	q := newQuamina(tb, w.texts("quamina"))
	var matched []int
	return func(i int) []int {
		found, err := q.MatchesForEvent(w.json[i%len(w.json)])
		if err != nil {
			tb.Fatal(err)
		}
		matched = matched[:0]
		for _, key := range found {
			matched = append(matched, key.(int))
		}
		return matched
	}
}

// agree fails unless the matchers give the same set for every event, and most
// events match.
func (w workload) agree(tb testing.TB, first matcher, others ...matcher) {
	matches := 0
	for i := range w.records {
		want := slices.Sorted(slices.Values(first(i)))
		matches += len(want)
		for _, other := range others {
			if got := slices.Sorted(slices.Values(other(i))); !slices.Equal(got, want) {
				tb.Fatalf("event %d matches %v and %v", i, want, got)
			}
		}
	}
	if 2*matches < len(w.records) {
		tb.Fatalf("only %d matches among %d events", matches, len(w.records))
	}
}
