package expr

import (
	"net/netip"
	"strings"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/fold"
)

// A fit is how well a part of a pattern holds. What holds only because fields are absent picks no element of an array.
type fit uint8

const (
	noFit fit = iota
	byAbsence
	byValue
)

// fitAll reports how the nodes hold together, and how many held before the first that did not.
func (c *Context) fitAll(nodes []Node, scope eventpath.Scope) (result fit, held int) {
	for i := range nodes {
		f := c.fit(&nodes[i], scope)
		if f == noFit {
			return noFit, i
		}
		result = max(result, f)
	}
	return result, len(nodes)
}

func (c *Context) fit(n *Node, scope eventpath.Scope) (result fit) {
	held := c.Meter.Held
	switch {
	case !c.Meter.Spend(nodeWork):
		return noFit
	case n.IsPredicate():
		result = c.fitField(n, scope)
	case n.Op == Within:
		result = c.fitElement(n, scope)
	case n.Op == And:
		result, _ = c.fitAll(n.Args, scope)
	default:
		for i := 0; i < len(n.Args) && result != byValue; i++ {
			result = max(result, c.fit(&n.Args[i], scope))
		}
	}
	if c.Trace != nil {
		c.record(n, truth(result != noFit))
	}
	c.Meter.Held = held
	return result
}

// fitElement looks for one element of the array at n's path in which all of n's arguments hold. If they hold only by
// absence, they have to in every element. Where the event has no such array, they are tested as they are.
func (c *Context) fitElement(n *Node, scope eventpath.Scope) fit {
	if scope.IsWhole() && c.hasRead(n) && c.Reader.Get(c.Paths[n.Slot-1]).Kind == eventpath.Missing {
		result, _ := c.fitAll(n.Args, scope)
		return result
	}
	trace := c.Trace
	c.Trace = nil
	result, tried, mostHeld, nearest := byAbsence, 0, -1, scope
	c.eachFlat(n, scope, func(v eventpath.Value) bool {
		if v.Kind != eventpath.Object {
			return c.Meter.Spend(nodeWork)
		}
		tried++
		element := n.Path.Scope(v)
		f, held := c.fitAll(n.Args, element)
		if f == byValue || tried == 1 || f == noFit && (result != noFit || held > mostHeld) {
			nearest, mostHeld = element, held
		}
		if f != byAbsence {
			result = f
		}
		return f != byValue && !c.Meter.Stopped()
	})
	if c.Trace = trace; trace != nil {
		c.step(n).Tried = tried
	} else if tried > 0 {
		return result
	}
	// An explanation shows the element that decided, or the one that came nearest.
	result, _ = c.fitAll(n.Args, nearest)
	return result
}

func (c *Context) eachFlat(n *Node, scope eventpath.Scope, yield func(eventpath.Value) bool) {
	if scope.IsWhole() && c.hasRead(n) {
		c.Reader.Each(c.Paths[n.Slot-1], yield)
	} else {
		n.Path.EachIn(c.Event, scope, &c.Meter, yield)
	}
}

// fitField tests the values of one field, of which one has to pass.
func (c *Context) fitField(n *Node, scope eventpath.Scope) fit {
	var shown Value
	tried, passed := 0, false
	try := func(v Value) {
		tried++
		passed = c.passes(n, v)
		if tried == 1 || passed {
			shown = v
		}
	}
	if n.Slot != 0 {
		c.eachFlat(n, scope, func(v eventpath.Value) bool {
			if v.Kind == eventpath.Null {
				try(NullValue)
			} else if v.Kind != eventpath.Object {
				try(FromData(v))
			}
			return !passed && c.Meter.Spend(nodeWork)
		})
	} else if v := c.read(n); v.Kind != Missing && v.Kind != failed {
		try(v)
	}
	if c.Trace != nil {
		step := c.step(n)
		step.Subject, step.Tried = shown.clipped(), tried
	}
	switch {
	case passed:
		return byValue
	case tried == 0 && c.Meter.Spend(len(n.Args)) && n.allowsAbsence():
		return byAbsence
	case tried > 0 && n.Op != Exists && !c.Meter.Stopped() && !n.Expects().Has(shown.Kind):
		c.noteWrongKind(n, shown)
	}
	return noFit
}

// allowsAbsence reports whether a field of a pattern holds when the event lacks it.
func (n *Node) allowsAbsence() bool {
	if n.Op != In {
		return n.Op == Exists && n.Negated
	}
	for i := range n.Args {
		if n.Args[i].Op == Exists && n.Args[i].Negated {
			return true
		}
	}
	return false
}

// passes tests one scalar or null as a pattern does.
func (c *Context) passes(n *Node, v Value) bool {
	switch {
	case !c.Meter.Spend(nodeWork + len(n.Text)/comparedBytes):
		return false
	case n.Op == Exists:
		return !n.Negated
	case n.Op == In:
		for i := 0; i < len(n.Args) && !c.Meter.Stopped(); i++ {
			if c.passes(&n.Args[i], v) {
				return !n.Negated
			}
		}
		return n.Negated
	case n.Op < Between:
		return v.Kind == String && c.passesText(n, v.Text)
	case !n.Expects().Has(v.Kind):
		return false
	case n.Op == Between:
		return c.passes(&n.Args[0], v) && c.passes(&n.Args[1], v)
	case n.Kind == Number:
		return c.spendOn(v.Text) && c.spendOn(n.Text) && c.compareNumbers(n, n.Op, v, n.Value()) == True
	}
	return v.Text == n.Text
}

func (c *Context) passesText(n *Node, text string) bool {
	switch {
	case n.Op == InBlock:
		return c.inBlock(n, text)
	case n.Op == Glob:
		return c.Meter.Spend(len(n.Args)*nodeWork+len(text)/searchedBytes) && fitsGlob(n.Args, text)
	case !n.Folded:
		return c.testText(n.Op, text, n.Text)
	case !c.Meter.Spend(foldWork * min(len(text), len(n.Text))):
		return false
	case n.Op == StartsWith:
		return fold.HasPrefix(text, n.Text)
	case n.Op == EndsWith:
		return fold.HasSuffix(text, n.Text)
	}
	return strings.EqualFold(text, n.Text)
}

// fitsGlob reports whether text is the runs, of which there are at least two, with anything between them.
func fitsGlob(runs []Node, text string) bool {
	text, starts := strings.CutPrefix(text, runs[0].Text)
	text, fits := strings.CutSuffix(text, runs[len(runs)-1].Text)
	for i := 1; starts && fits && i < len(runs)-1; i++ {
		_, text, fits = strings.Cut(text, runs[i].Text)
	}
	return starts && fits
}

// Block returns the test that the text at path is an IP address within prefix.
func Block(path eventpath.Path, prefix netip.Prefix) Node {
	n := Reading(InBlock, path)
	n.Text, n.Int = string(prefix.Masked().Addr().AsSlice()), int32(prefix.Bits())
	return n
}

// Prefix returns the addresses that an InBlock takes.
func (n *Node) Prefix() netip.Prefix {
	var bytes [16]byte
	address, _ := netip.AddrFromSlice(bytes[:copy(bytes[:], n.Text)])
	return netip.PrefixFrom(address, int(n.Int))
}

// ParseAddress reads an IP address. One with a zone is in no block, and counts as none.
func ParseAddress(text string) (netip.Addr, bool) {
	const longest = len("ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255")
	if len(text) > longest || strings.IndexByte(text, '%') >= 0 {
		return netip.Addr{}, false
	}
	address, err := netip.ParseAddr(text)
	return address, err == nil
}

func (c *Context) inBlock(n *Node, text string) bool {
	if !c.Meter.Spend(AddressWork) {
		return false
	}
	address, ok := ParseAddress(text)
	return ok && n.Prefix().Contains(address)
}
