package importer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/filter/sqlscan"
)

var cesql = sqlscan.Language{Lang: expr.CESQL, Keywords: []string{"AND", "OR", "XOR", "NOT", "LIKE", "IN", "EXISTS", "TRUE", "FALSE"}}

var requiredAttributes = []string{"id", "source", "specversion", "type"}

// sdkSQL converts CloudEvents SQL as the Go SDK reads it, which both Knative and Vanus use.
func (d *draft) sdkSQL(n node) filter {
	if !d.checkFilter(n, filter{SQL: n.text()}) {
		return filter{}
	}
	return filter{SQL: groupFromTheRight(n.text())}
}

// withoutShortCuts makes an expression that compiles fail if an attribute that it reads is missing, even in a term
// that AND or OR would not reach.
func withoutShortCuts(source string) string {
	var optional []string
	depth, afterExists, mightSkip := 0, false, false
	var s sqlscan.Scanner
	for s.Init(&cesql, source); s.Kind != sqlscan.End; s.Next() {
		switch name := strings.ToLower(s.Text); {
		case s.Is("("):
			depth++
		case s.Is(")"):
			depth--
		case s.Is("OR"), s.Is("AND") && depth > 0: // An outermost AND is true only once both sides have been read.
			mightSkip = true
		case s.Kind == sqlscan.Word && !afterExists && !strings.HasPrefix(s.Peek(), "(") && !slices.Contains(requiredAttributes, name):
			optional = append(optional, name)
		}
		afterExists = s.Is("EXISTS")
	}
	if !mightSkip || optional == nil {
		return source
	}
	slices.Sort(optional)
	return "EXISTS " + strings.Join(slices.Compact(optional), " AND EXISTS ") + " AND (" + source + ")"
}

// groupFromTheRight adds the parentheses that make a AND b OR c mean a AND (b OR c), as it does in the SDK. A run of
// one operator means the same from either side, so they are needed only where the operator changes.
func groupFromTheRight(source string) string {
	type insertion struct {
		offset int
		text   string
	}
	// A chain is operands with AND, OR or XOR between them, within one pair of parentheses or one argument.
	type chain struct {
		// operator is the last in the chain, and operandStart the offset of the operand after it.
		operator     string
		operandStart int
		opened       int
	}
	var insertions []insertion
	chains := []chain{{}}
	previousEnd := 0
	var s sqlscan.Scanner
	for s.Init(&cesql, source); ; s.Next() {
		c := &chains[len(chains)-1]
		switch {
		case s.Is("AND") || s.Is("OR") || s.Is("XOR"):
			if c.operator != "" && c.operator != s.Text {
				insertions = append(insertions, insertion{c.operandStart, "("})
				c.opened++
			}
			c.operator, c.operandStart = s.Text, len(source)-len(s.Peek())
		case s.Is("("):
			chains = append(chains, chain{})
		case s.Is(")") || s.Is(",") || s.Kind == sqlscan.End:
			insertions = append(insertions, insertion{previousEnd, strings.Repeat(")", c.opened)})
			*c = chain{}
		}
		if s.Kind == sqlscan.End {
			break
		}
		if s.Is(")") {
			chains = chains[:len(chains)-1]
		}
		previousEnd = s.End
	}

	slices.SortStableFunc(insertions, func(a, b insertion) int { return cmp.Compare(a.offset, b.offset) })
	var text strings.Builder
	done := 0
	for _, i := range insertions {
		text.WriteString(source[done:i.offset] + i.text)
		done = i.offset
	}
	return text.String() + source[done:]
}
