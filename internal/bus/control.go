package bus

import (
	"context"

	"github.com/eventbus/eventbus/internal/resource"
)

// Pauses and replays are fields of the subscription's record, so any replica can ask for one, and it outlives a
// restart. Each call ends by asking the owner for the status, and the owner first catches up with the record.

// Pause stops new attempts. Matches gather in the backlog.
func (e *Engine) Pause(ctx context.Context, id string) (resource.Status, error) {
	return e.control(ctx, id, func(r *subRecord, _ *bus) error {
		r.pause("a pause was requested")
		return nil
	})
}

func (r *subRecord) pause(reason string) {
	if r.PausedAt == 0 {
		r.PausedAt, r.PauseReason = nowMillis(), reason
	}
}

// Resume ends a pause, a hold by Retry-After, and the wait of every retry and probe.
func (e *Engine) Resume(ctx context.Context, id string) (resource.Status, error) {
	return e.control(ctx, id, func(r *subRecord, _ *bus) error {
		if r.PausedAt != 0 {
			r.PausedFor += max(nowMillis()-r.PausedAt, 0)
		}
		r.PausedAt, r.PauseReason = 0, ""
		r.Resumes++
		return nil
	})
}

// Replay delivers again the events of a range that match the present filter.
func (e *Engine) Replay(ctx context.Context, id string, within resource.ReplayRange) (resource.Status, error) {
	if within.From == "" {
		return resource.Status{}, badInput("/from", `from is required: give "earliest", an RFC 3339 time or a position`)
	}
	return e.control(ctx, id, func(r *subRecord, b *bus) error {
		extent, err := b.log.extent(ctx)
		if err != nil {
			return err
		}
		from, to, err := b.log.resolveReplay(ctx, extent, within)
		if err != nil {
			return err
		}
		status, err := e.Status(ctx, id)
		if err != nil {
			return err
		}
		if status.Replay != nil && status.Replay.State == resource.ReplayScanning {
			return refuse(ErrConflict, "the last replay is still reading its range: wait until its state in the status is no longer %q", resource.ReplayScanning)
		}
		r.Replay = replayRecord{Number: r.Replay.Number + 1, From: from, To: to}
		return nil
	})
}

func (e *Engine) control(ctx context.Context, id string, change func(*subRecord, *bus) error) (resource.Status, error) {
	if err := e.changeSub(ctx, id, change); err != nil {
		return resource.Status{}, explain(err)
	}
	return e.Status(ctx, id)
}

func (e *Engine) changeSub(ctx context.Context, id string, change func(*subRecord, *bus) error) error {
	return e.rewrite(ctx, func() error {
		s, b, err := e.catalog.sub(ctx, id)
		if err != nil {
			return err
		}
		record := s.subRecord
		if err := change(&record, b); err != nil {
			return err
		}
		_, err = e.writeSub(ctx, id, record, s.revision)
		return err
	})
}
