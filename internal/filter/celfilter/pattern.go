package celfilter

import (
	"fmt"
	"regexp/syntax"
	"strings"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/filter/regex"
)

const (
	// maxPatternWork bounds the compiling of the constant patterns of an expression together.
	maxPatternWork = regex.MaxWork
	// workPerTerm makes the largest patterns of one expression nearly all the terms that a subscription may have.
	workPerTerm = 4096
	// workPerPatternByte turns the work of compiling into an estimate of the memory that the result takes.
	workPerPatternByte = 8
)

// A pattern is a regular expression as the function matches uses it.
type pattern regex.Pattern

func compilePattern(source string, afford func(work int) bool) (*pattern, *syntax.Regexp, error) {
	p, tree, err := regex.Compile(source, afford)
	return (*pattern)(p), tree, err
}

// anchoredPrefix returns a text with which everything starts that a pattern matches.
func anchoredPrefix(tree *syntax.Regexp) string {
	if tree.Op != syntax.OpConcat || len(tree.Sub) < 2 || tree.Sub[0].Op != syntax.OpBeginText {
		return ""
	}
	first := tree.Sub[1]
	if first.Op != syntax.OpLiteral || first.Flags&syntax.FoldCase != 0 {
		return ""
	}
	// The replacement character also matches any byte that is not UTF-8.
	prefix, _, _ := strings.Cut(string(first.Rune), string(utf8.RuneError))
	return prefix
}

// matches is the function of that name, for a pattern that is no constant.
func (r *run) matches(args []ref.Val) ref.Val {
	source, isString := args[1].(types.String)
	if !isString {
		return nil
	}
	p := r.patterns[string(source)]
	if p == nil {
		var err error
		p, _, err = compilePattern(string(source), func(work int) bool {
			r.spend(work)
			r.keep(work / workPerPatternByte)
			return true
		})
		if err != nil {
			return fail(expr.BadCall, fmt.Sprintf("the regular expression %q %v", expr.Shorten(string(source)), err))
		}
		if r.patterns == nil {
			r.patterns = map[string]*pattern{}
		}
		r.patterns[string(source)] = p
	}
	return p.search(r, args)
}

// search is the function matches with p for its second argument.
func (p *pattern) search(r *run, args []ref.Val) ref.Val {
	text, isString := args[0].(types.String)
	if !isString {
		return nil
	}
	return types.Bool((*regex.Pattern)(p).Match(string(text), searchMeter{r}))
}

// A searchMeter counts a search as work of its run.
type searchMeter struct{ run *run }

func (m searchMeter) Spend(work int) { m.run.spend(work) }
