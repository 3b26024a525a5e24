package transform

import (
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/eventbus/eventbus/internal/suggest"
)

const (
	// maxWarnings keeps the answer to a generated transformer readable.
	maxWarnings = 20
	// maxWarningPointer, in bytes, keeps long keys from being stored again with each warning.
	maxWarningPointer = 256
)

// A Warning is about a part of a transformer that compiles but is unlikely to mean what its author did.
type Warning struct {
	Pointer string // within the transformer
	Column  int    // 1-based, in characters, within a string; 0 if none
	Detail  string
}

// Warnings lists the first 20 places where a text is delivered as it is written, though it looks like a placeholder
// or a date format. A nil Transformer has none.
func (t *Transformer) Warnings() []Warning {
	if t == nil {
		return nil
	}
	return t.warnings
}

// Variables lists the names in define. A nil Transformer has none.
func (t *Transformer) Variables() []string {
	if t == nil {
		return nil
	}
	return t.variables
}

// A passage is a string of a transformer that can end up in an event.
type passage struct {
	pointer, text string
	use           use
}

// A use is what is done with a passage.
type use uint8

const (
	useAsTemplate use = iota
	useAsElementTemplate
	useAsConstant
	useAsDateFormat
)

// copiedParameters name the arguments that a command writes into the event. The others it searches for or computes with.
var copiedParameters = []string{"value", "prefix", "suffix", "new", "yes", "no"}

// noteArgument keeps a constant argument for the warnings. word is its JSON text as it was written.
func (c *compiler) noteArgument(cmd *command, b *binding, word string) {
	switch {
	case b.form != constantForm || b.role == literal:
	case b.name == dateFormat.name:
		c.passages = append(c.passages, passage{b.pointer, b.constant.text, useAsDateFormat})
	case slices.Contains(copiedParameters, b.name) && cmd.name != "replace_with_regex": // There, ${name} is a group.
		c.noteConstant(b.pointer, b.operand, word)
	}
}

// noteConstant leaves out a constant with a backslash in front, which says that the text is meant.
func (c *compiler) noteConstant(pointer string, o operand, word string) {
	if o.form == constantForm && o.written == word && word[0] == '"' {
		c.passages = append(c.passages, passage{pointer, textOf(word), useAsConstant})
	}
}

// warnings runs last, since one passage may close the tag that another opens.
func (c *compiler) warnings() (warnings []Warning) {
	closed := closedTags(c.passages)
	for _, p := range c.passages {
		for offset, detail := range c.remarks(p, closed) {
			w := Warning{Pointer: p.pointer, Column: utf8.RuneCountInString(p.text[:offset]) + 1, Detail: detail}
			if len(w.Pointer) > maxWarningPointer {
				w.Pointer, w.Column = "", 0
			}
			warnings = append(warnings, w)
			if len(warnings) == maxWarnings {
				return warnings
			}
		}
	}
	return warnings
}

// remarks yields what is amiss in a passage, each with its offset in bytes.
func (c *compiler) remarks(p passage, closed map[string]bool) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		if p.use == useAsDateFormat {
			if offset, detail := checkDateFormat(p.text); detail != "" {
				yield(offset, detail)
			}
			return
		}
		for l := range lookalikes(p.text, c.variables) {
			remedy := c.remedy(p, l, closed)
			if remedy != "" && !yield(l.start, fmt.Sprintf("%.80q is delivered as it is written; %s", p.text[l.start:l.end], remedy)) {
				return
			}
		}
	}
}

// remedy says what to write in place of l, or returns "" if l is filled in or is likely to be meant as text.
func (c *compiler) remedy(p passage, l lookalike, closed map[string]bool) string {
	defined := slices.Contains(c.variables, l.name)
	switch {
	case p.use == useAsConstant && (defined || isPath(l.name)):
		return fmt.Sprintf("outside a template nothing is filled into a text, so make %.80q a whole argument, and use join to put texts together", reference(l.name))
	case p.use == useAsConstant:
		return ""
	case l.bracketed && (defined || strings.HasPrefix(l.name, "$.") || isPath(l.name) && p.use == useAsElementTemplate):
		return ""
	case closed[strings.ToLower(strings.Trim(p.text[l.start:l.end], "<> "))]:
		return ""
	case strings.HasPrefix(l.name, "@.") && p.use != useAsElementTemplate:
		return fmt.Sprintf("a placeholder is written <$.data%.80s>", l.name[1:])
	case defined || isPath(l.name):
		return fmt.Sprintf("a placeholder is written <%.80s>", l.name)
	case !l.bracketed && isEnvironmentName(l.name):
		return ""
	}
	if nearest, ok := suggest.Nearest(l.name, c.variables); ok {
		return fmt.Sprintf("did you mean <%s>?", nearest)
	}
	if l.bracketed {
		return fmt.Sprintf(`add %.80s to define, write a path such as <%.80s>, or write \< for a plain <`, l.name, likelyPath(l.name))
	}
	return fmt.Sprintf("a placeholder is written <%.80s>, or <%.80s> with that name in define", likelyPath(l.name), l.name)
}

// reference returns a path or a variable as an argument names it.
func reference(name string) string {
	if isPath(name) {
		return name
	}
	return "<" + name + ">"
}

func likelyPath(name string) string {
	if slices.Contains(stringAttributes, name) {
		return "$." + name
	}
	return "$.data." + name
}

// isEnvironmentName reports whether name is like HOME, which a script that the template holds would expand.
func isEnvironmentName(name string) bool {
	return name == strings.ToUpper(name) && name != strings.ToLower(name)
}

var endTag = regexp.MustCompile(`<\\?/([\pL\pN_.-]+)`)

// closedTags returns, in lower case, the names that are markup: those with an end tag, and those that HTML allows
// without one. Tags such as link and source are left out, since without attributes they are likelier to be variables.
func closedTags(passages []passage) map[string]bool {
	closed := map[string]bool{}
	for name := range strings.FieldsSeq("br hr wbr p li dt dd tr td th thead tbody tfoot col colgroup option html head") {
		closed[name] = true
	}
	for _, p := range passages {
		for _, tag := range endTag.FindAllStringSubmatch(p.text, -1) {
			closed[strings.ToLower(tag[1])] = true
		}
		if strings.Contains(strings.ToLower(p.text), "<html") {
			closed["body"] = true
		}
	}
	return closed
}
