//go:build linux

package endtoend

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"
)

// routerFunction is where a shard's router begins.
const routerFunction = "shard.(*Shard).route"

// BenchmarkShards compares one process that has eight shards with one that has one: the CPU of the routers, which it
// reads from profiles, and all the CPU of a delivery.
func BenchmarkShards(b *testing.B) {
	if *profiles == "" {
		*profiles = b.TempDir()
		defer func() { *profiles = "" }()
	}
	withShards := func(shards int) *subject {
		w := orders(usualSubscriptions)
		w.name, w.flags = fmt.Sprint("shards", shards, "-"), []string{"--shards", fmt.Sprint(shards)}
		return startBus(b, fmt.Sprint("shards", shards), w, syncing)
	}
	one, eight := singly(withShards(1)), singly(withShards(8))
	race(b, one, eight)
	report(b, eight.cpuMicroseconds()/one.cpuMicroseconds(), "x-cpu")
	report(b, eight.routingMicroseconds(b)/one.routingMicroseconds(b), "x-routing-cpu")
}

// routingMicroseconds reports the median of the routers' CPU for an event.
func (c *contender) routingMicroseconds(b *testing.B) float64 {
	var turns []float64
	for i, cpu := range c.cpus {
		text, err := os.ReadFile(filepath.Join(*profiles, fmt.Sprintf("%s-%s.%d.cpu.prof", b.Name(), c.name, i+1)))
		check(b, err)
		p, err := profile.ParseData(text)
		check(b, err)
		var all, routing time.Duration
		for _, sample := range p.Sample {
			spent := time.Duration(sample.Value[1])
			all += spent
			if slices.ContainsFunc(sample.Location, isRouter) {
				routing += spent
			}
		}
		if routing == 0 {
			b.Fatalf("the profile has no sample in %s", routerFunction)
		}
		turns = append(turns, cpu*routing.Seconds()/all.Seconds())
	}
	report(b, median(turns), c.name+"-routing-µs")
	return median(turns)
}

func isRouter(location *profile.Location) bool {
	return slices.ContainsFunc(location.Line, func(line profile.Line) bool { return strings.HasSuffix(line.Function.Name, routerFunction) })
}
