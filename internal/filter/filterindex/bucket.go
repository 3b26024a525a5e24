package filterindex

import (
	"cmp"
	"slices"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/expr"
)

// A bucket holds the filters that share a need: some as a plain list, and the
// others filed again, one level down, by a further need. The index's root is the
// bucket of no need at all, and its list is the filters that are scanned.
type bucket[K comparable] struct {
	members []member[K]
	first   [1]member[K] // backs members while there is only one, as is usual
	below   *level[K]
	field   *field[K] // that holds this bucket; nil at the root
	hash    uint64
	extra   *extra     // nil but for a substring or a span
	length  int32      // of the key
	load    int32      // members here and below
	rejects expr.Kinds // of any filter that has been filed here
	test    test
}

// An extra is what a field's parts know a bucket by. Most buckets are found by their hash alone.
type extra struct {
	gram uint64
	span span
}

// A member is a bucket's side of a place.
type member[K comparable] struct {
	entry *entry[K]
	place int
}

// A place is where an entry is, so that it is removed without a search.
type place[K comparable] struct {
	bucket *bucket[K]
	member int
}

// A level has a field for each path that its filters are filed by.
type level[K comparable] struct {
	fields []*field[K]
	byPath map[string]*field[K] // nil while there are few
}

// fewFields is how many fields are quicker to go through than to look up.
const fewFields = 8

// A field holds the buckets of one path.
type field[K comparable] struct {
	path    eventpath.Path
	id      eventpath.ID // of a data path
	at      int32        // in the level's fields
	used    testSet      // the tests that have buckets
	rejects expr.Kinds   // of any bucket that it has had
	hasMany bool         // of the path
	buckets table[*bucket[K]]
	parts   *parts[K]
	owner   *bucket[K]
	keys    [tests]int32 // how many buckets there are for each test
	// longestFolded is the length of the longest folded key that it has had.
	longestFolded int32
}

func (f *field[K]) uses(set testSet) bool { return f.used&set != 0 }

// parts leads to the buckets that the hash of a whole value does not.
type parts[K comparable] struct {
	lengths [inBlock6 + 1]lengths
	spans   spanTree[*bucket[K]]
	grams   table[int32] // how many substrings start with each gram
}

// lengths counts keys by their length, in ascending order.
type lengths []lengthCount

type lengthCount struct{ length, keys int32 }

func (l lengths) add(length, change int32) lengths {
	i, found := slices.BinarySearchFunc(l, length, func(c lengthCount, length int32) int { return cmp.Compare(c.length, length) })
	if !found {
		return slices.Insert(l, i, lengthCount{length, change})
	}
	if l[i].keys += change; l[i].keys == 0 {
		return slices.Delete(l, i, i+1)
	}
	return l
}

func (l *level[K]) field(path eventpath.Path) *field[K] {
	if l == nil {
		return nil
	}
	if l.byPath != nil {
		return l.byPath[path.Key()]
	}
	for _, f := range l.fields {
		if f.path.Key() == path.Key() {
			return f
		}
	}
	return nil
}

// child returns the bucket below b for a need, and makes it if there is none.
func (b *bucket[K]) child(n *need, paths *eventpath.Set) *bucket[K] {
	f := b.below.field(n.path)
	if f == nil {
		f = b.addField(n.path, paths)
	}
	child := f.buckets.get(n.hash)
	if child == nil {
		child = &bucket[K]{field: f, hash: n.hash, test: n.test, length: n.length}
		if n.test == inSpan || n.test.is(substring) {
			child.extra = &extra{n.gram, n.span}
		}
		f.buckets.set(n.hash, child)
		f.count(child, 1)
	}
	child.rejects |= n.rejects
	f.rejects |= n.rejects
	return child
}

func (b *bucket[K]) addField(path eventpath.Path, paths *eventpath.Set) *field[K] {
	if b.below == nil {
		b.below = new(level[K])
	}
	l := b.below
	f := &field[K]{path: path, hasMany: path.HasMany(), owner: b, at: int32(len(l.fields))}
	if _, isAttribute := path.Attribute(); !isAttribute {
		f.id = paths.Add(path)
	}
	l.fields = append(l.fields, f)
	if l.byPath != nil {
		l.byPath[path.Key()] = f
	} else if len(l.fields) > fewFields {
		l.byPath = make(map[string]*field[K])
		for _, f := range l.fields {
			l.byPath[f.path.Key()] = f
		}
	}
	return f
}

func (b *bucket[K]) removeField(f *field[K], paths *eventpath.Set) {
	if _, isAttribute := f.path.Attribute(); !isAttribute {
		paths.Remove(f.id)
	}
	l := b.below
	delete(l.byPath, f.path.Key())
	last := l.fields[len(l.fields)-1]
	l.fields[f.at], last.at = last, f.at
	if l.fields = slices.Delete(l.fields, len(l.fields)-1, len(l.fields)); len(l.fields) == 0 {
		b.below = nil
	}
}

// count notes that a bucket came or went.
func (f *field[K]) count(b *bucket[K], change int32) {
	f.used |= 1 << b.test
	if f.keys[b.test] += change; f.keys[b.test] == 0 {
		f.used &^= 1 << b.test
	}
	if foldedTests&(1<<b.test) != 0 {
		f.longestFolded = max(f.longestFolded, b.length)
	}
	if b.test != inSpan && !b.test.isOfPart() {
		return
	}
	if f.parts == nil {
		f.parts = new(parts[K])
	}
	switch p := f.parts; {
	case b.test != inSpan:
		p.lengths[b.test] = p.lengths[b.test].add(b.length, change)
		if b.test.is(substring) {
			p.grams.set(b.extra.gram, p.grams.get(b.extra.gram)+change)
		}
	case change > 0:
		p.spans = p.spans.add(b.extra.span, b)
	default:
		p.spans = p.spans.remove(b.extra.span)
	}
}

func (b *bucket[K]) add(e *entry[K]) {
	e.places = append(e.places, place[K]{b, len(b.members)})
	if b.members == nil {
		b.members = b.first[:0]
	}
	if b.members = append(b.members, member[K]{e, len(e.places) - 1}); len(b.members) > 1 {
		b.first[0] = member[K]{} // or it would keep a removed filter alive
	}
	for ; b.field != nil; b = b.field.owner {
		b.load++
	}
}

// remove takes out a member, and with it every bucket and field left empty.
func (b *bucket[K]) remove(i int, paths *eventpath.Set) {
	last := b.members[len(b.members)-1]
	b.members[i], last.entry.places[last.place].member = last, i
	b.members = slices.Delete(b.members, len(b.members)-1, len(b.members))
	for ; b.field != nil; b = b.field.owner {
		if b.load--; b.load > 0 {
			continue
		}
		f := b.field
		f.buckets.set(b.hash, nil)
		if f.count(b, -1); f.buckets.used == 0 {
			f.owner.removeField(f, paths)
		}
	}
}
