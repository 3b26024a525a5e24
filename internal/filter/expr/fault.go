package expr

import "fmt"

// FaultKind is a kind of error. All but the last are those that CloudEvents SQL names.
type FaultKind uint8

// The kinds of fault.
const (
	MissingValue FaultKind = iota + 1
	BadCast
	BadMath
	BadCall
	TooCostly
	WrongKind // a value that a test which casts nothing is not meant for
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
	switch {
	case f.reason != "":
		return f.reason
	case f.Kind == MissingValue:
		return Shorten(f.Node.Path.String()) + " is missing"
	case f.Kind == WrongKind:
		return fmt.Sprintf("%s is not %s", f.value, f.Node.Expects())
	}
	return fmt.Sprintf("%s cannot be read as %s", f.value, f.want)
}

// Detached returns f without a hold on the event's memory.
func (f Fault) Detached() Fault {
	f.value = f.value.clipped()
	return f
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
	c.raise(Fault{Node: n, Kind: kind, reason: reason})
	return Value{Kind: failed}
}

// failWith is for the functions that the spec gives a result besides the error.
func (c *Context) failWith(n *Node, kind FaultKind, reason string, result Value) Value {
	c.raise(Fault{Node: n, Kind: kind, reason: reason, value: result})
	return Value{Kind: failed}
}

func (c *Context) failCast(n *Node, v Value, want Kind) Truth {
	c.raise(Fault{Node: n, Kind: BadCast, value: v, want: want})
	return Failed
}

func (c *Context) failWrongKind(n *Node, v Value) Truth {
	c.raise(Fault{Node: n, Kind: WrongKind, value: v})
	return Failed
}

// noteWrongKind is for a test that such a value makes false, and does not fail.
func (c *Context) noteWrongKind(n *Node, v Value) { c.note(Fault{Node: n, Kind: WrongKind, value: v}) }

func (c *Context) raise(f Fault) {
	c.Fault = f
	c.note(f)
}

// note makes f the Problem, unless there is one or f is about a value that is missing or null.
func (c *Context) note(f Fault) {
	absent := f.Kind == MissingValue || f.Kind == WrongKind && (f.value.Kind == Missing || f.value.Kind == JSONNull)
	if c.Problem.Kind == 0 && !absent {
		c.Problem = f
	}
}
