package expr

import "strings"

// Kinds is a set of kinds.
type Kinds uint16

const (
	numbers Kinds = 1<<Integer | 1<<Number
	// These stand for the Strings that cannot be read as a Number, as an Integer and as a Boolean.
	noNumberText  Kinds = 1 << (failed + 1)
	noIntegerText Kinds = 1 << (failed + 2)
	noBooleanText Kinds = 1 << (failed + 3)
	uncastText          = noNumberText | noIntegerText | noBooleanText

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
	case n.Op == In && n.Negated:
		return anyKind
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
	case n.Op == Exists:
		return 0
	case n.Lang.IsTyped():
		return anyKind &^ n.Expects() &^ (1 << JSONNull)
	case n.Op == Between || n.Op > NotEqual || n.Op >= Equal && n.IsNumber():
		if n.Lang == CESQL && n.Find(readsAttribute) != nil && n.Find(holdsFraction) == nil {
			return 1<<Composite | 1<<Boolean | noIntegerText
		}
		return 1<<Composite | 1<<Boolean | noNumberText
	case n.Op == Read || n.Kind == Boolean:
		return 1<<Composite | noBooleanText
	case n.Lang == SQL92 && n.Op <= Contains:
		return 1<<Composite | 1<<Boolean | numbers
	case n.Lang == SQL92 && n.Op == Equal && n.Find(holdsWords) == nil:
		return 1<<Composite | noNumberText
	case n.Lang == SQL92 && n.Op == Equal:
		return 1<<Composite | numbers
	case n.Lang == CESQL && n.Op >= In:
		return 1<<Composite | n.rejectsByCast()
	}
	return 1 << Composite
}

func readsAttribute(n *Node) bool {
	_, isAttribute := n.Path.Attribute()
	return isAttribute
}

func holdsFraction(n *Node) bool { return n.Kind == Number }

func holdsWords(n *Node) bool { return n.Kind == String && n.Value().Among(noNumberText) != 0 }

// rejectsByCast returns the kinds that a constant of an equality or a set cannot be cast to, or compared with.
func (n *Node) rejectsByCast() (kinds Kinds) {
	uncast := n.Value().Among(uncastText)
	if uncast&noIntegerText != 0 {
		kinds |= 1 << Integer
	}
	if uncast&noNumberText != 0 {
		kinds |= 1 << Number
	}
	if uncast&noBooleanText != 0 {
		kinds |= 1 << Boolean
	}
	if n.Kind == Number {
		kinds |= noNumberText
	}
	for i := range n.Args {
		kinds |= n.Args[i].rejectsByCast()
	}
	return kinds
}

// Among returns those of the kinds that v is of. It does not read a long String, and takes it to pass no cast.
func (v Value) Among(kinds Kinds) Kinds {
	const longestRead = 64
	own := Kinds(1) << v.Kind
	if v.Kind != String || kinds&uncastText == 0 {
		return own & kinds
	}
	if own |= uncastText; len(v.Text) > longestRead {
		return own & kinds
	}
	if _, ok := v.AsNumber(); ok {
		own &^= noNumberText
	}
	if _, ok := v.asInteger(); ok {
		own &^= noIntegerText
	}
	if _, ok := v.AsBoolean(); ok {
		own &^= noBooleanText
	}
	return own & kinds
}
