//go:build unix && !race

package faults

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
)

// A jam is a paused subscription, and the events that were accepted for it.
type jam struct {
	t        *testing.T
	node     *replica
	sink     *sink
	bus      string
	accepted []string
	last     resource.Position
}

const jammed = "jammed"

func newJam(t *testing.T, node *replica, bus string) *jam {
	j := &jam{t: t, node: node, sink: newSink(t), bus: bus}
	node.subscribe(t, "{name: %s, bus: %s, sink: %q, delivery: {timeout: 1m}}", jammed, bus, j.sink.url+jammed)
	_, err := node.Pause(t.Context(), jammed)
	check(t, err)
	return j
}

// add publishes batches that each fit in one message of the log, so a refused one has left nothing behind.
func (j *jam) add(events []cloudEvent, batchSize int) {
	j.t.Helper()
	for batch := range slices.Chunk(events, batchSize) {
		j.last = eventually(j.t, func() (resource.Position, error) {
			answer, err := j.node.PublishJSON(j.t.Context(), j.bus, must(json.Marshal(batch)))
			if err != nil {
				check(j.t, refusal(err, "maxbytes")) // trimming has not kept up
				return 0, err
			}
			return answer.Events[len(batch)-1].Position, nil
		})
		for _, e := range batch {
			j.accepted = append(j.accepted, e.ID)
		}
	}
}

func (j *jam) awaitTrimmed() {
	j.t.Helper()
	await(j.t, func() error {
		b, err := j.node.Bus(j.t.Context(), j.bus)
		return errors.Join(err, expect(b.Bytes <= b.MaxBytes/5*4, "the log holds %d bytes, with a maxbytes of %d", b.Bytes, b.MaxBytes))
	})
}

// release resumes the subscription, and demands that each event ends in exactly one way.
func (j *jam) release(reason string) (dead int, lost uint64) {
	j.t.Helper()
	_, err := j.node.Resume(j.t.Context(), jammed)
	check(j.t, err)
	if s := j.node.awaitStatus(j.t, jammed, "settle", settledAt(j.last)); s.Lost != nil {
		lost = s.Lost.Count
	}
	kept, letters := idsOf(j.sink.received(jammed)), j.node.deadLetters(j.t, jammed)
	check(j.t, expect(slices.Contains(kept, j.accepted[len(j.accepted)-1]), "the newest event was not delivered"))
	for _, letter := range letters {
		check(j.t, expect(strings.Contains(letter.Reason, reason), "a dead letter's reason does not name %s: %s", reason, letter.Reason))
		kept = append(kept, letter.Event.ID())
	}
	j.t.Logf("accepted %d events; delivered %d, dead-lettered %d, counted as lost %d", len(j.accepted), len(kept)-len(letters), len(letters), lost)
	slices.Sort(kept)
	check(j.t, expect(len(kept)+int(lost) == len(j.accepted) && len(slices.Compact(kept))+int(lost) == len(j.accepted), "events are missing or doubled"))
	return len(letters), lost
}

// redrive demands that every dead letter reaches the sink in the end.
func (j *jam) redrive() {
	j.t.Helper()
	await(j.t, func() error {
		_, err := j.node.RedriveWhere(j.t.Context(), jammed, client.DeadLetterQuery{})
		s := j.node.awaitStatus(j.t, jammed, "settle", settledAt(j.last))
		return errors.Join(err, expect(s.Delivered >= uint64(len(j.accepted)), "the redriven events are not all delivered: %+v", s))
	})
	got := idsOf(j.sink.received(jammed))
	slices.Sort(got)
	check(j.t, expect(slices.Equal(slices.Compact(got), slices.Sorted(slices.Values(j.accepted))), "the sink lacks events after the redrive"))
}

func TestFull(t *testing.T) {
	begin(t)

	t.Run("log", func(t *testing.T) {
		node := startNode(t, t.TempDir(), "--max-store", "1GiB")
		_, err := node.PutBus(t.Context(), "small", resource.BusSettings{MaxBytes: 4 << 20})
		check(t, err)
		j := newJam(t, node, "small")
		j.add(numbered("log", byForm(1000, 10_000), 10<<10), 20)
		j.awaitTrimmed()
		dead, lost := j.release("maxbytes")
		check(t, expect(dead > 0 && lost == 0, "the oldest events should have become dead letters"))
		j.redrive()
	})

	// A NATS server meets a lower limit by dropping the oldest messages, which the bus must never let it do.
	t.Run("limits-lowered", func(t *testing.T) {
		node := startNode(t, t.TempDir(), "--max-store", "1GiB")
		j := newJam(t, node, resource.DefaultBus)
		j.add(numbered("lowered", 600, 10<<10), 20)
		must(node.PutBus(t.Context(), resource.DefaultBus, resource.BusSettings{MaxBytes: 1 << 20}))
		j.awaitTrimmed()
		node.stop(t)
		newReplica(t, "lowered", append(node.flags, "--max-deadletters", "1MiB")...).refusesToStart(t, "--max-deadletters", "nothing was changed")
		node.start(t)
		_, lost := j.release("maxbytes")
		check(t, expect(lost == 0, "lowering a limit lost events"))
	})

	t.Run("backlog", func(t *testing.T) {
		node := startNode(t, t.TempDir(), "--max-store", "1GiB", "--max-backlog", "2KiB")
		j := newJam(t, node, resource.DefaultBus)
		j.add(numbered("backlog", byForm(6000, 30_000), 0), 500)
		node.awaitStatus(t, jammed, "have dead letters", func(s resource.Status) bool { return s.DeadLetters > 0 })
		_, lost := j.release("--max-backlog")
		check(t, expect(lost == 0, "events were lost although there was room for dead letters"))
		j.redrive()
	})

	t.Run("dead-letters", func(t *testing.T) {
		const count = 100
		node := startNode(t, t.TempDir(), "--max-store", "1GiB", "--max-deadletters", "64KiB")
		node.subscribe(t, "{name: doomed, sink: %q}", newSink(t).url)
		node.publish(t, resource.DefaultBus, poisoned(numbered("doomed", count, 1<<10)))
		node.awaitStatus(t, "doomed", "keep in its backlog what does not fit", func(s resource.Status) bool {
			return s.DeadLetters > 0 && s.Backlog > 0 && s.DeadLetters+s.Backlog == count && strings.Contains(s.LastError.Detail, "--max-deadletters")
		})
		seen := map[string]bool{}
		await(t, func() error {
			positions := []resource.Position{}
			for _, letter := range node.deadLetters(t, "doomed") {
				check(t, expect(!seen[letter.Event.ID()], "%s became a dead letter twice", letter.Event.ID()))
				seen[letter.Event.ID()], positions = true, append(positions, letter.Position)
			}
			if len(positions) > 0 {
				_, err := node.DeleteDeadLetters(t.Context(), "doomed", positions)
				check(t, err)
			}
			return expect(len(seen) == count, "%d of %d events have become dead letters", len(seen), count)
		})
	})

	t.Run("store", func(t *testing.T) {
		const budget = 32 << 20
		dir := t.TempDir()
		node := startNode(t, dir, "--max-store", fmt.Sprint(budget))
		_, err := node.PutBus(t.Context(), "large", resource.BusSettings{MaxBytes: budget})
		check(t, expect(err != nil && strings.Contains(err.Error(), "--max-store"), "a bus beyond the budget gave %v", err))

		j := newJam(t, node, resource.DefaultBus)
		j.add(numbered("store", byForm(500, 5000), 100<<10), 2)
		await(t, func() error {
			size, err := treeSize(dir)
			return errors.Join(err, expect(size <= budget, "the data directory holds %d bytes", size))
		})
		dead, lost := j.release("maxbytes")
		check(t, expect(dead > 0 && lost > 0, "with the log and the dead letters full, events should have been dropped"))
		loss := node.status(t, jammed).Lost
		node.awaitLog(t, `msg="events were lost" subscription=jammed .*from=`+loss.From.String())
		check(t, expect(loss.From < loss.To && loss.To < j.last, "the range of the loss is %+v", loss))
		check(t, expect(node.metric(t, `eventbus_lost_events_total{bus="default"}`) == float64(lost), "the metric disagrees with the status"))
	})
}

func treeSize(dir string) (size int64, err error) {
	err = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return err
	})
	return size, err
}

// logFillsUp freezes a shard's owner, so that nothing is trimmed until another replica has taken over.
func logFillsUp(t *testing.T, replicas fleet) {
	_, err := replicas[0].PutBus(t.Context(), "small", resource.BusSettings{MaxBytes: 1 << 20, Shards: 3})
	check(t, err)
	replicas.awaitEven(t, 4)
	replicas[1].freeze(t)
	publish := func() error {
		_, err := replicas[0].PublishJSON(t.Context(), "small", must(json.Marshal(numbered("large", 1, 200<<10))))
		return err
	}
	for err = publish(); err == nil; err = publish() {
		check(t, expect(!strings.Contains(replicas[0].log(), "did not stop cleanly"), "the log did not fill up before the failover"))
	}
	check(t, refusal(err, "maxbytes"))
	refused := time.Now()
	await(t, publish)
	timed(t, "events are accepted again", time.Since(refused), failoverLimit)
	replicas[1].thaw(t)
}

func TestFullDisk(t *testing.T) {
	if !*long {
		t.Skip("part of the long form, since it mounts a file system")
	}
	disk := t.TempDir()
	if out, err := exec.Command("mount", "-t", "tmpfs", "-o", "size=256m", "tmpfs", disk).CombinedOutput(); err != nil {
		t.Skipf("a small tmpfs cannot be mounted, which takes root on Linux: %v: %s", err, out)
	}
	t.Cleanup(func() { check(t, exec.Command("umount", disk).Run()) })
	node, step, ballast := startNode(t, filepath.Join(disk, "data")), steps(t), filepath.Join(disk, "ballast")

	fill := func(t *testing.T, spare int64) {
		file, err := os.Create(ballast)
		check(t, err)
		defer file.Close()
		for block := make([]byte, 1<<20); err == nil; {
			_, err = file.Write(block)
		}
		check(t, expect(errors.Is(err, syscall.ENOSPC), "filling the disk: %v", err))
		check(t, file.Truncate(must(file.Stat()).Size()-spare))
	}
	demandRefusal := func(t *testing.T) {
		node.awaitUnready(t, "disk")
		_, err := node.PublishJSON(t.Context(), resource.DefaultBus, must(json.Marshal(numbered("refused", 1, 0))))
		check(t, refusal(err, "disk"))
	}
	makeRoom := func(t *testing.T, tr *traffic) {
		check(t, os.Remove(ballast))
		timed(t, "recovery", tr.recovery(time.Now()), electionLimit)
		tr.flow()
	}

	step("nearly", func(t *testing.T) {
		tr := startTraffic(t, node)
		tr.sink.setDown(true)
		tr.awaitAccepted(500)
		fill(t, 32<<20)
		demandRefusal(t)
		tr.sink.setDown(false)
		for n, id := range tr.ids {
			// Dead letters wait for room too, and hold up their keys.
			node.awaitStatus(t, id, "deliver its backlog", func(s resource.Status) bool { return ordered(n) || s.Backlog < s.Matched/10 })
		}
		makeRoom(t, tr)
		tr.finish()
	})

	step("completely", func(t *testing.T) {
		tr := startTraffic(t, node)
		for range 3 {
			before := strings.Count(node.log(), "no space left")
			fill(t, 0)
			demandRefusal(t)
			await(t, func() error {
				return expect(strings.Count(node.log(), "no space left") > before, "no write has failed")
			})
			<-time.After(10 * time.Second) // longer than the lease
			demandRefusal(t)
			makeRoom(t, tr)
		}
		tr.finish()
	})

	step("killed-while-full", func(t *testing.T) {
		tr := startTraffic(t, node)
		tr.sink.setDown(true)
		tr.awaitAccepted(500)
		fill(t, 0)
		demandRefusal(t)
		node.kill()
		node.launch(t)
		node.awaitLog(t, "disk")
		node.awaitUnready(t, "")
		tr.sink.setDown(false)
		check(t, os.Remove(ballast))
		node.awaitReady(t)
		tr.flow()
		tr.finish()
	})
}
