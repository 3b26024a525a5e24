package eventpath

import (
	"math"
	"slices"

	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/pkg/event"
)

// A Reader finds the values of all the paths of a Set in one pass over an
// event's data. It makes that pass when first asked, and stops when no path is
// left to find. Flat paths take a second pass together. It gives a null as Null, and is
// reused from event to event, by one goroutine at a time.
type Reader struct {
	set  *Set
	data event.Data
	read bool
	// visits counts the objects that were entered, over all events.
	visits uint64
	// marks is indexed by ID.
	marks []mark
	hits  []hit
	found []Path
	// left is how much more work may go into arrays and numbered keys; see Limit.
	left int64
}

// What a Reader counts: for each element that a branch takes, and for each byte that it passes over a second time.
const elementWork, rereadWork = 50, 2

type mark struct {
	// taken is the visit in which the key was last seen: the first of two wins.
	taken uint64
	// first and last are in hits. They are stale unless that hit has this ID,
	// so marks need no clearing between events.
	first, last int32
}

type hit struct {
	value Value
	id    ID
	// next is the index of the next hit with this ID, or 0.
	next int32
}

// maxKeptHits stops one event with a huge array from keeping a Reader large.
const maxKeptHits = 1 << 12

// Reset starts on an event's data, and lets go of the previous one.
func (r *Reader) Reset(set *Set, data event.Data) {
	if cap(r.hits) > maxKeptHits {
		r.hits = nil
	}
	clear(r.hits)
	r.set, r.data, r.read, r.hits, r.found = set, data, false, r.hits[:0], r.found[:0]
	r.left = math.MaxInt64
}

// Limit bounds the work for this event, in the units of a cpu.Meter. Paths of keys alone cost one pass together, and
// are always read. But [*], [0], .0 and [-1] can all name the same element, at each level, so that thousands of paths
// each take a pass. A Reader that reaches the limit gives up on all paths with such steps.
func (r *Reader) Limit(work int64) { r.left = work }

// Complete reports whether the Reader has given up on no path.
func (r *Reader) Complete() bool {
	if !r.read {
		r.scan()
	}
	return r.left >= 0
}

// Knows reports whether Get and Each give the true values of a path.
func (r *Reader) Knows(id ID) bool { return r.read && r.left >= 0 || r.knows(id) }

func (r *Reader) knows(id ID) bool { return r.Complete() || !r.set.branches[id].indirect }

// spend counts work on an item that starts at start, and that has been read up to end already unless that is negative.
func (r *Reader) spend(start, end int) bool {
	r.left -= elementWork + rereadWork*int64(max(end-start, 0))
	return r.left >= 0
}

// Found lists the paths that have a value.
func (r *Reader) Found() []Path {
	if !r.read {
		r.scan()
	}
	return r.found
}

// Get returns the first value of a path.
func (r *Reader) Get(id ID) Value {
	if !r.read {
		r.scan()
	}
	if !r.has(id) {
		return Value{}
	}
	return r.hits[r.marks[id].first].decoded()
}

// Each calls yield with every value of a path, until it returns false.
func (r *Reader) Each(id ID, yield func(Value) bool) {
	if r.Get(id).Kind == Missing {
		return
	}
	h := &r.hits[r.marks[id].first]
	for yield(h.decoded()) && h.next != 0 {
		h = &r.hits[h.next]
	}
}

// decoded undoes a string's escapes once, however many filters read it.
func (h *hit) decoded() Value {
	if h.value.Kind == String && !h.value.Plain {
		h.value.Raw, h.value.Plain = jsonscan.Unquote(h.value.Raw), true
	}
	return h.value
}

func (r *Reader) has(id ID) bool {
	first := int(r.marks[id].first)
	return first < len(r.hits) && r.hits[first].id == id
}

func (r *Reader) scan() {
	r.read = true
	if len(r.set.branches) == 0 {
		return
	}
	if more := len(r.set.branches) - len(r.marks); more > 0 {
		r.marks = append(r.marks, make([]mark, more)...)
	}
	switch root, flat := r.set.branches[0], r.set.branches[flatRoot]; r.data.Kind {
	case event.NoData:
	case event.JSONData:
		start := jsonscan.SkipSpace(r.data.Bytes, 0)
		r.value(root, start, true)
		if flat.uses > 0 || len(flat.members) > 0 {
			r.flatValue(flat, start, false)
		}
	default:
		for _, b := range [...]*branch{root, flat} {
			if b.uses > 0 {
				r.record(b, Value{Kind: String, Raw: r.data.Bytes, Plain: true})
			}
		}
	}
}

func (r *Reader) record(b *branch, v Value) {
	if v.Kind == Missing {
		return
	}
	m, at := &r.marks[b.id], int32(len(r.hits))
	if r.has(b.id) {
		r.hits[m.last].next = at
	} else {
		m.first = at
		r.found = append(r.found, b.path)
	}
	m.last = at
	if len(r.hits) == cap(r.hits) {
		// With append alone, a long list would be copied many more times.
		r.hits = slices.Grow(r.hits, len(r.hits))
	}
	r.hits = append(r.hits, hit{value: v, id: b.id})
}

// value reads the value at offset i for b, and returns its end. When nothing
// after it is wanted, last is true, and the end need not be found.
func (r *Reader) value(b *branch, i int, last bool) (end int) {
	s := r.data.Bytes
	last = last && b.uses == 0
	switch opener := byteAt(s, i); {
	case opener == '{' && b.kinds[Key]+b.kinds[KeyOrIndex] > 0:
		end = r.object(b, i, last)
	case opener == '[' && len(b.others) > 0 && r.left >= 0:
		end = r.array(b, i, last)
	case last:
		return len(s)
	default:
		end = skipValue(s, i)
	}
	if b.uses > 0 {
		r.record(b, fromJSONOrNull(s[i:end]))
	}
	return end
}

func (r *Reader) object(b *branch, i int, last bool) int {
	r.visits++
	s, visit, wanted := r.data.Bytes, r.visits, b.kinds[Key]+b.kinds[KeyOrIndex]
	i, more := firstItem(s, i)
	for more {
		key, start := readKey(s, i)
		end := -1
		if b.sketch&sketchBit(key) != 0 {
			if child := b.member(key); r.take(child, visit) {
				wanted--
				end = r.value(child, start, last && wanted == 0)
			}
		}
		if b.kinds[KeyOrIndex] > 0 {
			if child := b.numbered(key); r.take(child, visit) && r.spend(start, end) {
				wanted--
				end = r.value(child, start, last && wanted == 0)
			}
		}
		if end < 0 {
			end = skipValue(s, start)
		} else if wanted == 0 {
			return leave(s, end, last)
		}
		i = end + 1
		if byteAt(s, end) != ',' || byteAt(s, i) != '"' {
			i, more = nextItem(s, end)
		}
	}
	return i
}

// take reports whether there is a child, and its key is new in this object.
func (r *Reader) take(child *branch, visit uint64) bool {
	if child == nil || r.marks[child.id].taken == visit {
		return false
	}
	r.marks[child.id].taken = visit
	return true
}

func (b *branch) numbered(key string) *branch {
	index, ok := dottedIndex(key)
	if !ok {
		return nil
	}
	return b.others[position{KeyOrIndex, index}]
}

func (r *Reader) array(b *branch, i int, last bool) int {
	s, length, wanted := r.data.Bytes, 0, len(b.others)
	if b.fromEnd > 0 {
		var end int
		length, end = countElements(s, i)
		if !r.spend(i, end) {
			return end
		}
	}
	every := b.others[position{kind: Every}]
	i, more := firstItem(s, i)
	for n := 0; more; n++ {
		if !r.spend(i, -1) {
			return leave(s, i, last)
		}
		end := -1
		if every != nil {
			end = r.value(every, i, false)
		}
		if b.kinds[Index]+b.kinds[KeyOrIndex] > 0 {
			positions := []position{{Index, n}, {KeyOrIndex, n}, {Index, n - length}}
			if n >= length {
				positions = positions[:2]
			}
			for _, at := range positions {
				if child := b.others[at]; child != nil && (end < 0 || r.spend(i, end)) {
					wanted--
					end = r.value(child, i, last && wanted == 0)
				}
			}
		}
		if end < 0 {
			end = skipValue(s, i)
		} else if wanted == 0 {
			return leave(s, end, last)
		}
		i, more = nextItem(s, end)
	}
	return i
}

// leave passes over the rest of a container that holds nothing more of interest.
func leave(s string, i int, last bool) int {
	if last {
		return len(s)
	}
	return closeContainer(s, i)
}
