package catalog

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// BenchmarkSelectByLabel goes through 100,000 subscriptions with three labels each. Its baseline reads each spec.
func BenchmarkSelectByLabel(b *testing.B) {
	c := &Catalog{subscriptions: map[string]*Subscription{}, labels: map[string]resource.LabelSet{}, countByBus: map[store.ID]int{}}
	for i := range 100_000 {
		spec := fmt.Appendf(nil, `{"labels":{"env":"prod","team":"t%d","tier":"1"},"sink":"https://example.com/hook"}`, i%1000)
		s := NewSubscription(strconv.Itoa(i), SubscriptionRecord{Spec: spec})
		c.replaceSubscription(s.ID, s)
	}
	selector, err := resource.ParseLabelSelector([]string{"team=t7"})
	if err != nil {
		b.Fatal(err)
	}
	run := func(name string, selects func(id string) bool) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				found := 0
				for _, id := range c.IDs("") {
					if selects(id) {
						found++
					}
				}
				if found != 100 {
					b.Fatalf("found %d", found)
				}
			}
		})
	}
	run("sets", func(id string) bool { return c.Selects(selector, id) })
	run("specs", func(id string) bool { return c.KnownSubscription(id).Metadata().Labels["team"] == "t7" })
}
