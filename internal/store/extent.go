package store

import (
	"context"
	"errors"
	"time"
)

// Extent is what a stream holds. When it is empty, First is Last + 1.
type Extent struct {
	First, Last uint64
	FirstStored time.Time
	Messages    uint64
	Bytes       int64
	Created     time.Time // It changes when a lost stream is made again.
}

// extent asks the leader what a stream holds.
func (s *Store) extent(ctx context.Context, name string) (e Extent, err error) {
	err = s.retry(ctx, func(ctx context.Context) error {
		stream, err := s.js.Stream(ctx, name)
		if err != nil {
			return err
		}
		info := stream.CachedInfo()
		if s.layout.Replicas > 1 && (info.Cluster == nil || info.Cluster.Leader == "") {
			// A follower has answered, with whatever it happens to have.
			return errors.New("the stream has no leader")
		}
		state := info.State
		e = Extent{max(state.FirstSeq, 1), state.LastSeq, state.FirstTime, state.Msgs, int64(state.Bytes), info.Created}
		if oldest, restored := restoredAge(info); restored {
			e.FirstStored = oldest
		}
		return nil
	})
	return e, err
}

// Usage is the size of one of the stores that all buses share.
type Usage struct {
	Name           string
	Messages       uint64
	Bytes, Allowed int64
}

// Usage measures the backlog and the dead letters, in that order.
func (s *Store) Usage(ctx context.Context) (backlog, deadLetters Usage, err error) {
	chunks, err := s.extent(ctx, streamBacklog)
	if err != nil {
		return backlog, deadLetters, err
	}
	dead, err := s.extent(ctx, streamDead)
	return Usage{"backlog", chunks.Messages, chunks.Bytes, s.layout.Backlog},
		Usage{"deadletters", dead.Messages, dead.Bytes, s.layout.DeadLetters}, err
}
