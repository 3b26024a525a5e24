package eventlog

import (
	"context"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/store"
)

const (
	// maxShareWait is how long a reader waits for a pack that its writer should be passing on. News of a later pack often
	// comes first, since the replicas write at the same time.
	maxShareWait = 5 * time.Millisecond
	// maxOvertaking is how many packs can get ahead of one that is on its way. A reader that is further behind does not wait.
	maxOvertaking = 64
)

// A following is a log's subscription to the packs that other replicas store.
type following struct {
	// mu guards the rest. stop is nil unless there are readers. lastUnshared is the last pack that is known not to come,
	// so a reader that is at or before it reads from the store at once.
	mu           sync.Mutex
	readers      int
	stop         func()
	lastUnshared uint64
	// arrival is closed when the next pack comes. It is nil while nobody waits.
	arrival chan struct{}
}

// Follow has the packs of other replicas put into the cache as they are stored, until stop is called. It is for a reader
// that will Await them all. After an error that reader gets them from the store.
func (g *Log) Follow() (stop func(), err error) {
	if !g.logs.config.Store.Shared() {
		return func() {}, nil
	}
	f := &g.following
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.readers == 0 {
		f.lastUnshared = g.KnownHead()
		f.stop, err = g.stored.Follow(g.hear)
		if err != nil {
			return func() {}, err
		}
	}
	f.readers++
	return f.leave, nil
}

func (f *following) leave() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.readers--
	if f.readers == 0 {
		f.stop()
		f.stop = nil
	}
}

// hear takes a pack that this replica or another has just stored. p is nil if it has to be read.
func (g *Log) hear(seq uint64, p *store.Pack) {
	if p != nil {
		g.Keep(p)
	}
	g.following.note(seq, p != nil)
	g.Grew(seq)
}

// note wakes the readers that wait for a pack.
func (f *following) note(seq uint64, cached bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !cached {
		f.lastUnshared = max(f.lastUnshared, seq)
	}
	if f.arrival != nil {
		close(f.arrival)
		f.arrival = nil
	}
}

// expect returns a channel that is closed when any pack comes, or nil if the one at seq will not.
func (f *following) expect(seq uint64) <-chan struct{} {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.readers == 0 || seq <= f.lastUnshared {
		return nil
	}
	if f.arrival == nil {
		f.arrival = make(chan struct{})
	}
	return f.arrival
}

// awaitShared waits a moment for a pack that is stored, and will probably come into the cache without a read.
func (g *Log) awaitShared(ctx context.Context, seq uint64) {
	// A replica of format 1 shares nothing.
	if head := g.KnownHead(); seq > head || head-seq > maxOvertaking || g.cached(seq) != nil || !g.logs.config.Store.Upgraded() {
		return
	}
	patience, cancel := context.WithTimeout(ctx, maxShareWait)
	defer cancel()
	for arrival := g.following.expect(seq); arrival != nil && g.cached(seq) == nil; arrival = g.following.expect(seq) {
		select {
		case <-arrival:
		case <-patience.Done():
			return
		}
	}
}
