//go:build unix && !race

package faults

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// These tests follow the steps in docs/backup.md.

func run(t *testing.T, command ...string) {
	t.Helper()
	if out, err := exec.CommandContext(t.Context(), command[0], command[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", command, err, out)
	}
}

func archive(t *testing.T, dir string) (restore func(to string)) {
	file := filepath.Join(t.TempDir(), "backup.tar.gz")
	run(t, "tar", "-czf", file, "-C", dir, ".")
	return func(to string) { run(t, "tar", "-xzf", file, "-C", to) }
}

func TestBackupAndRestore(t *testing.T) {
	begin(t)
	t.Run("embedded", func(t *testing.T) {
		dir := t.TempDir()
		node := startNode(t, dir, "--max-store", "1GiB")
		c := stock(t, node)
		node.stop(t)
		restore := archive(t, dir)

		t.Run("to-a-directory", func(t *testing.T) {
			dir := t.TempDir()
			restore(dir)
			c.verify(t, startNode(t, dir))
		})
		t.Run("to-a-server", func(t *testing.T) {
			server := newNATS(t, "nats", "")
			restore(server.dir)
			server.start(t)
			c.verify(t, startReplicaOn(t, server, "--max-store", "2GiB"))
		})
	})

	t.Run("external", func(t *testing.T) {
		if _, err := exec.LookPath("nats"); err != nil || !*long {
			t.Skip("part of the long form, and needs the nats command, version 0.5 or later, from github.com/nats-io/natscli")
		}
		from, to := newNATSCluster(t), newNATSCluster(t)
		from.start(t)
		r := startReplicaOn(t, from[0], "--replicas", "3")
		c := stock(t, r)
		r.stop(t)
		backup := filepath.Join(t.TempDir(), "backup")
		run(t, "nats", "--no-context", "--server", from[0].url(), "backup", "account", "--force", "--critical-warnings", backup)
		for _, server := range from {
			server.kill()
		}

		to.start(t)
		to.awaitFormed(t)
		run(t, "nats", "--no-context", "--server", to[0].url(), "backup", "restore", "account", backup)
		c.verify(t, startReplicaOn(t, to[0]))
		to.awaitWhole(t)
	})

	t.Run("more-copies", func(t *testing.T) {
		if !*long {
			t.Skip("part of the long form")
		}
		servers := newNATSCluster(t)
		servers.start(t)
		r := startReplicaOn(t, servers[0])
		c := stock(t, r)
		r.stop(t)
		r = startReplicaOn(t, servers[0], "--replicas", "3")
		servers.awaitWhole(t)
		c.verify(t, r)
	})
}
