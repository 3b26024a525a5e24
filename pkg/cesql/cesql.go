// Package cesql evaluates CloudEvents SQL 1.0, with two extensions: paths into
// an event's JSON data, such as data.items[*].sku, and exact decimal Numbers.
//
// Evaluation fails fast: the first error ends it. To use an event of the
// CloudEvents SDK, convert it with event.FromSDK.
package cesql

import (
	"strconv"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/cesqlparse"
	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/filter/sqlscan"
	"github.com/eventbus/eventbus/pkg/event"
)

// An Expression is compiled CloudEvents SQL. It is safe for concurrent use.
type Expression struct {
	selector [1]expr.Node
	// conditions must all hold for a match: the operands of an outermost AND, or
	// else the selector.
	conditions []expr.Node
}

// Parse compiles an expression. The error is an *Error.
func Parse(source string) (*Expression, error) {
	selector, err := cesqlparse.Parse(source)
	if err != nil {
		kind := ParseError
		if err.BadCall {
			kind = MissingFunctionError
		}
		return nil, &Error{Kind: kind, Column: err.Column, Detail: err.Detail}
	}
	x := &Expression{selector: [1]expr.Node{selector}}
	expr.Link(x.selector[:], 0)
	x.conditions = x.selector[:]
	if root := &selector.Args[0]; root.Op == expr.And {
		x.conditions = root.Args
	}
	return x, nil
}

// String returns the source.
func (x *Expression) String() string { return x.selector[0].Text }

// Match reports whether e passes the expression as a filter: the result is the
// Boolean true, and no error arose.
func (x *Expression) Match(e event.Event) bool {
	var c expr.Context // A composite literal would be built and then copied.
	c.Event = e
	return c.Holds(x.conditions)
}

// A Number is the text of an exact decimal number.
type Number string

// Evaluate returns the value of the expression: a bool, an int32, a string or a
// Number. With an error, which is an *Error, it returns the value that the
// specification gives, which is usually the zero of the expression's type.
func (x *Expression) Evaluate(e event.Event) (any, error) {
	c, root := expr.Context{Event: e}, &x.selector[0].Args[0]
	v, ok := c.Evaluate(root)
	if ok {
		return native(v), nil
	}
	detail := c.Fault.Message()
	if c.Fault.Kind == expr.MissingValue && len(c.Fault.Node.Path.Steps()) > 0 {
		if reason := eventpath.WhyNoMembers(e); reason != "" {
			detail += " (" + reason + ")"
		}
	}
	return native(c.Fault.Result(root)), &Error{
		Kind:   faultKinds[c.Fault.Kind],
		Column: sqlscan.Column(x.String(), int(c.Fault.Node.Start)),
		Detail: detail,
	}
}

func native(v expr.Value) any {
	switch v.Kind {
	case expr.String:
		return v.Text
	case expr.Integer:
		return v.Int
	case expr.Number:
		return Number(v.Text)
	}
	return v.Int != 0
}

// An ErrorKind is one of the specification's types of error.
type ErrorKind string

// The kinds of error. Parse gives the first two, and Evaluate the others.
const (
	ParseError              ErrorKind = "parse"
	MissingFunctionError    ErrorKind = "missingFunction"
	MissingAttributeError   ErrorKind = "missingAttribute"
	CastError               ErrorKind = "cast"
	MathError               ErrorKind = "math"
	FunctionEvaluationError ErrorKind = "functionEvaluation"
	GenericError            ErrorKind = "generic"
)

var faultKinds = [...]ErrorKind{
	expr.MissingValue: MissingAttributeError,
	expr.BadCast:      CastError,
	expr.BadMath:      MathError,
	expr.BadCall:      FunctionEvaluationError,
	expr.TooCostly:    GenericError,
}

// An Error is why an expression does not compile, or fails for an event.
type Error struct {
	Kind   ErrorKind
	Column int // 1-based, in characters; 0 if it is about the whole expression
	Detail string
}

func (e *Error) Error() string {
	if e.Column == 0 {
		return e.Detail
	}
	return "column " + strconv.Itoa(e.Column) + ": " + e.Detail
}
