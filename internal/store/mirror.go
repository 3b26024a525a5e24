package store

import (
	"context"
	"sync/atomic"
)

// A Mirror keeps a copy of a table up to date, by passing its records to a function in their order. It does
// nothing by itself: whoever needs the copy fresher does the reading, one at a time. It is safe for concurrent use.
type Mirror struct {
	table *Table
	apply func([]Record)

	// turn is held while records are read and applied. It guards cursor, the revision of the last record applied.
	turn   chan struct{}
	cursor uint64

	revision atomic.Uint64
}

// Mirror returns a Mirror that has read nothing yet.
func (t *Table) Mirror(apply func([]Record)) *Mirror {
	return &Mirror{table: t, apply: apply, turn: make(chan struct{}, 1)}
}

// Revision says how fresh the copy is: it is the table as of this revision, or a later one. It moves only after
// apply has returned.
func (m *Mirror) Revision() uint64 { return m.revision.Load() }

// Hold runs f while no record is being applied.
func (m *Mirror) Hold(ctx context.Context, f func() error) error {
	select {
	case m.turn <- struct{}{}:
		defer func() { <-m.turn }()
		return f()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Reach returns once the copy includes the given revision.
func (m *Mirror) Reach(ctx context.Context, revision uint64) error {
	if m.Revision() >= revision {
		return nil
	}
	return m.Hold(ctx, func() error {
		if m.Revision() >= revision {
			return nil
		}
		return m.read(ctx, revision)
	})
}

// Current returns once the copy includes every write that has returned on any replica. It relies on each writer to
// call Reach before it returns.
func (m *Mirror) Current(ctx context.Context) error {
	if !m.table.store.Shared() && m.Revision() > 0 {
		return nil
	}
	return m.Latest(ctx)
}

// Latest returns once the copy includes everything that the leader has.
func (m *Mirror) Latest(ctx context.Context) error {
	head, err := m.table.Head(ctx)
	if err != nil {
		return err
	}
	return m.Reach(ctx, head)
}

// Poll reads whatever is new, without asking the leader.
func (m *Mirror) Poll(ctx context.Context) error {
	return m.Hold(ctx, func() error { return m.read(ctx, 0) })
}

func (m *Mirror) read(ctx context.Context, atLeast uint64) error {
	// If the last read broke off, the copy is no state that the table ever had until it reaches the head.
	if m.cursor > m.Revision() {
		head, err := m.table.Head(ctx)
		if err != nil {
			return err
		}
		atLeast = head
	}
	// The next page is read while one is applied, which shortens the start with a large catalog.
	var revision uint64
	var err error
	pages := make(chan []Record)
	go func(after uint64) {
		defer close(pages)
		revision, err = m.table.Changes(ctx, after, atLeast, func(records []Record) { pages <- records })
	}(m.cursor)
	for records := range pages {
		m.apply(records)
		m.cursor = records[len(records)-1].Revision
	}
	if err != nil {
		return err
	}
	m.cursor = revision
	m.revision.Store(revision)
	return nil
}
