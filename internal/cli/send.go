package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
	"github.com/eventbus/eventbus/pkg/client"
)

// maxReceipts is how many events are listed one by one. Of more, only the range of positions is given.
const maxReceipts = 10

type sendOptions struct {
	eventSource
	bus      string
	skip     count
	retryFor duration
}

// A sendResult is what `send -o json` prints, also after a failure.
type sendResult struct {
	Accepted   int `json:"accepted"`
	Duplicates int `json:"duplicates"` // of those, how many a dedupwindow had seen before
	// Unconfirmed events were in a request that failed in a way that may have stored some. Resent ones
	// were in such a request and then accepted, so they may be stored twice.
	Unconfirmed int                `json:"unconfirmed,omitempty"`
	Resent      int                `json:"resent,omitempty"`
	First       resource.Position  `json:"first,omitzero"`
	Last        resource.Position  `json:"last,omitzero"`
	Events      []resource.Receipt `json:"events,omitempty"` // unless there are more than maxReceipts
	Error       string             `json:"error,omitempty"`
}

func (p *program) sendCommand() *cobra.Command {
	o := &sendOptions{retryFor: duration(time.Minute)}
	cmd := &cobra.Command{
		Use:        "send [FILE|DIR]...",
		SuggestFor: []string{"publish", "post", "emit", "put"},
		Short:      "Send events from files, from standard input or from flags",
		Long: `Send events from files, from standard input, or one made from flags.

A file holds JSON or YAML: one event, several in a row, JSON lines or an array.
Files are checked before anything is sent, so one with a mistake sends nothing.
A pipe is sent as it comes. Events go in their order, in batches; if one is
refused, all before it are accepted and none after it.`,
		Example: `  eventbus send --type order.paid --data '{"total": 250}'
  eventbus send -t user.renamed -s /crm --subject u17 -a region=eu -d @payload.json
  eventbus send --tenant acme --type invoice.paid --data '{"total": 250}'
  eventbus send events.ndjson more/
  tail -f events.ndjson | eventbus send --bus audit`,
		Args:    takes(0, -1),
		PreRunE: func(cmd *cobra.Command, args []string) error { return o.choose(cmd, args, p.Stdin) },
	}
	o.addFlags(cmd)
	p.addTenantFlag(cmd, &o.tenant, "give each event, also from files, to the tenant with this `name`")
	p.addBusFlag(cmd, &o.bus)
	cmd.Flags().Var(&o.skip, "skip", "leave out the first events, to go on where an earlier run stopped")
	cmd.Flags().Var(&o.retryFor, "retry-for", "how long to keep trying a bus that is busy or restarting")
	return p.remote(cmd, func(ctx context.Context, c *client.Client, _ []string) error {
		s := &sender{sendOptions: o, progress: p.newProgress(), client: c}
		err := s.check(ctx)
		if err == nil {
			err = s.sendAll(ctx)
		}
		s.clear()
		return s.conclude(explainMissingBus(ctx, c, o.bus, err))
	})
}

// check reads the files once before sending, if they can be read twice, and counts their events.
func (s *sender) check(ctx context.Context) error {
	if s.once {
		return nil
	}
	var found, read int64
	for e, err := range s.events(ctx, &s.eventSource) {
		if err != nil {
			return err
		}
		if found, read = found+1, read+int64(len(e.origin.JSON)); found%1000 == 0 {
			s.show(min(read, s.bytes-1), s.bytes, "checked "+counted(found, "event"))
		}
	}
	s.total = max(found-int64(s.skip), 0)
	return nil
}

// conclude says how many events were accepted, whether or not all were.
func (s *sender) conclude(err error) error {
	r := &s.result
	if err == nil && r.Accepted == 0 {
		if err = errors.New("the input holds no event"); s.skip > 0 {
			err = fmt.Errorf("the input holds no event after the first %s", number(s.skip))
		}
	}
	if r.Accepted > maxReceipts {
		r.Events = nil
	}
	if s.json() {
		if err != nil {
			r.Error = err.Error()
		}
		s.out.JSON(r)
	} else {
		s.printResult(err == nil)
	}
	if err == nil || r.Accepted == 0 {
		return err
	}
	return withHint(err, "to go on from there, give the same input again with --skip %d", int(s.skip)+r.Accepted)
}

func (s *sender) printResult(complete bool) {
	r := &s.result
	summary := terminal.Format("%s accepted", counted(r.Accepted, "event"))
	if !complete && s.total > 0 {
		summary = terminal.Format("%s of %s accepted", number(r.Accepted), counted(s.total, "event"))
	}
	if r.Accepted > maxReceipts {
		summary += terminal.Format(", from position %s to %s", r.First, r.Last)
	}
	if r.Duplicates > 0 {
		summary += terminal.Format("; the bus already had %s of them", number(r.Duplicates))
	}
	if complete {
		s.out.Line("%s %s", markGood, summary)
	} else {
		s.out.Line("%s %s", markBad, summary)
	}
	receipts := terminal.NewTable()
	for _, e := range r.Events {
		receipts.Row(terminal.Format("%s %s", terminal.Dim.Of("position"), terminal.Cyan.Of(e.Position)),
			terminal.Format("%s %s", terminal.Dim.Of("id"), e.ID), terminal.Format("%s %s", terminal.Dim.Of("source"), e.Source))
	}
	s.out.Table("  ", receipts)
	if r.Resent > 0 {
		s.out.Line("  %s had to be sent again after a failure, and may be stored twice", counted(r.Resent, "event"))
	}
	if r.Unconfirmed > 0 {
		s.out.Line("  the next %s may be stored too: the bus did not confirm it", counted(r.Unconfirmed, "event"))
	}
}
