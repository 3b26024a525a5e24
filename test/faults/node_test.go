//go:build unix && !race

package faults

import (
	"testing"
	"time"
)

func TestOneNode(t *testing.T) {
	begin(t)
	for _, sync := range byForm([]string{"always"}, []string{"always", "interval"}) {
		t.Run("sync-"+sync, func(t *testing.T) { testOneNode(t, sync) })
	}
}

func testOneNode(t *testing.T, sync string) {
	dir, step := t.TempDir(), steps(t)
	node := startNode(t, dir, "--sync", sync, "--shards", "2")

	step("killed", func(t *testing.T) {
		tr := startTraffic(t, node)
		var slowest time.Duration
		for round := range byForm(4, 20) {
			// Every other kill finds a backlog and retries, not only deliveries from memory.
			if round%2 == 1 {
				tr.sink.setDown(true)
				tr.awaitAccepted(byForm(20, 600))
			}
			killed := time.Now()
			node.kill()
			tr.sink.setDown(false)
			node.start(t)
			if took := tr.recovery(killed); round%2 == 0 {
				slowest = max(slowest, took)
			}
			tr.flow()
		}
		timed(t, "slowest recovery", slowest, failoverLimit)
		tr.finish()
	})

	step("stopped", func(t *testing.T) {
		tr := startTraffic(t, node)
		var slowest time.Duration
		for range byForm(3, 20) {
			stopped := time.Now()
			node.stop(t)
			node.start(t)
			slowest = max(slowest, tr.recovery(stopped))
			tr.flow()
		}
		timed(t, "slowest recovery", slowest, failoverLimit)
		tr.finishExactlyOnce()
	})

	step("started-twice", func(t *testing.T) {
		newReplica(t, "second", "--data-dir", dir).refusesToStart(t, "in use by another eventbus")
		startTraffic(t, node).finishExactlyOnce()
	})
}
