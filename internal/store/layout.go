package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Format is the version of everything stored. The data directory, the layout record and each record carry it.
const Format = 1

func checkFormat(version int) error {
	if version > Format {
		return fmt.Errorf("the data has format %d, and this eventbus reads up to format %d: run a newer one; nothing was changed", version, Format)
	}
	return nil
}

const (
	streamJournal  = "EVENTBUS_JOURNAL"
	streamBacklog  = "EVENTBUS_BACKLOG"
	streamDead     = "EVENTBUS_DEADLETTERS"
	streamAttempts = "EVENTBUS_ATTEMPTS"
	streamLog      = "EVENTBUS_LOG_" // and the bus's ID

	layoutKey = "layout"
)

const (
	minBudget      = 32 << 20
	maxBudget      = 40 << 30 // more must be asked for
	externalBudget = 8 << 30  // where the account has no limit to go by

	// The server keeps each dead letter's subject in memory.
	maxDeadLetters = 1_000_000

	// The attempt log has no index, so its size bounds the time of a look-up.
	maxAttemptBytes    = 32 << 20
	maxAttemptMessages = 100_000
)

// The layout is how the budget is shared out. It is stored, so that replicas agree on it and a restart on a
// fuller disk does not shrink a stream.
type layout struct {
	Format      int   `json:"format"`
	Replicas    int   `json:"replicas"`
	Budget      int64 `json:"budget"`
	Backlog     int64 `json:"backlog"`
	DeadLetters int64 `json:"deadletters"`
}

func (l layout) catalog() int64  { return l.Budget / 20 }
func (l layout) attempts() int64 { return min(l.Budget/50, maxAttemptBytes) }

// logs is what remains for the buses, after a tenth for the journals, which are never refused.
func (l layout) logs() int64 {
	return l.Budget - l.Budget/10 - l.catalog() - l.attempts() - l.Backlog - l.DeadLetters
}

// LogBudget returns the bytes that the logs of all buses may take together.
func (s *Store) LogBudget() int64 { return s.layout.logs() }

// CatalogBudget returns the bytes that buses and subscriptions may take.
func (s *Store) CatalogBudget() int64 { return s.layout.catalog() }

func (s *Store) prepare(ctx context.Context, config Config) error {
	if err := checkServer(s.conn.ConnectedServerVersion(), s.maxPayload); err != nil {
		return err
	}
	var stored layout
	record, err := s.Catalog.Get(ctx, layoutKey)
	if err == nil {
		if err = json.Unmarshal(record.Value, &stored); err == nil {
			err = checkFormat(stored.Format)
		}
	}
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	if s.layout, err = s.plan(ctx, config, stored); err != nil {
		return err
	}
	if s.layout == stored {
		return nil
	}
	if err := s.makeStreams(ctx); err != nil {
		return fmt.Errorf("making the streams (--max-store is %d bytes): %w", s.layout.Budget, err)
	}
	value, _ := json.Marshal(s.layout)
	if _, err = s.Catalog.Put(ctx, layoutKey, value, record.Revision); errors.Is(err, ErrConflict) {
		return s.prepare(ctx, config) // another replica started at the same time
	}
	return err
}

func checkServer(version string, maxPayload int) error {
	major, rest, _ := strings.Cut(version, ".")
	minor, _, _ := strings.Cut(rest, ".")
	if n, err := strconv.Atoi(minor); err == nil && major == "2" && n < 12 {
		return fmt.Errorf("the NATS server is version %s, and eventbus needs 2.12 or later", version)
	}
	if maxPayload < minPayload {
		return fmt.Errorf("the NATS server's max_payload is %d, and eventbus needs %d or more", maxPayload, minPayload)
	}
	return nil
}

// minPayload holds the largest message that is not an event.
const minPayload = 512 << 10

func (s *Store) plan(ctx context.Context, config Config, stored layout) (layout, error) {
	l := layout{Format: Format, Replicas: cmp.Or(config.Replicas, stored.Replicas, 1), Budget: cmp.Or(config.MaxBytes, stored.Budget)}
	if l.Budget == 0 {
		room, err := s.available(ctx, l.Replicas)
		if err != nil {
			return l, err
		}
		l.Budget = max(min(room/4*3, maxBudget), minBudget)
	}
	if l.Budget != stored.Budget {
		stored.Backlog, stored.DeadLetters = 0, 0
	}
	l.Backlog = cmp.Or(config.MaxBacklogBytes, stored.Backlog, l.Budget/20)
	l.DeadLetters = cmp.Or(config.MaxDeadLetterBytes, stored.DeadLetters, l.Budget/8)
	switch {
	case l.Budget < minBudget:
		return l, fmt.Errorf("--max-store must be at least %d MiB", minBudget>>20)
	case l.Backlog < 0 || l.DeadLetters < 0 || l.logs() < l.Budget/10:
		return l, fmt.Errorf("--max-backlog and --max-deadletters leave too little of --max-store (%d bytes) for the logs", l.Budget)
	}
	return l, nil
}

func (s *Store) available(ctx context.Context, replicas int) (int64, error) {
	if s.embedded != nil {
		return freeSpace(s.embedded.config.DataDir)
	}
	room := int64(externalBudget) / 3 * 4
	err := s.retry(ctx, func(ctx context.Context) error {
		account, err := s.js.AccountInfo(ctx)
		if err == nil && account.Limits.MaxStore > 0 {
			room = (account.Limits.MaxStore - int64(account.ReservedStore)) / int64(replicas)
		}
		return err
	})
	return room, err
}

func (s *Store) makeStreams(ctx context.Context) error {
	l := s.layout
	attempts := jetstream.StreamConfig{
		Name: streamAttempts, Subjects: []string{subjectAttempts + ">"},
		MaxBytes: l.attempts(), MaxMsgs: maxAttemptMessages,
	}
	if s.embedded != nil {
		attempts.PersistMode = jetstream.AsyncPersistMode // not worth a sync; refused with replicas
	}
	streams := []jetstream.StreamConfig{
		attempts,
		{Name: streamJournal, Subjects: []string{subjectJournal + ">"}},
		{
			Name: streamBacklog, Subjects: []string{subjectBacklog + ">"},
			MaxBytes: l.Backlog, Discard: jetstream.DiscardNew, AllowAtomicPublish: true,
		},
		{
			Name: streamDead, Subjects: []string{subjectDead + ">"}, MaxMsgsPerSubject: 1,
			MaxBytes: l.DeadLetters, MaxMsgs: maxDeadLetters, Discard: jetstream.DiscardNew, AllowAtomicPublish: true,
		},
		s.Catalog.config(), s.Leases.config(), s.Tokens.config(),
	}
	for _, stream := range streams {
		if err := s.putStream(ctx, stream); err != nil {
			return fmt.Errorf("%s: %w", stream.Name, err)
		}
	}
	return nil
}

func (s *Store) putStream(ctx context.Context, config jetstream.StreamConfig) error {
	config.Replicas, config.AllowDirect = s.layout.Replicas, true
	config.Duplicates = cmp.Or(config.Duplicates, 2*retryWindow+time.Second)
	return s.retry(ctx, func(ctx context.Context) error {
		_, err := s.js.CreateOrUpdateStream(ctx, config)
		return err
	})
}

// Usage is the size of one of the stores that all buses share.
type Usage struct {
	Name           string
	Messages       uint64
	Bytes, Allowed int64
}

// Usage measures the backlog and the dead letters, in that order.
func (s *Store) Usage(ctx context.Context) (backlog, deadLetters Usage, err error) {
	chunks, err := s.state(ctx, streamBacklog)
	if err != nil {
		return backlog, deadLetters, err
	}
	dead, err := s.state(ctx, streamDead)
	return Usage{"backlog", chunks.Messages, chunks.Bytes, s.layout.Backlog},
		Usage{"deadletters", dead.Messages, dead.Bytes, s.layout.DeadLetters}, err
}
