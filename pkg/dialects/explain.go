package dialects

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/pkg/event"
)

// A Result is what one clause gave.
type Result string

// The results of a clause.
const (
	True    Result = "true"
	False   Result = "false"
	Null    Result = "null"    // sql92's unknown
	Error   Result = "error"   // fails the expression that it is in
	Skipped Result = "skipped" // an earlier clause had decided
)

// An Explanation is a tree that mirrors a filter, down to the terms of its
// expressions, with what each clause saw and gave for one event.
type Explanation struct {
	// Kind is filters at the root, and below it source, types, a dialect, an
	// operator such as AND or =, or value for a term with no operator. In a
	// pattern it is field, $or, fields for one object of an $or, or element.
	Kind string `json:"kind"`
	// Pointer is the clause's place in a subscription, such as /source or
	// /filters/0/all/1. Terms have that of their expression, and the fields of a
	// pattern their own.
	Pointer string `json:"pointer,omitempty"`
	// Clause is the clause as text, cut short if it is long.
	Clause string `json:"clause,omitempty"`
	Result Result `json:"result"`
	// Path is what the clause read.
	Path string `json:"path,omitempty"`
	// Reads has the other paths that a term of CEL names, up to 16.
	Reads []string `json:"reads,omitempty"`
	// Value is what it saw, as JSON. A long value becomes a string of its start.
	Value json.RawMessage `json:"value,omitempty"`
	// Missing says that Path has no value in the event.
	Missing bool `json:"missing,omitempty"`
	// Error says why the result is Error.
	Error string `json:"error,omitempty"`
	// Summary is one sentence. That of a group names the clause that decided.
	Summary  string        `json:"summary"`
	Children []Explanation `json:"children,omitempty"`
}

// Matched reports whether the clause is true: at the root, whether the event matches.
func (x Explanation) Matched() bool { return x.Result == True }

// maxExplainedDepth cuts off the tree of a long chain that alternates AND and
// OR, which would be deeper than JSON readers accept.
const maxExplainedDepth = 2 * expr.MaxNesting

// Explain says why e matches or does not. It watches the same evaluation as
// Match, and so cannot differ from it.
func (f *Filter) Explain(e event.Event) Explanation {
	return f.explain(f.trace(e, new(cpu.Meter)))
}

// ExplainContext is Explain in turns, as MatchContext is Match. The error is ctx's.
func (f *Filter) ExplainContext(ctx context.Context, e event.Event) (Explanation, error) {
	var holds bool
	var x explainer
	if err := cpu.Run(ctx, func(meter *cpu.Meter) { holds, x = f.trace(e, meter) }); err != nil {
		return Explanation{}, err
	}
	return f.explain(holds, x), nil
}

func (f *Filter) trace(e event.Event, meter *cpu.Meter) (holds bool, x explainer) {
	c := expr.Context{Event: e, Trace: make(map[*expr.Node]*expr.Step), Meter: *meter}
	holds = c.Holds(f.nodes)
	*meter = c.Meter
	return holds, explainer{trace: c.Trace, noMembers: sync.OnceValue(func() string { return eventpath.WhyNoMembers(e) })}
}

func (f *Filter) explain(holds bool, x explainer) Explanation {
	root := Explanation{Kind: "filters", Result: False}
	if holds {
		root.Result = True
	}
	for i := range f.nodes {
		child := x.filter(&f.nodes[i], "/filters/"+strconv.Itoa(i-int(f.restrictions)))
		if i < int(f.restrictions) {
			child.Kind = restrictionName(&f.nodes[i])
			child.Pointer = "/" + child.Kind
		}
		root.Children = append(root.Children, child)
	}
	root.Summary = "there are no filters, so every event matches"
	if len(root.Children) > 0 {
		root.Summary = groupSummary(expr.And, &root)
	}
	return root
}

func restrictionName(n *expr.Node) string {
	switch {
	case n.Op == expr.In:
		return "types"
	case n.Path == expr.TenantPath:
		return "tenant"
	}
	return "source"
}

type explainer struct {
	trace  map[*expr.Node]*expr.Step
	source string // of the expression being explained
	// noMembers says why the event has nothing at any path into its data, if that is so.
	noMembers func() string
}

func (x explainer) begin(n *expr.Node, kind, pointer string) (Explanation, *expr.Step) {
	out := Explanation{Kind: kind, Pointer: pointer, Result: Skipped, Summary: "not evaluated, since an earlier clause decided"}
	step := x.trace[n]
	if step != nil {
		out.Result = [...]Result{expr.False: False, expr.True: True, expr.Null: Null, expr.Failed: Error}[step.Result]
		if out.Result == Error {
			out.Error = step.Fault.Message()
		}
	}
	return out, step
}

func (x explainer) filter(n *expr.Node, pointer string) Explanation {
	out, step := x.begin(n, dialectOf(n), pointer)
	switch n.Op {
	case expr.And, expr.Or, expr.Not:
		for i := range n.Args {
			out.Children = append(out.Children, x.filter(&n.Args[i], childPointer(pointer, n, i)))
		}
	case expr.Members:
		for i := range n.Args {
			out.Children = append(out.Children, x.filter(&n.Args[i], pointer))
		}
	case expr.Selector:
		x.source = n.Text
		if n.Lang == expr.Pattern {
			return x.pattern(n, out, step)
		}
		root := x.term(&n.Args[0], pointer+"/"+out.Kind, 0)
		out.Clause, out.Error, out.Children = expr.Shorten(n.Text), root.Error, []Explanation{root}
		if out.Result = root.Result; step != nil {
			out.Summary = root.Summary
		}
		return out
	case expr.AnyTag:
		if out.Clause = "*"; step != nil {
			out.Summary = "the tag * takes every event"
		}
		return out
	default:
		out.Clause = expr.Shorten(n.Path.String()) + " " + x.claim(n, nil, true)
		x.observe(&out, n, step)
		return out
	}
	if step != nil {
		out.Summary = groupSummary(n.Op, &out)
	}
	return out
}

func (x explainer) term(n *expr.Node, pointer string, depth int) Explanation {
	out, step := x.begin(n, operatorName(n), pointer)
	out.Clause = x.text(n)
	if !n.IsCondition() || n.IsPredicate() || n.Op == expr.Foreign {
		x.observe(&out, n, step)
		return out
	}
	if depth == maxExplainedDepth {
		out.Summary = fmt.Sprintf("the result of %s is %s", out.Clause, out.Result)
		return out
	}
	for i := range n.Args {
		out.Children = append(out.Children, x.term(&n.Args[i], pointer, depth+1))
	}
	if step != nil {
		out.Summary = groupSummary(n.Op, &out)
	}
	return out
}

func (x explainer) text(n *expr.Node) string { return expr.Shorten(x.source[n.Start:n.End]) }

// observe fills in what a clause without children read and saw.
func (x explainer) observe(out *Explanation, n *expr.Node, step *expr.Step) {
	out.Path = expr.Shorten(n.Path.String())
	if n.Op == expr.Foreign {
		for _, path := range n.Program.Reads {
			if path.String() != n.Path.String() {
				out.Reads = append(out.Reads, expr.Shorten(path.String()))
			}
		}
	}
	if step == nil {
		return
	}
	out.Value = valueJSON(step.Subject)
	out.Missing = n.HasPath() && step.Subject.Kind == expr.Missing
	if out.Result == Error && step.Fault.Kind == expr.MissingValue && n.Op != expr.Foreign {
		out.Path, out.Missing, out.Value = expr.Shorten(step.Fault.Node.Path.String()), true, nil
	}
	switch n.Lang {
	case expr.Pattern:
		out.Summary = fieldSentence(n, step)
	case expr.CEL:
		out.Summary = x.celSentence(n, step, out)
	default:
		out.Summary = x.sentence(n, step, out)
	}
	if readsMember(n, step) && x.noMembers() != "" {
		out.Summary += " (" + x.noMembers() + ")"
	}
}

// readsMember reports whether the result of a clause without children rests on a path into the data.
func readsMember(n *expr.Node, step *expr.Step) bool {
	isMember := func(n *expr.Node) bool { return len(n.Path.Steps()) > 0 }
	if step.Result == expr.Failed {
		return step.Fault.Kind == expr.MissingValue && isMember(step.Fault.Node)
	}
	return n.Find(isMember) != nil
}

func valueJSON(v expr.Value) json.RawMessage {
	text, isScalar := v.AsText()
	if !isScalar && v.Kind != expr.Composite && v.Kind != expr.JSONNull {
		return nil
	}
	short := expr.Shorten(text)
	if v.Kind != expr.String && short == text && json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	return jsonscan.AppendString(nil, short)
}

// groupSummary gives the reason for a group's result: the child that decided, or
// the first few if it took them all.
func groupSummary(op expr.Op, group *Explanation) string {
	const maxReasons, maxLength = 3, 600
	var reasons []string
	for _, child := range group.Children {
		decided := child.Result == Error && group.Result == Error ||
			op == expr.Or && child.Result == True ||
			(op == expr.And || op == expr.Members) && child.Result != True && (group.Result == child.Result || group.isFilter())
		if decided {
			return child.Summary
		}
		reasons = append(reasons, child.Summary)
	}
	if op == expr.Not {
		return negatedSummary(group)
	}
	shown, length := 0, 0
	for shown < min(len(reasons), maxReasons) && (shown == 0 || length+len(reasons[shown]) <= maxLength) {
		length += len(reasons[shown])
		shown++
	}
	summary := strings.Join(reasons[:shown], "; ")
	if shown < len(reasons) && length <= maxLength {
		summary += fmt.Sprintf("; and %d more", len(reasons)-shown)
	}
	return summary
}

// isFilter reports whether x takes any child that is not true for false, as the
// dialects do and SQL does not.
func (x *Explanation) isFilter() bool { return x.Kind == "filters" || x.Kind == "all" }

func negatedSummary(not *Explanation) string {
	reason := not.Children[0].Summary
	switch not.Result {
	case True:
		return fmt.Sprintf("%s, as %q requires", reason, not.Kind)
	case False:
		return fmt.Sprintf("%s, and %q excludes that", reason, not.Kind)
	}
	return reason
}
