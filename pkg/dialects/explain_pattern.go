package dialects

import (
	"fmt"
	"strings"

	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/filter/pattern"
)

// A patternExplainer explains the parts of one pattern.
type patternExplainer struct {
	explainer
	pointer  string
	pointers map[int32]string
}

// pattern completes the explanation of a pattern's Selector.
func (x explainer) pattern(n *expr.Node, out Explanation, step *expr.Step) Explanation {
	p := patternExplainer{x, out.Pointer + "/pattern", pattern.Pointers(n.Text)}
	if out.Children = p.appendParts(nil, n.Args); step != nil {
		out.Summary = groupSummary(expr.And, &out)
	}
	return out
}

func (p patternExplainer) appendParts(parts []Explanation, nodes []expr.Node) []Explanation {
	for i := range nodes {
		n := &nodes[i]
		if step := p.trace[n]; n.Op == expr.Within && (step == nil || step.Tried == 0) {
			parts = p.appendParts(parts, n.Args) // There was no array, so there is nothing to say of one.
		} else {
			parts = append(parts, p.part(n))
		}
	}
	return parts
}

func (p patternExplainer) part(n *expr.Node) Explanation {
	out, step := p.begin(n, "field", p.pointer+p.pointers[n.Start])
	op := expr.And
	switch n.Op {
	case expr.Or:
		out.Kind, op = "$or", expr.Or
		for i := range n.Args {
			out.Children = append(out.Children, p.alternative(&n.Args[i], out.Pointer, i))
		}
	case expr.Within:
		out.Kind, out.Pointer, out.Children = "element", p.pointer, p.appendParts(nil, n.Args)
		out.Clause = "one element of " + expr.Shorten(n.Path.String())
	default:
		out.Clause = expr.Shorten(n.Path.String()) + " " + fieldClaim(n, true)
		p.observe(&out, n, step)
		return out
	}
	if step != nil {
		out.Summary = groupSummary(op, &out)
	}
	if n.Op == expr.Within && out.Result == False {
		out.Summary = fmt.Sprintf("no element of %s has all that is asked (%d tried); in the nearest, %s", expr.Shorten(n.Path.String()), step.Tried, out.Summary)
	}
	return out
}

// alternative explains one object of an $or, as a single clause.
func (p patternExplainer) alternative(n *expr.Node, pointer string, i int) Explanation {
	var parts []Explanation
	switch step := p.trace[n]; {
	case n.Op == expr.And || n.Op == expr.Within && (step == nil || step.Tried == 0):
		parts = p.appendParts(nil, n.Args)
	default:
		return p.part(n)
	}
	out, step := p.begin(n, "fields", fmt.Sprint(pointer, "/", i))
	if out.Children = parts; step != nil {
		out.Summary = groupSummary(expr.And, &out)
	}
	return out
}

func fieldSentence(n *expr.Node, step *expr.Step) string {
	path, holds := expr.Shorten(n.Path.String()), step.Result == expr.True
	switch {
	case step.Tried == 0:
		return path + " is missing"
	case n.Op == expr.Exists:
		return fmt.Sprintf("%s is %s", path, step.Subject)
	case holds && step.Tried > 1:
		return fmt.Sprintf("%s includes %s, which %s", path, step.Subject, fieldClaim(n, true))
	case holds:
		return fmt.Sprintf("%s is %s, which %s", path, step.Subject, fieldClaim(n, true))
	case step.Tried > 1:
		return fmt.Sprintf("no value of %s %s (%d tried, the first being %s)", path, fieldClaim(n, true), step.Tried, step.Subject)
	}
	return fmt.Sprintf("%s is %s, which %s%s", path, step.Subject, fieldClaim(n, false), wrongKind(n, step.Subject))
}

// fieldClaim says that a test of a pattern holds of a value, or that it does not.
func fieldClaim(n *expr.Node, holds bool) string {
	holds = holds != n.Negated
	either := func(yes, no string) string {
		if holds {
			return yes
		}
		return no
	}
	constant := n.Value()
	switch {
	case n.Op == expr.Exists:
		return either("exists", "does not exist")
	case n.Op == expr.InBlock:
		return either("is in ", "is not in ") + n.Prefix().String()
	case n.Op == expr.Between:
		return either("is", "is not") + strings.TrimPrefix(fieldClaim(&n.Args[0], true), "is") + " and" + strings.TrimPrefix(fieldClaim(&n.Args[1], true), "is")
	case n.Op == expr.In:
		const maxShown = 5
		var claims []string
		for i := range n.Args[:min(len(n.Args), maxShown)] {
			claims = append(claims, fieldClaim(&n.Args[i], holds))
		}
		if len(n.Args) > maxShown {
			claims = append(claims, fmt.Sprintf("so on for %d more", len(n.Args)-maxShown))
		}
		return strings.Join(claims, either(" or ", " and "))
	case n.Op > expr.NotEqual:
		// A value of another kind is not below a bound just because it is not above it.
		return either("is", "is not") + strings.TrimPrefix(wording[n.Op].holds, "is") + " " + constant.String()
	case n.Op < expr.Between:
		constant = expr.StringValue(n.Text)
	}
	claim := either(wording[n.Op].holds, wording[n.Op].fails) + " " + constant.String()
	if n.Folded {
		claim += " ignoring case"
	}
	return claim
}
