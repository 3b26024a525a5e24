package shard

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/bus/sysevents"
	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/deliverat"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	forever = resource.Position(math.MaxUint64)

	// trimChecks is how often a log's size is looked at while it is written over once.
	trimChecks = 20

	// maxKeyBytes bounds the events that are searched for order keys in one turn with the lock. The lanes ask for the
	// rest of their keys themselves.
	maxKeyBytes = 1 << 20
)

// A matcher is one version of a lane's filter, with the stretch of the log that it applies to.
type matcher struct {
	host        *laneHost
	filter      *dialects.Filter
	from, until resource.Position
	// scanned is nil but in a scanner's index, where it spares each hit a search for its lane.
	scanned *scannedLane
}

func (m *matcher) covers(p resource.Position) bool { return p >= m.from && p < m.until }

// route reads the log in order, until ctx ends.
func (s *Shard) route(ctx context.Context) {
	stop, err := s.config.Log.Follow()
	s.warn(ctx, "other replicas' events will be read from the store, which costs more", err)
	defer stop()
	var sinceTrim int64
	for failing := false; ctx.Err() == nil; {
		// After a failure the router does not wait for events, so that it notices when the store is well again.
		bytes, err := s.routeNext(ctx, !failing)
		if ctx.Err() != nil {
			return
		}
		if failing || err != nil {
			s.setRouterFailure(err)
		}
		failing = err != nil
		if failing {
			s.warn(ctx, "the log could not be read", err)
			background.Sleep(ctx, background.RetryPause)
		}
		sinceTrim += bytes
		if b := s.config.Catalog.KnownBus(s.config.BusName); b != nil && sinceTrim > b.Settings.MaxBytes/trimChecks {
			sinceTrim = 0
			s.trimNow.Raise()
		}
	}
}

func (s *Shard) setRouterFailure(err error) {
	var cause string
	if err != nil {
		cause = resource.Clip("the log cannot be read: " + err.Error())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.set.SetRouterFailure(cause, now())
}

// routeNext routes the packs of one read, and returns their size.
func (s *Shard) routeNext(ctx context.Context, wait bool) (bytes int64, err error) {
	log, seq := s.config.Log, s.Checkpoint().Seq()
	var packs []*store.Pack
	if wait {
		packs, seq, err = log.Await(ctx, seq)
	} else {
		packs, seq, err = log.Read(ctx, seq, eventlog.MaxRead)
	}
	if err != nil {
		return 0, err
	}
	if len(packs) == 0 {
		s.skipTo(seq)
	}
	for _, pack := range packs {
		log.Keep(pack)
		if err := s.routePack(ctx, pack); err != nil {
			return bytes, err
		}
		bytes += int64(pack.Size)
	}
	return bytes, nil
}

// Checkpoint returns the first position that the router has not passed.
func (s *Shard) Checkpoint() resource.Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.set.Marks().Next
}

// skipTo passes over messages that something other than the bus has removed, and returns the checkpoint.
func (s *Shard) skipTo(seq uint64) resource.Position {
	s.mu.Lock()
	defer s.mu.Unlock()
	if from, next := s.set.Marks().Next, resource.At(seq, 0); next > from {
		s.reportRemovedLocked(from, next)
		s.set.Advance(next, 0)
	}
	return s.set.Marks().Next
}

// reportRemovedLocked counts one lost event for each message and each lane, since nobody can tell what those held.
func (s *Shard) reportRemovedLocked(from, until resource.Position) {
	gap, now := removedMessages(from, until), now()
	detail := fmt.Sprintf("the log lacks the messages from %s to %s, which had not been routed", gap.From, gap.To)
	s.config.Logger.Error("messages were removed from the log before they were routed", "bus", s.config.BusName,
		"messages", gap.Count, "from", gap.From, "to", gap.To)
	s.config.Store.Damage.Note(damage.Finding{Kind: damage.Log, Bus: s.config.BusName, Detail: detail})
	for _, h := range s.hosts {
		// A lane that is behind counts them when it gets there.
		if h.sub != nil && h.sub.Start < until && !h.lane().Backfilling() {
			loss := removedMessages(max(from, h.sub.Start), until)
			h.lane().Miss(loss)
			h.lane().NoteDamage(detail, now)
			s.config.Counters.Lost.Add(loss.Count)
			h.noteLocked(sysevents.SubscriptionLost, loss.Count, detail)
		}
	}
	s.noteChangesLocked()
}

// removedMessages returns the loss of the messages from a position up to the start of a later one.
func removedMessages(from, until resource.Position) resource.Loss {
	return resource.Loss{Count: until.Seq() - from.Seq(), From: from, To: until - 1}
}

func (s *Shard) routePack(ctx context.Context, pack *store.Pack) error {
	if err := s.config.Catalog.Reach(ctx, pack.Revision); err != nil {
		return err
	}
	for next := s.skipTo(pack.Seq); next.Seq() == pack.Seq; next = s.routeRun(pack, next) {
		s.awaitThrottle(ctx)
		if err := s.awaitMemory(ctx, routerShare); err != nil {
			return err
		}
	}
	return nil
}

// routeRun routes some of a pack's events, from a position on, and returns the position after them.
func (s *Shard) routeRun(pack *store.Pack, from resource.Position) resource.Position {
	s.routing.Lock()
	defer s.routing.Unlock()
	r := s.index.runFrom(pack, from, s.config.Store.Upgraded())
	defer s.index.release()
	s.takeHits(pack, r)
	passed := func(m *matcher) bool { return m.until <= r.next }
	for _, m := range s.retiring {
		if passed(m) {
			s.index.Remove(m)
		}
	}
	s.retiring = slices.DeleteFunc(s.retiring, passed)
	return r.next
}

// takeHits gives the shard's lanes their matches of a run and moves the checkpoint, in one turn with the lock.
func (s *Shard) takeHits(pack *store.Pack, r *run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := now()
	keyBytes := 0
	give := func(h *laneHost, entry backlog.Entry, ev event.Event) {
		key := func() lane.Key {
			keyBytes += len(ev.Record())
			return h.plan.Key(ev)
		}
		if keyBytes > maxKeyBytes {
			key = nil
		}
		h.lane().Take(entry, key, now)
		if !h.awaitsPump {
			h.awaitsPump = true
			s.takers = append(s.takers, h)
		}
	}
	var last resource.Position
	start := 0
	for i, end := range r.ends {
		item, p := pack.Items[r.from.Index()+i], r.from+resource.Position(i)
		if item.Private() {
			for _, uid := range item.Addressees() {
				if h := s.hosts[uid]; h != nil {
					give(h, newEntry(p, item, now), item.Event)
				}
			}
			continue
		}
		last = p
		hits := r.hits[start:end]
		start = end
		if !slices.ContainsFunc(hits, s.owns) {
			continue
		}
		entry := newEntry(p, item, now)
		for _, m := range hits {
			switch {
			case !s.owns(m) || !m.covers(p) || m.host.lane().Backfilling():
			case m.undecided:
				m.host.noteCostly(now)
				m.host.lane().FallBehind(p)
			default:
				give(m.host, entry, item.Event)
			}
		}
	}
	s.set.Advance(r.next, last)
	s.noteFilterErrorsLocked(r.errors)
	for _, h := range s.takers {
		s.pumpLocked(h.lane(), now)
		h.awaitsPump = false
	}
	s.takers = s.takers[:0]
	s.noteChangesLocked()
}

func (s *Shard) owns(h hit) bool { return h.host.shard == s }

func newEntry(p resource.Position, item store.Item, now int64) backlog.Entry {
	entry := backlog.Entry{Pos: p}
	if item.Private() {
		entry.Origin = item.Via.Origin
	}
	// A sink may never take a test event, which must then not hold up real ones, in a batch or an order.
	entry.Alone, entry.Once = item.Test(), item.Test()
	// Ingest has refused any event for which this fails.
	at, _ := deliverat.Of(item.Event)
	if !at.IsZero() && at.UnixMilli() >= now {
		entry.Due = at.UnixMilli() + 1
	}
	return entry
}
