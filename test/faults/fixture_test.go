//go:build unix && !race

package faults

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/delivery"
)

// A fixture is a zip of a data directory that some version made, with its contents written down beside it. Every
// later version must open every fixture, so one that was released is never made again.
const (
	fixtureData     = "data"
	fixtureContents = "contents.json"
)

var (
	makeFixture    = flag.Bool("make-fixture", false, "make the fixture of the present format, which must not exist yet")
	currentFixture = fmt.Sprintf("testdata/format-%d.zip", store.Format)
)

func TestMakeFixture(t *testing.T) {
	if !*makeFixture {
		t.Skip("runs with -make-fixture")
	}
	_, err := os.Stat(currentFixture)
	check(t, expect(err != nil, "%s exists; delete it first, if no release has that format", currentFixture))
	dir := t.TempDir()
	node := startNode(t, filepath.Join(dir, fixtureData), "--max-store", "128MiB", "--shards", "2")
	c := stock(t, node)
	node.stop(t)
	check(t, os.WriteFile(filepath.Join(dir, fixtureContents), must(json.Marshal(c)), 0o600))

	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	check(t, archive.AddFS(os.DirFS(dir)))
	check(t, archive.Close())
	check(t, os.WriteFile(currentFixture, packed.Bytes(), 0o644))
}

func unpack(t *testing.T, fixture string) (dataDir string, c contents) {
	t.Helper()
	archive, err := zip.OpenReader(fixture)
	check(t, err)
	defer archive.Close()
	dir := t.TempDir()
	check(t, os.CopyFS(dir, archive))
	check(t, json.Unmarshal(must(fs.ReadFile(archive, fixtureContents)), &c))
	return filepath.Join(dir, fixtureData), c
}

func TestFixturesOpenWhole(t *testing.T) {
	begin(t)
	fixtures := must(filepath.Glob("testdata/format-*.zip"))
	check(t, expect(slices.Contains(fixtures, currentFixture), "%s is missing: make it with -run MakeFixture -make-fixture", currentFixture))
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			dir, c := unpack(t, fixture)
			c.verify(t, startNode(t, dir))
			dir, c = unpack(t, fixture)
			c.verifyHidden(t, dir)
		})
	}
}

// verifyHidden reads what the API cannot show: secrets, the rate that a sink has allowed, and the leases and dead letters
// that a running bus ends when the fixture is old enough.
func (c contents) verifyHidden(t *testing.T, dir string) {
	st, err := store.Open(t.Context(), store.Config{DataDir: dir})
	check(t, err)
	defer st.Close()
	mostShards := slices.MaxFunc(c.Buses, func(a, b resource.Bus) int { return a.Shards - b.Shards }).Shards
	var got []resource.DeadLetter
	var lanes []*backlog.Lane
	for _, id := range must(st.Logs(t.Context(), c.Made.Add(time.Hour))) {
		for n := range mostShards {
			shard := store.ShardID{Bus: id, Number: n}
			got = append(got, storedDeadLetters(t, st.DeadLetters(shard))...)
			lanes = slices.AppendSeq(lanes, maps.Values(must(backlog.Restore(must(st.ReadJournal(t.Context(), shard)).Commits)).Lanes))
		}
	}
	if c.Pulled != nil {
		c.Pulled.verifyJournal(t, lanes)
	}
	var perSecond float64
	for _, lane := range lanes {
		perSecond += lane.Progress.AllowedRate
	}
	sameJSON(t, "the allowed rate", perSecond, float64(c.AllowedRate)/time.Minute.Seconds())
	byID := func(a, b resource.DeadLetter) int {
		return cmp.Or(strings.Compare(a.Event.ID(), b.Event.ID()), a.Time.Compare(b.Time))
	}
	want := slices.Concat(slices.Collect(maps.Values(c.DeadLetters))...)
	sameJSON(t, "the stored dead letters", slices.SortedFunc(slices.Values(withCauses(got)), byID), slices.SortedFunc(slices.Values(withCauses(want)), byID))

	sender := delivery.NewSender(delivery.Config{})
	defer sender.Close()
	engine, err := bus.Start(t.Context(), bus.Config{Store: st, Sender: sender})
	check(t, err)
	defer func() { check(t, engine.Stop(t.Context())) }()
	for id, secrets := range c.Secrets {
		stored := string(must(json.Marshal(must(engine.Subscription(t.Context(), id)))))
		for _, secret := range secrets {
			check(t, expect(strings.Contains(stored, `"`+secret+`"`), "%s has lost the secret %s", id, secret))
		}
	}
}

// storedDeadLetters reads a shard's dead letters, whether they have their events with them or share them.
func storedDeadLetters(t *testing.T, stored store.DeadLetters) (letters []resource.DeadLetter) {
	var all []store.ScannedDead
	for scan, more := stored.Scan(), true; more; {
		records, further, err := scan.Next(t.Context())
		check(t, err)
		all, more = append(all, records...), further
	}
	shared := map[resource.Position]store.Item{}
	for _, scanned := range all {
		if copies, ok := scanned.Record.(store.DeadCopies); ok {
			for _, c := range copies.Copies {
				shared[c.Position] = c.Item
			}
		}
	}
	for _, scanned := range all {
		switch r := scanned.Record.(type) {
		case store.DeadLetter:
			letters = append(letters, resource.DeadLetter{Position: r.Position, Event: r.Item.Event, Reason: r.Reason, Attempts: r.Attempts, Time: r.Time})
		case store.DeadList:
			for _, e := range r.Entries {
				letters = append(letters, resource.DeadLetter{Position: e.Position, Event: shared[e.Position].Event, Reason: r.Reason, Attempts: e.Attempts, Time: r.Time})
			}
		}
	}
	return letters
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	begin(t)
	newer := fmt.Sprint(store.Format + 1)

	t.Run("embedded", func(t *testing.T) {
		dir, _ := unpack(t, currentFixture)
		check(t, os.WriteFile(filepath.Join(dir, "format"), []byte(newer+"\n"), 0o600))
		before := describeTree(t, dir)
		newReplica(t, "bus", "--data-dir", dir).refusesToStart(t, "format "+newer, "nothing was changed")
		sameJSON(t, "the data directory", describeTree(t, dir), before)
	})

	t.Run("external", func(t *testing.T) {
		server := newNATS(t, "nats", "")
		server.start(t)
		r := newReplica(t, "bus", "--nats-url", server.url())
		r.start(t)
		r.stop(t)
		check(t, server.observe(func(ctx context.Context, js jetstream.JetStream) error {
			_, err := js.Publish(ctx, "$KV.eventbus_catalog.layout", []byte(`{"format": `+newer+`, "budget": "of another type"}`))
			return err
		}))
		before := server.describe(t)
		r.flags = append(r.flags, "--max-store", "1GiB")
		r.refusesToStart(t, "format "+newer, "nothing was changed")
		sameJSON(t, "the streams", server.describe(t), before)
	})
}

func (n *natsServer) describe(t *testing.T) map[string]any {
	all := map[string]any{}
	for _, s := range eventually(t, n.streams) {
		all[s.Config.Name] = []any{s.Config, s.State}
	}
	return all
}

func describeTree(t *testing.T, dir string) (lines []string) {
	check(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			content, _ := os.ReadFile(path) // none for a directory
			lines = append(lines, fmt.Sprintf("%s %s %s %x", path, info.Mode(), info.ModTime(), sha256.Sum256(content)))
		}
		return err
	}))
	return lines
}
