package document

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/textfile"
)

// Aliases may make a file this many times larger, plus the allowance. A few lines of them could otherwise fill memory.
const (
	maxExpansion       = 16
	expansionAllowance = 1 << 20
)

// falseSpace finds the no-break space that web pages and word processors leave in an indentation, or
// after a dash or a key. To YAML it is a letter, which turns the structure into text without a complaint.
var falseSpace = regexp.MustCompile(`^ *(- +)*(-|[\w.-]+:)?\x{A0}`)

const falseSpaceDetail = "this is a no-break space, which YAML does not take for a space; type a plain one, or put the text in quotes"

func readYAML(text string, top place) ([]Document, error) {
	// Files that were joined keep their byte-order marks.
	text = strings.ReplaceAll(text, "\n"+textfile.ByteOrderMark, "\n")
	decoder := yaml.NewDecoder(strings.NewReader(text))
	c := converter{budget: maxExpansion*len(text) + expansionAllowance}
	var documents []Document
	for {
		var parsed yaml.Node
		if err := decoder.Decode(&parsed); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, explainYAML(err, text)
		}
		if len(parsed.Content) == 0 {
			continue
		}
		root := parsed.Content[0]
		if root.Kind == yaml.ScalarNode && root.Style == 0 && root.Value == "" {
			continue
		}
		json, err := c.appendValue(nil, root, top, 0)
		if err != nil {
			return nil, err
		}
		documents = append(documents, Document{JSON: json, Line: root.Line, yaml: root})
	}
}

// explainYAML adds the remedy to the parser's error, where the line shows a common slip.
func explainYAML(err error, text string) error {
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return &Error{Detail: "not valid YAML: " + err.Error()}
	}
	explained := &Error{Line: failure.Mark.Line, Column: failure.Mark.Column, Detail: "not valid YAML: " + failure.Message}
	if failure.Stage == yaml.ReaderStage && explained.Line == 0 {
		return errorAt(text, min(failure.Mark.Index, len(text)), explained.Detail)
	}
	if began := failure.ContextMark.Line; began > 0 && began != explained.Line {
		explained.Detail += fmt.Sprintf(" (%s that starts on line %d)", failure.ContextMsg, began)
	}
	var line string
	if lines := strings.Split(text, "\n"); explained.Line > 0 && explained.Line <= len(lines) {
		line = lines[explained.Line-1]
		// The parser takes such a line for text, and stumbles only over a later one.
		if i := slices.IndexFunc(lines[:explained.Line], falseSpace.MatchString); i >= 0 {
			return &Error{Line: i + 1, Column: utf8.RuneCountInString(falseSpace.FindString(lines[i])), Detail: falseSpaceDetail}
		}
	}
	_, value, _ := strings.Cut(line, ": ")
	value = strings.TrimSpace(value)
	switch {
	case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
		explained.Detail = "not valid YAML: a tab cannot indent a line; use spaces"
	case strings.HasPrefix(line, "```"):
		explained.Detail = "this line is Markdown's fence around code, and no part of the code; remove it"
	case value != "" && strings.ContainsRune("*&!@`%|>'\"", rune(value[0])):
		explained.Detail += fmt.Sprintf("; if the value is text that starts with %c, put all of it in quotes", value[0])
	case strings.Contains(value, ": ") && !strings.ContainsRune("{[", rune(value[0])):
		explained.Detail += `; put a value that holds ": " in quotes`
	}
	return explained
}

// converter turns YAML nodes into JSON.
type converter struct {
	// budget is what is left of the work that the file may cause, in bytes.
	budget int
}

func nodeError(n *yaml.Node, format string, args ...any) error {
	return &Error{Line: n.Line, Column: n.Column, Detail: fmt.Sprintf(format, args...)}
}

// visit charges for a node, and returns it or what it is an alias of.
func (c *converter) visit(n *yaml.Node, depth int) (*yaml.Node, error) {
	target := n
	if n.Kind == yaml.AliasNode {
		target = n.Alias
	}
	c.budget -= len(target.Value) + 4
	if c.budget < 0 {
		return nil, nodeError(n, "aliases make the file more than %d times larger; use fewer of them", maxExpansion)
	}
	if depth > maxDepth {
		return nil, nodeError(n, "nesting is deeper than %d, or an alias is inside its own anchor; flatten it", maxDepth)
	}
	if target.Kind == yaml.ScalarNode && target.Style == 0 && strings.Contains(target.Value, "\u00A0") && falseSpace.MatchString(target.Value) {
		mistake := utf8.RuneCountInString(falseSpace.FindString(target.Value)) - 1
		return nil, &Error{Line: target.Line, Column: target.Column + mistake, Detail: falseSpaceDetail}
	}
	if target.Style&yaml.TaggedStyle != 0 && !slices.Contains(standardTags, target.ShortTag()) {
		return nil, nodeError(n, "the YAML tag %.40q has no meaning here; put text that starts with ! in quotes", target.Tag)
	}
	return target, nil
}

var standardTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq", "!!timestamp", "!!merge"}

func (c *converter) appendValue(dst []byte, n *yaml.Node, at place, depth int) ([]byte, error) {
	n, err := c.visit(n, depth)
	if err != nil {
		return nil, err
	}
	switch n.Kind {
	case yaml.SequenceNode:
		dst = append(dst, '[')
		for i, element := range n.Content {
			if i > 0 {
				dst = append(dst, ',')
			}
			if dst, err = c.appendValue(dst, element, at, depth+1); err != nil {
				return nil, err
			}
		}
		return append(dst, ']'), nil
	case yaml.MappingNode:
		return c.appendMapping(dst, n, at, depth)
	}
	return appendScalar(dst, n, at), nil
}

func (c *converter) appendMapping(dst []byte, n *yaml.Node, at place, depth int) ([]byte, error) {
	members, err := c.members(n, depth)
	if err != nil {
		return nil, err
	}
	at = at.resolve(members)
	dst = append(dst, '{')
	for i, m := range members {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(jsonscan.AppendString(dst, m.name), ':')
		if dst, err = c.appendValue(dst, m.value, at.member(m.name), depth+1); err != nil {
			return nil, err
		}
	}
	return append(dst, '}'), nil
}

type member struct {
	name  string
	line  int
	value *yaml.Node
}

// members lists a mapping with its merge keys resolved: its own keys win, then those of the earlier merged mapping.
func (c *converter) members(n *yaml.Node, depth int) ([]member, error) {
	own := make([]member, 0, len(n.Content)/2)
	lines := make(map[string]int, len(n.Content)/2)
	merge := -1
	for pair := range slices.Chunk(n.Content, 2) {
		key, err := c.visit(pair[0], depth)
		if err != nil {
			return nil, err
		}
		if key.Kind != yaml.ScalarNode {
			return nil, nodeError(pair[0], "a key must be text; put a value that starts with { or [ in quotes")
		}
		if first, repeated := lines[key.Value]; repeated {
			return nil, nodeError(pair[0], "the key %.80q is already set on line %d; remove one, "+
				"or put --- between two documents", key.Value, first)
		}
		if key.Value == "<<" && !isQuoted(key) {
			merge = len(own)
		}
		lines[key.Value] = pair[0].Line
		own = append(own, member{key.Value, pair[0].Line, pair[1]})
	}
	if merge < 0 {
		return own, nil
	}
	merged, err := c.merged(own[merge].value, lines, depth+1)
	return slices.Replace(own, merge, merge+1, merged...), err
}

// merged lists what the value of a merge key adds to the keys that are taken, and marks those as taken too.
func (c *converter) merged(value *yaml.Node, taken map[string]int, depth int) ([]member, error) {
	value, err := c.visit(value, depth)
	if err != nil {
		return nil, err
	}
	var added []member
	switch value.Kind {
	case yaml.SequenceNode:
		for _, source := range value.Content {
			more, err := c.merged(source, taken, depth+1)
			if err != nil {
				return nil, err
			}
			added = append(added, more...)
		}
	case yaml.MappingNode:
		members, err := c.members(value, depth)
		if err != nil {
			return nil, err
		}
		c.budget -= len(members)
		for _, m := range members {
			if _, ok := taken[m.name]; !ok {
				taken[m.name] = m.line
				added = append(added, m)
			}
		}
	default:
		return nil, nodeError(value, "<< merges a mapping or a list of mappings; put the key in quotes if it is plain text")
	}
	return added, nil
}

func yamlLine(n *yaml.Node, steps []string) int {
	c := converter{budget: expansionAllowance}
	line := n.Line
	for _, step := range steps {
		if n.Kind == yaml.AliasNode {
			n = n.Alias
		}
		if index, err := strconv.Atoi(step); err == nil && n.Kind == yaml.SequenceNode && index >= 0 && index < len(n.Content) {
			n = n.Content[index]
			line = n.Line
			continue
		}
		if n.Kind != yaml.MappingNode {
			break
		}
		members, _ := c.members(n, 0) // After an error, the mapping's own line is the answer.
		i := slices.IndexFunc(members, func(m member) bool { return m.name == step })
		if i < 0 {
			break
		}
		n, line = members[i].value, members[i].line
	}
	return line
}
