package bus

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// DeadLetters returns a page, oldest first, and the cursor of the next page if there is one.
func (e *Engine) DeadLetters(ctx context.Context, id, after string, limit int) (page []resource.DeadLetter, next string, err error) {
	defer explained(&err)
	s, _, err := e.catalog.sub(ctx, id)
	if err != nil {
		return nil, "", err
	}
	var seq uint64
	if after != "" {
		if seq, err = strconv.ParseUint(after, 10, 63); err != nil {
			return nil, "", badInput("/after", "%.40q is no cursor: follow the Link header of the page before", after)
		}
	}
	dead := e.store.DeadLetters(s.Shard)
	last, err := dead.Last(ctx, s.UID)
	for size := 0; err == nil && seq < last; {
		if len(page) == pageSize(limit) || size > pageBytes {
			return page, strconv.FormatUint(seq, 10), nil
		}
		var letters []store.DeadLetter
		if letters, err = dead.Read(ctx, s.UID, seq, pageSize(limit)-len(page)); len(letters) == 0 {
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
	return e.takeDeadLetters(ctx, id, positions, func(b *bus, letters []store.DeadLetter) error {
		items := make([]store.Item, len(letters))
		for i, letter := range letters {
			var via store.Via
			if letter.Item.Via != nil {
				via = *letter.Item.Via
			}
			via.For, via.Origin = letter.Subscription, letter.Position
			items[i] = store.Item{Event: letter.Item.Event, Via: &via}
		}
		_, err := b.writer.write(context.WithoutCancel(ctx), items, false)
		return err
	})
}

// DeleteDeadLetters removes those at the given positions, or all if that is nil.
func (e *Engine) DeleteDeadLetters(ctx context.Context, id string, positions []resource.Position) (int, error) {
	return e.takeDeadLetters(ctx, id, positions, func(*bus, []store.DeadLetter) error { return nil })
}

// takeDeadLetters removes dead letters, each after use has had it.
func (e *Engine) takeDeadLetters(ctx context.Context, id string, positions []resource.Position, use func(*bus, []store.DeadLetter) error) (taken int, err error) {
	defer explained(&err)
	s, b, err := e.catalog.sub(ctx, id)
	if err != nil {
		return 0, err
	}
	unlock, err := e.lockDeadLetters(ctx, s.UID)
	if errors.Is(err, store.ErrConflict) {
		err = refuse(ErrConflict, "another request is redriving or deleting this subscription's dead letters: wait for it to end")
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

// lockDeadLetters keeps two requests from redriving the same events. Between replicas it takes a record, which
// holds for as long as its writer is a member.
func (e *Engine) lockDeadLetters(ctx context.Context, lane store.ID) (unlock func(), err error) {
	key, self := "redrive."+lane.String(), e.cluster.self().id
	if !e.redriving.tryLock(key) {
		return nil, store.ErrConflict
	}
	if !e.store.Shared() {
		return func() { e.redriving.unlock(key) }, nil
	}
	unlock = func() {
		defer e.redriving.unlock(key)
		for {
			record, err := e.store.Tokens.Get(e.ctx, key)
			if err == nil && string(record.Value) == self.String() {
				_, err = e.store.Tokens.Delete(e.ctx, key, record.Revision, 0)
			}
			if !errors.Is(err, store.ErrUnavailable) || !sleep(e.ctx, retryPause) {
				return
			}
		}
	}
	var holder store.ID
	record, err := e.store.Tokens.Get(ctx, key)
	peers, _ := e.cluster.view()
	if err == nil && holder.UnmarshalText(record.Value) == nil && holder != self && peers[holder].revision != 0 {
		err = store.ErrConflict
	}
	if err == nil || errors.Is(err, store.ErrNotFound) {
		_, err = e.store.Tokens.Put(context.WithoutCancel(ctx), key, []byte(self.String()), record.Revision)
	}
	if err != nil {
		go unlock() // a write that seemed to fail may have gone through; this ends with the engine
		return nil, err
	}
	return unlock, nil
}

func takeAll(ctx context.Context, dead store.DeadLetters, lane store.ID, use func([]store.DeadLetter) error) (taken int, err error) {
	// Events that fail again at once become new dead letters, which this request must leave alone.
	last, err := dead.Last(ctx, lane)
	for seq := uint64(0); err == nil && seq < last; {
		var letters []store.DeadLetter
		letters, err = dead.Read(ctx, lane, seq, MaxPage)
		if letters = slices.DeleteFunc(letters, func(l store.DeadLetter) bool { return l.Seq > last }); len(letters) == 0 {
			break
		}
		if err = use(letters); err == nil {
			seq, taken = letters[len(letters)-1].Seq, taken+len(letters)
			err = dead.DeleteThrough(context.WithoutCancel(ctx), lane, seq)
		}
	}
	return taken, err
}

func takeChosen(ctx context.Context, dead store.DeadLetters, lane store.ID, positions []resource.Position, use func([]store.DeadLetter) error) (taken int, err error) {
	if len(positions) > MaxPage {
		return 0, badInput("/positions", "give at most %d positions at a time", MaxPage)
	}
	positions = slices.Compact(slices.Sorted(slices.Values(positions)))
	get := func(p resource.Position) (store.DeadLetter, error) {
		letter, err := dead.Get(ctx, lane, p)
		if errors.Is(err, store.ErrNotFound) {
			err = refuse(ErrNotFound, "the subscription has no dead letter at %s", p)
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
