package jsonscan

import (
	"iter"
	"strings"
)

// Trim returns s without the JSON white space around it.
func Trim(s string) string { return strings.Trim(s, " \t\r\n") }

// Skip returns the offset just past the valid value that starts at s[i].
func Skip(s string, i int) int {
	if i >= len(s) {
		return len(s)
	}
	switch s[i] {
	case '"':
		return skipString(s, i)
	case '{', '[':
		return skipContainer(s, i)
	}
	for i++; i < len(s) && s[i] > ' ' && s[i] != ',' && s[i] != ']' && s[i] != '}'; {
		i++
	}
	return i
}

func skipContainer(s string, i int) int {
	for depth := 0; i < len(s); {
		switch s[i] {
		case '"':
			i = skipString(s, i)
			continue
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1
			}
		}
		i++
	}
	return len(s)
}

func skipString(s string, i int) int {
	for i = plainRun(s, i+1); i < len(s); i = plainRun(s, i+1) {
		switch s[i] {
		case '"':
			return i + 1
		case '\\':
			i++
		}
	}
	return len(s)
}

// Members yields each key, decoded, and the JSON text of its value, in order
// and duplicates included. It yields nothing unless object is a valid object.
func Members(object string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		i := SkipSpace(object, 0)
		for separator := byte('{'); at(object, i, separator); separator = ',' {
			if i = SkipSpace(object, i+1); !at(object, i, '"') {
				return
			}
			keyEnd := skipString(object, i)
			start := SkipSpace(object, min(SkipSpace(object, keyEnd)+1, len(object)))
			end := Skip(object, start)
			if !yield(Unquote(object[i:keyEnd]), object[start:end]) {
				return
			}
			i = SkipSpace(object, end)
		}
	}
}

// Elements yields the JSON text of each element. It yields nothing unless
// array is a valid array.
func Elements(array string) iter.Seq[string] {
	return func(yield func(value string) bool) {
		i := SkipSpace(array, 0)
		for separator := byte('['); at(array, i, separator); separator = ',' {
			if i = SkipSpace(array, i+1); at(array, i, ']') {
				return
			}
			end := Skip(array, i)
			if !yield(array[i:end]) {
				return
			}
			i = SkipSpace(array, end)
		}
	}
}

var (
	pointerEscapes   = strings.NewReplacer("~", "~0", "/", "~1")
	pointerUnescapes = strings.NewReplacer("~1", "/", "~0", "~")
)

// Pointer returns the RFC 6901 pointer to the member key of what parent points to.
func Pointer(parent, key string) string { return parent + "/" + pointerEscapes.Replace(key) }

// PointerSteps returns the keys and indexes that an RFC 6901 pointer is made of, unescaped.
func PointerSteps(pointer string) []string {
	steps := strings.Split(pointer, "/")[1:]
	for i, step := range steps {
		steps[i] = pointerUnescapes.Replace(step)
	}
	return steps
}
