package store

import (
	"cmp"
	"context"
	"strings"

	"github.com/eventbus/eventbus/internal/damage"
)

// findLayout tells a first start from a store whose catalog has lost only its settings, by making the streams of the
// catalog and its copy before any other. They have no limits, whereas a new budget could cut the others short. It adds
// to streams those that the server found on its disk.
func (s *Store) findLayout(ctx context.Context, config Config, streams Streams) (layout, error) {
	// A cluster also has the settings in its Raft log, so only a single server can lose them.
	s.layout.Replicas = 1
	seemsNew := s.Shared() && config.Purpose == Serving && config.Replicas <= 1 && !streams.hasAnyLog()
	for _, t := range []*Table{s.Catalog, s.copies.table} {
		if streams[t.stream] || !seemsNew && !s.hasFilesOf(t.stream) {
			continue
		}
		was, err := s.remake(ctx, t.config(), 1)
		if err != nil {
			return layout{}, err
		}
		if was == streamLostSettings {
			s.noteSharedStream(t.stream, was)
			streams[t.stream] = true
		}
	}
	if !streams[s.Catalog.stream] && !streams[streamCopy] {
		return layout{}, nil
	}
	stored, _, err := s.storedLayout(ctx)
	return stored, err
}

// guessLayout stands in for a layout that is lost, by the limits that the streams still have.
func (s *Store) guessLayout(ctx context.Context, streams Streams) (layout, error) {
	// Another replica may have made the layout and a log since the first look.
	if stored, _, err := s.storedLayout(ctx); err != nil || stored != (layout{}) {
		return stored, err
	}
	l, logs := layout{Format: format1, Replicas: 1}, int64(0)
	for name := range streams {
		info, err := s.streamInfo(ctx, name)
		if err != nil {
			return l, err
		}
		l.Replicas = max(l.Replicas, info.Config.Replicas)
		switch {
		case name == streamBacklog:
			l.Backlog = info.Config.MaxBytes
		case name == streamDead:
			l.DeadLetters = info.Config.MaxBytes
		case name == s.Leases.stream && info.Config.SubjectTransform != nil:
			l.Format = format2
		case strings.HasPrefix(name, streamLog):
			logs += info.Config.MaxBytes
		}
	}
	// The other shares take less than a fifth, and the default bus has half of the logs' budget.
	l.Budget = max((2*logs+l.Backlog+l.DeadLetters)/4*5, minBudget)
	l.Backlog, l.DeadLetters = cmp.Or(l.Backlog, l.Budget/20), cmp.Or(l.DeadLetters, l.Budget/8)
	s.Damage.Note(damage.Finding{
		Kind: damage.Catalog, Detail: "the record of the store's budget is missing",
		Cost: "the budget is estimated from the streams' limits: give --max-store once to set it again",
	})
	return l, nil
}
