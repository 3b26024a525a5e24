package eventlog

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// stalledLogs are those for which a write was given up while the connection stood. One stream can hang in a server that
// still renews the leases.
type stalledLogs struct {
	mu   sync.Mutex
	logs []*Log
}

// add reports false if the log is among them already.
func (s *stalledLogs) add(g *Log) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slices.Contains(s.logs, g) {
		return false
	}
	s.logs = append(s.logs, g)
	return true
}

func (s *stalledLogs) remove(g *Log) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logs = slices.DeleteFunc(s.logs, func(other *Log) bool { return other == g })
}

// Ready returns an error while the writes to some log keep timing out.
func (ls *Logs) Ready() error {
	ls.stalled.mu.Lock()
	defer ls.stalled.mu.Unlock()
	if len(ls.stalled.logs) == 0 {
		return nil
	}
	return refusal.New(refusal.ErrUnavailable,
		"NATS does not answer writes to the log of the bus %q: check the servers that keep it", ls.stalled.logs[0].name)
}

// noteStalled is for a write that NATS left unanswered for as long as it was repeated.
func (g *Log) noteStalled() {
	ls := g.logs
	// Every replica writes to the system bus, and can serve all producers without it.
	if g.name == resource.SystemBus {
		return
	}
	if ls.config.Store.Writable() != nil || g.deleted() || !ls.stalled.add(g) {
		return
	}
	ls.config.Logger.ErrorLimited("NATS does not answer writes to a log, so this replica is not ready", "bus", g.name)
	ls.writers.Go(func() {
		defer ls.stalled.remove(g)
		g.awaitAnswer(ls.ctx)
	})
}

// awaitAnswer writes empty packs until one is answered. No request may come to a replica that is not ready, so it cannot
// wait for one to find that out.
func (g *Log) awaitAnswer(ctx context.Context) {
	for !g.deleted() {
		_, err := g.Append(ctx, nil, false)
		if !errors.Is(err, store.ErrUnavailable) || !background.Sleep(ctx, background.RetryPause) {
			return
		}
	}
}

func (g *Log) deleted() bool { return g.logs.config.Settings(g.bus).MaxBytes == 0 }
