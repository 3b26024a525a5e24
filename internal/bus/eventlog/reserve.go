package eventlog

import (
	"context"
	"errors"

	"github.com/eventbus/eventbus/internal/store"
)

// A full log cannot be trimmed until its oldest delayed events have been copied to its end. So producers leave the
// last part of it free.
const (
	// reserve holds the largest event.
	reserve = 5 << 20 / 4
	// A writer looks at the log's size again when it has used an eighth of the room, which allows for seven others.
	allowanceShare = 8
)

// appendOutsideReserve returns store.ErrFull if the items would reach into the reserve.
func (w *writer) appendOutsideReserve(ctx context.Context, draft store.Draft, items []store.Item) (store.Appended, error) {
	size := packSize(items)
	w.allowance -= size
	if w.allowance < 0 && size > 0 {
		room, err := w.log.roomOutsideReserve(ctx)
		if err != nil {
			return store.Appended{}, err
		}
		if room < size {
			return store.Appended{}, store.ErrFull
		}
		w.allowance = (room - size) / allowanceShare
	}
	return w.log.store(ctx, draft)
}

func packSize(items []store.Item) (size int64) {
	for _, item := range items {
		size += int64(item.Size()) + packOverhead/int64(len(items))
	}
	return size
}

// packOverhead is about what a pack takes in the store besides its items.
const packOverhead = 128

func (g *Log) roomOutsideReserve(ctx context.Context) (int64, error) {
	if err := g.logs.config.Store.Writable(); errors.Is(err, store.ErrDiskFull) {
		return 0, err
	}
	extent, err := g.stored.Extent(ctx)
	capacity := Capacity(g.logs.config.Settings(g.bus).MaxBytes)
	// A log that is missing is for the append to report. One that is being trimmed to a lower maxbytes keeps its old
	// limit until then.
	if errors.Is(err, store.ErrNotFound) || extent.Bytes > capacity {
		return 2 * reserve, nil
	}
	return capacity - reserve - extent.Bytes, err
}

// Carry appends one pack of copies at once, ahead of whatever waits for room. It returns store.ErrFull if they do not
// fit, which with useReserve means not even there.
func (g *Log) Carry(ctx context.Context, items []store.Item, useReserve bool) error {
	if !useReserve {
		room, err := g.roomOutsideReserve(ctx)
		if err != nil {
			return err
		}
		if room < packSize(items) {
			return store.ErrFull
		}
	}
	endTurn := g.takeTurn(ctx)
	defer endTurn()
	appended, err := g.store(ctx, g.draft(items))
	if err == nil {
		g.announce(appended)
	}
	return err
}
