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
	deletions []step
}

// planPruning returns the deletions that follow the steps. Sources go first, so that none is left feeding a bus whose
// subscriptions are gone.
func planPruning(ctx context.Context, c *client.Client, steps []step) ([]step, error) {
	p := pruning{named: map[identity]bool{}, buses: map[resourceKind][]string{}}
	for _, s := range steps {
		p.named[s.identity] = true
		if !slices.Contains(p.buses[s.Resource], s.onBus) {
			p.buses[s.Resource] = append(p.buses[s.Resource], s.onBus)
		}
	}
	for _, find := range []func(context.Context, *client.Client) error{p.findSources, p.findSubscriptions, p.findTypes} {
		if err := find(ctx, c); err != nil {
			return nil, err
		}
	}
	return p.deletions, nil
}

func (p *pruning) findSources(ctx context.Context, c *client.Client) error {
	if len(p.buses[kindSource]) == 0 {
		return nil // A bus of an earlier release has no route to ask.
	}
	sources, err := c.Sources(ctx, "")
	for _, s := range sources {
		p.consider(identity{Resource: kindSource, Name: s.Name}, s.Bus, func(ctx context.Context, c *client.Client) error {
			return c.DeleteSource(ctx, s.Name)
		})
	}
	return err
}

func (p *pruning) findSubscriptions(ctx context.Context, c *client.Client) error {
	for s, err := range c.Subscriptions(ctx, client.SubscriptionQuery{}) {
		if err != nil {
			return err
		}
		p.consider(identity{Resource: kindSubscription, Name: s.ID}, s.Bus, func(ctx context.Context, c *client.Client) error {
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
			p.consider(identity{Resource: kindType, Name: t.Type, Bus: bus}, bus, func(ctx context.Context, c *client.Client) error {
				return c.DeleteEventType(ctx, bus, t.Type)
			})
		}
	}
	return nil
}

// consider plans to remove a stored resource, unless the files name it or have none of its kind on its bus.
func (p *pruning) consider(id identity, bus string, remove func(context.Context, *client.Client) error) {
	if p.named[id] || !slices.Contains(p.buses[id.Resource], bus) {
		return
	}
	p.deletions = append(p.deletions, step{
		heading: heading{identity: id}, Effect: pruned,
		write: func(ctx context.Context, c *client.Client) (writeResult, error) {
			_, err := found(remove(ctx, c))
			return writeResult{changed: true}, err
		},
	})
}
