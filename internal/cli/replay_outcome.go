package cli

import (
	"context"
	"fmt"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
)

// checkReplay returns an error if events of a finished replay were given up or lost. It is given the subscription's
// status from before and after.
func checkReplay(ctx context.Context, c *client.Client, before, after resource.Status) error {
	replay, name := after.Replay, after.ID
	if replay.Matched == 0 {
		return nil
	}
	dead, err := replayDeadLetters(ctx, c, before, after)
	switch lost := after.Lost; {
	case err != nil:
		return fmt.Errorf("the replay has ended, but the dead letters that were made meanwhile could not be read: %w", err)
	case dead > 0:
		return withHint(fmt.Errorf("the replay of %s to %s ended with %s", counted(replay.Matched, "event"), name, counted(dead, "dead letter")),
			"`eventbus deadletters list %s` gives the reasons, and `eventbus deadletters redrive %[1]s` tries again", name)
	case lost != nil && (before.Lost == nil || lost.Count > before.Lost.Count) && lost.From <= replay.To && lost.To >= replay.From:
		return withHint(fmt.Errorf("%s lost events during the replay, to a storage limit or to damage", name),
			"`eventbus subscriptions status %s` gives their range", name)
	}
	return nil
}

// replayDeadLetters counts the dead letters that a replay made. The status counts them together with those of the
// subscription's other events, so if there were any such events the new dead letters are told apart by position.
func replayDeadLetters(ctx context.Context, c *client.Client, before, after resource.Status) (uint64, error) {
	replay := after.Replay
	made := increase(before.DeadLettered, after.DeadLettered)
	others := before.Backlog + increase(before.Matched+replay.Matched, after.Matched)
	if made == 0 || others == 0 {
		return made, nil
	}
	var newest []resource.Position
	for letter, err := range c.DeadLetters(ctx, after.ID, client.DeadLetterQuery{}) {
		if err != nil {
			return 0, err
		}
		if newest = append(newest, letter.Position); uint64(len(newest)) > made {
			newest = newest[1:]
		}
	}
	var inRange uint64
	for _, position := range newest {
		if replay.From <= position && position <= replay.To {
			inRange++
		}
	}
	// Some may have been deleted already, but those that the other events cannot account for are the replay's.
	return min(max(inRange, increase(others, made)), replay.Matched), nil
}

// increase is 0 if the count fell, as one may after a crash.
func increase(from, to uint64) uint64 { return max(from, to) - from }
