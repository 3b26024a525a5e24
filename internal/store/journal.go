package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/eventbus/eventbus/internal/codec"
)

const (
	subjectJournal = "eventbus.journal."

	partSize = minPayload - envelopeSize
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

	unsent   []*nats.Msg
	snapshot uint64 // where a snapshot begins that has not replaced what is before it yet
}

// ClaimJournal takes over a shard's journal, and returns its last snapshot and the commits after that.
func (s *Store) ClaimJournal(ctx context.Context, shard ShardID) (*Journal, [][]byte, error) {
	j := &Journal{store: s, subject: subjectJournal + shard.String()}
	for {
		last, err := s.lastSeq(ctx, streamJournal, j.subject)
		if err == nil {
			j.last, err = s.swap(ctx, streamJournal, j.part(0, nil), last)
		}
		if err == nil {
			commits, err := j.read(ctx)
			return j, commits, err
		}
		if !errors.Is(err, ErrConflict) {
			return nil, nil, err
		}
	}
}

func (j *Journal) part(flags uint64, data []byte) *nats.Msg {
	// After the upgrade a commit may hold records of format 2, and the journal does not look inside.
	format := uint64(format1)
	if j.store.Upgraded() {
		format = format2
	}
	return &nats.Msg{Subject: j.subject, Header: nats.Header{}, Data: codec.Text(codec.Uints(nil, format, flags), data)}
}

func (j *Journal) read(ctx context.Context) (commits [][]byte, err error) {
	var commit []byte
	var open bool
	for seq := uint64(0); seq < j.last; {
		p, err := j.store.readCurrent(ctx, streamJournal, j.subject, seq+1, readMessages)
		if err != nil {
			return nil, err
		}
		if len(p.messages) == 0 {
			return nil, ErrConflict // our claim is gone
		}
		for _, m := range p.messages {
			if seq = m.seq; seq > j.last {
				return nil, ErrConflict
			}
			r := codec.NewReader(m.data)
			readFormat(&r)
			flags, data := r.Uint(), r.Bytes()
			if r.Err() != nil {
				return nil, fmt.Errorf("journal message %d: %w", seq, r.Err())
			}
			if flags&flagFirst != 0 {
				commit, open = nil, true
			}
			commit = append(commit, data...)
			if flags&flagLast != 0 && open {
				if flags&flagSnapshot != 0 {
					commits = nil
				}
				commits, open = append(commits, commit), false
			}
		}
	}
	return commits, nil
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
