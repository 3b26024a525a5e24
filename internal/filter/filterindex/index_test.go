package filterindex

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/filter/cesqlparse"
	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/pkg/event"
)

func set(t *testing.T, x *Index[int], key int, source string) *entry[int] {
	t.Helper()
	n, err := cesqlparse.Parse(source)
	if err != nil {
		t.Fatal(err)
	}
	filter := []expr.Node{n}
	x.Set(key, filter, int(expr.Link(filter, 0)))
	return x.entries[key]
}

// tried returns how many filters an event is tested against, and those that match.
func tried(t *testing.T, x *Index[int], data string) (count int, matched []int) {
	t.Helper()
	e, err := event.Parse([]byte(`{"id":"1","source":"/shop","type":"order","data":` + data + `}`))
	if err != nil {
		t.Fatal(err)
	}
	s := new(search[int])
	s.context = expr.Context{Trace: map[*expr.Node]*expr.Step{}}
	s.start(e, &x.paths, workFor(len(e.Record())))
	s.visit(&x.root)
	for n := range s.context.Trace {
		if n.Op == expr.Selector {
			count++
		}
	}
	return count, s.found.Matched
}

func TestFewFiltersAreTried(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector, and runs on one goroutine")
	}
	const filters, most = 5000, 8
	// In a filter, # is its number, and A and B are that number's two halves.
	for filter, data := range map[string]string{
		"type = 'order' AND data.id = 'k#'":                                    `{"id":"k4242"}`,
		"data.region = 'eu' AND data.paid AND data.id = #":                     `{"region":"eu","paid":true,"id":4242.0}`,
		"data.region = 'eu' AND source = '/x' OR data.id IN (#, -1#)":          `{"region":"eu","id":4242}`,
		"data.a = 'aA' AND data.b = 'bB'":                                      `{"a":"a42","b":"b42"}`,
		"data.a IN ('aA', 'x') AND data.b IN ('bB', 'y')":                      `{"a":"a42","b":"b42"}`,
		"(type = 'order' AND data.id = 'k#') OR (type = 'x' AND data.no = #)":  `{"id":"k4242"}`,
		"data.total >= #0 AND data.total < #9":                                 `{"total":42425}`,
		"type = 'order' AND #.5 > data.total AND data.total > #":               `{"total":"4242.25"}`,
		"data.total > -# AND data.id = 'k#'":                                   `{"id":"k4242","total":6}`,
		"data.a = 'aA' AND data.total >= # AND data.total <= #":                `{"a":"a42","total":4242}`,
		"LOWER(data.id) = 'é#'":                                                `{"id":"É4242"}`,
		"UPPER(data.url) LIKE '%/K#/%'":                                        `{"url":"a/k4242/x"}`,
		"EXISTS data.key#":                                                     `{"key4242":{}}`,
		"data.key# = 'x'":                                                      `{"key4242":"x"}`,
		"data.items[*].key# = 'x'":                                             `{"items":[{},{"key4242":"x"}]}`,
		"data.url LIKE 'https://example.com/#/%'":                              `{"url":"https://example.com/4242/x"}`,
		"data.url LIKE '%/#.png'":                                              `{"url":"https://example.com/4242.png"}`,
		"data.url LIKE '%example.com/#/%'":                                     `{"url":"https://example.com/4242/x"}`,
		"data.url LIKE 'https://%/#/%.png'":                                    `{"url":"https://example.com/4242/x.png"}`,
		"data.url LIKE '%/#/" + strings.Repeat("x", 2*maxSubstring) + "%'":     `{"url":"a/4242/` + strings.Repeat("x", 200) + `"}`,
		"'k#' = data.id AND data.total > 5 AND source LIKE '/%' AND EXISTS id": `{"id":"k4242","total":6}`,
	} {
		var x Index[int]
		for i := range filters {
			set(t, &x, i, strings.NewReplacer("#", fmt.Sprint(i), "aA", fmt.Sprint("a", i/100), "bB", fmt.Sprint("b", i%100)).Replace(filter))
		}
		if count, matched := tried(t, &x, data); count > most || len(matched) != 1 || matched[0] != 4242 {
			t.Errorf("%s: tried %d filters and matched %v", filter, count, matched)
		}
		for i := range filters {
			x.Remove(i)
		}
		if x.root.below != nil || len(x.root.members) > 0 {
			t.Errorf("%s: buckets are left when the filters are gone", filter)
		}
	}
}

func TestSetsDoNotMultiplyWithoutBound(t *testing.T) {
	var sets []string
	for _, path := range []string{"a", "b", "c", "d", "e"} {
		sets = append(sets, path+" IN ('0a','1a','2a','3a','4a','5a','6a','7a','8a','9a')")
	}
	var x Index[int]
	for i := range 100 {
		if e := set(t, &x, i, strings.Join(sets, " AND ")); len(e.places) > minBuckets {
			t.Fatalf("filter %d is in %d buckets", i, len(e.places))
		}
	}
}

func TestLongAlternatingChainIsScanned(t *testing.T) {
	var x Index[int]
	set(t, &x, 1, "a='x'"+strings.Repeat(" OR a='y' AND b<>1", 3000))
	if len(x.root.members) != 1 {
		t.Error("it is not in the list that is scanned")
	}
}

func TestSpanTreeAgreesWithAList(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	var tree spanTree[span]
	var list []span
	for step := range 20_000 {
		low := r.Int64N(300)
		s := []span{{low, low + r.Int64N(20)}, {low, everyNumber.high}, {everyNumber.low, low}}[r.IntN(10)/8*(1+r.IntN(2))]
		if growing := step/2500%2 == 0; growing && !slices.Contains(list, s) {
			tree, list = tree.add(s, s), append(list, s)
		} else if len(list) > 0 {
			i := r.IntN(len(list))
			tree, list = tree.remove(list[i]), slices.Delete(list, i, i+1)
		}
		if step%10 > 0 {
			continue
		}
		var got []span
		tree.each(low, func(s span) { got = append(got, s) })
		want := slices.DeleteFunc(slices.Clone(list), func(s span) bool { return low < s.low || s.high < low })
		if slices.SortFunc(want, span.compare); !slices.Equal(got, want) {
			t.Fatalf("step %d: %d is in %v, want %v", step, low, got, want)
		}
	}
}

func TestTableAgreesWithAMap(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var got table[int]
	want := map[uint64]int{}
	for step := range 100_000 {
		hash := uint64(r.IntN(40))<<33 | uint64(r.IntN(20))*61 // many share a slot
		if got.get(hash) != want[hash] || int(got.used) != len(want) {
			t.Fatalf("step %d: %x has %d, want %d", step, hash, got.get(hash), want[hash])
		}
		if growing := step/10_000%2 == 0; growing && r.IntN(4) > 0 {
			got.set(hash, step+1)
			want[hash] = step + 1
		} else if want[hash] != 0 {
			got.set(hash, 0)
			delete(want, hash)
		}
	}
}
