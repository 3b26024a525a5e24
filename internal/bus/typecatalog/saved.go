package typecatalog

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	// saveInterval is how much of what it has seen a replica forgets in a crash.
	saveInterval = 30 * time.Second
	// savePatience keeps a store that is away from holding up a stop.
	savePatience = time.Second
)

// A seenRecord is what all replicas together have seen on one bus. It is not in the catalog, whose every write makes each
// replica catch up.
type seenRecord struct {
	Format int       `json:"format"`
	Types  sightings `json:"types"`
}

// KeepSaving saves what this replica has seen now and then, until ctx ends.
func (t *Types) KeepSaving(ctx context.Context) {
	for background.Sleep(ctx, saveInterval) {
		t.save(ctx)
	}
}

// Close saves what has been seen since the last time.
func (t *Types) Close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, savePatience)
	defer cancel()
	t.save(ctx)
}

func (t *Types) save(ctx context.Context) {
	for _, b := range t.all() {
		switch {
		case t.config.BusName(b.uid) == "":
			t.release(b)
			if len(b.seen.recent(time.Now())) > 0 {
				// The last save may have come after the bus's deletion had removed the record.
				t.config.Logger.Failure(ctx, "the types that a deleted bus had seen could not be removed", t.config.Store.ForgetSeenTypes(ctx, b.uid))
			}
		case t.config.Store.Upgraded() && b.seen.setUnsaved(false):
			if err := b.save(ctx); err != nil {
				b.seen.setUnsaved(true)
				t.config.Logger.WarnLimited("the types that were lately seen could not be saved", "error", err)
			}
		}
	}
}

func (b *Bus) save(ctx context.Context) error {
	for {
		all, revision, err := b.saved(ctx)
		if err != nil {
			return err
		}
		for eventType, sighting := range b.seen.recent(time.Now()) {
			all.add(eventType, sighting)
		}
		all.trim(time.Now())
		err = b.types.config.Store.SaveSeenTypes(ctx, b.uid, codec.JSON(seenRecord{store.Format2, all}), revision)
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

// saved returns what the store has, and the revision of that.
func (b *Bus) saved(ctx context.Context) (sightings, uint64, error) {
	stored, err := b.types.config.Store.SeenTypes(ctx, b.uid)
	if errors.Is(err, store.ErrNotFound) {
		return sightings{}, 0, nil
	}
	if err != nil {
		return nil, 0, err
	}
	var record seenRecord
	if err := json.Unmarshal(stored.Value, &record); err != nil || record.Types == nil {
		b.types.config.Logger.WarnLimited("the saved list of seen types cannot be read, and begins anew", "error", err)
		return sightings{}, stored.Revision, nil
	}
	record.Types.trim(time.Now())
	return record.Types, stored.Revision, nil
}
