package splice

import (
	"cmp"
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/jsonscan"
)

// A Tree is a set of paths, which it serves with one pass over a text. The zero Tree has none.
type Tree struct {
	root  node
	nodes int
	depth int
}

// A node stands for a run of keys that paths start with.
type node struct {
	id       int
	children map[string]*node
	leaves   []leaf
}

type leaf struct {
	slot int
	// rest is the path from its first step that is not a key.
	rest []eventpath.Step
}

// Add makes Read put the value at path into the given slot.
func (t *Tree) Add(path []eventpath.Step, slot int) {
	n := &t.root
	t.depth = max(t.depth, len(path))
	for ; len(path) > 0 && path[0].Kind == eventpath.Key; path = path[1:] {
		if n.children == nil {
			n.children = map[string]*node{}
		}
		if n.children[path[0].Key] == nil {
			n.children[path[0].Key] = &node{id: t.nodes}
			t.nodes++
		}
		n = n.children[path[0].Key]
	}
	n.leaves = append(n.leaves, leaf{slot, path})
}

// Depth returns the length of the longest path. Read and Fold may go over a byte once for each of its steps.
func (t *Tree) Depth() int { return t.depth }

// Read calls found with the slot of each path whose leading keys exist, their value and the rest of the path.
func (t *Tree) Read(text string, found func(slot int, value string, rest []eventpath.Step)) {
	if text != "" {
		r := reading{seen: make([]bool, t.nodes), found: found}
		r.visit(&t.root, text)
	}
}

type reading struct {
	// seen marks the nodes that were visited, so that a later duplicate of a key is passed over.
	seen  []bool
	found func(int, string, []eventpath.Step)
}

// visit reads the value that n stands for, and stops once it has seen all of n's keys.
func (r *reading) visit(n *node, value string) {
	for _, l := range n.leaves {
		r.found(l.slot, value, l.rest)
	}
	wanted := len(n.children)
	if wanted == 0 {
		return
	}
	for key, member := range jsonscan.Members(value) {
		child := n.children[key]
		if child == nil || r.seen[child.id] {
			continue
		}
		r.seen[child.id] = true
		r.visit(child, member)
		wanted--
		if wanted == 0 {
			return
		}
	}
}

// standIn is a member that takes the place of a run of others. Its key is not UTF-8, so it occurs in no valid text and
// no path names it.
const standIn = "\"\xff\":0"

// Folded is what Fold took out of a text.
type Folded struct {
	runs []string
	size int
}

// Fold takes out the members that no path of t leads to or through. Get and Edit, at those paths, treat the short text
// that is left as they would the whole, so a series of edits scans and copies the rest only once. The text may
// have white space around it.
func (t *Tree) Fold(text string) (string, Folded) {
	f := folding{text: text}
	f.visit(&t.root, jsonscan.Trim(text), jsonscan.SkipSpace(text, 0))
	short := f.out.finish(text)
	return short, Folded{runs: f.runs, size: len(text) - len(short)}
}

type folding struct {
	text string
	out  rebuilt
	runs []string
}

// visit folds within the value that n stands for, which starts at the given offset in the text.
func (f *folding) visit(n *node, value string, offset int) {
	if len(n.leaves) > 0 || !strings.HasPrefix(value, "{") {
		return
	}
	// These are the offsets of the current run. start is 0 if there is none.
	var start, end int
	endRun := func() {
		if start > 0 {
			f.runs = append(f.runs, f.text[start:end])
			f.out.replace(f.text, start, end, standIn)
		}
		start = 0
	}
	var entered []*node
	for member := range jsonscan.Items(value) {
		child := n.children[member.Key]
		if child == nil {
			start, end = cmp.Or(start, offset+member.Start), offset+member.End
			continue
		}
		endRun()
		// A later duplicate stays whole, since an edit may drop it.
		if !slices.Contains(entered, child) {
			entered = append(entered, child)
			f.visit(child, member.Value, offset+member.ValueStart())
		}
	}
	endRun()
}

// Empty reports whether nothing was taken out.
func (f Folded) Empty() bool { return len(f.runs) == 0 }

// Size returns how much longer Unfold makes a text.
func (f Folded) Size() int { return f.size }

// Unfold appends the short text to dst, with what was taken out put back.
func (f Folded) Unfold(dst []byte, short string) []byte {
	dst = slices.Grow(dst, len(short)+f.size)
	for _, run := range f.runs {
		before, after, _ := strings.Cut(short, standIn)
		dst, short = append(append(dst, before...), run...), after
	}
	return append(dst, short...)
}
