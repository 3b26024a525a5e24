// Package suggest finds the name that a misspelt word was meant to be.
package suggest

import (
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxWord bounds the quadratic distance; no name that we know is this long.
const maxWord = 64

// Nearest returns the known name closest to word, if word is a plausible
// misspelling of it. Case, "_" and "-" make no difference, and of two names
// that are equally close the first wins.
func Nearest(word string, known []string) (string, bool) {
	if len(word) > maxWord {
		return "", false
	}
	word = fold(word)
	if word == "" {
		return "", false
	}
	best, bestDistance := "", 0
	for _, name := range known {
		if d, ok := distance(word, fold(name)); ok && (best == "" || d < bestDistance) {
			best, bestDistance = name, d
		}
	}
	return best, best != ""
}

// Remedy asks whether the known name nearest to word was meant, or else gives the advice.
func Remedy(word string, known []string, advice string) string {
	if nearest, ok := Nearest(word, known); ok {
		return "did you mean " + strconv.Quote(nearest) + "?"
	}
	return advice
}

var separators = strings.NewReplacer("_", "", "-", "")

func fold(s string) string { return separators.Replace(strings.ToLower(s)) }

// distance counts the edits from word to name, and reports whether they are
// few enough for a slip: a third of the letters, or a name cut short or run on.
func distance(word, name string) (int, bool) {
	if swapped(word, name) {
		return 1, true
	}
	d := levenshtein.ComputeDistance(word, name)
	long, short := max(len(word), len(name)), min(len(word), len(name))
	stem := short >= 4 && word[:short] == name[:short]
	return d, d <= (long+1)/3 || stem
}

// swapped reports whether a and b differ only in the order of two neighbours.
func swapped(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) - 1 {
		if a[i] != b[i] {
			return a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:]
		}
	}
	return false
}
