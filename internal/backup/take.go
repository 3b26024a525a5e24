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

// An outrun says that the store has changed in a way that spoils a cut.
type outrun struct{ error }

func outrunf(format string, args ...any) error { return outrun{fmt.Errorf(format, args...)} }

func isOutrun(err error) bool {
	_, is := errors.AsType[outrun](err)
	return is
}

// A taker is one backup under way.
type taker struct {
	store *store.Store
	out   *backupfile.Writer

	catalog                        *index
	logs                           map[store.ID]*logCopy
	records, tokens                *streamCopy
	backlog, deadLetters, attempts *streamCopy
}

func newTaker(st *store.Store) *taker {
	t := &taker{
		store: st, catalog: newIndex(), logs: map[store.ID]*logCopy{},
		records:     &streamCopy{feed: st.Catalog.Feed(), kind: backupfile.Catalog},
		tokens:      &streamCopy{feed: st.Tokens.Feed(), kind: backupfile.Token},
		backlog:     &streamCopy{feed: st.BacklogFeed(), kind: backupfile.Chunk},
		deadLetters: &streamCopy{feed: st.DeadLetterFeed(), kind: backupfile.DeadLetter},
		attempts:    &streamCopy{feed: st.AttemptFeed(), kind: backupfile.Attempts},
	}
	t.records.observe = func(m store.Message) error { return t.catalog.add(st.Keys(), m) }
	return t
}

// take writes a backup of a store that may be in use. After an error, what it has written is no backup.
func take(ctx context.Context, st *store.Store, to io.Writer) (m backupfile.Manifest, err error) {
	t := newTaker(st)
	size, err := t.measure(ctx)
	if err != nil {
		return m, explain(ctx, err)
	}
	t.out, err = backupfile.NewWriter(to, backupfile.Header{Reads: store.Format, Bytes: size})
	if err != nil {
		return m, err
	}
	stop := t.keepAlive(ctx)
	m, err = t.copyAndCut(ctx)
	stop()
	if err != nil {
		err = explain(ctx, err)
		_ = t.out.GiveUp(err.Error()) // If that fails too, the reader has gone.
		return m, err
	}
	return m, t.out.Finish(m)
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
func (t *taker) allLogs(ctx context.Context) ([]store.ID, error) {
	return t.store.Logs(ctx, time.Now().Add(24*time.Hour))
}

func (t *taker) measure(ctx context.Context) (bytes int64, err error) {
	feeds := []store.Feed{t.records.feed, t.tokens.feed, t.backlog.feed, t.deadLetters.feed, t.attempts.feed}
	buses, err := t.allLogs(ctx)
	if err != nil {
		return 0, err
	}
	for _, bus := range buses {
		feeds = append(feeds, t.store.Log(bus).Feed())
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

func (t *taker) keepAlive(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		// The writer keeps an error for its next caller.
		for background.Sleep(ctx, keepAliveEvery) && t.out.KeepAlive() == nil {
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func (t *taker) copyAndCut(ctx context.Context) (m backupfile.Manifest, err error) {
	if err := t.catchUp(ctx); err != nil {
		return m, err
	}
	for number := uint64(1); ; number++ {
		m, err = t.tryCut(ctx, number)
		switch {
		case !isOutrun(err):
			return m, err
		case number == maxCuts:
			return m, refusal.New(refusal.ErrUnavailable, "no consistent state was found in %d tries; in the last, %v", maxCuts, err)
		case !background.Sleep(ctx, time.Duration(number)*cutPause):
			return m, ctx.Err()
		}
	}
}

func (t *taker) tryCut(ctx context.Context, number uint64) (m backupfile.Manifest, err error) {
	if err := t.catchUp(ctx); err != nil {
		return m, err
	}
	return (&cut{taker: t, number: number}).make(ctx)
}

// catchUp copies what each stream has gained since the last call. The logs go last, because they change most.
func (t *taker) catchUp(ctx context.Context) error {
	for _, stream := range []*streamCopy{t.records, t.tokens, t.attempts, t.backlog, t.deadLetters} {
		if _, err := stream.catchUp(ctx, t.out); err != nil {
			return err
		}
	}
	for _, b := range t.catalog.sortedBuses() {
		// A bus may be deleted at any moment.
		if err := t.log(b.UID).catchUp(ctx, t.out); err != nil && !errors.Is(err, store.ErrNotFound) && !isOutrun(err) {
			return err
		}
	}
	return nil
}

func (t *taker) log(bus store.ID) *logCopy {
	if t.logs[bus] == nil {
		t.logs[bus] = &logCopy{feed: t.store.Log(bus).Feed(), first: 1, next: 1}
	}
	return t.logs[bus]
}
