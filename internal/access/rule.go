package access

import (
	"errors"
	"fmt"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/tenant"
	"github.com/eventbus/eventbus/pkg/event"
)

// A Rule says who may call a route.
type Rule uint8

// The zero Rule is none.
const (
	// Public is for probes and the senders of webhooks. It asks for nothing.
	Public Rule = iota + 1
	// Static is for files that hold no data. It asks for no token.
	Static
	// SignedIn takes any token.
	SignedIn
	// These four take a token with that scope, however it is narrowed. Manage is admin over subscriptions.
	Publish
	Read
	Consume
	Manage
	// ManageBus is for what affects all of one bus, as its sources and types do.
	ManageBus
	// ReadAll and ManageAll take a token without any narrowing.
	ReadAll
	ManageAll
)

func (r Rule) needs() scopeSet {
	switch r {
	case Publish:
		return publish
	case Read, ReadAll:
		return read
	case Consume:
		return consume
	case Manage, ManageBus, ManageAll:
		return manage
	}
	return 0
}

// Scope returns the scope that the rule asks for, or nothing.
func (r Rule) Scope() resource.Scope {
	if names := r.needs().names(); len(names) > 0 {
		return names[0]
	}
	return ""
}

// A Denial says why a caller may not do something. It never depends on what the caller cannot see.
type Denial struct{ detail string }

func (d *Denial) Error() string { return d.detail }

func deny(format string, args ...any) error { return &Denial{fmt.Sprintf(format, args...)} }

// ErrSystemBus is the *Denial of an event for the system bus, whoever sends it.
var ErrSystemBus = deny("nobody publishes to %s, which holds the events that eventbus makes about itself; use another bus", resource.SystemBus)

// May returns a *Denial unless the caller meets the rule.
func (p *Principal) May(r Rule) error {
	switch needed := r.needs(); {
	case p.scopes&needed != needed:
		return deny("this token lacks the scope %s; use one that has it", r.Scope())
	case r == ManageBus && !p.SeesWholeBuses():
		return deny("this affects a whole bus, and so needs a token that is not narrowed to a tenant or to subscriptions")
	case (r == ReadAll || r == ManageAll) && !p.SeesAll():
		return deny("this concerns the whole installation, and so needs a token with no narrowing")
	}
	return nil
}

// MayCreate is about a new subscription with the given name, which is empty if the server is to make its id.
func (p *Principal) MayCreate(name string) error {
	switch {
	case p.Tenant() != "" && name != "":
		// A refusal of a name that is taken would tell of another tenant's subscription.
		return deny("the server makes the ids of a tenant's subscriptions; leave name out, and use description or labels")
	case p.rights.Subscriptions != nil && !includes(p.rights.Subscriptions, name):
		return deny("this token is narrowed to certain subscriptions, and can make no other; GET /whoami lists them")
	}
	return nil
}

// MayReply is about a subscription that publishes what its sink answers. Whoever chooses that sink, or what it is sent,
// publishes too.
func (p *Principal) MayReply() error {
	if p.scopes&publish == 0 {
		return deny("reply publishes events, so for a subscription that has it this needs the scope publish as well")
	}
	return nil
}

// MaySendByHand is about a test event, a resend or a redrive, each of which is written to the log of the given bus.
func (p *Principal) MaySendByHand(bus string) error {
	if bus == resource.SystemBus && !p.SeesAll() {
		return deny("this would write to %s, and could push the audit trail out of it, so it needs a token with no narrowing; a replay writes nothing", bus)
	}
	return nil
}

// TenantFor returns the tenant of something that the caller writes, given the one that it has named, if any.
func (p *Principal) TenantFor(named string) (string, error) {
	switch own := p.Tenant(); {
	case own == "":
		return named, nil
	case named == "" || named == own:
		return own, nil
	default:
		return "", p.errOtherTenant()
	}
}

// Claim gives an event that the caller sends its tenant, if it has one.
func (p *Principal) Claim(e event.Event) (event.Event, error) {
	if p.Tenant() == "" {
		return e, nil
	}
	e, err := tenant.Claim(e, p.Tenant())
	if errors.Is(err, tenant.ErrOther) {
		return e, p.errOtherTenant()
	}
	return e, err
}

func (p *Principal) errOtherTenant() error {
	return deny("this token is the tenant %s's, and cannot name another; leave tenant out", p.Tenant())
}
