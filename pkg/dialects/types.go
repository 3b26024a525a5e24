package dialects

import (
	"hash/maphash"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/eventbus/eventbus/internal/filter/expr"
)

// recentTypes holds the tests of the lists of types that were compiled last. Thousands of subscriptions tend to have the
// same few lists, and this way they share one copy.
var (
	recentTypes     [256]atomic.Pointer[expr.Node]
	recentTypesSeed = maphash.MakeSeed()
)

// maxRecentTypes, in bytes, bounds the memory that a list in recentTypes keeps alive.
const maxRecentTypes = 1 << 10

func oneOfTypes(types []string) expr.Node {
	list := strings.Join(types, " ")
	slot := &recentTypes[maphash.String(recentTypesSeed, list)%uint64(len(recentTypes))]
	isType := func(n expr.Node, name string) bool { return n.Text == name }
	if known := slot.Load(); known != nil && slices.EqualFunc(known.Args, types, isType) {
		return *known
	}
	n := oneOf(expr.TypePath, types)
	if len(list) <= maxRecentTypes {
		slot.Store(&n)
	}
	return n
}
