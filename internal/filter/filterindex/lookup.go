package filterindex

import (
	"unicode/utf8"
	"unsafe"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/filter/decimal"
	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/filter/fold"
)

// What lookups count on their meter: for each value, for each byte that is hashed, parsed or searched, for each byte
// beyond ASCII whose case is folded, and for each length of key or span that is tried.
const valueWork, textWork, foldWork, lengthWork = 30, 2, 16, 8

// lookUp visits the buckets of f whose need v meets, but for the folded ones. It reports false if the meter stops.
func (s *search[K]) lookUp(f *field[K], v expr.Value, meter *cpu.Meter) bool {
	text, isScalar := v.AsText()
	if !isScalar {
		text = ""
	}
	// The steps that may run out come first, since only the buckets of substrings are noted as visited.
	if !meter.Spend(valueWork+f.wholeWork(text)) || f.uses(1<<substring) && !s.probeSubstrings(f, substring, text, meter) {
		return false
	}
	if isScalar && f.uses(1<<equalText) {
		s.probe(f, hashText(equalText, text))
	}
	if isScalar && f.uses(partTests) {
		s.probeEnds(f, 0, text)
	}
	if isScalar && f.uses(castTests) {
		s.probeCasts(f, v, meter)
	}
	if f.uses(1 << present) {
		s.probe(f, seeds[present])
	}
	return true
}

// lookUpFolded is lookUp for the buckets of texts without their case.
func (s *search[K]) lookUpFolded(f *field[K], v expr.Value, meter *cpu.Meter) bool {
	text, isScalar := v.AsText()
	if !isScalar {
		return meter.Spend(valueWork)
	}
	// Unless there are substrings to look for, no key reaches the middle of a long text.
	head, tail := text, ""
	if reach := utf8.UTFMax * int(f.longestFolded); len(text) > 2*reach && !f.uses(1<<(folded+substring)) {
		head, tail = text[:reach], text[len(text)-reach:]
	}
	size := len(head) + len(tail)
	if !meter.Spend(valueWork + textWork*size + lengthWork*min(int(f.buckets.used), size)) {
		return false
	}
	if !meter.Spend(foldWork * (beyondASCII(head) + beyondASCII(tail))) {
		return false
	}
	start := len(s.keys)
	s.keys = fold.AppendKey(fold.AppendKey(s.keys, head), tail)
	key := unsafe.String(unsafe.SliceData(s.keys[start:]), len(s.keys)-start)
	enough := !f.uses(1<<(folded+substring)) || s.probeSubstrings(f, folded+substring, key, meter)
	if enough {
		s.probe(f, hashText(folded+equalText, key))
		s.probeEnds(f, folded, key)
	}
	s.keys = s.keys[:start]
	return enough
}

// beyondASCII counts the bytes that are folded by table, which include those that are not UTF-8.
func beyondASCII(text string) (count int) {
	for i := range len(text) {
		count += int(text[i] / utf8.RuneSelf)
	}
	return count
}

// A testSet has a bit for each test.
type testSet uint16

const (
	partTests   testSet = 1<<prefix | 1<<suffix
	foldedTests testSet = 1<<(folded+equalText) | 1<<(folded+prefix) | 1<<(folded+suffix) | 1<<(folded+substring)
	blockTests  testSet = 1<<inBlock4 | 1<<inBlock6
	castTests   testSet = 1<<equalNumber | 1<<equalTruth | 1<<inSpan | blockTests
	allTests    testSet = 1<<tests - 1
	plainTests          = allTests &^ foldedTests
)

// wholeWork is the most that the lookups of a text can cost, but for those of substrings, spans and folded text.
func (f *field[K]) wholeWork(text string) int {
	const hashedBytes = 4
	work := len(text) / hashedBytes
	if f.uses(partTests) {
		work += lengthWork * min(int(f.buckets.used), len(text))
	}
	if f.uses(castTests) {
		work += textWork * len(text)
	}
	if f.uses(blockTests) {
		work += expr.AddressWork + lengthWork*(len(f.parts.lengths[inBlock4])+len(f.parts.lengths[inBlock6]))
	}
	return work
}

// probeEnds looks up the start and the end of a text. Form is folded, or zero.
func (s *search[K]) probeEnds(f *field[K], form test, text string) {
	if t := form + prefix; f.uses(1 << t) {
		s.probeParts(f, t, text, f.parts.lengths[t])
	}
	if t := form + suffix; f.uses(1 << t) {
		s.probeParts(f, t, text, f.parts.lengths[t])
	}
}

// probeCasts looks up a scalar as a number, a Boolean and an address.
func (s *search[K]) probeCasts(f *field[K], v expr.Value, meter *cpu.Meter) {
	if f.uses(1<<equalNumber | 1<<inSpan) {
		n, ok := v.AsNumber()
		if ok && f.uses(1<<equalNumber) {
			s.probe(f, hashNumber(n))
		}
		if (ok || v.Kind == expr.Number) && f.uses(1<<inSpan) {
			rank := n.Rank()
			if !ok {
				rank = rankOfExtreme(v.Text, meter)
			}
			// The work is known only afterwards. If it was too much, the path's next value finds the meter stopped.
			meter.Spend(lengthWork * f.parts.spans.each(rank, func(b *bucket[K]) { s.enter(f, b) }))
		}
	}
	if f.uses(1 << equalTruth) {
		if b, ok := v.AsBoolean(); ok {
			s.probe(f, hashTruth(b))
		}
	}
	if !f.uses(blockTests) {
		return
	}
	if address, ok := expr.ParseAddress(v.Text); ok {
		t := blockTest(address)
		for _, l := range f.parts.lengths[t] {
			s.probe(f, hashBlock(t, address, int(l.length)))
		}
	}
}

// rankOfExtreme is for a number whose exponent is too long for a decimal. To CEL it is still zero, or an infinity.
func rankOfExtreme(text string, meter *cpu.Meter) int64 {
	f, moreWork := expr.ParseDouble(text)
	meter.Spend(moreWork)
	switch {
	case f > 0:
		return everyNumber.high
	case f < 0:
		return everyNumber.low
	}
	return decimal.Number{}.Rank()
}

// probeParts tries the start or the end of text at each of the lengths.
func (s *search[K]) probeParts(f *field[K], t test, text string, lengths lengths) {
	h, atEnd := hasher{state: seeds[t]}, t.is(suffix)
	for _, l := range lengths {
		var hash uint64
		switch length := int(l.length); {
		case length > len(text):
			return
		case atEnd:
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
func (s *search[K]) probeSubstrings(f *field[K], t test, text string, meter *cpu.Meter) bool {
	grams := &f.parts.grams
	for rest := f.parts.lengths[t]; len(rest) > 0; {
		shortest, n := int(rest[0].length), 1
		width := gramWidth(shortest)
		for n < len(rest) && gramWidth(int(rest[n].length)) == width {
			n++
		}
		if !meter.Spend(textWork * len(text)) {
			return false
		}
		for i := 0; i+shortest <= len(text); i++ {
			// A text may repeat a gram that mayHave mistakes for one of ours, and must not use up the meter by that.
			if gram := hashGram(leadingWord(text[i:]), width); grams.mayHave(gram) && grams.get(gram) > 0 {
				if !meter.Spend(valueWork + lengthWork*n) {
					return false
				}
				s.probeParts(f, t, text[i:], rest[:n])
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
	if once := !f.hasMany && !b.test.is(substring); once || s.buckets.add(b) {
		s.visit(b)
	}
}
