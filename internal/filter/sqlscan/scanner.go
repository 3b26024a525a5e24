// Package sqlscan is what the parsers of the two SQL dialects share: tokens,
// paths, limits and the wording of errors.
package sqlscan

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/pkg/event"
)

// Kind is the sort of a Token.
type Kind uint8

// The kinds of token.
const (
	// End also follows an error, so that every loop stops.
	End     Kind = iota
	Word         // a name
	Keyword      // Text is in capitals
	Symbol
	DataPath
	String // Text is without quotes and escapes
	Number // without a sign
)

// Token is one piece of an expression.
type Token struct {
	Text       string
	Start, End int
	Kind       Kind
}

// Language is what sets one dialect's tokens apart.
type Language struct {
	Lang     expr.Lang
	Keywords []string
	// Hints say what to write in place of a word or symbol of another language.
	Hints map[string]string
	// NumberThenKeyword reads a word such as 1AND as a number and a keyword, and not as a name.
	NumberThenKeyword bool
}

// Scanner yields the tokens of one expression and keeps its first error.
type Scanner struct {
	Token
	language *Language
	source   string
	// path is set if the token is a DataPath.
	path    eventpath.Path
	lastEnd int
	depth   int
	err     *event.InputError
}

// Init starts on source and reads its first token.
func (s *Scanner) Init(language *Language, source string) {
	*s = Scanner{language: language, source: source}
	if len(source) > expr.MaxExpressionSize {
		s.refuseWhole("the expression has %d bytes and the limit is %d; split it under all or any", len(source), expr.MaxExpressionSize)
		return
	}
	s.Next()
}

// Is reports whether the token is the given keyword or symbol.
func (s *Scanner) Is(text string) bool {
	return (s.Kind == Keyword || s.Kind == Symbol) && s.Text == text
}

// Accept passes over the token if it is the given keyword or symbol.
func (s *Scanner) Accept(text string) bool {
	if !s.Is(text) {
		return false
	}
	s.Next()
	return true
}

// Next moves to the following token.
func (s *Scanner) Next() {
	if s.err != nil {
		return
	}
	s.lastEnd = s.End
	start := s.End
	for start < len(s.source) && s.source[start] == ' ' {
		start++
	}
	if start < len(s.source) && (s.source[start] < ' ' || s.source[start] >= utf8.RuneSelf) {
		start = len(s.source) - len(strings.TrimLeftFunc(s.source[start:], unicode.IsSpace))
	}
	rest := s.source[start:]
	s.Token = Token{Start: start, End: start}
	switch {
	case rest == "":
	case rest[0] == '\'' || rest[0] == '"' && s.language.Lang == expr.CESQL:
		s.scanString(rest)
	case s.scanNumber(rest):
	case eventpath.IsNameByte(rest[0]):
		s.scanWord(rest)
	default:
		_, width := utf8.DecodeRuneInString(rest)
		switch rest[:min(2, len(rest))] {
		case "<=", ">=", "<>", "!=", "==", "&&", "||":
			width = 2
		}
		s.emit(Symbol, rest[:width], width)
	}
}

func (s *Scanner) emit(kind Kind, text string, width int) {
	s.Kind, s.Text, s.End = kind, text, s.Start+width
}

func (s *Scanner) scanWord(rest string) {
	word := rest[:span(rest, 0, eventpath.IsNameByte)]
	if len(word) == len("data") && strings.EqualFold(word, "data") {
		path, width, err := eventpath.Scan(rest)
		if err != nil {
			s.Refuse(s.Start+err.Offset, "%s", err.Detail)
			return
		}
		s.path = path
		s.emit(DataPath, rest[:width], width)
		return
	}
	if keyword, ok := s.language.keyword(word); ok {
		s.emit(Keyword, keyword, len(word))
		return
	}
	s.emit(Word, word, len(word))
}

// keyword returns word in capitals, if it is a keyword.
func (l *Language) keyword(word string) (string, bool) {
	for _, keyword := range l.Keywords {
		if len(keyword) == len(word) && strings.EqualFold(keyword, word) {
			return keyword, true
		}
	}
	return "", false
}

// scanNumber declines digits that run on into letters: those are a name.
func (s *Scanner) scanNumber(rest string) bool {
	end := span(rest, 0, isDigit)
	digits := end
	if end < len(rest) && rest[end] == '.' {
		end = span(rest, end+1, isDigit)
		digits = end - 1
	}
	if digits == 0 {
		return false
	}
	if end < len(rest) && rest[end]|0x20 == 'e' {
		exponent := end + 1
		if exponent < len(rest) && (rest[exponent] == '+' || rest[exponent] == '-') {
			exponent++
		}
		if after := span(rest, exponent, isDigit); after > exponent {
			end = after
		}
	}
	width := end
	if s.language.Lang == expr.SQL92 && end == digits && end < len(rest) && rest[end]|0x20 == 'l' {
		width++ // That is Java's mark of a long.
	}
	if width < len(rest) && eventpath.IsNameByte(rest[width]) && isDigit(rest[0]) && !strings.ContainsAny(rest[:end], ".+-") {
		_, isKeyword := s.language.keyword(rest[width:span(rest, width, eventpath.IsNameByte)])
		if !isKeyword || !s.language.NumberThenKeyword {
			return false
		}
	}
	s.emit(Number, rest[:end], width)
	return true
}

// scanString reads a literal. A quote within it is doubled in sql92, and follows
// a backslash in CloudEvents SQL.
func (s *Scanner) scanString(rest string) {
	quote, escape := rest[:1], ""
	for i := 1; ; i++ {
		next := strings.IndexByte(rest[i:], rest[0])
		if next < 0 {
			s.Refuse(s.Start, "the string that starts here is not closed; expected a closing %s", quote)
			return
		}
		i += next
		switch {
		case s.language.Lang == expr.CESQL && rest[i-1] == '\\':
			escape = rest[i-1 : i+1]
		case s.language.Lang == expr.SQL92 && strings.HasPrefix(rest[i:], "''"):
			escape = "''"
			i++
		case escape != "":
			s.emit(String, strings.ReplaceAll(rest[1:i], escape, quote), i+1)
			return
		default:
			s.emit(String, rest[1:i], i+1)
			return
		}
	}
}

// Peek returns the text after the token, without leading space.
func (s *Scanner) Peek() string {
	return strings.TrimLeftFunc(s.source[s.End:], unicode.IsSpace)
}

func span(text string, i int, belongs func(byte) bool) int {
	for i < len(text) && belongs(text[i]) {
		i++
	}
	return i
}

func isDigit(c byte) bool { return c-'0' <= 9 }
