package transform

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/pkg/event"
)

// revised returns the value for an edited argument's new text. One that did not change keeps its escapes.
func revised(old *argument, text string) (string, error) {
	if text == old.text && old.value[0] == '"' {
		return old.value, nil
	}
	return quote(text), nil
}

func mapText(f func(string) string) computation {
	return func(_ *draft, a []argument) (string, error) { return revised(&a[0], f(a[0].text)) }
}

func capitalize(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToTitle(first)) + text[size:]
}

func capitalizeWords(text string) string {
	previous := ' '
	return strings.Map(func(r rune) rune {
		starts := unicode.IsSpace(previous)
		previous = r
		if starts {
			return unicode.ToTitle(r)
		}
		return r
	}, text)
}

func concatenate(first, second int) computation {
	return func(_ *draft, a []argument) (string, error) { return quote(a[first].text + a[second].text), nil }
}

func join(_ *draft, a []argument) (string, error) {
	var joined strings.Builder
	separator := ""
	for _, part := range a[2:] {
		values := slices.Values([]string{part.value})
		if part.value[0] == '[' {
			values = jsonscan.Elements(part.value)
		}
		for value := range values {
			joined.WriteString(separator)
			joined.WriteString(textOf(present(value)))
			separator = a[1].text
			if joined.Len() > event.MaxSize {
				return "", errTooLarge
			}
		}
	}
	return quote(joined.String()), nil
}

func replaceString(_ *draft, a []argument) (string, error) {
	text, old, with := a[0].text, a[1].text, a[2].text
	if int64(strings.Count(text, old))*int64(len(with)-len(old)) > event.MaxSize {
		return "", errTooLarge
	}
	return revised(&a[0], strings.ReplaceAll(text, old, with))
}

// cut splits text after n characters, and reports whether it has that many.
func cut(text string, n int64) (head, tail string, ok bool) {
	for i := range text {
		if n == 0 {
			return text[:i], text[i:], true
		}
		n--
	}
	return text, "", n == 0
}

func tooShort(text string, position int64) error {
	return fmt.Errorf("position %d is past the end of the text, which has %d characters", position, utf8.RuneCountInString(text))
}

// ordered checks that one position lies at least gap after the other.
func ordered(start, end *argument, gap int64) error {
	if end.integer-start.integer < gap {
		return fmt.Errorf("there are no characters between the positions %d and %d; the start comes first", start.integer, end.integer)
	}
	return nil
}

// checkOrder refuses constant positions, at i and after it, that are in the wrong order.
func checkOrder(i int, gap int64) func(*compiler, *step) error {
	return func(_ *compiler, s *step) error {
		start, end := &s.bindings[i], &s.bindings[i+1]
		if start.form != constantForm || end.form != constantForm {
			return nil
		}
		if err := ordered(&start.constant, &end.constant, gap); err != nil {
			return locate(err, end.pointer, 0)
		}
		return nil
	}
}

func replaceBetweenPositions(_ *draft, a []argument) (string, error) {
	before, _, _ := cut(a[0].text, a[1].integer)
	_, after, ok := cut(a[0].text, a[2].integer)
	if !ok {
		return "", tooShort(a[0].text, a[2].integer)
	}
	return quote(before + a[3].text + after), ordered(&a[1], &a[2], 1)
}

func extractBetweenPositions(_ *draft, a []argument) (string, error) {
	head, _, ok := cut(a[0].text, a[3].integer)
	if !ok {
		return "", tooShort(a[0].text, a[3].integer)
	}
	_, part, _ := cut(head, a[2].integer-1)
	return quote(part), ordered(&a[2], &a[3], 0)
}

// between splits text around the first open and the next close.
func between(text, open, close string) (before, inside, after string, err error) {
	before, rest, ok := strings.Cut(text, open)
	if !ok {
		return "", "", "", fmt.Errorf("the text has no %.40q", open)
	}
	inside, after, ok = strings.Cut(rest, close)
	if !ok {
		return "", "", "", fmt.Errorf("the text has no %.40q after %.40q", close, open)
	}
	return before, inside, after, nil
}

func replaceBetweenDelimiters(_ *draft, a []argument) (string, error) {
	before, _, after, err := between(a[0].text, a[1].text, a[2].text)
	return quote(before + a[3].text + after), err
}

func extractBetweenDelimiters(_ *draft, a []argument) (string, error) {
	_, inside, _, err := between(a[0].text, a[2].text, a[3].text)
	return quote(inside), err
}

// textArray builds a JSON array of strings.
type textArray []byte

func (t *textArray) add(texts ...string) {
	for _, text := range texts {
		*t = append(jsonscan.AppendString(*t, text), ',')
	}
}

func (t textArray) value() (string, error) {
	return "[" + strings.TrimSuffix(string(t), ",") + "]", nil
}

func splitAtDelimiter(_ *draft, a []argument) (string, error) {
	var pieces textArray
	for piece := range strings.SplitSeq(a[0].text, a[1].text) {
		pieces.add(piece)
	}
	return pieces.value()
}

func splitAtIntervals(_ *draft, a []argument) (string, error) {
	var pieces textArray
	piece, rest, _ := cut(a[0].text, a[1].integer)
	for pieces.add(piece); rest != ""; pieces.add(piece) {
		piece, rest, _ = cut(rest, a[2].integer)
	}
	return pieces.value()
}

func splitInThree(_ *draft, a []argument) (string, error) {
	if err := ordered(&a[1], &a[2], 1); err != nil {
		return "", err
	}
	var pieces textArray
	head, last, _ := cut(a[0].text, a[2].integer)
	first, middle, _ := cut(head, a[1].integer)
	pieces.add(first, middle, last)
	return pieces.value()
}

func splitInTwo(_ *draft, a []argument) (string, error) {
	var pieces textArray
	head, tail, _ := cut(a[0].text, a[1].integer)
	pieces.add(head, tail)
	return pieces.value()
}
