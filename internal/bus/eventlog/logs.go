// Package eventlog appends to the buses' logs and reads them, through one cache.
package eventlog

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/dedup"
	"github.com/eventbus/eventbus/internal/bus/limitlog"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// Config is what all logs of a replica share.
type Config struct {
	Store  *store.Store
	Logger *limitlog.Logger

	// Revision returns the revision of the catalog that this replica knows. Every pack carries it.
	Revision func() uint64
	// Settings returns those of a bus, which are zero if the bus is gone.
	Settings func(bus store.ID) resource.BusSettings
	// Full is called while a write waits for a bus's log to be trimmed. It must not block.
	Full func(bus store.ID)
	// Wrote is told how long each pack took to store.
	Wrote func(time.Duration)
}

// maxReads bounds the packs that are being fetched from the store for their events. Each may be a megabyte.
const maxReads = 32

// Logs opens the buses' logs, and owns their cache and the goroutines that write. It is safe for concurrent use.
type Logs struct {
	// Reads is shared out among those who want a pack that is not cached.
	Reads *fair.Pool

	opened atomic.Uint32
	queued atomic.Int64 // bytes that wait in the writers' queues
	config Config
	cache  *cache
	ids    *dedup.Budget

	stalled stalledLogs

	// A write serves many requests, and so runs under ctx and not under one of theirs.
	ctx     context.Context
	writers background.Group
}

// New returns Logs whose writes are cut short when ctx ends.
func New(ctx context.Context, config Config) *Logs {
	return &Logs{Reads: fair.NewPool(maxReads), config: config, cache: newCache(), ids: dedup.NewBudget(dedup.MaxIDs), ctx: ctx}
}

// Open returns a bus's log, which must have been made already. It does no I/O, and the log needs no closing.
func (ls *Logs) Open(name string, bus store.ID) *Log {
	g := &Log{logs: ls, name: name, bus: bus, stored: ls.config.Store.Log(bus), class: fair.Class(ls.opened.Add(1))}
	g.writer.log = g
	if !ls.config.Store.Shared() {
		g.ahead = &readAhead{next: noScan}
	}
	return g
}

// Close waits for the writes under way, and refuses later ones.
func (ls *Logs) Close() { ls.writers.Close() }

// headroom lets the largest events in while a small log is being trimmed.
const headroom = 3 << 20

// TrimAbove returns the size beyond which the oldest events of a log go, so that there is room before it is full.
func TrimAbove(maxBytes int64) int64 { return maxBytes / 5 * 4 }

// Capacity returns the size at which a log refuses events.
func Capacity(maxBytes int64) int64 { return max(maxBytes, TrimAbove(maxBytes)+headroom) }
