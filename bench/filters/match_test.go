package filters

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

func shapes(kinds []string, paths, rules []int) (all []shape) {
	for _, events := range []string{"small", "github"} {
		for _, kind := range kinds {
			for _, p := range paths {
				for _, n := range rules {
					all = append(all, shape{events: events, kind: kind, paths: p, rules: n})
				}
			}
		}
	}
	return all
}

func sharedShapes(kind string, rules int) []shape {
	all := shapes([]string{kind}, []int{5}, []int{rules})
	for i := range all {
		all[i].shared = true
	}
	return all
}

var (
	anchored = []string{"exact", "prefix"}
	floating = []string{"suffix", "substring"}
	allKinds = slices.Concat(anchored, floating)
)

// turn returns how many events make one turn of a race.
func (w workload) turn() int { return max(len(w.records), 600) }

// TestWorkloads holds every language and the peer to the same matches, on few rules.
func TestWorkloads(t *testing.T) {
	for _, s := range append(shapes(allKinds, []int{1, 5}, []int{50}), sharedShapes("prefix", 50)...) {
		t.Run(s.String(), func(t *testing.T) {
			w := s.workload(t)
			w.agree(t, w.quamina(t), w.eventbus(t, "plain"), w.eventbus(t, "sql"), w.eventbus(t, "sql92"), w.eventbus(t, "pattern"), w.eventbus(t, "cel"))
		})
	}
}

// BenchmarkQuamina goes from stored bytes to the match set on both sides.
func BenchmarkQuamina(b *testing.B) {
	for _, s := range slices.Concat(shapes(anchored, []int{1, 5}, []int{10_000, 100_000}), shapes(floating, []int{1, 5}, []int{100}),
		sharedShapes("exact", 10_000), sharedShapes("suffix", 100)) {
		b.Run(s.String(), func(b *testing.B) {
			w := s.workload(b)
			ours, theirs := w.eventbus(b, "plain"), w.quamina(b)
			w.agree(b, ours, theirs)
			race(b, w.turn(), ours.as("eventbus"), theirs.as("quamina"))
		})
	}
}

// BenchmarkLanguages has the same rules in the plain dialects and in each of the others.
func BenchmarkLanguages(b *testing.B) {
	for _, s := range shapes([]string{"exact", "prefix", "suffix"}, []int{1, 5}, []int{100_000}) {
		b.Run(s.String(), func(b *testing.B) {
			w := s.workload(b)
			plain, sql, sql92 := w.eventbus(b, "plain"), w.eventbus(b, "sql"), w.eventbus(b, "sql92")
			pattern, cel := w.eventbus(b, "pattern"), w.eventbus(b, "cel")
			w.agree(b, plain, sql, sql92, pattern, cel)
			race(b, w.turn(), plain.as("plain"), sql.as("sql"), sql92.as("sql92"), pattern.as("pattern"), cel.as("cel"))
		})
	}
}

// BenchmarkScale sets 100,000 rules against 100.
func BenchmarkScale(b *testing.B) {
	for _, s := range shapes(allKinds, []int{1}, []int{100_000}) {
		b.Run(s.String(), func(b *testing.B) {
			few, many := shape{events: s.events, kind: s.kind, paths: s.paths, rules: 100}.workload(b), s.workload(b)
			ofFew, ofMany := few.eventbus(b, "plain"), many.eventbus(b, "plain")
			few.agree(b, ofFew)
			many.agree(b, ofMany)
			race(b, few.turn(), ofFew.as("100"), ofMany.as("100k"))
		})
	}
}

// BenchmarkChurn matches while another goroutine replaces filters as fast as it can.
func BenchmarkChurn(b *testing.B) {
	w := shape{events: "small", kind: "exact", paths: 1, rules: 100_000}.workload(b)
	texts := w.texts("plain")
	index := newIndex(b, texts)
	match := w.matcher(b, index)
	var stop atomic.Bool
	var writer sync.WaitGroup
	replaced, matched := 0, 0
	churned := matcher(func(i int) []int {
		switch matched++; i {
		case 0:
			stop.Store(false)
			writer.Go(func() {
				for ; !stop.Load(); replaced++ {
					f, _ := dialects.Compile(texts[replaced%len(texts)])
					index.Set(replaced%len(texts), f)
				}
			})
		case w.turn() - 1:
			stop.Store(true)
			writer.Wait()
		}
		return match(i)
	})
	w.agree(b, w.eventbus(b, "plain"), churned)
	race(b, w.turn(), match.as("still"), churned.as("churned"))
	b.ReportMetric(float64(replaced)/float64(matched), "replaced/event")
}

// BenchmarkAwkward adds to 100 rules a crowd of filters that match no event, in
// the shapes that an index finds hardest.
func BenchmarkAwkward(b *testing.B) {
	for _, c := range []struct {
		name   string
		count  int
		filter func(i int) string
	}{
		{"shared-type", 100_000, func(i int) string {
			return fmt.Sprintf(`{"exact":{"type":"com.example.order.updated","data.currency":"EUR","data.order":"x%d"}}`, i)
		}},
		{"own-path-each", 100_000, func(i int) string { return fmt.Sprintf(`{"exact":{"data.%s":"x"}}`, name(i)) }},
		{"only-pairs-differ", 100_000, func(i int) string {
			return fmt.Sprintf(`{"exact":{"data.total":"%d.50","data.status":"s%d"}}`, i%316, i/316)
		}},
		{"substrings-that-start-alike", 100_000, func(i int) string {
			return fmt.Sprintf(`{"sql92":"source CONTAINS 'shop/checkout/%d'"}`, i)
		}},
		{"bounds", 100_000, func(i int) string { return fmt.Sprintf(`{"sql":"data.total > %d"}`, 1000+i) }},
		{"not-indexed", 1000, notIndexed},
		{"not-indexed", 100_000, notIndexed},
	} {
		b.Run(fmt.Sprintf("%s/n=%d", c.name, c.count), func(b *testing.B) {
			w := shape{events: "small", kind: "exact", paths: 1, rules: 100}.workload(b)
			filters := w.texts("plain")
			for i := range c.count {
				filters = append(filters, []byte(c.filter(i)))
			}
			alone, crowded := w.eventbus(b, "plain"), w.matcher(b, newIndex(b, filters))
			if c.name == "not-indexed" {
				w.records = w.records[:16]
			}
			w.agree(b, alone, crowded)
			race(b, len(w.records), alone.as("alone"), crowded.as("crowded"))
		})
	}
}

func notIndexed(i int) string { return fmt.Sprintf(`{"sql":"NOT (data.total <= %d)"}`, 1000+i) }

// BenchmarkNotIndexed is the worst shape: filters that must all be tried, against
// trying them without the index's single pass over the data.
func BenchmarkNotIndexed(b *testing.B) {
	for _, events := range []string{"small", "github"} {
		b.Run(events+"/n=1000", func(b *testing.B) {
			w := shape{events: events, kind: "exact", paths: 1, rules: 100}.workload(b)
			w.records = w.records[:60]
			path := map[string]string{"small": "data.order", "github": "data.sender.id"}[events]
			index, filters := dialects.NewIndex[int](), make([]*dialects.Filter, 1000)
			for i := range filters {
				var err error
				if filters[i], err = dialects.Compile(fmt.Appendf(nil, `{"sql":"NOT (%s <= %d)"}`, path, i*1_000_000)); err != nil {
					b.Fatal(err)
				}
				index.Set(i, filters[i])
			}
			var matched []int
			loop := matcher(func(i int) []int {
				e, _ := event.FromRecord(w.records[i])
				matched = matched[:0]
				for key, f := range filters {
					if f.Match(e) {
						matched = append(matched, key)
					}
				}
				return matched
			})
			w.agree(b, w.matcher(b, index), loop)
			race(b, len(w.records), w.matcher(b, index).as("index"), loop.as("loop"))
		})
	}
}
