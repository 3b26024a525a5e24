//go:build linux

package endtoend

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	api "github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// tenantOf gives each ten accounts one tenant.
func tenantOf(account string) string { return account[:len(account)-1] }

// tenants is orders for tenants of ten subscriptions each. All tenants have the same ten filters, as they would if a
// portal wrote them, so that only the tenant tells most subscriptions apart.
func tenants(count int) workload {
	w := orders(10 * count)
	w.name, w.flags = "tenants", []string{"--allow-tenant-sink", "127.0.0.0/8"}
	w.settings = func(n int) string {
		return fmt.Sprintf(`"tenant":%q,"types":["com.example.order.paid"],"filters":[{"suffix":{"data.customer.account":"%d"}}]`, tenantOf(account(n)), n%10)
	}
	for i := range w.templates {
		w.templates[i].tenant = true
	}
	return w
}

// BenchmarkTenants compares the CPU of a delivery among 10,000 tenants with that among 10.
func BenchmarkTenants(b *testing.B) {
	few, many := singly(startBus(b, "bus10", tenants(10), syncing)), singly(startBus(b, "bus10000", tenants(10_000), syncing))
	race(b, few, many)
	report(b, many.cpuMicroseconds()/few.cpuMicroseconds(), "x-cpu")
	report(b, many.megabytes(peakResident), "bus10000-peak-MB")
}

// BenchmarkTenantList compares the time of a tenant's GET /subscriptions among 10,000 tenants with that among 10. Before
// each, another tenant makes a subscription and deletes it, so that no list of all ids can be kept.
func BenchmarkTenantList(b *testing.B) {
	var lists []func() float64
	for _, count := range []int{10, 10_000} {
		w := tenants(count)
		seededDir(b, w) // Seeding sends no token.
		w.flags = append(w.flags, "--tokens", "admin:operator", "--max-tenant-requests", "1000000")
		bus := startBus(b, fmt.Sprint("bus", count), w, notSyncing)
		operator, err := api.New(api.Config{URL: bus.url, Token: "operator"})
		check(b, err)
		token, err := operator.CreateToken(b.Context(), resource.TokenSettings{
			Rights: resource.Rights{Scopes: []resource.Scope{resource.ScopeRead}, Tenant: tenantOf(account(0))},
		})
		check(b, err)
		lists = append(lists, func() float64 {
			_, err := operator.CreateSubscription(b.Context(), subscription.Subscription{Name: "other", Tenant: "other", Protocol: subscription.ProtocolPull})
			check(b, errors.Join(err, send(http.MethodDelete, bus.url+"/subscriptions/other", "", nil, "Authorization", "Bearer operator")))
			began := time.Now()
			check(b, send(http.MethodGet, bus.url+"/subscriptions", "", nil, "Authorization", "Bearer "+token.Secret))
			return milliseconds(time.Since(began))
		})
	}
	times := make([][]float64, len(lists))
	for range 200 * *rounds {
		for i, list := range lists {
			times[i] = append(times[i], list())
		}
	}
	report(b, median(times[1]), "bus10000-ms")
	report(b, median(times[1])/median(times[0]), "x-bus10")
}

// BenchmarkNoisyTenant measures the latency of one tenant's steady traffic: alone, and beside a tenant that has its full
// quota of subscriptions. Those have sinks that hang, costly filters, paused backlogs, or a third of each. That tenant is
// sent 200 small events a second, and two of 100 KB, each of which all its subscriptions are meant to take. The sinks
// have answered before, begin to hang with the turn, and time out half way through it.
func BenchmarkNoisyTenant(b *testing.B) {
	const quota = 100
	var hangs atomic.Bool
	var answered atomic.Int64
	hanging := serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // Until the body is read, the server does not notice that the bus has given up.
		if hangs.Load() {
			<-r.Context().Done()
		} else {
			answered.Add(1)
		}
	}))
	kinds := map[string]string{
		"hanging": fmt.Sprintf(`"delivery":{"concurrency":1000,"timeout":%q}`, *window),
		"costly":  fmt.Sprintf(`"filters":[{"sql":"data LIKE '%%%sb%%'"}]`, strings.Repeat("a_", 2000)),
		"paused":  `"delivery":{}`,
	}
	cases := []struct {
		name  string
		kinds []string
		// small leaves the large events out. Costly filters then keep catching up, and falling behind again.
		small bool
		spread
	}{
		{name: "alone"}, {name: "hanging", kinds: []string{"hanging"}}, {name: "costly", kinds: []string{"costly"}},
		{name: "costlysmall", kinds: []string{"costly"}, small: true},
		{name: "paused", kinds: []string{"paused"}}, {name: "mixed", kinds: []string{"hanging", "costly", "paused"}},
	}
	bus := startBus(b, "bus", tenants(1), syncing)
	singly(bus).warm()
	for range *rounds {
		for i := range cases {
			c := &cases[i]
			hangs.Store(false)
			answers := answered.Load()
			for n := 0; n < quota && c.kinds != nil; n++ {
				name, kind := fmt.Sprint("noisy", n), c.kinds[n%len(c.kinds)]
				bus.add(name, "noise", hanging, `"tenant":"noisy",`+kinds[kind])
				switch kind {
				case "paused":
					check(b, post(bus.url+"/subscriptions/"+name+"/pause", "application/json", nil))
				case "hanging":
					check(b, post(bus.url+"/subscriptions/"+name+"/test", "application/json", nil))
					answers++
				}
			}
			eventually(b, "the sinks to answer once", func() bool { return answered.Load() == answers })
			hangs.Store(true)
			noise := make(chan error, 1)
			go func() { noise <- bus.makeNoise(c.kinds != nil, c.small, 2**window) }()
			var f *flight
			bus.profile(func() { f = bus.steady(2 * *window) })
			f.wait(b)
			check(b, <-noise)
			c.add(f.latencies(everyone))
			check(b, send(http.MethodDelete, bus.url+"/tenants/noisy", "", nil))
			time.Sleep(*window) // The requests that still hang time out.
		}
	}
	alone := cases[0].report(b, cases[0].name)
	for _, c := range cases[1:] {
		report(b, c.report(b, c.name)/alone, c.name+"-x-alone-p99")
	}
}

func (s *subject) makeNoise(wanted, small bool, d time.Duration) (err error) {
	const perSecond = 200
	began := time.Now()
	for n := 0; wanted && err == nil && time.Since(began) < d; n++ {
		time.Sleep(time.Duration(n)*time.Second/perSecond - time.Since(began))
		size := 100
		if !small && n%(perSecond/2) == perSecond/4 {
			size = 100_000
		}
		err = post(s.url+"/events", structuredType,
			fmt.Appendf(nil, `{"specversion":"1.0","id":"1","source":"/bench","type":"noise","tenant":"noisy","data":%q}`, strings.Repeat("a", size)))
	}
	return err
}
