package shard

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// A delayed event has not been kept waiting by its sink, so it must not become a dead letter when the log turns over.
// It is carried to the log's end instead: one copy, addressed to all the lanes that wait for it.

const (
	// carryShare is the part of a log that such copies may take. The rest has to hold new events.
	carryShare = 2
	// addresseeSize is what one more lane adds to a copy. Even the largest event leaves room for minAddressees.
	addresseeSize = 8
	minAddressees = 128
)

var errNoRoomToCarry = errors.New("the log has no room for the copies of its delayed events")

// A carrier shares out the room for copies. Only the goroutine that trims touches it.
type carrier struct {
	// logWasFull is set after the log had no room. The next round is then so small that its copies fit in the reserve.
	logWasFull bool

	// The copies from the message firstCopy on take used bytes of the budget, and so many are for each lane. When the log
	// has come round to that message, the count begins again.
	firstCopy    uint64
	used, budget int64
	byLane       map[lane.ID]int64
}

// beginRound prepares for a trim of the log up to the message floor.
func (c *carrier) beginRound(extent store.Extent, floor uint64, settings resource.BusSettings) {
	c.budget = eventlog.TrimAbove(settings.MaxBytes) / carryShare / int64(settings.Shards)
	if c.used == 0 || floor > c.firstCopy {
		c.firstCopy, c.used, c.byLane = extent.Last+1, 0, map[lane.ID]int64{}
	}
}

// admit counts a copy, and reports true, if any of its lanes is within its share. The other lanes may then share the copy,
// since each adds only a few bytes.
func (c *carrier) admit(letters []lane.DeadLetter, size int64) bool {
	withinShare := func(letter lane.DeadLetter) bool {
		return fair.MayStore(c.byLane[letter.Lane.ID()], size, c.budget-c.used)
	}
	if c.used > 0 && !slices.ContainsFunc(letters, withinShare) {
		return false
	}
	c.count(letters, size)
	return true
}

func (c *carrier) count(letters []lane.DeadLetter, size int64) {
	c.used += size
	for _, letter := range letters {
		c.byLane[letter.Lane.ID()] += size
	}
}

// A copyPack is one pack of copies, with the matches of each.
type copyPack struct {
	items   []store.Item
	letters [][]lane.DeadLetter
	size    int
}

// carryDelayed is a rescue that copies the delayed events to the end of the log.
func (s *Shard) carryDelayed(ctx context.Context, letters []lane.DeadLetter) (rest []lane.DeadLetter, err error) {
	queue, rest := s.separateDelayed(letters)
	for len(queue) > 0 && err == nil {
		var pack copyPack
		var refused []lane.DeadLetter
		pack, refused, queue, err = s.fillCopyPack(ctx, queue)
		rest = append(rest, refused...)
		if err == nil && len(pack.items) > 0 {
			err = s.config.Log.Carry(ctx, pack.items, s.carrier.logWasFull)
		}
		if err == nil {
			s.answerLanes(slices.Concat(pack.letters...), func(h *laneHost, its []lane.DeadLetter, _ int64) { h.lane().Carried(its) })
			continue
		}
		for i, its := range pack.letters {
			s.carrier.count(its, -int64(pack.items[i].Size()))
		}
		queue = append(pack.letters, queue...)
	}

	left, logFull := slices.Concat(queue...), errors.Is(err, store.ErrFull) && !errors.Is(err, store.ErrDiskFull)
	switch {
	case logFull && s.carrier.logWasFull:
		return append(rest, left...), nil
	case logFull:
		err = errNoRoomToCarry
	}
	s.answerLanes(left, func(h *laneHost, its []lane.DeadLetter, now int64) { h.lane().Spared(its, now) })
	return rest, err
}

// separateDelayed returns the delayed matches of each event, oldest event first, and all the others.
func (s *Shard) separateDelayed(letters []lane.DeadLetter) (delayed [][]lane.DeadLetter, others []lane.DeadLetter) {
	byPosition := map[resource.Position][]lane.DeadLetter{}
	s.mu.Lock()
	now := now()
	others = letters[:0]
	for _, letter := range letters {
		if letter.Lane.Delayed(letter, now) {
			byPosition[letter.Entry.Pos] = append(byPosition[letter.Entry.Pos], letter)
		} else {
			others = append(others, letter)
		}
	}
	s.mu.Unlock()
	for _, p := range slices.Sorted(maps.Keys(byPosition)) {
		delayed = append(delayed, byPosition[p])
	}
	return delayed, others
}

// fillCopyPack fills a pack from the front of the queue, and returns what is left of that. It refuses the matches whose
// event is missing, or beyond their share.
func (s *Shard) fillCopyPack(ctx context.Context, queue [][]lane.DeadLetter) (pack copyPack, refused []lane.DeadLetter, _ [][]lane.DeadLetter, _ error) {
	if !s.config.Lease.Valid() {
		return pack, nil, queue, errLeaseLapsed
	}
	for len(queue) > 0 && len(pack.items) <= resource.MaxIndex {
		letters := queue[0]
		item, err := s.config.Log.Item(ctx, letters[0].Entry.Pos)
		if err != nil && !eventlog.IsMissing(err) {
			return pack, refused, queue, err
		}
		if err == nil {
			letters = letters[:min(len(letters), s.maxAddressees(item))]
			item = copyFor(item, letters)
		}
		switch {
		case len(pack.items) > 0 && pack.size+item.Size() > eventlog.PackBytes:
			return pack, refused, queue, nil
		case err == nil && s.carrier.admit(letters, int64(item.Size())):
			pack = copyPack{append(pack.items, item), append(pack.letters, letters), pack.size + item.Size()}
		default:
			refused = append(refused, letters...)
		}
		queue[0] = queue[0][len(letters):]
		if len(queue[0]) == 0 {
			queue = queue[1:]
		}
	}
	return pack, refused, queue, nil
}

func (s *Shard) maxAddressees(item store.Item) int {
	if !s.config.Store.Upgraded() {
		return 1
	}
	return max((s.config.Store.MaxRecordSize()-len(item.Event.Record()))/addresseeSize, minAddressees)
}

func copyFor(item store.Item, letters []lane.DeadLetter) store.Item {
	item.Event = eventlog.Detach(item.Event)
	copied := eventlog.CopyFor(item, store.ID(letters[0].Lane.ID()), letters[0].Entry.Known())
	for _, letter := range letters[1:] {
		copied.Also = append(copied.Also, store.ID(letter.Lane.ID()))
	}
	return copied
}
