package expr

import "strings"

// Kinds is a set of kinds.
type Kinds uint16

const (
	numbers Kinds = 1<<Integer | 1<<Number
	// WordyText stands for the Strings that cannot be read as numbers.
	WordyText Kinds = 1 << (failed + 1)

	anyKind = 1<<String | numbers | 1<<Boolean | 1<<Composite | 1<<JSONNull
)

// Has reports whether k is in the set.
func (s Kinds) Has(k Kind) bool { return s&(1<<k) != 0 }

func (s Kinds) String() string {
	var names []string
	for _, k := range []Kind{String, Number, Boolean, JSONNull} {
		if s.Has(k) {
			names = append(names, k.String())
		}
	}
	return strings.Join(names, " or ")
}

// Expects returns the kinds that a test of a pattern or of CEL is meant for. These languages cast nothing.
func (n *Node) Expects() Kinds {
	switch {
	case n.Op == In:
		var kinds Kinds
		for i := range n.Args {
			kinds |= n.Args[i].Expects()
		}
		return kinds
	case n.Op == Exists && n.Negated:
		return 0
	case n.Op == Exists || n.Op == Foreign:
		return anyKind
	case n.Op == Read:
		return 1 << Boolean
	case n.Op == Between || n.IsNumber():
		return numbers
	case n.Op >= Equal || n.Op == Literal:
		return 1 << n.Kind
	}
	return 1 << String
}

// Rejects returns the kinds of subject that may be a Problem for a test against constants. An index that would not
// try the test on such a value tries a sample, so that the problem shows.
func (n *Node) Rejects() Kinds {
	switch {
	case n.Op == Exists || n.Lang == Pattern && n.Negated:
		return 0
	case n.Lang.IsTyped():
		return anyKind &^ n.Expects() &^ (1 << JSONNull)
	case n.Op == Between || n.Op > NotEqual || n.Op >= Equal && n.IsNumber():
		return 1<<Composite | 1<<Boolean | WordyText
	case n.Op == Read || n.Kind == Boolean:
		return 1<<Composite | WordyText
	case n.Lang == SQL92 && n.Op <= Contains:
		return 1<<Composite | 1<<Boolean | numbers
	}
	return 1 << Composite
}

// Among returns those of the kinds that v is of.
func (v Value) Among(kinds Kinds) Kinds {
	own := Kinds(1) << v.Kind
	if v.Kind == String && kinds&WordyText != 0 {
		if _, isNumber := v.AsNumber(); !isNumber {
			own |= WordyText
		}
	}
	return own & kinds
}
