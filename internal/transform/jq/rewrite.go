package jq

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/itchyny/gojq"
)

const (
	// userPrefix moves a program's own names that start with "_" away from gojq's internal functions and from the
	// meter's. No program can spell it.
	userPrefix = "user:"
	// frameCost and termCost are the charges for a call, and for each term in the body that may need a slot.
	frameCost = 128
	termCost  = 16
	// smallFrame is the size in terms up to which an argument's instructions pay for its frame.
	smallFrame = 8
	// maxNesting bounds terms within terms, operators in a row and suffixes, whose time to compile is quadratic.
	maxNesting = 512
)

var errNesting = fmt.Errorf("the program is nested more than %d deep; split it into functions", maxNesting)

// operators names the guard of each operator that has one.
var operators = map[gojq.Operator]string{
	gojq.OpAdd: "_add", gojq.OpSub: "_subtract", gojq.OpMul: "_multiply", gojq.OpDiv: "_divide",
	gojq.OpEq: "_equal", gojq.OpNe: "_notequal",
	gojq.OpLt: "_less", gojq.OpLe: "_lesseq", gojq.OpGt: "_greater", gojq.OpGe: "_greatereq",
	gojq.OpAssign: "_assign",
}

// updates lists the functions that gojq calls by name for each update operator, so that guards shadow them.
var updates = map[gojq.Operator][]string{
	gojq.OpModify: {"_modify"}, gojq.OpUpdateAlt: {"_modify"}, gojq.OpUpdateMod: {"_modify"},
	gojq.OpUpdateAdd: {"_modify", "_add"}, gojq.OpUpdateSub: {"_modify", "_subtract"},
	gojq.OpUpdateMul: {"_modify", "_multiply"}, gojq.OpUpdateDiv: {"_modify", "_divide"},
}

// guard rewrites a program so that it charges the meter for whatever its instructions alone do not pay for.
func guard(query *gojq.Query) (*gojq.Query, error) {
	r := rewriter{called: map[string]bool{}}
	r.query(query)
	if r.err != nil {
		return nil, r.err
	}
	return &gojq.Query{FuncDefs: prelude(r.called), Term: group(query)}, nil
}

type rewriter struct {
	called map[string]bool
	// own has the name/arity of each of the program's functions and parameters that is in scope.
	own []string
	// terms counts those in the function body or argument that is being rewritten.
	terms int
	depth int
	err   error
}

func call(name string, arguments ...*gojq.Query) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: name, Args: arguments}}}
}

func number(n int) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeNumber, Number: strconv.Itoa(n)}}
}

func group(q *gojq.Query) *gojq.Term { return &gojq.Term{Type: gojq.TermTypeQuery, Query: q} }

func pipe(left, right *gojq.Query) *gojq.Query {
	return &gojq.Query{Left: left, Op: gojq.OpPipe, Right: right}
}

// then makes the term pass its outputs through next.
func then(t *gojq.Term, next *gojq.Query) {
	inner := *t
	*t = *group(pipe(&gojq.Query{Term: &inner}, next))
}

func rename(name string) string {
	if strings.HasPrefix(name, "_") {
		return userPrefix + name
	}
	return name
}

// literal reports whether q is one plain number, string, Boolean or null, which makes an operator cheap.
func literal(q *gojq.Query) bool {
	if q.Term == nil || len(q.Term.SuffixList) > 0 {
		return false
	}
	switch q.Term.Type {
	case gojq.TermTypeNull, gojq.TermTypeTrue, gojq.TermTypeFalse, gojq.TermTypeNumber:
		return true
	case gojq.TermTypeString:
		return q.Term.Str.Queries == nil
	}
	return false
}

// nest goes some levels down, and returns the way back up.
func (r *rewriter) nest(levels int) (leave func()) {
	r.depth += levels
	if r.depth > maxNesting {
		r.err = errNesting
	}
	return func() { r.depth -= levels }
}

func (r *rewriter) query(queries ...*gojq.Query) {
	for _, q := range queries {
		if q == nil || r.err != nil {
			continue
		}
		outer, levels := len(r.own), len(q.Patterns)
		if q.Term == nil && q.Op != gojq.OpPipe && q.Op != gojq.OpComma {
			levels = 1
		}
		leave := r.nest(levels)
		for _, def := range q.FuncDefs {
			r.definition(def)
		}
		r.patterns(q.Patterns...)
		r.query(q.Left, q.Right)
		if q.Term != nil {
			r.term(q.Term)
		}
		r.operator(q)
		leave()
		r.own = r.own[:outer]
	}
}

func (r *rewriter) definition(def *gojq.FuncDef) {
	defer r.nest(1)()
	def.Name = rename(def.Name)
	r.own = append(r.own, def.Name+"/"+strconv.Itoa(len(def.Args)))
	outer := len(r.own)
	for i, parameter := range def.Args {
		def.Args[i] = rename(parameter)
		r.own = append(r.own, strings.TrimPrefix(def.Args[i], "$")+"/0")
		if strings.HasPrefix(parameter, "$_") {
			// It would also define a function of that name, which could shadow the meter's.
			r.err = fmt.Errorf("the name of the parameter %s may not start with _; rename it", parameter)
		}
	}
	terms := r.frame(def.Body) + len(def.Args)
	def.Body = pipe(call("_frame", number(frameCost+terms*termCost)), def.Body)
	r.own = r.own[:outer]
}

// frame rewrites a query that runs in a frame of its own, and returns its size.
func (r *rewriter) frame(q *gojq.Query) int {
	outer := r.terms
	r.terms = 0
	r.query(q)
	size := r.terms
	r.terms = outer
	return size
}

func (r *rewriter) operator(q *gojq.Query) {
	for _, name := range updates[q.Op] {
		r.called[name] = true
	}
	name, ok := operators[q.Op]
	if !ok {
		return
	}
	grows := slices.Contains([]gojq.Operator{gojq.OpAdd, gojq.OpMul, gojq.OpDiv, gojq.OpAssign}, q.Op)
	if !grows && (literal(q.Left) || literal(q.Right)) {
		return
	}
	r.called[name] = true
	*q = gojq.Query{FuncDefs: q.FuncDefs, Term: call(name, q.Left, q.Right).Term}
}

func (r *rewriter) term(t *gojq.Term) {
	r.terms++
	suffixes := t.SuffixList
	t.SuffixList = nil
	defer r.nest(1 + len(suffixes))()
	r.head(t)
	for _, suffix := range suffixes {
		if suffix.Iter {
			then(t, call("_shallow", number(2))) // gojq lists the elements before it visits them.
		}
		r.index(suffix.Index)
		t.SuffixList = append(t.SuffixList, suffix)
	}
}

// head rewrites a term without its suffixes.
func (r *rewriter) head(t *gojq.Term) {
	switch t.Type {
	case gojq.TermTypeRecurse:
		r.called["recurse"] = true
	case gojq.TermTypeIndex:
		r.index(t.Index)
	case gojq.TermTypeFunc:
		r.function(t.Func)
	case gojq.TermTypeObject:
		for _, member := range t.Object.KeyVals {
			r.text(member.KeyString)
			r.query(member.KeyQuery, member.Val)
		}
		then(t, call("_shallow", number(1)))
	case gojq.TermTypeArray:
		r.query(t.Array.Query)
	case gojq.TermTypeUnary:
		r.term(t.Unary.Term)
		then(t, call("_shallow", number(1)))
	case gojq.TermTypeNumber:
		if len(t.Number) > maxDigits {
			r.err = errDigits
		}
	case gojq.TermTypeFormat:
		for _, name := range []string{"tostring", "tojson", "format", "_to" + t.Format[1:]} {
			r.called[name] = true
		}
		r.text(t.Str)
	case gojq.TermTypeString:
		r.text(t.Str)
	case gojq.TermTypeIf:
		r.query(t.If.Cond, t.If.Then, t.If.Else)
		for _, branch := range t.If.Elif {
			r.query(branch.Cond, branch.Then)
		}
	case gojq.TermTypeTry:
		r.query(t.Try.Body, t.Try.Catch)
	case gojq.TermTypeReduce:
		r.patterns(t.Reduce.Patterns...)
		r.query(t.Reduce.Query, t.Reduce.Start, t.Reduce.Update)
	case gojq.TermTypeForeach:
		r.patterns(t.Foreach.Patterns...)
		r.query(t.Foreach.Query, t.Foreach.Start, t.Foreach.Update, t.Foreach.Extract)
	case gojq.TermTypeLabel:
		r.query(t.Label.Body)
	case gojq.TermTypeQuery:
		r.query(t.Query)
	}
}

func (r *rewriter) function(f *gojq.Func) {
	f.Name = rename(f.Name)
	r.called[f.Name] = true
	signature := f.Name + "/" + strconv.Itoa(len(f.Args))
	if reason, ok := unavailable[signature]; ok && !slices.Contains(r.own, signature) {
		r.err = fmt.Errorf("%s is not available: %s", signature, reason)
	}
	for i, argument := range f.Args {
		if terms := r.frame(argument); terms > smallFrame {
			f.Args[i] = pipe(call("_frame", number(terms*termCost)), argument)
		}
	}
}

func (r *rewriter) index(x *gojq.Index) {
	if x == nil {
		return
	}
	r.text(x.Str)
	r.query(x.Start, x.End)
	if x.Start != nil && !x.IsSlice && !literal(x.Start) {
		x.Start = pipe(x.Start, call("_key"))
	}
}

func (r *rewriter) text(s *gojq.String) {
	if s == nil || s.Queries == nil {
		return
	}
	r.called["tostring"] = true
	for _, piece := range s.Queries {
		if piece.Term.Str == nil {
			r.query(piece)
		}
	}
}

func (r *rewriter) patterns(patterns ...*gojq.Pattern) {
	for _, p := range patterns {
		if p == nil {
			continue
		}
		r.terms += 1 + len(p.Object)
		r.patterns(p.Array...)
		for _, member := range p.Object {
			r.text(member.KeyString)
			r.patterns(member.Val)
			if member.KeyQuery != nil {
				r.query(member.KeyQuery)
				member.KeyQuery = pipe(member.KeyQuery, call("_key"))
			}
		}
	}
}
