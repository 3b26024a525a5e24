package bus

import (
	"context"

	"github.com/eventbus/eventbus/internal/bus/typecatalog"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// FilterWarnings names the paths that a subscription's filter reads and the schemas of its types rule out. They are not
// stored with it, because the schemas change without it.
func (e *Engine) FilterWarnings(ctx context.Context, bus string, filter *dialects.Filter) []dialects.Warning {
	if types := e.declaredTypes(ctx, bus); types != nil {
		return types.FilterWarnings(ctx, filter)
	}
	return nil
}

// SchemaWarnings is FilterWarnings for a stored subscription, whose filter it compiles only if the bus declares types.
func (e *Engine) SchemaWarnings(ctx context.Context, s subscription.Subscription) []dialects.Warning {
	types := e.declaredTypes(ctx, s.Bus)
	if types == nil {
		return nil
	}
	filter, err := dialects.Compile(s.Filters)
	if err != nil {
		return nil // Its status says that it does not compile.
	}
	return types.FilterWarnings(ctx, filter.Restrict(s.Source, s.Types))
}

// declaredTypes returns the types of a bus, or nil if it is gone or declares none.
func (e *Engine) declaredTypes(ctx context.Context, bus string) *typecatalog.Bus {
	if b := e.knownBus(ctx, bus); b != nil {
		if types := e.types.Of(b.UID); types.Declares() {
			return types
		}
	}
	return nil
}
