package diagnosis

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/dialects"
)

const (
	// maxReasons is how many reasons an answer has, and maxCounted how many clauses are counted to find them. That is
	// as many terms as a filter can have.
	maxReasons = 20
	maxCounted = 10_000
	// maxAlternatives is how many clauses of one group may share the blame for an event. A group with more is named
	// itself, so that a long list of alternatives does not crowd out every other reason.
	maxAlternatives = 5
)

// reasons counts, for each clause, the events that it turned away. The zero value is ready.
type reasons struct {
	byClause map[clauseKey]*reason
	inOrder  []*reason
}

// A clauseKey has the text too, since the terms of an expression share its pointer.
type clauseKey struct{ pointer, clause string }

type reason struct {
	resource.Reason
	// counted is the latest event in Count, which an expression that repeats a term must not count twice.
	counted resource.Position
	// showsError says that the example is of an error, and is therefore kept.
	showsError bool
}

// add counts the clauses that turned an event away, if any did.
func (r *reasons) add(root *dialects.Explanation, p resource.Position) {
	if root.Matched() {
		return
	}
	for _, x := range deciders(root, dialects.True) {
		r.blame(x, dialects.True, p)
	}
}

// blame follows a result down to the clauses that it came from. The helpful result is the one that x did not give.
func (r *reasons) blame(x *dialects.Explanation, helpful dialects.Result, p resource.Position) {
	below := deciders(x, helpful)
	if len(below) == 0 || len(below) > maxAlternatives {
		r.count(x, p)
		return
	}
	for _, child := range below {
		r.blame(child, helpfulBelow(x, helpful), p)
	}
}

// deciders returns the children that kept a group from the helpful result. Some groups have none, such as an XOR of two
// true terms.
func deciders(group *dialects.Explanation, helpful dialects.Result) (children []*dialects.Explanation) {
	for i := range group.Children {
		child := &group.Children[i]
		decided := child.Result != helpful && child.Result != dialects.Skipped
		if group.Result == dialects.True || group.Result == dialects.Error {
			decided = child.Result == group.Result
		}
		// In CEL one helpful alternative would have outweighed the error, so the others share the blame.
		if group.Result == dialects.Error && (group.Kind == "||" && helpful == dialects.True || group.Kind == "&&" && helpful == dialects.False) {
			decided = true
		}
		if decided || negates(group) {
			children = append(children, child)
		}
	}
	return children
}

// helpfulBelow returns the result by which a group's children help an event to match, given that of the group.
func helpfulBelow(group *dialects.Explanation, helpful dialects.Result) dialects.Result {
	switch {
	case !negates(group):
		return helpful
	case helpful == dialects.True:
		return dialects.False
	}
	return dialects.True
}

// negates goes by the kind, since a clause that was skipped has no result to tell it by.
func negates(x *dialects.Explanation) bool {
	return len(x.Children) == 1 && (x.Kind == "not" || x.Kind == "NOT" || x.Kind == "!")
}

func (r *reasons) count(x *dialects.Explanation, p resource.Position) {
	key, example := clauseKey{x.Pointer, cmp.Or(x.Clause, x.Kind)}, x.Summary
	if x.Clause == "" && len(x.Children) > 0 {
		key.clause = fmt.Sprintf("%s of %d clauses", x.Kind, len(x.Children))
	}
	// A clause that holds can only have turned an event away from under a negation.
	if x.Result == dialects.True {
		key.clause, example = "not ("+key.clause+")", example+", and the filter excludes that"
	}
	found := r.byClause[key]
	if found == nil {
		if len(r.inOrder) == maxCounted {
			return
		}
		if r.byClause == nil {
			r.byClause = map[clauseKey]*reason{}
		}
		found = &reason{Reason: resource.Reason{Pointer: key.pointer, Clause: key.clause}}
		r.byClause[key], r.inOrder = found, append(r.inOrder, found)
	}
	if found.counted == p {
		return
	}
	// One value of the wrong kind tells more than any number of values that merely do not pass.
	isError := x.Result == dialects.Error && !x.Missing
	if found.Count == 0 || isError && !found.showsError {
		found.Example, found.Position, found.showsError = example, p, isError
	}
	found.Count++
	found.counted = p
}

func (r *reasons) mostFirst() []resource.Reason {
	slices.SortStableFunc(r.inOrder, func(a, b *reason) int { return b.Count - a.Count })
	most := make([]resource.Reason, min(len(r.inOrder), maxReasons))
	for i := range most {
		most[i] = r.inOrder[i].Reason
	}
	return most
}
