package filterindex

import (
	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/filter/like"
)

// A test is a way to look a value up.
type test uint8

const (
	equalText   test = iota
	equalNumber      // the value, read as a number however it is written
	equalTruth       // the value, cast to a Boolean
	prefix
	suffix
	substring
	tests // how many there are
)

// maxSubstring, in bytes, bounds what is hashed at each position of a value. A
// longer substring is looked up by its start or its end.
const maxSubstring = 64

// maxChoiceDepth bounds choices within choices, each of which is weighed again at
// every level. Only a chain that keeps alternating AND and OR goes deeper.
const maxChoiceDepth = 2 * expr.MaxNesting

// A need is something that must hold for a filter to match. It may hold for
// events that do not match: the filter has the last word.
type need struct {
	// Without a path, the need is that all the needs of some one option hold.
	options [][]need
	path    eventpath.Path
	hash    uint64
	fanOut  int32 // of the options
	test    test
	// unlikely marks a need that is there for a cast that nobody means, so that
	// sharing it with other filters does not count against it.
	unlikely bool
	key      string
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

// width is how many buckets a filter is in if it is filed under n.
func (n *need) width() int { return max(int(n.fanOut), 1) }

func widest(needs []need) int {
	width := 0
	for i := range needs {
		width = max(width, needs[i].width())
	}
	return width
}

// Indexable reports whether an index can look the filter up, or must scan it.
func Indexable(filter []expr.Node) bool { return len(appendAll(nil, filter, 0)) > 0 }

func appendAll(needs []need, nodes []expr.Node, depth int) []need {
	for i := range nodes {
		needs = appendNeeds(needs, &nodes[i], depth)
	}
	return needs
}

// appendNeeds appends what must hold for n to be true.
func appendNeeds(needs []need, n *expr.Node, depth int) []need {
	switch n.Op {
	case expr.And, expr.Members, expr.Selector:
		return appendAll(needs, n.Args, depth)
	case expr.Or, expr.Xor:
		if depth == maxChoiceDepth {
			return needs
		}
		options := make([][]need, len(n.Args))
		for i := range n.Args {
			if options[i] = appendNeeds(nil, &n.Args[i], depth+1); options[i] == nil {
				return needs
			}
		}
		return append(needs, choice(options))
	case expr.Read:
		return append(needs, truthNeed(n.Path, true))
	case expr.Literal:
		if b, _ := n.Value().AsBoolean(); !b {
			return append(needs, need{})
		}
	case expr.Equal:
		if n.HasPath() && len(n.Args) == 0 {
			return append(needs, equalNeed(n.Path, n.Value(), n.Lang))
		}
		if !n.HasPath() && n.Args[1].Op == expr.Read {
			return appendSet(needs, n.Args[1].Path, n.Args[:1], n.Lang)
		}
	}
	if n.Negated || !n.HasPath() {
		return needs
	}
	switch n.Op {
	case expr.In:
		return appendSet(needs, n.Path, n.Args, n.Lang)
	case expr.Like:
		for _, run := range like.AppendRuns(nil, n.Text) {
			needs = appendRun(needs, n.Path, run)
		}
	case expr.Is, expr.StartsWith, expr.EndsWith, expr.Contains:
		if n.Text == "" && n.Op != expr.Is {
			return append(needs, need{}) // only sql92 has these, and they are false
		}
		return appendRun(needs, n.Path, like.Run{
			Text:    n.Text,
			AtStart: n.Op == expr.Is || n.Op == expr.StartsWith,
			AtEnd:   n.Op == expr.Is || n.Op == expr.EndsWith,
		})
	}
	return needs
}

func appendRun(needs []need, path eventpath.Path, run like.Run) []need {
	switch {
	case run.AtStart && run.AtEnd:
		return append(needs, textNeed(path, equalText, run.Text))
	case run.AtStart:
		return append(needs, textNeed(path, prefix, run.Text))
	case run.AtEnd:
		return append(needs, textNeed(path, suffix, run.Text))
	case len(run.Text) > maxSubstring:
		needs = append(needs, textNeed(path, substring, run.Text[:maxSubstring]))
		run.Text = run.Text[len(run.Text)-maxSubstring:]
	}
	return append(needs, textNeed(path, substring, run.Text))
}

// appendSet appends the need that path equal one of the members, each of which
// is cast to the type of the path's value.
func appendSet(needs []need, path eventpath.Path, members []expr.Node, lang expr.Lang) []need {
	set := make([]need, 0, len(members)+1)
	castsToTrue := false
	for i := range members {
		if members[i].Op != expr.Literal {
			return needs
		}
		v := members[i].Value()
		set = append(set, equalNeed(path, v, lang))
		castsToTrue = castsToTrue || lang == expr.CESQL && v.Kind == expr.Integer && v.Int != 0
	}
	if castsToTrue {
		set = append(set, textNeed(path, equalText, "true"))
		set[len(set)-1].unlikely = true
	}
	if len(set) == 1 {
		return append(needs, set[0])
	}
	options := make([][]need, len(set))
	for i := range set {
		options[i] = set[i : i+1]
	}
	return append(needs, choice(options))
}

// equalNeed covers every value that SQL's casts can make equal to v.
func equalNeed(path eventpath.Path, v expr.Value, lang expr.Lang) need {
	if v.Kind == expr.Missing {
		return need{}
	}
	if lang != expr.Plain {
		if b, ok := expr.ParseBoolean(v.Text); ok {
			return truthNeed(path, b)
		}
		if n, ok := v.AsNumber(); ok {
			return need{path: path, test: equalNumber, hash: hashNumber(n)}
		}
	}
	return textNeed(path, equalText, v.Text)
}

func truthNeed(path eventpath.Path, b bool) need {
	return need{path: path, test: equalTruth, hash: hashTruth(b)}
}

func textNeed(path eventpath.Path, t test, key string) need {
	return need{path: path, test: t, key: key, hash: hashText(t, key)}
}
