package transform

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"

	"github.com/eventbus/eventbus/internal/filter/regex"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	// maxPatternSize bounds a regular expression with its counted repeats written out, and so the time for each character.
	maxPatternSize = 2000
	// maxPatternWork bounds the parsing of all the regular expressions of a tenant's transformer, in about nanoseconds.
	maxPatternWork = 512 << 20
)

// A pattern is a regular expression whose searches are counted as work. One search is linear, but finding every
// match can be quadratic (a*b|a), and regexp's own loop cannot be stopped.
type pattern struct {
	first *regexp.Regexp
	// later searches from one character into its input, so that ^ and \b see what came before. Its group 1 is the match.
	later *regexp.Regexp
	// cost is the work of reading one character.
	cost int
}

var regexPattern = parameter{name: "pattern", role: literal, convert: asPattern}

// countPattern refuses a regular expression before it is parsed, if that would take too long.
func (c *compiler) countPattern(source string) error {
	c.patternWork += regex.ParseWork(source)
	if c.boundsPatterns && c.patternWork > maxPatternWork {
		return errors.New("the regular expressions take more than the limit of about half a second to compile; " +
			"use fewer Unicode classes, and fewer wide ranges after (?i)")
	}
	return nil
}

func asPattern(a *argument) error {
	if strings.HasPrefix(a.text, "$.") {
		return errors.New("must be a constant, not a path")
	}
	tree, err := syntax.Parse(a.text, syntax.Perl)
	if err != nil {
		return fmt.Errorf("is not RE2, which has no look-around and no backreferences: %.200w", err)
	}
	size, _ := regex.Size(tree)
	if size > maxPatternSize {
		return fmt.Errorf("has more than %d parts once its repeats are written out; shorten it", maxPatternSize)
	}
	// Each part that is in play carries a copy of every group's offsets.
	a.pattern = &pattern{cost: 4 * (size + 8) * (1 + tree.MaxCap()/16)}
	a.pattern.first, err = regexp.Compile(a.text)
	if err == nil {
		a.pattern.later, err = regexp.Compile(`\A(?s:..*?)(` + tree.String() + `)`)
	}
	if err != nil {
		return fmt.Errorf("is too complex: %.200w", err)
	}
	return nil
}

// meteredText is text that ends early when the draft may do no more work.
type meteredText struct {
	rest  string
	draft *draft
	cost  int
}

func (m *meteredText) ReadRune() (r rune, size int, err error) {
	if m.rest == "" || m.draft.count(m.cost) != nil {
		return 0, 0, io.EOF
	}
	r, size = utf8.DecodeRuneInString(m.rest)
	m.rest = m.rest[size:]
	return r, size, nil
}

// find returns the offsets of the first match that starts at or after from, and of its groups.
func (p *pattern) find(d *draft, text string, from int) []int {
	if from == 0 {
		return p.first.FindReaderSubmatchIndex(&meteredText{text, d, p.cost})
	}
	_, size := utf8.DecodeLastRuneInString(text[:from])
	from -= size
	match := p.later.FindReaderSubmatchIndex(&meteredText{text[from:], d, p.cost})
	if match == nil {
		return nil
	}
	for i, offset := range match {
		if offset >= 0 {
			match[i] += from
		}
	}
	return match[2:]
}

func replaceMatches(d *draft, a []argument) (string, error) {
	text, p, with := a[0].text, a[1].pattern, a[2].text
	var out []byte
	done, groups := 0, int64(strings.Count(with, "$"))
	for from := 0; from <= len(text); {
		match := p.find(d, text, from)
		if err := d.spend(len(with)); err != nil {
			return "", err
		}
		if match == nil {
			break
		}
		start, end := match[0], match[1]
		if len(out) > event.MaxSize || groups*int64(end-start) > maxHeld {
			return "", errTooLarge
		}
		// An empty match right after another does not count.
		if end > done || from == 0 {
			out, done = p.first.ExpandString(append(out, text[done:start]...), with, text, match), end
		}
		from = end
		if start == end {
			_, size := utf8.DecodeRuneInString(text[end:])
			from += max(size, 1)
		}
	}
	return revised(&a[0], string(out)+text[done:])
}
