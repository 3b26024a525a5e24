package dialects

import (
	"sync"

	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/filter/filterindex"
	"github.com/eventbus/eventbus/internal/tenant"
	"github.com/eventbus/eventbus/pkg/event"
)

// tenantIndexes keeps each tenant's filters in an index of their own. So they cost the events of others nothing, however
// they are written, and no problem that they report can quote another's data.
type tenantIndexes[K comparable] struct {
	// mu guards the maps, and is not held during a search.
	mu       sync.RWMutex
	byName   map[string]*filterindex.Index[K]
	tenantOf map[K]string
}

// of returns nil if the event's tenant has no filters.
func (t *tenantIndexes[K]) of(e event.Event) *filterindex.Index[K] {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if len(t.byName) == 0 {
		return nil
	}
	return t.byName[tenant.Of(e)]
}

func (t *tenantIndexes[K]) set(name string, key K, nodes []expr.Node, slots int, shared *filterindex.Index[K]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byName == nil {
		t.byName, t.tenantOf = map[string]*filterindex.Index[K]{}, map[K]string{}
	}
	if t.tenantOf[key] != name {
		t.removeLocked(key)
	}
	if t.byName[name] == nil {
		t.byName[name] = shared.Sibling()
	}
	t.byName[name].Set(key, nodes, slots)
	t.tenantOf[key] = name
}

func (t *tenantIndexes[K]) remove(key K) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.removeLocked(key)
}

func (t *tenantIndexes[K]) removeLocked(key K) {
	name, found := t.tenantOf[key]
	if !found {
		return
	}
	delete(t.tenantOf, key)
	t.byName[name].Remove(key)
	if t.byName[name].Len() == 0 {
		delete(t.byName, name)
	}
}

func (t *tenantIndexes[K]) len() int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return len(t.tenantOf)
}
