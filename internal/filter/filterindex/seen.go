package filterindex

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
