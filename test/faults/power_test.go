//go:build unix && !race

package faults

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
)

// A disk is a file system in an image. The image holds only what the kernel has written out, as a real disk would.
type disk struct{ image, dir string }

func newDisk(t *testing.T) *disk {
	if !*long {
		t.Skip("part of the long form, since it mounts a file system")
	}
	d := &disk{image: writeFile(t, "disk.img", nil), dir: t.TempDir()}
	check(t, os.Truncate(d.image, 1<<30))
	for _, command := range [][]string{{"mkfs.ext4", "-q", "-F", d.image}, d.mount()} {
		if out, err := exec.Command(command[0], command[1:]...).CombinedOutput(); err != nil {
			t.Skipf("an image cannot be mounted, which takes root, mkfs.ext4 and a loop device on Linux: %v: %s", err, out)
		}
	}
	t.Cleanup(func() { check(t, exec.Command("umount", d.dir).Run()) })
	return d
}

// mount keeps the file system from committing by itself, which makes a cut harsher, and the copy of the image steady.
func (d *disk) mount() []string { return []string{"mount", "-o", "loop,commit=600", d.image, d.dir} }

// cutPower ends the process, and takes from the disk whatever was only in memory.
func (d *disk) cutPower(t *testing.T, r *replica) {
	r.kill()
	run(t, "cp", "--sparse=always", d.image, d.image+".cut")
	run(t, "umount", d.dir)
	check(t, os.Rename(d.image+".cut", d.image))
	run(t, d.mount()...)
}

// unsynced is more than "--sync interval" may lose.
const unsynced = 3 * time.Second

func TestPowerCuts(t *testing.T) {
	begin(t)
	for _, sync := range []string{"always", "interval"} {
		t.Run("sync-"+sync, func(t *testing.T) {
			d := newDisk(t)
			node := startNode(t, filepath.Join(d.dir, "data"), "--sync", sync, "--shards", "2", "--max-store", "512MiB")
			tr := startTraffic(t, node)
			var cuts []time.Time
			for round := range 6 {
				tr.sink.setDown(round%2 == 1)
				tr.awaitAccepted(700)
				// The settings of a stream that was just made are the most exposed of all files.
				name := fmt.Sprint("bus-", round)
				must(node.PutBus(t.Context(), name, resource.BusSettings{MaxBytes: 1 << 20}))
				cuts = append(cuts, time.Now())
				d.cutPower(t, node)
				tr.sink.setDown(false)
				node.start(t)
				for _, f := range node.findings(t) {
					t.Logf("after cut %d: %s", round, f.Detail)
					check(t, expect(!strings.Contains(f.Detail, "the settings"), "a stream's settings were not synced"))
				}
				_, err := node.Bus(t.Context(), name)
				check(t, expect(err == nil || sync == "interval", "the new bus is gone: %v", err))
				must(node.PutBus(t.Context(), name, resource.BusSettings{MaxBytes: 1 << 20}))
				node.publish(t, name, numbered(name, 1, 0))
				tr.flow()
			}
			if sync == "always" {
				tr.finish()
			} else {
				tr.finishAfterCuts(cuts)
			}
		})
	}
}

// finishAfterCuts lets only those events be gone that were accepted just before a cut.
func (tr *traffic) finishAfterCuts(cuts []time.Time) {
	tr.settle()
	gone := map[string]bool{}
	for _, id := range tr.ids {
		first, _ := tr.checkArrivals(id, false)
		letters := tr.checkDeadLetters(tr.fleet[0], id)
		for _, sent := range tr.sent {
			if _, arrived := first[sent.ID]; !sent.accepted || arrived || letters[sent.ID] {
				continue
			}
			gone[sent.ID] = true
			exposed := slices.ContainsFunc(cuts, func(cut time.Time) bool { return cut.Sub(sent.at).Abs() < unsynced })
			// A dead letter is as exposed as an event is, and is written later.
			counted := sent.Type == poison && tr.fleet[0].status(tr.t, id).Lost != nil
			check(tr.t, expect(exposed || counted, "%s lost %s, which was accepted long before a cut", id, sent.ID))
		}
	}
	tr.t.Logf("%d cuts cost %d of %d accepted events", len(cuts), len(gone), tr.accepted)
}
