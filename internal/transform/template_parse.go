package transform

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/suggest"
	"github.com/eventbus/eventbus/pkg/event"
)

const unclosedPlaceholder = `this placeholder has no closing >; add it, or write \< for a plain <`

var errPlaceholderInKey = errors.New("a key cannot hold a placeholder, or events could change the template's structure; use jq for keys that vary")

// templateParser builds a template from left to right.
type templateParser struct {
	*compiler
	template *template
	// elements is set where <@…> is a placeholder too.
	elements bool
}

// template compiles the values of the fields template and template_type.
func (c *compiler) template(value, kindValue string) (*template, error) {
	kind, absent := textOf(kindValue), value == "" || value == `""`
	switch {
	case kind != "" && kind != "json" && kind != "text":
		return nil, refuse("/template_type", `template_type cannot be %.80q; %s`, kind, suggest.Remedy(kind, []string{"json", "text"}, `use "json" or "text"`))
	case absent && kind != "":
		return nil, refuse("/template_type", "there is no template; add one, or remove template_type")
	case absent:
		return nil, nil
	}
	p := templateParser{compiler: c, template: &template{json: true}}
	switch {
	case value[0] == '"':
		source := jsonscan.Unquote(value)
		if err := p.written(source, kind); err != nil {
			return nil, locate(err, "/template", 0)
		}
		c.passages = append(c.passages, passage{"/template", source, useAsTemplate})
		return p.template, nil
	case value[0] != '{' && value[0] != '[':
		return nil, refuse("/template", "a template is text, an object or an array, and this is %s; put it in quotes", jsonscan.Describe(value))
	case kind == "text":
		return nil, refuse("/template_type", "the template is %s, which is JSON; remove template_type, or write the template as a string", jsonscan.Describe(value))
	}
	return p.template, p.value("/template", value)
}

// written compiles a template that is given as a string, and settles its kind if that is left open.
func (p *templateParser) written(source, kind string) error {
	trimmed := jsonscan.Trim(source)
	isObject := strings.HasPrefix(trimmed, "{")
	if kind == "json" || kind == "" && (isObject || strings.HasPrefix(trimmed, "[")) {
		counted := p.placeholders
		err := p.json(source)
		meantAsJSON := kind == "json" || isObject && strings.HasPrefix(jsonscan.Trim(trimmed[1:]), `"`)
		if err == nil || meantAsJSON || errors.Is(err, errPlaceholderInKey) {
			return err
		}
		p.placeholders = counted
	}
	p.template = &template{}
	return p.text(source, asPlainText)
}

func (p *templateParser) write(text string) { p.template.tail = append(p.template.tail, text...) }

func (p *templateParser) hole(o operand, s style) error {
	p.placeholders++
	if p.placeholders > maxPlaceholders {
		return fmt.Errorf("there are more than %d placeholders; use jq for so many", maxPlaceholders)
	}
	t := p.template
	t.values.add(o)
	t.holes, t.tail = append(t.holes, hole{before: string(t.tail), style: s}), nil
	return nil
}

// text compiles plain text, or the decoded text of a JSON string.
func (p *templateParser) text(source string, s style) error {
	for i := 0; i < len(source); {
		o, n, err := p.placeholder(source, i, false)
		if err == nil && n > 0 {
			err = p.hole(o, s)
		} else if err == nil {
			var plain string
			plain, n = plainText(source[i:])
			if s == inJSONString {
				plain = string(jsonscan.AppendEscaped(nil, plain))
			}
			p.write(plain)
		}
		if err != nil {
			return err
		}
		i += n
	}
	return nil
}

// plainText takes an escape, or else the text up to where a placeholder or an escape may start.
func plainText(source string) (text string, taken int) {
	switch {
	case strings.HasPrefix(source, `\\<`):
		return `\`, 2
	case strings.HasPrefix(source, `\<`), strings.HasPrefix(source, `\>`):
		return source[1:2], 2
	}
	taken = 1 + strings.IndexAny(source[1:], `<\`)
	if taken == 0 {
		taken = len(source)
	}
	return source[:taken], taken
}

// placeholder reads the one at source[i] and returns its length, which is 0 if none starts there.
func (p *templateParser) placeholder(source string, i int, inString bool) (o operand, length int, err error) {
	rest, ok := strings.CutPrefix(source[i:], "<")
	switch {
	case !ok:
		return o, 0, nil
	case p.elements && strings.HasPrefix(rest, "@>"):
		o, err = pathOperand("$.data")
		return o, len("<@>"), err
	case !strings.HasPrefix(rest, "$.") && (!p.elements || !isPath(rest)):
		if end := strings.IndexFunc(rest, notInName); end > 0 && rest[end] == '>' {
			o, ok = p.variable(rest[:end])
			if ok {
				return o, end + len("<>"), nil
			}
		}
		return o, 0, nil
	}
	path, taken := pathText(rest, inString)
	if taken == 0 {
		err = &event.InputError{Detail: unclosedPlaceholder, Column: 1}
		return o, 0, locate(err, "", utf8.RuneCountInString(source[:i]))
	}
	if o, err = pathOperand(path); err != nil {
		return o, 0, locate(err, "", utf8.RuneCountInString(source[:i+1]))
	}
	return o, taken + len("<"), nil
}

// pathText returns the path before the first > outside a quoted key, and the bytes taken with that >, or 0. Inside a
// JSON string, the quotes of a key may be escaped as that string's own would be.
func pathText(source string, inString bool) (path string, taken int) {
	var text []byte
	var quote byte
	escaped := false
	for i := 0; i < len(source); i++ {
		c := source[i]
		if inString && (strings.HasPrefix(source[i:], `\"`) || strings.HasPrefix(source[i:], `\\`)) {
			i++
			c = source[i]
		}
		switch {
		case quote != 0:
			if c == quote && !escaped {
				quote = 0
			}
			escaped = c == '\\' && !escaped
		case c == '>':
			return string(text), i + 1
		case (c == '"' || c == '\'') && text[len(text)-1] == '[':
			quote = c
		case c == '<' || c == '"' || c == '\n':
			return "", 0
		}
		text = append(text, c)
	}
	return "", 0
}

// value compiles a part of a template that is given as JSON.
func (p *templateParser) value(pointer, value string) error {
	switch value[0] {
	case '{':
		return p.object(pointer, value)
	case '[':
		p.write("[")
		i := 0
		for element := range jsonscan.Elements(value) {
			if i > 0 {
				p.write(",")
			}
			if err := p.value(fmt.Sprintf("%s/%d", pointer, i), element); err != nil {
				return err
			}
			i++
		}
		p.write("]")
	case '"':
		text := jsonscan.Unquote(value)
		if err := p.string(text); err != nil {
			return locate(err, pointer, 0)
		}
		p.passages = append(p.passages, passage{pointer, text, useAsTemplate})
	default:
		p.write(value)
	}
	return nil
}

func (p *templateParser) object(pointer, object string) error {
	p.write("{")
	separator := ""
	for key, member := range jsonscan.Members(object) {
		at, holes := jsonscan.Pointer(pointer, key), len(p.template.holes)
		p.write(separator + `"`)
		err := p.text(key, inJSONString)
		if err == nil && len(p.template.holes) > holes {
			err = errPlaceholderInKey
		}
		if err != nil {
			return locate(err, at, 0)
		}
		p.write(`":`)
		if err := p.value(at, member); err != nil {
			return err
		}
		separator = ","
	}
	p.write("}")
	return nil
}

func (p *templateParser) string(text string) error {
	if o, n, _ := p.placeholder(text, 0, false); n > 0 && n == len(text) {
		return p.hole(o, asJSONValue)
	}
	p.write(`"`)
	err := p.text(text, inJSONString)
	p.write(`"`)
	return err
}

// json compiles JSON text with placeholders in it. It checks an outline: the source with each placeholder overwritten
// by filler of its length that is valid just where any value of the placeholder is.
func (p *templateParser) json(source string) error {
	outline := []byte(source)
	var inString, holeInString, holeInKey bool
	for i := 0; i < len(source); {
		o, n, err := p.placeholder(source, i, inString)
		switch {
		case err != nil:
			return err
		case n > 0 && inString:
			copy(outline[i:], strings.Repeat("_", n))
			holeInString, err = true, p.hole(o, inJSONString)
		case n > 0:
			copy(outline[i:], "[]"+strings.Repeat(" ", n-2))
			err = p.hole(o, asJSONValue)
		case inString && (strings.HasPrefix(source[i:], `\<`) || strings.HasPrefix(source[i:], `\>`)):
			n, outline[i] = 2, '_'
			p.write(source[i+1 : i+2])
		case inString && source[i] == '\\':
			n = min(2, len(source)-i)
			p.write(source[i : i+n])
		default:
			n = 1
			p.write(source[i : i+1])
			if source[i] == '"' {
				holeInKey = holeInKey || holeInString && strings.HasPrefix(source[jsonscan.SkipSpace(source, i+1):], ":")
				inString, holeInString = !inString, false
			}
		}
		if err != nil {
			return err
		}
		i += n
	}
	if syntax, ok := errors.AsType[*jsonscan.Error](jsonscan.Validate(string(outline), maxNesting)); ok {
		return p.notJSON(source, syntax)
	}
	if holeInKey {
		return errPlaceholderInKey
	}
	return nil
}

func (p *templateParser) notJSON(source string, syntax *jsonscan.Error) error {
	cause, advice := syntax.Detail, `if it is meant as text, set template_type to "text"`
	if rest, ok := strings.CutPrefix(source[syntax.Offset:], "<"); ok {
		name, _, _ := strings.Cut(rest, ">")
		if _, defined := p.variable(name); defined || isPath(name) {
			cause = "a placeholder stands only for a whole value, or inside a string"
		} else {
			cause, advice = fmt.Sprintf("there is no variable %.80q", name), suggest.Remedy(name, p.variables, "add it to define")
		}
	}
	return &event.InputError{
		Detail: fmt.Sprintf("the template is not JSON: %s; %s", cause, advice),
		Column: utf8.RuneCountInString(source[:syntax.Offset]) + 1,
	}
}
