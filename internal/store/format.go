package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/codec"
)

// Format is the newest version of what is stored. The data directory and the layout record carry it.
const Format = format2

// A record is tagged with the oldest format that can read it.
const format1, format2 = 1, 2

// Format1 is the tag of records that every release reads, and Format2 that of the kinds which came later.
const Format1, Format2 = format1, format2

// ErrNewerFormat is in the error about data that a later release wrote.
var ErrNewerFormat = errors.New("run a newer one")

func checkFormat(version int) error {
	if version > Format {
		return fmt.Errorf("the data has format %d, and this eventbus reads up to format %d: %w; nothing was changed", version, Format, ErrNewerFormat)
	}
	return nil
}

// Upgraded reports whether records of format 2 may be written, which is once no replica of format 1 is a member or
// can become one. It takes no lock, and never goes back to false.
func (s *Store) Upgraded() bool { return s.upgraded.Load() }

// HasFormat2 reports whether the layout has format 2, which may be a moment before Upgraded does. The catalog then
// has its copy, and deletions leave their marks.
func (s *Store) HasFormat2() bool { return s.hasFormat2.Load() }

func (s *Store) beginFormat2() {
	if !s.hasFormat2.Swap(true) {
		s.copies.unsure.Store(true)
	}
}

// Upgrade moves a shared store to format 2, unless a replica of format 1 is a member. hasOldMember must ask the
// leader. Each step may be repeated, so whichever replica comes next finishes what a killed one began.
func (s *Store) Upgrade(ctx context.Context, hasOldMember func() (bool, error)) error {
	if old, err := hasOldMember(); old || err != nil {
		return err
	}
	// From here on an old replica exits when it starts.
	if err := s.raiseLayoutFormat(ctx); err != nil {
		return err
	}
	s.beginFormat2()
	// One that has started already, or was expelled and wakes up, never reads the layout again.
	if err := s.fenceLeases(ctx); err != nil {
		return err
	}
	// One that joined just before the fence cannot renew its lease, and is expelled in a few seconds.
	if old, err := hasOldMember(); old || err != nil {
		return err
	}
	s.upgraded.Store(true)
	return nil
}

func (s *Store) raiseLayoutFormat(ctx context.Context) error {
	for {
		stored, revision, err := s.storedLayout(ctx)
		if err != nil || stored.Format == Format {
			return err
		}
		if stored == (layout{}) {
			stored = s.layout
		}
		stored.Format = Format
		_, err = s.Catalog.Put(ctx, layoutKey, codec.JSON(stored), revision)
		if err == nil {
			s.logger.Info("the store now has a new format, and earlier releases cannot open it", "format", Format)
		}
		if !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

// In format 2 the leases' stream takes writes only on subjectLeases, which a replica of format 1 does not know, and
// stores them under the same keys as before. So the server itself keeps such a replica from joining.
const subjectLeases = "eventbus.leases."

func (s *Store) leasesConfig(format int) jetstream.StreamConfig {
	config := s.Leases.config()
	if format >= format2 {
		config.Subjects = []string{subjectLeases + ">"}
		config.SubjectTransform = &jetstream.SubjectTransformConfig{Source: subjectLeases + ">", Destination: s.Leases.prefix + ">"}
	}
	return config
}

func (s *Store) fenceLeases(ctx context.Context) error {
	fenced := s.leasesConfig(Format)
	info, err := s.streamInfo(ctx, fenced.Name)
	if err != nil || slices.Equal(info.Config.Subjects, fenced.Subjects) {
		return err
	}
	return s.putStream(ctx, fenced)
}

// askStream is ask for a write. One to the leases tries both sides of the fence, which another replica may put up at
// any moment.
func (s *Store) askStream(ctx context.Context, m *nats.Msg) (answer, error) {
	key, isLease := strings.CutPrefix(m.Subject, s.Leases.prefix)
	if !isLease {
		return s.ask(ctx, m)
	}
	fenced := &nats.Msg{Subject: subjectLeases + key, Header: maps.Clone(m.Header), Data: m.Data}
	if m.Header.Get(jetstream.ExpectedLastSubjSeqHeader) != "" {
		// Early releases of nats-server 2.12 would, in a cluster, compare on the subject as it was sent, which holds nothing.
		fenced.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, m.Subject)
	}
	first, second := m, fenced
	if s.Upgraded() {
		first, second = second, first
	}
	a, err := s.ask(ctx, first)
	if errors.Is(err, nats.ErrNoResponders) {
		return s.ask(ctx, second)
	}
	return a, err
}
