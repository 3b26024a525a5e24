//go:build unix && !race

package faults

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/store"
)

// A fixture is a zip of a data directory that some version made, with its contents written down beside it. From format 2
// on it also has a backup of that directory, and there is a second fixture whose secrets are encrypted. Every later
// version must open every fixture, so one that was released is never made again.
const (
	fixtureData     = "data"
	fixtureContents = "contents.json"
	fixtureBackup   = "bus.backup"
	fixtureKeys     = "keys"
)

var (
	makeFixture      = flag.Bool("make-fixture", false, "make the fixtures of the present format, which must not exist yet")
	currentFixture   = fmt.Sprintf("testdata/format-%d.zip", store.Format)
	encryptedFixture = fmt.Sprintf("testdata/format-%d-encrypted.zip", store.Format)
)

func TestMakeFixture(t *testing.T) {
	if !*makeFixture {
		t.Skip("runs with -make-fixture")
	}
	for _, fixture := range []string{currentFixture, encryptedFixture} {
		check(t, expect(!exists(fixture), "%s exists; delete it first, if no release has that format", fixture))
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			dir := t.TempDir()
			if fixture == encryptedFixture {
				check(t, os.WriteFile(filepath.Join(dir, fixtureKeys), []byte("# This key is for tests, and protects nothing.\n"+strings.Repeat("0", 64)+"\n"), 0o600))
			}
			stockFixture(t, filepath.Join(dir, fixtureData))

			var packed bytes.Buffer
			archive := zip.NewWriter(&packed)
			check(t, archive.AddFS(os.DirFS(dir)))
			check(t, archive.Close())
			check(t, os.WriteFile(fixture, packed.Bytes(), 0o644))
		})
	}
}

// stockFixture makes a data directory, and puts its contents and its backup beside it.
func stockFixture(t *testing.T, dataDir string) {
	mended := restoreAndRepair(t, dataDir)
	loseRecord(t, dataDir)
	node := newReplica(t, "bus", slices.Concat(keyFlagsOf(dataDir), []string{"--data-dir", dataDir, "--shards", "2"})...)
	reopening := node.flags
	node.token = "the-token-of-the-fixture-maker"
	node.flags = slices.Concat(reopening, []string{"--tokens", "admin:" + node.token, "--allow-tenant-sink", "127.0.0.1/32"})
	node.start(t)
	c := fill(t, node)
	c.Waiting[mendedID] = mended
	c.stockFormat2(t, node)
	c.record(t, node)

	// A backup has the journals' last commits, and only a stop makes sure that those have everything.
	node.stop(t)
	node.flags, node.token = reopening, c.Format2.operatorSecret()
	node.start(t)
	check(t, os.WriteFile(beside(dataDir, fixtureBackup), must(os.ReadFile(node.backUp(t))), 0o600))
	node.stop(t)
	check(t, os.WriteFile(beside(dataDir, fixtureContents), must(json.Marshal(c)), 0o600))
}

func beside(dataDir, name string) string { return filepath.Join(filepath.Dir(dataDir), name) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// keyFlagsOf names the key file of a fixture, if it has one.
func keyFlagsOf(dataDir string) []string {
	if file := beside(dataDir, fixtureKeys); exists(file) {
		return []string{"--encryption-key-file", file}
	}
	return nil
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

// startNode runs a bus on a fixture's data, and signs in with a token that is stored there.
func (c contents) startNode(t *testing.T, dataDir string, flags ...string) *replica {
	t.Helper()
	r := newReplica(t, "bus", slices.Concat([]string{"--data-dir", dataDir}, keyFlagsOf(dataDir), flags)...)
	if c.Format2 != nil {
		r.token = c.Format2.operatorSecret()
	}
	r.start(t)
	return r
}

func TestFixturesOpenWhole(t *testing.T) {
	begin(t)
	for _, fixture := range []string{currentFixture, encryptedFixture} {
		check(t, expect(exists(fixture), "%s is missing: make it with -run MakeFixture -make-fixture", fixture))
	}
	for _, fixture := range must(filepath.Glob("testdata/format-*.zip")) {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			dir, c := unpack(t, fixture)
			c.verify(t, c.startNode(t, dir))
			dir, c = unpack(t, fixture)
			c.verifyStored(t, dir)
		})
	}
}

func TestTheBackupsOfFixturesAreRestored(t *testing.T) {
	begin(t)
	fixtures := slices.DeleteFunc(must(filepath.Glob("testdata/format-*.zip")), func(name string) bool { return name == "testdata/format-1.zip" })
	for _, fixture := range byForm([]string{"testdata/format-2-encrypted.zip"}, fixtures) {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			dir, c := unpack(t, fixture)
			check(t, os.RemoveAll(dir))
			eventbus(t, slices.Concat([]string{"restore", beside(dir, fixtureBackup), "--data-dir", dir}, keyFlagsOf(dir))...)
			c.verify(t, c.startNode(t, dir))
		})
	}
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
