package intake

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/fair"
)

// Whether a signature is wrong shows only once the work is done, so a flood cannot be turned away at the door without
// turning the genuine sender away too. But it can be answered more slowly, which slows a flood that waits for its answers.
const (
	// A source refuses 200 requests, or 40 MB, a second without delay, and paceBurst's worth of them at once.
	paceRequest = 5 * time.Millisecond
	paceByte    = 25 * time.Nanosecond
	paceBurst   = 250 * time.Millisecond
	// maxPause keeps every refusal quick.
	maxPause = 500 * time.Millisecond
)

// A pacer is a leaky bucket.
type pacer struct {
	mu sync.Mutex
	// drained is when the refusals so far are paid for.
	drained time.Time
}

// pause counts a refusal, and returns how long its answer should wait.
func (p *pacer) pause(bytes int, now time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	debt := min(max(p.drained.Sub(now), 0)+paceRequest+time.Duration(bytes)*paceByte, paceBurst+maxPause)
	p.drained = now.Add(debt)
	return max(debt-paceBurst, 0)
}

// Pace holds back the refusal of an unverified request, of which so many bytes were read, while they come too fast. s is
// nil if the request names no source.
func (i *Intake) Pace(ctx context.Context, s *Source, bytes int) {
	pacer, owner := &i.unknownSources, fair.Owner{}
	if s != nil {
		pacer, owner = s.pacer, s.owner()
	}
	pause := pacer.pause(bytes, time.Now())
	if pause == 0 {
		return
	}
	// A pause holds a connection, so beyond their share refusals go out at once.
	if grant, ok := i.paused.TryTake(fair.Request{Owner: owner, Amount: 1}); ok {
		defer grant.Release()
		// Equal pauses would have a flood's clients all come back at the same moment, and others wait behind that burst.
		background.Sleep(ctx, pause-rand.N(pause/4+1))
	}
}
