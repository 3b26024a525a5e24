package catalog

import (
	"iter"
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
	c.mu.Lock()
	defer c.mu.Unlock()
	switch ids := c.tenants[tenant]; {
	case tenant == "":
		return sortOnce(&c.sortedIDs, maps.Keys(c.subscriptions))
	case ids == nil:
		return nil
	default:
		return sortOnce(&ids.sorted, maps.Keys(ids.members))
	}
}

func sortOnce(sorted *[]string, ids iter.Seq[string]) []string {
	if *sorted == nil {
		*sorted = slices.Sorted(ids)
	}
	return *sorted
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
