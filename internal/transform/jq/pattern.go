package jq

import (
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/eventbus/eventbus/internal/filter/regex"
)

// maxPatternSize bounds the compiling of a regular expression, in bytes of its text.
const maxPatternSize = 4096

// pattern is a regular expression and the length of its program, to which the time to match is proportional.
type pattern struct {
	*regexp.Regexp
	size int
}

// match charges for matching a regular expression. Finding every match costs a pass over the text for each, since
// gojq counts the characters before it, so the matches are counted first.
func (m *meter) match(subject, expression, flags any) {
	if both, ok := expression.([]any); ok && len(both) > 0 {
		expression = both[0]
		if len(both) > 1 {
			flags = both[1]
		}
	}
	text, _ := subject.(string)
	source, _ := expression.(string)
	options, _ := flags.(string)
	p := m.pattern(source, options)
	if p == nil {
		return
	}
	each := len(text)*(p.size+2) + (p.NumSubexp()+1)*2*objectCost
	m.charge(each)
	if m.err == nil && strings.Contains(options, "g") {
		m.charge(each, len(p.FindAllStringIndex(text, int(maxWork-m.work)/each+1)))
	}
}

// pattern compiles a regular expression as gojq will. It gives nil for a bad one, which gojq goes on to report.
func (m *meter) pattern(source, options string) *pattern {
	if len(source)+len(options) > maxPatternSize {
		m.stop(fmt.Errorf("a regular expression is longer than %d bytes", maxPatternSize))
		return nil
	}
	key := options + "/" + source
	if p, ok := m.patterns[key]; ok {
		return p
	}
	if strings.Contains(options, "i") {
		source = "(?i)" + source
	}
	if strings.Contains(options, "m") {
		source = "(?s)" + source
	}
	m.charge(regex.ParseWork(source))
	if m.err != nil {
		return nil
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil
	}
	size, _ := regex.Size(tree)
	m.charge(size+16, 1024)
	if m.err != nil {
		return nil
	}
	compiled, err := regexp.Compile(source)
	if err != nil {
		return nil
	}
	if m.patterns == nil {
		m.patterns = map[string]*pattern{}
	}
	m.patterns[key] = &pattern{compiled, size}
	return m.patterns[key]
}
