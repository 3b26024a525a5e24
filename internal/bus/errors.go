package bus

import "github.com/eventbus/eventbus/internal/bus/refusal"

// These are the kinds of refusal. Bad input is an *event.InputError instead. The text of each error is fit to show.
var (
	ErrNotFound     = refusal.ErrNotFound
	ErrConflict     = refusal.ErrConflict
	ErrPrecondition = refusal.ErrPrecondition
	ErrOverloaded   = refusal.ErrOverloaded
	ErrUnavailable  = refusal.ErrUnavailable
)

// explain turns the store's errors into refusals. Each exported method defers it for its named result.
func explain(err *error) { *err = refusal.Explain(*err) }

// errNotUpgraded refuses what a replica of format 1 cannot take part in.
var errNotUpgraded = refusal.New(ErrConflict, "a replica of an earlier release cannot do this; try again once all replicas are upgraded")

func (e *Engine) catalogFull() error {
	return refusal.New(ErrConflict, "subscriptions, sources, types and tokens take all the %d bytes that they may: delete some, or raise --max-store", e.store.CatalogBudget())
}
