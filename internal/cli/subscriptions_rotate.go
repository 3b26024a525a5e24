package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/subscription"
)

func (p *program) rotateSubscriptionCommand() *cobra.Command {
	overlap := duration(24 * time.Hour)
	var finish bool
	cmd := &cobra.Command{
		Use:        "rotate NAME [--overlap DURATION | --finish]",
		SuggestFor: []string{"secret", "secrets", "sign"},
		Short:      "Make a new signing secret, and let the old one expire",
		Long: `Change a subscription's signing secret without a refused delivery. The bus
makes the new secret and shows it once. Until the overlap ends, each request is
signed with the old secret too, so move the receiver to the new one by then.

--finish ends the overlap early: it drops every secret but the newest.`,
		Example: `  eventbus subscriptions rotate billing
  eventbus subscriptions rotate billing --overlap 7d -o json | jq -r .secret

  # Once the receiver has the new secret
  eventbus subscriptions rotate billing --finish`,
		Args:              takes(1, 1),
		ValidArgsFunction: p.liveName(subscriptionNames),
	}
	cmd.Flags().Var(&overlap, "overlap", "how long the old secret goes on signing; 0s drops it at once")
	cmd.Flags().BoolVar(&finish, "finish", false, "drop every secret but the newest")
	return p.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		switch name := args[0]; {
		case finish && cmd.Flags().Changed("overlap"):
			return misuse("--finish ends the overlap now, and makes no secret; leave out --finish or --overlap")
		case finish:
			return p.keepNewestSigningSecret(ctx, c, name)
		default:
			return p.rotateSigningSecret(ctx, c, name, time.Duration(overlap))
		}
	})
}

func (p *program) rotateSigningSecret(ctx context.Context, c *client.Client, name string, overlap time.Duration) error {
	// The first signal lets the request end, because its answer is the only one that has the secret.
	rotation, err := c.RotateSigningSecret(p.abort, name, overlap, 0)
	if _, unanswered := errors.AsType[*client.NoAnswerError](err); unanswered {
		return withHint(err, "if `eventbus subscriptions status %s` shows a new secret, rotate again with --overlap 0s to replace it", name)
	}
	switch {
	case err != nil:
		return explainMissingSubscription(ctx, c, name, err)
	case p.json():
		p.out.JSON(rotation)
		return nil
	}
	p.out.Line("%s %s has a new signing secret", markGood, terminal.Bold.Of(name))
	var d details
	d.row(true, "secret", "%s", rotation.Secret)
	d.signingKeys(rotation.SigningKeys)
	p.out.Table("  ", &d.Table)
	p.noteSecretShownOnce()
	if len(rotation.SigningKeys) > 1 {
		p.note("once the receiver uses it, `eventbus subscriptions rotate %s --finish` drops the others early", name)
	}
	return nil
}

func (p *program) keepNewestSigningSecret(ctx context.Context, c *client.Client, name string) error {
	s, err := c.Subscription(ctx, name)
	if err != nil {
		return explainMissingSubscription(ctx, c, name, err)
	}
	keys := s.SigningKeys
	switch {
	case len(s.SigningSecrets) == 0:
		return withHint(fmt.Errorf("%s has no signing secret", name), "`eventbus subscriptions rotate %s` makes one", name)
	case !hasFingerprints(s):
		return errors.New("the bus shows no fingerprints, by which to name the secret that stays; use a token with the admin scope")
	}
	newest := max(slices.IndexFunc(keys, func(k subscription.SigningKey) bool { return k.Rank == 1 }), 0)
	s.SigningSecrets = []string{keys[newest].Fingerprint}
	switch s, err = c.UpdateSubscription(ctx, s); {
	case err != nil:
		return err
	case p.json():
		p.out.JSON(s)
		return nil
	}
	p.out.Line("%s %s %s", markGood, terminal.Bold.Of(name), finishedRotation(len(keys)-1))
	var d details
	d.signingKeys(s.SigningKeys)
	p.out.Table("  ", &d.Table)
	return nil
}

// hasFingerprints is false for what a token below the admin scope is shown, and for a bus of an earlier release.
func hasFingerprints(s subscription.Subscription) bool {
	return len(s.SigningKeys) == len(s.SigningSecrets) &&
		!slices.ContainsFunc(s.SigningKeys, func(k subscription.SigningKey) bool { return k.Fingerprint == "" })
}

// signingKeys adds a row for each key.
func (d *details) signingKeys(keys []subscription.SigningKey) {
	for _, k := range keys {
		name := terminal.Escape(k.Fingerprint)
		if name == "" {
			name = "a secret whose fingerprint only an admin sees"
		}
		d.row(k.Expires.IsZero(), "signs with", "%s", name)
		d.row(!k.Expires.IsZero(), "signs with", "%s, until %s, %s", name, clock(k.Expires), relative(k.Expires))
	}
}
