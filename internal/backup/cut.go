package backup

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/backupfile"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	// maxJournalReads bounds the tries to read a shard's journal before it frees a chunk that the file lacks.
	maxJournalReads = 5
	journalPiece    = 1 << 20
)

// A cut is one try to finish a backup. Each step may refer only to what a later one reads:
//
//  1. A journal refers to chunks, to subscriptions, and to its log from its floor on.
//  2. A dead letter that is missing was deleted on purpose, or redriven to the end of the log before that.
//  3. A subscription or a bus that is missing has the mark of its deletion among the tokens.
//  4. All of those name positions, which the log must not give out again.
//  5. The log names revisions, which the catalog must not give out again.
type cut struct {
	*job
	number uint64

	// before has the logs as they were before their journals were read.
	before map[store.ID]store.Extent
	// marks has those of each shard whose journal has been read.
	marks map[store.ShardID]marks
}

// A shard's marks say that it needs no message before floor, and no filter for the events before filtered.
type marks struct {
	floor    uint64
	filtered resource.Position
}

func (c *cut) make(ctx context.Context) (m backupfile.Manifest, err error) {
	if err := c.whileFollowing(ctx, c.copyState); err != nil {
		return m, err
	}
	if err := c.checkBuses(ctx); err != nil {
		return m, err
	}
	m = backupfile.Manifest{Time: time.Now().UTC(), Cut: c.number, Subscriptions: len(c.catalog.subscriptions)}
	for _, b := range c.catalog.buses {
		if b.UID != store.SystemBusID {
			m.Buses++
		}
	}
	if m.Logs, err = c.finishLogs(ctx); err != nil {
		return m, err
	}
	if m.Revision, err = c.store.Catalog.Head(ctx); err != nil {
		return m, err
	}
	m.Revision = max(m.Revision, c.records.last)
	budgets, format, err := c.store.StoredBudgets(ctx)
	m.Format, m.MaxBytes, m.MaxBacklogBytes, m.MaxDeadLetterBytes = format, budgets.MaxBytes, budgets.MaxBacklogBytes, budgets.MaxDeadLetterBytes
	return m, err
}

// whileFollowing does work while the logs that turn over quickly are copied beside it. The work must leave those alone.
func (c *cut) whileFollowing(ctx context.Context, work func(context.Context) error) error {
	var followers errgroup.Group
	stop := make(chan struct{})
	for _, l := range c.logs {
		if !l.followed {
			continue
		}
		followers.Go(func() error {
			if err := l.follow(ctx, c.out, stop); !errors.Is(err, store.ErrNotFound) {
				return err
			}
			return nil
		})
	}
	err := work(ctx)
	close(stop)
	if failure := followers.Wait(); err == nil {
		return failure
	}
	return err
}

// copyState reads everything but the logs.
func (c *cut) copyState(ctx context.Context) error {
	if err := c.records.settle(ctx, c.out); err != nil {
		return err
	}
	if err := c.measureLogs(ctx); err != nil {
		return err
	}
	clear(c.catalog.forgotten)
	c.marks = map[store.ShardID]marks{}
	for _, b := range c.catalog.sortedBuses() {
		for n := range b.Settings.Shards {
			if err := c.copyJournal(ctx, store.ShardID{Bus: b.UID, Number: n}); err != nil {
				return err
			}
		}
	}
	// A letter that the journals count as redriven and delivered must not come back.
	if err := c.deadLetters.dropDeleted(ctx, c.out, backupfile.DeadLetterGone); err != nil {
		return err
	}
	for _, stream := range []*streamCopy{c.deadLetters, c.records, c.tokens} {
		if err := stream.settle(ctx, c.out); err != nil {
			return err
		}
	}
	for shard, forgotten := range c.catalog.forgotten {
		// The shard had passed that filter when it was dropped, but not yet in the journal that was read.
		if forgotten > c.marks[shard].filtered {
			return staleCutf("a subscription's filter was replaced several times: try again when fewer are being changed")
		}
	}
	return nil
}

func (c *cut) measureLogs(ctx context.Context) error {
	buses, err := c.allLogs(ctx)
	if err != nil {
		return err
	}
	c.before = map[store.ID]store.Extent{}
	for _, bus := range buses {
		c.before[bus], err = c.store.Log(bus).Extent(ctx)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	return nil
}

// A journal is a shard's as it was read.
type journal struct {
	store.History
	marks
	// lacking has the chunks that it refers to and that the file does not have, in order.
	lacking []uint64
}

// copyJournal takes a journal for damaged if a second read finds the same fault. The restored shard then mends that as
// the original would at its next start.
func (c *cut) copyJournal(ctx context.Context, shard store.ShardID) error {
	var previous journal
	for range maxJournalReads {
		j, err := c.readJournal(ctx, shard)
		if err != nil {
			return err
		}
		if (!j.Broken || previous.Broken) && (len(j.lacking) == 0 || slices.Equal(j.lacking, previous.lacking)) {
			return c.writeJournal(shard, j)
		}
		previous = j
	}
	return staleCutf("a backlog changed faster than the backup was read: %s", readFaster)
}

func (c *cut) readJournal(ctx context.Context, shard store.ShardID) (j journal, err error) {
	if j.History, err = c.store.ReadJournal(ctx, shard); err != nil {
		return j, err
	}
	state, undecodable := backlog.Restore(j.Commits)
	// A log is trimmed only to floors that are in the journals.
	if start := c.before[shard.Bus].First; undecodable != nil || len(j.Commits) == 0 && start > 1 {
		return journal{History: store.History{Broken: true}, marks: marks{floor: start}}, nil
	}
	j.marks = marks{floor: state.Marks.Floor, filtered: state.Filtered()}
	chunks := slices.Sorted(maps.Keys(state.Stored))
	if len(chunks) > 0 && chunks[len(chunks)-1] > c.backlog.last {
		_, err = c.backlog.catchUp(ctx, c.out)
	}
	j.lacking = slices.DeleteFunc(chunks, c.backlog.has)
	return j, err
}

// writeJournal joins the commits, since each is only a series of records.
func (c *cut) writeJournal(shard store.ShardID, j journal) error {
	c.marks[shard] = j.marks
	for _, commit := range j.Commits {
		for piece := range slices.Chunk(commit, journalPiece) {
			if err := c.out.Write(backupfile.Record{Kind: backupfile.Journal, Seq: c.number, Key: shard.String(), Data: piece}); err != nil {
				return err
			}
		}
	}
	if !j.Broken {
		return nil
	}
	return c.out.Write(backupfile.Record{Kind: backupfile.BrokenJournal, Seq: c.number, Key: shard.String()})
}

// checkBuses refuses to leave out the events of a bus whose record is damaged.
func (c *cut) checkBuses(ctx context.Context) error {
	const remedy = "stop the bus, and run `eventbus check --repair`"
	for key := range c.catalog.unreadableBuses {
		return refusal.New(refusal.ErrConflict, "the catalog's record %s cannot be read: %s", key, remedy)
	}
	unclaimed := maps.Clone(c.before)
	for _, b := range c.catalog.buses {
		delete(unclaimed, b.UID)
	}
	for bus, extent := range unclaimed {
		// An empty log may be that of a bus which is being made.
		if extent.Last == 0 {
			continue
		}
		deleted, err := c.store.WasDeleted(ctx, bus)
		if err != nil {
			return err
		}
		if !deleted {
			return staleCutf("the stream %s had no bus in the catalog: %s", c.store.Log(bus).Feed(), remedy)
		}
	}
	return nil
}

// finishLogs fixes where all the logs end, and then copies them up to there.
func (c *cut) finishLogs(ctx context.Context) ([]backupfile.Log, error) {
	buses := c.catalog.sortedBuses()
	logs := make([]backupfile.Log, len(buses))
	for i, b := range buses {
		extent, err := c.log(b.UID).feed.Extent(ctx)
		if err != nil {
			return nil, aboutLog(b, err)
		}
		logs[i] = backupfile.Log{Bus: b.UID.String(), Last: extent.Last}
	}
	var overtaken error
	for _, followed := range []bool{true, false} {
		for i, b := range buses {
			l := c.log(b.UID)
			if l.followed != followed {
				continue
			}
			if err := l.copyThrough(ctx, c.out, logs[i].Last); err != nil {
				return nil, aboutLog(b, err)
			}
			start := c.before[b.UID].First
			logs[i].First = max(l.first, start)
			if l.first > max(c.lowestFloor(b), start, 1) {
				l.followed = true
				overtaken = staleCutf("the log of the bus %q turned over faster than the backup was read: raise its maxbytes, or %s", b.Name, readFaster)
			}
		}
	}
	return logs, overtaken
}

// lowestFloor is 0 for a bus that was made after the journals were read.
func (c *cut) lowestFloor(b *catalog.Bus) uint64 {
	floor := c.marks[store.ShardID{Bus: b.UID}].floor
	for n := range b.Settings.Shards {
		floor = min(floor, c.marks[store.ShardID{Bus: b.UID, Number: n}].floor)
	}
	return floor
}

func aboutLog(b *catalog.Bus, err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return staleCutf("the log of the bus %q was deleted: try again", b.Name)
	}
	return err
}
