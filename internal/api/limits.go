package api

import (
	"net/http"
	"sync/atomic"
	"time"
)

const (
	// maxBodyMemory bounds the bodies of all requests in flight together, in bytes.
	maxBodyMemory = 96 << 20
	// maxDocumentSize bounds a body that is not events. A dry run has to hold a
	// subscription and the largest event, in Base64.
	maxDocumentSize = 2 << 20
	// maxYAMLSize is lower, because YAML's tree can take a hundred times its text.
	maxYAMLSize = 256 << 10
	// maxTails bounds the live tails, since each reads the whole log as it grows.
	maxTails = 128
	// maxEvaluations bounds the dry runs at once, which can keep a core busy each.
	maxEvaluations = 4
	// maxScans bounds the reads of the log at once, since each holds a page of events.
	maxScans = 16
	// gateWait is how long a request waits for its turn before it is refused.
	gateWait = 2 * time.Second
)

// A budget counts bytes against maxBodyMemory.
type budget struct{ used atomic.Int64 }

var errNoMemory = refusal(http.StatusTooManyRequests,
	"the requests in flight already hold the limit of %d MiB; try again shortly, or send fewer at once", maxBodyMemory>>20)

func (b *budget) take(n int) error {
	if b.used.Add(int64(n)) > maxBodyMemory {
		b.give(n)
		return errNoMemory
	}
	return nil
}

func (b *budget) give(n int) { b.used.Add(-int64(n)) }

// A gate bounds how many requests of one kind run at once.
type gate struct {
	slots chan struct{}
	wait  time.Duration
	full  error
}

func newGate(kind string, size int, wait time.Duration) gate {
	return gate{
		slots: make(chan struct{}, size),
		wait:  wait,
		full:  refusal(http.StatusTooManyRequests, "the limit of %d %s at once is reached; try again shortly", size, kind),
	}
}

// limit returns h behind the gate.
func (g gate) limit(h handler) handler {
	return func(c call) error {
		select {
		case g.slots <- struct{}{}:
		default:
			select {
			case g.slots <- struct{}{}:
			case <-time.After(g.wait):
				return g.full
			case <-c.ctx().Done():
				return c.ctx().Err()
			}
		}
		defer func() { <-g.slots }()
		return h(c)
	}
}

// RefuseConnection answers a request that came while more than limit connections were open.
func (s *Server) RefuseConnection(w http.ResponseWriter, r *http.Request, limit int) {
	s.refuse(w, r, refusal(http.StatusServiceUnavailable,
		"the bus has more than its limit of %d connections; try again shortly, and reuse connections", limit))
}
