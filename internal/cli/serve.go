package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/quota"
	"github.com/eventbus/eventbus/internal/terminal"
)

type serveOptions struct {
	config                       app.Config
	sync, logLevel, logFormat    choice
	allowSinks, allowTenantSinks words
}

func (p *program) serveCommand() *cobra.Command {
	o := &serveOptions{
		sync:      oneOf("always", "interval"),
		logLevel:  choice{value: "info", allowed: []string{"debug", "info", "warn", "error"}},
		logFormat: oneOf("text", "json"),
	}
	cmd := &cobra.Command{
		Use:        "serve",
		SuggestFor: []string{"start", "run", "server"},
		Short:      "Run the bus, with its API and its console",
		Long: `Run the bus, with its API and its console. It keeps everything in --data-dir,
or with --nats-url in an external NATS server or cluster.

SIGINT or SIGTERM stops it cleanly: it closes its intake, and waits for the
deliveries in flight. A second signal cuts that wait short; nothing is lost,
but those events are then sent again.

Each flag has the variable shown in brackets. A flag wins over its variable.`,
		Example: `  # On this machine only, so no token is needed
  eventbus serve

  # For the network, with tokens, TLS and sinks in a private range
  EVENTBUS_TOKENS="admin:$ADMIN_SECRET,publish:$PUBLISH_SECRET" eventbus serve \
      --listen :8443 --tls-cert bus.pem --tls-key bus.key --allow-sink 10.0.0.0/8 \
      --data-dir /var/lib/eventbus --max-store 50GiB

  # One of several replicas on a NATS cluster
  eventbus serve --nats-url nats://a:4222,nats://b:4222,nats://c:4222 --replicas 3 --shards 8`,
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.prepare(cmd.Flags()); err != nil {
				return err
			}
			o.config.Version, o.config.Logger = p.Build.Version, p.logger(o.logLevel.value, o.logFormat.value)
			return p.serve(cmd.Context(), o.config)
		},
	}
	o.addFlags(cmd)
	return cmd
}

func (o *serveOptions) addFlags(cmd *cobra.Command) {
	f, c, s := cmd.Flags(), &o.config, &o.config.Store
	f.SortFlags = false
	f.StringVar(&c.Listen, "listen", app.DefaultListen, "the `address` to serve on; port 0 takes a free one")
	addDataDirFlag(f, s)
	o.sync.add(cmd, "sync", "", "sync each write to disk, or trade safety from power loss for speed")
	addBudgetFlags(f, s, "a share of the free space")
	f.Var((*count)(&c.Shards), "shards", "the shards of the bus \"default\", fixed when it is first made")

	addNATSFlags(f, s)
	addReplicasFlag(f, s)

	f.Var((*words)(&c.Tokens), "tokens", "the tokens to accept, as scope:secret, where scope is publish, read, consume or admin; EVENTBUS_TOKEN is instead the one secret that other commands send")
	f.StringVar(&c.TokenFile, "token-file", "", "a `file` with a scope:secret on each line")
	f.BoolVar(&c.Insecure, "insecure", false, "serve the network without tokens")
	f.StringVar(&c.TLSCertFile, "tls-cert", "", "a certificate `file`, to serve https")
	f.StringVar(&c.TLSKeyFile, "tls-key", "", "the key `file` of --tls-cert")
	f.Var((*words)(&c.AllowHosts), "allow-host", "host names that the bus answers to when it has no tokens")

	f.Var(&o.allowSinks, "allow-sink", "private ranges that sinks may be in, such as 10.0.0.0/8")
	f.StringVar(&c.SinkCAFile, "sink-ca", "", "a PEM `file` of more authorities to trust for sinks")
	f.StringVar(&c.SinkCertFile, "sink-cert", "", "a client certificate `file` to show to sinks")
	f.StringVar(&c.SinkKeyFile, "sink-key", "", "the key `file` of --sink-cert")
	f.StringVar(&c.SinkProxy, "sink-proxy", "", "the `URL` of a forward proxy through which to reach HTTP sinks and token endpoints")
	f.Var((*words)(&c.SinkNoProxy), "sink-no-proxy", "hosts and ranges to reach without --sink-proxy, such as example.com,10.0.0.0/8")

	o.addTenantFlags(f)
	f.StringVar(&c.OTLPEndpoint, "otlp-endpoint", "", "the `URL` of an OTLP/HTTP collector to send traces to, in place of OTEL_EXPORTER_OTLP_ENDPOINT")
	o.logLevel.add(cmd, "log-level", "", "the least that is logged")
	o.logFormat.add(cmd, "log-format", "", "the form of the log, on standard error")

	f.VisitAll(func(flag *pflag.Flag) { withVariables(f, flag.Name) })
}

func (o *serveOptions) addTenantFlags(f *pflag.FlagSet) {
	c, q := &o.config, &o.config.TenantQuotas
	c.MaxTenantSubscriptions = bus.DefaultTenantSubscriptions
	*q = quota.Limits{Requests: quota.DefaultRequests, Changes: quota.DefaultChanges, Waiting: quota.DefaultWaiting}
	f.Var(&o.allowTenantSinks, "allow-tenant-sink", "private ranges that the sinks of tenants may be in; --allow-sink does not count for them")
	f.Var((*count)(&c.MaxTenantSubscriptions), "max-tenant-subscriptions", "the subscriptions that one tenant may have")
	f.Var((*count)(&q.Requests), "max-tenant-requests", "the requests that one tenant's tokens may make in a second, on each replica")
	f.Var((*count)(&q.Changes), "max-tenant-changes", "those of them in a minute that change a subscription, or test, resend, replay or redrive")
	f.Var((*count)(&q.Waiting), "max-tenant-waiting", "the tails and waiting workers that one tenant may have on each replica")
	f.Var((*words)(&c.FrameAncestors), "frame-ancestors", "origins whose pages may embed the portal, such as https://app.example.com")
}

// prepare completes the configuration, and refuses flags of which one would be ignored.
func (o *serveOptions) prepare(flags *pflag.FlagSet) error {
	c, s := &o.config, &o.config.Store
	s.SyncInterval = o.sync.value == "interval"
	errs := []error{
		prepareStore(flags, s),
		checkClash(flags, "sync", "nats-url", "an external server follows its own sync_interval"),
		checkClash(flags, "insecure", "tokens", "a bus with tokens always asks for one"),
		checkClash(flags, "insecure", "token-file", "a bus with tokens always asks for one"),
	}
	errs = append(errs, checkNeeds(flags, [][2]string{
		{"tls-cert", "tls-key"}, {"tls-key", "tls-cert"}, {"sink-cert", "sink-key"}, {"sink-key", "sink-cert"}, {"sink-no-proxy", "sink-proxy"},
	})...)
	for _, name := range []string{"max-tenant-subscriptions", "max-tenant-requests", "max-tenant-changes", "max-tenant-waiting"} {
		if flags.Lookup(name).Value.String() == "0" {
			errs = append(errs, misuse("%s must be at least 1; there is always a limit, so give a large one for next to none", spelling(flags, name)))
		}
	}
	var sinksErr, tenantsErr error
	c.AllowSinks, sinksErr = parseRanges(spelling(flags, "allow-sink"), o.allowSinks)
	c.AllowTenantSinks, tenantsErr = parseRanges(spelling(flags, "allow-tenant-sink"), o.allowTenantSinks)
	return errors.Join(append(errs, sinksErr, tenantsErr)...)
}

func parseRanges(flag string, texts []string) (ranges []netip.Prefix, _ error) {
	var errs []error
	for _, text := range texts {
		prefix, err := parseRange(text)
		if err != nil {
			errs = append(errs, misuse("%s: %q is not a range such as 10.0.0.0/8, nor an IP address", flag, text))
		}
		ranges = append(ranges, prefix)
	}
	return ranges, errors.Join(errs...)
}

func parseRange(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Prefix(address.BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	return prefix.Masked(), err
}

var logLevels = map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

func (p *program) logger(level, format string) *slog.Logger {
	options := &slog.HandlerOptions{Level: logLevels[level]}
	if format == "json" {
		return slog.New(slog.NewJSONHandler(terminal.JSONWriter(p.Stderr), options))
	}
	return slog.New(slog.NewTextHandler(p.Stderr, options))
}

func (p *program) serve(ctx context.Context, config app.Config) error {
	// Opening the store and stopping take memory too.
	pacing, stopPacing := context.WithCancel(context.WithoutCancel(ctx))
	var pacer sync.WaitGroup
	defer pacer.Wait()
	defer stopPacing()
	var started atomic.Pointer[app.App]
	pacer.Go(func() {
		paceCollector(pacing, p.Getenv, func() (count int, counted bool) {
			if bus := started.Load(); bus != nil {
				return bus.Subscriptions() + tenantWeight*bus.Tenants(), true
			}
			return 0, false
		})
	})

	bus, err := app.Start(ctx, config)
	if err != nil {
		if ctx.Err() != nil {
			config.Logger.Info("stopped before it was ready")
			return nil
		}
		return err
	}
	started.Store(bus)
	if err := bus.Wait(ctx); err != nil {
		// Nothing can be saved any more, so no delivery is waited for.
		cutShort, cancel := context.WithCancel(ctx)
		cancel()
		return errors.Join(err, unlessInterrupted(bus.Stop(cutShort)))
	}
	config.Logger.Info("stopping; a second signal cuts short the wait for deliveries in flight")
	err = bus.Stop(p.abort)
	switch {
	case p.abort.Err() != nil:
		config.Logger.Warn("stopped in a hurry; deliveries that were in flight will be sent again")
		return &failure{err: unlessInterrupted(err), code: exitInterrupted}
	case err != nil:
		return fmt.Errorf("the stop was not clean: %w", err)
	}
	config.Logger.Info("stopped")
	return nil
}
