package backup

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/store"
)

// maxRunning lets a backup begin beside one that is slow. Each reads the whole store, and can keep a core busy.
const maxRunning = 2

// A Service takes the backups of one replica. It is safe for concurrent use.
type Service struct {
	store  *store.Store
	logger *slog.Logger
	places chan struct{}

	outcomes *prometheus.CounterVec
	last     prometheus.Gauge
}

// NewService does no I/O.
func NewService(st *store.Store, logger *slog.Logger) *Service {
	s := &Service{
		store: st, logger: logger, places: make(chan struct{}, maxRunning),
		outcomes: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "eventbus_backups_total", Help: "Backups asked of this replica, by outcome: finished, failed, or refused because others were running.",
		}, []string{"outcome"}),
		last: prometheus.NewGauge(prometheus.GaugeOpts{
			Name: "eventbus_last_backup_timestamp_seconds", Help: "When this replica last finished a backup, or 0 if it has not since it started.",
		}),
	}
	for _, outcome := range []string{"finished", "failed", "refused"} {
		s.outcomes.WithLabelValues(outcome)
	}
	return s
}

// Take writes a backup of the whole store. However slow the writer is, nothing else waits for it. After an error, what it
// has written is no backup, and ends with the cause.
func (s *Service) Take(ctx context.Context, to io.Writer) error {
	select {
	case s.places <- struct{}{}:
		defer func() { <-s.places }()
	default:
		s.outcomes.WithLabelValues("refused").Inc()
		return refusal.New(refusal.ErrOverloaded, "the limit of %d backups at once is reached; try again when one has finished", maxRunning)
	}
	s.logger.Info("a backup has begun")
	began, counted := time.Now(), &countingWriter{Writer: to}
	manifest, err := take(ctx, s.store, counted)
	took := time.Since(began).Round(time.Millisecond)
	if err != nil {
		s.outcomes.WithLabelValues("failed").Inc()
		s.logger.Warn("a backup has failed", "bytes", counted.bytes, "took", took, "error", err)
		return err
	}
	s.outcomes.WithLabelValues("finished").Inc()
	s.last.SetToCurrentTime()
	s.logger.Info("a backup has finished", "bytes", counted.bytes, "took", took, "cuts", manifest.Cut)
	return nil
}

type countingWriter struct {
	io.Writer
	bytes int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.bytes += int64(n)
	return n, err
}

// Describe and Collect make the Service a prometheus.Collector.
func (s *Service) Describe(to chan<- *prometheus.Desc) { prometheus.DescribeByCollect(s, to) }

func (s *Service) Collect(to chan<- prometheus.Metric) {
	s.outcomes.Collect(to)
	s.last.Collect(to)
}
