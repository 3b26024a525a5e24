package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/eventbus/eventbus/internal/check"
	"github.com/eventbus/eventbus/internal/store"
)

func (p *program) checkCommand() *cobra.Command {
	var config store.Config
	var repair bool
	cmd := &cobra.Command{
		Use:        "check",
		SuggestFor: []string{"fsck", "repair", "verify"},
		Short:      "List what is wrong with a stopped store, or repair it",
		Long: `Read all of a store that no bus is running on, and list what is wrong with it
and what a repair would cost. That changes nothing: a data directory is copied
to TMPDIR and read there, so that needs as much room as the directory takes.

--repair mends the store in place. Like a start, it raises a data directory to
this release's format. It sends nothing to any sink.

A store whose secrets are encrypted needs its --encryption-key-file. Neither a
check nor a repair changes the key.

It exits 0 if the store is sound or was repaired, 3 if it is damaged, and 1 if
it could not be read.`,
		Example: `  eventbus check --data-dir /var/lib/eventbus
  eventbus check --data-dir /var/lib/eventbus --repair

  # An external store, once every replica is stopped
  eventbus check --nats-url nats://a:4222 -o json | jq .findings`,
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := checkClash(cmd.Flags(), "data-dir", "nats-url", "a store is in one place"); err != nil {
				return err
			}
			if err := readKeys(cmd.Flags(), &config); err != nil {
				return err
			}
			run := check.Inspect
			if repair {
				run = check.Repair
			}
			report, err := run(cmd.Context(), config)
			if err == nil || len(report.Findings) > 0 {
				p.printReport(report, err == nil)
			}
			if err == nil && len(report.Findings) > 0 && !repair {
				return &failure{code: exitDamaged, hint: "`eventbus check --repair` mends it; copy the store first if you may want it as it is"}
			}
			return err
		},
	}
	f := cmd.Flags()
	f.SortFlags = false
	addDataDirFlag(f, &config)
	addNATSFlags(f, &config)
	f.VisitAll(func(flag *pflag.Flag) { withVariables(f, flag.Name) })
	f.BoolVar(&repair, "repair", false, "mend what is wrong, and say what that cost")
	p.addOutputFlag(cmd)
	return cmd
}

// printReport leaves the summary out unless the run was finished.
func (p *program) printReport(r check.Report, finished bool) {
	if p.json() {
		p.out.JSON(r)
		return
	}
	p.printFindings(r.Findings, false)
	if r.Omitted > 0 {
		p.out.Line("%s and %s before those", markBad, counted(r.Omitted, "finding"))
	}
	if r.Accepted > 0 {
		p.out.Line("%s %s that an earlier repair has reported", markNeutral, counted(r.Accepted, "gap"))
	}
	read := counted(r.Subscriptions, "subscription") + " and " + counted(r.Events, "event") + " in " + counted(r.Buses, "log")
	switch findings := counted(len(r.Findings)+r.Omitted, "finding"); {
	case !finished:
	case r.Partial:
		p.out.Line("%s %s; the rest can be read once no stream is missing", markBad, findings)
	case len(r.Findings) == 0:
		p.out.Line("%s the store is sound, with %s", markGood, read)
	case r.Repaired:
		p.out.Line("%s repaired, after %s; the store has %s", markGood, findings, read)
	default:
		p.out.Line("%s %s in a store with %s; nothing was changed", markBad, findings, read)
	}
}
