package cli

import (
	"context"
	"slices"

	"github.com/eventbus/eventbus/pkg/client"
)

// A pruning collects the deletions of --prune. Each kind is pruned only from the buses on which the files have one of
// that kind, so files without a source say nothing about sources. Buses are never pruned, since their events would go too.
type pruning struct {
	named     map[identity]bool
	buses     map[resourceKind][]string
	owners    map[owner]bool
	deletions []step
	// spared counts what stays only because it is a tenant's.
	spared int
}

// An owner is a tenant, or none, for which the files have a resource of one kind on one bus. Files say nothing about the
// resources of a tenant that they do not name, which the product may have made for its customers.
type owner struct {
	kind        resourceKind
	bus, tenant string
}

// planPruning returns the deletions that follow the steps, and counts what it leaves to tenants. Sources go first, so that
// none is left feeding a bus whose subscriptions are gone.
func planPruning(ctx context.Context, c *client.Client, steps []step) (deletions []step, spared int, _ error) {
	p := pruning{named: map[identity]bool{}, buses: map[resourceKind][]string{}, owners: map[owner]bool{}}
	for _, s := range steps {
		p.named[s.identity], p.owners[owner{s.Resource, s.onBus, s.tenant}] = true, true
		if !slices.Contains(p.buses[s.Resource], s.onBus) {
			p.buses[s.Resource] = append(p.buses[s.Resource], s.onBus)
		}
	}
	for _, find := range []func(context.Context, *client.Client) error{p.findSources, p.findSubscriptions, p.findTypes} {
		if err := find(ctx, c); err != nil {
			return nil, 0, err
		}
	}
	return p.deletions, p.spared, nil
}

func (p *pruning) findSources(ctx context.Context, c *client.Client) error {
	if len(p.buses[kindSource]) == 0 {
		return nil // A bus of an earlier release has no route to ask.
	}
	sources, err := c.Sources(ctx, client.SourceQuery{})
	for _, s := range sources {
		p.consider(candidate{identity: identity{Resource: kindSource, Name: s.Name}, onBus: s.Bus, tenant: s.Tenant}, func(ctx context.Context, c *client.Client) error {
			_, err := c.DeleteSource(ctx, s.Name)
			return err
		})
	}
	return err
}

func (p *pruning) findSubscriptions(ctx context.Context, c *client.Client) error {
	for s, err := range c.Subscriptions(ctx, client.SubscriptionQuery{}) {
		if err != nil {
			return err
		}
		stored := candidate{identity: identity{Resource: kindSubscription, Name: s.ID}, onBus: s.Bus, tenant: s.Tenant}
		// A tenant's token cannot give a name.
		stored.tenantMade = s.Tenant != "" && s.Name == ""
		p.consider(stored, func(ctx context.Context, c *client.Client) error {
			_, err := c.DeleteSubscription(ctx, s.ID, s.Version)
			return err
		})
	}
	return nil
}

func (p *pruning) findTypes(ctx context.Context, c *client.Client) error {
	for _, bus := range p.buses[kindType] {
		// A bus that is not found is one that the files have yet to create.
		types, err := client.Collect(c.EventTypes(ctx, bus), 0)
		if _, err := found(err); err != nil {
			return err
		}
		for _, t := range slices.DeleteFunc(types, func(t client.EventType) bool { return !t.Declared }) {
			p.consider(candidate{identity: identity{Resource: kindType, Name: t.Type, Bus: bus}, onBus: bus}, func(ctx context.Context, c *client.Client) error {
				_, err := c.DeleteEventType(ctx, bus, t.Type)
				return err
			})
		}
	}
	return nil
}

// A candidate is a stored resource.
type candidate struct {
	identity
	onBus, tenant string
	// tenantMade is set if its tenant may have made it.
	tenantMade bool
}

// consider plans to remove a resource, unless the files name it or have none of its kind on its bus, or it is left to its
// tenant.
func (p *pruning) consider(stored candidate, remove func(context.Context, *client.Client) error) {
	if p.named[stored.identity] || !slices.Contains(p.buses[stored.Resource], stored.onBus) {
		return
	}
	if stored.tenantMade || stored.tenant != "" && !p.owners[owner{stored.Resource, stored.onBus, stored.tenant}] {
		p.spared++
		return
	}
	p.deletions = append(p.deletions, step{
		heading: heading{identity: stored.identity}, Effect: pruned,
		write: func(ctx context.Context, c *client.Client) (writeResult, error) {
			_, err := found(remove(ctx, c))
			return writeResult{changed: true}, err
		},
	})
}
