package resource

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// These limits leave room for the labels that Kubernetes objects have in practice.
const (
	MaxLabels     = 64
	maxLabelKey   = 253
	maxLabelValue = 255
)

var labelKey = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_./-]*$`)

// CheckLabel refuses a label that no subscription may have.
func CheckLabel(key, value string) error {
	switch {
	case len(key) > maxLabelKey || !labelKey.MatchString(key):
		return fmt.Errorf("a label's key is 1 to %d ASCII letters, digits, hyphens, underscores, dots and slashes, "+
			"and starts with a letter or a digit", maxLabelKey)
	case len(value) > maxLabelValue || !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl):
		return fmt.Errorf("a label's value is text of at most %d bytes, without a line break or another control character", maxLabelValue)
	}
	return nil
}

// A LabelSet is labels in the form in which a replica keeps and searches them: each as key=value between line breaks,
// which no label can hold. That takes a fraction of a map's memory.
type LabelSet string

// NewLabelSet returns the set of valid labels.
func NewLabelSet(labels map[string]string) LabelSet {
	var set strings.Builder
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		set.WriteString("\n" + key + "=" + labels[key])
	}
	return LabelSet(set.String() + "\n")
}

// A LabelSelector chooses subscriptions by their labels. Its zero value chooses all.
type LabelSelector struct {
	// parts are the texts that a LabelSet must contain.
	parts []string
}

// ParseLabelSelector reads terms of the forms KEY=VALUE and KEY, all of which must hold.
func ParseLabelSelector(terms []string) (LabelSelector, error) {
	if len(terms) > MaxLabels {
		return LabelSelector{}, fmt.Errorf("%d labels are asked for, and a subscription has at most %d; give fewer", len(terms), MaxLabels)
	}
	var selector LabelSelector
	for _, term := range terms {
		key, value, hasValue := strings.Cut(term, "=")
		if err := CheckLabel(key, value); err != nil {
			return LabelSelector{}, fmt.Errorf("the label %.80q is neither KEY=VALUE nor KEY: %w", term, err)
		}
		part := "\n" + key + "="
		if hasValue {
			part += value + "\n"
		}
		selector.parts = append(selector.parts, part)
	}
	return selector, nil
}

// SelectsAll reports whether the selector has no terms.
func (s LabelSelector) SelectsAll() bool { return len(s.parts) == 0 }

// Selects reports whether every term holds for the labels.
func (s LabelSelector) Selects(labels LabelSet) bool {
	for _, part := range s.parts {
		if !strings.Contains(string(labels), part) {
			return false
		}
	}
	return true
}
