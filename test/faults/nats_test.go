//go:build unix && !race

package faults

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/store"
)

// natsConfigVariable turns the test binary into a nats-server with that configuration file.
const natsConfigVariable = "FAULTS_NATS_CONFIG"

var natsBinary = flag.String("nats-server", "", "the `path` of a nats-server to test against, in place of the release that eventbus embeds")

func serveNATS(config string) {
	options, err := server.ProcessConfigFile(config)
	if err != nil {
		log.Fatal(err)
	}
	srv, err := server.NewServer(options)
	if err != nil {
		log.Fatal(err)
	}
	srv.ConfigureLogger()
	srv.Start()
	if !srv.ReadyForConnections(patience) {
		log.Fatal("the server did not start")
	}
	fmt.Printf("clients at %v routes at %v\n", srv.Addr(), srv.ClusterAddr())
	srv.WaitForShutdown()
}

// A natsServer is reached only through proxies: one for each client and each peer.
type natsServer struct {
	*process
	name, dir  string
	settings   string // more of its configuration
	jetStream  string // more of its block for JetStream
	configFile string
	output     *output

	address      string // for clients, while it runs
	doors        []*proxy
	incoming     []*proxy // routes from its peers
	outgoing     []*proxy
	observerDoor *proxy
}

func newNATS(t *testing.T, name, settings string) *natsServer {
	n := &natsServer{name: name, dir: t.TempDir(), settings: settings, output: newOutput(t, name)}
	n.observerDoor = n.door(t)
	t.Cleanup(n.kill)
	return n
}

// door opens another link for clients.
func (n *natsServer) door(t *testing.T) *proxy {
	p := newProxy(t)
	p.leadTo(n.address)
	n.doors = append(n.doors, p)
	return p
}

func (n *natsServer) url() string { return "nats://" + n.observerDoor.address() }

func (n *natsServer) start(t *testing.T) {
	t.Helper()
	check(t, expect(n.startWithin(t, patience), "the NATS server did not start"))
}

// startWithin kills a server that is still loading its store after so long, and reports whether it has started.
func (n *natsServer) startWithin(t *testing.T, limit time.Duration) bool {
	t.Helper()
	config := fmt.Sprintf("server_name: %s\nlisten: \"127.0.0.1:-1\"\n%s\n", n.name, n.settings)
	if n.dir != "" {
		config += fmt.Sprintf("jetstream {store_dir: %q, max_file_store: 10GB\n%s\n}\n", n.dir, n.jetStream)
	}
	file := writeFile(t, "nats.conf", []byte(config))
	n.configFile = file
	if *natsBinary != "" {
		n.startBinary(t, file)
		return true
	}
	self, err := os.Executable()
	check(t, err)
	n.process = startProcess(t, n.output, []string{natsConfigVariable + "=" + file}, self)
	deadline := time.Now().Add(limit)
	await(t, func() error {
		return expect(strings.Contains(n.log(), "clients at ") || !n.running() || time.Now().After(deadline), "the NATS server is starting")
	})
	if n.running() && !strings.Contains(n.log(), "clients at ") {
		n.destroy()
		return false
	}
	match := n.awaitLog(t, `clients at (\S+) routes at (\S+)\n`)
	n.connect(match[1], match[2])
	return true
}

func (n *natsServer) startBinary(t *testing.T, config string) {
	t.Helper()
	n.process = startProcess(t, n.output, nil, *natsBinary, "--config", config)
	clients, routes := n.awaitLog(t, `Listening for client connections on (\S+)\n`)[1], ""
	if len(n.incoming) > 0 {
		routes = n.awaitLog(t, `Listening for route connections on (\S+)\n`)[1]
	}
	n.connect(clients, routes)
}

func (n *natsServer) connect(clients, routes string) {
	n.address = clients
	for _, p := range n.doors {
		p.leadTo(clients)
	}
	for _, p := range n.incoming {
		p.leadTo(routes)
	}
}

func (n *natsServer) kill() {
	n.connect("", "")
	n.destroy()
}

func (n *natsServer) stop(t *testing.T) {
	t.Helper()
	n.connect("", "")
	n.terminate(t)
}

// isolate cuts the server off from its peers, or lets it back. Its clients still reach it.
func (n *natsServer) isolate(isolated bool) {
	for _, p := range slices.Concat(n.incoming, n.outgoing) {
		p.sever(isolated)
	}
}

// observe runs look with a connection of the test's own.
func (n *natsServer) observe(look func(context.Context, jetstream.JetStream) error) error {
	conn, err := nats.Connect(n.url(), nats.NoReconnect())
	if err != nil {
		return err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return look(ctx, js)
}

func (n *natsServer) streams() (streams []*jetstream.StreamInfo, err error) {
	err = n.observe(func(ctx context.Context, js jetstream.JetStream) error {
		names := js.StreamNames(ctx)
		for name := range names.Name() {
			stream, streamErr := js.Stream(ctx, name)
			if err = errors.Join(err, streamErr); streamErr == nil {
				streams = append(streams, stream.CachedInfo())
			}
		}
		return errors.Join(err, names.Err())
	})
	return streams, err
}

type natsCluster []*natsServer

func newNATSCluster(t *testing.T) natsCluster {
	c := natsCluster{newNATS(t, "nats-a", ""), newNATS(t, "nats-b", ""), newNATS(t, "nats-c", "")}
	// Servers dial whatever address a peer advertises. This one leads nowhere, so no route goes around the proxies.
	nowhere := newProxy(t)
	for _, from := range c {
		var routes []string
		for _, to := range c {
			if to != from {
				p := newProxy(t)
				from.outgoing, to.incoming = append(from.outgoing, p), append(to.incoming, p)
				routes = append(routes, fmt.Sprintf("%q", "nats://"+p.address()))
			}
		}
		from.settings = fmt.Sprintf(`cluster {name: faults, listen: "127.0.0.1:-1", advertise: %q, no_advertise: true, ping_interval: "2s", routes: [%s]}`,
			nowhere.address(), strings.Join(routes, ", "))
	}
	return c
}

func (c natsCluster) start(t *testing.T) {
	t.Helper()
	for _, n := range c {
		n.start(t)
	}
}

// awaitFormed waits until the servers can place a stream on all of them.
func (c natsCluster) awaitFormed(t *testing.T) {
	t.Helper()
	await(t, func() error {
		return c[0].observe(func(ctx context.Context, js jetstream.JetStream) error {
			_, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "PROBE", Replicas: len(c)})
			return errors.Join(err, js.DeleteStream(ctx, "PROBE"))
		})
	})
}

// awaitWhole waits until every stream has a leader and followers that have caught up, and returns the leader of a log.
func (c natsCluster) awaitWhole(t *testing.T) (logLeader *natsServer) {
	t.Helper()
	await(t, func() error {
		streams, err := c[0].streams()
		logLeader = nil
		for _, s := range streams {
			leader := slices.IndexFunc(c, func(n *natsServer) bool { return s.Cluster != nil && n.name == s.Cluster.Leader })
			if leader < 0 || len(s.Cluster.Replicas) != len(c)-1 || slices.ContainsFunc(s.Cluster.Replicas, func(p *jetstream.PeerInfo) bool { return !p.Current }) {
				return fmt.Errorf("the stream %s is not on all servers", s.Config.Name)
			}
			if strings.HasPrefix(s.Config.Name, "EVENTBUS_LOG_") && s.Config.Name != "EVENTBUS_LOG_"+store.SystemBusID.String() {
				logLeader = c[leader]
			}
		}
		return errors.Join(err, expect(logLeader != nil, "there is no log"))
	})
	return logLeader
}
