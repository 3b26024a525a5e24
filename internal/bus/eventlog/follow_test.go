package eventlog

import (
	"testing"

	"github.com/eventbus/eventbus/internal/resource"
)

// A router matches the events that Read gives it, and its lanes send those that Item gives them.
func TestReadAndItemAgreeOnAPositionThatWasGivenOutTwice(t *testing.T) {
	ctx, writer := t.Context(), newLog(t)
	replica := New(ctx, writer.logs.config)
	t.Cleanup(replica.Close)
	follower := replica.Open("test", writer.bus)
	write := func(g *Log, data string) {
		for range 2 {
			_, err := g.Append(ctx, itemWith(t, data), false)
			check(t, err)
		}
	}
	// The first pack is too large to be shared, so the follower reads from there on.
	write(writer, "lost")
	follower.hear(1, nil)
	follower.hear(2, writer.cached(2))
	check(t, writer.logs.config.Store.DropBus(ctx, writer.bus))
	check(t, writer.stored.Configure(ctx, 100<<20, 0))
	write(writer.logs.Open("test", writer.bus), "new")

	packs, _, err := follower.Read(ctx, 1, MaxRead)
	check(t, err)
	if len(packs) != 2 {
		t.Fatalf("read %d packs", len(packs))
	}
	for _, pack := range packs {
		follower.Keep(pack)
		sent, err := follower.Item(ctx, resource.At(pack.Seq, 0))
		check(t, err)
		if matched := pack.Items[0].Event; sent.Event.Record() != matched.Record() {
			t.Errorf("in pack %d, %s was matched and %s would be sent", pack.Seq, matched.AppendJSON(nil), sent.Event.AppendJSON(nil))
		}
	}
}

func TestThePositionOfALostEventGivesNoOther(t *testing.T) {
	ctx, g := t.Context(), newLog(t)
	lost, err := g.Append(ctx, itemWith(t, "lost"), false)
	check(t, err)
	check(t, g.logs.config.Store.DropBus(ctx, g.bus))
	check(t, g.stored.Configure(ctx, 100<<20, 0))
	placed, err := g.Append(ctx, itemWith(t, "new"), false)
	check(t, err)

	g.logs.cache = newCache()
	if item, err := g.Item(ctx, lost[0].Position); !IsMissing(err) {
		t.Errorf("the lost position gave %q and the error %v", item.Event.Record(), err)
	}
	_, err = g.Item(ctx, placed[0].Position)
	check(t, err)
}
