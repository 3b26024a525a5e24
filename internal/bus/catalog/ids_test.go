package catalog

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/eventbus/eventbus/internal/store"
)

func TestIDsFollowEveryChange(t *testing.T) {
	c := &Catalog{subscriptions: map[string]*Subscription{}, countByBus: map[store.ID]int{}}
	random := rand.New(rand.NewPCG(1, 2))
	var earlier, earlierCopy []string
	for _, round := range []struct{ changes, ids int }{{0, 1}, {30, 20}, {1, 20}, {0, 1}, {30, 20}, {2 * maxChangedIDs, 10 * maxChangedIDs}, {100, 200}} {
		for range round.changes {
			id := strconv.Itoa(random.IntN(round.ids))
			var next *Subscription
			if random.IntN(3) > 0 {
				next = &Subscription{ID: id}
			}
			c.replaceSubscription(id, next)
		}
		got := c.IDs("")
		if want := slices.Sorted(maps.Keys(c.subscriptions)); !slices.Equal(got, want) {
			t.Fatalf("after %+v the list has %d ids that are not the %d of the catalog", round, len(got), len(want))
		}
		if !slices.Equal(earlier, earlierCopy) {
			t.Fatalf("%+v changed a list that had been given out", round)
		}
		earlier, earlierCopy = got, slices.Clone(got)
	}
}
