package expr

import (
	"cmp"
	"strings"
	"unsafe"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/decimal"
	"github.com/eventbus/eventbus/internal/filter/like"
)

// predicate tests subject as n says.
func (c *Context) predicate(n *Node, subject Value, operands []Node) Truth {
	var result Truth
	switch {
	case subject.Kind == failed:
		return Failed
	case n.Op == Exists:
		result = truth(subject.Kind != Missing)
	case subject.Kind == Missing && n.Lang == CESQL:
		c.fail(n, MissingValue, "")
		return Failed
	case n.Op >= Equal:
		against := n.Value()
		if len(operands) > 0 {
			against = c.value(&operands[0])
		}
		if c.Trace != nil {
			c.step(n).Against = against.clipped()
		}
		return c.compare(n, n.Op, subject, against)
	case n.Op == In:
		result = c.in(n, subject, operands)
	case n.Op == Between:
		result = c.between(n, subject, operands)
	case n.Lang == SQL92 && (subject.Kind != String || n.Text == ""):
		if subject.Kind != String {
			c.noteWrongKind(n, subject)
		}
		return False // in the NOT forms too, as in RocketMQ
	default:
		text, ok := subject.AsText()
		if !ok && n.Lang == CESQL {
			return c.failCast(n, subject, String)
		}
		if !ok && !n.Wildcard {
			c.noteWrongKind(n, subject)
		}
		result = truth(ok && c.Meter.Spend(len(n.Text)/comparedBytes) && c.testText(n.Op, text, n.Text))
	}
	if n.Negated {
		return result.not()
	}
	return result
}

func (c *Context) testText(op Op, text, pattern string) bool {
	switch op {
	case Is:
		return text == pattern
	case StartsWith:
		return strings.HasPrefix(text, pattern)
	case EndsWith:
		return strings.HasSuffix(text, pattern)
	case Contains:
		return c.Meter.Spend(len(text)/searchedBytes) && strings.Contains(text, pattern)
	}
	return like.Match(pattern, text, &c.Meter)
}

func (c *Context) in(n *Node, subject Value, set []Node) Truth {
	if n.Lang == Plain {
		text, ok := subject.AsText()
		if !ok {
			return False
		}
		subject = StringValue(text)
	}
	result, held := False, c.Meter.Held
	for i := range set {
		c.Meter.Held = held
		// The subject goes on the right, whose type the other side is cast to.
		switch equal := c.compare(n, Equal, c.value(&set[i]), subject); equal {
		case True, Failed:
			return equal
		case Null:
			result = Null
		}
	}
	return result
}

func (c *Context) between(n *Node, subject Value, bounds []Node) Truth {
	low := c.value(&bounds[0])
	if low.Kind == failed {
		return Failed
	}
	high := c.value(&bounds[1])
	switch {
	case high.Kind == failed:
		return Failed
	case subject.Kind == Missing || low.Kind == Missing || high.Kind == Missing:
		return Null
	}
	above := c.compare(n, GreaterOrEqual, subject, low)
	if above == Failed {
		return Failed
	}
	if below := c.compare(n, LessOrEqual, subject, high); below != True {
		return below
	}
	return above
}

func (c *Context) compare(n *Node, op Op, left, right Value) Truth {
	switch {
	case left.Kind == String && right.Kind == String && op <= NotEqual:
		equal := len(left.Text) == len(right.Text) && c.Meter.Spend(len(left.Text)/comparedBytes) && left.Text == right.Text
		return truth(equal == (op == Equal))
	case left.Kind == failed || right.Kind == failed || !c.Meter.Spend(readWork*(left.castLength()+right.castLength())):
		return Failed
	case n.Lang == SQL92:
		return c.compareSQL92(n, op, left, right)
	case left.Kind == Number || right.Kind == Number:
		return c.compareNumbers(n, op, left, right)
	case op > NotEqual || right.Kind == Integer:
		if left.dataText || right.dataText {
			return c.compareNumbers(n, op, left, right)
		}
		x, y, ok := c.integers(n, left, right)
		if !ok {
			return Failed
		}
		return ordered(op, cmp.Compare(x, y))
	case right.Kind == Boolean:
		b, ok := left.AsBoolean()
		if !ok {
			return c.failCast(n, left, Boolean)
		}
		return truth((b == (right.Int != 0)) == (op == Equal))
	case right.Kind == Composite:
		return c.failCast(n, right, String)
	}
	text, ok := left.AsText()
	if !ok {
		return c.failCast(n, left, String)
	}
	return truth((text == right.Text) == (op == Equal))
}

func (c *Context) compareSQL92(n *Node, op Op, left, right Value) Truth {
	switch {
	case left.Kind == Missing || right.Kind == Missing:
		return Null
	case op > NotEqual && left.Kind == Boolean:
		return c.failCast(n, left, Number)
	case op > NotEqual && right.Kind == Boolean:
		return c.failCast(n, right, Number)
	case op > NotEqual:
		return c.compareNumbers(n, op, left, right)
	case left.Kind == Composite:
		c.note(Fault{Node: n, Kind: BadCast, value: left, want: String})
		return Null
	case right.Kind == Composite:
		c.note(Fault{Node: n, Kind: BadCast, value: right, want: String})
		return Null
	case left.Kind == Boolean || right.Kind == Boolean:
		x, okX := ParseBoolean(left.Text)
		y, okY := ParseBoolean(right.Text)
		return truth((okX && okY && x == y) == (op == Equal))
	}
	x, okX := left.AsNumber()
	y, okY := right.AsNumber()
	if !okX && n.Op != In {
		c.note(Fault{Node: n, Kind: BadCast, value: left, want: Number})
	}
	return truth((okX && okY && decimal.Compare(x, y) == 0) == (op == Equal))
}

func (c *Context) compareNumbers(n *Node, op Op, left, right Value) Truth {
	if x, ok := left.millionths(); ok {
		if y, ok := right.millionths(); ok {
			return ordered(op, cmp.Compare(x, y))
		}
	}
	x, y, ok := c.numbers(n, left, right)
	if !ok {
		return Failed
	}
	return ordered(op, decimal.Compare(x, y))
}

func ordered(op Op, order int) Truth {
	switch op {
	case Equal:
		return truth(order == 0)
	case NotEqual:
		return truth(order != 0)
	case Less:
		return truth(order < 0)
	case LessOrEqual:
		return truth(order <= 0)
	case Greater:
		return truth(order > 0)
	}
	return truth(order >= 0)
}

// maxElementOperand, in bytes, bounds a value from the event that every element
// of a [*] path is compared with. Without it the work could grow with the
// square of the event.
const maxElementOperand = 1024

// testElements is true if the predicate is for some element of a [*] path.
func (c *Context) testElements(n *Node) Truth {
	operands, ok := c.settle(n)
	if !ok {
		return Failed
	}
	result := False
	try := func(v eventpath.Value) bool {
		if goOn := c.Meter.Spend(2 * nodeWork); !goOn || v.Kind == eventpath.Null {
			return goOn
		}
		element := FromData(v)
		result = truth(c.predicate(n, element, operands) == True)
		if c.Trace != nil {
			step := c.step(n)
			if step.Tried++; step.Tried == 1 || result == True {
				step.Subject = element.clipped()
			}
		}
		return result == False
	}
	if c.hasRead(n) {
		c.Reader.Each(c.Paths[n.Slot-1], try)
	} else {
		n.Path.EachCounted(c.Event, &c.Meter, try)
	}
	return result
}

// settle evaluates the operands of n once, ahead of its elements.
func (c *Context) settle(n *Node) ([]Node, bool) {
	operands := n.Args
	if !c.Meter.Spend(len(operands)) {
		return nil, false
	}
	for i := range n.Args {
		if n.Args[i].Op == Literal {
			continue
		}
		v := c.value(&n.Args[i])
		if v.Kind != Composite && len(v.Text) > maxElementOperand {
			v = c.fail(n, TooCostly, "the elements of a [*] path cannot be compared with a value of more than 1024 bytes")
		}
		if v.Kind == failed {
			return nil, false
		}
		if &operands[0] == &n.Args[0] {
			operands = append([]Node(nil), operands...)
			c.Meter.Held += len(operands) * int(unsafe.Sizeof(*n))
		}
		operands[i] = Constant(v)
	}
	return operands, true
}

// Passes reports whether subject passes n, a predicate on constants.
func (n *Node) Passes(subject Value) bool {
	switch {
	case n.Lang == CEL:
		return n.PassesCEL(subject)
	case n.Lang == Pattern && subject.Kind == Missing:
		return n.allowsAbsence()
	case n.Lang == Pattern:
		return new(Context).passes(n, subject)
	}
	return new(Context).predicate(n, subject, n.Operands()) == True
}
