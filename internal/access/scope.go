package access

import (
	"fmt"
	"slices"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/suggest"
)

// A scopeSet is a set of things that may be done.
type scopeSet uint8

const (
	publish scopeSet = 1 << iota
	read
	consume
	// manage is what only admin gives.
	manage
)

var scopes = []struct {
	name resource.Scope
	set  scopeSet
}{{resource.ScopePublish, publish}, {resource.ScopeRead, read}, {resource.ScopeConsume, consume}, {resource.ScopeAdmin, manage}}

func scopeSetOf(rights resource.Rights) (granted scopeSet) {
	for _, scope := range scopes {
		if slices.Contains(rights.Scopes, scope.name) {
			granted |= scope.set
		}
	}
	if granted&manage == 0 {
		return granted
	}
	// The product's own subscriptions trust a tenant's events, so a tenant publishes only if its token says so.
	if rights.Tenant == "" {
		granted |= publish
	}
	return granted | read | consume
}

func (s scopeSet) names() []resource.Scope {
	names := []resource.Scope{}
	for _, scope := range scopes {
		if s&scope.set != 0 {
			names = append(names, scope.name)
		}
	}
	return names
}

// checkScope never repeats the name, which may be a secret in the wrong place.
func checkScope(name resource.Scope) error {
	var known []string
	for _, scope := range scopes {
		known = append(known, string(scope.name))
	}
	if slices.Contains(known, string(name)) {
		return nil
	}
	return fmt.Errorf("the scope is unknown; %s", suggest.Remedy(string(name), known, "it must be publish, read, consume or admin"))
}
