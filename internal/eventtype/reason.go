package eventtype

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/eventbus/eventbus/internal/filter/decimal"
)

const (
	notAllowed = "is not allowed; leave it out"
	// maxListed is how many values of an enum a reason lists, and maxQuoted how many characters of a text it quotes.
	maxListed, maxQuoted = 8, 60
)

var typeNames = map[string]string{
	"null": "null", "boolean": "a Boolean", "number": "a number", "integer": "a whole number", "string": "a string",
	"array": "an array", "object": "an object",
}

// reason puts a failure into words. The library's own quote the data, which may be large, or not for every reader.
func (f *failure) reason() string {
	switch cause := f.cause.(type) {
	case nil:
		return f.text
	case *kind.FalseSchema:
		return notAllowed
	case *kind.Type:
		wanted := make([]string, len(cause.Want))
		for i, name := range cause.Want {
			wanted[i] = typeNames[name]
		}
		if cause.Got == "number" && strings.Contains(strings.Join(cause.Want, " "), "integer") {
			return "must be " + strings.Join(wanted, " or ") + ", but has a fraction"
		}
		return "must be " + strings.Join(wanted, " or ") + ", but is " + typeNames[cause.Got]
	case *kind.Const, *kind.Enum:
		return mustBeAmong(wantedValues(cause))
	case *kind.Minimum:
		return "must be at least " + fractionText(cause.Want)
	case *kind.Maximum:
		return "must be at most " + fractionText(cause.Want)
	case *kind.ExclusiveMinimum:
		return "must be more than " + fractionText(cause.Want)
	case *kind.ExclusiveMaximum:
		return "must be less than " + fractionText(cause.Want)
	case *kind.MultipleOf:
		return "must be a multiple of " + fractionText(cause.Want)
	case *kind.MinLength:
		return mustHave("at least", cause.Want, "character", cause.Got)
	case *kind.MaxLength:
		return mustHave("at most", cause.Want, "character", cause.Got)
	case *kind.MinItems:
		return mustHave("at least", cause.Want, "element", cause.Got)
	case *kind.MaxItems:
		return mustHave("at most", cause.Want, "element", cause.Got)
	case *kind.MinProperties:
		return mustHave("at least", cause.Want, "member", cause.Got)
	case *kind.MaxProperties:
		return mustHave("at most", cause.Want, "member", cause.Got)
	case *kind.Contains:
		return mustHave("at least", 1, "matching element", 0)
	case *kind.MinContains:
		return mustHave("at least", cause.Want, "matching element", len(cause.Got))
	case *kind.MaxContains:
		return mustHave("at most", cause.Want, "matching element", len(cause.Got))
	case *kind.AdditionalItems:
		return "has " + counted(cause.Count, "element") + " more than the schema lists"
	case *kind.Pattern:
		return "must match the pattern " + quote(cause.Want)
	case *kind.Not:
		return "fits what the schema excludes with not"
	case *kind.OneOf:
		return fmt.Sprintf("fits both alternatives %d and %d of oneOf, and must fit only one", cause.Subschemas[0], cause.Subschemas[1])

	// The rest come only from the check of a schema against its metaschema.
	case *kind.UniqueItems:
		return fmt.Sprintf("has the same value as elements %d and %d; keep one", cause.Duplicates[0], cause.Duplicates[1])
	case *kind.Format:
		if cause.Want == "regex" {
			return cause.Err.Error()
		}
		return "must have the format " + cause.Want
	}
	return "does not meet " + strings.Join(f.cause.KeywordPath(), "/")
}

func mustHave(bound string, want int, noun string, got int) string {
	return fmt.Sprintf("must have %s %s, but has %d", bound, counted(want, noun), got)
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(n) + " " + noun
}

func mustBeAmong(values []any) string {
	texts := make([]string, 0, maxListed+1)
	for _, value := range values[:min(len(values), maxListed)] {
		switch value := value.(type) {
		case nil:
			texts = append(texts, "null")
		case string:
			texts = append(texts, quote(value))
		case map[string]any:
			texts = append(texts, "the object that the schema gives")
		case []any:
			texts = append(texts, "the array that the schema gives")
		default:
			texts = append(texts, fmt.Sprintf("%.*s", maxQuoted, fmt.Sprint(value)))
		}
	}
	switch {
	case len(values) == 0:
		return notAllowed
	case len(values) == 1:
		return "must be " + texts[0]
	case len(values) > maxListed:
		texts = append(texts, "…")
	}
	return "must be one of " + strings.Join(texts, ", ")
}

func quote(text string) string {
	if start := fmt.Sprintf("%.*s", maxQuoted, text); start != text {
		text = start + "…"
	}
	return strconv.Quote(text)
}

// fractionText writes a number of the schema, which was a decimal there.
func fractionText(r *big.Rat) string {
	places, _ := r.FloatPrec()
	n, _ := decimal.Parse(r.FloatString(places))
	return n.String()
}
