package expr

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/decimal"
	"github.com/eventbus/eventbus/pkg/event"
)

// A Program is a term of a CEL expression that the evaluator leaves to another.
type Program struct {
	// Run evaluates the term, and returns the meter with the work counted. The subject is the value at the Path of the
	// term's node, if that has one. Run is safe for concurrent use.
	Run func(e event.Event, subject Value, meter cpu.Meter) (Outcome, cpu.Meter)
	// Warning says why the term is unlikely to be meant, or is empty.
	Warning string
	// Terms is how many terms the program counts as, by its operands and the size of its regular expressions.
	Terms int
	// Reads has the first few paths that the term names, with [*] where a loop goes through a list.
	Reads []eventpath.Path
}

// An Outcome is what a Program gave: a verdict, or a fault and its reason.
type Outcome struct {
	Holds  bool
	Fault  FaultKind
	Reason string
}

// untilCEL is until for && and ||, in which a decisive operand outweighs an error on either side of it.
func (c *Context) untilCEL(decisive Truth, operands []Node) Truth {
	known := c.Problem.Kind != 0
	for i := range operands {
		switch c.until(decisive, operands[i:i+1]) {
		case decisive:
			return decisive
		case Failed:
			return c.outweigh(decisive, operands[i+1:], known)
		}
	}
	return decisive.not()
}

// outweigh looks for a decisive operand after one has failed. If it finds one, the error did no harm and is forgotten.
func (c *Context) outweigh(decisive Truth, operands []Node, problemKnown bool) Truth {
	fault := c.Fault
	for i := 0; i < len(operands) && !c.Meter.Stopped(); i++ {
		if c.until(decisive, operands[i:i+1]) == decisive {
			if !problemKnown {
				c.Problem.Kind = 0
			}
			return decisive
		}
	}
	c.Fault = fault
	return Failed
}

// testCEL evaluates a node of a CEL expression.
func (c *Context) testCEL(n *Node) Truth {
	switch n.Op {
	case And:
		return c.untilCEL(False, n.Args)
	case Or:
		return c.untilCEL(True, n.Args)
	case Not:
		return c.test(&n.Args[0]).not()
	case Foreign:
		return c.runProgram(n)
	}
	subject := c.readTyped(n)
	if c.Trace != nil {
		step := c.step(n)
		step.Subject, step.Against = subject.clipped(), n.Value()
	}
	return c.predicateCEL(n, subject)
}

// PassesCEL reports whether subject passes n, a predicate of CEL on constants.
func (n *Node) PassesCEL(subject Value) bool { return new(Context).predicateCEL(n, subject) == True }

func (c *Context) predicateCEL(n *Node, subject Value) Truth {
	switch {
	case subject.Kind == failed:
		return Failed
	case n.Op == Exists:
		return c.has(n, subject)
	case subject.Kind == Missing:
		c.fail(n, MissingValue, "")
		return Failed
	case n.Op == In:
		return c.inCEL(n, subject)
	case n.Expects().Has(subject.Kind):
		return truth(c.passesCEL(n, n.Op, subject))
	case n.Op == Equal || n.Op == NotEqual:
		c.noteWrongKind(n, subject)
		return truth(n.Op == NotEqual)
	}
	return c.failWrongKind(n, subject)
}

// has is CEL's has(). Its one argument, if it has any, reads the object that must be there to be asked.
func (c *Context) has(n *Node, subject Value) Truth {
	if subject.Kind != Missing || len(n.Args) == 0 {
		return truth(subject.Kind != Missing)
	}
	switch object := c.readTyped(&n.Args[0]); {
	case object.Kind == Missing:
		c.fail(&n.Args[0], MissingValue, "")
		return Failed
	case object.Kind == Composite && object.Text[0] == '[':
		c.fail(n, BadCast, Shorten(n.Args[0].Path.String())+" is an array, which has no keys")
		return Failed
	}
	return False
}

func (c *Context) inCEL(n *Node, subject Value) Truth {
	for i := range n.Args {
		if !c.Meter.Spend(nodeWork) {
			return Failed
		}
		if member := &n.Args[i]; member.Expects().Has(subject.Kind) && c.passesCEL(member, Equal, subject) {
			return True
		}
	}
	if !n.Expects().Has(subject.Kind) {
		c.noteWrongKind(n, subject)
	}
	return False
}

// passesCEL tests a subject of the expected kind against the constant of n.
func (c *Context) passesCEL(n *Node, op Op, subject Value) bool {
	switch {
	case op == Read:
		return subject.Int != 0
	case op < Equal:
		return c.testText(op, subject.Text, n.Text)
	case subject.Kind == Integer || subject.Kind == Number:
		return ordered(op, cmp.Compare(c.double(subject), c.double(n.Value()))) == True
	}
	return c.Meter.Spend(len(n.Text)/comparedBytes) && ordered(op, cmp.Compare(subject.Text, n.Text)) == True
}

// double returns a number as CEL compares it.
func (c *Context) double(v Value) float64 {
	if v.Kind == Integer {
		return float64(v.Int)
	}
	if !c.spendOn(v.Text) {
		return 0
	}
	f, moreWork := ParseDouble(v.Text)
	c.Meter.Spend(moreWork)
	return f
}

// ParseDouble returns the double that is nearest to a number, which may be an infinity. For some numbers that are very
// long or very small that takes long arithmetic, whose work it returns too: up to about 30 microseconds.
func ParseDouble(text string) (f float64, moreWork int) {
	const longestUsual, leastNormal, bitWork = len("-1.2345678901234567e-100"), -1021, 25
	f, _ = strconv.ParseFloat(withPlainExponent(text), 64)
	if _, exponent := math.Frexp(f); len(text) > longestUsual || exponent < leastNormal {
		return f, decimalWork + bitWork*max(exponent, -exponent)
	}
	return f, 0
}

// withPlainExponent rewrites a number whose exponent makes up for thousands of zeros. strconv reads only the first digits
// of an exponent, and would give another number than the one by which the index finds a filter.
func withPlainExponent(text string) string {
	const fewZeros = 1000
	if len(text) <= fewZeros {
		return text
	}
	if n, ok := decimal.Parse(text); ok {
		return n.String()
	}
	// Against an exponent that is too long for a decimal, only the sign of the digits counts.
	mantissa, exponent, _ := strings.Cut(strings.ToLower(text), "e")
	n, _ := decimal.Parse(mantissa)
	return strconv.Itoa(n.Sign()) + "e" + exponent
}

// readTyped is read for the languages in which null is a value.
func (c *Context) readTyped(n *Node) Value {
	if n.Slot == 0 {
		return c.read(n)
	}
	v := c.readData(n)
	if v.Kind == eventpath.Null {
		return NullValue
	}
	return FromData(v)
}

func (c *Context) runProgram(n *Node) Truth {
	var subject Value
	if n.HasPath() {
		subject = c.readTyped(n)
	}
	if c.Meter.Stopped() {
		return Failed
	}
	if c.Trace != nil {
		c.step(n).Subject = subject.clipped()
	}
	var outcome Outcome
	outcome, c.Meter = n.Program.Run(c.Event, subject, c.Meter)
	switch {
	case c.Meter.Stopped():
		return Failed
	case outcome.Fault != 0:
		c.fail(n, outcome.Fault, outcome.Reason)
		return Failed
	}
	return truth(outcome.Holds)
}
