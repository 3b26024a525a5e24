package bus

import (
	"errors"
	"fmt"

	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

// The kinds of refusal. Bad input is an *event.InputError instead. The text of each error is fit to show.
var (
	ErrNotFound     = errors.New("not found")
	ErrConflict     = errors.New("conflict")
	ErrPrecondition = errors.New("the version has changed")
	ErrOverloaded   = errors.New("overloaded")
	ErrUnavailable  = errors.New("unavailable")
)

var errStopping = refuse(ErrUnavailable, "this replica is stopping: try another, or again shortly")

type refusal struct {
	kind   error
	detail string
}

func (r refusal) Error() string { return r.detail }
func (r refusal) Unwrap() error { return r.kind }

func refuse(kind error, format string, args ...any) error {
	return refusal{kind, fmt.Sprintf(format, args...)}
}

func badInput(pointer, format string, args ...any) error {
	return &event.InputError{Pointer: pointer, Detail: fmt.Sprintf(format, args...)}
}

// explain turns the store's errors into refusals.
func explain(err error) error {
	switch {
	case errors.Is(err, store.ErrUnavailable):
		return refuse(ErrUnavailable, "%v; try again shortly", err)
	case errors.Is(err, store.ErrFull):
		return refuse(ErrUnavailable, "%v; make room, then try again", err)
	case errors.Is(err, store.ErrNotFound):
		return refuse(ErrNotFound, "it was deleted while the request ran")
	}
	return err
}

// explained applies explain to a method's named result, when deferred.
func explained(err *error) { *err = explain(*err) }
