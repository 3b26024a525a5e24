//go:build unix && !race

package faults

import (
	"path/filepath"
	"slices"
	"testing"
)

// eventbus runs a command that has to succeed.
func eventbus(t *testing.T, args ...string) {
	t.Helper()
	run(t, append([]string{binary}, args...)...)
}

func (r *replica) backUp(t *testing.T) (file string) {
	t.Helper()
	file = filepath.Join(t.TempDir(), "bus.backup")
	eventbus(t, "backup", file, "--url", r.URL(), "--token", r.token)
	return file
}

// restoreSound demands that a check finds nothing wrong with the restored store.
func restoreSound(t *testing.T, file string, where ...string) {
	t.Helper()
	eventbus(t, append([]string{"restore", file}, where...)...)
	eventbus(t, append([]string{"check"}, where[:2]...)...)
}

func TestABackupOfARunningBusMovesEverythingToAServerAndBack(t *testing.T) {
	begin(t)
	node := startNode(t, t.TempDir(), "--max-store", "1GiB")
	c := stock(t, node)
	// A backup has the journals' last commits, and only a stop makes sure that those have everything.
	node.stop(t)
	node.start(t)
	file := node.backUp(t)
	node.stop(t)

	server := newNATS(t, "nats", "")
	server.start(t)
	restoreSound(t, file, "--nats-url", server.url())
	r := startReplicaOn(t, server)
	file = r.backUp(t)
	c.verify(t, r)

	dir := t.TempDir()
	restoreSound(t, file, "--data-dir", dir)
	c.verify(t, startNode(t, dir))
}

// backups takes one from each replica under load. Each is restored to a data directory, and in the long form to a cluster too.
func (c cluster) backups(t *testing.T) {
	tr := c.traffic(t)
	must(c.fleet[0].Pause(t.Context(), tr.ids[0]))
	var moments []moment
	for _, r := range c.fleet[:byForm(1, 3)] {
		tr.awaitAccepted(byForm(20, 600))
		moments = append(moments, tr.backUp(r))
	}
	must(c.fleet[0].Resume(t.Context(), tr.ids[0]))
	tr.finishExactlyOnce()

	for n, m := range moments {
		dir := t.TempDir()
		restoreSound(t, m.file, "--data-dir", dir)
		tr.verifyRestored(m, func() *replica { return startNode(t, dir) })
		if !*long || n > 0 {
			continue
		}
		servers := newNATSCluster(t)
		servers.start(t)
		servers.awaitFormed(t)
		restoreSound(t, m.file, "--nats-url", servers[0].url(), "--replicas", "3")
		servers.awaitWhole(t)
		tr.verifyRestored(m, func() *replica { return startReplicaOn(t, servers[1]) })
	}
}

// A moment is a backup, with the events that were accepted before it began, and how many each subscription had delivered
// when it ended.
type moment struct {
	file      string
	accepted  []string
	delivered map[string]int
}

func (tr *traffic) backUp(r *replica) moment {
	m := moment{delivered: map[string]int{}}
	tr.mu.Lock()
	for id, sent := range tr.sent {
		if sent.accepted {
			m.accepted = append(m.accepted, id)
		}
	}
	tr.mu.Unlock()
	m.file = r.backUp(tr.t)
	for _, id := range tr.ids {
		m.delivered[id] = len(tr.sink.received(id))
	}
	return m
}

func (tr *traffic) verifyRestored(m moment, start func() *replica) {
	t, earlier := tr.t, map[string]int{}
	for _, id := range tr.ids {
		earlier[id] = len(tr.sink.received(id))
	}
	r := start()
	must(r.Resume(t.Context(), tr.ids[0]))
	for _, id := range tr.ids {
		await(t, func() error {
			arrivals, had := tr.sink.received(id), tr.checkDeadLetters(r, id)
			for _, a := range slices.Concat(arrivals[:m.delivered[id]], arrivals[earlier[id]:]) {
				had[a.ID] = true
			}
			missing := slices.DeleteFunc(slices.Clone(m.accepted), func(event string) bool { return had[event] })
			return expect(len(missing) == 0, "%s had these neither before the backup nor after the restore: %v", id, missing)
		})
	}
	found := must(r.Stats(t.Context())).Damage
	check(t, expect(len(found) == 0, "the restored bus has found damage: %v", found))
	r.stop(t)
}
