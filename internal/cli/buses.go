package cli

import (
	"context"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
)

func (p *program) busesCommand() *cobra.Command {
	get := p.remote(&cobra.Command{
		Use:               "get NAME",
		Short:             "Show one bus",
		Example:           "  eventbus buses get default -o json",
		Args:              takes(1, 1),
		ValidArgsFunction: p.liveName(busNames),
	}, func(ctx context.Context, c *client.Client, args []string) error {
		bus, err := c.Bus(ctx, args[0])
		if err == nil {
			p.printBus(bus, "")
		}
		return explainMissingBus(ctx, c, args[0], err)
	})
	return group(&cobra.Command{
		Use:     "buses",
		Aliases: []string{"bus"},
		Short:   "List, create, change and delete buses, each of which is a log of its own",
		Example: `  eventbus buses list
  eventbus buses create audit --retention 90d --max-bytes 20GiB`,
	}, p.listBusesCommand(), get, p.createBusCommand(), p.updateBusCommand(), p.deleteBusCommand())
}

func (p *program) listBusesCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{
		Use:               "list",
		Aliases:           []string{"ls"},
		Short:             "List the buses",
		Example:           "  eventbus buses list\n  eventbus buses list --all",
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.Flags().BoolVar(&all, "all", false, "also "+resource.SystemBus+", which holds the events about the installation")
	return p.remote(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		list := c.Buses
		if all {
			list = c.AllBuses
		}
		buses, err := list(ctx)
		switch {
		case err != nil:
			return err
		case p.json():
			p.out.JSON(buses)
		case len(buses) > 0:
			p.printBuses(buses...)
		case !all && p.caller(ctx, c).SeesBus(resource.SystemBus):
			p.note("this token sees only %s, which --all lists", resource.SystemBus)
		default:
			p.note("none of the buses that this token is narrowed to exists yet")
		}
		return nil
	})
}

func addBusSettings(cmd *cobra.Command, s *resource.BusSettings) {
	cmd.Flags().Var((*duration)(&s.Retention), "retention", "how long events are kept; a new bus keeps them 7d")
	cmd.Flags().Var((*size)(&s.MaxBytes), "max-bytes", "the most that its log takes, such as 10GiB")
	cmd.Flags().Var(window{(*duration)(&s.DedupWindow)}, "dedup-window", "drop an event whose source and id came within this time, or off")
}

func (p *program) createBusCommand() *cobra.Command {
	var settings resource.BusSettings
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a bus",
		Example: `  eventbus buses create audit --retention 90d --max-bytes 20GiB
  eventbus buses create payments --dedup-window 10m --shards 4`,
		Args:              takes(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	addBusSettings(cmd, &settings)
	cmd.Flags().Var((*count)(&settings.Shards), "shards", "how many replicas can share its deliveries; it cannot change later")
	return p.remote(cmd, p.requireAccess(access.ManageAll, func(ctx context.Context, c *client.Client, args []string) error {
		switch _, err := c.Bus(ctx, args[0]); {
		case err == nil:
			return withHint(fmt.Errorf("bus %s exists already", args[0]), "`eventbus buses update %s` changes it", args[0])
		case !client.HasStatus(err, http.StatusNotFound):
			return err
		}
		bus, err := c.PutBus(ctx, args[0], settings)
		if err == nil {
			p.printBus(bus, created)
		}
		return err
	}))
}

func (p *program) updateBusCommand() *cobra.Command {
	var settings resource.BusSettings
	cmd := &cobra.Command{
		Use:               "update NAME",
		SuggestFor:        []string{"set", "edit"},
		Short:             "Change some settings of a bus, and keep the others",
		Example:           "  eventbus buses update default --retention 30d",
		Args:              takes(1, 1),
		ValidArgsFunction: p.liveName(busNames),
	}
	addBusSettings(cmd, &settings)
	return p.remote(cmd, p.requireAccess(access.ManageAll, func(ctx context.Context, c *client.Client, args []string) error {
		changed := cmd.Flags().Changed
		if !changed("retention") && !changed("max-bytes") && !changed("dedup-window") {
			return misuse("say what to change, with --retention, --max-bytes or --dedup-window")
		}
		bus, err := c.Bus(ctx, args[0])
		if err != nil {
			return explainMissingBus(ctx, c, args[0], err)
		}
		if !changed("retention") {
			settings.Retention = bus.Retention
		}
		if !changed("dedup-window") {
			settings.DedupWindow = bus.DedupWindow
		}
		if bus, err = c.PutBus(ctx, args[0], settings); err == nil {
			p.printBus(bus, updated)
		}
		return err
	}))
}

func (p *program) deleteBusCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:               "delete NAME",
		Aliases:           []string{"rm"},
		Short:             "Delete a bus that has no subscriptions or sources",
		Example:           "  eventbus buses delete staging --force",
		Args:              takes(1, 1),
		ValidArgsFunction: p.liveName(busNames),
	}
	cmd.Flags().BoolVar(&force, "force", false, "even if it holds events")
	return p.remote(cmd, p.requireAccess(access.ManageAll, func(ctx context.Context, c *client.Client, args []string) error {
		bus, err := c.Bus(ctx, args[0])
		if err != nil {
			return explainMissingBus(ctx, c, args[0], err)
		}
		// Where --force would not help, the bus gives the better reason.
		if bus.Bytes > 0 && !force && bus.Subscriptions == 0 && bus.Name != resource.DefaultBus && bus.Name != resource.SystemBus {
			return withHint(fmt.Errorf("bus %s holds %s of events", bus.Name, formatSize(bus.Bytes)), "--force deletes them with it")
		}
		if bus, err = c.DeleteBus(ctx, bus.Name); err == nil && p.json() {
			p.out.JSON(bus)
		} else if err == nil {
			p.out.Line("%s bus %s deleted", markGood, terminal.Bold.Of(bus.Name))
		}
		return err
	}))
}

func (p *program) printBus(bus resource.Bus, e effect) {
	p.printBusWarnings(bus.Warnings)
	if p.json() {
		p.out.JSON(bus)
		return
	}
	if e != "" {
		p.out.Line("%s bus %s %s", markGood, terminal.Bold.Of(bus.Name), e)
	}
	p.printBuses(bus)
}

func (p *program) printBuses(buses ...resource.Bus) {
	table := terminal.NewTable("NAME", ">SUBSCRIPTIONS", ">SIZE", ">LIMIT", ">RETENTION", ">DEDUP", ">SHARDS")
	for _, b := range buses {
		dedup := terminal.Dim.Of("off")
		if b.DedupWindow > 0 {
			dedup = terminal.Plain.Of(b.DedupWindow)
		}
		table.Row(terminal.Bold.Of(b.Name), number(b.Subscriptions), formatSize(b.Bytes), formatSize(b.MaxBytes), b.Retention, dedup, b.Shards)
	}
	p.out.Table("", table)
}
