//go:build unix && !race

package faults

import (
	"bytes"
	"encoding/hex"
	"flag"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eventbus/eventbus/internal/keyring"
	"github.com/eventbus/eventbus/pkg/client"
)

var sealedSubscriptions = flag.Int("sealed-subscriptions", 10_000, "how many subscriptions the tests of a change of key have")

const (
	keyChangeBegun    = "the secrets are being stored anew"
	keyChangeFinished = "the secrets are now encrypted"
	sealedSecret      = "a-planted-secret"
)

// keyFlags names a file with a key for each hex digit, or the word none for a dash.
func keyFlags(t *testing.T, digits string) []string {
	var lines []string
	for _, digit := range digits {
		lines = append(lines, strings.Replace(strings.Repeat(string(digit), 64), strings.Repeat("-", 64), "none", 1))
	}
	return []string{"--encryption-key-file", writeFile(t, "keys", []byte(strings.Join(lines, "\n")))}
}

// keyMark returns the bytes that everything under a key holds.
func keyMark(t *testing.T, digit string) string {
	return string(must(hex.DecodeString(string(must(keyring.Read(keyFlags(t, digit)[1])).First()))))
}

func filesWith(t *testing.T, dir, text string) (files []string) {
	check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		// A directory has no content, and neither has what a running server has just removed.
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(text)) {
			files = append(files, strings.TrimPrefix(path, dir))
		}
		return nil
	}))
	return files
}

func TestFixturesOpenWithAKey(t *testing.T) {
	begin(t)
	for _, fixture := range byForm([]string{"testdata/format-1.zip"}, must(filepath.Glob("testdata/format-?.zip"))) {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			dir, c := unpack(t, fixture)
			check(t, expect(len(filesWith(t, dir, "fixture-password")) > 0, "the search does not find a secret in clear"))
			node := c.startNode(t, dir, keyFlags(t, "a")...)
			for _, secret := range c.Secrets["ordered"] {
				sameJSON(t, "the files with "+secret, filesWith(t, dir, secret), nil)
			}
			// What was deleted is erased by now, so that not even a kill brings it back.
			node.kill()
			node.start(t)
			c.verify(t, node)
		})
	}
}

func needsLongForm(t *testing.T) {
	if !*long {
		t.Skip("part of the long form")
	}
	begin(t)
}

func sealedName(n int) string { return fmt.Sprint("s", n) }

// everyTenth is true of the subscriptions that are deleted again.
func everyTenth(n int) bool { return n%10 == 9 }

func eachNumber(t *testing.T, count int, do func(n int) error) {
	var workers errgroup.Group
	workers.SetLimit(16)
	for n := range count {
		workers.Go(func() error { return do(n) })
	}
	check(t, workers.Wait())
}

// stockSecrets returns the version of each subscription that stays.
func stockSecrets(t *testing.T, r *replica, count int) []uint64 {
	versions := make([]uint64, count+count/9)
	eachNumber(t, len(versions), func(n int) error {
		s, err := r.CreateSubscriptionJSON(t.Context(), fmt.Appendf(nil,
			`{"name": %q, "types": ["t%d"], "sink": "http://127.0.0.1:9/%s-%[2]d"}`, sealedName(n), n, sealedSecret))
		if versions[n] = s.Version; err == nil && everyTenth(n) {
			_, err = r.DeleteSubscription(t.Context(), s.ID, 0)
		}
		return err
	})
	return versions
}

func verifySecrets(t *testing.T, r *replica, versions []uint64) {
	eachNumber(t, len(versions), func(n int) error {
		s, err := r.Subscription(t.Context(), sealedName(n))
		if everyTenth(n) {
			return expect(client.HasStatus(err, http.StatusNotFound), "%s was deleted, and now gives %v", sealedName(n), err)
		}
		return expect(err == nil && s.Version == versions[n] && strings.HasSuffix(s.Sink, fmt.Sprint(sealedSecret, "-", n)),
			"%s has the sink %q and the version %d, which was %d: %v", sealedName(n), s.Sink, s.Version, versions[n], err)
	})
	sameJSON(t, "the findings", r.findings(t), nil)
}

func TestAChangeOfKeySurvivesBeingKilled(t *testing.T) {
	needsLongForm(t)
	t.Run("embedded", func(t *testing.T) {
		dir := t.TempDir()
		killKeyChanges(t, dir, "--data-dir", dir, "--sync", "interval")
	})
	t.Run("external", func(t *testing.T) {
		server := newNATS(t, "nats", "")
		server.start(t)
		killKeyChanges(t, server.dir, "--nats-url", server.url())
	})
}

func killKeyChanges(t *testing.T, dir string, flags ...string) {
	r, luck := newReplica(t, "bus", flags...), dice(t.Name())
	r.start(t)
	versions := stockSecrets(t, r, *sealedSubscriptions)
	r.stop(t)
	// How long a change takes here is learnt as it goes: a kill that comes too late makes the next one earlier.
	span, interrupted := time.Second, 0
	for _, step := range []struct{ keys, gone string }{{"a", sealedSecret}, {"ba", keyMark(t, "a")}, {"cb", keyMark(t, "b")}, {"dc", keyMark(t, "c")}} {
		r.flags = slices.Concat(flags, keyFlags(t, step.keys))
		for range 8 {
			r.spawn(t)
			if r.awaitLog(t, keyChangeBegun+"|msg=ready")[0] != keyChangeBegun {
				r.kill()
				break
			}
			time.Sleep(time.Duration(luck.Int64N(int64(span))))
			r.kill()
			if strings.Contains(r.log(), keyChangeFinished) {
				span /= 2
				break
			}
			interrupted++
		}
		r.start(t)
		r.stop(t)
		sameJSON(t, "the files with what "+step.keys+" has replaced", filesWith(t, dir, step.gone), nil)
	}
	t.Logf("%d kills came in the middle of a change", interrupted)
	check(t, expect(interrupted > 0, "no kill came in time"))
	r.flags = slices.Concat(flags, keyFlags(t, "d"))
	r.start(t)
	verifySecrets(t, r, versions)
}

func TestAKeyIsBroughtInAndRotatedUnderLoad(t *testing.T) {
	needsLongForm(t)
	servers := newNATSCluster(t)
	servers.start(t)
	servers.awaitFormed(t)
	flags := []string{"--shards", fmt.Sprint(upgradeShards), "--nats-url", servers[0].url() + "," + servers[1].url() + "," + servers[2].url(), "--replicas", "3"}
	replicas := fleet{newReplica(t, "bus-0", flags...), newReplica(t, "bus-1", flags...)}
	replicas.start(t)
	versions := stockSecrets(t, replicas[0], 200)
	tr := startTraffic(t, replicas...)
	newReplica(t, "early", slices.Concat(flags, keyFlags(t, "a"))...).refusesToStart(t, "runs without the key", "nothing was changed")
	for _, keys := range []string{"-a", "a", "ab", "ba", "b"} {
		for _, r := range replicas {
			r.stop(t)
			r.flags = slices.Concat(flags, keyFlags(t, keys))
			r.start(t)
			replicas.awaitEven(t, upgradeShards)
			tr.flow()
		}
	}
	tr.finishExactlyOnce()
	verifySecrets(t, replicas[0], versions)
	for _, server := range servers {
		for _, file := range slices.Concat(filesWith(t, server.dir, sealedSecret), filesWith(t, server.dir, keyMark(t, "a"))) {
			// The servers compact their Raft logs, which are in the system account, when they see fit.
			check(t, expect(strings.Contains(file, "$SYS"), "%s of %s has what was replaced", file, server.name))
			t.Logf("%s still has what was replaced in %s", server.name, file)
		}
	}
}

func TestAKeyWaitsForTheLastReleaseToGo(t *testing.T) {
	begin(t)
	server, replicas := startOldFleet(t, buildLastRelease(t), 1)
	versions := stockSecrets(t, replicas[0], 20)
	r := newReplica(t, "new", append(keyFlags(t, "a"), "--nats-url", server.url())...)
	r.refusesToStart(t, "a replica of an earlier release", "nothing was changed")
	replicas[0].stop(t)
	r.start(t)
	verifySecrets(t, r, versions)
	sameJSON(t, "the files with a secret", filesWith(t, server.dir, sealedSecret), nil)
	replicas[0].refusesToStart(t, "format 2")
}

// TestStartsWithAndWithoutAKey reports how long starts take, with and without a change of key.
func TestStartsWithAndWithoutAKey(t *testing.T) {
	needsLongForm(t)
	measure := func(t *testing.T, stocking, flags []string) {
		r := newReplica(t, "bus", stocking...)
		r.start(t)
		versions := stockSecrets(t, r, *sealedSubscriptions)
		for _, keys := range []string{"", "", "", "a", "a", "a", "a", "ba"} {
			r.stop(t)
			if r.flags = flags; keys != "" {
				r.flags = slices.Concat(flags, keyFlags(t, keys))
			}
			began := time.Now()
			r.start(t)
			t.Logf("a start with the keys %q took %.2f s; it changed the key: %t", keys, time.Since(began).Seconds(), strings.Contains(r.log(), keyChangeFinished))
		}
		verifySecrets(t, r, versions)
	}
	t.Run("embedded", func(t *testing.T) {
		flags := []string{"--data-dir", t.TempDir()}
		measure(t, append(flags, "--sync", "interval"), flags)
	})
	t.Run("external", func(t *testing.T) {
		server := newNATS(t, "nats", "")
		server.start(t)
		flags := []string{"--nats-url", server.url()}
		measure(t, flags, flags)
	})
}
