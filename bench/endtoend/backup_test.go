//go:build linux

package endtoend

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

var storedEvents = flag.Int("stored", 50_000, "real events in the store that BenchmarkBackup copies")

// BenchmarkBackup measures ingest while backups run one after another, against the same without any. The backups go to
// the disk that the store is on. It then measures a backup and a restore by themselves, beside a synced copy of the data directory.
func BenchmarkBackup(b *testing.B) {
	for _, sync := range []string{syncing, notSyncing} {
		b.Run(sync, func(b *testing.B) {
			w := github(b, 100)
			dir, file := seededDir(b, w), filepath.Join(b.TempDir(), "bus.backup")
			s := start(b, "bus", w, child(serveArgs(dir, sync)...))
			fill := theSink.expect(w, *storedEvents)
			check(b, fill.flood(s.url, batchSize))
			fill.wait(b)
			backUp := func() error { return command(binary(b), "backup", file, "--url", s.url) }
			binary(b)

			megabytes := s.metric(`eventbus_log_bytes{bus="default"}`) / 1e6
			speeds := map[string][]float64{}
			for range *rounds {
				target := b.TempDir()
				for name, work := range map[string]func() error{
					"copy": func() error {
						return command("sh", "-c", `cp -r "$0" "$1" && sync -f "$1"`, dir, filepath.Join(target, "copy"))
					},
					"backup": backUp,
				} {
					speeds[name] = append(speeds[name], megabytes/timed(b, work))
				}
				restore := func() error {
					return command(binary(b), "restore", file, "--data-dir", filepath.Join(target, "restored"))
				}
				speeds["restore"] = append(speeds["restore"], megabytes/timed(b, restore))
				check(b, os.RemoveAll(target))
			}
			info, err := os.Stat(file)
			check(b, err)
			report(b, megabytes, "store-MB")
			report(b, float64(info.Size())/1e6, "file-MB")
			for name, values := range speeds {
				report(b, median(values), name+"-MB/s")
			}

			var alone, beside ingestTurns
			for range *rounds {
				alone.take(s, nil)
				beside.take(s, backUp)
			}
			alone.report(b, "alone")
			beside.report(b, "backup")
			report(b, median(beside.rates)/median(alone.rates), "backup/alone")
			report(b, s.megabytes(peakResident), "peak-MB")
		})
	}
}

func command(name string, args ...string) error {
	if output, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}

func timed(tb testing.TB, work func() error) (seconds float64) {
	began := time.Now()
	check(tb, work())
	return time.Since(began).Seconds()
}

// ingestTurns has the events a second of each turn, and the milliseconds that each request took.
type ingestTurns struct{ rates, latencies []float64 }

// take posts small events that match nothing, one a request, as fast as the bus answers. A turn lasts for the window,
// and then until the work that is repeated beside it has ended.
func (t *ingestTurns) take(s *subject, work func() error) {
	ctx, end := context.WithCancel(context.Background())
	defer end()
	group, ctx := errgroup.WithContext(ctx)
	began, latencies := time.Now(), make([][]float64, producers)
	for n := range producers {
		group.Go(func() error {
			for body := notice.append(nil, "1", ""); ctx.Err() == nil; {
				sent := time.Now()
				if err := post(s.url+"/events", structuredType, body); err != nil {
					return err
				}
				latencies[n] = append(latencies[n], milliseconds(time.Since(sent)))
			}
			return nil
		})
	}
	for work != nil && time.Since(began) < *window {
		check(s.tb, work())
	}
	time.Sleep(*window - time.Since(began))
	end()
	check(s.tb, group.Wait())
	all := slices.Concat(latencies...)
	t.rates, t.latencies = append(t.rates, float64(len(all))/time.Since(began).Seconds()), append(t.latencies, all...)
}

func (t *ingestTurns) report(b *testing.B, name string) {
	report(b, median(t.rates), name+"-events/s")
	report(b, quantile(t.latencies, 0.99), name+"-p99-ms")
	report(b, slices.Max(t.latencies), name+"-max-ms")
}
