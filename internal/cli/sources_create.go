package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"net/url"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/input"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/source"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
)

// A writtenSource is the output of `sources create`, `update` and `rotate` with -o json.
type writtenSource struct {
	resource.Source
	WebhookURL string `json:"webhookurl,omitempty"`
	// Secret is set if the command made it up, and can never be read again.
	Secret string `json:"secret,omitempty"`
}

const sourceTenantUsage = "give its events to the tenant with this `name`, whichever the sender names"

func (p *program) createSourceCommand() *cobra.Command {
	var flags sourceFlags
	var file string
	cmd := &cobra.Command{
		Use:        "create NAME (--kind KIND | -f FILE)",
		SuggestFor: []string{"add", "new", "put"},
		Short:      "Create a source, and print the URL to give its sender",
		Long: `Create a source from flags, or from a file that flags add to. It prints the URL
to give the sender.

For github, gitlab and generic you choose the secret. If you give none, one is
made up and shown once. Stripe, Shopify, Slack and senders of Standard Webhooks
choose it themselves, so give the one that they show.`,
		Example: `  eventbus sources create repo --kind github
  eventbus sources create billing --kind stripe --secret-file stripe-secret.txt
  eventbus sources create alerts --kind generic --verify bearer \
      --split '$.data.alerts' --attribute 'type=alert.<$.data.status>'
  eventbus sources create orders --kind nats --nats-url nats://nats.example.com:4222 --stream ORDERS

  # The settings from a file that holds no secret, and the secret from standard input
  eventbus sources create repo -f repo.yaml --secret-file -`,
		Args:              takes(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags.add(cmd)
	p.addTenantFlag(cmd, &flags.tenant, sourceTenantUsage)
	cmd.Flags().StringVarP(&file, "file", "f", "", "a `file` that holds the source, or - for standard input")
	p.addBusFlag(cmd, &flags.bus)
	return p.remote(cmd, p.requireAccess(access.ManageBus, func(ctx context.Context, c *client.Client, args []string) (err error) {
		var d sourceDefinition
		switch {
		case file == "" && flags.kind.value == "":
			return misuse("say who sends, such as --kind github, or name a file with -f")
		case file == "-" && flags.secret.file == "-":
			return misuse("standard input can hold the source or the secret, but not both")
		case file != "":
			if d, err = p.readSource(ctx, file, args[0]); err != nil {
				return err
			}
		}
		// A file means here what it means to apply, which does not read EVENTBUS_BUS.
		if d.Name = args[0]; file == "" || cmd.Flags().Changed("bus") && spelling(cmd.Flags(), "bus") == "--bus" {
			d.settings.Bus = flags.bus
		}
		_, err = c.Source(ctx, d.Name)
		exists, err := found(err)
		if exists {
			err = withHint(fmt.Errorf("source %s exists already", d.Name), "`eventbus sources update %s` or `eventbus apply` changes it", d.Name)
		}
		if err != nil {
			return err
		}
		return p.writeSource(cmd, c, d, &flags, 0)
	}))
}

// readSource returns the source in a file that has the name, or that has none. The file's other values are left to apply.
func (p *program) readSource(ctx context.Context, file, name string) (none sourceDefinition, _ error) {
	var sources []sourceDefinition
	values := 0
	for v, err := range p.values(ctx, file) {
		if values++; err != nil {
			return none, withoutSecrets(err)
		}
		// This command's files need not say what they hold, and of all resources only a source has a kind.
		usual := kindSubscription
		if _, hasKind := jsonscan.Child(string(v.JSON), "kind"); hasKind {
			usual = kindSource
		}
		kind, err := resourceOf(v, usual)
		if err != nil {
			return none, err
		}
		if kind != kindSource {
			continue
		}
		d, err := parseSource(withoutResource(v))
		if err != nil {
			return none, err
		}
		d.Name = cmp.Or(d.Name, name)
		sources = append(sources, d)
	}
	if len(sources) == 0 {
		return none, fmt.Errorf("%s holds no source; one has a kind, as in kind: github", displayName(file))
	}
	sources, err := onlyNamed(sources, kindSource, name)
	if err != nil {
		return none, err
	}
	if values > 1 {
		p.note("only the source %s is taken from %s; `eventbus apply` takes all of it", name, displayName(file))
	}
	return sources[0], nil
}

func (p *program) updateSourceCommand() *cobra.Command {
	var flags sourceFlags
	cmd := &cobra.Command{
		Use:        "update NAME",
		SuggestFor: []string{"set", "edit"},
		Short:      "Change some settings of a source, and keep the others",
		Long: `Change some settings of a source, and keep the others. An empty value removes an
attribute, the split, the subject or the user.

A secret that is given replaces all others at once, as is right for one that has
leaked. To change it without refusing a webhook meanwhile, use rotate.`,
		Example: `  eventbus sources update alerts --attribute 'subject=<$.data.labels.alertname>'
  eventbus sources update alerts --split ''
  eventbus sources update repo --secret-file new-secret.txt`,
		Args:              takes(1, 1),
		ValidArgsFunction: p.liveName(sourceNames),
	}
	flags.add(cmd)
	p.addTenantFlag(cmd, &flags.tenant, sourceTenantUsage)
	cmd.Flags().StringVarP(&flags.bus, "bus", "b", "", "the `name` of the bus that its events go to from now on")
	completeFlag(cmd, "bus", p.live(busNames))
	var settings []*pflag.Flag
	cmd.Flags().VisitAll(func(f *pflag.Flag) { settings = append(settings, f) })
	return p.remote(cmd, p.requireAccess(access.ManageBus, func(ctx context.Context, c *client.Client, args []string) error {
		if !slices.ContainsFunc(settings, func(f *pflag.Flag) bool { return f.Changed }) {
			return misuse("say what to change, such as with --attribute or --secret-file")
		}
		stored, err := c.Source(ctx, args[0])
		if err != nil {
			return explainMissingSource(ctx, c, args[0], err)
		}
		d := sourceDefinition{settings: stored.SourceSettings}
		d.Name, d.settings.Bus = stored.Name, cmp.Or(flags.bus, stored.Bus)
		return p.writeSource(cmd, c, d, &flags, stored.Version)
	}))
}

// writeSource stores d as the flags change it. version is that of the stored source, and 0 for a new one.
func (p *program) writeSource(cmd *cobra.Command, c *client.Client, d sourceDefinition, flags *sourceFlags, version uint64) error {
	secret, err := p.readSecret(cmd, flags.secret)
	if err != nil {
		return err
	}
	settings, err := flags.overlay(d.settings, secret)
	if err != nil {
		return err
	}
	if _, err := c.Bus(cmd.Context(), settings.Bus); err != nil {
		return explainMissingBus(cmd.Context(), c, settings.Bus, err)
	}
	var madeUp string
	if len(settings.Secrets) == 0 && takesSecrets(settings) {
		if madeUp, err = secretFor(settings, c.URL()+source.Path(d.Name)); err != nil {
			return err
		}
		settings.Secrets = []string{madeUp}
	}
	written, err := c.PutSource(cmd.Context(), d.Name, settings)
	if err != nil {
		return locateRefusal(d.origin, err)
	}
	outcome := updated
	switch version {
	case 0:
		outcome = created
	case written.Version:
		outcome = unchanged
	}
	p.printWrittenSource(writtenSource{written, webhookURL(c, written), madeUp}, d.origin, terminal.Escape(string(outcome)))
	if outcome == created && !p.json() {
		p.adviseOnSender(written, c.URL())
	}
	return nil
}

// printWrittenSource prints what the sender needs to know, after a line that says what became of the source.
func (p *program) printWrittenSource(s writtenSource, origin input.Value, outcome terminal.Text) {
	p.printWarnings(origin, asWarnings(s.Warnings))
	if p.json() {
		p.out.JSON(s)
		return
	}
	p.out.Line("%s source %s %s", markGood, terminal.Bold.Of(s.Name), outcome)
	var d details
	d.row(s.WebhookURL != "", "URL", "%s", s.WebhookURL)
	d.row(s.Secret != "", "secret", "%s", s.Secret)
	for _, fingerprint := range s.Fingerprints {
		d.row(true, "verifies with", "%s", fingerprint)
	}
	d.row(s.Kind == resource.SourceNATS, "reads", "%s", streamText(s.Source))
	d.row(true, "bus", "%s", s.Bus)
	d.row(s.Tenant != "", "tenant", "%s", s.Tenant)
	p.out.Table("  ", &d.Table)
	if s.Secret != "" {
		p.noteSecretShownOnce()
	}
}

func (p *program) adviseOnSender(s resource.Source, busURL string) {
	if s.Path != "" && isLoopback(busURL) {
		p.note("only this machine reaches that URL; give a sender elsewhere the bus's public address, with the same path")
	}
	p.note("`eventbus sources status %s` shows what arrives, and why anything is refused", s.Name)
}

func isLoopback(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil {
		return false
	}
	ip, err := netip.ParseAddr(parsed.Hostname())
	return parsed.Hostname() == "localhost" || err == nil && ip.IsLoopback()
}
