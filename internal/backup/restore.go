package backup

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/backupfile"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/keyring"
	"github.com/eventbus/eventbus/internal/store"
)

// A Phase is a part of a restore. Nothing is changed before Writing.
type Phase int

const (
	Checking Phase = iota
	Writing
)

// Progress is told how many bytes of the file a phase has dealt with.
type Progress func(phase Phase, done int64)

// A Report says what a backup holds.
type Report struct {
	// Time is that of the state which the backup stands for.
	Time          time.Time `json:"time"`
	Buses         int       `json:"buses"`
	Subscriptions int       `json:"subscriptions"`
	Events        uint64    `json:"events"`
	// Resized has the buses whose maxbytes a restore has lowered to fit a smaller budget, or raised to keep what waits.
	Resized []Resized `json:"resized"`
	// Keys has the IDs of the keys that the backup's secrets are encrypted under.
	Keys []keyring.ID `json:"keys,omitempty"`
}

// Verify reads all of a file, and returns why a restore would refuse it in any store. Without keys, it does not ask for
// those that a restore would.
func Verify(ctx context.Context, file io.ReaderAt, size int64, keys *keyring.Ring, progress Progress) (Report, error) {
	c := newContents(keys)
	c.staysSealed = keys == nil
	if err := c.examine(ctx, &source{file: file, size: size}, func(done int64) { progress(Checking, done) }); err != nil {
		return Report{}, err
	}
	return c.report(), nil
}

func (c *contents) report() Report {
	r := Report{Time: c.manifest.Time, Subscriptions: len(c.catalog.subscriptions), Resized: []Resized{}}
	r.Keys = slices.Sorted(maps.Keys(c.needed))
	if c.staysSealed && len(r.Keys) > 0 {
		r.Subscriptions = c.manifest.Subscriptions
	}
	for _, l := range c.logs {
		if l.bus.UID != store.SystemBusID {
			r.Buses, r.Events = r.Buses+1, r.Events+l.events
		}
	}
	return r
}

// Restore fills a store that has no data. It reads all of the file before it touches the store, and after an error
// removes what it has written.
func Restore(ctx context.Context, file io.ReaderAt, size int64, config store.Config, progress Progress) (_ Report, err error) {
	s, c := &source{file: file, size: size}, newContents(config.Keys)
	if err := c.examine(ctx, s, func(done int64) { progress(Checking, done) }); err != nil {
		return Report{}, err
	}
	m := c.manifest
	target, err := store.OpenRestore(ctx, config, store.Budgets{MaxBytes: m.MaxBytes, MaxBacklogBytes: m.MaxBacklogBytes, MaxDeadLetterBytes: m.MaxDeadLetterBytes})
	if err != nil {
		return Report{}, err
	}
	defer func() { err = errors.Join(err, target.Close()) }()

	report := c.report()
	if report.Resized, err = c.fitBuses(target.LogBudgets()); err != nil {
		return Report{}, err
	}
	r := &restorer{contents: c, target: target, began: time.Now(), moved: map[uint64]uint64{}, ids: map[packID]bool{}}
	return report, r.run(ctx, s, func(done int64) { progress(Writing, done) })
}

// A restorer is one restore that is writing.
type restorer struct {
	*contents
	target *store.Restore
	began  time.Time

	// moved has the new sequence number of each chunk. Keeping the old ones would take a write for every gap.
	moved map[uint64]uint64
	// ids has the message IDs that were written.
	ids map[packID]bool
}

type packID struct {
	bus store.ID
	id  string
}

func (r *restorer) run(ctx context.Context, s *source, progress func(done int64)) error {
	if err := r.target.Begin(ctx, r.all, r.backlog, r.deadLetters); err != nil {
		return err
	}
	if err := r.makeLogs(ctx); err != nil {
		return err
	}
	if _, err := s.read(ctx, progress, func(kind backupfile.Kind, m store.Message) error { return r.put(ctx, kind, m) }); err != nil {
		return err
	}
	for id, shard := range r.shards {
		if err := r.putJournal(ctx, id, shard); err != nil {
			return err
		}
	}
	for _, m := range slices.SortedFunc(maps.Values(r.records), func(a, b store.Message) int { return cmp.Compare(a.Seq, b.Seq) }) {
		if err := r.target.PutRecord(ctx, m); err != nil {
			return err
		}
	}
	return r.target.Finish(ctx, r.manifest.Revision)
}

func (r *restorer) makeLogs(ctx context.Context) error {
	for _, l := range r.logs {
		// A log that turned over during the cut may have more than its capacity. The bus trims that.
		err := r.target.MakeLog(ctx, store.RestoredLog{
			Bus: l.bus.UID, First: l.First, Last: l.Last, Oldest: cmp.Or(l.oldest, r.began),
			MaxBytes: max(eventlog.Capacity(l.bus.Settings.MaxBytes), l.volume.Bytes),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *restorer) put(ctx context.Context, kind backupfile.Kind, m store.Message) (err error) {
	if !r.isStreamed(kind, m) {
		return nil
	}
	switch kind {
	case backupfile.Pack:
		return r.putPack(ctx, m)
	case backupfile.Chunk:
		r.moved[m.Seq], err = r.target.PutChunk(ctx, m)
		return err
	case backupfile.DeadLetter:
		return r.target.PutDeadLetter(ctx, m)
	case backupfile.Attempts:
		return r.target.PutAttempts(ctx, m)
	}
	return r.target.PutToken(ctx, m)
}

// putPack keeps a message's ID only while its bus's dedupwindow lasts, for which the ID says whether its events count.
// An ID that came twice must not make the server drop the second message.
func (r *restorer) putPack(ctx context.Context, m store.Message) error {
	b := r.logs[m.Key].bus
	accepted, _ := store.SummarizePack(m)
	id, window := packID{b.UID, m.ID}, time.Duration(b.Settings.DedupWindow)
	if window == 0 || r.began.Sub(accepted) > window || r.ids[id] {
		m.ID = ""
	} else {
		r.ids[id] = true
	}
	return r.target.PutPack(ctx, b.UID, m)
}

func (r *restorer) putJournal(ctx context.Context, id store.ShardID, shard *shardContents) error {
	// The dead letters were read after the journal, and some that it counts may have been deleted or redriven by then.
	snapshot := shard.state.AppendOpenTallies(shard.commits)
	snapshot = shard.state.AppendMoves(snapshot, func(seq uint64) uint64 { return cmp.Or(r.moved[seq], store.NoChunk) })
	for uid := range shard.state.Lanes {
		// The restored store has the present format, and a deletion in format 1 leaves no mark.
		if r.manifest.Format == store.Format1 && !r.recorded[store.ID(uid)] {
			if err := r.target.MarkDeleted(ctx, store.ID(uid)); err != nil {
				return err
			}
		}
	}
	return r.target.PutJournal(ctx, id, snapshot, shard.broken)
}
