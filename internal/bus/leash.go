package bus

import "context"

// A leash lets an attempt be cut short. One that was not pulled serves the next attempt, since a new context and
// what waits on it are five allocations. The shard's lock guards the spare ones, and every pull.
type leash struct {
	ctx    context.Context
	cancel context.CancelFunc
}

func (s *shard) takeLeash() (l leash) {
	if last := len(s.leashes) - 1; last >= 0 {
		l, s.leashes = s.leashes[last], s.leashes[:last]
	} else {
		l.ctx, l.cancel = context.WithCancel(s.sending)
	}
	return l
}

func (s *shard) returnLeash(l leash) {
	if l.ctx.Err() == nil && len(s.leashes) < maxIdleCouriers {
		s.leashes = append(s.leashes, l)
	} else {
		l.cancel()
	}
}
