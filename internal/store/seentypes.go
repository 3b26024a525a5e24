package store

import "context"

// The types that a bus has lately seen are one record in the table of tokens, which has what can be lost at little cost.
const seenTypesKeys = "seen."

// SeenTypes returns a bus's record, or ErrNotFound.
func (s *Store) SeenTypes(ctx context.Context, bus ID) (Record, error) {
	return s.Tokens.Get(ctx, seenTypesKeys+bus.String())
}

// ForgetSeenTypes removes a bus's record.
func (s *Store) ForgetSeenTypes(ctx context.Context, bus ID) error {
	return s.Tokens.Forget(ctx, seenTypesKeys+bus.String())
}

// SaveSeenTypes replaces the given revision of a bus's record, or returns ErrConflict.
func (s *Store) SaveSeenTypes(ctx context.Context, bus ID, value []byte, revision uint64) error {
	_, err := s.Tokens.Put(ctx, seenTypesKeys+bus.String(), value, revision)
	return err
}
