// Package tenant says what belongs to a tenant. A tenant is only a name, which events carry in an extension.
package tenant

import (
	"errors"
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/naming"
	"github.com/eventbus/eventbus/pkg/event"
)

// Extension is the attribute that names an event's tenant.
const Extension = "tenant"

// CheckName refuses a name that no tenant may have.
func CheckName(name string) error {
	if !naming.Valid(name) {
		return fmt.Errorf("%.140q is no name for a tenant: use 1 to 128 ASCII letters, digits, hyphens, underscores and dots, and no dot first", name)
	}
	return nil
}

// Of returns the tenant of an event, or nothing. A number counts as its digits, which is how binary mode would send it.
func Of(e event.Event) string {
	a, _ := e.Attribute(Extension)
	return a.Value
}

// ErrOther is the error about an event that names another tenant than it may.
var ErrOther = errors.New("the event names another tenant")

// Claim gives an event to a tenant, and returns ErrOther if it has a different one.
func Claim(e event.Event, name string) (event.Event, error) {
	if its := Of(e); its != "" && its != name {
		return e, ErrOther
	}
	return Assign(e, name)
}

// Assign gives an event to a tenant, whichever it names. It fails if the event has no room for the extension.
func Assign(e event.Event, name string) (event.Event, error) {
	if Of(e) == name {
		return e, nil
	}
	attributes := slices.DeleteFunc(slices.Collect(e.Attributes()), func(a event.Attribute) bool { return a.Name == Extension })
	return event.New(append(attributes, event.Attribute{Name: Extension, Value: name}), e.Data())
}

// Owner returns who shares are counted for, given the tenant's name, which may be empty, and one of its members. It is
// the same on every replica.
func Owner(name string, member uint64) fair.Owner {
	if name == "" {
		return fair.Owner{Subscription: member}
	}
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return fair.Owner{Tenant: hash.Sum64() | 1, Subscription: member}
}
