package expr

import (
	"strconv"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/pkg/event"
)

// Truth is the result of a condition.
type Truth uint8

// The results. Only sql92 gives Null. Failed ends a whole expression.
const (
	False Truth = iota
	True
	Null
	Failed
)

func truth(b bool) Truth {
	if b {
		return True
	}
	return False
}

func (t Truth) not() Truth {
	if t <= True {
		return t ^ True
	}
	return t
}

// Step is what the evaluation of one condition saw and gave.
type Step struct {
	Result  Truth
	Subject Value // under [*], the element that passed, or else the first
	Against Value // the right side of a comparison
	Tried   int   // how many elements of a [*] path, or of an array in a pattern, were tested
	Fault   Fault
}

// Context evaluates nodes for one event. Only Event must be set.
type Context struct {
	Event event.Event
	// Reader, if set, has the event's data paths, and Paths[n.Slot-1] is where.
	Reader *eventpath.Reader
	Paths  []eventpath.ID
	// Trace, if not nil, gets a Step for each condition that is reached.
	Trace map[*Node]*Step
	// Fault is why the latest Failed came about.
	Fault Fault
	// Problem is the first fault that a producer or a subscriber should hear of, and has no Kind if there was none. A
	// missing value is none, and nor is a fault within an expression that was true all the same.
	Problem Fault
	// Meter counts the work. Once it has stopped, every node fails, and the result means nothing.
	Meter cpu.Meter
	// AttributeWork is counted for finding an attribute, which takes longer in an event that has many.
	AttributeWork int
}

// Holds reports whether every one of the filters is true.
func (c *Context) Holds(filters []Node) bool { return c.until(False, filters) == True }

// Evaluate returns the value of n, or false and a Fault in c.
func (c *Context) Evaluate(n *Node) (Value, bool) {
	v := c.value(n)
	if v.Kind == Composite {
		c.failCast(n, v, String)
		return v, false
	}
	return v, v.Kind != failed
}

func (c *Context) step(n *Node) *Step {
	if c.Trace[n] == nil {
		c.Trace[n] = new(Step)
	}
	return c.Trace[n]
}

func (c *Context) test(n *Node) (result Truth) {
	held := c.Meter.Held
	switch {
	case !c.Meter.Spend(nodeWork):
		return Failed
	case n.Op == Selector:
		result = c.testSelector(n)
	case n.Lang == CEL:
		result = c.testCEL(n)
	case n.Op == And || n.Op == Members:
		result = c.until(False, n.Args)
	case n.IsPredicate():
		result = c.testPredicate(n)
	default:
		result = c.combine(n)
	}
	if c.Trace != nil {
		c.record(n, result)
	}
	c.Meter.Held = held // A condition keeps none of the texts that it computed.
	return result
}

func (c *Context) testSelector(n *Node) Truth {
	var result Truth
	known, root := c.Problem.Kind != 0, &n.Args[0]
	switch {
	case n.Lang == Pattern:
		f, _ := c.fitAll(n.Args, eventpath.Scope{})
		result = truth(f != noFit)
	case root.IsCondition() || n.Lang == CEL:
		result = c.until(False, n.Args)
	default:
		result = c.testValue(root, n.Lang == CESQL)
		if c.Trace != nil {
			c.record(root, result)
		}
	}
	if result == True && !known {
		c.Problem.Kind = 0
	}
	return truth(result == True)
}

func (c *Context) testPredicate(n *Node) Truth {
	var subject Value
	switch {
	case n.Wildcard:
		return c.testElements(n)
	case n.HasPath():
		subject = c.read(n)
	case n.Op == Equal && n.Args[1].Op == Literal && n.Args[1].Kind == String && c.Trace == nil:
		if result, done := c.equalInCase(&n.Args[0], n.Args[1].Text); done {
			return result
		}
		fallthrough
	default:
		subject = c.value(&n.Args[0])
	}
	if c.Trace != nil {
		c.step(n).Subject = subject.clipped()
	}
	return c.predicate(n, subject, n.Operands())
}

func (c *Context) record(n *Node, result Truth) {
	step := c.step(n)
	if step.Result = result; result == Failed {
		step.Fault = c.Fault
		step.Fault.value = c.Fault.value.clipped()
	}
}

func (c *Context) combine(n *Node) Truth {
	switch n.Op {
	case Or:
		return c.until(True, n.Args)
	case Not:
		return c.test(&n.Args[0]).not()
	case Xor:
		result := False
		for i := range n.Args {
			operand := c.test(&n.Args[i])
			if operand == Failed {
				return Failed
			}
			result ^= operand
		}
		return result
	case AnyTag:
		return True
	}
	return c.testValue(n, false)
}

// until is AND and OR: it goes from left to right until an operand gives the
// decisive result or fails.
func (c *Context) until(decisive Truth, operands []Node) Truth {
	result := decisive ^ True
	for i := range operands {
		n := &operands[i]
		// Most operands test a string against a constant, which needs no cast.
		text, isString, held := "", false, c.Meter.Held
		switch n.textFrom {
		case fromType:
			text = c.Event.Type()
			isString = text != ""
		case fromSource:
			text = c.Event.Source()
			isString = text != ""
		case fromAttribute:
			var kind event.Type
			text, kind, isString = n.Path.ReadAttribute(c.Event)
			isString = c.Meter.Spend(c.AttributeWork) && isString && kind == event.String
		case fromData:
			text, isString = c.readString(n)
		}
		if isString {
			if !c.Meter.Spend(nodeWork + len(n.Text)/comparedBytes) {
				return Failed
			}
			var holds bool
			switch n.Op { // a call would cost as much as these two do
			case Is, Equal:
				holds = text == n.Text
			case StartsWith:
				holds = strings.HasPrefix(text, n.Text)
			default:
				holds = c.testText(n.Op, text, n.Text)
			}
			c.Meter.Held = held
			operand := truth(holds != n.Negated)
			if c.Trace != nil {
				c.Trace[n] = &Step{Result: operand, Subject: StringValue(text).clipped(), Against: n.Value()}
			}
			if operand == decisive {
				return operand
			}
			continue
		}
		c.Meter.Held = held
		switch operand := c.test(n); operand {
		case decisive, Failed:
			return operand
		case Null:
			result = Null
		}
	}
	return result
}

// testValue takes a value for a condition. The result of a whole CloudEvents
// SQL expression is strict: it is not cast.
func (c *Context) testValue(n *Node, strict bool) Truth {
	v := c.value(n)
	if c.Trace != nil {
		c.step(n).Subject = v.clipped()
	}
	switch {
	case v.Kind == failed || v.Kind == Number && !c.spendOn(v.Text):
		return Failed
	case v.Kind == Missing:
		return Null
	case v.Kind == Boolean:
		return truth(v.Int != 0)
	case strict:
		return False
	case n.Lang == SQL92:
		b, _ := ParseBoolean(v.Text)
		return truth(b)
	}
	b, ok := v.AsBoolean()
	if !ok {
		return c.failCast(n, v, Boolean)
	}
	return truth(b)
}

func (c *Context) value(n *Node) Value {
	if !c.Meter.Spend(nodeWork) {
		return Value{Kind: failed}
	}
	switch n.Op {
	case Literal:
		return n.Value()
	case Read:
		v := c.read(n)
		if v.Kind == Missing && n.Lang == CESQL {
			return c.fail(n, MissingValue, "")
		}
		return v
	case Now:
		now := c.Event.Accepted()
		if now.IsZero() {
			now = time.Now()
		}
		return Value{Kind: Number, Text: strconv.FormatInt(now.UnixMilli(), 10)}
	case Call:
		held := c.Meter.Held
		v := c.call(n)
		if v.Kind != String {
			c.Meter.Held = held
		}
		return v
	case Negate:
		return c.calculate(n, integerValue(0), c.value(&n.Args[0]))
	case Add, Subtract, Multiply, Divide, Remainder:
		left := c.value(&n.Args[0])
		if left.Kind == failed {
			return left
		}
		return c.calculate(n, left, c.value(&n.Args[1]))
	}
	switch result := c.test(n); result {
	case Failed:
		return Value{Kind: failed}
	case Null:
		return Value{}
	default:
		return BooleanValue(result == True)
	}
}

// readString returns the value of a data path if it is a string.
func (c *Context) readString(n *Node) (string, bool) {
	v := c.readData(n)
	if v.Kind != eventpath.String {
		return "", false
	}
	return v.Text()
}

func (c *Context) readData(n *Node) (first eventpath.Value) {
	if c.hasRead(n) {
		return c.Reader.Get(c.Paths[n.Slot-1])
	}
	n.Path.EachCounted(c.Event, &c.Meter, func(v eventpath.Value) bool {
		first = v
		return false
	})
	return first
}

// hasRead reports whether there is a Reader that has the values of n's data path.
func (c *Context) hasRead(n *Node) bool {
	return c.Reader != nil && c.Reader.Knows(c.Paths[n.Slot-1])
}

func (c *Context) read(n *Node) Value {
	if n.Slot != 0 {
		return FromData(c.readData(n))
	}
	if !c.Meter.Spend(c.AttributeWork) {
		return Value{Kind: failed}
	}
	return FromAttribute(n.Path.ReadAttribute(c.Event))
}
