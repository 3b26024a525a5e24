package cli

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/textfile"
	"github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/subscription"
)

const defaultURL = "http://" + app.DefaultListen

// A connection holds the flags that say how to reach a bus.
type connection struct {
	url, token, caFile string
	tls                *tls.Config // in place of caFile
	// caller is what the bus has said of the token, or nil if it has not been asked.
	caller *access.Principal
}

// An action is the work of a command that calls a bus.
type action func(ctx context.Context, c *client.Client, args []string) error

// remote makes cmd a command that calls a bus.
func (p *program) remote(cmd *cobra.Command, run action) *cobra.Command {
	flags := cmd.Flags()
	flags.SortFlags = false
	p.addOutputFlag(cmd)
	flags.StringVar(&p.bus.url, "url", defaultURL, "the bus's `URL`")
	flags.StringVar(&p.bus.token, "token", "", "a bearer `token`, best given by its variable")
	flags.StringVar(&p.bus.caFile, "ca", "", "a PEM `file` of authorities to trust for https")
	withVariables(flags, "url", "token", "ca")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := p.connect()
		if err != nil {
			return err
		}
		defer c.Close()
		if err := p.useTokensBus(cmd.Context(), cmd, c); err != nil {
			return err
		}
		return run(cmd.Context(), c, args)
	}
	return cmd
}

func (p *program) connect() (*client.Client, error) {
	// A command reports a refusal at once. Those that try again do so themselves, and say that they do.
	config := client.Config{RetryFor: client.NoRetries, URL: p.bus.url, Token: p.bus.token, TLS: p.bus.tls, UserAgent: "eventbus/" + p.Build.Version}
	if p.bus.caFile != "" {
		pem, err := textfile.Read(p.bus.caFile)
		if err != nil {
			return nil, fileError(err)
		}
		config.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
		if !config.TLS.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no certificate; give a PEM file, which has a BEGIN CERTIFICATE line", p.bus.caFile)
		}
	}
	c, err := client.New(config)
	if err != nil {
		return nil, usageError{err}
	}
	return c, nil
}

// addBusFlag adds the flag of the commands that work on one log.
func (p *program) addBusFlag(cmd *cobra.Command, bus *string) {
	cmd.Flags().StringVarP(bus, "bus", "b", resource.DefaultBus, "the `name` of the bus")
	withVariables(cmd.Flags(), "bus")
	completeFlag(cmd, "bus", p.live(busNames))
}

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

// orNearest adds a hint to err if it says that nothing has this name.
func orNearest(ctx context.Context, c *client.Client, err error, kind, name string, list lister, command string) error {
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

func aboutSubscription(ctx context.Context, c *client.Client, name string, err error) error {
	if client.HasStatus(err, http.StatusNotFound) {
		if outside := outsideNarrowing("subscription", name, askCaller(ctx, c).Subscriptions()); outside != nil {
			return outside
		}
	}
	return orNearest(ctx, c, err, "subscription", name, subscriptionNames, "subscriptions")
}

func aboutBus(ctx context.Context, c *client.Client, name string, err error) error {
	if client.HasStatus(err, http.StatusNotFound) {
		switch outside := outsideNarrowing("bus", name, askCaller(ctx, c).Describe().Buses); {
		case outside != nil && name == resource.DefaultBus:
			return withHint(outside, "name another; most commands take it as --bus or from EVENTBUS_BUS")
		case outside != nil:
			return outside
		}
	}
	return orNearest(ctx, c, err, "bus", name, busNames, "buses")
}

// unlessInterrupted is for commands that run until they are stopped, which is then no failure.
func unlessInterrupted(err error) error {
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
