package bus

import (
	"context"
	"sync"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// A plan is one version of a subscription, compiled. Attempts keep the one that they began with.
type plan struct {
	*subscription.Compiled
	orderBy string

	prepare  sync.Once
	endpoint *delivery.Endpoint
	err      error

	jq sync.Mutex // one program at a time, so that a subscription cannot take every core
}

func compile(s *sub) (*plan, error) {
	spec, err := s.spec()
	if err != nil {
		return nil, err
	}
	compiled, err := spec.Compile()
	if err != nil {
		return nil, err
	}
	return &plan{Compiled: compiled, orderBy: spec.Delivery.OrderBy}, nil
}

// send prepares the endpoint at its first use: most of 100,000 subscriptions are idle.
func (p *plan) send(ctx context.Context, l *lane, m delivery.Message) delivery.Result {
	p.prepare.Do(func() {
		e := l.shard.engine
		p.endpoint, p.err = e.sender.Endpoint(p.Target, tokenStore{e.store.Tokens, l.uid.String()})
	})
	if p.err != nil {
		return delivery.Result{Err: p.err}
	}
	return p.endpoint.Send(ctx, m)
}

// putLane makes a subscription's lane, or brings it up to date. Only the catalog's turn calls it.
func (s *shard) putLane(next *sub) {
	s.mu.Lock()
	l := s.lanes[next.UID]
	if l == nil {
		l = s.newLane(next.UID)
	}
	respecified := l.sub == nil || l.sub.Version != next.Version
	needed := s.marks.Next
	if next.Backfill && !l.progress.Backfilled {
		needed = 0
	}
	s.mu.Unlock()

	var compiled *plan
	var matchers []*matcher
	if respecified {
		var err error
		if compiled, err = compile(next); err == nil {
			matchers, err = l.matchersFor(next, compiled, needed)
		}
		if err != nil {
			compiled = nil
			s.engine.logger.Error("a stored subscription does not compile, and is idle until it is replaced", "subscription", next.id, "error", err)
		}
	}

	s.routing.Lock()
	defer s.routing.Unlock()
	if respecified {
		s.reindex(l.matchers, matchers)
	}
	s.mu.Lock()
	defer l.pumpAndUnlock()
	if l.sub = next; respecified {
		l.matchers = matchers
		l.adopt(compiled)
	}
	l.obey()
}

// matchersFor returns the versions of a subscription's filter that apply to events from needed on.
func (l *lane) matchersFor(s *sub, current *plan, needed resource.Position) ([]*matcher, error) {
	var matchers []*matcher
	from := s.Start
	for i, earlier := range s.Earlier {
		if s.until(i) > needed {
			filter, err := earlier.compile()
			if err != nil {
				return nil, err
			}
			matchers = append(matchers, &matcher{l, filter, from, s.until(i)})
		}
		from = s.until(i)
	}
	return append(matchers, &matcher{l, current.Filter, from, forever}), nil
}

func (s *shard) reindex(old, next []*matcher) {
	for _, m := range old {
		s.index.Remove(m)
	}
	for _, m := range next {
		if s.index.Set(m, m.filter); m.until != forever {
			s.retiring = append(s.retiring, m)
		}
	}
}

func (l *lane) adopt(next *plan) {
	old := l.plan
	l.plan, l.pace = next, nil
	if next == nil {
		return
	}
	if old != nil && old.Target.URL != next.Target.URL {
		l.forgive()
	}
	if old == nil || old.orderBy != next.orderBy {
		l.reorder()
	}
	l.usedTokens = l.usedTokens || next.Target.Credential != nil
}

// obey acts on the resumes and replays that the subscription's record asks for.
func (l *lane) obey() {
	if l.sub.Resumes != l.progress.Resumes {
		l.progress.Resumes, l.gone = l.sub.Resumes, false
		l.forgive()
	}
	if r := l.sub.Replay; r.Number != l.progress.Replay.Number {
		l.progress.Replay = backlog.Replay{Number: r.Number, Cursor: r.From}
		l.touch()
	}
	l.startScans()
}

func (s *shard) removeLane(uid store.ID) {
	s.routing.Lock()
	defer s.routing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.lanes[uid]
	if l == nil {
		return
	}
	s.reindex(l.matchers, nil)
	delete(s.lanes, uid)
	delete(s.scanning, l)
	s.removed = append(s.removed, removal{lane: uid, deadLetters: l.progress.Matched > 0, tokens: l.usedTokens || l.sub == nil})
	s.jobs -= len(l.open)
	l.removed, l.open = true, nil
	l.queues.Clear()
	l.stopTimer()
	l.touch()
}
