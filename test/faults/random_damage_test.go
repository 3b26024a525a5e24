//go:build unix && !race

package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var damageRounds = flag.Int("damage-rounds", 0, "how often each kind of stopped store is damaged at random; 0 leaves it to the form")

func TestRandomDamage(t *testing.T) {
	begin(t)
	for _, kind := range []struct {
		name             string
		external, killed bool
		rounds           int
	}{
		{"embedded-stopped", false, false, byForm(3, 130)},
		{"embedded-killed", false, true, byForm(3, 130)},
		{"external-stopped", true, false, byForm(0, 60)},
		{"external-killed", true, true, byForm(0, 60)},
	} {
		if kind.rounds == 0 {
			continue
		}
		if *damageRounds > 0 {
			kind.rounds = *damageRounds
		}
		t.Run(kind.name, func(t *testing.T) {
			begin(t)
			s, tally := newSpecimen(t, kind.external, kind.killed), map[string]int{}
			for round := range kind.rounds {
				t.Run(fmt.Sprint(round), func(t *testing.T) { tally[s.survive(t, dice(t.Name()))]++ })
			}
			t.Logf("outcomes: %v", tally)
		})
	}
}

// survive damages a copy of the specimen, and returns the outcome.
func (s *specimen) survive(t *testing.T, luck *rand.Rand) (outcome string) {
	site := s.copy(t)
	what := damageAtRandom(t, site.dir, luck)
	t.Log(what)
	// Nothing of ours runs before an external server has loaded its store, and that may never end. This is the remedy
	// in docs/damage.md.
	serverHung := s.external && !site.server.startWithin(t, 15*time.Second)
	if serverHung {
		check(t, os.RemoveAll(filepath.Join(streamsIn(site.dir), streamInPath.FindStringSubmatch(what)[1])))
		site.server.start(t)
	}
	var named bool
	// Operators may or may not check a store before they start it.
	if luck.IntN(4) == 0 {
		before := describeTree(t, site.dir)
		code, text := site.check(t)
		check(t, expect(code == 0 || code == exitDamaged, "a check ended with %d:\n%s", code, text))
		check(t, expect(s.external || slices.Equal(describeTree(t, site.dir), before), "a check changed the data directory"))
		named = code == exitDamaged
		t.Log(site.repair(t))
	}
	site.startServer(t)
	site.spawn(t)
	refused := site.awaitLog(t, "msg=ready|eventbus check --repair")[0] != "msg=ready"
	if refused {
		check(t, expect(site.exitCode(t) != 0, "a refused start ended with success"))
		site.repair(t)
		site.spawn(t)
	}
	site.connect(t)
	site.awaitReady(t)
	gone := s.verify(t, site)
	named = named || refused || len(site.findings(t)) > 0
	check(t, expect(gone == 0 || named, "%d events are gone, and no finding says why", gone))
	site.stop(t)
	switch {
	case serverHung:
		return "the server hung until the stream was moved away"
	case refused:
		return "refused, then repaired"
	case gone > 0:
		return "named, with a counted loss"
	case named:
		return "named, with no loss"
	}
	return "no effect"
}

const exitDamaged = 3

var streamInPath = regexp.MustCompile(`/streams/([^/]+)/`)

// In a block, a record's subject comes after recordHead bytes.
var subjectOfRecord = regexp.MustCompile(`eventbus\.|\$KV\.`)

const recordHead = 22

// damageAtRandom flips a bit in one file of a store, cuts it off or removes it, and says which. Each stream is as
// likely as any other, whatever its size.
func damageAtRandom(t *testing.T, dir string, luck *rand.Rand) string {
	streams := must(os.ReadDir(streamsIn(dir)))
	var files []string
	if n := luck.IntN(len(streams) + 1); n < len(streams) {
		files = filesOf(dir, streams[n].Name(), luck.IntN(4) > 0)
	} else {
		files = must(filepath.Glob(filepath.Join(dir, "format")))
	}
	files = slices.DeleteFunc(files, func(path string) bool { return must(os.Stat(path)).Size() == 0 })
	if len(files) == 0 {
		return damageAtRandom(t, dir, luck)
	}
	path := files[luck.IntN(len(files))]
	content, name := must(os.ReadFile(path)), strings.TrimPrefix(path, dir)
	at := luck.IntN(len(content))
	// A few large records would otherwise take nearly all the damage to their stream.
	if subjects := subjectOfRecord.FindAllIndex(content, -1); len(subjects) > 0 && luck.IntN(2) == 0 {
		at = min(max(subjects[luck.IntN(len(subjects))][0]-recordHead, 0)+luck.IntN(200), len(content)-1)
	}
	switch luck.IntN(4) {
	case 0:
		check(t, os.Remove(path))
		return "removed " + name
	case 1:
		check(t, os.Truncate(path, int64(at)))
		return fmt.Sprintf("cut %s from %d to %d bytes", name, len(content), at)
	}
	content[at] ^= 1 << luck.IntN(8)
	check(t, os.WriteFile(path, content, 0o600))
	return fmt.Sprintf("flipped a bit in byte %d of %d of %s", at, len(content), name)
}

// filesOf returns a stream's blocks of messages, or else its settings and indexes.
func filesOf(dir, stream string, blocks bool) []string {
	if blocks {
		return blocksOf(dir, stream)
	}
	stream = filepath.Join(streamsIn(dir), stream)
	return slices.Concat(must(filepath.Glob(stream+"/meta.*")), must(filepath.Glob(stream+"/msgs/*.db")))
}
