package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
)

// askCaller returns what the bus says of the client's token. If it does not say, as an earlier release does not, the token
// counts as able to do everything. That is safe because the bus decides each request itself, and whatever made this one
// fail is reported by the command's own.
func askCaller(ctx context.Context, c *client.Client) *access.Principal {
	caller, err := c.Whoami(ctx)
	if err != nil || len(caller.Scopes) == 0 {
		return access.Anonymous
	}
	return access.NewPrincipal(caller.Name, caller.Rights, caller.Expires)
}

// caller lets a command fit its defaults and its advice to the token. It asks the bus at most once.
func (p *program) caller(ctx context.Context, c *client.Client) *access.Principal {
	if p.bus.token == "" {
		return access.Anonymous
	}
	if p.bus.caller == nil {
		p.bus.caller = askCaller(ctx, c)
	}
	return p.bus.caller
}

// requireAccess refuses an action at once if the token falls short of the rule. It is for those that read before they write, and
// would otherwise ask for a secret or advise a flag in vain.
func (p *program) requireAccess(rule access.Rule, run action) action {
	return func(ctx context.Context, c *client.Client, args []string) error {
		if err := p.caller(ctx, c).May(rule); err != nil {
			return err
		}
		return run(ctx, c, args)
	}
}

// ifAllowed returns advice for a token that meets the rule, and nothing for one that could not follow it.
func (p *program) ifAllowed(ctx context.Context, c *client.Client, rule access.Rule, advice string) string {
	if p.caller(ctx, c).May(rule) != nil {
		return ""
	}
	return advice
}

// createAdvice returns the command with which the caller makes a subscription under a new name, or nothing if it cannot.
func createAdvice(caller *access.Principal) string {
	switch {
	case caller.May(access.Manage) != nil || caller.Subscriptions() != nil:
		return ""
	case caller.Tenant() != "":
		return "eventbus subscriptions create"
	}
	return "eventbus subscriptions create NAME"
}

// useTokensBus replaces the default of --bus, if the token does not see that bus and it is plain which one is meant.
func (p *program) useTokensBus(ctx context.Context, cmd *cobra.Command, c *client.Client) error {
	flag := cmd.Flags().Lookup("bus")
	if flag == nil || flag.Changed || flag.DefValue != resource.DefaultBus {
		return nil
	}
	buses := p.caller(ctx, c).Describe().Buses
	if len(buses) > 1 {
		buses = withoutSystemBus(buses)
	}
	if len(buses) != 1 {
		return nil
	}
	return flag.Value.Set(buses[0])
}

func withoutSystemBus(buses []string) []string {
	return slices.DeleteFunc(slices.Clone(buses), func(name string) bool { return name == resource.SystemBus })
}

// outsideNarrowing returns an error if a token's list of buses or subscriptions leaves the name out.
func outsideNarrowing(kind, name string, narrowing []string) error {
	if narrowing == nil || slices.Contains(narrowing, name) {
		return nil
	}
	return fmt.Errorf("this token sees no %s %q, since it is narrowed to %s", kind, name, strings.Join(narrowing, ", "))
}

// accessHint returns the next step after an error that is about the token, and otherwise nothing.
func (p *program) accessHint(cmd *cobra.Command, err error) string {
	_, denied := errors.AsType[*access.Denial](err)
	switch unauthorized := client.HasStatus(err, http.StatusUnauthorized); {
	case unauthorized && p.bus.token == "":
		return "put one of the bus's tokens in EVENTBUS_TOKEN, without its scope in front"
	case unauthorized && spelling(cmd.Flags(), "token") == "--token":
		return "ask an admin of the bus for a valid token, and put it in EVENTBUS_TOKEN in place of --token"
	case unauthorized:
		return "ask an admin of the bus for a valid token, and put it in EVENTBUS_TOKEN in place of this one"
	case p.bus.token == "" || strings.Contains(err.Error(), access.ErrSystemBus.Error()):
		return "" // Another token would be refused too.
	case denied || client.HasStatus(err, http.StatusForbidden):
		return "`eventbus whoami` shows what this token may do"
	}
	return ""
}
