package eventlog

import (
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

func wantPlaced(t *testing.T, g *Log, id string, seq uint64, duplicate bool) {
	t.Helper()
	ev, err := event.Parse([]byte(`{"id":"` + id + `","source":"/test","type":"t"}`))
	check(t, err)
	placed, err := g.Append(t.Context(), []store.Item{{Event: ev}}, true)
	check(t, err)
	if want := (Placement{resource.At(seq, 0), duplicate}); placed[0] != want {
		t.Fatalf("%s was placed at %+v, want %+v", id, placed[0], want)
	}
}

// The two hear nothing of each other, as when announcements are lost.
func TestAWriterThatIsBehindCatchesUpAndChecksAgain(t *testing.T) {
	one := newLog(t)
	other := one.logs.Open("test", one.bus)
	for _, g := range []*Log{one, other} {
		g.SetDedupWindow(time.Hour)
		check(t, g.LoadDedupWindow(t.Context()))
	}
	wantPlaced(t, one, "a", 1, false)
	wantPlaced(t, other, "a", 1, true)
	wantPlaced(t, other, "b", 2, false)
	wantPlaced(t, one, "c", 3, false)
	wantPlaced(t, one, "b", 2, true)

	// A log that is trimmed to nothing still knows where it ends.
	wantPlaced(t, one, "d", 4, false)
	check(t, one.Trim(t.Context(), 5))
	late := New(t.Context(), one.logs.config)
	t.Cleanup(late.Close)
	third := late.Open("test", one.bus)
	third.SetDedupWindow(time.Hour)
	wantPlaced(t, third, "e", 5, false)
}

func TestEventsThatWereLostWithTheEndOfTheLogMayBeSentAgain(t *testing.T) {
	g := newLog(t)
	g.SetDedupWindow(time.Hour)
	wantPlaced(t, g, "a", 1, false)
	wantPlaced(t, g, "b", 2, false)
	wantPlaced(t, g, "c", 3, false)
	check(t, g.LoadDedupWindow(t.Context()))
	check(t, g.logs.config.Store.DropBus(t.Context(), g.bus))
	check(t, g.stored.Configure(t.Context(), 100<<20, time.Hour))

	// Empty packs use up the three numbers that were lost, and one more.
	wantPlaced(t, g, "d", 5, false)
	wantPlaced(t, g, "b", 6, false)
	wantPlaced(t, g, "d", 5, true)
}
