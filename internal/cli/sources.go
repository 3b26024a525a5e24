package cli

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
)

func (p *program) sourcesCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:        "sources",
		Aliases:    []string{"source"},
		SuggestFor: []string{"webhooks", "webhook"},
		Short:      "Take events from GitHub, Stripe and other webhooks, or from a NATS stream",
		Example: `  eventbus sources create repo --kind github
  eventbus sources status repo
  eventbus sources get repo > repo.yaml`,
	},
		p.listSourcesCommand(), p.getSourceCommand(), p.createSourceCommand(), p.updateSourceCommand(),
		p.sourceStatusCommand(), p.rotateCommand(), p.deleteSourceCommand(),
	)
}

func (p *program) listSourcesCommand() *cobra.Command {
	var query client.SourceQuery
	cmd := &cobra.Command{
		Use:               "list",
		Aliases:           []string{"ls"},
		Short:             "List the sources, with the URLs that their senders post to",
		Example:           "  eventbus sources list\n  eventbus sources list --bus payments\n  eventbus sources list --tenant acme",
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.Flags().StringVarP(&query.Bus, "bus", "b", "", "only those of the bus with this `name`")
	completeFlag(cmd, "bus", p.live(busNames))
	p.addTenantFlag(cmd, &query.Tenant, "only those of the tenant with this `name`")
	return p.remote(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		sources, err := c.Sources(ctx, query)
		switch {
		case err != nil && query.Bus != "":
			return explainMissingBus(ctx, c, query.Bus, err)
		case err != nil:
			return err
		case p.json():
			p.out.JSON(sources)
		case len(sources) > 0:
			p.printSources(c, sources)
		case query.Tenant != "":
			p.note("no source is like that")
		case query.Bus != "":
			p.note("bus %s has no sources", query.Bus)
		default:
			p.note("there are no sources yet%s", p.ifAllowed(ctx, c, access.ManageBus, "; `eventbus sources create` or `eventbus apply` makes one"))
		}
		return nil
	})
}

func (p *program) printSources(c *client.Client, sources []resource.Source) {
	table := newTenantTable(slices.ContainsFunc(sources, func(s resource.Source) bool { return s.Tenant != "" }), "NAME", "KIND", "BUS", ">SECRETS", "URL")
	for _, s := range sources {
		secrets, url := markNeutral, terminal.Escape(webhookURL(c, s))
		if len(s.Secrets) > 0 {
			secrets = terminal.Plain.Of(len(s.Secrets))
		}
		if s.Kind == resource.SourceNATS {
			url = streamText(s)
		}
		table.row(s.Tenant, terminal.Bold.Of(s.Name), s.Kind, s.Bus, secrets, url)
	}
	p.out.Table("", table.Table)
}

// webhookURL returns where the sender of a source posts, or "" for a source that takes no webhooks.
func webhookURL(c *client.Client, s resource.Source) string {
	if s.Path == "" {
		return ""
	}
	return c.URL() + s.Path
}

// streamText says what a NATS source reads.
func streamText(s resource.Source) terminal.Text {
	text := terminal.Format("%s, stream %s", s.URL, s.Stream)
	if s.Subject != "" {
		text += terminal.Format(", subject %s", s.Subject)
	}
	return text
}

func (p *program) getSourceCommand() *cobra.Command {
	return forEach(p, sourcesByName, &cobra.Command{
		Use:        "get NAME...",
		SuggestFor: []string{"show", "export"},
		Short:      "Print a source as YAML that apply takes back, with its secrets masked",
		Example: `  eventbus sources get repo
  eventbus sources get repo > repo.yaml && $EDITOR repo.yaml && eventbus apply -f repo.yaml`,
	}, func(ctx context.Context, c *client.Client, name string) (json.RawMessage, error) {
		s, err := c.Source(ctx, name)
		if err != nil {
			return nil, err
		}
		return json.Marshal(s)
	}, func(s json.RawMessage, index int) {
		p.printDocument(withFirstMember(s, "resource", string(kindSource)), index)
	})
}

func (p *program) deleteSourceCommand() *cobra.Command {
	return forEach(p, sourcesByName, &cobra.Command{
		Use:     "delete NAME...",
		Aliases: []string{"rm"},
		Short:   "Delete a source; the events that it took stay on the bus",
		Example: "  eventbus sources delete repo",
	}, func(ctx context.Context, c *client.Client, name string) (resource.Source, error) {
		return c.DeleteSource(ctx, name)
	}, func(s resource.Source, _ int) {
		p.out.Line("%s source %s deleted", markGood, terminal.Bold.Of(s.Name))
	})
}
