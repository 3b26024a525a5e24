package shard

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/deadletters"
	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// A deadLetterJournal is the deadletters.Journal of a shard. The box's turn comes before the shard's locks.
type deadLetterJournal struct{ shard *Shard }

func (j deadLetterJournal) Tallies() map[store.ID]backlog.Tally {
	j.shard.mu.Lock()
	defer j.shard.mu.Unlock()
	tallies := map[store.ID]backlog.Tally{}
	for id, t := range j.shard.set.Tallies() {
		tallies[store.ID(id)] = t
	}
	return tallies
}

func (j deadLetterJournal) Note(changes []deadletters.Change) {
	s := j.shard
	for _, c := range changes {
		s.mu.Lock()
		if h := s.hosts[c.Subscription]; h != nil {
			s.followFormatLocked()
			h.noteDeadLettersLocked(c)
			s.noteChangesLocked()
		}
		s.mu.Unlock()
	}
}

func (j deadLetterJournal) Commit() error { return j.shard.commit(j.shard.ctx) }

// Owner counts a subscription without a lane as existing while the catalog is damaged, since its record may turn up again.
func (j deadLetterJournal) Owner(uid store.ID) (owner fair.Owner, exists bool) {
	s := j.shard
	s.mu.Lock()
	h := s.hosts[uid]
	if h != nil {
		owner = h.owner()
	}
	s.mu.Unlock()
	if h == nil {
		return fair.Owner{Subscription: uint64(uid)}, s.config.Catalog.Damaged()
	}
	return owner, true
}

func (j deadLetterJournal) Release(uid store.ID) {
	s := j.shard
	s.mu.Lock()
	defer s.mu.Unlock()
	if h := s.hosts[uid]; h != nil {
		s.pumpLocked(h.lane(), now())
	}
}

func (j deadLetterJournal) Warn(err error) {
	j.shard.warn(j.shard.ctx, "the dead letters could not be checked or tidied", err)
}

func (h *laneHost) noteDeadLettersLocked(c deadletters.Change) {
	config, gone := &h.shard.config, c.Gone
	h.lane().SetTally(c.Tally)
	if gone.Count == 0 {
		return
	}
	switch c.Why {
	case deadletters.Taken:
	case deadletters.Delivered:
		config.Counters.Cleared.Add(gone.Count)
	case deadletters.Expired:
		h.lane().CountExpired(gone.Count)
		config.Counters.Expired.Add(gone.Count)
		config.Logger.Warn("dead letters expired", "subscription", h.nameLocked(), "bus", config.BusName, "count", gone.Count, "from", gone.From, "to", gone.To)
	case deadletters.Displaced:
		const why = "the dead-letter store is full, and this subscription held most of it, so its oldest dead letters made room for another's"
		h.reportLossLocked(h.lane().DeadLettersGone(gone), why)
		h.lane().NoteError("events were lost: "+why, now())
	case deadletters.Vanished:
		f := vanishedFinding(config.BusName, h.nameLocked(), gone)
		h.reportLossLocked(h.lane().DeadLettersGone(gone), "their dead letters are missing from the store")
		h.lane().NoteDamage(f.Detail, now())
		config.Store.Damage.Note(f)
	}
}

func vanishedFinding(bus, subscription string, gone resource.Loss) damage.Finding {
	return damage.Finding{
		Kind: damage.DeadLetters, Bus: bus, Subscription: subscription,
		Detail: fmt.Sprintf("%d dead letters from %s to %s are missing from the store or cannot be read, and are counted as lost", gone.Count, gone.From, gone.To),
	}
}

// inspectDeadLetters returns what the shard will find missing when it runs again.
func inspectDeadLetters(ctx context.Context, config Config, state backlog.State) (findings []damage.Finding, err error) {
	vanished, err := deadletters.Check(ctx, config.Store, config.ID, state)
	names := map[store.ID]string{}
	for _, sub := range subscriptionsOf(config) {
		names[sub.UID] = sub.ID
	}
	for _, uid := range slices.Sorted(maps.Keys(vanished)) {
		findings = append(findings, vanishedFinding(config.BusName, cmp.Or(names[uid], catalog.StandInName(uid)), vanished[uid]))
	}
	return findings, err
}
