package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/eventbus/eventbus/internal/codec"
)

const layoutKey = "layout"

const (
	minBudget = 32 << 20
	// maxBudget limits the budget that is derived from free space. --max-store may give more.
	maxBudget = 40 << 30
	// externalBudget is the default where the NATS account has no limit to derive one from.
	externalBudget = 8 << 30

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
		if stored, err = s.findLayout(ctx, config, streams); err != nil {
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
	buses, err := s.Logs(ctx, time.Now().Add(24*time.Hour)) // This lists all, whatever the server's clock says.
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
		if err != nil && !errors.Is(err, ErrNotFound) { // The bus may have been deleted just now.
			return err
		}
	}
	if reserved > s.layout.logs() {
		s.logger.Warn("the buses may hold more than --max-store leaves for logs: lower their maxbytes", "maxbytes", reserved, "budget", s.layout.logs())
	}
	return nil
}

// plan returns the layout that the configuration asks for. What that leaves open is kept as stored, or else derived.
func (s *Store) plan(ctx context.Context, config Config, stored layout) (layout, error) {
	l := layout{Format: Format, Replicas: cmp.Or(config.Replicas, stored.Replicas, 1), Budget: cmp.Or(config.MaxBytes, stored.Budget)}
	if s.Shared() {
		l.Format = cmp.Or(stored.Format, Format) // Upgrade raises it when no old replica is left.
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

// available returns the bytes that the disk or the NATS account has for one copy of the data.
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
