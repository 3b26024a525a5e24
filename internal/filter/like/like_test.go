package like

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/eventbus/eventbus/internal/cpu"
)

func asRegexp(pattern string) *regexp.Regexp {
	return regexp.MustCompile(`(?s)\A` + pieces.ReplaceAllStringFunc(pattern, func(piece string) string {
		switch piece {
		case "%":
			return ".*"
		case "_":
			return "."
		case `\%`, `\_`:
			return piece[1:]
		}
		return regexp.QuoteMeta(piece)
	}) + `\z`)
}

var pieces = regexp.MustCompile(`(?s)\\[%_]|.`)

func holds(run Run, text string) bool {
	switch {
	case run.AtStart && run.AtEnd:
		return text == run.Text
	case run.AtStart:
		return strings.HasPrefix(text, run.Text)
	case run.AtEnd:
		return strings.HasSuffix(text, run.Text)
	}
	return strings.Contains(text, run.Text)
}

func check(t *testing.T, pattern, text string) {
	got := Match(pattern, text, new(cpu.Meter))
	if !utf8.ValidString(pattern) || !utf8.ValidString(text) {
		return
	}
	if want := asRegexp(pattern).MatchString(text); got != want {
		t.Fatalf("%q LIKE %q is %v", text, pattern, got)
	}
	for _, run := range AppendRuns(nil, pattern) {
		if got && !holds(run, text) {
			t.Fatalf("%q LIKE %q, yet it lacks %+v", text, pattern, run)
		}
	}
	if run, ok := Simple(pattern); ok && holds(run, text) != got {
		t.Fatalf("%q LIKE %q is %v, unlike %+v", text, pattern, got, run)
	}
}

func TestAgreesWithRegexp(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	random := func() (s string) {
		for range r.IntN(6) {
			s += []string{"a", "a", "b", "é", "%", "%", "_", `\`, "\n"}[r.IntN(9)]
		}
		return s
	}
	for range 20_000 {
		check(t, random(), random())
	}
}

// A matcher that backtracks to every % would not finish this.
func TestManyWildcards(t *testing.T) {
	if Match(strings.Repeat("%a", 200)+"%b", strings.Repeat("a", 100_000), new(cpu.Meter)) {
		t.Error("it matches")
	}
}

func FuzzMatch(f *testing.F) {
	f.Add(`a%b_\%c`, "axxbé%c")
	f.Fuzz(check)
}
