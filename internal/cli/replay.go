package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
)

// replayInterval is how often a replay's progress is asked for.
const replayInterval = 150 * time.Millisecond

func (p *program) replayCommand() *cobra.Command {
	var from, to point
	var noWait bool
	cmd := &cobra.Command{
		Use:        "replay SUBSCRIPTION --from POINT",
		SuggestFor: []string{"rewind", "backfill"},
		Short:      "Deliver past events to a subscription again",
		Long: `Run a range of the log through a subscription's present filter, deliver what
matches, and show the progress. The replay runs on the bus: it goes on if this
command is interrupted, or if the bus restarts. It exits 1 if an event of the
replay ends as a dead letter, or is lost. One that it delivers loses its dead
letter.

A point is ` + pointForms + `.`,
		Example: `  eventbus replay billing --from 2h
  eventbus replay billing --from "2026-03-01 09:00" --to "2026-03-01 09:30"
  eventbus replay search-index --from earliest --no-wait`,
		Args:              takes(1, 1),
		ValidArgsFunction: p.liveName(subscriptionNames),
	}
	cmd.Flags().Var(&from, "from", "the first event, included")
	cmd.Flags().Var(&to, "to", "the last event, included; by default the newest")
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "return as soon as it has started")
	return p.remote(cmd, func(ctx context.Context, c *client.Client, args []string) error {
		if from == "" {
			return misuse("say where to start, such as --from 2h or --from earliest")
		}
		name := args[0]
		// The answer to the replay may already count its first dead letters.
		before, err := c.Status(ctx, name)
		if err != nil {
			return explainMissingSubscription(ctx, c, name, err)
		}
		status, err := c.Replay(ctx, name, resource.ReplayRange{From: string(from), To: string(to)})
		if err != nil {
			return explainMissingSubscription(ctx, c, name, err)
		}
		var failed error
		if !noWait {
			if status, err = p.awaitReplay(ctx, c, status); err != nil {
				return withHint(err, "the replay goes on; `eventbus subscriptions status %s` shows how far it is", name)
			}
			failed = checkReplay(ctx, c, before, status)
		}
		switch {
		case p.json():
			p.out.JSON(status)
		case failed != nil:
		case noWait:
			p.out.Line("%s the replay has started; `eventbus subscriptions status %s` shows how far it is", markGood, name)
		case status.Replay.Matched == 0:
			p.out.Line("%s no event in that range matches %s", markNeutral, name)
		default:
			p.out.Line("%s replayed %s to %s", markGood, counted(status.Replay.Matched, "event"), name)
		}
		return failed
	})
}

func replaying(s resource.Status) bool {
	return s.Replay != nil && s.Replay.State != resource.ReplayDone
}

func (p *program) awaitReplay(ctx context.Context, c *client.Client, status resource.Status) (resource.Status, error) {
	bar := p.newProgress()
	defer bar.clear()
	for told := ""; replaying(status); {
		r, holdup := status.Replay, ""
		if err := sleep(ctx, replayInterval); err != nil {
			return status, err
		}
		next, err := c.Status(ctx, status.ID)
		if _, retryable := client.Retryable(err); retryable {
			holdup = fmt.Sprintf("waiting for %s to answer", c.URL())
		} else if err != nil {
			return status, err
		} else if status = next; status.State != resource.Active && replaying(status) {
			holdup = fmt.Sprintf("%s is %s, so the replay waits: %s", status.ID, status.State, status.Reason)
		}
		if holdup != told && holdup != "" {
			bar.clear()
			p.note("%s", holdup)
		}
		told = holdup
		total := int64(r.Matched)
		if r.State == resource.ReplayScanning {
			total = 0
		}
		bar.show(int64(r.Settled), total, describeReplay(*r))
	}
	if status.Replay == nil {
		return status, errors.New("the bus no longer reports the replay; was the subscription made anew?")
	}
	return status, nil
}

func describeReplay(r resource.ReplayProgress) string {
	text := fmt.Sprintf("%s of %s done", number(r.Settled), counted(r.Matched, "event"))
	if r.State == resource.ReplayScanning {
		// Messages differ in size, so this is an estimate.
		searched, all := max(r.Position, r.From).Seq()-r.From.Seq(), max(r.To, r.From).Seq()-r.From.Seq()+1
		return fmt.Sprintf("%s; %d%% of the range searched", text, 100*searched/all)
	}
	return text
}
