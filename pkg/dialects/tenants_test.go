package dialects_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

// Filters come and go, and move between tenants. The index always agrees with trying each by itself.
func TestAnIndexKeepsTenantsApart(t *testing.T) {
	random, tenants := rand.New(rand.NewPCG(1, 1)), []string{"", "a", "b", "7"}
	index, filters := dialects.NewIndex[int](), map[int]*dialects.Filter{}
	for range 2000 {
		key, path := random.IntN(12), fmt.Sprint("k", random.IntN(5))
		filter, err := dialects.Compile(fmt.Appendf(nil, `[{"sql": "data.%s > %d"}]`, path, random.IntN(3)))
		if err != nil {
			t.Fatal(err)
		}
		// The two restrictions may come in either order.
		filters[key] = filter.Restrict("/s", nil).ForTenant(tenants[random.IntN(4)]).Restrict("", []string{"t"}[:random.IntN(2)])
		index.Set(key, filters[key])
		gone := random.IntN(24)
		index.Remove(gone)
		delete(filters, gone)

		extension := []string{"", `"tenant":"a",`, `"tenant":"b",`, `"tenant":7,`, `"tenant":"",`}[random.IntN(5)]
		e, err := event.Parse(fmt.Appendf(nil, `{"id":"1","source":"/s","type":"t",%s"data":{"k0":1,"k1":2,"k2":"text","k3":3}}`, extension))
		if err != nil {
			t.Fatal(err)
		}
		want := slices.DeleteFunc(slices.Sorted(maps.Keys(filters)), func(key int) bool { return !filters[key].Match(e) })
		var found dialects.Verdicts[int]
		index.Try(e, &found, nil)
		quickly, _ := try(index, e, nil)
		for _, got := range [][]int{index.Match(e, nil), quickly, found.Matched()} {
			if slices.Sort(got); !slices.Equal(got, want) || index.Len() != len(filters) {
				t.Fatalf("%s: got %v of %d, want %v of %d", extension, got, index.Len(), want, len(filters))
			}
		}
		for key, problem := range found.Problems() {
			if _, own, _ := filters[key].TryContext(t.Context(), e); own == nil {
				t.Fatalf("%s: the index has tried another tenant's filter: %s", extension, problem)
			}
		}
	}
}
