package eventpath

// An ID names a path within a Set.
type ID int32

// A Set holds data paths as a tree, so that a Reader finds them all in one
// pass. The zero Set is empty. It must not change while a Reader is using it.
type Set struct {
	// branches is indexed by ID. The first two are roots: that of ordinary paths, and that of flat ones.
	branches []*branch
	free     []ID
}

const flatRoot ID = 1

// A branch is a place in the data where a path ends or passes through.
type branch struct {
	members map[string]*branch
	// few repeats the members, while they are quicker to go through than to look up.
	few []*branch
	// sketch has a bit set for each key of members, which spares most other
	// keys the lookup.
	sketch uint64
	// initials is the same for flat paths, where only the start of a key is sure to be that of a member.
	initials uint64
	// others has the children whose step is not a Key.
	others map[position]*branch
	// kinds counts the children of each StepKind.
	kinds [Every + 1]int32
	// fromEnd counts the children with a negative index.
	fromEnd int32
	// uses counts the times that a path which ends here was added.
	uses   int32
	id     ID
	path   Path
	parent *branch
	step   *Step
	// key repeats step.Key.
	key string
	// indirect says that a step on the way here is not a Key. Only such branches can lead to a value that another does.
	indirect bool
}

type position struct {
	kind  StepKind
	index int
}

func sketchBit(key string) uint64 {
	if key == "" {
		return 1
	}
	return 1 << ((len(key)*11 + int(key[0])*3 + int(key[len(key)-1])) & 63)
}

// initialBit takes an empty key to start with a dot, as a dotted key that goes on from it does.
func initialBit(key string) uint64 {
	if key == "" {
		return 1 << ('.' & 63)
	}
	return 1 << (key[0] & 63)
}

// Add counts one more use of a data path.
func (s *Set) Add(p Path) ID {
	if s.branches == nil {
		s.branches = []*branch{{}, {id: flatRoot}}
	}
	b := s.branches[0]
	if p.parsed.flat {
		b = s.branches[flatRoot]
	}
	for i := range p.parsed.steps {
		step := &p.parsed.steps[i]
		child := b.child(step)
		if child == nil {
			child = s.grow(b, step)
		}
		b = child
	}
	b.uses++
	b.path = p
	return b.id
}

// Remove undoes one Add.
func (s *Set) Remove(id ID) {
	b := s.branches[id]
	b.uses--
	for ; b.parent != nil && b.uses == 0 && len(b.members)+len(b.others) == 0; b = b.parent {
		b.parent.prune(b.step)
		s.branches[b.id] = nil
		s.free = append(s.free, b.id)
	}
}

func (b *branch) child(step *Step) *branch {
	if step.Kind == Key {
		return b.member(step.Key)
	}
	return b.others[position{step.Kind, step.Index}]
}

const fewMembers = 12

func (b *branch) member(key string) *branch {
	if b.few == nil {
		return b.members[key]
	}
	for _, child := range b.few {
		if len(child.key) == len(key) && (key == "" || child.key[0] == key[0]) && child.key == key {
			return child
		}
	}
	return nil
}

func (s *Set) grow(parent *branch, step *Step) *branch {
	b := &branch{parent: parent, step: step, key: step.Key, id: ID(len(s.branches))}
	b.indirect = parent.indirect || step.Kind != Key
	if last := len(s.free) - 1; last >= 0 {
		b.id, s.free = s.free[last], s.free[:last]
		s.branches[b.id] = b
	} else {
		s.branches = append(s.branches, b)
	}
	parent.count(step, 1)
	if step.Kind != Key {
		if parent.others == nil {
			parent.others = map[position]*branch{}
		}
		parent.others[position{step.Kind, step.Index}] = b
		return b
	}
	if parent.members == nil {
		parent.members = map[string]*branch{}
	}
	parent.members[step.Key] = b
	parent.sketch |= sketchBit(step.Key)
	parent.initials |= initialBit(step.Key)
	parent.few = append(parent.few, b)
	if len(parent.members) > fewMembers {
		parent.few = nil
	}
	return b
}

func (b *branch) prune(step *Step) {
	b.count(step, -1)
	if step.Kind != Key {
		delete(b.others, position{step.Kind, step.Index})
		return
	}
	delete(b.members, step.Key)
	// A stale bit costs only a lookup, and with many keys most bits are set anyway.
	if len(b.members) <= fewMembers {
		b.sketch, b.initials, b.few = 0, 0, nil
		for key, child := range b.members {
			b.sketch |= sketchBit(key)
			b.initials |= initialBit(key)
			b.few = append(b.few, child)
		}
	}
}

func (b *branch) count(step *Step, change int32) {
	b.kinds[step.Kind] += change
	if step.Index < 0 {
		b.fromEnd += change
	}
}
