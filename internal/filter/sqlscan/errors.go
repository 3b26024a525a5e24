package sqlscan

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/suggest"
	"github.com/eventbus/eventbus/pkg/event"
)

// Column counts the characters of source up to a byte offset, from 1.
func Column(source string, offset int) int {
	return utf8.RuneCountInString(source[:offset]) + 1
}

// Refused reports whether there has been an error.
func (s *Scanner) Refused() bool { return s.err != nil }

// Refuse ends the scan with an error at a byte offset, unless there is one.
func (s *Scanner) Refuse(offset int, format string, args ...any) {
	if s.err == nil {
		s.refuseWhole(format, args...)
		s.err.Column = Column(s.source, offset)
	}
}

func (s *Scanner) refuseWhole(format string, args ...any) {
	if s.err == nil {
		s.err = &event.InputError{Detail: fmt.Sprintf(format, args...)}
		s.Token = Token{Start: len(s.source), End: len(s.source)}
	}
}

// Expected refuses the token, and says what should have been there.
func (s *Scanner) Expected(what string) {
	if s.Kind == End {
		s.Refuse(s.Start, "expected %s, but the expression ends", what)
		return
	}
	found := strconv.Quote(expr.Shorten(s.source[s.Start:s.End]))
	s.Refuse(s.Start, "expected %s, but found %s%s", what, found, s.hint())
}

var commonHints = map[string]string{
	"==": "write =",
	"&&": "write AND",
	"||": "write OR",
	"!":  "write NOT",
	";":  "remove it",
	"$":  "a path starts with data or an attribute's name",
	"‘":  "write a plain quote, '",
	"’":  "write a plain quote, '",
	"“":  "write a plain quote, '",
	"”":  "write a plain quote, '",
}

// hyphenHint is for a word that is refused where it looks like the rest of a key, as in data.opt-in.
func (s *Scanner) hyphenHint() string {
	before, ok := strings.CutSuffix(s.source[:s.Start], "-")
	if !ok || before == "" || !eventpath.IsNameByte(before[len(before)-1]) || s.Kind != Word && s.Kind != Keyword {
		return ""
	}
	return `; the "-" before it subtracts, so write a key that holds one as data['a-b']`
}

func (s *Scanner) hint() string {
	if s.Kind == String {
		return ""
	}
	if hint := s.hyphenHint(); hint != "" {
		return hint
	}
	upper := strings.ToUpper(s.Text)
	for _, hints := range []map[string]string{s.language.Hints, commonHints} {
		if hint, ok := hints[upper]; ok {
			return "; " + hint
		}
	}
	if nearest, ok := suggest.Nearest(upper, s.language.Keywords); ok && s.Kind == Word {
		return "; did you mean " + nearest + "?"
	}
	return ""
}
