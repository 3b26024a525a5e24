package filterindex

// A table maps hashes to values other than zero. Most lookups miss, and with a
// built-in map a miss costs several times the one bit that is tested here.
type table[V comparable] struct {
	// sieve has a bit set for each hash in slots, and for some that were removed.
	sieve   []uint64
	slots   []slot[V] // open addressing; a power of two, at most half full
	used    int32
	removed int32
}

type slot[V comparable] struct {
	hash  uint64
	value V
}

// slotsPerWord gives the sieve 16 bits a slot, so it passes under 4% of misses.
const slotsPerWord = 4

func (t *table[V]) mayHave(hash uint64) bool {
	return t.sieve[int(hash>>38)&(len(t.sieve)-1)]>>(hash>>32&63)&1 != 0
}

// find returns the slot that has hash, or the empty one where it would go.
func (t *table[V]) find(hash uint64) int {
	var none V
	mask := len(t.slots) - 1
	i := int(hash) & mask
	for t.slots[i].hash != hash && t.slots[i].value != none {
		i = (i + 1) & mask
	}
	return i
}

func (t *table[V]) get(hash uint64) (value V) {
	if t.used > 0 && t.mayHave(hash) {
		value = t.slots[t.find(hash)].value
	}
	return value
}

// set stores a value, or with zero removes one that is there.
func (t *table[V]) set(hash uint64, value V) {
	var none V
	if value == none {
		t.remove(hash)
		return
	}
	if 2*int(t.used) >= len(t.slots) {
		t.rebuild(max(2*len(t.slots), slotsPerWord))
	}
	i := t.find(hash)
	if t.slots[i].value == none {
		t.used++
	}
	t.slots[i] = slot[V]{hash, value}
	t.sieve[int(hash>>38)&(len(t.sieve)-1)] |= 1 << (hash >> 32 & 63)
}

func (t *table[V]) remove(hash uint64) {
	var none V
	mask := len(t.slots) - 1
	gap := t.find(hash)
	for i := (gap + 1) & mask; t.slots[i].value != none; i = (i + 1) & mask {
		// A later slot moves back unless that puts it before its home.
		if home := int(t.slots[i].hash) & mask; (i-home)&mask >= (i-gap)&mask {
			t.slots[gap], gap = t.slots[i], i
		}
	}
	t.slots[gap] = slot[V]{}
	t.used--
	t.removed++
	switch {
	case 16*int(t.used) < len(t.slots) && len(t.slots) > 4*slotsPerWord:
		t.rebuild(len(t.slots) / 4)
	case 2*int(t.removed) > len(t.slots):
		t.rebuild(len(t.slots))
	}
}

func (t *table[V]) rebuild(size int) {
	var none V
	old := t.slots
	*t = table[V]{slots: make([]slot[V], size), sieve: make([]uint64, size/slotsPerWord)}
	for _, s := range old {
		if s.value != none {
			t.set(s.hash, s.value)
		}
	}
}
