package shard

import (
	"context"
	"fmt"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// recoverState returns the state that a shard goes on from. If the journal is damaged, it notes that, and returns the
// text for the lanes' statuses too.
func recoverState(ctx context.Context, config Config, history store.History) (state backlog.State, detail string, err error) {
	state, err = backlog.Restore(history.Commits)
	// The lease has marks only once the journal had them.
	floor, routed := config.Lease.Published()
	f := damage.Finding{Kind: damage.Journal, Bus: config.BusName}
	var what string
	switch {
	case err != nil:
		what = "cannot be decoded"
		history.Commits = nil
		state, _ = backlog.Restore(nil)
	case history.Broken:
		what = "has a gap"
	case floor <= state.Marks.Floor && routed <= state.Marks.Next:
		return state, "", nil
	case len(history.Commits) == 0:
		what = "is gone"
	default:
		what = "has lost its last commits"
	}
	f.Detail = fmt.Sprintf("the journal of shard %d %s", config.ID.Number, what)

	extent, err := config.Log.Extent(ctx)
	if err != nil {
		return state, "", err
	}
	floor = max(floor, state.Marks.Floor, extent.First)
	if len(history.Commits) > 0 && firstNeeded(state) >= resource.At(floor, 0) {
		// The shard really was in this state, so going on from it is no different from going on after a crash.
		f.Cost = fmt.Sprintf("it goes on from its last sound commit, at %s: no event is lost, and later deliveries are repeated", state.Marks.Next)
		state.Marks.Floor = floor
	} else {
		f.Cost = fmt.Sprintf("the log is routed again from %s: no event is lost, and those that were delivered are repeated", resource.At(floor, 0))
		state = restartAt(floor, state)
	}
	config.Store.Damage.Note(f)
	return state, f.Detail + "; " + f.Cost, nil
}

// firstNeeded returns the first position that a state refers to.
func firstNeeded(state backlog.State) resource.Position {
	first := state.Marks.Next
	for _, l := range state.Lanes {
		for _, entry := range l.Open {
			first = min(first, entry.Pos)
		}
		first = l.Queues.Lowest(first)
	}
	return first
}

// restartAt returns a state in which nothing waits, and the router has yet to read the log from the floor on. It
// keeps the counters of an earlier one.
func restartAt(floor uint64, earlier backlog.State) backlog.State {
	state, _ := backlog.Restore(nil)
	state.Marks = backlog.Marks{Next: resource.At(floor, 0), Floor: floor}
	for uid, l := range earlier.Lanes {
		p := l.Progress
		p.Matched = p.Delivered + p.Dropped + p.DeadLettered + p.Lost.Count
		// The router now covers whatever the lane had to catch up with.
		p.Backfill, p.Backfilled, p.Repair.RedoUntil = 0, false, 0
		// Without its number, a replay whose matches still waited begins again.
		if p.Replay.Settled < p.Replay.Matched {
			p.Replay = backlog.Replay{}
		}
		state.Lanes[uid] = &backlog.Lane{Progress: p, Queues: state.Ledger.NewQueues(uid)}
	}
	return state
}

// recoverRecords gives a stand-in record to each lane whose subscription is gone although nobody deleted it.
func recoverRecords(ctx context.Context, config Config, state backlog.State) error {
	if err := config.Catalog.Latest(ctx); err != nil || config.Catalog.Damaged() {
		return err
	}
	subs := subscriptionsOf(config)
	recorded := make(map[store.ID]bool, len(subs))
	for _, sub := range subs {
		recorded[sub.UID] = true
	}
	for uid, l := range state.Lanes {
		if recorded[store.ID(uid)] {
			continue
		}
		waiting := len(l.Open) + l.Queues.Len()
		if err := config.Catalog.StandIn(ctx, config.ID, store.ID(uid), l.Progress.Resumes, waiting); err != nil {
			return err
		}
	}
	return nil
}

// lostStart returns a finding if a log begins after a shard's floor, beyond which the bus never trims it.
func lostStart(config Config, floor uint64, extent store.Extent) []damage.Finding {
	if extent.First <= max(floor, 1) {
		return nil
	}
	return []damage.Finding{{
		Kind: damage.Log, Bus: config.BusName, Detail: fmt.Sprintf("the log has lost its messages before %s", resource.At(extent.First, 0)),
		Cost: "their events are gone, and subscriptions that still wait for them count them as lost",
	}}
}

func subscriptionsOf(config Config) []*catalog.Subscription {
	return config.Catalog.SubscriptionsOf(config.ID)
}

// Inspect notes the damage to a shard that nobody runs, and claims nothing. It returns that part of it apart which
// only the running shard can make up for.
func Inspect(ctx context.Context, config Config) (lasting []damage.Finding, err error) {
	history, err := config.Store.ReadJournal(ctx, config.ID)
	if err != nil {
		return nil, err
	}
	state, _, err := recoverState(ctx, config, history)
	if err == nil {
		err = recoverRecords(ctx, config, state)
	}
	if err != nil {
		return nil, err
	}
	extent, err := config.Log.Extent(ctx)
	if err != nil {
		return nil, err
	}
	lasting = lostStart(config, state.Marks.Floor, extent)
	if end, passed := eventlog.End(extent), passedBy(config, state); end < passed && config.Store.ReadOnly() {
		lasting = append(lasting, damage.Finding{
			Kind: damage.Log, Bus: config.BusName, Detail: fmt.Sprintf("the log has lost its last messages, from %s up to %s", end, passed),
			Cost: "subscriptions that still wait for those count them as lost",
		})
	}
	vanished, err := inspectDeadLetters(ctx, config, state)
	if err != nil {
		return nil, err
	}
	lasting = append(lasting, vanished...)
	missing, err := config.Store.CountMissingChunks(ctx, config.ID, state.Stored)
	if missing > 0 {
		lasting = append(lasting, damage.Finding{
			Kind: damage.Backlog, Bus: config.BusName,
			Detail: fmt.Sprintf("the backlog of shard %d lacks %d of its %d chunks", config.ID.Number, missing, len(state.Stored)),
			Cost:   "a subscription that gets to one reads the log again: no event is lost, and some may be repeated",
		})
	}
	return lasting, err
}

// Repair opens a shard, saves what that has mended, and closes it again without sending anything.
func Repair(ctx context.Context, config Config) error {
	s, err := open(ctx, ctx, config, func(*Shard) {})
	if err != nil {
		return err
	}
	defer s.helpers.Wait()
	defer s.abandon(nil)
	s.closeLanes()
	if err := s.commit(ctx); err != nil {
		return err
	}
	floor, routed := s.committer.marks()
	return config.Lease.Publish(ctx, floor, routed)
}
