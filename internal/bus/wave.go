package bus

import (
	"context"
	"runtime"
	"time"
)

// When the processor is what limits delivery, a router that ran ahead would open thousands of connections and push
// their events out of the cache, and deliver nothing sooner. So it lets the requests that it has just started be
// answered first, and leaves the next events in the log. Only a lane's first request counts, only if its sink has
// been near, and only for waveLength: a sink that hangs cannot hold the router for longer.
const (
	waveLength  = 50 * time.Millisecond
	wavePerCore = 64
)

// A wave is the requests that the router has started lately. The shard's lock guards it.
type wave struct {
	began    int64
	inflight int
	limit    int
	ebbed    flag
}

func newWave(now int64, ebbed flag) *wave {
	return &wave{began: now, limit: wavePerCore * runtime.GOMAXPROCS(0), ebbed: ebbed}
}

// join counts the request that a lane has begun for the router, if there is one.
func (w *wave) join(l *lane) {
	if l.inflight == 0 || l.health.took >= waveLength.Milliseconds() {
		return
	}
	for _, j := range l.open {
		if j.attempt != nil {
			j.attempt.wave = w
			w.inflight++
			return
		}
	}
}

func (w *wave) leave() {
	if w.inflight--; w.inflight == w.limit-1 {
		w.ebbed.raise()
	}
}

func (s *shard) awaitWave(ctx context.Context) {
	for {
		s.mu.Lock()
		now := nowMillis()
		left := waveLength - time.Duration(now-s.wave.began)*time.Millisecond
		if left <= 0 || left > waveLength {
			s.wave = newWave(now, s.wave.ebbed)
		}
		w := *s.wave
		s.mu.Unlock()
		if w.inflight < w.limit || !w.ebbed.wait(ctx, left) {
			return
		}
	}
}
