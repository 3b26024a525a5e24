package strictjson

import (
	"errors"
	"fmt"

	"github.com/eventbus/eventbus/pkg/event"
)

// MaxProblems keeps the answer to a hopeless body short.
const MaxProblems = 20

// Problems gathers all that is wrong with a resource, so that one round trip shows it.
type Problems []error

// Addf records a fault of the part at pointer.
func (p *Problems) Addf(pointer, format string, args ...any) {
	p.Add("", &event.InputError{Pointer: pointer, Detail: fmt.Sprintf(format, args...)})
}

// Add records an error, if there is one, about the part at pointer. Pointers in the error are relative to that part.
func (p *Problems) Add(pointer string, err error) {
	if err == nil || len(*p) == MaxProblems {
		return
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, each := range joined.Unwrap() {
			p.Add(pointer, each)
		}
		return
	}
	located := event.InputError{Detail: err.Error()}
	if input, ok := errors.AsType[*event.InputError](err); ok {
		located = *input
	}
	located.Pointer = pointer + located.Pointer
	*p = append(*p, &located)
}

// Err returns nil, one *event.InputError, or several of them joined.
func (p Problems) Err() error {
	if len(p) == 1 {
		return p[0]
	}
	return errors.Join(p...)
}
