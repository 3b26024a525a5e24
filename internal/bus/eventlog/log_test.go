package eventlog

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/bus/limitlog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newLog returns an empty log on a real embedded JetStream.
func newLog(t *testing.T) *Log {
	return newLogIn(t, store.Config{DataDir: t.TempDir(), SyncInterval: true, MaxBytes: 1 << 30})
}

func newLogIn(t *testing.T, config store.Config) *Log {
	st, err := store.Open(t.Context(), config)
	check(t, err)
	logs := New(t.Context(), Config{
		Settings: func(store.ID) resource.BusSettings { return resource.BusSettings{MaxBytes: 1 << 30} },
		Store:    st, Logger: limitlog.New(slog.New(slog.DiscardHandler)),
		Revision: func() uint64 { return 0 }, Full: func(store.ID) {}, Wrote: func(time.Duration) {},
	})
	t.Cleanup(func() {
		logs.Close()
		check(t, st.Close())
	})
	bus := store.NewID()
	check(t, st.Log(bus).Configure(t.Context(), 100<<20, 0))
	return logs.Open("test", bus)
}

func itemWith(t *testing.T, data string) []store.Item {
	ev, err := event.Parse([]byte(`{"id":"1","source":"/test","type":"t","data":"` + data + `"}`))
	check(t, err)
	return []store.Item{{Event: ev}}
}

// reopenedLog returns a log of so many packs, of which it knows nothing yet.
func reopenedLog(t *testing.T, packs int) *Log {
	written := newLog(t)
	for range packs {
		_, err := written.Append(t.Context(), itemWith(t, "x"), false)
		check(t, err)
	}
	written.logs.cache = newCache()
	return written.logs.Open("test", written.bus)
}

func TestOnlyAScanIsReadAhead(t *testing.T) {
	const last = 30
	g := reopenedLog(t, last)
	load := func(seq uint64, wantCached int) {
		t.Helper()
		p, err := g.pack(t.Context(), fair.Owner{}, seq)
		check(t, err)
		if cached := len(g.logs.cache.packs); p.Seq != seq || cached != wantCached {
			t.Fatalf("got pack %d with %d cached, want %d with %d", p.Seq, cached, seq, wantCached)
		}
	}
	load(10, 1)
	load(20, 2)
	load(22, 2+aheadGap)
	load(25, 12)
	if g.KnownHead() != last {
		t.Fatalf("the head is %d", g.KnownHead())
	}

	g.logs.cache = newCache()
	load(10, 1)
	check(t, g.Trim(t.Context(), 13))
	for _, seq := range []uint64{12, last, last + 1} {
		if _, err := g.pack(t.Context(), fair.Owner{}, seq); errors.Is(err, store.ErrNotFound) == (seq == last) {
			t.Errorf("pack %d: %v", seq, err)
		}
	}
}

func TestAWorkerStaysOneReadAheadOfItsScan(t *testing.T) {
	const last = 20
	g := reopenedLog(t, last)
	g.Grew(last)
	load := func(seq uint64) {
		t.Helper()
		_, err := g.pack(t.Context(), fair.Owner{}, seq)
		check(t, err)
	}
	wantNone := func(seq uint64, why string) {
		t.Helper()
		if g.NextRead(t.Context(), seq) != nil {
			t.Fatalf("pack %d led to a read, though %s", seq, why)
		}
	}
	readAfter := func(seq, wantCachedUpTo uint64) {
		t.Helper()
		read := g.NextRead(t.Context(), seq)
		if read == nil {
			t.Fatalf("pack %d led to no read", seq)
		}
		wantNone(seq, "one is under way")
		read()
		if g.cached(wantCachedUpTo) == nil || g.cached(wantCachedUpTo+1) != nil {
			t.Fatalf("the read after pack %d did not end with pack %d", seq, wantCachedUpTo)
		}
	}

	load(1)
	wantNone(1, "one pack is no scan")
	load(2)
	readAfter(2, 1+3*aheadGap)
	wantNone(3, "the worker has not come to the last read")
	readAfter(2+aheadGap, last)
	wantNone(last, "the log ends there")
	_, err := g.Append(t.Context(), itemWith(t, "x"), false)
	check(t, err)
	wantNone(last, "the rest is cached")
}

func TestOverloadIsRefused(t *testing.T) {
	g := newLog(t)
	// The first write does not return until it is told to, as on a disk that has stalled.
	stalled := make(chan struct{})
	g.logs.config.Wrote = func(time.Duration) { <-stalled }
	large := itemWith(t, strings.Repeat("x", 1000<<10))
	errs := make(chan error)
	for range 40 {
		go func() {
			_, err := g.Append(t.Context(), large, false)
			errs <- err
		}()
	}
	for range 8 {
		if err := <-errs; !errors.Is(err, refusal.ErrOverloaded) {
			t.Fatal(err)
		}
	}
	check(t, g.RoomFor(1))
	if err := g.RoomFor(1 << 20); !errors.Is(err, refusal.ErrOverloaded) {
		t.Fatal(err)
	}
	close(stalled)
	for range 32 {
		check(t, <-errs)
	}
}

func TestAWriteAfterCloseIsRefused(t *testing.T) {
	g := newLog(t)
	g.logs.Close()
	if _, err := g.Append(t.Context(), itemWith(t, "x"), false); !errors.Is(err, refusal.ErrUnavailable) {
		t.Fatal(err)
	}
}

func TestStalledBusesLeaveRoomForAnother(t *testing.T) {
	logs := newLog(t).logs
	stalled := make(chan struct{})
	defer close(stalled)
	logs.config.Wrote = func(time.Duration) { <-stalled }
	large := itemWith(t, strings.Repeat("x", 1000<<10))
	var queued []int
	for range 7 {
		bus := store.NewID()
		check(t, logs.config.Store.Log(bus).Configure(t.Context(), 100<<20, 0))
		w, count := &logs.Open("stalled", bus).writer, 0
		for w.submit(&submission{items: large, bytes: 1 << 20, done: make(chan error, 1)}) == nil {
			count++
		}
		queued = append(queued, count)
	}
	if want := []int{32, 16, 8, 4, 2, 2, 2}; !slices.Equal(queued, want) {
		t.Errorf("the buses queued %v MiB, want %v", queued, want)
	}
}
