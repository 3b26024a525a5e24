package filterlint

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/expr"
)

// names finds the words of SQL expressions that are not read as they look: a key with a hyphen, which is a
// subtraction, and a number with letters in it, which is an extension.
func (l *linter) names(nodes []expr.Node) {
	for i := range nodes {
		switch n := &nodes[i]; {
		case n.Lang.IsTyped():
		case n.Op == expr.Selector:
			l.hyphens(&n.Args[0], n.Text, false)
			l.nearNumbers(&n.Args[0], n.Text)
		default:
			l.names(n.Args)
		}
	}
}

// hyphens looks at n and below. With notNumeric, n is part of a subtraction that is used as no number can be.
func (l *linter) hyphens(n *expr.Node, source string, notNumeric bool) {
	switch {
	case l.full():
		return
	case n.Op == expr.Read || n.Op == expr.Exists && n.Lang == expr.CESQL:
		l.hyphenAfter(n, source, notNumeric)
	case n.Op == expr.Subtract:
		// EXISTS, LIKE and IN bind tighter, so they take one end of the key and leave a Boolean to subtract.
		notNumeric = notNumeric || isBareCondition(&n.Args[0]) || isBareCondition(&n.Args[1])
	case (n.Op == expr.Equal || n.Op == expr.NotEqual) && !n.HasPath():
		notNumeric = isText(&n.Args[0]) || isText(&n.Args[1])
	case n.Op != expr.Not:
		notNumeric = false
	}
	for i := range n.Args {
		l.hyphens(&n.Args[i], source, notNumeric)
	}
}

func isBareCondition(n *expr.Node) bool { return n.IsCondition() && !n.Parens }

func isText(n *expr.Node) bool {
	_, isNumber := n.Value().AsNumber()
	return n.Op == expr.Literal && !isNumber
}

var (
	restOfKey = regexp.MustCompile(`^(-[\pL\pN\pM_]+)+`)
	// subtrahend is what may well be subtracted without spaces: a number, a data path or a call.
	subtrahend = regexp.MustCompile(`^-([0-9.]+([eE][+-]?[0-9]+)?\b|(?i:data)[.\[]|\w+\s*\()`)
)

// hyphenAfter reports the path that n ends with if a hyphen and more of a name follow it.
func (l *linter) hyphenAfter(n *expr.Node, source string, notNumeric bool) {
	start, after := int(n.Start), source[n.End:]
	if n.Op == expr.Exists {
		start = int(n.End) - len(strings.TrimSpace(source[start+len("EXISTS"):n.End]))
	}
	written := source[start:n.End]
	isRest := start >= 2 && source[start-1] == '-' && (eventpath.IsNameByte(source[start-2]) || source[start-2] >= utf8.RuneSelf)
	if isRest || !strings.HasPrefix(after, "-") || strings.HasSuffix(written, "]") {
		return
	}
	switch rest, dot := restOfKey.FindString(after), strings.LastIndexByte(written, '.'); {
	case rest == "":
	case dot >= 0 && (notNumeric || !subtrahend.MatchString(after)):
		l.reportAt(n, start, "%s is a subtraction; to read the key, write %s, and to subtract, put spaces around the -",
			expr.Shorten(written+rest), expr.Shorten(written[:dot]+"['"+written[dot+1:]+rest+"']"))
	case notNumeric:
		l.reportAt(n, start, "%s is a subtraction; the name of an attribute holds only letters and digits, and a key of the data is written %s",
			expr.Shorten(written+rest), expr.Shorten("data['"+written+rest+"']"))
	}
}

// nearNumbers reports the names that start with a digit where a number is likelier: in arithmetic, or in a test
// against something else from the event. An extension such as 2fa is tested against constants.
func (l *linter) nearNumbers(n *expr.Node, source string) {
	variables := 0
	if n.HasPath() {
		variables++
	}
	for i := range n.Args {
		if n.Args[i].Op != expr.Literal {
			variables++
		}
	}
	wantsNumber := n.IsPredicate() && variables > 1 || expr.Negate <= n.Op && n.Op <= expr.Remainder
	if wantsNumber {
		l.nearNumber(n, source)
	}
	for i := 0; i < len(n.Args) && !l.full(); i++ {
		if operand := &n.Args[i]; operand.Op != expr.Read {
			l.nearNumbers(operand, source)
		} else if wantsNumber {
			l.nearNumber(operand, source)
		}
	}
}

func (l *linter) nearNumber(n *expr.Node, source string) {
	name, isAttribute := n.Path.Attribute()
	if !isAttribute || name[0] > '9' {
		return
	}
	// Only parentheses and space can come before the subject of a test.
	start := int(n.Start) + strings.IndexByte(source[n.Start:], name[0])
	l.reportAt(n, start, "%s is not a number, so this reads an extension of that name; write a number in decimal and without a unit, or put text in quotes",
		expr.Shorten(source[start:start+len(name)]))
}
