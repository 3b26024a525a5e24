package eventlog

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/dedup"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	// seekSlack allows for packs that are out of the order of their times, because a write was repeated or clocks differ.
	seekSlack = time.Minute
	// newWindowReach is how much of the log is read for a window that has just been turned on. Earlier events do not
	// count, but other replicas may have heard of the window sooner than this one.
	newWindowReach = 5 * time.Minute
)

// A window keeps the index of a bus's dedupwindow abreast of its log.
type window struct {
	log    *Log
	length atomic.Int64 // a time.Duration
	// since is the time from which the log is read.
	since time.Time
	turns *dedup.Turns
	stop  context.CancelFunc

	// lock guards the rest, and is held while the log is read. The index has the packs before next, which is 0 until
	// the first is found. loaded says that it has reached the end of the log once, and created is when that log was made.
	lock    *semaphore.Weighted
	index   *dedup.Index
	next    uint64
	loaded  bool
	created time.Time
	// lastContact is when the log was last seen to have the newest pack of the index.
	lastContact time.Time
}

// SetDedupWindow gives the log its bus's dedupwindow, or 0 for none. While it has one, a goroutine reads all that is
// appended. Calls must not overlap, and do not block.
func (g *Log) SetDedupWindow(length time.Duration) {
	w := &g.writer
	switch win := w.window.Load(); {
	case length == 0:
		w.hadNoWindow = true
		if win != nil {
			w.window.Store(nil)
			win.stop()
			g.logs.ids.Close(win.index)
		}
	case win != nil:
		win.length.Store(int64(length))
	case w.hadNoWindow:
		w.window.Store(g.openWindow(length, min(length, newWindowReach)))
	default:
		w.window.Store(g.openWindow(length, length))
	}
}

func (g *Log) openWindow(length, reach time.Duration) *window {
	now := time.Now()
	ctx, stop := context.WithCancel(g.logs.ctx)
	win := &window{
		log: g, since: now.Add(-reach - seekSlack), turns: dedup.NewTurns(g.stored.AnnounceTicket), stop: stop,
		lock: semaphore.NewWeighted(1), index: g.logs.ids.Open(now, length),
	}
	win.length.Store(int64(length))
	g.logs.writers.Go(func() { win.follow(ctx) })
	return win
}

// LoadDedupWindow returns once the ids of the window have been read, which writes would otherwise wait for.
func (g *Log) LoadDedupWindow(ctx context.Context) error {
	win := g.writer.window.Load()
	if win == nil {
		return nil
	}
	return win.catchUp(ctx, func() error { return nil })
}

// follow reads each pack as it comes, so that the index has it before the log is trimmed, even if nobody publishes to
// this replica.
func (win *window) follow(ctx context.Context) {
	g, logger := win.log, win.log.logs.config.Logger
	stopListening, err := g.stored.ListenForTickets(func(news store.TicketNews) {
		g.Grew(news.Head)
		win.turns.Hear(news)
	})
	if err != nil {
		logger.Failure(ctx, "this replica cannot take turns at a bus with a dedupwindow", err, "bus", g.name)
		return
	}
	defer stopListening()
	poll := time.NewTicker(background.PollInterval)
	defer poll.Stop()
	for ctx.Err() == nil {
		var next uint64
		began := time.Now()
		err := win.catchUp(ctx, func() error {
			win.index.CaughtUp(began)
			next = win.next
			return nil
		})
		if err == nil {
			win.awaitGrowth(ctx, next, poll.C)
			continue
		}
		// An outage is logged where it is met first.
		if g.logs.config.Store.Writable() == nil && !g.deleted() {
			logger.Failure(ctx, "the ids of a dedupwindow could not be read", err, "bus", g.name)
		}
		background.Sleep(ctx, background.RetryPause)
	}
}

// awaitGrowth returns when the log reaches seq, or when its leader has answered a poll. So the known head is then the
// real one, however long this replica was cut off.
func (win *window) awaitGrowth(ctx context.Context, seq uint64, poll <-chan time.Time) {
	for grown := win.log.growth(seq); grown != nil; {
		select {
		case <-grown:
			return
		case <-ctx.Done():
			return
		case <-poll:
		}
		if _, err := win.askLeader(ctx); err == nil {
			return
		}
	}
}

func (win *window) locked(ctx context.Context, f func() error) error {
	if err := win.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer win.lock.Release(1)
	return f()
}

// catchUp brings the index up to the known head of the log, and then calls use with the lock held. What it has read
// before an error is kept.
func (win *window) catchUp(ctx context.Context, use func() error) error {
	return win.locked(ctx, func() error {
		if err := win.readToHead(ctx); err != nil {
			return err
		}
		win.advance()
		return use()
	})
}

// readToHead needs the lock.
func (win *window) readToHead(ctx context.Context) error {
	g := win.log
	if win.next == 0 {
		extent, err := g.Extent(ctx)
		if err != nil {
			return err
		}
		win.created = extent.Created
		win.next, err = g.Seek(ctx, extent, win.since)
		if err != nil {
			return err
		}
	}
	for head := g.KnownHead(); win.next <= head; {
		began := time.Now()
		packs, next, err := g.Read(ctx, win.next, MaxRead)
		if err != nil {
			return err
		}
		// These packs would hide a loss of those before them.
		if err := win.forgetReplaced(ctx); err != nil {
			return err
		}
		win.add(packs, next)
		win.lastContact = began
	}
	win.loaded = true
	return nil
}

// advance frees what has left the window, or the budget. It needs the lock.
func (win *window) advance() {
	win.index.Advance(time.Now(), time.Duration(win.length.Load()))
	if forgot := win.index.GiveWay(); forgot {
		win.log.logs.config.Logger.WarnLimited("a dedupwindow holds too many events, so the ids of the oldest are forgotten",
			"bus", win.log.name, "limit", dedup.MaxIDs)
	}
}

// add takes what the log has of the packs up to next. It needs the lock.
func (win *window) add(packs []*store.Pack, next uint64) {
	logger := win.log.logs.config.Logger
	if win.loaded && next-win.next > uint64(len(packs)) {
		logger.WarnLimited("events left the log before this replica had read their ids, so it takes their duplicates for new", "bus", win.log.name)
	}
	win.advance()
	for _, p := range packs {
		win.index.Add(p)
	}
	win.next = next
}

// takeTurn is for a write without a condition, a run of which would keep those with one from ever getting in.
func (g *Log) takeTurn(ctx context.Context) (end func()) {
	win := g.writer.window.Load()
	if win == nil {
		return func() {}
	}
	ticket := win.turns.Draw()
	win.turns.Await(ctx, ticket)
	return func() { win.turns.Return(ticket, g.KnownHead()) }
}
