// Package regex compiles and runs the regular expressions that users write, and counts the work of both in the units
// of a cpu.Meter.
package regex

import (
	"cmp"
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// MaxLength is in bytes. With maxSize, which counts parts once repeats are written out, it bounds the time for each
	// character of a text.
	MaxLength, maxSize = 4096, 2000
	// MaxWork bounds the compiling of one pattern.
	MaxWork = 32 << 20

	// What compiling counts: for each byte, each part, each class such as \pL, and each range of characters in a class.
	patternByteWork, patternPartWork, classWork, rangeWork = 300, 1000, 100_000, 100
	// foldWork is for each character of a range whose case is ignored, all of which the parser visits.
	foldWork = 64

	// partWork is for one part of a pattern on one character, and readWork for handing a search one character.
	partWork, readWork = 4, 25
	// maxUnbrokenSearch is the most work that a search may take without a look at the meter.
	maxUnbrokenSearch = 20_000
)

var errTooCostly = fmt.Errorf("takes more than the limit of about %d ms to compile; use fewer repeats and Unicode classes", MaxWork>>20)

// A Pattern is a regular expression whose searches are counted. It is safe for concurrent use.
type Pattern struct {
	compiled      *regexp.Regexp
	characterWork int
}

// Compile calls afford before each step, and gives up if that says no. It also returns the parsed form. The text of an
// error is a sentence that lacks its subject.
func Compile(source string, afford func(work int) bool) (*Pattern, *syntax.Regexp, error) {
	if len(source) > MaxLength {
		return nil, nil, fmt.Errorf("has %d bytes and the limit is %d", len(source), MaxLength)
	}
	if work := ParseWork(source); work > MaxWork || !afford(work) {
		return nil, nil, errTooCostly
	}
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, nil, fmt.Errorf("is not RE2, which has no look-around and no backreferences: %.200w", err)
	}
	size, ranges := Size(tree)
	if size > maxSize {
		return nil, nil, fmt.Errorf("has more than %d parts once its repeats are written out; shorten it", maxSize)
	}
	if work := patternPartWork*size + rangeWork*ranges; work > MaxWork || !afford(work) {
		return nil, nil, errTooCostly
	}
	compiled, err := regexp.Compile(source)
	return &Pattern{compiled, partWork * (size + 4)}, tree, err
}

// ParseWork returns the most work that parsing a pattern can take. A few bytes can take milliseconds, and the parser
// cannot be interrupted, so this has to be asked first.
func ParseWork(source string) int {
	work := patternByteWork*len(source) + classWork*(strings.Count(source, `\p`)+strings.Count(source, `\P`))
	if !mayIgnoreCase(source) {
		return work
	}
	for _, rest := range strings.Split(source, "-")[1:] {
		last, _ := utf8.DecodeRuneInString(cmp.Or(rest, "-"))
		if strings.HasPrefix(rest, `\x{`) || last > lastWithCase {
			last = lastWithCase
		}
		work += foldWork * int(last)
	}
	return work
}

// lastWithCase is above every character that has another case.
const lastWithCase = 0x1F000

// mayIgnoreCase reports whether a pattern has flags such as (?i) or (?si:.
func mayIgnoreCase(source string) bool {
	return slices.ContainsFunc(strings.Split(source, "(?")[1:], func(flags string) bool {
		return strings.HasPrefix(strings.TrimLeft(flags, "msU"), "i")
	})
}

// Size returns how many parts a pattern has, and how many ranges its classes have, with repeats written out.
func Size(tree *syntax.Regexp) (size, ranges int) {
	if tree.Op == syntax.OpLiteral {
		return len(tree.Rune), 0
	}
	size, ranges = 1, len(tree.Rune)/2
	for _, part := range tree.Sub {
		partSize, partRanges := Size(part)
		size, ranges = size+partSize, ranges+partRanges
	}
	if tree.Op == syntax.OpRepeat {
		times := max(tree.Min, tree.Max, 1)
		return 1 + (size-1)*times, ranges * times
	}
	return size, ranges
}

// String returns the pattern as it was written.
func (p *Pattern) String() string { return p.compiled.String() }

// A Spender is told of work before it is done. It may wait, and ends a search only by panicking.
type Spender interface{ Spend(work int) }

// Match reports whether text has a match anywhere in it.
func (p *Pattern) Match(text string, spender Spender) bool {
	if work := p.characterWork * (len(text) + 1); work <= maxUnbrokenSearch {
		spender.Spend(work)
		return p.compiled.MatchString(text)
	}
	return p.compiled.MatchReader(&countedText{text, spender, readWork + p.characterWork})
}

// countedText counts each character as a search takes it, so that a long search can wait for a turn or be ended.
type countedText struct {
	rest    string
	spender Spender
	work    int
}

func (t *countedText) ReadRune() (r rune, size int, err error) {
	if t.rest == "" {
		return 0, 0, io.EOF
	}
	t.spender.Spend(t.work)
	r, size = utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return r, size, nil
}
