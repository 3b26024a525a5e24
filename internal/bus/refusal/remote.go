package refusal

import (
	"errors"
	"slices"
)

var kinds = []error{ErrNotFound, ErrConflict, ErrPrecondition, ErrOverloaded, ErrUnavailable}

// A Remote is a refusal on its way to another replica, as JSON. A plain error would lose its kind there.
type Remote struct {
	Kind   string `json:"kind"`
	Detail string `json:"detail"`
}

// ToRemote returns nil if err is no refusal.
func ToRemote(err error) *Remote {
	i := slices.IndexFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
	if i < 0 {
		return nil
	}
	return &Remote{Kind: kinds[i].Error(), Detail: err.Error()}
}

// Err returns the refusal, or nil for a nil Remote.
func (r *Remote) Err() error {
	if r == nil {
		return nil
	}
	i := slices.IndexFunc(kinds, func(kind error) bool { return kind.Error() == r.Kind })
	if i < 0 {
		return New(ErrUnavailable, "%s", r.Detail)
	}
	return New(kinds[i], "%s", r.Detail)
}
