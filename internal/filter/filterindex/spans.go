package filterindex

import (
	"cmp"
	"math"
	"slices"
)

// A span is the numbers from one rank to another, both included; see decimal.Number.Rank.
type span struct{ low, high int64 }

var everyNumber = span{math.MinInt64, math.MaxInt64}

func (s span) intersect(other span) span { return span{max(s.low, other.low), min(s.high, other.high)} }

func (s span) compare(other span) int {
	return cmp.Or(cmp.Compare(s.low, other.low), cmp.Compare(s.high, other.high))
}

// A spanTree finds the spans that hold a number, in time that grows with how many do and hardly with how many do not.
// It is a B-tree in the order of the spans, in which each item knows how high those below it reach. A node that shrinks
// is not joined with its neighbour, and goes when it is empty.
type spanTree[V any] []spanItem[V]

// A spanItem is a span with its value, or it stands for the node below it.
type spanItem[V any] struct {
	reach int64
	first span
	below spanTree[V]
	value V
}

// maxSpanItems keeps the upper levels of 100,000 spans in the processor's cache. A node is read in order, which is quick.
const maxSpanItems = 32

// each calls yield for the value of every span that holds rank, and returns how many items it looked at.
func (t spanTree[V]) each(rank int64, yield func(V)) (items int) {
	for i := range t {
		switch item := &t[i]; {
		case item.first.low > rank:
			return items + i
		case item.reach < rank:
		case item.below != nil:
			items += item.below.each(rank, yield)
		default:
			yield(item.value)
		}
	}
	return items + len(t)
}

// add returns the tree with a span that it did not have.
func (t spanTree[V]) add(s span, value V) spanTree[V] {
	if t = t.insert(spanItem[V]{reach: s.high, first: s, value: value}); len(t) > maxSpanItems {
		return t.split()
	}
	return t
}

// insert may leave the node with one item too many, for its parent to split.
func (t spanTree[V]) insert(item spanItem[V]) spanTree[V] {
	i := t.upTo(item.first)
	if len(t) == 0 || t[0].below == nil {
		return slices.Insert(t, i, item)
	}
	i = max(i-1, 0)
	below := t[i].below.insert(item)
	if len(below) > maxSpanItems {
		return slices.Replace(t, i, i+1, below.split()...)
	}
	t[i] = below.summary()
	return t
}

// remove returns the tree without a span that it has.
func (t spanTree[V]) remove(s span) spanTree[V] {
	i := t.upTo(s) - 1
	if t[i].below != nil {
		if below := t[i].below.remove(s); len(below) > 0 {
			t[i] = below.summary()
			return t
		}
	}
	return slices.Delete(t, i, i+1)
}

// upTo returns how many items start no later than s.
func (t spanTree[V]) upTo(s span) int {
	i := 0
	for i < len(t) && t[i].first.compare(s) <= 0 {
		i++
	}
	return i
}

// split returns the items for the two halves of a node.
func (t spanTree[V]) split() spanTree[V] {
	half := len(t) / 2
	return spanTree[V]{slices.Clone(t[:half]).summary(), slices.Clone(t[half:]).summary()}
}

// summary returns the item that stands for a node.
func (t spanTree[V]) summary() spanItem[V] {
	item := spanItem[V]{reach: math.MinInt64, first: t[0].first, below: t}
	for i := range t {
		item.reach = max(item.reach, t[i].reach)
	}
	return item
}
