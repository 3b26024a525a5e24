package naming

import (
	"regexp"
	"strings"
	"testing"
)

func FuzzValid(f *testing.F) {
	for _, name := range []string{"", "a", "Zz09-_.", "-", ".a", "a b", "a/b", "a:b", "a\n", "é", "\xff", strings.Repeat("n", 128), strings.Repeat("n", 129)} {
		f.Add(name)
	}
	rule := regexp.MustCompile(`^[A-Za-z0-9_-][A-Za-z0-9_.-]{0,127}$`)
	f.Fuzz(func(t *testing.T, name string) {
		if got, want := Valid(name), rule.MatchString(name); got != want {
			t.Errorf("Valid(%q) = %v, want %v", name, got, want)
		}
	})
}
