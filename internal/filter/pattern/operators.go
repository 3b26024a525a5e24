package pattern

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/decimal"
	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/suggest"
	"github.com/eventbus/eventbus/pkg/event"
)

const ignoreCase = "equals-ignore-case"

var (
	operators = []string{"exactly", "prefix", "suffix", ignoreCase, "wildcard", "numeric", "cidr", "exists", "anything-but"}
	// exclusions are the operators that anything-but takes.
	exclusions = []string{"prefix", "suffix", ignoreCase, "wildcard"}

	textTests   = map[string]expr.Op{"exactly": expr.Is, ignoreCase: expr.Is, "prefix": expr.StartsWith, "suffix": expr.EndsWith}
	comparisons = map[string]expr.Op{"=": expr.Equal, "<": expr.Less, "<=": expr.LessOrEqual, ">": expr.Greater, ">=": expr.GreaterOrEqual}
)

// A reader compiles one JSON value to a test.
type reader func(raw string) (expr.Node, *event.InputError)

// field compiles the list of values at keys.
func (c *compiler) field(keys []string, raw string) (expr.Node, *event.InputError) {
	if raw[0] != '[' {
		return expr.Node{}, refuse("expected a list of values, but found %s; write [%s]", jsonscan.Describe(raw), expr.Shorten(raw))
	}
	path, err := c.path(keys)
	if err != nil {
		return expr.Node{}, err
	}
	read := c.value
	if len(keys) == 1 && keys[0] == "data" {
		read = c.valueOfData
	}
	n, err := c.list(raw, read)
	if err == nil && len(n.Args) == 1 {
		n = n.Args[0]
	}
	place(&n, path)
	return n, err
}

// place makes a test, and those within it, read path.
func place(n *expr.Node, path eventpath.Path) {
	n.Path, n.Lang = path, expr.Pattern
	for i := range n.Args {
		place(&n.Args[i], path)
	}
}

// list compiles an array of alternatives.
func (c *compiler) list(raw string, read reader) (expr.Node, *event.InputError) {
	var tests []expr.Node
	for element := range jsonscan.Elements(raw) {
		n, err := read(element)
		if err == nil {
			err = c.count(1)
		}
		if err != nil {
			return expr.Node{}, within(strconv.Itoa(len(tests)), err)
		}
		tests = append(tests, n)
	}
	if len(tests) == 0 {
		return expr.Node{}, refuse("the list is empty, so nothing could match; give it at least one value")
	}
	return expr.Node{Op: expr.In, Args: tests}, nil
}

// valueOfData is value for the data as a whole. That is nearly always an object, so a list of bare strings in its place is
// far likelier a slip than a wish.
func (c *compiler) valueOfData(raw string) (expr.Node, *event.InputError) {
	if raw[0] == '"' {
		return expr.Node{}, refuse(`the data takes an object of fields, such as {"state": ["open"]}; for data that is one text, write {"exactly": %s}`, expr.Shorten(raw))
	}
	return c.value(raw)
}

func (c *compiler) value(raw string) (expr.Node, *event.InputError) {
	switch raw[0] {
	case '[':
		return expr.Node{}, refuse("a list of values cannot hold a list; arrays in the event are looked into without one")
	case '{':
		return operator(raw, operators, c.apply)
	}
	return literal(raw)
}

func literal(raw string) (expr.Node, *event.InputError) {
	switch eventpath.FromJSON(raw).Kind {
	case eventpath.String:
		text := jsonscan.Unquote(raw)
		// An IPv6 address can be written in many ways, which are all the same address.
		if strings.Count(text, ":") > 1 {
			if address, ok := expr.ParseAddress(text); ok {
				return expr.Block(eventpath.Path{}, netip.PrefixFrom(address, address.BitLen())), nil
			}
		}
		return expr.Node{Op: expr.Is, Text: text}, nil
	case eventpath.Bool:
		return expr.Node{Op: expr.Equal, Kind: expr.Boolean, Text: raw}, nil
	case eventpath.Missing:
		return expr.Node{Op: expr.Equal, Kind: expr.JSONNull, Text: raw}, nil
	}
	return comparison(expr.Equal, raw)
}

func comparison(op expr.Op, raw string) (expr.Node, *event.InputError) {
	if eventpath.FromJSON(raw).Kind != eventpath.Number {
		return expr.Node{}, refuse("expected a number, but found %s", jsonscan.Describe(raw))
	}
	if _, ok := decimal.Parse(raw); !ok {
		return expr.Node{}, refuse("the exponent has more than %d digits", decimal.MaxExponentDigits)
	}
	return expr.Node{Op: op, Kind: expr.Number, Text: raw}, nil
}

// operator compiles an object that has exactly one of the known operators.
func operator(raw string, known []string, apply func(name, operand string) (expr.Node, *event.InputError)) (expr.Node, *event.InputError) {
	var name, operand string
	for key, value := range jsonscan.Members(raw) {
		if !slices.Contains(known, key) {
			remedy := suggest.Remedy(key, known, "expected "+strings.Join(known, ", "))
			return expr.Node{}, within(key, refuse("there is no operator %q here; %s", expr.Shorten(key), remedy))
		}
		if name != "" {
			return expr.Node{}, refuse(`an object has one operator, but this has %q and %q; for either, list two objects, and for both, two patterns`, name, key)
		}
		name, operand = key, value
	}
	if name == "" {
		return expr.Node{}, refuse("the object is empty; give it an operator: %s", strings.Join(known, ", "))
	}
	n, err := apply(name, operand)
	if err != nil {
		return expr.Node{}, within(name, err)
	}
	return n, nil
}

func (c *compiler) apply(name, operand string) (expr.Node, *event.InputError) {
	switch {
	case name == "anything-but":
		return c.anythingBut(operand)
	case name == "numeric":
		return numeric(operand)
	case name == "exists" && (operand == "true" || operand == "false"):
		return expr.Node{Op: expr.Exists, Negated: operand == "false"}, nil
	case name == "exists":
		return expr.Node{}, refuse("expected true or false, but found %s", jsonscan.Describe(operand))
	case (name == "prefix" || name == "suffix") && operand[0] == '{':
		n, err := operator(operand, []string{ignoreCase}, textTest)
		n.Op = textTests[name]
		return n, err
	}
	return textTest(name, operand)
}

// textTest compiles an operator that takes a string.
func textTest(name, operand string) (expr.Node, *event.InputError) {
	if operand[0] != '"' {
		return expr.Node{}, refuse("%s takes a string, but this is %s", name, jsonscan.Describe(operand))
	}
	switch text := jsonscan.Unquote(operand); name {
	case "wildcard":
		return wildcard(text)
	case "cidr":
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return expr.Node{}, refuse("%q is no block of addresses, such as 10.0.0.0/24 or 2001:db8::/32", expr.Shorten(text))
		}
		return expr.Block(eventpath.Path{}, prefix), nil
	default:
		return expr.Node{Op: textTests[name], Text: text, Folded: name == ignoreCase}, nil
	}
}

func wildcard(text string) (expr.Node, *event.InputError) {
	refuseAt := func(i int, detail string) (expr.Node, *event.InputError) {
		return expr.Node{}, &event.InputError{Column: utf8.RuneCountInString(text[:i]) + 1, Detail: detail}
	}
	var runs []expr.Node
	var run strings.Builder
	for i := 0; i < len(text); i++ {
		switch rest := text[i:]; {
		case len(runs) == expr.MaxTerms:
			return refuseAt(i, "the wildcard has too many stars; each is a term, of which a subscription has "+strconv.Itoa(expr.MaxTerms))
		case strings.HasPrefix(rest, "**"):
			return refuseAt(i, "a wildcard cannot have two stars in a row; one stands for any text")
		case rest[0] == '*':
			runs = append(runs, expr.Constant(expr.StringValue(run.String())))
			run.Reset()
		case strings.HasPrefix(rest, `\*`) || strings.HasPrefix(rest, `\\`):
			i++
			run.WriteByte(text[i])
		case rest[0] == '\\':
			return refuseAt(i, "in a wildcard, a backslash escapes only a star or a backslash")
		default:
			run.WriteByte(text[i])
		}
	}
	if runs == nil {
		return expr.Node{Op: expr.Is, Text: run.String()}, nil
	}
	return expr.Node{Op: expr.Glob, Text: text, Args: append(runs, expr.Constant(expr.StringValue(run.String())))}, nil
}

func numeric(raw string) (expr.Node, *event.InputError) {
	parts := slices.Collect(jsonscan.Elements(raw))
	if len(parts) != 2 && len(parts) != 4 {
		return expr.Node{}, refuse(`expected a comparison such as [">", 0], or a range such as [">", 0, "<=", 5]`)
	}
	bounds := make([]expr.Node, len(parts)/2)
	for i := range bounds {
		sign, _ := eventpath.FromJSON(parts[2*i]).Text()
		op, known := comparisons[sign]
		if !known {
			return expr.Node{}, within(strconv.Itoa(2*i), refuse(`expected "=", "<", "<=", ">" or ">=", but found %s`, expr.Shorten(parts[2*i])))
		}
		var err *event.InputError
		if bounds[i], err = comparison(op, parts[2*i+1]); err != nil {
			return expr.Node{}, within(strconv.Itoa(2*i+1), err)
		}
	}
	if len(bounds) == 1 {
		return bounds[0], nil
	}
	if bounds[0].Op < expr.Greater || bounds[1].Op != expr.Less && bounds[1].Op != expr.LessOrEqual {
		return expr.Node{}, refuse(`a range gives its lower bound first, with ">" or ">=", and then its upper, with "<" or "<="`)
	}
	low, _ := decimal.Parse(bounds[0].Text)
	high, _ := decimal.Parse(bounds[1].Text)
	if decimal.Compare(low, high) >= 0 {
		return expr.Node{}, refuse("the lower bound, %s, must be below the upper, %s", expr.Shorten(bounds[0].Text), expr.Shorten(bounds[1].Text))
	}
	return expr.Node{Op: expr.Between, Args: bounds}, nil
}

func (c *compiler) anythingBut(raw string) (expr.Node, *event.InputError) {
	if raw[0] == '{' {
		return operator(raw, exclusions, func(name, operand string) (expr.Node, *event.InputError) {
			return c.exclude(operand, func(raw string) (expr.Node, *event.InputError) {
				n, err := textTest(name, raw)
				if err == nil && n.Text == "" && n.Op != expr.Is {
					err = refuse("every string has the empty %s; give a text", name)
				}
				return n, err
			})
		})
	}
	first := eventpath.Missing
	return c.exclude(raw, func(raw string) (expr.Node, *event.InputError) {
		switch kind := eventpath.FromJSON(raw).Kind; {
		case kind != eventpath.String && kind != eventpath.Number:
			return expr.Node{}, refuse("anything-but takes strings or numbers, but this is %s", jsonscan.Describe(raw))
		case first != eventpath.Missing && kind != first:
			return expr.Node{}, refuse("anything-but takes a list of strings or a list of numbers, not both")
		default:
			first = kind
			return literal(raw)
		}
	})
}

// exclude compiles the test that a value passes none of a list, or not the one that stands in place of a list.
func (c *compiler) exclude(raw string, read reader) (n expr.Node, err *event.InputError) {
	if raw[0] == '[' {
		n, err = c.list(raw, read)
	} else {
		n, err = read(raw)
		n = expr.Node{Op: expr.In, Args: []expr.Node{n}}
	}
	n.Negated = true
	return n, err
}
