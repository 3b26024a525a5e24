package eventtype

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/message"
)

// A failure is one keyword that one value does not meet.
type failure struct {
	path []string
	// rule tells apart the failures of one value, so that the same one is reported every time.
	rule string
	// cause is put into words only if the failure is reported. Without one, text has the words.
	cause jsonschema.ErrorKind
	text  string
}

// A summary is all that is kept of a tree of errors. As an ErrorKind it takes that tree's place in the next one up.
type summary struct {
	// failure is the one to report.
	failure *failure
	// wrongType and wrongConstant are the outermost failures of type, and of const or enum. They tell which
	// alternatives of anyOf and oneOf were meant for other values altogether.
	wrongType, wrongConstant *failure
	// unevaluated marks a failure that may only follow from another: a subschema that fails accepts no member.
	unevaluated bool
}

func (summary) KeywordPath() []string { return nil }

func (s summary) LocalizedString(*message.Printer) string { return s.failure.reason() }

func (s summary) violation() *Violation { return violationAt(s.failure.path, s.failure.reason()) }

// as returns what the summary of a subschema means to the schema that has it.
func (s summary) as(r role) summary {
	s.unevaluated = r == toUnevaluated
	if r == toManyChildren || r == toUnevaluated {
		// Which of the others were tried is left to chance, so only the one to report may count.
		s.wrongType, s.wrongConstant = nil, nil
	}
	return s
}

// summarize picks the failure to report: the first by the order of elements and the names of members, and on that way the
// deepest.
func summarize(tree *jsonschema.ValidationError) summary {
	f := &failure{path: tree.InstanceLocation, rule: tree.SchemaURL, cause: tree.ErrorKind}
	atMember := func(name, text string) summary {
		return summary{failure: &failure{path: append(slices.Clip(f.path), name), rule: f.rule + text, text: text}}
	}
	switch cause := tree.ErrorKind.(type) {
	case summary:
		return cause
	case *kind.Schema, *kind.Group, *kind.AllOf, *kind.Reference:
		return summarizeAll(tree.Causes)
	case *kind.AnyOf, *kind.OneOf:
		if len(tree.Causes) > 0 {
			return summarizeAlternatives(f, tree.Causes)
		}
	case *kind.Type, *kind.FalseSchema:
		return summary{failure: f, wrongType: f}
	case *kind.Const, *kind.Enum:
		return summary{failure: f, wrongConstant: f}
	case *kind.Required:
		return atMember(slices.MinFunc(cause.Missing, compareSteps), "is required")
	case *kind.Dependency:
		return atMember(slices.MinFunc(cause.Missing, compareSteps), requiredWith(cause.Prop))
	case *kind.DependentRequired:
		return atMember(slices.MinFunc(cause.Missing, compareSteps), requiredWith(cause.Prop))
	case *kind.AdditionalProperties:
		return atMember(slices.MinFunc(cause.Properties, compareSteps), notAllowed)
	case *kind.PropertyNames:
		return atMember(cause.Property, "has a name that "+summarizeAll(tree.Causes).failure.reason())
	}
	return summary{failure: f}
}

func requiredWith(name string) string { return "is required where there is " + quote(name) }

// summarizeAll is for errors of which each is enough to fail.
func summarizeAll(trees []*jsonschema.ValidationError) summary {
	all := summarize(trees[0])
	for _, tree := range trees[1:] {
		s := summarize(tree)
		if all.unevaluated && !s.unevaluated || all.unevaluated == s.unevaluated && compareFailures(s.failure, all.failure) < 0 {
			all.failure, all.unevaluated = s.failure, s.unevaluated
		}
		all.wrongType, all.wrongConstant = outermost(all.wrongType, s.wrongType), outermost(all.wrongConstant, s.wrongConstant)
	}
	return all
}

// summarizeAlternatives reports on the alternative that the value was meant to fit, if that is plain. whole is the
// failure of them all.
func summarizeAlternatives(whole *failure, trees []*jsonschema.ValidationError) summary {
	depth := len(whole.path)
	var wrongTypes, wrongConstants []*failure
	var meant []summary
	for _, tree := range trees {
		switch s := summarize(tree); {
		case s.wrongType != nil && len(s.wrongType.path) == depth:
			wrongTypes = append(wrongTypes, s.wrongType)
		// A member with a constant is how the alternatives of a tagged union are told apart.
		case s.wrongConstant != nil && len(s.wrongConstant.path) <= depth+1:
			wrongConstants = append(wrongConstants, s.wrongConstant)
		default:
			meant = append(meant, s)
		}
	}
	slices.SortStableFunc(meant, func(a, b summary) int { return len(b.failure.path) - len(a.failure.path) })
	switch {
	case len(meant) == 1 || len(meant) > 1 && len(meant[0].failure.path) > len(meant[1].failure.path):
		return summary{failure: meant[0].failure}
	case len(meant) == 0 && len(wrongConstants) == 0:
		f := mergeTypes(wrongTypes)
		return summary{failure: f, wrongType: f}
	case len(meant) == 0 && !slices.ContainsFunc(wrongConstants, func(f *failure) bool { return !slices.Equal(f.path, wrongConstants[0].path) }):
		f := mergeConstants(wrongConstants)
		return summary{failure: f, wrongConstant: f}
	}
	whole.cause, whole.text = nil, fmt.Sprintf("fits none of the %d alternatives that the schema gives", len(trees))
	return summary{failure: whole}
}

// mergeTypes makes one failure of several on the same value, which lists the types that any of them wants.
func mergeTypes(failures []*failure) *failure {
	merged, wanted := *failures[0], &kind.Type{}
	for _, f := range failures {
		if cause, ok := f.cause.(*kind.Type); ok {
			wanted.Got, wanted.Want, merged.cause = cause.Got, append(wanted.Want, cause.Want...), wanted
		}
	}
	slices.Sort(wanted.Want)
	wanted.Want = slices.Compact(wanted.Want)
	return &merged
}

// mergeConstants is mergeTypes for const and enum. It keeps one value more than a reason lists.
func mergeConstants(failures []*failure) *failure {
	merged, wanted := *failures[0], &kind.Enum{}
	for _, f := range failures {
		values := wantedValues(f.cause)
		wanted.Want = append(wanted.Want, values[:min(len(values), maxListed+1-len(wanted.Want))]...)
	}
	merged.cause = wanted
	return &merged
}

func wantedValues(cause jsonschema.ErrorKind) []any {
	if constant, ok := cause.(*kind.Const); ok {
		return []any{constant.Want}
	}
	return cause.(*kind.Enum).Want
}

// outermost takes nil for none.
func outermost(a, b *failure) *failure {
	if a == nil || b != nil && cmp.Or(len(b.path)-len(a.path), compareFailures(b, a)) < 0 {
		return b
	}
	return a
}

func compareFailures(a, b *failure) int {
	shared := min(len(a.path), len(b.path))
	return cmp.Or(slices.CompareFunc(a.path[:shared], b.path[:shared], compareSteps), len(b.path)-len(a.path), strings.Compare(a.rule, b.rule))
}

// compareSteps orders indexes by their value, and before names.
func compareSteps(a, b string) int {
	return cmp.Or(cmp.Compare(indexLength(a), indexLength(b)), strings.Compare(a, b))
}

// indexLength returns more for a name than for any index.
func indexLength(step string) int {
	const longerThanAnyIndex = 10
	if len(step) >= longerThanAnyIndex || strings.Trim(step, "0123456789") != "" {
		return longerThanAnyIndex
	}
	return len(step)
}
