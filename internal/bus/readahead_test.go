package bus

import (
	"errors"
	"testing"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

func TestOnlyAScanIsReadAhead(t *testing.T) {
	r := newRig(t)
	const last = 30
	for range last {
		r.publish(r.event("t", `"data":1`))
	}
	g := newEventLog(r.Engine, r.catalog.knownBus(resource.DefaultBus).UID)
	load := func(seq uint64, wantCached int) {
		t.Helper()
		p, err := g.pack(r.ctx, seq)
		check(t, err)
		equal(t, "the pack", p.Seq, seq)
		equal(t, "packs cached", len(g.cache.packs), wantCached)
	}
	g.cache = newCache()
	load(10, 1)
	load(20, 2)
	load(22, 2+aheadGap)
	load(25, 12)
	equal(t, "the head", g.known(), last)

	g.cache = newCache()
	load(10, 1)
	check(t, g.stored.Trim(r.ctx, 13))
	for _, seq := range []uint64{12, last, last + 1} {
		if _, err := g.pack(r.ctx, seq); errors.Is(err, store.ErrNotFound) == (seq == last) {
			t.Errorf("pack %d: %v", seq, err)
		}
	}
}
