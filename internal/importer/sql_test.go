package importer

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/filter/cesqlparse"
)

func TestGroupFromTheRight(t *testing.T) {
	for source, want := range map[string]string{
		"a AND b AND c":                     "a AND b AND c",
		"a AND b OR c":                      "a AND (b OR c)",
		"a or b or c and d xor e ":          "a or b or (c and (d xor e)) ",
		"(a AND b) OR c":                    "(a AND b) OR c",
		"a AND (b OR c AND d) OR e":         "a AND ((b OR (c AND d)) OR e)",
		"a IN (b OR c AND d, e OR f) AND g": "a IN (b OR (c AND d), e OR f) AND g",
		"a = ' AND (' OR\n  NOT b AND c":    "a = ' AND (' OR\n  (NOT b AND c)",
	} {
		if got := groupFromTheRight(source); got != want {
			t.Errorf("%q became %q, want %q", source, got, want)
		}
	}
}

// randomChain returns constants with operators between them, and their value when grouped from the right.
func randomChain(r *rand.Rand, length int) (string, bool) {
	left := r.IntN(2) == 0
	text := fmt.Sprint(left)
	if length > 1 && r.IntN(4) == 0 {
		text, left = randomChain(r, length-1)
		text = "(" + text + ")"
	}
	if length == 1 {
		return text, left
	}
	rest, right := randomChain(r, length-1)
	operator := r.IntN(3)
	return text + []string{" AND ", " OR ", " XOR "}[operator] + rest, []bool{left && right, left || right, left != right}[operator]
}

func TestAChainKeepsTheValueThatTheSDKGivesIt(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		text, want := randomChain(r, 1+r.IntN(7))
		importOne(t, trigger(fmt.Sprintf("filters: [{cesql: %q}]", text))).wantVerdicts(t, map[string]bool{"": want})
	}
}

func FuzzGroupFromTheRight(f *testing.F) {
	f.Add("a AND CONCAT(b OR c XOR d, ')') = 'x' OR NOT e")
	withoutParentheses := strings.NewReplacer("(", "", ")", "")
	f.Fuzz(func(t *testing.T, source string) {
		if _, err := cesqlparse.Parse(source); err != nil {
			return
		}
		grouped := groupFromTheRight(source)
		if _, err := cesqlparse.Parse(withoutShortCuts(grouped)); err != nil && !strings.Contains(err.Detail, "deep") {
			t.Errorf("%q does not compile: %v", withoutShortCuts(grouped), err)
		}
		if withoutParentheses.Replace(grouped) != withoutParentheses.Replace(source) || groupFromTheRight(grouped) != grouped {
			t.Errorf("it became %q", grouped)
		}
	})
}
