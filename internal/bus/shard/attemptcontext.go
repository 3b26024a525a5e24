package shard

import "context"

// maxSpareContexts is about how many attempts are in flight in a busy shard with quick sinks.
const maxSpareContexts = 512

// An attemptContext lets one attempt be cut short. One that is used again is cancelled only under the shard's mu.
type attemptContext struct {
	ctx    context.Context
	cancel context.CancelFunc
}

// attemptContexts keeps those that were not cancelled for the next attempts, since a new context and what waits on
// it are five allocations.
type attemptContexts struct{ spare []attemptContext }

func (cs *attemptContexts) take(parent context.Context) (c attemptContext) {
	if last := len(cs.spare) - 1; last >= 0 {
		c, cs.spare = cs.spare[last], cs.spare[:last]
	} else {
		c.ctx, c.cancel = context.WithCancel(parent)
	}
	return c
}

func (cs *attemptContexts) put(c attemptContext) {
	if c.ctx.Err() == nil && len(cs.spare) < maxSpareContexts {
		cs.spare = append(cs.spare, c)
	} else {
		c.cancel()
	}
}
