package deadletters

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// compact deletes the bundles that no list needs, and writes anew those of which lists need only a part. So a few letters
// do not keep the events of many.
func (b *Box) compact(ctx context.Context) error {
	x := b.index
	if len(x.toCompact) == 0 {
		return nil
	}
	// Deleting comes first, since it makes the room that a cluster wants even for a smaller record.
	bundles := slices.Collect(maps.Keys(x.toCompact))
	for _, partly := range []bool{false, true} {
		for _, one := range bundles {
			needed := slices.DeleteFunc(slices.Clone(one.positions), func(p resource.Position) bool { return !x.needs(one, p) })
			if len(needed) > 0 != partly {
				continue
			}
			// A bundle that finds no room stays as it is, and is tried again next time.
			if err := b.shrink(ctx, one, needed); err != nil && !errors.Is(err, store.ErrFull) {
				return b.invalidateIndex(err)
			}
		}
	}
	b.note(nil)
	return nil
}

func (b *Box) shrink(ctx context.Context, one *bundle, needed []resource.Position) (err error) {
	x := b.index
	switch {
	case len(needed) == len(one.positions):
	case !b.config.MayWrite():
		return errLeaseExpired
	case len(needed) == 0:
		err = b.stored.Delete(ctx, store.DeadCopies{ID: one.id}.Key())
		x.bundles--
	default:
		err = b.rewrite(ctx, one)
	}
	if err != nil {
		return err
	}
	for _, p := range one.positions {
		if c := x.copies[p]; c.bundle == one && c.lists == 0 {
			delete(x.copies, p)
		}
	}
	one.positions = needed
	delete(x.toCompact, one)
	return nil
}

func (b *Box) rewrite(ctx context.Context, one *bundle) error {
	copies, err := b.stored.Copies(ctx, one.id)
	if errors.Is(err, store.ErrNotFound) {
		return errOutOfDate
	}
	if err != nil {
		return err
	}
	copies.Copies = slices.DeleteFunc(copies.Copies, func(c store.DeadCopy) bool { return !b.index.needs(one, c.Position) })
	_, err = b.stored.Replace(ctx, []store.DeadRecord{copies})
	return err
}
