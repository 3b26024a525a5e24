package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/damage"
)

const layoutKey = "layout"

const (
	minBudget      = 32 << 20
	maxBudget      = 40 << 30 // more must be asked for
	externalBudget = 8 << 30  // where the account has no limit to go by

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

// prepare mends the streams, and brings them in line with the configuration. With redo, it does not trust that they
// follow the stored layout.
func (s *Store) prepare(ctx context.Context, config Config, redo bool) error {
	stored, _, err := s.storedLayout(ctx)
	if err != nil {
		return err
	}
	// The layout is written after the shared streams and before any log, so it is read before they are listed.
	streams, err := s.Streams(ctx)
	if err != nil {
		return err
	}
	if stored == (layout{}) {
		if stored, err = s.uncoverLayout(ctx, config, streams); err != nil {
			return err
		}
	}
	if stored == (layout{}) && streams.hasAnyLog() {
		if stored, err = s.guessLayout(ctx, streams); err != nil {
			return err
		}
	}
	if s.layout, err = s.plan(ctx, config, stored); err != nil {
		return err
	}
	s.hasFormat2.Store(stored.Format >= format2)
	switch {
	case stored != (layout{}):
		err = s.mend(ctx, stored, streams)
	case config.Purpose != Serving:
		err = errors.New("there is no data of eventbus here")
	}
	if err != nil || s.ReadOnly() {
		return err
	}
	return s.applyLayout(ctx, config, stored, redo)
}

// mend leaves the streams as the stored layout has them. A new limit might drop messages before it is checked.
func (s *Store) mend(ctx context.Context, stored layout, streams Streams) error {
	planned := s.layout
	defer func() { s.layout = planned }()
	s.layout = stored
	err := s.RestoreStreams(ctx, streams)
	if err != nil || !s.HasFormat2() || s.ReadOnly() && (!streams[streamCopy] || !streams[s.Catalog.stream]) {
		return err
	}
	return s.restoreCatalog(ctx)
}

// applyLayout sets the streams to the planned layout, and then stores it.
func (s *Store) applyLayout(ctx context.Context, config Config, before layout, redo bool) error {
	stored, revision, err := s.storedLayout(ctx)
	switch {
	case err != nil || s.layout == stored && revision != 0 && !redo:
		return err
	case stored != before && stored != (layout{}):
		return s.prepare(ctx, config, redo) // Another replica has started at the same time.
	case s.layout.Backlog < before.Backlog || s.layout.DeadLetters < before.DeadLetters:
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
	_, err = s.Catalog.Put(ctx, layoutKey, codec.JSON(s.layout), revision)
	if errors.Is(err, ErrConflict) {
		// Another replica started at the same time, and we may have set its streams to another budget.
		return s.prepare(ctx, config, true)
	}
	if err == nil && s.layout.Format >= format2 {
		s.beginFormat2()
	}
	return err
}

// storedLayout returns a zero layout before the first start, and if neither the record nor its copy can be read. The
// revision is the record's.
func (s *Store) storedLayout(ctx context.Context) (stored layout, revision uint64, err error) {
	record, err := s.Catalog.Get(ctx, layoutKey)
	revision = record.Revision
	if errors.Is(err, ErrNotFound) {
		record, _, err = s.copies.get(ctx, layoutKey)
	}
	if err != nil {
		return stored, 0, err
	}
	// The other fields of a newer format may not fit, and then the format is the cause to name.
	if json.Unmarshal(record.Value, &stored) != nil {
		return layout{}, revision, checkFormat(stored.Format)
	}
	return stored, revision, checkFormat(stored.Format)
}

// uncoverLayout tells a first start from a store whose catalog has lost only its settings, by making the streams of the
// catalog and its copy before any other. They have no limits, whereas a new budget could cut the others short. It adds
// to streams those that the server found on its disk.
func (s *Store) uncoverLayout(ctx context.Context, config Config, streams Streams) (layout, error) {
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
			if bus != SystemBusID {
				reserved += info.Config.MaxBytes
			}
			if info.Config.Replicas != s.layout.Replicas {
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
	for _, stream := range s.sharedConfigs(s.layout) {
		if err := s.putStream(ctx, stream); err != nil {
			return fmt.Errorf("%s: %w", stream.Name, err)
		}
	}
	return nil
}

func (s *Store) withCommonSettings(config jetstream.StreamConfig) jetstream.StreamConfig {
	config.Replicas, config.AllowDirect = s.layout.Replicas, true
	config.Duplicates = cmp.Or(config.Duplicates, retryMemory)
	return config
}

func (s *Store) putStream(ctx context.Context, config jetstream.StreamConfig) error {
	config = s.withCommonSettings(config)
	if err := s.fitToExisting(ctx, &config); err != nil {
		return err
	}
	err := s.retry(ctx, func(ctx context.Context) error {
		_, err := s.js.CreateOrUpdateStream(ctx, config)
		return err
	})
	if err != nil || s.embedded == nil {
		return err
	}
	return syncSettings(s.embedded.config.DataDir, config.Name)
}

// fitToExisting leaves out the changes to a stream that the server would refuse, or would make at a loss.
func (s *Store) fitToExisting(ctx context.Context, config *jetstream.StreamConfig) error {
	isLog := strings.HasPrefix(config.Name, streamLog)
	if !isLog && !slices.Contains([]string{streamAttempts, streamBacklog, streamDead}, config.Name) {
		return nil
	}
	old, err := s.streamInfo(ctx, config.Name)
	switch {
	case errors.Is(err, ErrNotFound):
	case err != nil:
		return err
	case isLog:
		// The server would meet a lower limit by dropping events that may still wait. Trimming shrinks the log instead.
		if int64(old.State.Bytes)+shrinkMargin > config.MaxBytes {
			config.MaxBytes = max(config.MaxBytes, old.Config.MaxBytes)
		}
		if _, restored := restoredAge(old); restored {
			config.Metadata = map[string]string{metadataRestored: old.Config.Metadata[metadataRestored]}
		}
	case config.Name != streamAttempts:
		// A restore can leave more than the budget, and the server would drop the oldest to meet that.
		if int64(old.State.Bytes) > config.MaxBytes || config.MaxMsgs > 0 && int64(old.State.Msgs) > config.MaxMsgs {
			config.MaxBytes, config.MaxMsgs = max(config.MaxBytes, old.Config.MaxBytes), max(config.MaxMsgs, old.Config.MaxMsgs)
		}
	case old.Config.PersistMode == jetstream.AsyncPersistMode && config.Replicas > 1:
		s.logger.Warn("the attempt log came from an embedded server and cannot be copied, so it begins anew")
		if err := s.manage(ctx, "DELETE", config.Name, nil); !errors.Is(err, ErrNotFound) {
			return err
		}
	default:
		// The mode cannot change, and differs after a move between an embedded server and an external one.
		config.PersistMode = old.Config.PersistMode
	}
	return nil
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
