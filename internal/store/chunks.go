package store

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/eventbus/eventbus/internal/codec"
)

const subjectBacklog = "eventbus.backlog."

// BacklogBudget returns the bytes that the chunks of all shards may take.
func (s *Store) BacklogBudget() int64 { return s.layout.Backlog }

// SaveChunks stores chunks of a shard's backlog under their labels, and returns their sequence numbers. After an error
// it returns those of the chunks that were stored before it.
func (s *Store) SaveChunks(ctx context.Context, shard ShardID, labels []uint64, chunks [][]byte) ([]uint64, error) {
	subject := subjectBacklog + shard.String()
	messages := make([]*nats.Msg, len(chunks))
	for i, chunk := range chunks {
		messages[i] = &nats.Msg{Subject: subject, Data: codec.Text(codec.Fixed([]byte{format1}, labels[i]), chunk)}
	}
	return s.publishAll(ctx, bulk{stream: streamBacklog, filter: subject, messages: messages})
}

// LoadChunk returns what SaveChunks stored at seq, or ErrNotFound if that has another label.
func (s *Store) LoadChunk(ctx context.Context, seq, label uint64) ([]byte, error) {
	m, err := s.getOrGiveUp(ctx, streamBacklog, seq)
	if err != nil {
		return nil, err
	}
	return decodeChunk(m.data, label)
}

func decodeChunk(data []byte, label uint64) ([]byte, error) {
	r := codec.NewReader(data)
	readFormat(&r)
	if stored := r.Fixed(); stored != label && r.Err() == nil {
		return nil, ErrNotFound
	}
	return r.Bytes(), r.Err()
}

// DeleteChunk succeeds also when the chunk is gone already, and leaves one with another label alone.
func (s *Store) DeleteChunk(ctx context.Context, seq, label uint64) error {
	m, err := s.askLeader(ctx, streamBacklog, getRequest{Seq: seq})
	if err == nil {
		_, err = decodeChunk(m.data, label)
	}
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	if err != nil && !errors.Is(err, codec.ErrDamaged) {
		return err
	}
	return s.deleteMessage(ctx, streamBacklog, seq)
}

// LastChunk returns the sequence number of a shard's newest chunk, or 0.
func (s *Store) LastChunk(ctx context.Context, shard ShardID) (uint64, error) {
	return s.lastSeq(ctx, streamBacklog, subjectBacklog+shard.String())
}

// SweepChunks deletes a shard's chunks up to last that are not in use: an owner that died left them behind.
func (s *Store) SweepChunks(ctx context.Context, shard ShardID, last uint64, inUse map[uint64]bool) error {
	for seq := uint64(0); seq < last; {
		p, err := s.read(ctx, streamBacklog, subjectBacklog+shard.String(), seq+1, readMessages)
		if err != nil || len(p.messages) == 0 {
			return err
		}
		for _, m := range p.messages {
			seq = m.seq
			if seq <= last && !inUse[seq] {
				if err := s.deleteMessage(ctx, streamBacklog, seq); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// CountMissingChunks reads a shard's chunks, and returns how many of those in use are not there.
func (s *Store) CountMissingChunks(ctx context.Context, shard ShardID, inUse map[uint64]bool) (missing int, err error) {
	missing = len(inUse)
	for seq := uint64(0); missing > 0; {
		p, err := s.readCurrent(ctx, streamBacklog, subjectBacklog+shard.String(), seq+1, readMessages)
		if err != nil || len(p.messages) == 0 {
			return missing, err
		}
		for _, m := range p.messages {
			seq = m.seq
			if inUse[seq] {
				missing--
			}
		}
	}
	return 0, nil
}

// PurgeChunks deletes a shard's oldest chunks for as long as they are among the unused ones, which maps sequence
// numbers to labels. That takes one sync, where DeleteChunk takes one for each. It returns the last that it deleted, or 0.
func (s *Store) PurgeChunks(ctx context.Context, shard ShardID, unused map[uint64]uint64) (through uint64, err error) {
	subject := subjectBacklog + shard.String()
	for more := true; more; {
		p, err := s.read(ctx, streamBacklog, subject, through+1, min(len(unused), readMessages))
		if err != nil {
			return 0, err
		}
		more = p.pending > 0
		for _, m := range p.messages {
			label, listed := unused[m.seq]
			if _, err := decodeChunk(m.data, label); !listed || err != nil {
				more = false
				break
			}
			through = m.seq
		}
	}
	return through, s.purge(ctx, streamBacklog, subject, through+1)
}
