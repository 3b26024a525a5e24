package filterindex

import (
	"net/netip"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/filter/fold"
	"github.com/eventbus/eventbus/internal/filter/like"
)

// A test is a way to look a value up.
type test uint8

const (
	equalText test = iota
	prefix
	suffix
	substring
	// folded, added to one of the four above, makes it a test of the text without its case.
	folded
)

const (
	inBlock4    test = 2*folded + iota // an IPv4 address, by as many of its bits as the key has
	inBlock6                           // the same for IPv6
	equalNumber                        // the value, read as a number however it is written
	equalTruth                         // the value, cast to a Boolean
	inSpan                             // the value, read as a number
	present                            // any value, null too
	tests                              // how many there are
)

// is reports whether t is that test of text, with or without case.
func (t test) is(ofText test) bool { return t == ofText || t == ofText+folded }

// isOfPart reports whether t looks at a part of a value, so that a lookup has to know the lengths of the keys.
func (t test) isOfPart() bool { return t <= inBlock6 && !t.is(equalText) }

// maxSubstring, in bytes, bounds what is hashed at each position of a value. A
// longer substring is looked up by its start or its end.
const maxSubstring = 64

// A need is something that must hold for a filter to match. It may hold for
// events that do not match: the filter has the last word.
type need struct {
	// Without a path, the need is that all the needs of some one option hold.
	options [][]need
	path    eventpath.Path
	hash    uint64
	gram    uint64 // of a substring
	span    span
	length  int32 // of the key: bytes of a text, or bits of an address
	fanOut  int32 // of the options
	// rejects has the kinds of value that may be a problem for the filter.
	rejects expr.Kinds
	test    test
	// unlikely marks a need that is there for a cast that nobody means, so that
	// sharing it with other filters does not count against it.
	unlikely bool
}

func (n *need) isChoice() bool { return n.path == eventpath.Path{} }

// choice returns the need that some one of the options hold.
func choice(options [][]need) need {
	n := need{options: options}
	for _, option := range options {
		n.fanOut += int32(widest(option))
	}
	return n
}

// oneOf returns the need that some one of the set hold.
func oneOf(set []need) need {
	if len(set) == 1 {
		return set[0]
	}
	options := make([][]need, len(set))
	for i := range set {
		options[i] = []need{set[i]}
	}
	return choice(options)
}

// width is how many buckets a filter is in if it is filed under n.
func (n *need) width() int { return max(int(n.fanOut), 1) }

func widest(needs []need) int {
	width := 0
	for i := range needs {
		width = max(width, needs[i].width())
	}
	return width
}

func setRejects(needs []need, kinds expr.Kinds) {
	for i := range needs {
		needs[i].rejects = kinds
		for _, option := range needs[i].options {
			setRejects(option, kinds)
		}
	}
}

// A subject is the text at a path, with its case or without.
type subject struct {
	path   eventpath.Path
	folded bool
}

// appendRun appends what the subject needs in order to have a run of text.
func (s subject) appendRun(needs []need, run like.Run) []need {
	var form test
	if s.folded {
		form, run.Text = folded, string(fold.AppendKey(nil, run.Text))
	}
	switch {
	case run.AtStart && run.AtEnd:
		return append(needs, textNeed(s.path, form+equalText, run.Text))
	case run.Text == "":
		return needs
	case run.AtStart:
		return append(needs, textNeed(s.path, form+prefix, run.Text))
	case run.AtEnd:
		return append(needs, textNeed(s.path, form+suffix, run.Text))
	case len(run.Text) > maxSubstring:
		needs = append(needs, textNeed(s.path, form+substring, run.Text[:maxSubstring]))
		run.Text = run.Text[len(run.Text)-maxSubstring:]
	}
	return append(needs, textNeed(s.path, form+substring, run.Text))
}

func textNeed(path eventpath.Path, t test, key string) need {
	n := need{path: path, test: t, length: int32(len(key)), hash: hashText(t, key)}
	if t.is(substring) {
		n.gram = hashGram(leadingWord(key), gramWidth(len(key)))
	}
	return n
}

func truthNeed(path eventpath.Path, b bool) need {
	return need{path: path, test: equalTruth, hash: hashTruth(b)}
}

func presenceNeed(path eventpath.Path) need {
	return need{path: path, test: present, hash: seeds[present]}
}

func blockNeed(path eventpath.Path, block netip.Prefix) need {
	t := blockTest(block.Addr())
	return need{path: path, test: t, length: int32(block.Bits()), hash: hashBlock(t, block.Addr(), block.Bits())}
}

func blockTest(address netip.Addr) test {
	if address.Is4() {
		return inBlock4
	}
	return inBlock6
}

func spanNeed(path eventpath.Path, s span) need {
	if s.low > s.high {
		return need{}
	}
	return need{path: path, test: inSpan, span: s, hash: hashSpan(s)}
}
