package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/input"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
)

func (p *program) rotateCommand() *cobra.Command {
	var secret secretFlags
	var finish bool
	cmd := &cobra.Command{
		Use:        "rotate NAME [--finish]",
		SuggestFor: []string{"secret", "secrets"},
		Short:      "Add a new secret beside the old ones, and later drop those",
		Long: `Change a source's secret without refusing a webhook. First add the new secret,
so that both are in force. Once the sender uses it, --finish drops all but the
newest.

For github, gitlab and generic, a secret is made up unless you give one.`,
		Example: `  eventbus sources rotate repo
  eventbus sources rotate billing --secret-file new-secret.txt

  # Once the sender has the new secret
  eventbus sources rotate repo --finish`,
		Args:              takes(1, 1),
		ValidArgsFunction: p.liveName(sourceNames),
	}
	secret.add(cmd)
	cmd.Flags().BoolVar(&finish, "finish", false, "drop every secret but the newest")
	return p.remote(cmd, p.requireAccess(access.ManageBus, func(ctx context.Context, c *client.Client, args []string) error {
		if finish && (cmd.Flags().Changed("secret") || cmd.Flags().Changed("secret-file")) {
			return misuse("--finish keeps the newest secret, and takes none; to replace all at once, use `eventbus sources update`")
		}
		stored, err := c.Source(ctx, args[0])
		switch {
		case err != nil:
			return explainMissingSource(ctx, c, args[0], err)
		case len(stored.Secrets) == 0:
			return withHint(fmt.Errorf("source %s verifies no webhooks, so it has no secret to rotate", stored.Name),
				"`eventbus sources update %s` changes a NATS source's password, or a generic source's --verify", stored.Name)
		case finish:
			return p.finishRotation(ctx, c, stored)
		}
		given, err := p.readSecret(cmd, secret)
		if err != nil {
			return err
		}
		return p.beginRotation(ctx, c, stored, given)
	}))
}

func (p *program) beginRotation(ctx context.Context, c *client.Client, stored resource.Source, secret string) (err error) {
	var madeUp string
	if secret == "" {
		if madeUp, err = secretFor(stored.SourceSettings, webhookURL(c, stored)); err != nil {
			return err
		}
		secret = madeUp
	}
	settings := stored.SourceSettings
	settings.Secrets = append([]string{secret}, stored.Secrets...)
	written, err := c.PutSource(ctx, stored.Name, settings)
	if err != nil && len(stored.Secrets) > 1 {
		return withHint(err, "%d secrets are in force; `eventbus sources rotate %s --finish` drops all but the newest", len(stored.Secrets), stored.Name)
	} else if err != nil {
		return err
	}
	// The bus keeps its secrets in the order in which they came, so --finish need not keep one that is given again.
	if written.Version == stored.Version {
		return withHint(fmt.Errorf("source %s has this secret already, and nothing was changed", stored.Name),
			"to make it the only one, give it to `eventbus sources update %s`", stored.Name)
	}
	p.printWrittenSource(writtenSource{written, webhookURL(c, written), madeUp}, input.Value{},
		terminal.Format("has a new secret, and %d are in force", len(written.Secrets)))
	if !p.json() {
		p.note("once the sender uses it, `eventbus sources rotate %s --finish` drops the others", stored.Name)
	}
	return nil
}

func (p *program) finishRotation(ctx context.Context, c *client.Client, stored resource.Source) error {
	settings := stored.SourceSettings
	settings.Secrets = stored.Secrets[:1]
	written, err := c.PutSource(ctx, stored.Name, settings)
	if err != nil {
		return err
	}
	p.printWrittenSource(writtenSource{Source: written, WebhookURL: webhookURL(c, written)}, input.Value{}, finishedRotation(len(stored.Secrets)-1))
	return nil
}
