package diagnosis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// An output is what a transformer makes of an event. With neither field set, it drops the event.
type output struct {
	json    string
	failure *subscription.TransformError
}

// transform fails only if ctx has ended.
func transform(ctx context.Context, s *subscription.Compiled, e event.Event) (output, error) {
	if err := ctx.Err(); err != nil {
		return output{}, err
	}
	out, keep, err := s.Transform(ctx, e)
	if failure, ok := errors.AsType[*subscription.TransformError](err); ok {
		return output{failure: failure}, nil
	}
	if err != nil || !keep {
		return output{}, err
	}
	return output{json: string(out.AppendJSON(nil))}, nil
}

// compareOutputs says how a change alters what the sink gets for an event, or returns "" if it does not. The error is ctx's.
func compareOutputs(ctx context.Context, change Change, e event.Event) (detail string, err error) {
	before, err := transform(ctx, change.Before, e)
	if err != nil {
		return "", err
	}
	after, err := transform(ctx, change.After, e)
	switch {
	case err != nil:
		return "", err
	case before.json == after.json && (before.failure == nil) == (after.failure == nil):
		return "", nil
	case after.failure != nil:
		return "it would become a dead letter: " + after.failure.Error(), nil
	case after.json == "":
		return "the transformer would drop it", nil
	case before.failure != nil:
		return "the transformer would no longer fail on it", nil
	case before.json == "":
		return "the transformer would no longer drop it", nil
	}
	// A transformer can read the clock. The stored one runs on both sides of the changed one, so whatever the time
	// did to the changed one's output shows between these two as well.
	again, err := transform(ctx, change.Before, e)
	if err != nil {
		return "", err
	}
	err = cpu.Run(ctx, func(meter *cpu.Meter) { detail = firstDifference("", before.json, again.json, after.json, meter) })
	return detail, err
}

// firstDifference describes a place where the JSON value after differs from before, or returns "". An absent value is
// empty. Layout, escapes and the order of keys do not count, nor does a scalar that differs between before and again.
func firstDifference(path, before, again, after string, meter *cpu.Meter) string {
	switch {
	case before == after || !meter.Spend(itemWork+len(before)+len(again)+len(after)):
		return ""
	case before == "":
		return path + " would be added"
	case after == "":
		return path + " would be removed"
	case before[0] == after[0] && (before[0] == '{' || before[0] == '['):
		return firstDifferenceWithin(path, before, again, after, meter)
	}
	was, would := eventpath.FromJSON(before), eventpath.FromJSON(after)
	wasText, _ := was.Text()
	wouldText, _ := would.Text()
	if was.Kind == would.Kind && (wasText == wouldText || before != again) {
		return ""
	}
	return path + " would change from " + brief(before) + " to " + brief(after)
}

func firstDifferenceWithin(path, before, again, after string, meter *cpu.Meter) string {
	was, wasSteps := children(before)
	wasAgain, _ := children(again)
	would, wouldSteps := children(after)
	if path == "" {
		slices.Reverse(wasSteps) // The data comes last in an event, and a change to it says the most.
	}
	for _, step := range slices.Concat(wasSteps, slices.DeleteFunc(wouldSteps, func(step string) bool { return was[step] != "" })) {
		below := path + step
		if path == "" {
			below = step[1:] // An event is an object, and a path starts without a dot.
		}
		if detail := firstDifference(below, was[step], wasAgain[step], would[step], meter); detail != "" {
			return detail
		}
	}
	return ""
}

// children returns the members or elements of a value by the step that leads to them, and those steps in order.
func children(value string) (byStep map[string]string, steps []string) {
	byStep = map[string]string{}
	for item := range jsonscan.Items(value) {
		step := "." + item.Key
		if value[0] == '[' {
			step = "[" + strconv.Itoa(len(steps)) + "]"
		}
		if byStep[step] == "" {
			byStep[step], steps = item.Value, append(steps, step)
		}
	}
	return byStep, steps
}

// brief returns a scalar as it is written, and the kind of any other value.
func brief(value string) string {
	switch value[0] {
	case '{':
		return "an object"
	case '[':
		return "an array"
	}
	return fmt.Sprintf("%.80s", value)
}
