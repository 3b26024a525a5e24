package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/keyring"
)

// A Restore fills a store that has nothing. Until Finish has returned, the store is marked so that no bus starts on it.
// One goroutine uses it.
type Restore struct {
	store *Store
	id    ID
	was   layout

	stopAnswering func()
	// begun is set once this restore has made a stream.
	begun, finished bool

	// next is the sequence number that each stream is to give out, and window has the writes that are not confirmed yet.
	next        map[string]uint64
	window      []numberedWrite
	windowBytes int
}

// OpenRestore refuses a store that has data, unless a restore that did not finish has left that. The budgets in config
// take the place of those that the backup's store had.
func OpenRestore(ctx context.Context, config Config, was Budgets) (*Restore, error) {
	// Finish syncs everything at once.
	config.Purpose, config.SyncInterval = restoring, true
	r := &Restore{
		store: newStore(config), id: NewID(), stopAnswering: func() {}, next: map[string]uint64{},
		was: layout{Budget: was.MaxBytes, Backlog: was.MaxBacklogBytes, DeadLetters: was.MaxDeadLetterBytes},
	}
	if err := r.open(ctx, config); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (r *Restore) open(ctx context.Context, config Config) (err error) {
	s := r.store
	if err := s.startIfEmbedded(ctx, config); err != nil {
		return err
	}
	if err := s.reach(ctx, config); err != nil {
		return err
	}
	s.upgraded.Store(true)
	leftovers, err := s.findLeftovers(ctx)
	if err != nil {
		return err
	}
	s.layout, err = s.plan(ctx, config, r.was)
	if err != nil || !leftovers {
		return err
	}
	return s.deleteStreams(ctx)
}

// LogBudgets returns the bytes that the logs of users' buses may take together, those that they could in the backup's store,
// and what the system bus now has besides.
func (r *Restore) LogBudgets() (now, was, system int64) {
	return r.store.layout.logs(), r.was.logs(), r.store.layout.systemLog()
}

// A Volume is how much there is to be written.
type Volume struct {
	Messages, Bytes int64
	largest         int
}

// restoredOverhead is the most that a restored message takes besides its key, its ID and its data.
const restoredOverhead = 140

// Add counts a message.
func (v *Volume) Add(m Message) {
	v.Messages, v.Bytes = v.Messages+1, v.Bytes+int64(len(m.Key)+len(m.ID)+len(m.Data)+restoredOverhead)
	v.largest = max(v.largest, len(m.Data))
}

// deadLetterMargin is what an event must leave of a message, for the headers and the reason of its dead letter.
const deadLetterMargin = maxReason + 2*DeadOverhead

// Begin checks that the store can hold so much, and makes every stream but the logs.
func (r *Restore) Begin(ctx context.Context, all, backlog, deadLetters Volume) error {
	s := r.store
	if err := r.checkRoom(all, backlog, deadLetters); err != nil {
		return err
	}
	if err := r.mark(ctx); err != nil {
		return err
	}
	if err := s.checkStreamServer(ctx); err != nil {
		return err
	}
	for _, config := range s.sharedConfigs(s.layout) {
		// A backup may hold a little more than its store ever did at one time.
		switch config.Name {
		case s.Catalog.stream:
			continue
		case streamBacklog:
			config.MaxBytes = max(config.MaxBytes, backlog.Bytes)
		case streamDead:
			config.MaxBytes, config.MaxMsgs = max(config.MaxBytes, deadLetters.Bytes), max(config.MaxMsgs, deadLetters.Messages)
		}
		if err := r.makeStream(ctx, config); err != nil {
			return err
		}
	}
	return nil
}

func (r *Restore) checkRoom(all, backlog, deadLetters Volume) error {
	s := r.store
	const tooSmall = "the backup has %d bytes of %s, and the budget leaves %d for that: give a larger --max-%s or --max-store"
	switch l, needed := s.layout, int64(all.largest+deadLetterMargin); {
	case needed > s.maxPayload.Load():
		return fmt.Errorf("the backup's largest message needs a max_payload of %d, and the NATS server, account or user allows %d: raise it",
			needed, s.maxPayload.Load())
	case l.Backlog < min(backlog.Bytes, r.was.Backlog):
		return fmt.Errorf(tooSmall, backlog.Bytes, "backlog", l.Backlog, "backlog")
	case l.DeadLetters < min(deadLetters.Bytes, r.was.DeadLetters):
		return fmt.Errorf(tooSmall, deadLetters.Bytes, "dead letters", l.DeadLetters, "deadletters")
	case s.Shared():
		return nil
	}
	dir, needed := s.embedded.config.DataDir, all.Bytes+diskReserve
	if free, err := freeSpace(dir); err == nil && free < needed {
		return fmt.Errorf("the restored store needs %d MiB, and the disk of %s has %d MiB free: make room, or choose another --data-dir", needed>>20, dir, free>>20)
	}
	return nil
}

func (r *Restore) makeStream(ctx context.Context, config jetstream.StreamConfig) error {
	if err := r.store.putStream(ctx, config); err != nil {
		return fmt.Errorf("making the stream %s (--max-store is %d bytes, --replicas %d): %w", config.Name, r.store.layout.Budget, r.store.layout.Replicas, err)
	}
	return nil
}

// A RestoredLog describes a log before its packs are written.
type RestoredLog struct {
	Bus         ID
	First, Last uint64
	// Oldest is when its first pack was accepted.
	Oldest   time.Time
	MaxBytes int64
}

// MakeLog comes before the log's first PutPack.
func (r *Restore) MakeLog(ctx context.Context, l RestoredLog) error {
	log := r.store.Log(l.Bus)
	config := log.config(l.MaxBytes, 0)
	if l.First <= l.Last {
		config.Metadata = map[string]string{metadataRestored: fmt.Sprint(l.Last, l.Oldest.UnixNano())}
	}
	if err := r.makeStream(ctx, config); err != nil {
		return err
	}
	r.next[log.stream] = l.First
	return log.SkipTo(ctx, l.First)
}

// The server stamps a restored message with the time of the restore. So a restored log's settings say how far the
// restored part reaches and how old it is, or its retention would begin anew.
const metadataRestored = "eventbus.restored"

// restoredAge returns when the oldest restored pack was accepted, if the log still has any.
func restoredAge(info *jetstream.StreamInfo) (oldest time.Time, ok bool) {
	text, ok := info.Config.Metadata[metadataRestored]
	if !ok {
		return oldest, false
	}
	var last uint64
	var nanoseconds int64
	_, err := fmt.Sscan(text, &last, &nanoseconds)
	return time.Unix(0, nanoseconds), err == nil && info.State.FirstSeq <= last
}

// SummarizePack returns when the pack in a log's message was accepted, and how many of its events were published. The
// time is zero if it is damaged.
func SummarizePack(m Message) (accepted time.Time, published int) {
	p, err := decodePack(m.Seq, m.Data)
	if err != nil {
		return time.Time{}, 0
	}
	return p.Accepted, p.Published()
}

// PutPack writes a message of a log at its own sequence number. Those that it passes over stay missing.
func (r *Restore) PutPack(ctx context.Context, bus ID, m Message) error {
	feed := r.store.Log(bus).Feed()
	gap := r.nextSeq(feed)
	filler := Message{Key: m.Key, Data: encodePack(format2, time.Now(), 0, nil)}
	if err := r.putAt(ctx, feed, m, filler); err != nil || gap == m.Seq {
		return err
	}
	err := r.flush(ctx)
	for ; gap < m.Seq && err == nil; gap++ {
		err = r.store.deleteMessage(ctx, feed.stream, gap)
	}
	return err
}

// PutRecord writes a record of the catalog at its own revision, and its copy. Revisions must ascend. Like PutToken, it
// stores secrets under the first key, whichever they were under.
func (r *Restore) PutRecord(ctx context.Context, m Message) (err error) {
	if m.Key == layoutKey || m.Key == encryptionKey || m.Key == paddingKey {
		return nil
	}
	if m.Data, err = r.store.reseal(m.Key, m.Data, nil); err != nil {
		return err
	}
	return r.putRecord(ctx, m)
}

func (r *Restore) putRecord(ctx context.Context, m Message) error {
	s := r.store
	if err := r.putAt(ctx, s.Catalog.Feed(), m, Message{Key: paddingKey, Deleted: true}); err != nil {
		return err
	}
	m.Data = encodeCopy(Record{Revision: m.Seq, Value: m.Data})
	return r.put(ctx, s.copies.table.Feed(), m)
}

// PutChunk writes a message of the backlog, and returns its new sequence number.
func (r *Restore) PutChunk(ctx context.Context, m Message) (seq uint64, err error) {
	seq = r.nextSeq(r.store.BacklogFeed())
	return seq, r.put(ctx, r.store.BacklogFeed(), m)
}

// NoChunk is a sequence number at which the backlog never has one.
const NoChunk = math.MaxInt64

// PutDeadLetter, PutAttempts and PutToken write a message at the end of its stream.
func (r *Restore) PutDeadLetter(ctx context.Context, m Message) error {
	return r.put(ctx, r.store.DeadLetterFeed(), m)
}

func (r *Restore) PutAttempts(ctx context.Context, m Message) error {
	return r.put(ctx, r.store.AttemptFeed(), m)
}

func (r *Restore) PutToken(ctx context.Context, m Message) (err error) {
	if m.Data, err = r.store.reseal(m.Key, m.Data, nil); err != nil {
		return err
	}
	return r.put(ctx, r.store.Tokens.Feed(), m)
}

// MarkDeleted writes what Store.MarkDeleted does.
func (r *Restore) MarkDeleted(ctx context.Context, uid ID) error {
	return r.PutToken(ctx, Message{Key: deletionKeys + uid.String(), Deleted: true})
}

// PutJournal writes a shard's journal. With broken, its reader finds that something after the snapshot is unreadable.
func (r *Restore) PutJournal(ctx context.Context, shard ShardID, snapshot []byte, broken bool) error {
	feed, j := Feed{r.store, streamJournal, subjectJournal}, Journal{store: r.store}
	if len(snapshot) > 0 {
		j.Stage(snapshot, true)
	}
	for _, part := range j.unsent {
		if err := r.put(ctx, feed, Message{Key: shard.String(), Data: part.Data}); err != nil {
			return err
		}
	}
	if !broken {
		return nil
	}
	return r.put(ctx, feed, Message{Key: shard.String()})
}

// Finish makes the store one that a bus can start on, whose catalog gives out only revisions above the given one.
func (r *Restore) Finish(ctx context.Context, revision uint64) error {
	s := r.store
	if err := r.putRecord(ctx, Message{Seq: revision + 1, Key: layoutKey, Data: codec.JSON(s.layout)}); err != nil {
		return err
	}
	if first := s.keys.First(); first != keyring.None {
		if err := r.putRecord(ctx, Message{Seq: revision + 2, Key: encryptionKey, Data: codec.JSON(encryption{Format: format2, Key: first})}); err != nil {
			return err
		}
	}
	if err := r.flush(ctx); err != nil {
		return err
	}
	for stream, next := range r.next {
		extent, err := s.extent(ctx, stream)
		if err != nil {
			return err
		}
		if extent.Last != next-1 {
			return fmt.Errorf("the stream %s ends at message %d, and should at %d: something else has written to it, or NATS has lost writes", stream, extent.Last, next-1)
		}
	}
	if err := r.unmark(ctx); err != nil {
		return err
	}
	r.finished = true
	return nil
}

// Close removes all that was written, unless Finish has succeeded.
func (r *Restore) Close() (err error) {
	if !r.finished {
		err = r.undo()
	}
	r.stopAnswering()
	return errors.Join(err, r.store.Close())
}
