package fold

import (
	"testing"
	"unicode"
)

func TestEveryFormOfACharacterHasOneKey(t *testing.T) {
	key := func(r rune) string { return string(AppendKey(nil, string(r))) }
	for r := range rune(unicode.MaxRune + 1) {
		for _, form := range []rune{unicode.ToLower(r), unicode.ToUpper(r), unicode.SimpleFold(r)} {
			if form != r && key(form) != key(r) {
				t.Fatalf("%U has the key %q, and its form %U has %q", r, key(r), form, key(form))
			}
		}
	}
	if key('a') == key('b') || key('é') == key('e') {
		t.Error("different letters share a key")
	}
}

func TestEndsOfDifferentWidths(t *testing.T) {
	const kelvin = "\u212a"
	for _, c := range []struct {
		text, part     string
		prefix, suffix bool
	}{
		{kelvin + "ÉY", "ké", true, false},
		{"mak", "A" + kelvin, false, true},
		{"ΟΔΟΣ", "οδος", true, true},
		{"ab", "abc", false, false},
		{"", "", true, true},
	} {
		if HasPrefix(c.text, c.part) != c.prefix || HasSuffix(c.text, c.part) != c.suffix {
			t.Errorf("%q and %q: prefix %v, suffix %v", c.text, c.part, HasPrefix(c.text, c.part), HasSuffix(c.text, c.part))
		}
	}
}
