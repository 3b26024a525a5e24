package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/backlog"
	"github.com/eventbus/eventbus/internal/backupfile"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/keyring"
	"github.com/eventbus/eventbus/internal/store"
)

// A source is a backup that is read from its beginning several times.
type source struct {
	file io.ReaderAt
	size int64
	// sum is the checksum that the first reading found.
	sum      uint32
	verified bool
}

// read passes on every record, and tells progress how many bytes of the file are done.
func (s *source) read(ctx context.Context, progress func(done int64), visit func(backupfile.Kind, store.Message) error) (m backupfile.Manifest, err error) {
	r, err := backupfile.NewReader(io.NewSectionReader(s.file, 0, s.size))
	if err != nil {
		return m, err
	}
	if r.Header.Reads > store.Format {
		return m, fmt.Errorf("%w: it has format %d, and this one reads up to format %d", backupfile.ErrNewer, r.Header.Reads, store.Format)
	}
	var reported int64
	m, err = r.Each(func(record backupfile.Record) error {
		if r.Size() > reported {
			reported = r.Size()
			progress(reported)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return visit(record.Kind, store.Message{Seq: record.Seq, Key: record.Key, ID: record.ID, Deleted: record.Deleted, Data: record.Data})
	})
	if err == nil && s.verified && r.Sum() != s.sum {
		return m, errors.New("the file has changed while it was read")
	}
	s.sum, s.verified = r.Sum(), true
	return m, err
}

// contents says which of a file's records make up the state that it stands for. It holds the catalog and the journals,
// as a running bus does.
type contents struct {
	// keys open the file's secrets, and needed has those that it asks for. With staysSealed there are none, and the
	// subscriptions are not read: that is enough to verify a file, but not to restore it.
	keys        *keyring.Ring
	needed      map[keyring.ID]bool
	staysSealed bool

	manifest backupfile.Manifest
	catalog  *index
	records  map[string]store.Message
	// logs is keyed by the Key that each log's packs have.
	logs map[string]*logContents

	// shards has the journals of the cut with the given number.
	cut    uint64
	shards map[store.ShardID]*shardContents
	chunks map[uint64]bool

	goneLetters map[uint64]bool
	// recorded has the subscriptions that the catalog has.
	recorded map[store.ID]bool

	all, backlog, deadLetters store.Volume
}

type logContents struct {
	backupfile.Log
	bus    *catalog.Bus
	volume store.Volume
	events uint64
	oldest time.Time
}

type shardContents struct {
	commits []byte
	broken  bool
	state   backlog.State
}

func inconsistent(format string, args ...any) error {
	return fmt.Errorf("%w: %s", backupfile.ErrDamaged, fmt.Sprintf(format, args...))
}

func newContents(keys *keyring.Ring) *contents {
	return &contents{
		keys: keys, needed: map[keyring.ID]bool{},
		catalog: newIndex(), records: map[string]store.Message{}, logs: map[string]*logContents{}, shards: map[store.ShardID]*shardContents{},
		chunks: map[uint64]bool{}, goneLetters: map[uint64]bool{}, recorded: map[store.ID]bool{},
	}
}

// examine reads a file twice: to its end, which says what counts, and then to measure that.
func (c *contents) examine(ctx context.Context, s *source, progress func(done int64)) (err error) {
	if c.manifest, err = s.read(ctx, func(done int64) { progress(done / 2) }, c.gather); err != nil {
		return err
	}
	if err := errors.Join(c.resolveLogs(), c.resolveShards()); err != nil {
		return err
	}
	_, err = s.read(ctx, func(done int64) { progress((s.size + done) / 2) }, c.measure)
	return err
}

func (c *contents) gather(kind backupfile.Kind, m store.Message) error {
	if kind != backupfile.DeadLetterGone && (m.Key == "" || strings.ContainsAny(m.Key, "*> \t\r\n")) {
		return inconsistent("%.80q is no key", m.Key)
	}
	switch kind {
	case backupfile.Catalog:
		m.Data = bytes.Clone(m.Data)
		c.records[m.Key] = m
		if readable, err := c.noteKey(m); !readable {
			return err
		}
		return c.catalog.add(c.keys, m)
	case backupfile.Token:
		_, err := c.noteKey(m)
		return err
	case backupfile.DeadLetterGone:
		c.goneLetters[m.Seq] = true
	case backupfile.Journal, backupfile.BrokenJournal:
		return c.gatherJournal(m, kind == backupfile.BrokenJournal)
	}
	return nil
}

// noteKey refuses a message whose key is missing, unless the secrets are to stay sealed.
func (c *contents) noteKey(m store.Message) (readable bool, err error) {
	id := store.KeyOfMessage(m)
	if id == keyring.None {
		return true, nil
	}
	c.needed[id] = true
	if c.staysSealed {
		return false, nil
	}
	err = c.keys.Check(id)
	return err == nil, err
}

func (c *contents) gatherJournal(m store.Message, broken bool) error {
	id, err := store.ParseShardID(m.Key)
	if err != nil {
		return inconsistent("%.80q is no shard", m.Key)
	}
	if m.Seq != c.cut {
		c.cut = m.Seq
		clear(c.shards)
	}
	if c.shards[id] == nil {
		c.shards[id] = &shardContents{}
	}
	shard := c.shards[id]
	shard.commits, shard.broken = append(shard.commits, m.Data...), broken
	return nil
}

func (c *contents) resolveLogs() error {
	for _, l := range c.manifest.Logs {
		c.logs[l.Bus] = &logContents{Log: l}
	}
	if len(c.logs) != len(c.catalog.buses) {
		return inconsistent("it has %d logs for %d buses", len(c.logs), len(c.catalog.buses))
	}
	for _, b := range c.catalog.buses {
		l := c.logs[b.UID.String()]
		if l == nil || l.bus != nil || l.First == 0 || l.First-1 > l.Last {
			return inconsistent("the bus %q has no log", b.Name)
		}
		l.bus = b
	}
	return nil
}

func (c *contents) resolveShards() (err error) {
	for _, s := range c.catalog.subscriptions {
		c.recorded[s.uid] = true
	}
	for id, shard := range c.shards {
		if c.cut != c.manifest.Cut || c.logs[id.Bus.String()] == nil {
			delete(c.shards, id)
			continue
		}
		if shard.state, err = backlog.Restore([][]byte{shard.commits}); err != nil {
			return inconsistent("the journal of the shard %s cannot be decoded", id)
		}
		for seq := range shard.state.Stored {
			c.chunks[seq] = true
		}
	}
	return nil
}

// isStreamed reports whether a record goes to the store as it is read. The catalog and the journals follow from memory.
func (c *contents) isStreamed(kind backupfile.Kind, m store.Message) bool {
	// The keys of all that belongs to a bus begin with it.
	bus, _, _ := strings.Cut(m.Key, ".")
	l := c.logs[bus]
	switch kind {
	case backupfile.Pack:
		return l != nil && m.Seq >= l.First && m.Seq <= l.Last
	case backupfile.Chunk:
		return c.chunks[m.Seq]
	case backupfile.DeadLetter:
		return l != nil && !c.goneLetters[m.Seq] && c.hasOwner(m.Key)
	case backupfile.Attempts:
		return l != nil
	}
	return kind == backupfile.Token
}

// hasOwner reports false for a dead letter of a subscription that was deleted while the backup ran.
func (c *contents) hasOwner(key string) bool {
	tokens := strings.SplitN(key, ".", 3)
	if len(tokens) < 3 {
		return false
	}
	owner := store.DeadKey(tokens[2]).Subscription()
	if owner == 0 || c.recorded[owner] {
		return true
	}
	id, err := store.ParseShardID(tokens[0] + "." + tokens[1])
	shard := c.shards[id]
	return err == nil && shard != nil && shard.state.Lanes[uint64(owner)] != nil
}

func (c *contents) measure(kind backupfile.Kind, m store.Message) error {
	if !c.isStreamed(kind, m) {
		if kind == backupfile.Catalog && c.records[m.Key].Seq == m.Seq {
			c.all.Add(m)
		}
		return nil
	}
	c.all.Add(m)
	switch kind {
	case backupfile.Chunk:
		c.backlog.Add(m)
	case backupfile.DeadLetter:
		c.deadLetters.Add(m)
	case backupfile.Pack:
		l := c.logs[m.Key]
		if l == nil {
			return inconsistent("%.80q is no bus", m.Key)
		}
		accepted, events := store.SummarizePack(m)
		l.volume.Add(m)
		l.events += uint64(events)
		if l.oldest.IsZero() {
			l.oldest = accepted
		}
	}
	return nil
}
