package expr

import (
	"strings"
	"unicode"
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
	if isASCII := utf8.RuneCountInString(text) == len(text) && utf8.ValidString(text); !isASCII && !c.Meter.Spend(foldWork*len(text)) {
		return Value{Kind: failed}
	}
	return StringValue(change(text))
}

// equalInCase is LOWER(path) = text or UPPER(path) = text for a String, without making the changed one. That is how SQL
// ignores case, so it is worth sparing the allocation. It leaves all else undone.
func (c *Context) equalInCase(call *Node, text string) (result Truth, done bool) {
	if _, ok := call.ChangesCaseOf(); !ok {
		return False, false
	}
	subject, change := c.read(&call.Args[0]), unicode.ToLower
	if subject.Kind != String || !c.Meter.Spend(foldWork*min(len(subject.Text), len(text))) {
		return False, false
	}
	if call.Int == fnUpper {
		change = unicode.ToUpper
	}
	for _, r := range subject.Text {
		wanted, width := utf8.DecodeRuneInString(text)
		if width == 0 || change(r) != wanted {
			return False, true
		}
		text = text[width:]
	}
	return truth(text == ""), true
}

// clipped returns as much of v as a message shows, so that a trace does not keep every large text that was computed.
func (v Value) clipped() Value {
	if len(v.Text) > maxQuoted {
		v.Text = v.Text[:maxQuoted+1]
	}
	v.Text = strings.Clone(v.Text)
	return v
}
