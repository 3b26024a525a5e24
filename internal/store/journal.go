package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/codec"
)

const (
	subjectJournal = "eventbus.journal."

	// A part fits in a message also as the leader gives it, in base64.
	partSize = minPayload/4*3 - envelopeSize
)

// A commit takes one or more messages, and counts only when its last part is there. A claim has no flag.
const (
	flagFirst = 1 << iota
	flagLast
	flagSnapshot
)

// A Journal is the record of one shard's state: a snapshot and the commits after it. Each write must follow the
// writer's own last one, so a new owner's claim fences off the old owner for good. One goroutine uses it.
type Journal struct {
	store   *Store
	subject string
	last    uint64
	broken  bool

	unsent   []*nats.Msg
	snapshot uint64 // where a snapshot begins that has not replaced what is before it yet
}

// A History is what a journal holds.
type History struct {
	// Commits is the last whole snapshot, and the commits that follow it without a gap.
	Commits [][]byte
	// Broken says that there was more, and that a part of it is missing or unreadable.
	Broken bool
}

// maxClaims bounds the tries to come between the writes of a former owner, which makes five a second.
const maxClaims = 50

// ClaimJournal takes over a shard's journal, and returns the Commits of its History.
func (s *Store) ClaimJournal(ctx context.Context, shard ShardID) (j *Journal, commits [][]byte, err error) {
	j = &Journal{store: s, subject: subjectJournal + shard.String()}
	for range maxClaims {
		j.last, err = s.lastSeq(ctx, streamJournal, j.subject)
		if err == nil {
			j.last, err = s.swap(ctx, streamJournal, j.part(0, nil), j.last)
		}
		if !errors.Is(err, ErrConflict) {
			break
		}
	}
	if err != nil {
		return nil, nil, err
	}
	history, last, err := j.read(ctx)
	if err == nil && last != j.last {
		err = ErrConflict // Another has claimed it since.
	}
	j.broken = history.Broken
	return j, history.Commits, err
}

// Broken says of the journal, as it was claimed, what History.Broken does.
func (j *Journal) Broken() bool { return j.broken }

// ReadJournal returns what a shard's journal holds, and leaves it to its owner.
func (s *Store) ReadJournal(ctx context.Context, shard ShardID) (History, error) {
	history, _, err := (&Journal{store: s, subject: subjectJournal + shard.String()}).read(ctx)
	return history, err
}

// CountShards returns the fewest shards that a bus must have for all its journals.
func (s *Store) CountShards(ctx context.Context, bus ID, most int) (int, error) {
	for n := most; n > 1; n-- {
		last, err := s.lastSeq(ctx, streamJournal, subjectJournal+ShardID{bus, n - 1}.String())
		if err != nil || last != 0 {
			return n, err
		}
	}
	return 1, nil
}

func (j *Journal) part(flags uint64, data []byte) *nats.Msg {
	// After the upgrade a commit may hold records of format 2, and the journal does not look inside.
	format := uint64(format1)
	if j.store.Upgraded() {
		format = format2
	}
	return &nats.Msg{Subject: j.subject, Header: nats.Header{}, Data: codec.Text(codec.Uints(nil, format, flags), data)}
}

// read returns the history, and the sequence number of its last message. It reads no further than the journal's own claim.
func (j *Journal) read(ctx context.Context) (History, uint64, error) {
	var r journalReader
	for j.last == 0 || r.last < j.last {
		p, err := j.store.readCurrent(ctx, streamJournal, j.subject, r.last+1, readMessages)
		if err != nil || len(p.messages) == 0 {
			return r.History, r.last, err
		}
		for _, m := range p.messages {
			if err := r.add(m); err != nil {
				return History{}, 0, fmt.Errorf("journal message %d: %w", m.seq, err)
			}
		}
	}
	return r.History, r.last, nil
}

// A journalReader puts a journal's messages together.
type journalReader struct {
	History
	last uint64
	// commit is the parts so far of one that is open.
	commit []byte
	open   bool
}

func (j *journalReader) add(m message) error {
	r := codec.NewReader(m.data)
	readFormat(&r)
	flags, data := r.Uint(), r.Bytes()
	if errors.Is(r.Err(), ErrNewerFormat) {
		return r.Err()
	}
	// The server stores the header by which each write named the one before it. What came before a snapshot is
	// deleted on purpose, and the snapshot makes up for that gap as for any other.
	previous := m.header.Get(jetstream.ExpectedLastSubjSeqHeader)
	if r.Err() != nil || previous != "" && previous != strconv.FormatUint(j.last, 10) {
		j.Broken, j.open = true, false
	}
	j.last = m.seq
	if r.Err() != nil {
		return nil
	}
	if flags&flagFirst != 0 {
		j.commit, j.open = nil, true
	}
	if !j.open {
		return nil
	}
	j.commit, j.open = append(j.commit, data...), flags&flagLast == 0
	switch {
	case j.open:
	case flags&flagSnapshot != 0:
		j.History = History{Commits: [][]byte{j.commit}}
	case !j.Broken:
		j.Commits = append(j.Commits, j.commit)
	}
	return nil
}

// Stage queues a commit for Flush. A snapshot stands for everything before it.
func (j *Journal) Stage(commit []byte, snapshot bool) {
	for flags := uint64(flagFirst); flags&flagLast == 0; flags &^= flagFirst {
		part := commit[:min(len(commit), partSize)]
		if commit = commit[len(part):]; len(commit) == 0 {
			flags |= flagLast
		}
		if snapshot {
			flags |= flagSnapshot
		}
		j.unsent = append(j.unsent, j.part(flags, part))
	}
}

// Flush writes what is staged. ErrConflict means that the shard has another owner; after any other error, call again.
func (j *Journal) Flush(ctx context.Context) error {
	for len(j.unsent) > 0 {
		m := j.unsent[0]
		seq, err := j.store.swap(ctx, streamJournal, m, j.last)
		if err != nil {
			return err
		}
		if flags := m.Data[1]; flags&flagFirst != 0 && flags&flagSnapshot != 0 {
			j.snapshot = seq
		}
		j.last, j.unsent[0], j.unsent = seq, nil, j.unsent[1:]
	}
	if j.snapshot != 0 {
		if err := j.store.purge(ctx, streamJournal, j.subject, j.snapshot); err != nil {
			return err
		}
		j.snapshot = 0
	}
	return nil
}
