package subscription

import (
	"errors"
	"fmt"

	"github.com/eventbus/eventbus/pkg/event"
)

// maxProblems keeps the answer to a hopeless body short.
const maxProblems = 20

// problems gathers all that is wrong with a subscription, so that one round trip shows it.
type problems []error

func (p *problems) addf(pointer, format string, args ...any) {
	p.add("", &event.InputError{Pointer: pointer, Detail: fmt.Sprintf(format, args...)})
}

// add records an error, if there is one, about the part at pointer. Pointers in the error are relative to that part.
func (p *problems) add(pointer string, err error) {
	if err == nil || len(*p) == maxProblems {
		return
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, each := range joined.Unwrap() {
			p.add(pointer, each)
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

func (p problems) err() error {
	if len(p) == 1 {
		return p[0]
	}
	return errors.Join(p...)
}
