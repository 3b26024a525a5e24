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

	// A writer is busy if one write serves busyRequests. maxGatherTime bounds what it then adds to a request's time.
	busyRequests  = 4
	maxGatherTime = 5 * time.Millisecond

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

// Append returns once all items are stored, in their order. After an error some may be. With dedup, an item that the
// log has had within its dedupwindow, if it has one, is not stored again.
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
// one sync serves them all. It has a goroutine only while its queue is not empty.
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

	// window is nil unless the bus has a dedupwindow. Only SetDedupWindow touches hadNoWindow.
	window      atomic.Pointer[window]
	hadNoWindow bool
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

		began := time.Now()
		items, queue = fillPack(items[:0], queue)
		placed, err := w.place(items, queue[0].dedup)
		clear(items)
		switch {
		case err == nil:
			queue = handOut(queue, placed)
		case errors.Is(err, context.Canceled):
			err = refusal.ErrStopping
		case errors.Is(err, store.ErrUnavailable):
			w.log.noteStalled()
		case errors.Is(err, store.ErrNotFound):
			err = fmt.Errorf("%w: the log of the bus %q is missing", store.ErrUnavailable, w.log.name)
		}
		w.finish(len(queue), err)
		if err == nil && w.log.logs.config.Store.Shared() {
			time.Sleep(gatherTime(len(queue), w.waitingBytes(), time.Since(began)))
		}
	}
}

func (w *writer) waitingBytes() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.bytes
}

// gatherTime returns how long a writer lets requests gather after a write to an external server, which served so many of
// them. There each write costs every server of a cluster its messages and syncs, whatever its size. Without the wait, those
// who were just answered would only make the write after next, so a busy writer's packs would be half as large.
func gatherTime(served, waitingBytes int, took time.Duration) time.Duration {
	if served < busyRequests || waitingBytes >= PackBytes/2 {
		return 0
	}
	return min(took, maxGatherTime)
}

// fillPack fills a pack from the front of the queue, and returns the submissions that it drew on. Either all of them
// want duplicates left out, or none does.
func fillPack(items []store.Item, queue []*submission) ([]store.Item, []*submission) {
	size := 0
	for i, s := range queue {
		if s.dedup != queue[0].dedup {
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

// place writes one pack, and returns where the items are. Beside replicas of format 1 that may be only the first.
func (w *writer) place(items []store.Item, dedup bool) ([]Placement, error) {
	if win := w.window.Load(); dedup && win != nil && len(items) > 0 {
		if w.log.logs.config.Store.Upgraded() {
			return w.writeNew(win, items)
		}
		return w.writeNamed(win, items[0])
	}
	endTurn := w.log.takeTurn(w.log.logs.ctx)
	defer endTurn()
	appended, err := w.write(w.log.draft(items), items)
	placed := make([]Placement, len(items))
	for i := range placed {
		placed[i].Position = resource.At(appended.Seq, i)
	}
	return placed, err
}

// handOut gives the submissions their placements, and returns those that are now complete.
func handOut(queue []*submission, placed []Placement) []*submission {
	for i, s := range queue {
		n := min(len(s.items)-len(s.placed), len(placed))
		s.placed, placed = append(s.placed, placed[:n]...), placed[n:]
		if len(s.placed) < len(s.items) {
			return queue[:i]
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

// write stores a draft of the items, and tells the readers of it.
func (w *writer) write(draft store.Draft, items []store.Item) (store.Appended, error) {
	g, began := w.log, time.Now()
	ctx, config := g.logs.ctx, &g.logs.config
	head := g.KnownHead()
	appended, err := w.appendOutsideReserve(ctx, draft, items)
	if err == nil && appended.Pack != nil && appended.Seq <= head {
		if err := w.padLostEnd(ctx, appended.Seq, head); err != nil {
			return appended, err
		}
		return w.write(g.draft(items), items)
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
	if err != nil {
		return appended, err
	}
	w.fullSince = time.Time{}
	config.Wrote(time.Since(began))
	if appended.Pack != nil {
		g.announce(appended)
	}
	return appended, nil
}

// padLostEnd is for a write that went to seq although the log had reached head. An external server has lost the end of the
// log, and a router may have passed those positions.
func (w *writer) padLostEnd(ctx context.Context, seq, head uint64) error {
	g := w.log
	g.logLostEnd(resource.At(seq, 0), resource.At(head+1, 0))
	// A lane that waits for a lost event would otherwise send the one that took its position, unseen by its filter.
	if err := g.stored.Delete(ctx, seq); err != nil {
		return err
	}
	if win := w.window.Load(); win != nil {
		if err := win.forget(ctx, seq, head); err != nil {
			return err
		}
	}
	for seq < head {
		appended, err := g.store(ctx, g.draft(nil))
		if err != nil {
			return err
		}
		seq = appended.Seq
	}
	return nil
}

func (g *Log) draft(items []store.Item) store.Draft {
	return g.stored.NewDraft(time.Now(), g.logs.config.Revision(), items)
}

func (g *Log) store(ctx context.Context, d store.Draft) (store.Appended, error) {
	return g.stored.Append(ctx, d, time.Duration(g.logs.config.Settings(g.bus).DedupWindow))
}

func (g *Log) announce(a store.Appended) {
	g.hear(a.Seq, a.Pack)
	g.stored.Share(a)
}
