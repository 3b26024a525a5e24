package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/input"
	"github.com/eventbus/eventbus/internal/natssubject"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/subscription"
)

func (p *program) createSubscriptionCommand() *cobra.Command {
	var s subscription.Subscription
	var start point
	var labels []string
	var to destinationFlags
	var filters filterValues
	cmd := &cobra.Command{
		Use:        "create [NAME] (--sink URL | --pull)",
		SuggestFor: []string{"add", "new"},
		Short:      "Create a simple subscription from flags",
		Long: `Create a subscription from flags. An event must pass all the filters given.
Events go to a webhook, to a subject of a NATS server, or to workers that pull.
For transformers, credentials and the rest, write a file and use apply.

A tenant's subscription needs no name, and with a tenant's token it takes none:
the bus makes its id.`,
		Example: `  eventbus subscriptions create big --sql "data.total > 100" --sink ` + defaultSink + `
  eventbus subscriptions create eu --type order.paid --exact data.region=eu --start earliest \
      --sink https://example.com/hook
  eventbus subscriptions create jobs --type job.queued --pull --label team=ops
  eventbus subscriptions create --tenant acme --type invoice.paid --sink https://acme.example/hook
  eventbus subscriptions create mirror --sink nats://nats.example.com:4222 --subject 'orders.<$.type>'`,
		Args:              takes(0, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	f := cmd.Flags()
	f.StringVar(&s.Sink, "sink", "", "the `URL` to deliver to: a webhook's, or nats://host:port")
	f.BoolVar(&to.pull, "pull", false, "have no sink, and let workers ask for the events")
	f.StringVar(&s.ProtocolSettings.Subject, "subject", "", "the NATS `subject` to publish on, which may hold values such as <$.type>")
	f.BoolVar(&to.noJetStream, "no-jetstream", false, "publish on core NATS, without waiting for a stream's acknowledgement")
	f.StringVar(&to.reply, "reply", "", "publish the events that the webhook answers with on this `bus`")
	completeFlag(cmd, "reply", p.live(busNames))
	f.StringVar(&s.ProtocolSettings.Handshake, "handshake", "", "send nothing until the webhook allows this `origin`")
	f.StringVar((*string)(&s.ProtocolSettings.Mode), "mode", "", "the content `mode`: structured (the default), binary or batch")
	f.StringVar((*string)(&s.ProtocolSettings.HeaderEncoding), "header-encoding", "",
		"the `encoding` of ce- headers in binary mode: percent (the default), or none for a sink that does not decode them")
	f.StringArrayVarP(&s.Types, "type", "t", nil, "take only events of this `type`, or of any of several")
	f.StringVarP(&s.Source, "source", "s", "", "take only events from this `source`")
	filters.addFlags(cmd)
	f.StringVar(&s.Description, "description", "", "a `text` that says what it is for")
	f.StringArrayVarP(&labels, "label", "l", nil, "a `key=value` by which lists can select it; may be repeated")
	f.Var(&start, "start", "begin in the past: "+pointForms)
	p.addTenantFlag(cmd, &s.Tenant, "make it the subscription of the tenant with this `name`, which takes only that one's events")
	p.addBusFlag(cmd, &s.Bus)
	return p.remote(cmd, func(ctx context.Context, c *client.Client, args []string) (err error) {
		s.Name, s.Start = optionalArg(args), string(start)
		if s.Name == "" && s.Tenant == "" && p.caller(ctx, c).Tenant() == "" {
			return misuse("an argument is missing: the subscription's name, which only a tenant's can do without")
		}
		if err := to.fill(&s); err != nil {
			return err
		}
		if s.Labels, err = labelsOf(labels); err != nil {
			return err
		}
		if s.Filters, err = filters.json(); err != nil {
			return err
		}
		if !utf8.ValidString(s.Description + strings.Join(labels, " ")) {
			return misuse("--description or --label is not UTF-8 text; check the encoding of the terminal or the script")
		}
		body, err := json.Marshal(s)
		if err != nil {
			return err
		}
		d, err := defineSubscription(input.Value{JSON: body})
		if err != nil {
			return err
		}
		p.printDefinitionWarnings(d.heading)
		stored, err := c.CreateSubscriptionJSON(ctx, body)
		switch {
		case err != nil:
			return d.explainRefusal(ctx, c, err)
		case p.json():
			p.out.JSON(stored)
		case to.pull:
			p.out.Line("%s %s created; `eventbus receive %s` takes its events", markGood, terminal.Bold.Of(stored.ID), stored.ID)
		default:
			p.out.Line("%s %s created; it delivers to %s", markGood, terminal.Bold.Of(stored.ID), destination(stored))
		}
		return nil
	})
}

// explainRefusal puts the bus's refusal of a new subscription in the terms of the command line.
func (d subscriptionDefinition) explainRefusal(ctx context.Context, c *client.Client, err error) error {
	if client.HasStatus(err, http.StatusConflict) && exists(ctx, c, d.Name) {
		return withHint(fmt.Errorf("subscription %s exists already", d.Name),
			"to change it, edit what `eventbus subscriptions get %s` prints and give that to `eventbus apply -f`", d.Name)
	}
	problem, refused := errors.AsType[*client.Problem](err)
	if refused && slices.ContainsFunc(problem.Faults, func(f client.Fault) bool { return f.Pointer == "/bus" }) {
		if _, missing := c.Bus(ctx, d.settings.Bus); client.HasStatus(missing, http.StatusNotFound) {
			return explainMissingBus(ctx, c, d.settings.Bus, missing)
		}
	}
	return locateRefusal(d.origin, err)
}

// destinationFlags are those of create that do not map straight to a field.
type destinationFlags struct {
	pull, noJetStream bool
	reply             string
}

// fill chooses the protocol of s. A setting of another protocol is left for the subscription's own checks to refuse.
func (to destinationFlags) fill(s *subscription.Subscription) error {
	switch {
	case to.pull && s.Sink != "":
		return misuse("a pull subscription has no sink; leave out --pull or --sink")
	case to.pull:
		s.Protocol = subscription.ProtocolPull
	case s.Sink == "":
		return misuse("say where to deliver, such as --sink %s, which is where `eventbus listen` listens, or let workers ask with --pull", defaultSink)
	case natssubject.IsURL(s.Sink):
		s.Protocol = subscription.ProtocolNATS
	}
	if (s.Protocol == subscription.ProtocolNATS) != (s.ProtocolSettings.Subject != "") {
		return misuse("--subject and a NATS sink go together, as in --sink nats://127.0.0.1:4222 --subject orders; to filter on an event's subject, use --exact subject=TEXT")
	}
	if to.noJetStream {
		s.ProtocolSettings.JetStream = new(false)
	}
	if to.reply != "" {
		s.Reply = &subscription.Reply{Bus: to.reply}
	}
	return nil
}

func labelsOf(flags []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, flag := range flags {
		key, value, err := pair("label", flag)
		if err != nil {
			return nil, err
		}
		if _, repeated := labels[key]; repeated {
			return nil, misuse("--label gives %q twice, and a label has one value; leave one out", key)
		}
		labels[key] = value
	}
	return labels, nil
}

// exists tells a name that is taken from other conflicts, such as a limit.
func exists(ctx context.Context, c *client.Client, name string) bool {
	_, err := c.Status(ctx, name)
	return err == nil
}
