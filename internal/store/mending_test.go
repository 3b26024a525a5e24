package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// An external is a NATS server on loopback, in whose place a test can answer some requests.
type external struct {
	*server.Server
	t    *testing.T
	conn *nats.Conn
}

func startExternal(t *testing.T, dir string) *external {
	srv, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true, JetStream: true, StoreDir: dir, JetStreamMaxStore: 1 << 40,
	})
	ok(t, err)
	srv.Start()
	t.Cleanup(func() { shutDown(srv) })
	if !srv.ReadyForConnections(time.Minute) {
		t.Fatal("the NATS server did not start")
	}
	conn, err := nats.Connect(srv.ClientURL())
	ok(t, err)
	t.Cleanup(conn.Close)
	return &external{srv, t, conn}
}

func (x *external) open(config Config) *Store {
	x.t.Helper()
	config.URL = x.ClientURL()
	s, err := Open(background, config)
	ok(x.t, err)
	x.t.Cleanup(func() { _ = s.Close() })
	return s
}

// intercept takes the next request on a subject away from JetStream, and answers it with what answer returns.
func (x *external) intercept(subject string, answer func() *nats.Msg) {
	inbox := x.conn.NewInbox()
	_, err := x.conn.Subscribe(inbox, func(m *nats.Msg) {
		x.GlobalAccount().RemoveMapping(subject)
		if err := m.RespondMsg(answer()); err != nil {
			x.t.Error(err)
		}
	})
	ok(x.t, err, x.conn.Flush(), x.GlobalAccount().AddMapping(subject, inbox))
}

func saying(format string, args ...any) func() *nats.Msg {
	return func() *nats.Msg { return &nats.Msg{Data: fmt.Appendf(nil, format, args...)} }
}

func wantNoFindings(t *testing.T, s *Store) {
	t.Helper()
	if findings := s.Damage.Findings(); len(findings) > 0 {
		t.Errorf("a sound store has the findings %+v", findings)
	}
}

// The server's list comes in pages, and skips a name when another stream is deleted between two of them.
func TestAStreamThatTheListLeavesOutIsLeftAlone(t *testing.T) {
	x := startExternal(t, t.TempDir())
	earlier := x.open(Config{MaxBytes: 64 << 20})
	later := x.open(Config{MaxBytes: 1 << 30})
	ok(t, earlier.RestoreStreams(background, Streams{}))
	wantNoFindings(t, earlier)
	info, err := later.streamInfo(background, streamDead)
	if ok(t, err); info.Config.MaxBytes != later.layout.DeadLetters {
		t.Errorf("the dead letters are cut to %d bytes", info.Config.MaxBytes)
	}
}

// A follower may have applied a write before its leader has, and a leader that was cut off still answers for a while.
func TestALeaderThatLagsHasLostNothing(t *testing.T) {
	x := startExternal(t, t.TempDir())
	s := x.open(Config{})
	_, first := s.Leases.Put(background, "a", []byte("a"), 0)
	_, second := s.Leases.Put(background, "b", []byte("b"), 0)
	ok(t, first, second, s.Leases.Mirror(func([]Record) {}).Latest(background))
	x.intercept("$JS.API.STREAM.INFO."+s.Leases.stream, saying(`{"config": {"name": %q}, "state": {"messages": 1, "first_seq": 1, "last_seq": 1}}`, s.Leases.stream))
	ok(t, s.MendTables(background))
	wantNoFindings(t, s)
}

func TestATableThatLostItsEndGivesNoRevisionOutTwice(t *testing.T) {
	s := openEmbedded(t)
	revision, err := s.Leases.Put(background, "a", []byte("a"), 0)
	s.Leases.newest.Store(revision + 1)
	ok(t, err, s.MendTables(background))
	next, err := s.Leases.Put(background, "b", []byte("b"), 0)
	if ok(t, err); next <= revision+1 || len(s.Damage.Findings()) != 1 {
		t.Errorf("got revision %d and the findings %v", next, s.Damage.Findings())
	}
}

func TestAStreamThatIsMadeAgainSkipsAheadThoughAWriterComesFirst(t *testing.T) {
	x := startExternal(t, t.TempDir())
	s := x.open(Config{})
	const revisions = 50_000_000
	s.Leases.newest.Store(revisions)
	ok(t, s.manage(background, "DELETE", s.Leases.stream, nil))
	x.intercept("$JS.API.STREAM.CREATE."+s.Leases.stream, func() *nats.Msg {
		_, made := s.js.CreateStream(background, s.leasesConfig(Format))
		_, written := s.Leases.Put(background, "member", []byte("renewed"), 0)
		if err := errors.Join(made, written); err != nil {
			t.Error(err)
		}
		return saying(`{"config": {"name": %q}}`, s.Leases.stream)()
	})
	streams, err := s.Streams(background)
	ok(t, err, s.RestoreStreams(background, streams))
	if head, err := s.Leases.Head(background); head < revisions {
		t.Fatalf("the head is %d, so the rest would be used up one write at a time: %v", head, err)
	}
}

func TestADeletedRecordDoesNotComeBackWhenTheServerReadsItsBlocksAnew(t *testing.T) {
	dir := t.TempDir()
	s := reopen(t, dir)
	const key = "subscription.gone"
	revision, err := s.Catalog.Put(background, key, []byte("{}"), 0)
	ok(t, err)
	_, err = s.Catalog.Delete(background, key, revision, 0)
	ok(t, err)
	tables := []*Table{s.Catalog, s.copies.table}
	for _, table := range tables {
		// This is what the server does to a message that has a time to live, once that is over.
		tombstone, err := s.askLeader(background, table.stream, getRequest{LastFor: table.prefix + key})
		if ok(t, err); tombstone.header.Get(jetstream.MsgTTLHeader) != "" {
			ok(t, s.deleteMessage(background, table.stream, tombstone.seq))
		}
	}
	ok(t, s.Close())
	for _, table := range tables {
		// A kill leaves the index out of date, which comes to the same.
		ok(t, os.Remove(filepath.Join(streamsDir(dir), table.stream, "msgs", "index.db")))
	}
	s = reopen(t, dir)
	if _, err := s.Catalog.Get(background, key); !errors.Is(err, ErrNotFound) {
		t.Errorf("the subscription is back: %v", err)
	}
	wantNoFindings(t, s)
}

func TestASlowRestoreDoesNotUndoADeletion(t *testing.T) {
	x := startExternal(t, t.TempDir())
	slow, quick := x.open(Config{}), x.open(Config{})
	const key = "subscription.lost"
	_, err := quick.Catalog.Put(background, key, []byte("{}"), 0)
	ok(t, err, quick.Catalog.Forget(background, key))
	x.intercept(slow.Catalog.prefix+key, func() *nats.Msg {
		_, restored := quick.copies.restore(background, key)
		record, found := quick.Catalog.Get(background, key)
		_, deleted := quick.Catalog.Delete(background, key, record.Revision, 0)
		if err := errors.Join(restored, found, deleted); err != nil {
			t.Error(err)
		}
		return saying(`{"error": {"err_code": %d, "description": "wrong last sequence: 0"}}`, jetstream.JSErrCodeStreamWrongLastSequence)()
	})
	_, err = slow.copies.restore(background, key)
	ok(t, err)
	if _, err := slow.Catalog.Get(background, key); !errors.Is(err, ErrNotFound) {
		t.Errorf("the subscription is back: %v", err)
	}
}

func TestAStoreWithoutAnySettingsKeepsItsBudget(t *testing.T) {
	for name, open := range map[string]func(t *testing.T, dir string) (*Store, error){
		"start": func(_ *testing.T, dir string) (*Store, error) { return Open(background, Config{DataDir: dir}) },
		"repair": func(_ *testing.T, dir string) (*Store, error) {
			return Open(background, Config{DataDir: dir, Purpose: Repairing})
		},
		"external": func(t *testing.T, dir string) (*Store, error) {
			return Open(background, Config{URL: startExternal(t, dir).ClientURL()})
		},
	} {
		t.Run(name, func(t *testing.T) {
			// More is stored than the budget of a first start would leave room for.
			dir, config := t.TempDir(), Config{MaxBytes: 200 << 30, MaxDeadLetterBytes: 100 << 30}
			config.DataDir = dir
			s, err := Open(background, config)
			ok(t, err)
			ok(t, s.MendTables(background), s.Close())
			settings, err := filepath.Glob(filepath.Join(streamsDir(dir), "*", "meta.*"))
			ok(t, err)
			for _, path := range settings {
				ok(t, os.Truncate(path, 0))
			}

			s, err = open(t, dir)
			ok(t, err)
			defer s.Close()
			if s.layout.DeadLetters != config.MaxDeadLetterBytes {
				t.Errorf("the dead letters may take %d bytes", s.layout.DeadLetters)
			}
			// Only a start that knew the budget from the first has set no stream to another.
			for name := range sharedStreams {
				if !strings.Contains(fmt.Sprint(s.Damage.Findings()), "stream "+name+" ") {
					t.Errorf("no finding names %s", name)
				}
			}
		})
	}
}

func TestAnInspectionFollowsNoLinkToTheOriginal(t *testing.T) {
	dir, elsewhere := t.TempDir(), filepath.Join(t.TempDir(), "streams")
	ok(t, reopen(t, dir).Close(), os.Rename(streamsDir(dir), elsewhere))
	if err := os.Symlink(elsewhere, streamsDir(dir)); err != nil {
		t.Skipf("no link can be made here: %v", err)
	}
	settings := filepath.Join(elsewhere, streamJournal, server.JetStreamMetaFile)
	ok(t, os.Truncate(settings, 0))
	s, err := Open(background, Config{DataDir: dir, Purpose: Inspecting})
	ok(t, err)
	ok(t, s.Close())
	if content, err := os.ReadFile(settings); err != nil || len(content) > 0 || len(s.Damage.Findings()) != 1 {
		t.Errorf("the original has %d bytes of settings (%v), after the findings %v", len(content), err, s.Damage.Findings())
	}
}

func TestARepairLeavesTheDirectoryOfAnotherUserAlone(t *testing.T) {
	dir := t.TempDir()
	ok(t, reopen(t, dir).Close())
	if err := os.Chown(streamsDir(dir), os.Geteuid()+1, -1); err != nil {
		t.Skipf("a directory cannot be given to another user, which takes root: %v", err)
	}
	s, err := Open(background, Config{DataDir: dir, Purpose: Repairing})
	if err == nil {
		ok(t, s.Close())
	}
	if err == nil || !strings.Contains(err.Error(), "as that user") {
		t.Errorf("got %v, want a refusal", err)
	}
}

func TestAFollowerThatLagsMakesNoGapInALog(t *testing.T) {
	x := startExternal(t, t.TempDir())
	s := x.open(Config{})
	log := s.Log(1)
	ok(t, log.Configure(background, 1<<20, 0))
	_, err := log.Append(background, log.NewDraft(time.Now(), 0, nil), 0)
	ok(t, err)
	x.intercept("$JS.API.DIRECT.GET."+log.stream, func() *nats.Msg { return &nats.Msg{Header: nats.Header{"Status": {"404"}}} })
	if packs, err := log.ReadCurrent(background, 1, 10); len(packs) != 1 {
		t.Errorf("got %d packs: %v", len(packs), err)
	}
}
