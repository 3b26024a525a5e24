package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/damage"
)

const (
	streamJournal  = "EVENTBUS_JOURNAL"
	streamBacklog  = "EVENTBUS_BACKLOG"
	streamDead     = "EVENTBUS_DEADLETTERS"
	streamAttempts = "EVENTBUS_ATTEMPTS"
	streamCopy     = "EVENTBUS_CATALOG_COPY"
	streamLog      = "EVENTBUS_LOG_" // The bus's ID follows.
	streamTable    = "KV_eventbus_"  // The table's name follows.
)

// sharedStreams has every stream but the logs, with what it costs to lose one.
var sharedStreams = map[string]struct {
	kind damage.Kind
	cost string
}{
	streamJournal:           {damage.Journal, "every shard routes its log again, which repeats events and loses none"},
	streamBacklog:           {damage.Backlog, "subscriptions look for their waiting events in the log again, which repeats some"},
	streamDead:              {damage.DeadLetters, "the dead letters are lost"},
	streamAttempts:          {damage.Attempts, "traces lack the earlier attempts"},
	streamCopy:              {damage.Catalog, "the catalog is copied again, and nothing is lost"},
	streamTable + "catalog": {damage.Catalog, "its records are restored from their copies"},
	streamTable + "leases":  {damage.Leases, "the replicas take the shards up again, as after a crash"},
	streamTable + "tokens":  {damage.Tokens, "OAuth tokens are fetched again, and a refresh token that was rotated must be given anew"},
}

func kindOfStream(name string) (_ damage.Kind, ours bool) {
	if strings.HasPrefix(name, streamLog) {
		return damage.Log, true
	}
	stream, ours := sharedStreams[name]
	return stream.kind, ours
}

// sharedConfigs returns the settings of the shared streams in a layout.
func (s *Store) sharedConfigs(l layout) []jetstream.StreamConfig {
	attempts := jetstream.StreamConfig{
		Name: streamAttempts, Subjects: []string{subjectAttempts + ">"},
		MaxBytes: l.attempts(), MaxMsgs: maxAttemptMessages,
	}
	if s.embedded != nil {
		// Attempts are not worth a sync. An external server might have replicas, with which it refuses this mode.
		attempts.PersistMode = jetstream.AsyncPersistMode
	}
	return []jetstream.StreamConfig{
		attempts,
		{Name: streamJournal, Subjects: []string{subjectJournal + ">"}},
		{
			Name: streamBacklog, Subjects: []string{subjectBacklog + ">"},
			MaxBytes: l.Backlog, Discard: jetstream.DiscardNew, AllowAtomicPublish: true,
		},
		{
			Name: streamDead, Subjects: []string{subjectDead + ">"}, MaxMsgsPerSubject: 1,
			MaxBytes: l.DeadLetters, MaxMsgs: MaxDeadRecords, Discard: jetstream.DiscardNew, AllowAtomicPublish: true,
		},
		s.Catalog.config(), s.copies.table.config(), s.leasesConfig(l.Format), s.Tokens.config(),
	}
}

// Streams is the set of our streams that the server has.
type Streams map[string]bool

// HasLog reports whether a bus's log is among them.
func (s Streams) HasLog(bus ID) bool { return s[streamLog+bus.String()] }

// HasShared reports whether all streams that are not logs are among them. The catalog's copy, which format 1 lacks, does not count.
func (s Streams) HasShared() bool {
	for name := range sharedStreams {
		if !s[name] && name != streamCopy {
			return false
		}
	}
	return true
}

func (s Streams) hasAnyLog() bool {
	for name := range s {
		if strings.HasPrefix(name, streamLog) {
			return true
		}
	}
	return false
}

// Streams asks the server which there are.
func (s *Store) Streams(ctx context.Context) (streams Streams, err error) {
	err = s.retry(ctx, func(ctx context.Context) error {
		streams = Streams{}
		list := s.js.StreamNames(ctx)
		for name := range list.Name() {
			if _, ours := kindOfStream(name); ours {
				streams[name] = true
			}
		}
		return list.Err()
	})
	return streams, err
}

// RestoreStreams makes the shared streams again that are not among those given, and notes that.
func (s *Store) RestoreStreams(ctx context.Context, present Streams) error {
	l := s.layout
	if s.HasFormat2() {
		l.Format = format2
	}
	for _, config := range s.sharedConfigs(l) {
		if present[config.Name] {
			continue
		}
		was, err := s.remake(ctx, config, s.firstUnusedRevision(config.Name))
		if err != nil {
			return err
		}
		// Format 1 has no copy of the catalog.
		if config.Name != streamCopy || s.HasFormat2() {
			s.noteSharedStream(config.Name, was)
		}
		if config.Name == s.Catalog.stream || config.Name == streamCopy {
			s.copies.unsure.Store(true)
		}
	}
	return nil
}

// firstUnusedRevision returns where a shared stream has to go on, for this replica's mirror of it to see new writes.
func (s *Store) firstUnusedRevision(stream string) uint64 {
	for _, t := range []*Table{s.Catalog, s.Leases} {
		if t.stream == stream {
			return t.newest.Load() + 1
		}
	}
	return 1
}

// A streamCondition is what had become of a stream that the server did not list.
type streamCondition int

const (
	streamSound        streamCondition = iota // The list was wrong, or another replica has made the stream again since.
	streamLostSettings                        // Its messages were still on the server's disk.
	streamGone
)

// remake makes a stream that the server did not list. If nothing is left of it, it goes on at the sequence number next.
func (s *Store) remake(ctx context.Context, config jetstream.StreamConfig, next uint64) (streamCondition, error) {
	// The list comes in pages, which a deletion shifts, and a server that is stopping empties it. Our settings may be
	// out of date, and would then cut a sound stream short.
	if _, err := s.streamInfo(ctx, config.Name); !errors.Is(err, ErrNotFound) {
		return streamSound, err
	}
	if s.ReadOnly() {
		return streamGone, nil
	}
	onDisk := s.hasFilesOf(config.Name)
	// The first call leaves a damaged file of settings as it is, and the second replaces it.
	for range 2 {
		if err := s.putStream(ctx, config); err != nil {
			return streamGone, fmt.Errorf("making the stream %s: %w; if the NATS server's log says that it cannot read "+
				"that stream's files, stop the server and move that stream's directory away", config.Name, err)
		}
	}
	info, err := s.streamInfo(ctx, config.Name)
	if err != nil {
		return streamGone, err
	}
	// Other replicas may have written to the new stream already, but not before it was made.
	if onDisk || info.State.Msgs > 0 && info.State.FirstTime.Before(info.Created) {
		return streamLostSettings, nil
	}
	if info.State.LastSeq+1 >= next {
		return streamGone, nil
	}
	// What they have written has numbers that every reader has passed, so they write it again. Were it kept, the
	// numbers up to next would have to be used up one write at a time.
	return streamGone, s.purge(ctx, config.Name, "", next)
}

// hasFilesOf reports false with an external server, whose files cannot be seen.
func (s *Store) hasFilesOf(stream string) bool {
	if s.embedded == nil {
		return false
	}
	_, err := os.Stat(filepath.Join(streamsDir(s.embedded.config.DataDir), stream))
	return err == nil
}

func (s *Store) noteSharedStream(name string, was streamCondition) {
	stream := sharedStreams[name]
	s.noteMissingStream(damage.Finding{Kind: stream.kind, Cost: stream.cost}, name, was)
}

// noteMissingStream completes a finding whose Cost is that of losing the stream.
func (s *Store) noteMissingStream(f damage.Finding, name string, was streamCondition) {
	switch was {
	case streamSound:
		return
	case streamGone:
		f.Detail, f.Cost = "the stream "+name+" is missing", "it is made again; "+f.Cost
	case streamLostSettings:
		f.Detail, f.Cost = "the settings of the stream "+name+" cannot be read", "they are written again, and its messages are kept"
	}
	s.Damage.Note(f)
}

// skipTo makes an empty stream go on at seq, so that it does not give out a sequence number twice.
func (s *Store) skipTo(ctx context.Context, stream string, seq uint64) error {
	extent, err := s.extent(ctx, stream)
	if err != nil || extent.Messages > 0 || extent.Last+1 >= seq {
		return err
	}
	return s.purge(ctx, stream, "", seq)
}
