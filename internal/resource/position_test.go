package resource

import "testing"

func TestParsePosition(t *testing.T) {
	if p, err := ParsePosition("42-7"); err != nil || p != At(42, 7) {
		t.Fatalf("got %v, %v", p, err)
	}
	for _, text := range []string{"", "42", "42-", "-1", "1-4096", "1-+1", "1-1-1", "2026-03-01", "99999999999999999999-0"} {
		if p, err := ParsePosition(text); err == nil {
			t.Errorf("%q was read as %v", text, p)
		}
	}
}

func FuzzParsePosition(f *testing.F) {
	f.Add("42-7")
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := ParsePosition(text); err == nil {
			if again, err := ParsePosition(p.String()); err != nil || again != p {
				t.Fatalf("%q came back as %v, %v", text, again, err)
			}
		}
	})
}
