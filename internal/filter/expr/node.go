// Package expr is the tree that every filter dialect compiles to, and the one
// evaluator that routing, dry runs and explanations share.
package expr

import (
	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/tenant"
)

const (
	// MaxNesting bounds filters within filters, and parentheses, calls and
	// unary operators within an expression, and with them the stack.
	MaxNesting = 64
	// MaxExpressionSize, in bytes, bounds the work of parsing one expression.
	MaxExpressionSize = 64 << 10
	// MaxTerms bounds the work that one subscription can ask for per event.
	MaxTerms = 10_000
)

// Lang says whose rules a node follows for casts and missing values.
type Lang uint8

// The languages. Plain is that of exact, prefix, suffix, tag and their groups.
const (
	Plain Lang = iota
	CESQL
	SQL92
	Pattern
	CEL
)

// Casts reports whether l is one of the SQL languages, which convert a value to the type that a test needs.
func (l Lang) Casts() bool { return l == CESQL || l == SQL92 }

// IsTyped reports whether l is one of the languages that convert nothing, and in which null is a value.
func (l Lang) IsTyped() bool { return l == Pattern || l == CEL }

// Op is what a node does.
type Op uint8

// Operations that give a value.
const (
	Literal Op = iota
	Read
	Now
	Call // Int names the function
	Negate
	Add
	Subtract
	Multiply
	Divide
	Remainder
)

// Operations that combine conditions.
const (
	And Op = iota + Remainder + 1
	Or
	Xor
	Not
	Members  // the And of an exact, prefix or suffix with several paths
	Selector // a dialect with a language: Text is the source, and Args its expression or the parts of its pattern
	Within   // of a pattern: all Args hold in one element of the array at Path
	Foreign  // of CEL: Program decides; Args are never evaluated, but hold whenever it does, for the index
	AnyTag   // the tag *
)

// Predicates, which test a subject.
const (
	Is Op = iota + AnyTag + 1 // this and the next four test against Text
	StartsWith
	EndsWith
	Contains
	Like
	Exists
	Glob    // of a pattern: Args are the runs of text around its stars
	InBlock // see Block
	In      // in a pattern, Args are tests of the same path, and anything-but is Negated
	Between // in a pattern, Args are the two comparisons
	Equal
	NotEqual
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
)

// Node is one operation. A bus keeps several for each of its subscriptions, so
// the usual predicate, a path against a constant, is a single node: Path is its
// subject, and it holds the constant as a Literal would. A predicate without a
// Path has its subject in Args[0].
type Node struct {
	Path eventpath.Path
	Text string
	Args []Node
	// Program is set on a Foreign node.
	Program *Program
	Int     int32
	// Start and End are the node's bytes in the source of its expression.
	Start, End int32
	// Slot numbers the data paths of one filter from 1; see Link.
	Slot     uint16
	Op       Op
	Lang     Lang
	Kind     Kind // of the constant
	Negated  bool // NOT LIKE, NOT IN, IS NULL and their like
	Wildcard bool // Path holds [*]
	Parens   bool // written in parentheses
	Folded   bool // a test of text that ignores case, in a pattern or below a Foreign node
	// textFrom is set on a predicate that, for a String subject, is just testText.
	textFrom origin
}

// An origin is where in an event a subject is.
type origin uint8

const (
	fromType origin = iota + 1
	fromSource
	fromAttribute
	fromData
)

func originOf(path eventpath.Path) origin {
	switch name, isAttribute := path.Attribute(); {
	case !isAttribute:
		return fromData
	case name == "type":
		return fromType
	case name == "source":
		return fromSource
	}
	return fromAttribute
}

// Constant returns a Literal.
func Constant(v Value) Node {
	return Node{Op: Literal, Kind: v.Kind, Text: v.Text, Int: v.Int}
}

// Reading returns a node whose subject is path.
func Reading(op Op, path eventpath.Path) Node {
	return Node{Op: op, Path: path, Wildcard: path.HasWildcard()}
}

// Predicate returns the test op of subject and its other operands.
func Predicate(op Op, subject Node, operands ...Node) Node {
	n := Node{Op: op}
	switch {
	case subject.Op != Read:
		n.Args = append(append(make([]Node, 0, 1+len(operands)), subject), operands...)
		return n
	case op >= Equal && operands[0].Op == Literal:
		n.Kind, n.Text, n.Int = operands[0].Kind, operands[0].Text, operands[0].Int
	case len(operands) > 0:
		n.Args = append(make([]Node, 0, len(operands)), operands...)
	}
	n.Path, n.Wildcard = subject.Path, subject.Wildcard
	return n
}

// IsPredicate reports whether n tests a subject.
func (n *Node) IsPredicate() bool { return n.Op >= Is }

// IsCondition reports whether n gives a truth value whatever the event.
func (n *Node) IsCondition() bool { return n.Op >= And }

// HasPath reports whether n itself reads from the event.
func (n *Node) HasPath() bool { return n.Path != eventpath.Path{} }

// Value returns the constant that n holds.
func (n *Node) Value() Value { return Value{Kind: n.Kind, Text: n.Text, Int: n.Int} }

// IsNumber reports whether the constant that n holds is written as a number.
func (n *Node) IsNumber() bool { return n.Kind == Integer || n.Kind == Number }

// ChangesCaseOf returns the path, if n is LOWER or UPPER of one.
func (n *Node) ChangesCaseOf() (eventpath.Path, bool) {
	if n.Op != Call || n.Int != fnLower && n.Int != fnUpper || n.Args[0].Op != Read {
		return eventpath.Path{}, false
	}
	return n.Args[0].Path, true
}

// Operands returns what a predicate tests its subject against, apart from a
// constant that it holds itself.
func (n *Node) Operands() []Node {
	if n.HasPath() {
		return n.Args
	}
	return n.Args[1:]
}

// Find returns the first node, n or below, that satisfies match.
func (n *Node) Find(match func(*Node) bool) *Node {
	if match(n) {
		return n
	}
	for i := range n.Args {
		if found := n.Args[i].Find(match); found != nil {
			return found
		}
	}
	return nil
}

// Terms counts the tests and operands of n. A path against a constant is one.
func (n *Node) Terms() int {
	if len(n.Args) == 0 {
		return 1
	}
	terms := 0
	if n.IsPredicate() && n.Lang != Plain && n.Lang != Pattern || n.Op == Foreign || n.Op == Within {
		terms++
	}
	for i := range n.Args {
		terms += n.Args[i].Terms()
	}
	return terms
}

// Link readies nodes for evaluation. It gives each data path a Slot after last, and
// returns the last one given. An index reads the data once and hands over the values by slot.
func Link(nodes []Node, last uint16) uint16 {
	for i := range nodes {
		n := &nodes[i]
		if _, isAttribute := n.Path.Attribute(); n.HasPath() && !isAttribute {
			last++
			n.Slot = last
		}
		if n.Lang == Pattern && n.IsPredicate() {
			continue // Its arguments test the values that it has read.
		}
		if n.HasPath() && !n.Wildcard && n.Text != "" && (Is <= n.Op && n.Op <= Like || n.Op == Equal && n.Kind == String) {
			n.textFrom = originOf(n.Path)
		}
		last = Link(n.Args, last)
	}
	return last
}

// ResultKind returns the type of n's result, or Missing if the event decides it.
func (n *Node) ResultKind() Kind {
	switch {
	case n.IsCondition():
		return Boolean
	case n.Op == Literal:
		return n.Kind
	case n.Op == Read:
		return Missing
	case n.Op == Call:
		return functions[n.Int].result
	}
	return Integer
}

// The attributes that filters read without naming them.
var (
	SourcePath = eventpath.OfAttribute("source")
	TypePath   = eventpath.OfAttribute("type")
	TagPath    = eventpath.OfAttribute("tag")
	TenantPath = eventpath.OfAttribute(tenant.Extension)
)
