package filterindex

import (
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"net/netip"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/filter/decimal"
)

// The index keeps only the hashes of keys. A collision makes one more candidate,
// which its filter then turns down. The hash is our own because it must extend
// from one prefix or suffix of a value to the next without starting again.

var seeds = func() (seeds [tests + 1]uint64) {
	for i := range seeds {
		seeds[i] = rand.Uint64()
	}
	return seeds
}()

func mix(a, b uint64) uint64 {
	const odd = 0x9E3779B97F4A7C15
	high, low := bits.Mul64(a^b, odd)
	return high ^ low
}

// finish turns the state and the last word of a key into its hash.
func finish(state, word uint64, length int) uint64 {
	return mix(mix(state, word), uint64(length))
}

// shortWord packs a text of fewer than eight bytes.
func shortWord(text string) (word uint64) {
	for i := range len(text) {
		word = word<<8 | uint64(text[i])
	}
	return word
}

// A hasher hashes ever longer prefixes, or ever longer suffixes, of one text.
type hasher struct {
	state uint64
	done  int // bytes that are in state
}

func (h *hasher) prefix(text string, length int) uint64 {
	if length < 8 {
		return finish(h.state, shortWord(text[:length]), length)
	}
	for ; h.done+8 < length; h.done += 8 {
		h.state = mix(h.state, eventpath.Word(text[h.done:]))
	}
	return finish(h.state, eventpath.Word(text[length-8:]), length)
}

func (h *hasher) suffix(text string, length int) uint64 {
	if length < 8 {
		return finish(h.state, shortWord(text[len(text)-length:]), length)
	}
	for ; h.done+8 < length; h.done += 8 {
		h.state = mix(h.state, eventpath.Word(text[len(text)-h.done-8:]))
	}
	return finish(h.state, eventpath.Word(text[len(text)-length:]), length)
}

func hashText(t test, text string) uint64 {
	h := hasher{state: seeds[t]}
	if t.is(suffix) {
		return h.suffix(text, len(text))
	}
	return h.prefix(text, len(text))
}

func hashNumber(n decimal.Number) uint64 { return finish(seeds[equalNumber], n.Fingerprint(), 0) }

func hashSpan(s span) uint64 { return finish(mix(seeds[inSpan], uint64(s.low)), uint64(s.high), 0) }

// hashBlock hashes so many leading bits of an address.
func hashBlock(t test, address netip.Addr, length int) uint64 {
	bytes, dropped := address.As16(), uint(address.BitLen()-length)
	high, low := binary.BigEndian.Uint64(bytes[:8]), binary.BigEndian.Uint64(bytes[8:])
	return finish(mix(seeds[t], high>>(max(dropped, 64)-64)), low>>dropped, length)
}

func hashTruth(b bool) uint64 {
	if b {
		return seeds[equalTruth]
	}
	return ^seeds[equalTruth]
}

// A gram is the first 1, 2, 4 or 8 bytes of a substring, as many as it has.
func gramWidth(length int) int { return min(1<<(bits.Len(uint(length))-1), 8) }

// hashGram takes a gram in the low bytes of word.
func hashGram(word uint64, width int) uint64 {
	return mix(seeds[tests]+uint64(width), word<<((64-8*width)&63))
}

// leadingWord is eventpath.Word for a text of any length.
func leadingWord(text string) uint64 {
	if len(text) >= 8 {
		return eventpath.Word(text)
	}
	return bits.ReverseBytes64(shortWord(text) << (64 - 8*len(text)))
}
