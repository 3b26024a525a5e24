package store

import (
	"context"
	"errors"
)

// A log without a bus, or a lane without a subscription, is either what a deletion has left behind, or has lost its
// record. A mark that is written before each deletion tells the two apart. It expires after tombstoneAge.
const deletionKeys = "deleted."

// MarkDeleted says that the bus or subscription with this UID is about to be deleted on purpose.
func (s *Store) MarkDeleted(ctx context.Context, uid ID) error {
	_, err := s.Tokens.Delete(ctx, deletionKeys+uid.String(), 0, 0)
	if errors.Is(err, ErrConflict) {
		return nil // An earlier try has marked it.
	}
	return err
}

// WasDeleted reports whether MarkDeleted was called for a UID. Replicas of format 1 delete without a mark, so it is
// true of every UID until the store has format 2.
func (s *Store) WasDeleted(ctx context.Context, uid ID) (bool, error) {
	if !s.HasFormat2() {
		return true, nil
	}
	mark, err := s.Tokens.Get(ctx, deletionKeys+uid.String())
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return mark.Revision != 0, err
}
