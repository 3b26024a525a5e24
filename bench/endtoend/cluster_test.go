//go:build linux

package endtoend

import (
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
)

const clusterSize = 3

// clusterNode returns the URL of a NATS server with the given configuration file.
func clusterNode(config string) string {
	options := must(server.ProcessConfigFile(config))
	options.NoSigs = true
	ns := must(server.NewServer(options))
	if ns.Start(); !ns.ReadyForConnections(patience) {
		log.Fatal("NATS did not start")
	}
	return ns.ClientURL()
}

// freeAddress returns one that nothing listens on just now.
func freeAddress(tb testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(tb, err)
	defer listener.Close()
	return listener.Addr().String()
}

// The values of sync_interval in NATS: its default, which leaves a write to the copies, and that of deploy/nats.conf.
const (
	natsDefaultSync = "2m"
	natsAlwaysSync  = "always"
)

func startNATSCluster(tb testing.TB, name, sync string) (servers []*subject) {
	var addresses []string
	for range clusterSize {
		addresses = append(addresses, freeAddress(tb))
	}
	for i, address := range addresses {
		dir := tb.TempDir()
		config := filepath.Join(dir, "nats.conf")
		check(tb, os.WriteFile(config, fmt.Appendf(nil, `
			server_name: n%d
			listen: "127.0.0.1:-1"
			jetstream {store_dir: %q, max_file_store: 20GB, sync_interval: %q}
			cluster {name: bench, listen: %q, routes: ["nats://%s"]}
		`, i, dir, sync, address, strings.Join(addresses, `", "nats://`)), 0o600))
		servers = append(servers, startProfiled(tb, fmt.Sprint(name, "-nats", i), workload{}, child("node", config)))
	}
	return servers
}

// startOnCluster returns the first of so many replicas on a cluster of their own, with the eight shards that the docs advise.
func startOnCluster(tb testing.TB, name string, w workload, replicas int, sync string) *subject {
	servers := startNATSCluster(tb, name, sync)
	var urls []string
	for _, s := range servers {
		urls = append(urls, s.url)
	}
	var all []*subject
	for i := range replicas {
		all = append(all, startProfiled(tb, fmt.Sprint(name, "-bus", i), w, child("serve", "--listen", "127.0.0.1:0", "--log-format", "json",
			"--nats-url", strings.Join(urls, ","), "--replicas", fmt.Sprint(clusterSize), "--shards", "8")))
	}
	first := all[0]
	first.name, first.replicas, first.servers = name, all[1:], servers
	check(tb, share(w.subscriptions, func(n int, _ *[]byte) error {
		return post(first.url+"/subscriptions", "application/json", w.subscription(n))
	}))
	return first
}

// BenchmarkCluster compares the CPU that all processes spend on a delivery with three NATS servers, under one replica
// of the bus and under three, with that of the embedded store.
func BenchmarkCluster(b *testing.B) {
	for _, replicas := range []int{1, 3} {
		for _, sync := range []string{natsDefaultSync, natsAlwaysSync} {
			b.Run(fmt.Sprint("replicas=", replicas, ",sync=", sync), func(b *testing.B) {
				w := orders(1000)
				embedded, cluster := singly(startBus(b, "embedded", w, syncing)), singly(startOnCluster(b, "cluster", w, replicas, sync))
				race(b, embedded, cluster)
				report(b, cluster.cpuMicroseconds()/embedded.cpuMicroseconds(), "x-cpu")
			})
		}
	}
}
