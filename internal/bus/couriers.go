package bus

import "sync"

const (
	// maxIdleCouriers is about how many attempts are in flight on a busy bus with quick sinks.
	maxIdleCouriers = 512
	// A courier retires after so many trips, which wears down the crowd that a burst has left.
	courierTrips = 256
)

// couriers run attempts on goroutines that are used again. A new one has to grow its stack to the depth of an HTTP
// exchange, which is 7% of what a delivery costs.
type couriers struct {
	mu      sync.Mutex
	idle    []chan *attempt // the last is the warmest
	stopped bool
	running sync.WaitGroup
}

func (c *couriers) dispatch(a *attempt) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := len(c.idle) - 1; last >= 0 {
		c.idle[last] <- a
		c.idle = c.idle[:last]
		return
	}
	inbox := make(chan *attempt, 1)
	inbox <- a
	c.running.Go(func() {
		trips := 0
		for a := range inbox {
			a.carry()
			if trips++; trips == courierTrips || !c.rest(inbox) {
				return
			}
		}
	})
}

func (c *couriers) rest(inbox chan *attempt) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped || len(c.idle) == maxIdleCouriers {
		return false
	}
	c.idle = append(c.idle, inbox)
	return true
}

// stop comes after every shard has stopped.
func (c *couriers) stop() {
	c.mu.Lock()
	for _, inbox := range c.idle {
		close(inbox)
	}
	c.idle, c.stopped = nil, true
	c.mu.Unlock()
	c.running.Wait()
}
