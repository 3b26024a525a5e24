package celfilter

import "strings"

// cel-go notes where an operator is, but not where its operands start and end. Explanations quote them, so the source
// is also split into tokens here, just finely enough to find the operands of &&, || and !.

type tokenKind uint8

const (
	otherToken tokenKind = iota
	parenthesis
	andToken
	orToken
	notToken
)

type token struct {
	start, end int32
	// next is the index of the token that follows, or of the one after the closing bracket if this one opens.
	next int32
	kind tokenKind
}

// A span is the tokens of an operand, from first up to end.
type span struct{ first, end int32 }

type tokens []token

// tokenize also returns the offset of the first bracket that is nested too deep, or -1.
func tokenize(source string, maxDepth int) (all tokens, tooDeepAt int) {
	all = make(tokens, 0, len(source)/4)
	open := make([]int32, 0, 8)
	for i := 0; i < len(source); {
		rest, t := source[i:], token{start: int32(i), next: int32(len(all) + 1)}
		length := 1
		switch c := rest[0]; {
		case strings.IndexByte(" \t\r\n\f\v", c) >= 0:
			i++
			continue
		case strings.HasPrefix(rest, "//"):
			comment, _, _ := strings.Cut(rest, "\n")
			i += len(comment)
			continue
		case strings.HasPrefix(rest, "&&"):
			t.kind, length = andToken, 2
		case strings.HasPrefix(rest, "||"):
			t.kind, length = orToken, 2
		case c == '!':
			t.kind = notToken
		case c == '\'' || c == '"' || c == '`':
			length = quotedLength(rest, c == '`' || isRawPrefix(source[:i]))
		case c == '(' || c == '[' || c == '{':
			open = append(open, int32(len(all)))
			if len(open) > maxDepth {
				return nil, i
			}
			if c == '(' {
				t.kind = parenthesis
			}
		case (c == ')' || c == ']' || c == '}') && len(open) > 0:
			all[open[len(open)-1]].next = t.next
			open = open[:len(open)-1]
		default:
			for length < len(rest) && isWordByte(c) && isWordByte(rest[length]) {
				length++
			}
		}
		i += length
		t.end = int32(i)
		all = append(all, t)
	}
	return all, -1
}

func isWordByte(c byte) bool { return c|0x20-'a' < 26 || c-'0' < 10 || c == '_' || c == '.' }

// isRawPrefix reports whether the text before a quote makes backslashes plain characters.
func isRawPrefix(before string) bool {
	prefix := strings.ToLower(before[max(len(before)-2, 0):])
	return strings.HasSuffix(prefix, "r") || prefix == "rb"
}

// quotedLength returns the length of the string at the start of text, or of all of text if that is not closed.
func quotedLength(text string, raw bool) int {
	quote := text[:1]
	if len(text) >= 3 && text[1] == text[0] && text[2] == text[0] {
		quote = text[:3]
	}
	for i := len(quote); i < len(text); i++ {
		if text[i] == '\\' && !raw {
			i++
		} else if text[i] == quote[0] && strings.HasPrefix(text[i:], quote) {
			return i + len(quote)
		}
	}
	return len(text)
}

// afterNots returns s without the ! at its start.
func (all tokens) afterNots(s span) span {
	for all[s.first].kind == notToken {
		s.first++
	}
	return s
}

// unwrap takes off what cel-go's tree has no node for: parentheses around the whole, and pairs of ! before them.
func (all tokens) unwrap(s span) (inner span, hadParentheses bool) {
	for {
		first := all.afterNots(s).first
		if (first-s.first)%2 != 0 || all[first].kind != parenthesis || all[first].next != s.end {
			return s, hadParentheses
		}
		s, hadParentheses = span{first + 1, s.end - 1}, true
	}
}

// cut returns what comes before the first such operator outside of brackets, and what comes after it.
func (all tokens) cut(s span, operator tokenKind) (operand, rest span) {
	i := s.first
	for i < s.end && all[i].kind != operator {
		i = all[i].next
	}
	return span{s.first, i}, span{i + 1, s.end}
}
