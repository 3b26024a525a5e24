package filterindex

import (
	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/pkg/event"
)

// A search is the scratch space of one Match.
type search[K comparable] struct {
	context            expr.Context
	reader             eventpath.Reader
	matched, undecided []K
	filters            filterFund[K]
	lookups            fund
	// What can be reached twice is noted here the first time.
	entries seen[*entry[K]]
	buckets seen[*bucket[K]]
}

// Match appends the key of each filter that matches e, once, in any order.
func (x *Index[K]) Match(e event.Event, dst []K) []K {
	dst, _ = x.match(e, dst, nil, nil, unlimited)
	return dst
}

// MatchQuickly is Match with a bound on the work. It appends to undecided the keys of the filters that it gave up on.
// A filter gets more than tinyWork only if patient is nil, or says so.
func (x *Index[K]) MatchQuickly(e event.Event, matched, undecided []K, patient func(K) bool) ([]K, []K) {
	return x.match(e, matched, undecided, patient, workFor(len(e.Record())))
}

func (x *Index[K]) match(e event.Event, matched, undecided []K, patient func(K) bool, work int64) ([]K, []K) {
	s, _ := x.searches.Get().(*search[K])
	if s == nil {
		s = new(search[K])
	}
	s.start(e, &x.paths, work)
	s.matched, s.undecided, s.filters.patient = matched, undecided, patient

	x.mu.RLock()
	s.visit(&x.root)
	x.mu.RUnlock()

	matched, undecided = s.matched, s.undecided
	s.matched, s.undecided, s.filters.patient, s.filters.entry = nil, nil, nil, nil
	s.entries.reset()
	s.buckets.reset()
	x.searches.Put(s)
	return matched, undecided
}

func (s *search[K]) start(e event.Event, paths *eventpath.Set, work int64) {
	// Finding an attribute passes over those before it. Their size stands for their number, which has a limit.
	const attributeBytes, maxAttributeWork = 8, 500
	data := e.Data()
	s.context.Event, s.context.Reader = e, &s.reader
	s.context.AttributeWork = min((len(e.Record())-len(data.Bytes))/attributeBytes, maxAttributeWork)
	s.reader.Reset(paths, data)
	s.reader.Limit(work)
	s.lookups.left, s.filters.left, s.filters.each = work, work, work/filterShare
}

func (s *search[K]) visit(b *bucket[K]) {
	for i := range b.members {
		e := b.members[i].entry
		if len(e.places) > 1 && !s.entries.add(e) {
			continue
		}
		s.filters.entry, s.filters.borrowed = e, 0
		s.context.Paths, s.context.Meter = e.paths, cpu.NewMeter(tinyWork, &s.filters)
		switch holds := s.context.Holds(b.members[i].filter); {
		case s.context.Meter.Stopped():
			s.undecided = append(s.undecided, e.key)
		case holds:
			s.matched = append(s.matched, e.key)
		}
	}
	if b.below != nil {
		s.descend(b.below)
	}
}

// descend goes by the level's paths or by the event's, whichever are fewer.
func (s *search[K]) descend(l *level[K]) {
	if len(l.fields) <= fewFields || len(l.fields) <= fewFields+len(s.reader.Found()) || !s.reader.Complete() {
		for _, f := range l.fields {
			s.read(f)
		}
		return
	}
	for a := range s.context.Event.Attributes() {
		if f := l.byPath[a.Name]; f != nil {
			meter := s.meterFor(f)
			s.lookUp(f, expr.FromAttribute(a.Value, a.Type, true), &meter)
		}
	}
	for _, path := range s.reader.Found() {
		if f := l.byPath[path.String()]; f != nil {
			s.read(f)
		}
	}
}

func (s *search[K]) read(f *field[K]) {
	meter := s.meterFor(f)
	if _, isAttribute := f.path.Attribute(); isAttribute {
		s.lookUp(f, expr.FromAttribute(f.path.ReadAttribute(s.context.Event)), &meter)
	} else if s.reader.Knows(f.id) {
		s.reader.Each(f.id, func(v eventpath.Value) bool { return s.lookUp(f, expr.FromData(v), &meter) })
	} else {
		s.visitAll(f)
	}
}

func (s *search[K]) meterFor(f *field[K]) cpu.Meter {
	return cpu.NewMeter(tinyWork+bucketWork*int64(f.buckets.used), &s.lookups)
}

// visitAll takes the place of lookups that cost too much. Every filter below f is then tried, within its own allowance.
func (s *search[K]) visitAll(f *field[K]) {
	for _, slot := range f.buckets.slots {
		if slot.value != nil {
			s.enter(f, slot.value)
		}
	}
}

// What lookups count on their meter: for each value, for each byte that is hashed, parsed or searched, and for each
// length of substring that is tried at a position.
const valueWork, textWork, lengthWork = 30, 2, 8

// lookUp visits the buckets of f whose need v meets, or all of them. It reports whether other values can add any.
func (s *search[K]) lookUp(f *field[K], v expr.Value, meter *cpu.Meter) bool {
	text, ok := v.AsText()
	if !ok {
		return true
	}
	// This comes first, since the buckets of the other tests are not noted as visited.
	if !meter.Spend(valueWork+f.wholeWork(text)) || f.keys[substring] > 0 && !s.probeSubstrings(f, text, meter) {
		s.visitAll(f)
		return false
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
	return true
}

// wholeWork is the most that the lookups of a text can cost, but for those of substrings.
func (f *field[K]) wholeWork(text string) int {
	if f.keys[equalNumber]+f.keys[equalTruth] > 0 {
		return textWork * len(text)
	}
	const hashedBytes = 4
	return len(text)/hashedBytes + lengthWork*min(int(f.keys[prefix]+f.keys[suffix]), len(text))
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
// It reports false if the meter stops.
func (s *search[K]) probeSubstrings(f *field[K], text string, meter *cpu.Meter) bool {
	grams := &f.parts.grams
	for rest := f.parts.lengths[substring-prefix]; len(rest) > 0; {
		shortest, n := int(rest[0].length), 1
		width := gramWidth(shortest)
		for n < len(rest) && gramWidth(int(rest[n].length)) == width {
			n++
		}
		if !meter.Spend(textWork * len(text)) {
			return false
		}
		for i := 0; i+shortest <= len(text); i++ {
			if grams.mayHave(hashGram(leadingWord(text[i:]), width)) {
				if !meter.Spend(valueWork + lengthWork*n) {
					return false
				}
				s.probeParts(f, substring, text[i:], rest[:n])
			}
		}
		rest = rest[n:]
	}
	return true
}

func (s *search[K]) probe(f *field[K], hash uint64) {
	if b := f.buckets.get(hash); b != nil {
		s.enter(f, b)
	}
}

// enter visits a bucket of f, unless it has been visited.
func (s *search[K]) enter(f *field[K], b *bucket[K]) {
	if b.test != substring && !f.path.HasWildcard() || s.buckets.add(b) {
		s.visit(b)
	}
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
