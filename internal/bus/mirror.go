package bus

import (
	"context"
	"sync/atomic"

	"github.com/eventbus/eventbus/internal/store"
)

// A mirror keeps a copy of a table up to date. Whoever needs it fresher does the reading, one at a time.
type mirror struct {
	table  *store.Table
	shared bool
	apply  func([]store.Record)

	turn     chan struct{} // held while reading and applying
	cursor   uint64        // the last record applied
	revision atomic.Uint64 // the copy is the table as of this revision, or a later one
}

func newMirror(table *store.Table, shared bool, apply func([]store.Record)) *mirror {
	return &mirror{table: table, shared: shared, apply: apply, turn: make(chan struct{}, 1)}
}

// hold runs f while no record is being applied.
func (m *mirror) hold(ctx context.Context, f func() error) error {
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
		return f()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// reach returns once the copy includes the given revision.
func (m *mirror) reach(ctx context.Context, revision uint64) error {
	if m.revision.Load() >= revision {
		return nil
	}
	return m.hold(ctx, func() error {
		if m.revision.Load() >= revision {
			return nil
		}
		return m.read(ctx, revision)
	})
}

// current returns once the copy includes every write that has returned on any replica.
func (m *mirror) current(ctx context.Context) error {
	if !m.shared && m.revision.Load() > 0 {
		return nil // each of our own writes waits for the copy
	}
	return m.latest(ctx)
}

func (m *mirror) latest(ctx context.Context) error {
	head, err := m.table.Head(ctx)
	if err != nil {
		return err
	}
	return m.reach(ctx, head)
}

// poll reads whatever is new, without asking the leader.
func (m *mirror) poll(ctx context.Context) error {
	return m.hold(ctx, func() error { return m.read(ctx, 0) })
}

func (m *mirror) read(ctx context.Context, atLeast uint64) (err error) {
	if m.cursor > m.revision.Load() { // the last read broke off
		if atLeast, err = m.table.Head(ctx); err != nil {
			return err
		}
	}
	revision, err := m.table.Changes(ctx, m.cursor, atLeast, func(records []store.Record) {
		m.apply(records)
		m.cursor = records[len(records)-1].Revision
	})
	if err == nil {
		m.cursor = revision
		m.revision.Store(revision)
	}
	return err
}
