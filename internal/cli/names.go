package cli

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// maxCandidates bounds the names fetched for a suggestion or a completion, which must be quick.
const maxCandidates = 300

// A lister returns the names that may be wanted, given the arguments so far and a part of the name.
type lister func(ctx context.Context, c *client.Client, args []string, part string) ([]string, error)

// namesWith returns the first names in a list that hold the part. An item whose name is empty is left out.
func namesWith[T any](items iter.Seq2[T, error], part string, nameOf func(T) string) ([]string, error) {
	var names []string
	for item, err := range items {
		if err != nil || len(names) == maxCandidates {
			return names, err
		}
		if name := nameOf(item); name != "" && strings.Contains(name, part) {
			names = append(names, name)
		}
	}
	return names, nil
}

func subscriptionNames(ctx context.Context, c *client.Client, _ []string, part string) ([]string, error) {
	return namesWith(c.Subscriptions(ctx, client.SubscriptionQuery{Search: part}), part, func(s subscription.Subscription) string { return s.ID })
}

func pullSubscriptionNames(ctx context.Context, c *client.Client, _ []string, part string) ([]string, error) {
	names, err := namesWith(c.Subscriptions(ctx, client.SubscriptionQuery{Search: part}), part, func(s subscription.Subscription) string {
		if s.Protocol != subscription.ProtocolPull {
			return ""
		}
		return s.ID
	})
	if client.HasStatus(err, http.StatusForbidden) {
		// A worker's token may list nothing, but names its own.
		return askCaller(ctx, c).Subscriptions(), err
	}
	return names, err
}

// busNames includes the system bus.
func busNames(ctx context.Context, c *client.Client, _ []string, _ string) ([]string, error) {
	buses, err := c.AllBuses(ctx)
	switch {
	case client.HasStatus(err, http.StatusBadRequest):
		// An earlier release has no system bus, and refuses to be asked for it.
		buses, err = c.Buses(ctx)
	case client.HasStatus(err, http.StatusForbidden):
		// A producer's token may list nothing, but names its own.
		return askCaller(ctx, c).Describe().Buses, err
	}
	var names []string
	for _, b := range buses {
		names = append(names, b.Name)
	}
	return names, err
}

// explainMissing adds a hint to err if it says that nothing has this name.
func explainMissing(ctx context.Context, c *client.Client, err error, kind, name string, list lister, command string) error {
	if !client.HasStatus(err, http.StatusNotFound) {
		return err
	}
	names, listErr := list(ctx, c, nil, "")
	if client.HasStatus(listErr, http.StatusForbidden) {
		// The bus's own words would send this token to a list that it may not read.
		return fmt.Errorf("there is no %s %q", kind, name)
	}
	if listErr != nil || slices.Contains(names, name) {
		return err
	}
	if len(names) < maxCandidates { // otherwise it may exist, and something in it be missing
		err = fmt.Errorf("there is no %s %q%s", kind, name, didYouMean(name, names))
	}
	return withHint(err, "`eventbus %s list` shows them", command)
}

func explainMissingSubscription(ctx context.Context, c *client.Client, name string, err error) error {
	if client.HasStatus(err, http.StatusNotFound) {
		if outside := outsideNarrowing("subscription", name, askCaller(ctx, c).Subscriptions()); outside != nil {
			return outside
		}
	}
	return explainMissing(ctx, c, err, "subscription", name, subscriptionNames, "subscriptions")
}

func explainMissingBus(ctx context.Context, c *client.Client, name string, err error) error {
	if client.HasStatus(err, http.StatusNotFound) {
		switch outside := outsideNarrowing("bus", name, askCaller(ctx, c).Describe().Buses); {
		case outside != nil && name == resource.DefaultBus:
			return withHint(outside, "name another; most commands take it as --bus or from EVENTBUS_BUS")
		case outside != nil:
			return outside
		}
	}
	return explainMissing(ctx, c, err, "bus", name, busNames, "buses")
}

func sourceNames(ctx context.Context, c *client.Client, _ []string, _ string) ([]string, error) {
	sources, err := c.Sources(ctx, client.SourceQuery{})
	var names []string
	for _, s := range sources {
		names = append(names, s.Name)
	}
	return names, err
}

func explainMissingSource(ctx context.Context, c *client.Client, name string, err error) error {
	return explainMissing(ctx, c, err, "source", name, sourceNames, "sources")
}

func tokenNames(ctx context.Context, c *client.Client, _ []string, part string) ([]string, error) {
	return namesWith(c.Tokens(ctx, client.TokenQuery{}), part, func(t resource.Token) string { return t.Name })
}

func explainMissingToken(ctx context.Context, c *client.Client, name string, err error) error {
	if strings.HasPrefix(name, "flag:") || strings.HasPrefix(name, "file:") {
		return err // The bus says why such a token is not among the stored ones.
	}
	return explainMissing(ctx, c, err, "token", name, tokenNames, "tokens")
}

func tenantNames(ctx context.Context, c *client.Client, _ []string, part string) ([]string, error) {
	return namesWith(c.Tenants(ctx), part, func(t resource.Tenant) string { return t.Name })
}
