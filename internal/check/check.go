// Package check reads a store that no replica runs on, lists what is wrong with it, and repairs it.
package check

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// A Report is the outcome of a check or a repair.
type Report struct {
	// Repaired says that the findings' costs have been paid, and the store is ready to run.
	Repaired bool             `json:"repaired"`
	Findings []damage.Finding `json:"findings"`
	// Omitted counts the findings beyond those listed.
	Omitted int `json:"omitted"`
	// Accepted counts the gaps that an earlier repair has reported, and that nothing can fill.
	Accepted int `json:"accepted"`
	// Partial says that streams are missing from an external server, so that the others were not read.
	Partial bool `json:"partial"`

	// These count what was read.
	Buses         int    `json:"buses"`
	Subscriptions int    `json:"subscriptions"`
	Events        uint64 `json:"events"`
}

// Inspect lists what is wrong with a store, and changes nothing.
func Inspect(ctx context.Context, config store.Config) (Report, error) {
	config.Purpose = store.Inspecting
	return run(ctx, config)
}

// Repair mends a store, and lists what was wrong and what that cost. After an error it lists what it got to.
func Repair(ctx context.Context, config store.Config) (Report, error) {
	config.Purpose = store.Repairing
	report, err := run(ctx, config)
	report.Repaired = err == nil
	return report, err
}

func run(ctx context.Context, config store.Config) (report Report, err error) {
	st, err := store.Open(ctx, config)
	if err != nil {
		return report, err
	}
	err = report.examine(ctx, st)
	report.Findings = append([]damage.Finding{}, st.Damage.Findings()...)
	for _, n := range st.Damage.Counts() {
		report.Omitted += int(n)
	}
	report.Omitted -= len(report.Findings)
	return report, errors.Join(err, st.Close())
}

func (r *Report) examine(ctx context.Context, st *store.Store) error {
	streams, err := st.Streams(ctx)
	r.Partial = err == nil && !streams.HasShared()
	if err != nil || r.Partial {
		return err
	}
	found, err := bus.Examine(ctx, st)
	if err != nil {
		return err
	}
	r.Subscriptions = found.Subscriptions
	lasting := slices.Compact(found.Lasting) // Each shard of a bus finds the same in its log.
	for _, name := range slices.Sorted(maps.Keys(found.Logs)) {
		events, gaps, err := readLog(ctx, name, found.Logs[name])
		if err != nil {
			return err
		}
		if name != resource.SystemBus {
			r.Buses, r.Events = r.Buses+1, r.Events+events
		}
		lasting = append(lasting, gaps...)
	}
	r.Accepted, err = noteLasting(ctx, st, lasting)
	return err
}
