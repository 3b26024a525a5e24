package bus

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// check compiles a subscription and gives it its warnings. It also refuses what this installation cannot carry out.
func (e *Engine) check(ctx context.Context, spec *subscription.Subscription) error {
	compiled, err := spec.Compile()
	if err != nil {
		return err
	}
	if !e.store.Upgraded() {
		if err := checkForFormat1(spec, compiled); err != nil {
			return err
		}
	}
	spec.Warnings, spec.Version = compiled.Warnings, 0
	if spec.Tenant != "" {
		if size := len(codec.JSON(spec)); size > maxTenantSpec {
			return &event.InputError{TooLarge: true, Detail: fmt.Sprintf(
				"the subscription would be stored as %d bytes, and the limit for a tenant's is %d KiB; split it into several", size, maxTenantSpec>>10)}
		}
	}
	if spec.Reply != nil {
		if err := e.checkReply(ctx, spec.Reply); err != nil {
			return err
		}
	}
	return e.checkAddresses(spec)
}

// checkReply refuses a bus that the caller could not publish to itself.
func (e *Engine) checkReply(ctx context.Context, reply *subscription.Reply) error {
	if err := access.FromContext(ctx).MayReply(); err != nil {
		return err
	}
	_, err := e.currentBus(ctx, reply.Bus)
	if errors.Is(err, ErrNotFound) {
		return refusal.BadInput("/reply/bus", "%v", err)
	}
	return err
}

// checkForFormat1 refuses what a replica of format 1 would get wrong whenever it had the subscription's shard.
func checkForFormat1(spec *subscription.Subscription, compiled *subscription.Compiled) error {
	// It would send as if these were not there, and drop them at its next update.
	for _, f := range []struct {
		pointer, name string
		set           bool
	}{
		{"/protocolsettings/headerencoding", "headerencoding", compiled.Target.HeaderEncoding != ""},
		{"/protocolsettings/computed", "computed", spec.ProtocolSettings.Computed != nil},
		{"/protocolsettings/handshake", "handshake", spec.ProtocolSettings.Handshake != ""},
		{"/tenant", "tenant", spec.Tenant != ""},
		{"/reply", "reply", spec.Reply != nil},
		{"/description", "description", spec.Description != ""},
		{"/labels", "labels", len(spec.Labels) > 0},
	} {
		if f.set {
			return refusal.BadInput(f.pointer, "a replica of an earlier release would ignore %s; set it once all replicas are upgraded", f.name)
		}
	}
	if compiled.Target.SigningExpiries != nil {
		return refusal.BadInput("/overlap", "a replica of an earlier release would go on signing with the old secret after the overlap; "+
			`rotate once all replicas are upgraded, or add a secret yourself with signingsecrets: [NEW, "********"]`)
	}
	// It could not compile these, and the subscription's events would wait.
	if spec.Protocol == subscription.ProtocolPull || spec.Protocol == subscription.ProtocolNATS {
		return refusal.BadInput("/protocol", "a replica of an earlier release does not know the protocol %s; use it once all replicas are upgraded", spec.Protocol)
	}
	for _, dialect := range compiled.Filter.Dialects() {
		if slices.Contains([]string{"cel", "cesql", "pattern"}, dialect) {
			return refusal.BadInput("/filters", "a replica of an earlier release does not know the dialect %s; use it once all replicas are upgraded", dialect)
		}
	}
	return nil
}

// checkAddresses holds a subscription's URLs to the address policy.
func (e *Engine) checkAddresses(spec *subscription.Subscription) error {
	egress := e.egress.Of(spec.Tenant)
	checkURL := egress.Sender.CheckURL
	if spec.Protocol == subscription.ProtocolNATS {
		checkURL = egress.NATS.CheckURL
	}
	type field struct{ pointer, url string }
	fields := []field{{"/sink", spec.Sink}}
	if c := spec.SinkCredential; c != nil {
		fields = append(fields, field{"/sinkcredential/tokenendpoint", c.TokenEndpoint}, field{"/sinkcredential/refreshtokenendpoint", c.RefreshTokenEndpoint})
	}
	for _, f := range fields {
		if f.url == "" {
			continue
		}
		if err := checkURL(f.url); err != nil {
			return refusal.BadInput(f.pointer, "%v", err)
		}
	}
	return nil
}
