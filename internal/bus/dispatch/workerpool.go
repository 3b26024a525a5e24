package dispatch

import "sync"

const (
	// maxIdleWorkers is about how many attempts are in flight on a busy bus with quick sinks.
	maxIdleWorkers = 512
	// A worker ends after so many pieces of work, so that the pool shrinks again after a burst.
	workerLifetime = 256
)

// Work is something for a worker to do.
type Work interface{ Do() }

// A workerPool runs work on goroutines that are used again. A new one has to grow its stack to the depth of an HTTP
// exchange, which is 7% of what a delivery costs.
type workerPool struct {
	// mu guards idle and stopped. The last idle worker is the one that ran last, whose stack is the warmest.
	mu      sync.Mutex
	idle    []chan Work
	stopped bool

	running sync.WaitGroup
}

func (p *workerPool) start(work Work) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		p.idle[last] <- work
		p.idle = p.idle[:last]
		return
	}
	inbox := make(chan Work, 1)
	inbox <- work
	p.running.Go(func() { p.serve(inbox) })
}

func (p *workerPool) serve(inbox chan Work) {
	done := 0
	for work := range inbox {
		work.Do()
		done++
		if done == workerLifetime {
			return
		}
		kept := p.keepIdle(inbox)
		if !kept {
			return
		}
	}
}

func (p *workerPool) keepIdle(inbox chan Work) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped || len(p.idle) == maxIdleWorkers {
		return false
	}
	p.idle = append(p.idle, inbox)
	return true
}

func (p *workerPool) stop() {
	p.mu.Lock()
	for _, inbox := range p.idle {
		close(inbox)
	}
	p.idle, p.stopped = nil, true
	p.mu.Unlock()
	p.running.Wait()
}
