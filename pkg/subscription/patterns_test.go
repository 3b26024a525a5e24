package subscription

import (
	"fmt"
	"strings"
	"testing"
)

func TestOnlyATenantsPatternsMustBeQuickToParse(t *testing.T) {
	// Each of these is counted as a range of all letters, and is quickly parsed all the same.
	pattern := "(?i)" + strings.Repeat(`a-\\x{41}`, 100)
	compile := func(tenant string) error {
		s, err := Parse(fmt.Appendf(nil, `{%s"sink":"https://example.com","transformer":{"pipeline":[{"command":["replace_with_regex","$.data.a","%s",""]}]}}`, tenant, pattern))
		if err == nil {
			_, err = s.Compile()
		}
		return err
	}
	if err := compile(""); err != nil {
		t.Errorf("without a tenant: %v", err)
	}
	if err := compile(`"tenant":"acme",`); err == nil || !strings.Contains(err.Error(), "half a second to compile") {
		t.Errorf("with a tenant: got %v, want a refusal", err)
	}
}
