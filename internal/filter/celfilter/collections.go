package celfilter

import (
	"iter"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// items yields the elements of a list or the keys of a map, and nothing for any other value.
func items(v ref.Val) iter.Seq[ref.Val] {
	return func(yield func(ref.Val) bool) {
		if container, ok := v.(traits.Iterable); ok {
			for it := container.Iterator(); it.HasNext() == types.True && yield(it.Next()); {
			}
		}
	}
}

// equal is CEL's ==. Lists that share their parts can be exponentially larger than the memory that they take.
func (r *run) equal(a, b ref.Val) bool {
	r.spend(nodeWork + min(textBytes(a), textBytes(b))/comparedBytes)
	switch a := a.(type) {
	case types.String, types.Double, types.Int, types.Bool: // They are the usual ones, and quicker to tell than an interface.
	case *types.Optional:
		if b, ok := b.(*types.Optional); ok && a.HasValue() && b.HasValue() {
			return r.equal(a.GetValue(), b.GetValue())
		}
	case traits.Mapper:
		b, ok := b.(traits.Mapper)
		return ok && sizeOf(a) == sizeOf(b) && r.equalMembers(a, b)
	case traits.Lister:
		b, ok := b.(traits.Lister)
		return ok && sizeOf(a) == sizeOf(b) && r.equalElements(a, b)
	}
	return types.Equal(a, b) == types.True
}

func (r *run) equalMembers(a, b traits.Mapper) bool {
	for key := range items(a) {
		r.spend(4*nodeWork + textBytes(key)/searchedBytes)
		if other, found := b.Find(key); !found || !r.equal(a.Get(key), other) {
			return false
		}
	}
	return true
}

func (r *run) equalElements(a, b traits.Lister) bool {
	for i := range types.Int(sizeOf(a)) {
		r.spend(nodeWork)
		if !r.equal(a.Get(i), b.Get(i)) {
			return false
		}
	}
	return true
}

func (r *run) inList(args []ref.Val) ref.Val {
	list, ok := args[1].(traits.Lister)
	if !ok {
		return nil
	}
	for i := range types.Int(sizeOf(list)) {
		if r.equal(args[0], list.Get(i)) {
			return types.True
		}
	}
	return types.False
}

// addLists copies two lists into one. cel-go would keep a view of both, whose elements take longer to reach with each +.
func (r *run) addLists(args []ref.Val) ref.Val {
	a, isList := args[0].(traits.Lister)
	b, areLists := args[1].(traits.Lister)
	if !isList || !areLists {
		return nil
	}
	if _, grows := a.(traits.MutableLister); grows { // It is the result of a map or a filter that is under way.
		r.allocate(valueBytes * sizeOf(b))
		return nil
	}
	size := sizeOf(a) + sizeOf(b)
	r.spend(nodeWork * size)
	r.allocate(containerBytes + valueBytes*size)
	return types.NewRefValList(adapter, slices.AppendSeq(slices.AppendSeq(make([]ref.Val, 0, size), items(a)), items(b)))
}
