//go:build unix && !race

package faults

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
)

const (
	catalogStream = "KV_eventbus_catalog"
	copyStream    = "EVENTBUS_CATALOG_COPY"
	journalStream = "EVENTBUS_JOURNAL"
	deadStream    = "EVENTBUS_DEADLETTERS"

	// These are in the subjects of the records that shared dead letters take.
	deadList, deadCopies = ".list.", ".shared.copies."
)

// flip damages the records of a stream at those occurrences of a text that pick accepts, and returns how many there are.
func (s *site) flip(t *testing.T, stream, text string, pick func(n int) bool) (count int) {
	t.Helper()
	for _, path := range blocksOf(s.dir, stream) {
		block := must(os.ReadFile(path))
		for rest := block; bytes.Contains(rest, []byte(text)); count++ {
			rest = rest[bytes.Index(rest, []byte(text))+len(text):]
			if pick(count) {
				rest[8] ^= 1
			}
		}
		check(t, os.WriteFile(path, block, 0o600))
	}
	check(t, expect(count > 0, "%s has no %q", stream, text))
	return count
}

func every(int) bool { return true }

func only(wanted int) func(int) bool { return func(n int) bool { return n == wanted } }

func TestDamageToAStoppedStore(t *testing.T) {
	begin(t)
	type kind struct{ external, killed bool }
	for _, k := range byForm([]kind{{false, true}}, []kind{{false, true}, {false, false}, {true, true}, {true, false}}) {
		t.Run(fmt.Sprintf("external=%t,killed=%t", k.external, k.killed), func(t *testing.T) {
			s := newSpecimen(t, k.external, k.killed)
			t.Run("none", s.noDamage)
			t.Run("catalog", s.catalogIsDamaged)
			t.Run("chunk", s.chunkIsDamaged)
			t.Run("shared-dead-letters", s.sharedDeadLettersAreDamaged)
			if *long {
				t.Run("dead-letter", s.deadLetterIsDamaged)
				t.Run("killed-repair", s.repairIsKilled)
			}
			t.Run("journal", s.journalIsDamaged)
			t.Run("settings", s.settingsAreEmpty)
			t.Run("last-message", s.lastMessageIsDamaged)
			if !k.external {
				t.Run("record-and-copy", s.recordsAreGone)
				t.Run("format-file", s.formatFileIsDamaged)
			}
		})
	}
}

func (s *specimen) verifyNoLoss(t *testing.T, site *site) {
	t.Helper()
	gone := s.verify(t, site)
	check(t, expect(gone == 0, "%d events are gone", gone))
}

func (s *specimen) noDamage(t *testing.T) {
	site := s.copy(t)
	code, text := site.check(t)
	check(t, expect(code == 0 && regexp.MustCompile(`sound, with 6 subscriptions and 1,2[78]\d events in 3 logs`).MatchString(text), "a check ended with %d:\n%s", code, text))
	site.start(t)
	code, text = site.check(t)
	check(t, expect(code == 1 && strings.Contains(text, "stop "), "a check of a running bus ended with %d:\n%s", code, text))
	s.verifyNoLoss(t, site)
	sameJSON(t, "the findings", site.findings(t), nil)
}

func (s *specimen) catalogIsDamaged(t *testing.T) {
	site := s.copy(t)
	for _, key := range []string{"subscription.waiting", "bus.default", "layout"} {
		site.flip(t, catalogStream, key, every)
	}
	site.start(t)
	site.awaitFinding(t, damage.Catalog, "subscription.waiting")
	site.awaitFinding(t, damage.Catalog, "bus.default")
	s.verifyNoLoss(t, site)
}

func (s *specimen) recordsAreGone(t *testing.T) {
	site := s.copy(t)
	for _, key := range []string{"subscription.waiting", "subscription.rejected", "bus.orders", "layout"} {
		site.flip(t, catalogStream, key, every)
		site.flip(t, copyStream, key, every)
	}
	site.start(t)
	site.awaitFinding(t, damage.Catalog, "a backlog of 1200")
	site.awaitFinding(t, damage.Catalog, "the record of a bus is gone")
	site.awaitFinding(t, damage.Catalog, "budget")
	standIns := map[string]resource.Status{}
	for _, sub := range must(client.Collect(site.Subscriptions(t.Context(), client.SubscriptionQuery{Search: "recovered-"}), 0)) {
		standIns[sub.Bus] = site.status(t, sub.ID)
	}
	waiting, rejected := standIns["default"], standIns["orders"]
	check(t, expect(waiting.Backlog == 1200 && rejected.DeadLetters == specimenLetters && strings.Contains(waiting.Damage, "replace"), "the stand-ins are %+v", standIns))

	// What arrives before the decision meets the filter that comes with it.
	site.publish(t, "default", slices.Concat(numbered("wanted", 1, 0), numbered("unwanted", 1, 0)))
	definition := fmt.Appendf(nil, "{sink: %q, source: wanted, protocolsettings: {mode: batch}, delivery: {batch: {size: 100, wait: 1ms}}}", s.sink.url+"decided")
	must(site.UpdateSubscriptionJSON(t.Context(), waiting.ID, definition, 0))
	site.awaitStatus(t, waiting.ID, "deliver", func(s resource.Status) bool { return s.Delivered == 1201 && s.Matched == 1201 && s.Lag == 0 })
	must(site.DeleteSubscription(t.Context(), rejected.ID, 0))
	site.kill()
	site.start(t)
	sameJSON(t, "the findings of the next start", site.findings(t), nil)
	check(t, expect(site.status(t, "ordered").Backlog == 40, "the recovered bus has lost a backlog"))
}

func (s *specimen) chunkIsDamaged(t *testing.T) {
	site := s.copy(t)
	site.flip(t, "EVENTBUS_BACKLOG", "eventbus.backlog.", only(1))
	site.start(t)
	s.verifyNoLoss(t, site)
	site.awaitFinding(t, damage.Backlog, "the log is read again")
	check(t, expect(site.status(t, "waiting").Damage != "", "the status does not name the damage"))
}

func (s *specimen) deadLetterIsDamaged(t *testing.T) {
	site := s.copy(t)
	site.flip(t, deadStream, "poison-2-0", only(0))
	site.start(t)
	gone := s.verify(t, site)
	check(t, expect(gone == 1 || s.external && gone > 0, "%d dead letters are gone with one that was damaged", gone))
	site.awaitFinding(t, damage.DeadLetters, "")
}

func (s *specimen) sharedDeadLettersAreDamaged(t *testing.T) {
	for _, record := range byForm([]string{deadCopies}, []string{deadCopies, deadList}) {
		t.Run(record, func(t *testing.T) {
			site := s.copy(t)
			site.flip(t, deadStream, record, only(0))
			code, text := site.check(t)
			check(t, expect(code == exitDamaged && strings.Contains(text, "deadletters, bus small, subscription evicted-"), "a check ended with %d:\n%s", code, text))
			site.repair(t)
			site.start(t)
			check(t, expect(s.verify(t, site) > 0, "no dead letter is gone"))
			site.awaitFinding(t, damage.DeadLetters, "counted as lost")
			site.stop(t)
			code, text = site.check(t)
			check(t, expect(code == 0 && !strings.Contains(text, "earlier repair"), "after the bus has counted them, a check ended with %d:\n%s", code, text))
		})
	}
}

func (s *specimen) journalIsDamaged(t *testing.T) {
	const subject = "eventbus.journal."
	records := s.copy(t).flip(t, journalStream, subject, only(-1))
	for n := range records {
		if !*long && n != records/2 && n != records-1 {
			continue
		}
		t.Run(fmt.Sprint("record-", n), func(t *testing.T) {
			site := s.copy(t)
			site.flip(t, journalStream, subject, only(n))
			site.start(t)
			s.verifyNoLoss(t, site)
			// Only the embedded server's files show damage to a record that no longer counts.
			if !s.external {
				site.awaitFinding(t, damage.Journal, "")
			}
		})
	}
	t.Run("all", func(t *testing.T) {
		site := s.copy(t)
		check(t, os.RemoveAll(filepath.Join(streamsIn(site.dir), journalStream, "msgs")))
		site.start(t)
		site.awaitFinding(t, damage.Journal, "routed again from 1-0")
		check(t, expect(strings.Contains(site.status(t, "waiting").Damage, "journal"), "the status does not name the damage"))
		s.verifyNoLoss(t, site)
	})
}

func (s *specimen) settingsAreEmpty(t *testing.T) {
	site := s.copy(t)
	for _, path := range must(filepath.Glob(filepath.Join(streamsIn(site.dir), "*", "meta.*"))) {
		check(t, os.Truncate(path, 0))
	}
	site.start(t)
	site.awaitFinding(t, damage.Log, "its messages are kept")
	s.verifyNoLoss(t, site)
	site.stop(t)
	code, text := site.check(t)
	check(t, expect(code == 0, "a check after the cure ended with %d:\n%s", code, text))
}

func (s *specimen) lastMessageIsDamaged(t *testing.T) {
	site := s.copy(t)
	site.flip(t, "EVENTBUS_LOG_*", "small-3-299", only(0))
	site.start(t)
	// No new event may be needed to get past it.
	must(site.Resume(t.Context(), "waiting"))
	status := site.awaitStatus(t, "waiting", "drain", func(s resource.Status) bool { return s.Backlog == 0 })
	check(t, expect(status.Delivered == 1100 && status.Lost != nil && status.Lost.Count == 100, "the status is %+v", status))
	site.awaitFinding(t, damage.Log, "")
}

func (s *specimen) repairIsKilled(t *testing.T) {
	damaged := func() *site {
		site := s.copy(t)
		site.flip(t, catalogStream, "subscription.waiting", every)
		site.flip(t, journalStream, "eventbus.journal.", func(n int) bool { return n%5 == 4 })
		site.flip(t, "EVENTBUS_BACKLOG", "eventbus.backlog.", only(1))
		check(t, os.RemoveAll(filepath.Join(streamsIn(site.dir), "EVENTBUS_ATTEMPTS")))
		site.startServer(t)
		return site
	}
	// A whole repair tells over how much time the kills have to be spread.
	site, luck := damaged(), dice(t.Name())
	began := time.Now()
	code, text := site.check(t, "--repair")
	took := time.Since(began)
	check(t, expect(code == 0, "the repair ended with %d:\n%s", code, text))
	for range 5 {
		site := damaged()
		for range 3 {
			p := startProcess(t, &output{}, nil, slices.Concat([]string{binary, "check", "--repair"}, site.place)...)
			time.Sleep(time.Duration(luck.Float64() * float64(took)))
			p.destroy()
		}
		site.start(t)
		s.verifyNoLoss(t, site)
		site.stop(t)
	}
}

func (s *specimen) formatFileIsDamaged(t *testing.T) {
	for _, text := range byForm([]string{"6\n"}, []string{"6\n", "r\n", "0\n"}) {
		site := s.copy(t)
		check(t, os.WriteFile(filepath.Join(site.dir, "format"), []byte(text), 0o600))
		site.refusesToStart(t, "eventbus check --repair")
		check(t, expect(strings.Contains(site.repair(t), "format file"), "the repair does not name the damage"))
		site.start(t)
		s.verifyNoLoss(t, site)
	}
}

func TestStreamsAreDeletedUnderARunningBus(t *testing.T) {
	begin(t)
	s := newSpecimen(t, true, false)
	for _, row := range []struct {
		stream      string
		kind        damage.Kind
		loses, slow bool
	}{
		{journalStream, damage.Journal, false, false},
		{"EVENTBUS_LOG_", damage.Log, true, false},
		{"EVENTBUS_BACKLOG", damage.Backlog, false, true},
		{deadStream, damage.DeadLetters, true, true},
		{"EVENTBUS_ATTEMPTS", damage.Attempts, false, true},
		{catalogStream, damage.Catalog, false, true},
		{copyStream, damage.Catalog, false, true},
		{"KV_eventbus_leases", damage.Leases, false, true},
		{"KV_eventbus_tokens", damage.Tokens, false, true},
	} {
		if row.slow && !*long {
			continue
		}
		t.Run(row.stream, func(t *testing.T) {
			site := s.copy(t)
			site.start(t)
			for _, stream := range eventually(t, site.server.streams) {
				if name := stream.Config.Name; strings.HasPrefix(name, row.stream) {
					check(t, site.server.observe(func(ctx context.Context, js jetstream.JetStream) error { return js.DeleteStream(ctx, name) }))
				}
			}
			site.awaitFinding(t, row.kind, "is missing")
			if row.kind == damage.Journal {
				// A shard finds that its journal is gone when it next writes to it.
				site.publish(t, "default", numbered("nudge", 1, 0))
				site.awaitStatus(t, "waiting", "name the damage", func(s resource.Status) bool { return s.Damage != "" })
			}
			gone := s.verify(t, site)
			check(t, expect(gone > 0 == row.loses, "%d events are gone", gone))
			site.awaitReady(t)
		})
	}
}
