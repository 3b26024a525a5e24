package filterindex

import (
	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/pkg/event"
)

// A search is the scratch space of one Match.
type search[K comparable] struct {
	context expr.Context
	reader  eventpath.Reader
	matched []K
	// What can be reached twice is noted here the first time.
	entries seen[*entry[K]]
	buckets seen[*bucket[K]]
}

// Match appends the key of each filter that matches e, once, in any order.
func (x *Index[K]) Match(e event.Event, dst []K) []K {
	s, _ := x.searches.Get().(*search[K])
	if s == nil {
		s = new(search[K])
		s.context.Reader = &s.reader
	}
	s.context.Event, s.matched = e, dst
	s.reader.Reset(&x.paths, e.Data())

	x.mu.RLock()
	s.visit(&x.root)
	x.mu.RUnlock()

	dst, s.matched = s.matched, nil
	s.entries.reset()
	s.buckets.reset()
	x.searches.Put(s)
	return dst
}

func (s *search[K]) visit(b *bucket[K]) {
	for i := range b.members {
		e := b.members[i].entry
		if len(e.places) > 1 && !s.entries.add(e) {
			continue
		}
		if s.context.Paths = e.paths; s.context.Holds(b.members[i].filter) {
			s.matched = append(s.matched, e.key)
		}
	}
	if b.below != nil {
		s.descend(b.below)
	}
}

// descend goes by the level's paths or by the event's, whichever are fewer.
func (s *search[K]) descend(l *level[K]) {
	if len(l.fields) <= fewFields || len(l.fields) <= fewFields+len(s.reader.Found()) {
		for _, f := range l.fields {
			s.read(f)
		}
		return
	}
	for a := range s.context.Event.Attributes() {
		if f := l.byPath[a.Name]; f != nil {
			s.lookUp(f, expr.FromAttribute(a.Value, a.Type, true))
		}
	}
	for _, path := range s.reader.Found() {
		if f := l.byPath[path.String()]; f != nil {
			s.read(f)
		}
	}
}

func (s *search[K]) read(f *field[K]) {
	if _, isAttribute := f.path.Attribute(); isAttribute {
		s.lookUp(f, expr.FromAttribute(f.path.ReadAttribute(s.context.Event)))
		return
	}
	s.reader.Each(f.id, func(v eventpath.Value) bool {
		s.lookUp(f, expr.FromData(v))
		return true
	})
}

// lookUp visits the buckets of f whose need v meets.
func (s *search[K]) lookUp(f *field[K], v expr.Value) {
	text, ok := v.AsText()
	if !ok {
		return
	}
	if f.keys[equalText] > 0 {
		s.probe(f, hashText(equalText, text))
	}
	if f.keys[equalNumber] > 0 {
		if n, ok := v.AsNumber(); ok {
			s.probe(f, hashNumber(n))
		}
	}
	if f.keys[equalTruth] > 0 {
		if b, ok := v.AsBoolean(); ok {
			s.probe(f, hashTruth(b))
		}
	}
	if f.keys[prefix] > 0 {
		s.probeParts(f, prefix, text, f.parts.lengths[0])
	}
	if f.keys[suffix] > 0 {
		s.probeParts(f, suffix, text, f.parts.lengths[suffix-prefix])
	}
	if f.keys[substring] > 0 {
		s.probeSubstrings(f, text)
	}
}

// probeParts tries the start or the end of text at each of the lengths.
func (s *search[K]) probeParts(f *field[K], t test, text string, lengths lengths) {
	h := hasher{state: seeds[t]}
	for _, l := range lengths {
		var hash uint64
		switch length := int(l.length); {
		case length > len(text):
			return
		case t == suffix:
			hash = h.suffix(text, length)
		default:
			hash = h.prefix(text, length)
		}
		if f.buckets.mayHave(hash) {
			s.probe(f, hash)
		}
	}
}

// probeSubstrings tries prefixes at each position where some substring's first
// few bytes are. Unlike an automaton, this takes a new substring without a rebuild.
func (s *search[K]) probeSubstrings(f *field[K], text string) {
	grams := &f.parts.grams
	for rest := f.parts.lengths[substring-prefix]; len(rest) > 0; {
		shortest, n := int(rest[0].length), 1
		width := gramWidth(shortest)
		for n < len(rest) && gramWidth(int(rest[n].length)) == width {
			n++
		}
		for i := 0; i+shortest <= len(text); i++ {
			if grams.mayHave(hashGram(leadingWord(text[i:]), width)) {
				s.probeParts(f, substring, text[i:], rest[:n])
			}
		}
		rest = rest[n:]
	}
}

func (s *search[K]) probe(f *field[K], hash uint64) {
	b := f.buckets.get(hash)
	if b == nil || (b.test == substring || f.path.HasWildcard()) && !s.buckets.add(b) {
		return
	}
	s.visit(b)
}

// seen is a set that is quick while it is small, as it nearly always is.
type seen[T comparable] struct {
	few   [8]T
	count int
	many  map[T]struct{}
}

// add reports whether item is new.
func (s *seen[T]) add(item T) bool {
	for _, known := range s.few[:s.count] {
		if known == item {
			return false
		}
	}
	if s.count < len(s.few) {
		s.few[s.count] = item
		s.count++
		return true
	}
	if s.many == nil {
		s.many = make(map[T]struct{})
	}
	before := len(s.many)
	s.many[item] = struct{}{}
	return len(s.many) > before
}

func (s *seen[T]) reset() {
	// Clearing costs by the map's capacity, so one that is mostly unused goes.
	const maxKept = 1 << 10
	if s.count = 0; len(s.many) > maxKept {
		s.many = nil
	} else if len(s.many) > 0 {
		clear(s.many)
	}
}
