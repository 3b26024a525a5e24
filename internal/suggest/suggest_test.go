package suggest

import (
	"strings"
	"testing"
)

func TestNearest(t *testing.T) {
	known := []string{"exact", "prefix", "suffix", "not", "all", "any", "sql", "sql92", "tag", "protocolsettings", "transformer", "upper_case"}
	for word, want := range map[string]string{
		"exactt": "exact", "EXACT": "exact", "prefx": "prefix", "sufix": "suffix", "slq": "sql",
		"sql-92": "sql92", "tags": "tag", "protocol_settings": "protocolsettings", "transform": "transformer",
		"upperCase": "upper_case", "upper": "upper_case",
		"": "", "_": "", "x": "", "regex": "", "banana": "", strings.Repeat("exact", 100): "",
	} {
		if got, ok := Nearest(word, known); got != want || ok != (want != "") {
			t.Errorf("Nearest(%q) = %q, %v; want %q", word, got, ok, want)
		}
	}
}
