package expr

import (
	"strings"
	"unicode/utf8"
)

// What the evaluator counts on its meter, in units of about a nanosecond.
const (
	// nodeWork is for reaching a node, or an element of a [*] path.
	nodeWork = 10
	// decimalWork is for one sum, product or quotient that may need more than 64 bits.
	decimalWork = 1000
	// readWork is for each byte of a text that is cast, counted, trimmed or copied.
	readWork = 2
	// foldWork is for each byte of a text beyond ASCII whose case is changed.
	foldWork = 12
	// AddressWork is for reading an IP address.
	AddressWork = 60
	// comparedBytes and searchedBytes are how many bytes one unit compares, and searches for a substring.
	comparedBytes, searchedBytes = 16, 2
)

// spendOn counts one pass over a text.
func (c *Context) spendOn(text string) bool { return c.Meter.Spend(readWork * len(text)) }

// castLength returns how many bytes a cast of v may read.
func (v Value) castLength() int {
	if v.Kind == Composite {
		return 0
	}
	return len(v.Text)
}

// changeCase is LOWER and UPPER.
func (c *Context) changeCase(text string, change func(string) string) Value {
	c.Meter.Held += len(text)
	if utf8.RuneCountInString(text) < len(text) && !c.Meter.Spend(foldWork*len(text)) {
		return Value{Kind: failed}
	}
	return StringValue(change(text))
}

// clipped returns as much of v as a message shows, so that a trace does not keep every large text that was computed.
func (v Value) clipped() Value {
	if len(v.Text) > maxQuoted {
		v.Text = v.Text[:maxQuoted+1]
	}
	v.Text = strings.Clone(v.Text)
	return v
}
