package eventlog

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	// PackBytes trades syncs per byte against what is read to get at one event of the backlog.
	PackBytes = 256 << 10

	// maxQueuedBytes is what may wait for the logs of all buses. Each must leave as much free as it takes, so one
	// gets half, and a few whose logs are full or stalled cannot take the memory that requests for others need.
	maxQueuedBytes = 64 << 20
	// leastQueuedBytes is what a bus may queue whatever the others do. It holds the largest event beside a write.
	leastQueuedBytes = 2 << 20

	// fullPatience is how long a write to a full log waits for trimming to make room, and fullPause how often it looks.
	fullPatience = 2 * time.Second
	fullPause    = 20 * time.Millisecond
	// busyPatience takes the place of fullPatience while a shard is known to be at work on that. With thousands of
	// subscriptions behind, the first room takes seconds to make.
	busyPatience = 10 * time.Second
)

// A Placement says where an item was stored. For a duplicate that is where the first copy is.
type Placement struct {
	Position  resource.Position
	Duplicate bool
}

// Append returns once all items are stored, in their order. After an error some may be. With dedup, an item whose
// source and id the log has seen within its window is not stored again.
func (g *Log) Append(ctx context.Context, items []store.Item, dedup bool) ([]Placement, error) {
	s := &submission{items: items, dedup: dedup, placed: make([]Placement, 0, len(items)), done: make(chan error, 1)}
	for _, item := range items {
		s.bytes += item.Size()
	}
	if err := g.writer.submit(s); err != nil {
		return nil, err
	}
	select {
	case err := <-s.done:
		return s.placed, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// RoomFor returns refusal.ErrOverloaded if Append would now refuse so many bytes.
func (g *Log) RoomFor(bytes int) error {
	g.writer.mu.Lock()
	defer g.writer.mu.Unlock()
	return g.writer.roomFor(bytes)
}

// MarkRevision puts the catalog's revision into the log. Every pack carries the revision that its replica knew; this
// is for packs from replicas that have not heard of a change yet, which now come after one that has.
func (g *Log) MarkRevision(ctx context.Context) error {
	if !g.logs.config.Store.Shared() {
		return nil
	}
	_, err := g.Append(ctx, nil, false)
	// No event gets into a full log either, and a change of subscriptions may be the cure.
	if errors.Is(err, store.ErrFull) {
		return nil
	}
	return err
}

// PadTo makes up for a log that lost its end, as a power failure without syncing can cause. New events must not get
// positions before the given one, which a checkpoint or a subscription has passed.
func (g *Log) PadTo(ctx context.Context, passed resource.Position) error {
	extent, err := g.Extent(ctx)
	if err != nil || End(extent) >= passed {
		return err
	}
	g.logLostEnd(End(extent), passed)
	for next := End(extent); next < passed && err == nil; next += resource.At(1, 0) {
		_, err = g.Append(ctx, nil, false)
	}
	return err
}

func (g *Log) logLostEnd(from, to resource.Position) {
	g.logs.config.Logger.Error("the log has lost its last messages", "bus", g.name, "from", from, "to", to)
	g.logs.config.Store.Damage.Note(damage.Finding{
		Kind: damage.Log, Bus: g.name,
		Detail: fmt.Sprintf("the log has lost its last messages, from %s up to %s; subscriptions that still waited for those count them as lost", from, to),
	})
}

// A writer appends to a log with group commit: what arrives during one write goes out together in the next, so
// there is no timer, and one sync serves them all. It has a goroutine only while its queue is not empty.
type writer struct {
	log *Log

	// mu guards the queue, its size, and whether a goroutine is emptying it.
	mu       sync.Mutex
	queue    []*submission
	bytes    int
	draining bool

	// Only the goroutine that empties the queue touches these. fullSince is when the log began to refuse writes, and
	// allowance is how much may be written before its size is looked at again.
	fullSince time.Time
	allowance int64

	// makingRoom is when MakingRoom was last called, or nil.
	makingRoom atomic.Pointer[time.Time]
}

// MakingRoom notes a step toward trimming the log, so that producers are slowed down rather than refused.
func (g *Log) MakingRoom() { g.writer.makingRoom.Store(new(time.Now())) }

func (w *writer) outOfPatience(now time.Time) bool {
	if step := w.makingRoom.Load(); step != nil && now.Sub(*step) <= fullPatience {
		return now.Sub(w.fullSince) > busyPatience
	}
	return now.Sub(w.fullSince) > fullPatience
}

// A submission is items that keep their order, and where they went.
type submission struct {
	items  []store.Item
	dedup  bool
	bytes  int
	placed []Placement
	done   chan error
}

func (w *writer) submit(s *submission) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.roomFor(s.bytes); err != nil {
		return err
	}
	if !w.draining {
		w.draining = w.log.logs.writers.Go(w.drain)
	}
	if !w.draining {
		return refusal.ErrStopping
	}
	w.queue, w.bytes = append(w.queue, s), w.bytes+s.bytes
	w.log.logs.queued.Add(int64(s.bytes))
	return nil
}

// roomFor needs the lock.
func (w *writer) roomFor(bytes int) error {
	queued := int(w.log.logs.queued.Load())
	free := maxQueuedBytes - queued - bytes
	if w.bytes+bytes > max(free, leastQueuedBytes) && bytes > 0 {
		return refusal.New(refusal.ErrOverloaded, "%d MiB of events already wait to be stored, of which %d MiB in the bus %q: slow down, and try again",
			queued>>20, w.bytes>>20, w.log.name)
	}
	return nil
}

func (w *writer) drain() {
	var items []store.Item
	for {
		// Requests that are about to be queued can share this sync if they run first.
		runtime.Gosched()
		w.mu.Lock()
		queue := w.queue
		w.draining = len(queue) > 0
		w.mu.Unlock()
		if len(queue) == 0 {
			return
		}

		items, queue = fillPack(items[:0], queue)
		appended, err := w.write(items, queue[0].dedup)
		if err == nil {
			queue = place(queue, appended, len(items))
		}
		clear(items)
		w.finish(len(queue), err)
	}
}

// fillPack fills a pack from the front of the queue, and returns the submissions that it drew on.
func fillPack(items []store.Item, queue []*submission) ([]store.Item, []*submission) {
	if first := queue[0]; first.dedup {
		return append(items, first.items[len(first.placed)]), queue[:1]
	}
	size := 0
	for i, s := range queue {
		if s.dedup {
			return items, queue[:i]
		}
		for _, item := range s.items[len(s.placed):] {
			size += item.Size()
			if len(items) > 0 && size > PackBytes || len(items) > resource.MaxIndex {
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
			s.placed = append(s.placed, Placement{resource.At(appended.Seq, index), appended.Pack == nil})
		}
	}
	return queue
}

// finish answers the first n submissions. After an error it answers all, since the rest would only wait to fail too.
func (w *writer) finish(n int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err != nil {
		n = len(w.queue)
	}
	for _, s := range w.queue[:n] {
		w.bytes -= s.bytes
		w.log.logs.queued.Add(-int64(s.bytes))
		s.done <- err
	}
	clear(w.queue[:n])
	w.queue = w.queue[n:]
}

// write stores one pack, and tells the readers of it.
func (w *writer) write(items []store.Item, dedup bool) (store.Appended, error) {
	g, began := w.log, time.Now()
	ctx, config := g.logs.ctx, &g.logs.config
	draft := g.stored.NewDraft(began, config.Revision(), items, dedup)
	head := g.KnownHead()
	appended, err := w.appendOutsideReserve(ctx, draft, items)
	if err == nil && appended.Pack != nil && appended.Seq <= head {
		// An external server has lost the end of the log, and a router may have passed this position.
		g.logLostEnd(resource.At(appended.Seq, 0), resource.At(head+1, 0))
		for err == nil && appended.Seq < head {
			appended, err = g.store(ctx, g.stored.NewDraft(began, 0, nil, false))
		}
		if err == nil {
			return w.write(items, false)
		}
	}
	for errors.Is(err, store.ErrFull) && !errors.Is(err, store.ErrServerFull) {
		if w.fullSince.IsZero() {
			w.fullSince = time.Now()
		}
		config.Full(g.bus)
		if w.outOfPatience(time.Now()) || !background.Sleep(ctx, fullPause) {
			config.Logger.WarnLimited("the log is full, so events are refused", "bus", g.name)
			return appended, refusal.New(store.ErrFull,
				"the log of the bus %s has reached its maxbytes, with events that are not routed or dead-lettered yet", g.name)
		}
		appended, err = w.appendOutsideReserve(ctx, draft, items)
	}
	if errors.Is(err, context.Canceled) {
		return appended, refusal.ErrStopping
	}
	if errors.Is(err, store.ErrUnavailable) {
		g.noteStalled()
	}
	if err != nil {
		return appended, err
	}
	w.fullSince = time.Time{}
	config.Wrote(time.Since(began))
	if appended.Pack != nil {
		g.announce(appended.Pack)
	}
	return appended, nil
}

func (g *Log) store(ctx context.Context, d store.Draft) (store.Appended, error) {
	return g.stored.Append(ctx, d, time.Duration(g.logs.config.Settings(g.bus).DedupWindow))
}

func (g *Log) announce(p *store.Pack) {
	g.Keep(p)
	g.Grew(p.Seq)
	g.logs.config.Store.Announce(g.bus.String(), p.Seq)
}
