package backup_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/backup"
	"github.com/eventbus/eventbus/internal/backupfile"
	"github.com/eventbus/eventbus/internal/check"
	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// sample is a backup in which the subscription "waiting" has a backlog, with one event of the given size.
func sample(t *testing.T, size int) []byte {
	config := embedded(t)
	config.MaxBytes = 1 << 30
	b := start(t, config)
	b.Subscribe("{name: waiting, protocol: PULL}")
	b.publish(resource.DefaultBus, sampleEvents-1, 10)
	b.publish(resource.DefaultBus, 1, size)
	var file []byte
	apptest.Eventually(t, "the journal to refer to a chunk", func() bool {
		file = b.backup()
		kinds := map[backupfile.Kind]bool{}
		for _, r := range decode(file).records {
			kinds[r.Kind] = true
		}
		return kinds[backupfile.Chunk] && kinds[backupfile.Journal]
	})
	b.Stop()
	return file
}

const sampleEvents = 900

func (b bus) wantSample() {
	b.t.Helper()
	b.awaitStatus("waiting", "have its backlog", func(s resource.Status) bool { return s.Backlog == sampleEvents })
	b.wantNoDamage()
}

func streams(s *server.Server) int { return must(s.Jsz(nil)).Streams }

func TestABadFileChangesNothing(t *testing.T) {
	t.Parallel()
	file, nats, dir := sample(t, 10), startNATS(t, server.Options{}), filepath.Join(t.TempDir(), "new")
	refused := func(file []byte, want error) {
		t.Helper()
		for _, config := range []store.Config{{DataDir: dir}, {URL: nats.ClientURL()}} {
			if _, err := tryRestore(t.Context(), file, config, noProgress); !errors.Is(err, want) {
				t.Fatalf("a file of %d bytes gave %v, want %v", len(file), err, want)
			}
		}
		if _, err := os.Stat(dir); err == nil || streams(nats) > 0 {
			t.Fatalf("a file of %d bytes has changed a store", len(file))
		}
	}
	for size := len(file) - 1; size >= 0; size -= 1 + len(file)/60 {
		refused(file[:size], backupfile.ErrCutOff)
	}
	flipped := slices.Clone(file)
	flipped[len(file)/2] ^= 1
	refused(flipped, backupfile.ErrDamaged)
	refused([]byte("\x1f\x8b\x08 an archive\n"), backupfile.ErrNotBackup)

	for want, changes := range map[error][]func(*fileCopy){
		backupfile.ErrNewer: {func(c *fileCopy) { c.header.Reads = store.Format + 1 }},
		backupfile.ErrDamaged: {
			func(c *fileCopy) { c.manifest.Logs = nil },
			func(c *fileCopy) { c.manifest.Logs[0].First = c.manifest.Logs[0].Last + 2 },
			func(c *fileCopy) { c.records[0].Key = "two words" },
		},
	} {
		for _, change := range changes {
			c := decode(file)
			change(c)
			refused(c.encode(), want)
		}
	}
}

func TestTheCountsLeaveOutCopiesTestEventsAndTheSystemBus(t *testing.T) {
	t.Parallel()
	b, config := start(t, embedded(t)), embedded(t)
	b.Subscribe("{name: waiting, protocol: PULL}")
	must(b.client.Resend(t.Context(), "waiting", b.publish(resource.DefaultBus, 3, 10), true))
	must(b.client.SendTest(t.Context(), "waiting", nil))
	var file bytes.Buffer
	taken := must(b.client.Backup(t.Context(), &file, nil))
	restored, checked := must(tryRestore(t.Context(), file.Bytes(), config, noProgress)), must(check.Inspect(t.Context(), config))
	if taken.Buses != 1 || restored.Buses != 1 || checked.Buses != 1 || restored.Events != 3 || checked.Events != 3 {
		t.Errorf("one bus with three events gives %+v, %+v and %+v", taken, restored, checked)
	}
}

func TestARestoreOverwritesNothing(t *testing.T) {
	t.Parallel()
	file := sample(t, 10)
	for _, config := range []store.Config{embedded(t), external(t)} {
		b := start(t, config)
		b.Subscribe("{name: precious, protocol: PULL}")
		for range 2 { // It is running, and then stopped.
			_, err := tryRestore(t.Context(), file, config, noProgress)
			wantError(t, err, "already has data")
			wantError(t, store.CheckRestoreTarget(t.Context(), config), "already has data")
			b.Stop()
		}
		start(t, config).Do("GET", "/subscriptions/precious", "").Want(200)
	}
}

// whileWriting calls do once, when a restore has made its streams.
func whileWriting(do func()) backup.Progress {
	once := sync.OnceFunc(do)
	return func(phase backup.Phase, _ int64) {
		if phase == backup.Writing {
			once()
		}
	}
}

func wantNoStart(t *testing.T, config store.Config) {
	t.Helper()
	for _, config.Purpose = range []store.Purpose{store.Serving, store.Inspecting, store.Repairing} {
		_, err := store.Open(t.Context(), config)
		wantError(t, err, "a restore into this store has not finished")
	}
}

func TestNoBusStartsOnADirectoryWhoseRestoreWasKilled(t *testing.T) {
	t.Parallel()
	file, config, killed := sample(t, 10), embedded(t), embedded(t)
	must(tryRestore(t.Context(), file, config, whileWriting(func() {
		ok(t, os.CopyFS(killed.DataDir, os.DirFS(config.DataDir)))
		_, err := tryRestore(t.Context(), file, config, noProgress)
		wantError(t, err, "in use")
	})))
	wantNoStart(t, killed)
	restore(t, file, killed).wantSample()
}

func TestNoBusStartsOnAServerWhoseRestoreWasKilled(t *testing.T) {
	t.Parallel()
	file, dir, killedDir := sample(t, 10), t.TempDir(), t.TempDir()
	config := store.Config{URL: startNATS(t, server.Options{StoreDir: dir}).ClientURL()}
	must(tryRestore(t.Context(), file, config, whileWriting(func() {
		ok(t, os.CopyFS(killedDir, os.DirFS(dir)))
		wantNoStart(t, config)
		_, err := tryRestore(t.Context(), file, config, noProgress)
		wantError(t, err, "another restore")
	})))
	start(t, config).wantSample()

	killed := store.Config{URL: startNATS(t, server.Options{StoreDir: killedDir}).ClientURL()}
	wantNoStart(t, killed)
	restore(t, file, killed).wantSample()
}

func TestARestoreThatIsInterruptedRemovesWhatItWrote(t *testing.T) {
	t.Parallel()
	file, nats, dir := sample(t, 10), startNATS(t, server.Options{}), t.TempDir()
	for _, config := range []store.Config{{DataDir: dir}, {URL: nats.ClientURL()}} {
		ctx, interrupt := context.WithCancel(t.Context())
		if _, err := tryRestore(ctx, file, config, whileWriting(interrupt)); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
	}
	if left := must(os.ReadDir(dir)); len(left) != 1 || left[0].Name() != "lock" || streams(nats) > 0 {
		t.Errorf("%v and %d streams are left", left, streams(nats))
	}
}

func TestARestoreFitsASmallerServerOrSaysWhatItNeeds(t *testing.T) {
	t.Parallel()
	file := sample(t, 900_000)
	narrow := startNATS(t, server.Options{MaxPayload: 512 << 10})
	_, err := tryRestore(t.Context(), file, store.Config{URL: narrow.ClientURL()}, noProgress)
	wantError(t, err, "needs a max_payload of 90")

	small := startNATS(t, server.Options{JetStreamMaxStore: 256 << 20})
	config := store.Config{URL: small.ClientURL()}
	_, err = tryRestore(t.Context(), file, config, noProgress)
	wantError(t, err, "a lower --max-store")
	_, err = tryRestore(t.Context(), file, store.Config{URL: config.URL, MaxBacklogBytes: 100}, noProgress)
	wantError(t, err, "give a larger --max-backlog")
	_, err = tryRestore(t.Context(), file, store.Config{URL: config.URL, MaxBytes: 32 << 20, MaxDeadLetterBytes: 22 << 20, MaxBacklogBytes: 1 << 20}, noProgress)
	wantError(t, err, "the backup's logs need")
	if streams(narrow)+streams(small) > 0 {
		t.Fatal("a restore that failed has left streams")
	}

	report := must(tryRestore(t.Context(), file, store.Config{URL: config.URL, MaxBytes: 200 << 20}, noProgress))
	// The system's bus comes first.
	if len(report.Resized) != 2 || report.Resized[1].To > 100<<20 || report.Events != sampleEvents {
		t.Fatalf("the report is %+v", report)
	}
	b := start(t, config)
	b.wantSample()
	b.Do("GET", "/buses/default", "").Want(200, fmt.Sprint(`"maxbytes":`, report.Resized[1].To))
	b.Do("PUT", "/buses/another", "{}").Want(201)
}

func TestANearlyFullLogGetsRoomForTheEventsThatWait(t *testing.T) {
	t.Parallel()
	original := embedded(t)
	b := start(t, original)
	b.Do("PUT", "/buses/tight", `{"maxbytes": 1048576}`).Want(201)
	b.Subscribe("{name: waiting, bus: tight, protocol: PULL}")
	var events uint64
	for ; must(b.client.Bus(t.Context(), "tight")).Bytes < 780_000; events += 100 {
		// A restore adds a header to each message, so every event gets one of its own.
		for range 100 {
			b.publish("tight", 1, 40)
		}
	}
	file := b.backup()

	config := embedded(t)
	report := must(tryRestore(t.Context(), file, config, noProgress))
	if want := []backup.Resized{{Bus: "tight", From: 1 << 20, To: 2 << 20}}; !slices.Equal(report.Resized, want) {
		t.Fatalf("the restore resized %+v, want %+v", report.Resized, want)
	}
	start(t, config).awaitStatus("waiting", "keep its backlog", func(s resource.Status) bool { return s.Backlog == events })

	must(b.client.DeleteSubscription(t.Context(), "waiting", 0))
	b.Stop() // That takes the subscription out of the journal.
	if report := must(tryRestore(t.Context(), start(t, original).backup(), embedded(t), noProgress)); len(report.Resized) > 0 {
		t.Errorf("with nothing waiting, the restore resized %+v", report.Resized)
	}
}

// backdate makes the first packs of a file older.
func (c *fileCopy) backdate(packs int, by time.Duration) *fileCopy {
	for i, r := range c.records {
		if r.Kind == backupfile.Pack && r.Seq <= uint64(packs) {
			fields := codec.NewReader(r.Data)
			head := codec.Uints(nil, fields.Uint(), fields.Uint()-uint64(by))
			c.records[i].Data = append(head, r.Data[len(r.Data)-fields.Len():]...)
		}
	}
	return c
}

func TestRetentionAndTheDedupWindowCountFromWhenAnEventWasAccepted(t *testing.T) {
	t.Parallel()
	b := start(t, embedded(t))
	b.Do("PUT", "/buses/default", `{"dedupwindow": "1h", "retention": "3h"}`).Want(200)
	expired := b.Publish(event("expired", 10))[0].Position
	forgotten := b.Publish(event("forgotten", 10))[0].Position
	remembered := b.Publish(event("remembered", 10))[0].Position
	file := decode(b.backup()).backdate(int(expired.Seq()), 2*time.Hour).backdate(int(forgotten.Seq()), 2*time.Hour).encode()

	b = restore(t, file, embedded(t))
	b.Do("PUT", "/buses/default", `{"dedupwindow": "1h", "retention": "181m"}`).Want(200)
	if again := b.Publish(event("remembered", 10))[0]; !again.Duplicate || again.Position != remembered {
		t.Errorf("an event within the window gave %+v", again)
	}
	if again := b.Publish(event("forgotten", 10))[0]; again.Duplicate {
		t.Errorf("an event beyond the window gave %+v", again)
	}
	apptest.Eventually(t, "retention to remove the oldest event", func() bool {
		return b.Do("GET", "/buses/default/events/"+expired.String(), "").Status == 404
	})
	b.Do("GET", "/buses/default/events/"+forgotten.String(), "").Want(200)
}

func TestVersionsTokensAndTheAttemptLogSurvive(t *testing.T) {
	t.Parallel()
	config, sink := external(t), apptest.NewSink(t)
	b := start(t, config)
	for n := range 20 {
		b.Subscribe(fmt.Sprintf("{name: s%d, sink: %q}", n, sink.URL))
		if n%5 > 0 {
			b.Do("DELETE", fmt.Sprint("/subscriptions/s", n), "").Want(200)
		}
	}
	b.Do("PUT", "/buses/default/types/declared", `{"description": "kept"}`).Want(201)
	b.Do("PUT", "/sources/hook", `{"kind": "generic", "verify": {"header": "X-Key"}, "secrets": ["k"]}`).Want(201)
	b.Settle("s0", b.publish(resource.DefaultBus, 1, 10))
	b.Restart() // That saves the attempts and the types that were seen.
	file := must(takeSlowly(t, config, func(int) {}))

	restored := restore(t, file, embedded(t))
	for _, path := range []string{"/subscriptions", "/subscriptions/s0/attempts", "/buses/default/types", "/sources"} {
		if got, want := restored.Do("GET", path, "").Want(200).Body, b.Do("GET", path, "").Body; got != want || len(want) < 50 {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}
	restored.Do("POST", "/sources/hook/events", "{}", "X-Key", "k").Want(200)
	restored.Subscribe("{name: s19, protocol: PULL}")
	if version := must(restored.client.Subscription(t.Context(), "s19")).Version; version <= decode(file).manifest.Revision {
		t.Errorf("the version %d was given out before", version)
	}
}

// A sink that drops repeats by webhook-id must not take a new event for one that only the original had.
func TestOnlyARepeatHasAWebhookIDThatTheOriginalUsed(t *testing.T) {
	t.Parallel()
	b, sink := start(t, embedded(t)), apptest.NewSink(t)
	b.Subscribe(fmt.Sprintf("{name: s, sink: %q, delivery: {concurrency: 1}}", sink.URL))
	b.Do("POST", "/subscriptions/s/pause", "").Want(200)
	b.publish(resource.DefaultBus, 1, 10)
	file := b.backup()

	run := func(b bus, total int) resource.Position {
		b.Do("POST", "/subscriptions/s/resume", "").Want(200)
		sink.Wait("", total-1)
		position := b.publish(resource.DefaultBus, 1, 10)
		sink.Wait("", total)
		b.Stop()
		return position
	}
	if lost, next := run(b, 2), run(restore(t, file, embedded(t)), 4); lost != next {
		t.Fatalf("the new events are at %s and %s, so nothing is shown", lost, next)
	}
	var ids []string
	for _, d := range sink.Got("") {
		ids = append(ids, d.Header.Get("Webhook-Id"))
	}
	if ids[0] != ids[2] || ids[1] == ids[3] {
		t.Errorf("the original sent %v, and the restored bus %v", ids[:2], ids[2:])
	}
}

func TestALaneWithoutARecordIsADeletionOnlyInFormat1(t *testing.T) {
	t.Parallel()
	c := decode(sample(t, 10))
	c.records = slices.DeleteFunc(c.records, func(r backupfile.Record) bool { return r.Key == "subscription.waiting" })
	config := embedded(t)
	must(tryRestore(t.Context(), c.encode(), config, noProgress))
	if found := findings(t, config); !strings.Contains(found, "the record of a subscription is gone") {
		t.Errorf("the findings are %q", found)
	}
	c.manifest.Format = store.Format1
	restore(t, c.encode(), embedded(t)).Do("GET", "/subscriptions", "").Want(200, "[]")
}

func TestADamagedJournalIsMendedAfterTheRestore(t *testing.T) {
	t.Parallel()
	c := decode(sample(t, 10))
	for i, r := range c.records {
		if r.Kind == backupfile.Journal {
			c.records[i].Kind, c.records[i].Data = backupfile.BrokenJournal, nil
		}
	}
	config := embedded(t)
	must(tryRestore(t.Context(), c.encode(), config, noProgress))
	if found := findings(t, config); !strings.Contains(found, "the journal of shard 0 has a gap") {
		t.Errorf("the findings are %q", found)
	}
	start(t, config).awaitStatus("waiting", "route its log again", func(s resource.Status) bool { return s.Backlog == sampleEvents })
}
