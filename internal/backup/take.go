// Package backup copies a running store to a file, and fills an empty store from one.
//
// A backup takes no lock and holds nothing back. It first copies the large streams while they change. Then it makes a
// cut: it reads the journals, and after them everything that a journal may refer to. That is a state which a crash could
// have left, since a journal always lags behind the rest. If a log has meanwhile given up something that the cut needs,
// the backup makes another. docs/architecture.md gives the reasons for the order.
package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/backupfile"
	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	// maxCuts ends a backup that cannot catch up with the store.
	maxCuts = 12
	// cutPause grows with each cut, so that all together outlast the mending of a stream that is missing.
	cutPause = 50 * time.Millisecond

	// keepAliveEvery is well within the time for which proxies and clients wait for a silent server.
	keepAliveEvery = 5 * time.Second
)

// A staleCutError says that the store has changed in a way that spoils a cut.
type staleCutError struct{ error }

func staleCutf(format string, args ...any) error { return staleCutError{fmt.Errorf(format, args...)} }

func isStaleCut(err error) bool {
	_, is := errors.AsType[staleCutError](err)
	return is
}

// A job is one backup under way.
type job struct {
	store *store.Store
	out   *backupfile.Writer

	catalog                        *index
	logs                           map[store.ID]*logCopy
	records, tokens                *streamCopy
	backlog, deadLetters, attempts *streamCopy
}

func newJob(st *store.Store) *job {
	j := &job{
		store: st, catalog: newIndex(), logs: map[store.ID]*logCopy{},
		records:     &streamCopy{feed: st.Catalog.Feed(), kind: backupfile.Catalog},
		tokens:      &streamCopy{feed: st.Tokens.Feed(), kind: backupfile.Token},
		backlog:     &streamCopy{feed: st.BacklogFeed(), kind: backupfile.Chunk},
		deadLetters: &streamCopy{feed: st.DeadLetterFeed(), kind: backupfile.DeadLetter},
		attempts:    &streamCopy{feed: st.AttemptFeed(), kind: backupfile.Attempts},
	}
	j.records.observe = func(m store.Message) error { return j.catalog.add(st.Keys(), m) }
	return j
}

// take writes a backup of a store that may be in use. After an error, what it has written is no backup.
func take(ctx context.Context, st *store.Store, to io.Writer) (m backupfile.Manifest, err error) {
	j := newJob(st)
	size, err := j.measure(ctx)
	if err != nil {
		return m, explain(ctx, err)
	}
	j.out, err = backupfile.NewWriter(to, backupfile.Header{Reads: store.Format, Bytes: size})
	if err != nil {
		return m, err
	}
	stop := j.keepAlive(ctx)
	m, err = j.copyAndCut(ctx)
	stop()
	if err != nil {
		err = explain(ctx, err)
		_ = j.out.GiveUp(err.Error()) // If that fails too, the reader has gone.
		return m, err
	}
	return m, j.out.Finish(m)
}

func explain(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, store.ErrNotFound):
		return refusal.New(refusal.ErrUnavailable, "a stream of the store is missing: see `eventbus damage`, and try again shortly")
	}
	return refusal.Explain(err)
}

// allLogs asks for those made before tomorrow, which is all, whatever the server's clock says.
func (j *job) allLogs(ctx context.Context) ([]store.ID, error) {
	return j.store.Logs(ctx, time.Now().Add(24*time.Hour))
}

func (j *job) measure(ctx context.Context) (bytes int64, err error) {
	feeds := []store.Feed{j.records.feed, j.tokens.feed, j.backlog.feed, j.deadLetters.feed, j.attempts.feed}
	buses, err := j.allLogs(ctx)
	if err != nil {
		return 0, err
	}
	for _, bus := range buses {
		feeds = append(feeds, j.store.Log(bus).Feed())
	}
	for _, feed := range feeds {
		extent, err := feed.Extent(ctx)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return 0, err
		}
		bytes += extent.Bytes
	}
	return bytes, nil
}

func (j *job) keepAlive(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		// The writer keeps an error for its next caller.
		for background.Sleep(ctx, keepAliveEvery) && j.out.KeepAlive() == nil {
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func (j *job) copyAndCut(ctx context.Context) (m backupfile.Manifest, err error) {
	if err := j.catchUp(ctx); err != nil {
		return m, err
	}
	for number := uint64(1); ; number++ {
		m, err = j.tryCut(ctx, number)
		switch {
		case !isStaleCut(err):
			return m, err
		case number == maxCuts:
			return m, refusal.New(refusal.ErrUnavailable, "no consistent state was found in %d tries; in the last, %v", maxCuts, err)
		case !background.Sleep(ctx, time.Duration(number)*cutPause):
			return m, ctx.Err()
		}
	}
}

func (j *job) tryCut(ctx context.Context, number uint64) (m backupfile.Manifest, err error) {
	if err := j.catchUp(ctx); err != nil {
		return m, err
	}
	return (&cut{job: j, number: number}).make(ctx)
}

// catchUp copies what each stream has gained since the last call. The logs go last, because they change most.
func (j *job) catchUp(ctx context.Context) error {
	for _, stream := range []*streamCopy{j.records, j.tokens, j.attempts, j.backlog, j.deadLetters} {
		if _, err := stream.catchUp(ctx, j.out); err != nil {
			return err
		}
	}
	for _, b := range j.catalog.sortedBuses() {
		// A bus may be deleted at any moment.
		if err := j.log(b.UID).catchUp(ctx, j.out); err != nil && !errors.Is(err, store.ErrNotFound) && !isStaleCut(err) {
			return err
		}
	}
	return nil
}

func (j *job) log(bus store.ID) *logCopy {
	if j.logs[bus] == nil {
		j.logs[bus] = &logCopy{feed: j.store.Log(bus).Feed(), first: 1, next: 1}
	}
	return j.logs[bus]
}
