package bus

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	// packBytes trades syncs per byte against what is read to get at one event of the backlog.
	packBytes = 256 << 10

	// maxQueuedBytes is what may wait for one bus's log before ingest is refused.
	maxQueuedBytes = 32 << 20

	// fullPatience is how long a write to a full log waits for trimming to make room.
	fullPatience = 2 * time.Second
	fullPause    = 20 * time.Millisecond
)

// A writer appends to a log with group commit: what arrives during one write goes out together in the next, so
// there is no timer, and one sync serves them all.
type writer struct {
	engine   *Engine
	log      *eventLog
	name     string
	counters *busCounters

	mu      sync.Mutex
	queue   []*submission
	bytes   int
	writing bool // a goroutine is emptying the queue

	fullSince time.Time // that goroutine's
}

// A submission is items that keep their order, and where they went.
type submission struct {
	items  []store.Item
	dedup  bool
	bytes  int
	placed []placement
	done   chan error
}

type placement struct {
	position  resource.Position
	duplicate bool
}

// write returns once all items are stored. After an error some may be.
func (w *writer) write(ctx context.Context, items []store.Item, dedup bool) ([]placement, error) {
	s := &submission{items: items, dedup: dedup, placed: make([]placement, 0, len(items)), done: make(chan error, 1)}
	for _, item := range items {
		s.bytes += item.Size()
	}
	if err := w.submit(s); err != nil {
		return nil, err
	}
	select {
	case err := <-s.done:
		return s.placed, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// mark puts the catalog's revision into the log. Every pack carries the revision that its replica knew; this is
// for packs from replicas that have not heard of the change yet, which now come after one that has.
func (w *writer) mark(ctx context.Context) error {
	if !w.engine.store.Shared() {
		return nil
	}
	_, err := w.write(ctx, nil, false)
	if errors.Is(err, store.ErrFull) {
		return nil // no event gets in either, and a change of subscriptions may be the cure
	}
	return err
}

func (w *writer) submit(s *submission) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.roomFor(s.bytes); err != nil {
		return err
	}
	w.queue, w.bytes = append(w.queue, s), w.bytes+s.bytes
	if !w.writing {
		w.writing = true
		go w.drain() // it ends with the queue, and a closed store fails that quickly
	}
	return nil
}

// roomFor needs the lock.
func (w *writer) roomFor(bytes int) error {
	if w.bytes+bytes > maxQueuedBytes && bytes > 0 {
		return refuse(ErrOverloaded, "%d MiB of events already wait to be stored in the bus %q: slow down, and try again", maxQueuedBytes>>20, w.name)
	}
	return nil
}

func (w *writer) drain() {
	var items []store.Item
	for {
		runtime.Gosched() // requests that are about to be queued can then share this sync
		w.mu.Lock()
		queue := w.queue
		if w.writing = len(queue) > 0; !w.writing {
			w.mu.Unlock()
			return
		}
		w.mu.Unlock()

		items, queue = gather(items[:0], queue)
		appended, err := w.append(items, queue[0].dedup)
		if err == nil {
			queue = place(queue, appended, len(items))
		}
		w.finish(len(queue), err)
	}
}

// gather fills a pack from the front of the queue, and returns the submissions that it drew on.
func gather(items []store.Item, queue []*submission) ([]store.Item, []*submission) {
	if first := queue[0]; first.dedup {
		return append(items, first.items[len(first.placed)]), queue[:1]
	}
	size := 0
	for i, s := range queue {
		if s.dedup {
			return items, queue[:i]
		}
		for _, item := range s.items[len(s.placed):] {
			if size += item.Size(); len(items) > 0 && size > packBytes || len(items) > resource.MaxIndex {
				return items, queue[:i+1]
			}
			items = append(items, item)
		}
	}
	return items, queue
}

// place hands out a pack's positions, and returns the submissions that are now complete.
func place(queue []*submission, appended store.Appended, count int) []*submission {
	index := 0
	for i, s := range queue {
		for ; len(s.placed) < len(s.items); index++ {
			if index == count {
				return queue[:i]
			}
			s.placed = append(s.placed, placement{resource.At(appended.Seq, index), appended.Pack == nil})
		}
	}
	return queue
}

// finish answers the first n submissions; after an error all, since the rest would only wait to fail as well.
func (w *writer) finish(n int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		n = len(w.queue)
	}
	for _, s := range w.queue[:n] {
		w.bytes -= s.bytes
		s.done <- err
	}
	clear(w.queue[:n])
	w.queue = w.queue[n:]
}

func (w *writer) append(items []store.Item, dedup bool) (store.Appended, error) {
	e, began := w.engine, time.Now()
	draft := store.NewDraft(began, e.catalog.revision.Load(), items, dedup)
	head := w.log.known()
	appended, err := w.log.stored.Append(e.ctx, draft)
	if err == nil && appended.Pack != nil && appended.Seq <= head {
		// An external server has lost the end of the log, and a router may have passed this position.
		e.logger.Error("the log has lost its last messages", "bus", w.name, "from", resource.At(appended.Seq, 0), "to", resource.At(head+1, 0))
		for err == nil && appended.Seq < head {
			appended, err = w.log.stored.Append(e.ctx, store.NewDraft(began, 0, nil, false))
		}
		if err == nil {
			return w.append(items, false)
		}
	}
	for errors.Is(err, store.ErrFull) && !errors.Is(err, store.ErrDiskFull) {
		if w.fullSince.IsZero() {
			w.fullSince = time.Now()
		}
		e.cluster.urgeTrim(w.log.bus)
		if time.Since(w.fullSince) > fullPatience || !sleep(e.ctx, fullPause) {
			e.noisy.warn("the log is full, so events are refused", "bus", w.name)
			return appended, errLogFull{w.name}
		}
		appended, err = w.log.stored.Append(e.ctx, draft)
	}
	if errors.Is(err, context.Canceled) {
		return appended, errStopping
	}
	if err != nil {
		return appended, err
	}
	w.fullSince = time.Time{}
	e.metrics.commitSeconds.Observe(time.Since(began).Seconds())
	if appended.Pack != nil {
		e.cache.put(w.log.bus, appended.Pack)
		w.log.grew(appended.Seq)
		e.store.Announce(w.log.bus.String(), appended.Seq)
	}
	return appended, nil
}

type errLogFull struct{ bus string }

func (e errLogFull) Unwrap() error { return store.ErrFull }
func (e errLogFull) Error() string {
	return "the log of the bus " + e.bus + " has reached its maxbytes, with events that are not routed or dead-lettered yet"
}
