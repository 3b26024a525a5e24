package expr

import "fmt"

// FaultKind is one of the kinds of error that CloudEvents SQL names.
type FaultKind uint8

// The kinds of fault.
const (
	MissingValue FaultKind = iota + 1
	BadCast
	BadMath
	BadCall
	TooCostly
)

// Fault is why an evaluation stopped. It is a plain value, and makes its
// message only when asked, because missing attributes are an everyday result.
type Fault struct {
	Node   *Node
	Kind   FaultKind
	want   Kind   // of a BadCast
	value  Value  // what could not be cast, or what a function gives despite the fault
	reason string // of the other kinds
}

// Message says what went wrong.
func (f Fault) Message() string {
	switch f.Kind {
	case MissingValue:
		return Shorten(f.Node.Path.String()) + " is missing"
	case BadCast:
		return fmt.Sprintf("%s cannot be read as %s", f.value, f.want)
	}
	return f.reason
}

// Result returns the value that CloudEvents SQL gives root along with the fault.
func (f Fault) Result(root *Node) Value {
	if f.Node == root && f.Kind != BadCast && f.value.Kind != Missing {
		return f.value
	}
	if kind := root.ResultKind(); kind == String || kind == Integer {
		return Value{Kind: kind}
	}
	return BooleanValue(false)
}

func (c *Context) fail(n *Node, kind FaultKind, reason string) Value {
	c.Fault = Fault{Node: n, Kind: kind, reason: reason}
	return Value{Kind: failed}
}

// failWith is for the functions that the spec gives a result besides the error.
func (c *Context) failWith(n *Node, kind FaultKind, reason string, result Value) Value {
	c.Fault = Fault{Node: n, Kind: kind, reason: reason, value: result}
	return Value{Kind: failed}
}

func (c *Context) failCast(n *Node, v Value, want Kind) Truth {
	c.Fault = Fault{Node: n, Kind: BadCast, value: v, want: want}
	return Failed
}
