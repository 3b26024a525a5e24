package celfilter

import (
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/eventbus/eventbus/internal/filter/expr"
)

const (
	// maxPatternLength is in bytes. With maxPatternSize, which counts parts once repeats are written out, it bounds the
	// time for each character of a text.
	maxPatternLength, maxPatternSize = 4096, 2000
	// maxPatternWork bounds the compiling of one pattern, and of the constant ones of an expression together.
	maxPatternWork = 32 << 20

	// What compiling counts: for each byte, each part, each class such as \pL, and each range beyond ASCII whose case
	// may be ignored, all of whose characters the parser visits.
	patternByteWork, patternPartWork, classWork, foldedRangeWork = 300, 1000, 100_000, 8 << 20
	// workPerPatternByte turns the work of compiling into an estimate of the memory that the result takes.
	workPerPatternByte = 8

	// partWork is for one part of a pattern on one character.
	partWork = 3
	// maxUnbrokenSearch is the most work that a search may take without a look at the meter.
	maxUnbrokenSearch = 20_000
)

var errPatternTooCostly = fmt.Errorf("takes more than the limit of about %d ms to compile; use fewer repeats and Unicode classes", maxPatternWork>>20)

// A pattern is a regular expression whose searches are counted.
type pattern struct {
	*regexp.Regexp
	characterWork int
}

// compilePattern calls afford before each step, and gives up if that says no. It also returns the parsed form.
func compilePattern(source string, afford func(work int) bool) (*pattern, *syntax.Regexp, error) {
	if len(source) > maxPatternLength {
		return nil, nil, fmt.Errorf("has %d bytes and the limit is %d", len(source), maxPatternLength)
	}
	if work := parseWork(source); work > maxPatternWork || !afford(work) {
		return nil, nil, errPatternTooCostly
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, nil, fmt.Errorf("is not RE2, which has no look-around and no backreferences: %.200w", err)
	}
	size, ranges := patternSize(tree)
	if size > maxPatternSize {
		return nil, nil, fmt.Errorf("has more than %d parts once its repeats are written out; shorten it", maxPatternSize)
	}
	if work := patternPartWork*size + patternByteWork*ranges; work > maxPatternWork || !afford(work) {
		return nil, nil, errPatternTooCostly
	}
	compiled, err := regexp.Compile(source)
	return &pattern{compiled, partWork * (size + 4)}, tree, err
}

func parseWork(source string) int {
	work := patternByteWork*len(source) + classWork*(strings.Count(source, `\p`)+strings.Count(source, `\P`))
	if !strings.Contains(source, "(?") {
		return work
	}
	for end := range strings.SplitSeq(source[strings.IndexByte(source, '-')+1:], "-") {
		if r, _ := utf8.DecodeRuneInString(end); strings.HasPrefix(end, `\x{`) {
			work += foldedRangeWork
		} else if end != "" {
			work += min(int(r)*patternByteWork/4, foldedRangeWork)
		}
	}
	return work
}

// patternSize returns how many parts a pattern has, and how many ranges its classes have, with repeats written out.
func patternSize(tree *syntax.Regexp) (size, ranges int) {
	if size = 1; tree.Op == syntax.OpLiteral {
		return len(tree.Rune), 0
	}
	ranges = len(tree.Rune) / 2
	for _, part := range tree.Sub {
		partSize, partRanges := patternSize(part)
		size, ranges = size+partSize, ranges+partRanges
	}
	if tree.Op == syntax.OpRepeat {
		times := max(tree.Min, tree.Max, 1)
		return 1 + (size-1)*times, ranges * times
	}
	return size, ranges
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
	if work := p.characterWork * (len(text) + 1); work <= maxUnbrokenSearch {
		r.spend(work)
		return types.Bool(p.MatchString(string(text)))
	}
	return types.Bool(p.MatchReader(&countedText{string(text), r, nodeWork + p.characterWork}))
}

// countedText counts each character as a search takes it, so that a long search can wait for a turn or be ended.
type countedText struct {
	rest string
	run  *run
	work int
}

func (t *countedText) ReadRune() (r rune, size int, err error) {
	if t.rest == "" {
		return 0, 0, io.EOF
	}
	t.run.spend(t.work)
	r, size = utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return r, size, nil
}
