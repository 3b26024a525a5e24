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

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/codec"
)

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

// prepare brings the streams in line with the configuration. With redo, it does not trust that they follow the stored layout.
func (s *Store) prepare(ctx context.Context, config Config, redo bool) error {
	stored, revision, err := s.storedLayout(ctx)
	if err != nil {
		return err
	}
	if s.layout, err = s.plan(ctx, config, stored); err != nil || s.layout == stored && !redo {
		return err
	}
	if s.layout.Backlog < stored.Backlog || s.layout.DeadLetters < stored.DeadLetters {
		if err := s.checkShrinking(ctx); err != nil {
			return err
		}
	}
	if err := s.makeStreams(ctx); err != nil {
		return fmt.Errorf("making the streams (--max-store is %d bytes, --replicas %d): %w", s.layout.Budget, s.layout.Replicas, err)
	}
	if err := s.adjustLogs(ctx); err != nil {
		return err
	}
	if _, err = s.Catalog.Put(ctx, layoutKey, codec.JSON(s.layout), revision); errors.Is(err, ErrConflict) {
		// Another replica started at the same time, and we may have set its streams to another budget.
		stored, _, err = s.storedLayout(ctx)
		if err == nil && stored != s.layout {
			return s.prepare(ctx, config, true)
		}
	}
	return err
}

// storedLayout returns a zero layout before the first start.
func (s *Store) storedLayout(ctx context.Context) (stored layout, revision uint64, err error) {
	record, err := s.Catalog.Get(ctx, layoutKey)
	if errors.Is(err, ErrNotFound) {
		return stored, record.Revision, nil
	}
	if err != nil {
		return stored, 0, err
	}
	// The other fields of a newer format may not fit, and then the format is the cause to name.
	err = json.Unmarshal(record.Value, &stored)
	return stored, record.Revision, cmp.Or(checkFormat(stored.Format), err)
}

// checkShrinking refuses a budget below what is stored, because the server would drop the oldest to meet it.
func (s *Store) checkShrinking(ctx context.Context) error {
	backlog, deadLetters, err := s.Usage(ctx)
	for _, u := range []Usage{backlog, deadLetters} {
		if err == nil && u.Bytes > u.Allowed {
			err = fmt.Errorf("the %s store holds %d bytes, and would be cut to %d: give a --max-%[1]s that is large enough until it has shrunk; nothing was changed",
				u.Name, u.Bytes, u.Allowed)
		}
	}
	return err
}

// adjustLogs gives the buses' logs the layout's number of copies.
func (s *Store) adjustLogs(ctx context.Context) error {
	buses, err := s.Logs(ctx, time.Now().Add(24*time.Hour)) // all, whatever the server's clock says
	if err != nil {
		return err
	}
	var reserved int64
	for _, bus := range buses {
		info, err := s.streamInfo(ctx, s.Log(bus).stream)
		if err == nil {
			if reserved += info.Config.MaxBytes; info.Config.Replicas != s.layout.Replicas {
				err = s.putStream(ctx, info.Config)
			}
		}
		if err != nil && !errors.Is(err, ErrNotFound) { // the bus may have been deleted just now
			return err
		}
	}
	if reserved > s.layout.logs() {
		s.logger.Warn("the buses may hold more than --max-store leaves for logs: lower their maxbytes", "maxbytes", reserved, "budget", s.layout.logs())
	}
	return nil
}

// checkServer refuses a server that can never work, and explains the wait for one that does not work yet.
func (s *Store) checkServer(ctx context.Context) error {
	version := s.conn.ConnectedServerVersion()
	major, rest, _ := strings.Cut(version, ".")
	minor, _, _ := strings.Cut(rest, ".")
	if n, err := strconv.Atoi(minor); err == nil && major == "2" && n < 12 {
		return fmt.Errorf("the NATS server is version %s, and eventbus needs 2.12 or later", version)
	}
	if s.maxPayload < minPayload {
		return fmt.Errorf("the NATS server's max_payload is %d, and eventbus needs %d or more", s.maxPayload, minPayload)
	}
	if !s.Shared() {
		return nil
	}
	_, err := s.account(ctx)
	switch denied := s.conn.LastError(); {
	case errors.Is(denied, nats.ErrPermissionViolation): // such a request is never answered
		return fmt.Errorf("%w; the NATS user needs eventbus.>, $JS.API.>, _INBOX.> and the $KV buckets eventbus_*", denied)
	case err != nil:
		return fmt.Errorf("%w; check that JetStream is enabled for the account, and that most of the servers are up", err)
	}
	return nil
}

func (s *Store) account(ctx context.Context) (account *jetstream.AccountInfo, err error) {
	err = s.try(ctx, func(ctx context.Context) (err error) {
		account, err = s.js.AccountInfo(ctx)
		return err
	})
	return account, err
}

// minPayload holds the largest message that is not an event.
const minPayload = 512 << 10

func (s *Store) plan(ctx context.Context, config Config, stored layout) (layout, error) {
	l := layout{Format: Format, Replicas: cmp.Or(config.Replicas, stored.Replicas, 1), Budget: cmp.Or(config.MaxBytes, stored.Budget)}
	if s.Shared() {
		l.Format = cmp.Or(stored.Format, Format) // Upgrade raises it, when no old replica is left
	}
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
	account, err := s.account(ctx)
	if err != nil {
		return 0, err
	}
	tier, tiered := account.Tiers[fmt.Sprint("R", replicas)]
	if !tiered {
		tier = account.Tier
	}
	if tier.Limits.MaxStore <= 0 {
		return externalBudget / 3 * 4, nil
	}
	return (tier.Limits.MaxStore - int64(tier.ReservedStore)) / int64(replicas), nil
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
		s.Catalog.config(), s.leasesConfig(l.Format), s.Tokens.config(),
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
	if strings.HasPrefix(config.Name, streamLog) {
		// The server would meet a lower limit by dropping events that may still wait. Trimming shrinks the log instead.
		switch old, err := s.streamInfo(ctx, config.Name); {
		case err == nil && int64(old.State.Bytes)+shrinkMargin > config.MaxBytes:
			config.MaxBytes = max(config.MaxBytes, old.Config.MaxBytes)
		case err != nil && !errors.Is(err, ErrNotFound):
			return err
		}
	}
	return s.retry(ctx, func(ctx context.Context) error {
		_, err := s.js.CreateOrUpdateStream(ctx, config)
		return err
	})
}

// shrinkMargin is for what is written while a log's limit is being lowered.
const shrinkMargin = 2 << 20

func (s *Store) streamInfo(ctx context.Context, name string) (info *jetstream.StreamInfo, err error) {
	err = s.retry(ctx, func(ctx context.Context) error {
		stream, err := s.js.Stream(ctx, name)
		if err == nil {
			info = stream.CachedInfo()
		}
		return err
	})
	return info, err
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
