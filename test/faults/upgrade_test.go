//go:build unix && !race

package faults

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// lastRelease is the commit of the last release, which stores format 1.
const lastRelease = "ff0a301"

const upgradeLine = "the store now has a new format"

func buildLastRelease(t *testing.T) string {
	if !*long {
		t.Skip("part of the long form, since it builds the last release")
	}
	dir := t.TempDir()
	source, built := filepath.Join(dir, "source.tar"), filepath.Join(dir, "eventbus")
	if out, err := exec.Command("git", "-C", "../..", "archive", "-o", source, lastRelease).CombinedOutput(); err != nil {
		t.Skipf("the last release cannot be taken from the repository's history: %v: %s", err, out)
	}
	run(t, "tar", "-xf", source, "-C", dir)
	if out, err := exec.Command("go", "build", "-C", dir, "-buildvcs=false", "-o", built, "./cmd/eventbus").CombinedOutput(); err != nil {
		t.Skipf("the last release cannot be built here: %v: %s", err, out)
	}
	return built
}

func TestUpgradeFromTheLastRelease(t *testing.T) {
	begin(t)
	old := buildLastRelease(t)
	t.Run("rolling", func(t *testing.T) { rollingUpgrade(t, old) })
	t.Run("on-a-cluster", func(t *testing.T) { upgradeOnACluster(t, old) })
	t.Run("old-replica-wakes-up", func(t *testing.T) { oldReplicaWakesUp(t, old) })
	t.Run("embedded", func(t *testing.T) { embeddedUpgrade(t, old) })
	t.Run("duplicates", func(t *testing.T) { duplicatesAcrossAnUpgrade(t, old) })
}

const upgradeShards = 6

func startOldFleet(t *testing.T, old string, size int) (*natsServer, fleet) {
	server := newNATS(t, "nats", "")
	server.start(t)
	return server, startOldReplicas(t, old, size, "--nats-url", server.url())
}

func startOldReplicas(t *testing.T, old string, size int, flags ...string) (replicas fleet) {
	for n := range size {
		r := newReplica(t, fmt.Sprint("bus-", n), append([]string{"--shards", fmt.Sprint(upgradeShards)}, flags...)...)
		r.binary = old
		r.start(t)
		replicas = append(replicas, r)
	}
	replicas.awaitEven(t, upgradeShards)
	return replicas
}

// upgradeOnACluster changes the leases' subjects on three servers while the leases are being renewed.
func upgradeOnACluster(t *testing.T, old string) {
	servers := newNATSCluster(t)
	servers.start(t)
	servers.awaitFormed(t)
	replicas := startOldReplicas(t, old, 2, "--nats-url", servers[0].url()+","+servers[1].url()+","+servers[2].url(), "--replicas", "3")
	tr := startTraffic(t, replicas...)
	for _, r := range replicas {
		r.stop(t)
		r.binary = ""
		r.start(t)
		replicas.awaitEven(t, upgradeShards)
		tr.flow()
	}
	check(t, expect(strings.Contains(replicas[0].log()+replicas[1].log(), upgradeLine), "the store was not upgraded"))
	tr.finishExactlyOnce()
	servers.awaitWhole(t)
	sameJSON(t, "the findings", replicas[0].findings(t), nil)
}

func rollingUpgrade(t *testing.T, old string) {
	server, replicas := startOldFleet(t, old, 3)
	tr := startTraffic(t, replicas...)
	restart := func(r *replica, binary string) {
		// Backlogs and retries change hands too.
		tr.sink.setDown(true)
		tr.awaitAccepted(600)
		r.stop(t)
		r.binary = binary
		r.start(t)
		tr.sink.setDown(false)
		replicas.awaitEven(t, upgradeShards)
		tr.flow()
	}
	// One goes back halfway, and so has to read all that the new ones have written.
	restart(replicas[0], "")
	restart(replicas[1], "")
	restart(replicas[0], old)
	restart(replicas[0], "")
	logs := func() string {
		return replicas[0].output.from(0) + replicas[1].output.from(0) + replicas[2].output.from(0)
	}
	check(t, expect(!strings.Contains(logs(), upgradeLine), "the store was upgraded beside an old replica"))
	for _, r := range replicas[:2] {
		refusesWhatFormat1Lacks(t, r, tr.sink.url, server.url())
	}
	restart(replicas[2], "")
	check(t, expect(strings.Contains(logs(), upgradeLine), "the store was not upgraded"))
	servesWorkers(t, replicas)
	tr.finishExactlyOnce()
	sameJSON(t, "the findings", replicas[0].findings(t), nil)

	for _, r := range replicas {
		r.stop(t)
	}
	before := server.describe(t)
	replicas[0].binary = old
	replicas[0].refusesToStart(t, "format 2", "nothing was changed")
	sameJSON(t, "the streams", server.describe(t), before)
}

// refusesWhatFormat1Lacks is for a new replica beside an old one, which could get the subscription's shard.
func refusesWhatFormat1Lacks(t *testing.T, r *replica, webhook, natsSink string) {
	t.Helper()
	toWebhook := fmt.Sprintf("sink: %q, ", webhook)
	for _, lacking := range []struct{ pointer, fields string }{
		{"/protocol", "protocol: PULL"},
		{"/protocol", fmt.Sprintf("protocol: NATS, sink: %q, protocolsettings: {subject: orders}", natsSink)},
		{"/reply", toWebhook + "reply: {bus: default}"},
		{"/protocolsettings/computed", toWebhook + `protocolsettings: {computed: {path: "/<$.id>"}}`},
		{"/protocolsettings/handshake", toWebhook + "protocolsettings: {handshake: bus.example}"},
	} {
		spec := []byte("{name: early, source: nobody, " + lacking.fields + "}")
		demandRefusal := func(_ subscription.Subscription, err error) {
			t.Helper()
			p, ok := errors.AsType[*client.Problem](err)
			check(t, expect(ok && p.Status == http.StatusBadRequest && strings.Contains(p.Detail, "once all replicas are upgraded") &&
				len(p.Faults) == 1 && p.Faults[0].Pointer == lacking.pointer, "%s should be refused at %s until the upgrade, and got %#v", spec, lacking.pointer, err))
		}
		demandRefusal(r.CreateSubscriptionJSON(t.Context(), spec))
		r.subscribe(t, "{name: early, %ssource: nobody}", toWebhook)
		demandRefusal(r.UpdateSubscriptionJSON(t.Context(), "early", spec, 0))
		must(r.DeleteSubscription(t.Context(), "early", 0))
	}
}

// servesWorkers demands that each replica learns of the upgrade without a restart.
func servesWorkers(t *testing.T, replicas fleet) {
	t.Helper()
	for n, r := range replicas {
		id := fmt.Sprint("pulled-", n)
		eventually(t, func() (subscription.Subscription, error) {
			return r.CreateSubscriptionJSON(t.Context(), fmt.Appendf(nil, "{name: %s, source: %[1]s, protocol: PULL}", id))
		})
		last := r.publish(t, resource.DefaultBus, numbered(id, 1, 0))
		m := replicas[(n+1)%len(replicas)].receiveOne(t, id, time.Hour)
		must(r.Ack(t.Context(), id, []string{m.Receipt}))
		r.awaitStatus(t, id, "settle", settledAt(last))
	}
}

// oldReplicaWakesUp is the case of a replica that has read the layout before the upgrade, and joins after it.
func oldReplicaWakesUp(t *testing.T, old string) {
	_, replicas := startOldFleet(t, old, 2)
	sleeper, upgraded := replicas[0], replicas[1]
	tr := startTraffic(t, replicas...)
	upgraded.stop(t)
	upgraded.binary = ""
	upgraded.start(t)
	replicas.awaitEven(t, upgradeShards)
	sleeper.freeze(t)
	upgraded.awaitLog(t, upgradeLine)
	tr.flow()
	fleet{upgraded}.awaitEven(t, upgradeShards)
	sleeper.signal(t, syscall.SIGCONT)
	for range 3 {
		tr.flow()
		sleeper.awaitUnready(t, "NATS")
		fleet{upgraded}.awaitEven(t, upgradeShards)
	}
	tr.finish()
}

func embeddedUpgrade(t *testing.T, old string) {
	dir := t.TempDir()
	node := newReplica(t, "bus", "--data-dir", dir, "--shards", "2")
	node.binary = old
	node.start(t)
	tr := startTraffic(t, node)
	tr.sink.setDown(true)
	tr.awaitAccepted(600)
	node.kill()
	tr.sink.setDown(false)
	node.binary = ""
	node.start(t)
	tr.flow()
	tr.finish()
	sameJSON(t, "the findings", node.findings(t), nil)
	node.stop(t)

	before := describeTree(t, dir)
	node.binary = old
	node.refusesToStart(t, "format 2", "nothing was changed")
	sameJSON(t, "the data directory", describeTree(t, dir), before)
}

func TestAMigrationSurvivesBeingKilled(t *testing.T) {
	begin(t)
	for round := range byForm(1, 25) {
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			dir, c := unpack(t, "testdata/format-1.zip")
			node, luck := newReplica(t, "bus", "--data-dir", dir), dice(t.Name())
			for range 3 {
				node.spawn(t)
				// The migration begins with the format file, and takes some tens of milliseconds.
				node.awaitLog(t, "msg=listening")
				await(t, func() error {
					return expect(string(must(os.ReadFile(filepath.Join(dir, "format")))) == "2\n", "the format is not raised")
				})
				time.Sleep(time.Duration(luck.IntN(60_000)) * time.Microsecond)
				node.kill()
			}
			node.start(t)
			deleteAgain(t, node)
			c.verify(t, node)
		})
	}
}

// deleteAgain allows for a limit that docs/upgrading.md states. The fixture of format 1 is older than the seven days for
// which that format remembers a deletion, so a kill can bring back the subscription and the bus that were deleted in it.
func deleteAgain(t *testing.T, r *replica) {
	t.Helper()
	_, err := r.DeleteSubscription(t.Context(), "deleted", 0)
	_, deleteErr := r.DeleteBus(t.Context(), "deleted")
	for _, err := range []error{err, deleteErr} {
		check(t, expect(err == nil || client.HasStatus(err, http.StatusNotFound), "deleting again: %v", err))
	}
}
