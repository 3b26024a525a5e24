package dialects

import "github.com/eventbus/eventbus/internal/filter/expr"

// A Problem is a value of the wrong kind for a filter, or another error in evaluating it. It is what a change in the
// shape of events looks like. A value that is missing or null is no Problem, and nor is one within an expression or
// pattern that was true all the same. A Problem does not hold on to the event.
type Problem struct{ fault expr.Fault }

// String names the path and the cause.
func (p Problem) String() string {
	if p.fault.Node == nil {
		return ""
	}
	if reads := p.fault.Node.Find((*expr.Node).HasPath); reads != nil {
		return expr.Shorten(reads.Path.String()) + ": " + p.fault.Message()
	}
	return p.fault.Message()
}
