// Package like matches the patterns of SQL's LIKE: % is any run of characters,
// _ is any one, and a backslash before either makes it plain.
package like

import (
	"strings"
	"unicode/utf8"

	"github.com/eventbus/eventbus/internal/cpu"
)

// What Match counts on its meter: for each byte of the pattern that it tries, for each fresh start, and how many
// bytes one unit searches for a start.
const stepWork, retryWork, searchedBytes = 2, 10, 16

// Match reports whether the whole of text fits pattern. It only ever returns to
// the latest %, so it takes at most len(text) × len(pattern) steps. It gives
// false if the meter stops.
func Match(pattern, text string, meter *cpu.Meter) bool {
	if !meter.Spend(stepWork*len(pattern) + len(text)/searchedBytes) {
		return false
	}
	var p, t int
	retryP, retryT := -1, 0
	for t < len(text) {
		if p < len(pattern) {
			c, width := pattern[p], 1
			switch {
			case c == '%':
				p++
				if p == len(pattern) {
					return true
				}
				t = nextStart(pattern[p], text, t)
				if t < 0 {
					return false
				}
				retryP, retryT = p, t
				continue
			case c == '_':
				p, t = p+1, t+runeWidth(text[t:])
				continue
			case isEscape(pattern, p):
				c, width = pattern[p+1], 2
			}
			if c == text[t] {
				p, t = p+width, t+1
				continue
			}
		}
		if retryP < 0 || !meter.Spend(retryWork+stepWork*(p-retryP)) {
			return false
		}
		retryT = nextStart(pattern[retryP], text, retryT+runeWidth(text[retryT:]))
		if retryT < 0 {
			return false
		}
		p, t = retryP, retryT
	}
	return strings.Trim(pattern[p:], "%") == ""
}

// nextStart finds the first place from t on where a pattern that begins with c
// can fit, or returns -1.
func nextStart(c byte, text string, t int) int {
	if c == '%' || c == '_' || c == '\\' {
		return t
	}
	i := strings.IndexByte(text[t:], c)
	if i < 0 {
		return -1
	}
	return t + i
}

func runeWidth(text string) int {
	_, width := utf8.DecodeRuneInString(text)
	return width
}

func isEscape(pattern string, p int) bool {
	return pattern[p] == '\\' && p+1 < len(pattern) && (pattern[p+1] == '%' || pattern[p+1] == '_')
}

// Run is a stretch of plain text that every match holds.
type Run struct {
	Text           string
	AtStart, AtEnd bool
}

// AppendRuns appends the stretches between the wildcards of pattern.
func AppendRuns(runs []Run, pattern string) []Run {
	start, escaped := 0, false
	for p := 0; p <= len(pattern); p++ {
		if p < len(pattern) && isEscape(pattern, p) {
			p, escaped = p+1, true
			continue
		}
		if p < len(pattern) && pattern[p] != '%' && pattern[p] != '_' {
			continue
		}
		if text := pattern[start:p]; text != "" || pattern == "" {
			if escaped {
				text = unescaper.Replace(text)
			}
			runs = append(runs, Run{text, start == 0, p == len(pattern)})
		}
		start, escaped = p+1, false
	}
	return runs
}

var unescaper = strings.NewReplacer(`\%`, "%", `\_`, "_")

// Simple returns the run of a pattern that asks only that a text equal, start
// with, end with or contain it.
func Simple(pattern string) (Run, bool) {
	var buffer [2]Run
	runs := AppendRuns(buffer[:0], pattern)
	if len(runs) != 1 || strings.Count(pattern, "_") != strings.Count(runs[0].Text, "_") {
		return Run{}, false
	}
	return runs[0], true
}
