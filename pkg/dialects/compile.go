package dialects

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/celfilter"
	"github.com/eventbus/eventbus/internal/filter/cesqlparse"
	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/filter/pattern"
	"github.com/eventbus/eventbus/internal/filter/sql92"
	"github.com/eventbus/eventbus/internal/filter/sqlscan"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/suggest"
	"github.com/eventbus/eventbus/internal/textfile"
	"github.com/eventbus/eventbus/pkg/event"
)

// maxSize, in bytes, bounds the memory of one subscription's filters. It leaves
// 400 bytes for each of the most terms that they can have.
const maxSize = 4 << 20

var dialectNames = []string{"exact", "prefix", "suffix", "all", "any", "not", "sql", "cesql", "sql92", "tag", "pattern", "cel"}

// Compile reads JSON that is one filter object or an array of them. No text,
// null and an empty array match every event. The error is an *event.InputError
// whose pointer is within that JSON.
func Compile(filters []byte) (*Filter, error) {
	if len(filters) > maxSize {
		return nil, &event.InputError{TooLarge: true, Detail: fmt.Sprintf("the filters take %d bytes and the limit is %d; split the subscription", len(filters), maxSize)}
	}
	decoded, decodeErr := textfile.Decode(string(filters))
	if decodeErr != nil {
		return nil, &event.InputError{Detail: decodeErr.Error()}
	}
	text := jsonscan.Trim(decoded)
	if text == "" || text == "null" {
		return new(Filter), nil
	}
	if err := jsonscan.Validate(text, event.MaxDepth); err != nil {
		return nil, syntaxError(text, err)
	}
	var c compiler
	var err *event.InputError
	f := &Filter{single: text[0] != '['}
	if f.single {
		f.nodes = make([]expr.Node, 1)
		f.nodes[0], err = c.filter(text)
	} else {
		f.nodes, err = c.list(text)
	}
	if err != nil {
		return nil, err
	}
	f.slots = expr.Link(f.nodes, 0)
	return f, nil
}

func syntaxError(text string, err error) error {
	syntax, ok := errors.AsType[*jsonscan.Error](err)
	if !ok {
		return err
	}
	if syntax.TooDeep {
		return tooDeep()
	}
	line, column := jsonscan.Position(text, syntax.Offset)
	return refuse("the filters are not valid JSON at line %d, column %d: %s", line, column, syntax.Detail)
}

func refuse(format string, args ...any) *event.InputError {
	return &event.InputError{Detail: fmt.Sprintf(format, args...)}
}

func tooDeep() *event.InputError {
	return refuse("the filters are nested more than %d deep; flatten them", expr.MaxNesting)
}

// within makes the pointer of an error start one level further out.
func within(key string, err *event.InputError) *event.InputError {
	err.Pointer = jsonscan.Pointer("", key) + err.Pointer
	return err
}

// A compiler walks valid JSON and counts it against the limits.
type compiler struct{ depth, terms int }

func (c *compiler) count(terms int) *event.InputError {
	if c.terms += terms; c.terms > expr.MaxTerms {
		return refuse("the filters have more than %d terms; split the subscription", expr.MaxTerms)
	}
	return nil
}

func (c *compiler) list(raw string) ([]expr.Node, *event.InputError) {
	nodes := make([]expr.Node, 0, 8)
	for element := range jsonscan.Elements(raw) {
		n, err := c.filter(element)
		if err != nil {
			return nil, within(strconv.Itoa(len(nodes)), err)
		}
		nodes = append(nodes, n)
	}
	return slices.Clone(nodes), nil
}

func (c *compiler) filter(raw string) (expr.Node, *event.InputError) {
	const example = `{"exact": {"type": "order.paid"}}`
	if raw[0] != '{' {
		return expr.Node{}, refuse("expected a filter such as %s, but found %s", example, jsonscan.Describe(raw))
	}
	var dialect, value string
	for key, member := range jsonscan.Members(raw) {
		if !slices.Contains(dialectNames, key) {
			return expr.Node{}, within(key, unknownDialect(key))
		}
		if dialect != "" {
			return expr.Node{}, refuse("a filter has exactly one dialect, but this has %q and %q; list them as two filters", dialect, key)
		}
		dialect, value = key, member
	}
	if dialect == "" {
		return expr.Node{}, refuse("the filter is empty; give it a dialect, as in %s, or leave it out", example)
	}
	if c.depth++; c.depth > expr.MaxNesting {
		return expr.Node{}, tooDeep()
	}
	n, err := c.dialect(dialect, value)
	if c.depth--; err != nil {
		return expr.Node{}, within(dialect, err)
	}
	return n, nil
}

func unknownDialect(name string) *event.InputError {
	remedy := suggest.Remedy(name, dialectNames, "expected one of "+strings.Join(dialectNames, ", "))
	return refuse("there is no dialect %q; %s", expr.Shorten(name), remedy)
}

func (c *compiler) dialect(name, raw string) (expr.Node, *event.InputError) {
	switch name {
	case "exact":
		return c.members(expr.Is, raw)
	case "prefix":
		return c.members(expr.StartsWith, raw)
	case "suffix":
		return c.members(expr.EndsWith, raw)
	case "all":
		return c.group(expr.And, raw)
	case "any":
		return c.group(expr.Or, raw)
	case "not":
		if raw[0] == '[' {
			return expr.Node{}, refuse(`"not" takes one filter, not an array; put the array under "any" or "all"`)
		}
		n, err := c.filter(raw)
		return expr.Node{Op: expr.Not, Args: []expr.Node{n}}, err
	}
	var n expr.Node
	var err *event.InputError
	switch {
	case name == "pattern":
		n, err = pattern.Parse(raw)
	case raw[0] != '"':
		err = refuse("%q takes a string, but this is %s; put it in quotes", name, jsonscan.Describe(raw))
	default:
		n, err = compileText(name, jsonscan.Unquote(raw))
	}
	if err != nil {
		return expr.Node{}, err
	}
	return n, c.count(n.Terms())
}

// spelledCESQL, as the Int of a Selector, keeps the name that pointers to it have.
const spelledCESQL = 1

func compileText(dialect, text string) (expr.Node, *event.InputError) {
	switch dialect {
	case "tag":
		return compileTags(text)
	case "sql92":
		return sql92.Parse(text)
	case "cel":
		return celfilter.Parse(text)
	}
	n, err := cesqlparse.Parse(text)
	if err != nil {
		return expr.Node{}, err.InputError
	}
	if dialect == "cesql" {
		n.Int = spelledCESQL
	}
	return n, nil
}

func (c *compiler) group(op expr.Op, raw string) (expr.Node, *event.InputError) {
	if raw[0] != '[' {
		return expr.Node{}, refuse("expected an array of filters, but found %s", jsonscan.Describe(raw))
	}
	nodes, err := c.list(raw)
	if err == nil && len(nodes) == 0 {
		err = refuse("the list is empty; give it at least one filter, or leave it out")
	}
	return expr.Node{Op: op, Args: nodes}, err
}

func (c *compiler) members(op expr.Op, raw string) (expr.Node, *event.InputError) {
	const expected = `expected paths and their texts, such as {"type": "order.paid"}, but found %s`
	if raw[0] != '{' {
		return expr.Node{}, refuse(expected, jsonscan.Describe(raw))
	}
	tests, given := make([]expr.Node, 0, 8), map[string]bool{}
	for key, value := range jsonscan.Members(raw) {
		n, err := compileMember(op, key, value)
		if err == nil && given[key] {
			err = refuse(`the path is given twice; to accept either text, use "any", and to require both, "all"`)
		}
		if given[key] = true; err == nil {
			err = c.count(1)
		}
		if err != nil {
			return expr.Node{}, within(key, err)
		}
		tests = append(tests, n)
	}
	switch len(tests) {
	case 0:
		return expr.Node{}, refuse(expected, "an empty object")
	case 1:
		return tests[0], nil
	}
	return expr.Node{Op: expr.Members, Args: slices.Clone(tests)}, nil
}

func compileMember(op expr.Op, key, raw string) (expr.Node, *event.InputError) {
	path, err := eventpath.Parse(key)
	if input, failed := errors.AsType[*event.InputError](err); failed {
		return expr.Node{}, input
	}
	text, ok := eventpath.FromJSON(raw).Text()
	switch {
	case raw[0] == '[':
		return expr.Node{}, refuse(`expected a text, but found an array; to accept several, use "any", or IN in "sql"`)
	case raw[0] == '{':
		return expr.Node{}, refuse(`expected a text, but found an object; write the whole path as the key, as in "data.order.id"`)
	case !ok:
		return expr.Node{}, refuse(`expected a text, but found null; to ask for a missing value, use NOT EXISTS in "sql"`)
	case text == "":
		return expr.Node{}, refuse(`the text is empty; give one, or test for an empty string with = '' in "sql"`)
	}
	n := expr.Reading(op, path)
	n.Text = text
	return n, nil
}

func compileTags(text string) (expr.Node, *event.InputError) {
	if len(text) > expr.MaxExpressionSize {
		return expr.Node{}, refuse("the tags take %d bytes and the limit is %d; split them under any", len(text), expr.MaxExpressionSize)
	}
	if strings.TrimSpace(text) == "*" {
		return expr.Node{Op: expr.AnyTag}, nil
	}
	tags, offset := strings.Split(text, "||"), 0
	for i, tag := range tags {
		if tags[i] = strings.TrimSpace(tag); tags[i] == "" {
			return expr.Node{}, &event.InputError{Column: sqlscan.Column(text, offset), Detail: `expected a tag, as in "TagA || TagB", or "*" alone for every event`}
		}
		offset += len(tag) + len("||")
	}
	return oneOf(expr.TagPath, tags), nil
}

func oneOf(path eventpath.Path, texts []string) expr.Node {
	n := expr.Node{Op: expr.In, Path: path, Args: make([]expr.Node, len(texts))}
	for i, text := range texts {
		n.Args[i] = expr.Constant(expr.StringValue(text))
	}
	return n
}
