package eventlog

import (
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/eventbus/eventbus/internal/store"
)

// replicasOfOneLog returns two views of a log with a window on an external server, which have both read the events a, b and c.
func replicasOfOneLog(t *testing.T) (one, other *Log) {
	s, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true, JetStream: true, StoreDir: t.TempDir(), JetStreamMaxStore: 1 << 40,
	})
	check(t, err)
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("the NATS server did not start")
	}
	one = newLogIn(t, store.Config{URL: s.ClientURL(), MaxBytes: 1 << 30})
	check(t, one.logs.config.Store.Upgrade(t.Context(), func() (bool, error) { return false, nil }))
	logs := New(t.Context(), one.logs.config)
	t.Cleanup(logs.Close)
	other = logs.Open("test", one.bus)
	one.SetDedupWindow(time.Hour)
	other.SetDedupWindow(time.Hour)
	for i, id := range []string{"a", "b", "c"} {
		wantPlaced(t, one, id, uint64(i+1), false)
		wantPlaced(t, other, id, uint64(i+1), true)
	}
	return one, other
}

// loseEnd leaves the log with only its first pack, and the replicas with no sign of that but the pause of a restart.
func loseEnd(t *testing.T, replicas ...*Log) {
	g := replicas[0]
	first, err := g.stored.Get(t.Context(), 1)
	check(t, err)
	for _, r := range replicas {
		win := r.writer.window.Load()
		check(t, win.lock.Acquire(t.Context(), 1))
		defer func() {
			extent, err := g.stored.Extent(t.Context())
			check(t, err)
			win.created = extent.Created
			win.lock.Release(1)
		}()
		win.lastContact = time.Time{}
	}
	check(t, g.logs.config.Store.DropBus(t.Context(), g.bus))
	check(t, g.stored.Configure(t.Context(), 100<<20, time.Hour))
	_, err = g.stored.Append(t.Context(), g.stored.NewDraft(first.Accepted, first.Revision, first.Items).After(0), time.Hour)
	check(t, err)
}

func TestAReplicaForgetsALostEndThatAnotherHasPadded(t *testing.T) {
	one, other := replicasOfOneLog(t)
	loseEnd(t, one, other)
	wantPlaced(t, one, "d", 5, false)
	wantPlaced(t, other, "d", 5, true)
	wantPlaced(t, other, "a", 1, true)
	wantPlaced(t, other, "b", 6, false)
	wantPlaced(t, one, "c", 7, false)
}

func TestTheFirstRepeatAfterALogIsMadeAgainIsStored(t *testing.T) {
	one, other := replicasOfOneLog(t)
	check(t, one.logs.config.Store.DropBus(t.Context(), one.bus))
	check(t, one.stored.Restore(t.Context(), "test", 100<<20, time.Hour, 4))
	wantPlaced(t, one, "c", 4, false)
	wantPlaced(t, other, "a", 5, false)
}
