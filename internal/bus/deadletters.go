package bus

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/bus/shard"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// deadLetterParts are what the engine keeps for dead letters.
type deadLetterParts struct{}

// wireDeadLetters comes before the cluster and the calls between replicas exist.
func (e *Engine) wireDeadLetters(prometheus.Registerer) shard.DeadLetterConfig {
	e.dead = deadLetterParts{}
	return shard.DeadLetterConfig{}
}

// DeadLetters returns a page, oldest first, and the cursor of the next page if there is one.
func (e *Engine) DeadLetters(ctx context.Context, id, after string, limit int) (page []resource.DeadLetter, next string, err error) {
	defer explain(&err)
	s, err := e.catalog.Subscription(ctx, id)
	if err != nil {
		return nil, "", err
	}
	var seq uint64
	if after != "" {
		seq, err = strconv.ParseUint(after, 10, 63)
		if err != nil {
			return nil, "", refusal.BadInput("/after", "%.40q is no cursor: follow the Link header of the page before", after)
		}
	}
	dead := e.store.DeadLetters(s.Shard)
	last, err := dead.Last(ctx, s.UID)
	for size := 0; err == nil && seq < last; {
		if len(page) == pageSize(limit) || size > pageBytes {
			return page, strconv.FormatUint(seq, 10), nil
		}
		var letters []store.DeadLetter
		letters, err = dead.Read(ctx, s.UID, seq, pageSize(limit)-len(page))
		if len(letters) == 0 {
			break
		}
		for _, l := range letters {
			page = append(page, resource.DeadLetter{Position: l.Position, Event: l.Item.Event, Reason: l.Reason, Attempts: l.Attempts, Time: l.Time})
			seq, size = l.Seq, size+l.Item.Size()
		}
	}
	return page, "", err
}

// Redrive delivers dead letters again: those at the given positions, or all if that is nil. Each is appended to the
// log for this subscription alone, since the log may no longer have the original, and is deleted after that.
func (e *Engine) Redrive(ctx context.Context, id string, positions []resource.Position) (int, error) {
	return e.takeDeadLetters(ctx, id, positions, func(b *openBus, letters []store.DeadLetter) error {
		items := make([]store.Item, len(letters))
		for i, letter := range letters {
			var via store.Via
			if letter.Item.Via != nil {
				via = *letter.Item.Via
			}
			via.For, via.Origin = letter.Subscription, letter.Position
			items[i] = store.Item{Event: letter.Item.Event, Via: &via}
		}
		_, err := b.log.Append(context.WithoutCancel(ctx), items, false)
		return err
	})
}

// DeleteDeadLetters removes those at the given positions, or all if that is nil.
func (e *Engine) DeleteDeadLetters(ctx context.Context, id string, positions []resource.Position) (int, error) {
	return e.takeDeadLetters(ctx, id, positions, func(*openBus, []store.DeadLetter) error { return nil })
}

// takeDeadLetters removes dead letters, each after use has had it.
func (e *Engine) takeDeadLetters(ctx context.Context, id string, positions []resource.Position, use func(*openBus, []store.DeadLetter) error) (taken int, err error) {
	defer explain(&err)
	s, b, err := e.subscriptionAt(ctx, id, 0)
	if err != nil {
		return 0, err
	}
	// Two requests at once would redrive the same events.
	unlock, err := e.cluster.TryLock(ctx, "redrive."+s.UID.String())
	if errors.Is(err, store.ErrConflict) {
		err = refusal.New(ErrConflict, "another request is redriving or deleting this subscription's dead letters: wait for it to end")
	}
	if err != nil {
		return 0, err
	}
	defer unlock()
	dead := e.store.DeadLetters(s.Shard)
	useHere := func(letters []store.DeadLetter) error { return use(b, letters) }
	if positions == nil {
		return takeAll(ctx, dead, s.UID, useHere)
	}
	return takeChosen(ctx, dead, s.UID, positions, useHere)
}

func takeAll(ctx context.Context, dead store.DeadLetters, uid store.ID, use func([]store.DeadLetter) error) (taken int, err error) {
	// Events that fail again at once become new dead letters, which this request must leave alone.
	last, err := dead.Last(ctx, uid)
	for seq := uint64(0); err == nil && seq < last; {
		var letters []store.DeadLetter
		letters, err = dead.Read(ctx, uid, seq, MaxPage)
		letters = slices.DeleteFunc(letters, func(l store.DeadLetter) bool { return l.Seq > last })
		if len(letters) == 0 {
			break
		}
		err = use(letters)
		if err == nil {
			seq, taken = letters[len(letters)-1].Seq, taken+len(letters)
			err = dead.DeleteThrough(context.WithoutCancel(ctx), uid, seq)
		}
	}
	return taken, err
}

func takeChosen(ctx context.Context, dead store.DeadLetters, uid store.ID, positions []resource.Position, use func([]store.DeadLetter) error) (taken int, err error) {
	if len(positions) > MaxPage {
		return 0, refusal.BadInput("/positions", "give at most %d positions at a time", MaxPage)
	}
	positions = slices.Compact(slices.Sorted(slices.Values(positions)))
	get := func(p resource.Position) (store.DeadLetter, error) {
		letter, err := dead.Get(ctx, uid, p)
		if errors.Is(err, store.ErrNotFound) {
			err = refusal.New(ErrNotFound, "the subscription has no dead letter at %s", p)
		}
		return letter, err
	}
	// Look at all before touching any, but hold only one at a time: each may be a megabyte.
	for _, p := range positions {
		if _, err := get(p); err != nil {
			return 0, err
		}
	}
	for _, p := range positions {
		letter, err := get(p)
		if err == nil {
			err = use([]store.DeadLetter{letter})
		}
		if err != nil {
			return taken, err
		}
		taken++
		if err := dead.Delete(context.WithoutCancel(ctx), letter.Seq); err != nil {
			return taken, err
		}
	}
	return taken, nil
}
