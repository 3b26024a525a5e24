package store

import "context"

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
