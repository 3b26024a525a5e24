package resource

import (
	"strings"
	"testing"
)

// FuzzLabelSelector holds the search in a LabelSet against a lookup in the map that it was made from.
func FuzzLabelSelector(f *testing.F) {
	for _, term := range []string{"team", "team=", "team=a", "team=ab", "eam=ab", "tea", "empty=", "x=team=ab", "ab", "", "=", "team=ab\nx", "team!=ab"} {
		f.Add(term, "x", "team=ab")
	}
	f.Fuzz(func(t *testing.T, term, key, value string) {
		labels := map[string]string{"team": "ab", "empty": ""}
		if CheckLabel(key, value) == nil {
			labels[key] = value
		}
		selector, err := ParseLabelSelector([]string{term, "empty"})
		wantedKey, wantedValue, hasValue := strings.Cut(term, "=")
		stored, has := labels[wantedKey]
		want := has && (!hasValue || stored == wantedValue)
		if got := err == nil && selector.Selects(NewLabelSet(labels)); got != want {
			t.Errorf("%q on %q gave %v, %v", term, labels, got, err)
		}
		if err == nil && selector.Selects("") {
			t.Errorf("%q selects a subscription without labels", term)
		}
	})
}
