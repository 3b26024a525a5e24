// Package refusal makes the errors with which the engine turns a request down. Their texts are fit to show.
package refusal

import (
	"errors"
	"fmt"

	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
)

// These are the kinds of refusal. Bad input is an *event.InputError instead.
var (
	ErrNotFound     = errors.New("not found")
	ErrConflict     = errors.New("conflict")
	ErrPrecondition = errors.New("the version has changed")
	ErrOverloaded   = errors.New("overloaded")
	ErrUnavailable  = errors.New("unavailable")
)

// ErrStopping is the ErrUnavailable of a replica that is shutting down.
var ErrStopping = New(ErrUnavailable, "this replica is stopping: try another, or again shortly")

type refusal struct {
	kind   error
	detail string
}

func (r refusal) Error() string { return r.detail }
func (r refusal) Unwrap() error { return r.kind }

// New returns an error of the given kind, whose text is only the formatted detail.
func New(kind error, format string, args ...any) error {
	return refusal{kind, fmt.Sprintf(format, args...)}
}

// BadInput returns an error about the part of a request that the JSON pointer names.
func BadInput(pointer, format string, args ...any) error {
	return &event.InputError{Pointer: pointer, Detail: fmt.Sprintf(format, args...)}
}

// A BadEvent refuses events that were published together, because of one of them. It wraps an *event.InputError whose
// pointer leads from their request.
type BadEvent struct {
	// Index is the event's place among Count.
	Index, Count int
	// Problem's pointer leads from the event.
	Problem *event.InputError
}

func (b *BadEvent) Error() string { return b.Unwrap().Error() }

func (b *BadEvent) Unwrap() error {
	inRequest := *b.Problem
	if b.Count > 1 {
		inRequest.Pointer = fmt.Sprintf("/%d%s", b.Index, b.Problem.Pointer)
	}
	return &inRequest
}

// Explain turns the store's errors into refusals, and leaves any other as it is.
func Explain(err error) error {
	switch {
	case errors.Is(err, store.ErrUnavailable):
		return New(ErrUnavailable, "%v; try again shortly", err)
	case errors.Is(err, store.ErrFull):
		return New(ErrUnavailable, "%v; make room, then try again", err)
	case errors.Is(err, store.ErrLimit):
		return New(ErrConflict, "%v", err)
	case errors.Is(err, store.ErrNotFound):
		return New(ErrNotFound, "it was deleted while the request ran")
	}
	return err
}
