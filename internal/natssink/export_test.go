package natssink

import "time"

const BufferBudget = bufferBudget

func (p *Pool) SetIdleTimeout(d time.Duration) { p.idleTimeout = d }

// FillBuffers makes it as if other connections had carried so many bytes of large messages.
func (p *Pool) FillBuffers(size int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.buffered += size
}

// ForgetClusterByAge makes it as if the last attempt had been long ago.
func (p *Publisher) ForgetClusterByAge() { p.cluster.Seen = p.cluster.Seen.Add(-10 * time.Minute) }
