package catalog

import (
	"maps"
	"slices"
)

// tenantIDs has the ids of one tenant's subscriptions, so that its list costs the same however many others there are.
type tenantIDs struct {
	members map[string]struct{}
	sorted  []string // It is nil after the members have changed.
}

// indexTenant follows a change of one subscription. It needs the lock.
func (c *Catalog) indexTenant(old, next *Subscription) {
	if old != nil && next != nil && old.Tenant == next.Tenant {
		return
	}
	if old != nil && old.Tenant != "" {
		ids := c.tenants[old.Tenant]
		delete(ids.members, old.ID)
		ids.sorted = nil
		if len(ids.members) == 0 {
			delete(c.tenants, old.Tenant)
		}
	}
	if next != nil && next.Tenant != "" {
		if c.tenants[next.Tenant] == nil {
			c.tenants[next.Tenant] = &tenantIDs{members: map[string]struct{}{}}
		}
		ids := c.tenants[next.Tenant]
		ids.members[next.ID], ids.sorted = struct{}{}, nil
	}
}

// IDs returns the ids of a tenant's subscriptions, or of all if tenant is empty, in order. The caller must not change them.
func (c *Catalog) IDs(tenant string) []string {
	if tenant == "" {
		return c.allIDs()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	ids := c.tenants[tenant]
	if ids == nil {
		return nil
	}
	if ids.sorted == nil {
		ids.sorted = slices.Sorted(maps.Keys(ids.members))
	}
	return ids.sorted
}

// maxChangedIDs bounds the changes that are remembered for the next list. After more, all ids are sorted anew.
const maxChangedIDs = 10_000

// noteID follows the creation or deletion of a subscription. It needs the lock.
func (c *Catalog) noteID(id string, exists bool) {
	if len(c.changedIDs) >= maxChangedIDs {
		c.changedIDs = nil
	}
	if c.changedIDs != nil {
		c.changedIDs[id] = exists
	}
}

// allIDs sorts without the catalog's lock, for which every event would wait, and sorts only what has changed.
func (c *Catalog) allIDs() []string {
	c.sorting.Lock()
	defer c.sorting.Unlock()
	c.mu.Lock()
	changed := c.changedIDs
	c.changedIDs = map[string]bool{}
	if changed == nil {
		c.sortedIDs = slices.AppendSeq(make([]string, 0, len(c.subscriptions)), maps.Keys(c.subscriptions))
	}
	c.mu.Unlock()
	switch {
	case changed == nil:
		slices.Sort(c.sortedIDs)
	case len(changed) > 0:
		c.sortedIDs = withChanges(c.sortedIDs, changed)
	}
	return c.sortedIDs
}

// withChanges returns a copy of sorted that has those of the changed ids which exist, and lacks the others.
func withChanges(sorted []string, changed map[string]bool) []string {
	next := make([]string, 0, len(sorted)+len(changed))
	for _, id := range slices.Sorted(maps.Keys(changed)) {
		i, found := slices.BinarySearch(sorted, id)
		next, sorted = append(next, sorted[:i]...), sorted[i:]
		if found {
			sorted = sorted[1:]
		}
		if changed[id] {
			next = append(next, id)
		}
	}
	return append(next, sorted...)
}

// TenantCount returns how many tenants have a subscription.
func (c *Catalog) TenantCount() int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.tenants)
}

// CountOfTenant returns how many subscriptions a tenant has, or would have with those of some more ids.
func (c *Catalog) CountOfTenant(tenant string, more ...string) (count int) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if ids := c.tenants[tenant]; ids != nil {
		count = len(ids.members)
	}
	for _, id := range more {
		if c.subscriptions[id] == nil {
			count++
		}
	}
	return count
}

// Tenants returns the names of those that have subscriptions, in no order.
func (c *Catalog) Tenants() []string {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.Collect(maps.Keys(c.tenants))
}
