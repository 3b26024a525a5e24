package filterindex

import (
	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/decimal"
	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/filter/like"
)

// The functions here derive a filter's needs. Each appends to a list of needs that must all hold, and appends nothing
// for a node that the index has no use for. The need of a node that is never true is a choice without options.

// maxChoiceDepth bounds choices within choices, each of which is weighed again at
// every level. Only a chain that keeps alternating AND and OR goes deeper.
const maxChoiceDepth = 2 * expr.MaxNesting

// Indexable reports whether an index can look the filter up, or must scan it.
func Indexable(filter []expr.Node) bool { return len(appendAll(nil, filter, 0)) > 0 }

func appendAll(needs []need, nodes []expr.Node, depth int) []need {
	for i := range nodes {
		needs = appendNeeds(needs, &nodes[i], depth)
	}
	return needs
}

// appendNeeds appends what must hold for n to be true.
func appendNeeds(needs []need, n *expr.Node, depth int) []need {
	before := len(needs)
	switch {
	case n.Op == expr.And || n.Op == expr.Members || n.Op == expr.Selector || n.Op == expr.Within || n.Op == expr.Foreign:
		return appendAll(needs, n.Args, depth)
	case n.Op == expr.Or || n.Op == expr.Xor:
		return appendChoice(needs, n.Args, depth)
	case n.Op == expr.Literal:
		if b, _ := n.Value().AsBoolean(); !b {
			return append(needs, need{})
		}
	case n.Op == expr.Read:
		needs = append(needs, truthNeed(n.Path, true))
	case n.Op == expr.In && n.Lang == expr.Pattern && n.Negated:
		needs = appendPresence(needs, n.Path)
	case n.Op == expr.In && n.Lang == expr.Pattern:
		needs = appendChoice(needs, n.Args, depth)
	case !n.IsPredicate() || n.Negated:
	case n.HasPath():
		needs = appendPredicate(needs, n)
	default:
		needs = appendWithoutPath(needs, n)
	}
	if len(needs) == before {
		return needs
	}
	setRejects(needs[before:], n.Rejects())
	return joinSpans(needs)
}

func appendChoice(needs []need, nodes []expr.Node, depth int) []need {
	if depth == maxChoiceDepth {
		return needs
	}
	options := make([][]need, len(nodes))
	for i := range nodes {
		if options[i] = appendNeeds(nil, &nodes[i], depth+1); options[i] == nil {
			return needs
		}
	}
	return append(needs, choice(options))
}

// joinSpans makes one range of the last need and a bound shortly before it, if both are on the same single value.
func joinSpans(needs []need) []need {
	const maxDistance = 16 // keeps a long filter from costing the square of its terms
	end := len(needs) - 1
	last := &needs[end]
	if last.test != inSpan || last.path.HasMany() {
		return needs
	}
	for i := max(end-maxDistance, 0); i < end; i++ {
		if other := &needs[i]; other.test == inSpan && other.path.Key() == last.path.Key() {
			rejects := other.rejects | last.rejects
			*other = spanNeed(last.path, other.span.intersect(last.span))
			other.rejects = rejects
			return needs[:end]
		}
	}
	return needs
}

func appendPredicate(needs []need, n *expr.Node) []need {
	switch {
	case n.Op == expr.Exists:
		return appendPresence(needs, n.Path)
	case n.Op == expr.InBlock:
		return append(needs, blockNeed(n.Path, n.Prefix()))
	case n.Op == expr.Between && n.Lang == expr.Pattern:
		return append(needs, spanNeed(n.Path, spanOf(n.Args[0].Op, &n.Args[0]).intersect(spanOf(n.Args[1].Op, &n.Args[1]))))
	case n.Op == expr.Between:
		return appendSpan(needs, n.Path, spanOfOperand(expr.GreaterOrEqual, &n.Args[0]).intersect(spanOfOperand(expr.LessOrEqual, &n.Args[1])))
	case n.Op == expr.NotEqual || n.Op >= expr.Equal && len(n.Args) > 0:
		return needs
	case n.Op > expr.NotEqual:
		return appendSpan(needs, n.Path, spanOf(n.Op, n))
	case n.Op == expr.Equal && !n.Folded:
		return append(needs, equalNeed(n.Path, n))
	case n.Op == expr.In && !n.Folded:
		return appendSet(needs, n.Path, n.Args, n.Lang)
	case n.Lang == expr.SQL92 && n.Text == "":
		return append(needs, need{}) // Its tests of text are false for an empty one.
	}
	return subject{n.Path, n.Folded}.appendText(needs, n, n.Args)
}

// mirrored has the comparison that says the same with its sides exchanged.
var mirrored = map[expr.Op]expr.Op{
	expr.Less: expr.Greater, expr.LessOrEqual: expr.GreaterOrEqual, expr.Greater: expr.Less, expr.GreaterOrEqual: expr.LessOrEqual,
}

// appendWithoutPath is for SQL that has its path on the right, or within LOWER or UPPER.
func appendWithoutPath(needs []need, n *expr.Node) []need {
	if path, ok := n.Args[0].ChangesCaseOf(); ok {
		return subject{path, true}.appendText(needs, n, n.Args[1:])
	}
	if n.Op < expr.Equal || n.Op == expr.NotEqual {
		return needs
	}
	switch path, changesCase := n.Args[1].ChangesCaseOf(); {
	case changesCase:
		return subject{path, true}.appendText(needs, n, n.Args[:1])
	case n.Args[1].Op != expr.Read:
		return needs
	case n.Op == expr.Equal:
		return appendSet(needs, n.Args[1].Path, n.Args[:1], n.Lang)
	}
	return appendSpan(needs, n.Args[1].Path, spanOfOperand(mirrored[n.Op], &n.Args[0]))
}

// appendText appends what the subject needs to pass n, if that is a test of text against constants.
func (s subject) appendText(needs []need, n *expr.Node, operands []expr.Node) []need {
	whole := func(text string) like.Run { return like.Run{Text: text, AtStart: true, AtEnd: true} }
	switch {
	case n.Op == expr.Is || n.Op == expr.Equal && n.Kind == expr.String:
		return s.appendRun(needs, whole(n.Text))
	case n.Op <= expr.Contains:
		return s.appendRun(needs, like.Run{Text: n.Text, AtStart: n.Op == expr.StartsWith, AtEnd: n.Op == expr.EndsWith})
	case n.Op == expr.Like:
		for _, run := range like.AppendRuns(nil, n.Text) {
			needs = s.appendRun(needs, run)
		}
	case n.Op == expr.Glob:
		for i := range operands {
			needs = s.appendRun(needs, like.Run{Text: operands[i].Text, AtStart: i == 0, AtEnd: i == len(operands)-1})
		}
	case n.Op == expr.In || n.Op == expr.Equal && len(operands) > 0:
		set := make([]need, 0, len(operands))
		for i := range operands {
			if operands[i].Op != expr.Literal || operands[i].Kind != expr.String {
				return needs
			}
			set = s.appendRun(set, whole(operands[i].Text))
		}
		return append(needs, oneOf(set))
	}
	return needs
}

func appendPresence(needs []need, path eventpath.Path) []need {
	if path.IsRequired() {
		return needs
	}
	return append(needs, presenceNeed(path))
}

func appendSpan(needs []need, path eventpath.Path, s span) []need {
	if s == everyNumber {
		return needs
	}
	return append(needs, spanNeed(path, s))
}

func spanOfOperand(op expr.Op, operand *expr.Node) span {
	if operand.Op != expr.Literal {
		return everyNumber
	}
	return spanOf(op, operand)
}

// spanOf covers every number that passes a comparison with the constant of n.
func spanOf(op expr.Op, n *expr.Node) span {
	number, ok := n.Value().AsNumber()
	if !ok || n.Lang == expr.CEL && !n.IsNumber() {
		return everyNumber
	}
	// A rank is shared by numbers that differ, so a strict bound is included as well.
	s := span{number.Rank(), number.Rank()}
	if n.Lang == expr.CEL {
		s = span{s.low - decimal.RoundingRanks, s.high + decimal.RoundingRanks}
	}
	switch op {
	case expr.Less, expr.LessOrEqual:
		s.low = everyNumber.low
	case expr.Greater, expr.GreaterOrEqual:
		s.high = everyNumber.high
	}
	return s
}

// appendSet appends the need that path equal one of the members, each of which
// CloudEvents SQL casts to the type of the path's value.
func appendSet(needs []need, path eventpath.Path, members []expr.Node, lang expr.Lang) []need {
	set := make([]need, 0, 4)
	castsToTrue := false
	for i := range members {
		member := members[i]
		if member.Lang = lang; member.Op != expr.Literal {
			return needs
		}
		set = append(set, equalNeed(path, &member))
		castsToTrue = castsToTrue || lang == expr.CESQL && member.Kind == expr.Integer && member.Int != 0
	}
	if castsToTrue {
		set = append(set, textNeed(path, equalText, "true"))
		set[len(set)-1].unlikely = true
	}
	return append(needs, oneOf(set))
}

// equalNeed covers every value that n's language takes as equal to its constant.
func equalNeed(path eventpath.Path, n *expr.Node) need {
	v := n.Value()
	casts := n.Lang.Casts()
	switch {
	case v.Kind == expr.Missing:
		return need{}
	case v.Kind == expr.JSONNull:
		return presenceNeed(path)
	case n.Lang == expr.CEL && n.IsNumber():
		return spanNeed(path, spanOf(expr.Equal, n)) // Numbers that differ may be the same double.
	}
	if b, ok := expr.ParseBoolean(v.Text); ok && casts {
		return truthNeed(path, b)
	}
	if number, ok := v.AsNumber(); ok && (casts || n.IsNumber()) {
		return need{path: path, test: equalNumber, hash: hashNumber(number)}
	}
	return textNeed(path, equalText, v.Text)
}
