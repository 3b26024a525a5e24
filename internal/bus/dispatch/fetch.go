package dispatch

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/resource"
)

const (
	// maxFetchBytes leaves room in an answer for the receipts, and for a list of failed ones.
	maxFetchBytes = resource.MaxAnswerBytes - 768<<10
	// fetchPatience is how long a worker waits for more events, once there is one, while the store or a transformer is slow.
	fetchPatience = time.Second
	// memoryPatience is how long it waits for memory for the first.
	memoryPatience = 2 * time.Second
	// maxPooledFetch keeps a few large answers from pinning their memory.
	maxPooledFetch = 1 << 20
)

// ErrNoMemory refuses a worker whose subscription has its share of memory in answers already.
var ErrNoMemory = refusal.New(refusal.ErrOverloaded, "answers that workers have yet to read hold this subscription's share of memory; try again shortly")

var fetchBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Fetched is the events of an answer to a worker, in JSON. They count against the budget of memory until Release.
type Fetched struct {
	buffer *[]byte
	ends   []int
	memory reservation
}

// Len counts the events.
func (f *Fetched) Len() int { return len(f.ends) }

// Event returns the one with the given index. It is valid until Release.
func (f *Fetched) Event(i int) []byte {
	start := 0
	if i > 0 {
		start = f.ends[i-1]
	}
	return (*f.buffer)[start:f.ends[i]]
}

// Release is called once. The caller must hold no shard's lock.
func (f *Fetched) Release() {
	f.memory.release()
	if cap(*f.buffer) <= maxPooledFetch {
		*f.buffer = (*f.buffer)[:0]
		fetchBuffers.Put(f.buffer)
	}
}

// Fetch is Run for a pull subscription: it returns the events of the parts that are Sent, and sends nothing. The caller
// releases them, even after an error.
func (d *Dispatcher) Fetch(ctx context.Context, task Task) (*Fetched, error) {
	f := &Fetched{
		buffer: fetchBuffers.Get().(*[]byte), ends: make([]int, 0, len(task.Parts)),
		memory: reservation{pool: d.Memory, owner: task.Plan.Owner, use: pulling},
	}
	for !d.fetch(ctx, task, f) {
		waiting, cancel := context.WithTimeout(ctx, memoryPatience)
		err := f.memory.await(waiting)
		cancel()
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			return f, ErrNoMemory
		}
		if err != nil {
			break
		}
	}
	return f, nil
}

// fetch reports false if memory does not cover even one event. Where it stops early the rest stay untried.
func (d *Dispatcher) fetch(ctx context.Context, task Task, f *Fetched) bool {
	began := time.Now()
	for i := range task.Parts {
		part, size := &task.Parts[i], len(*f.buffer)
		if part.Result != lane.Untried {
			continue
		}
		_, out, covered := d.load(ctx, task, part, &f.memory, size)
		if covered && part.Result == lane.Sent {
			*f.buffer = out.AppendJSON(*f.buffer)
			covered = (f.Len() == 0 || len(*f.buffer) <= maxFetchBytes) && f.memory.cover(len(*f.buffer))
		}
		switch {
		case !covered && f.Len() == 0:
			*f.buffer, part.Result = nil, lane.Untried
			return false
		case !covered:
			*f.buffer, part.Result = (*f.buffer)[:size], lane.Untried
			return true
		case part.Result == lane.Untried || part.Result == lane.Unreadable:
			return true
		case part.Result == lane.Sent:
			f.ends = append(f.ends, len(*f.buffer))
		}
		if time.Since(began) > fetchPatience {
			break
		}
	}
	return true
}

// HoldAnswer takes memory for an answer that another replica has fetched, if that can be had at once.
func (d *Dispatcher) HoldAnswer(owner fair.Owner, bytes int) (fair.Grant, bool) {
	memory := reservation{pool: d.Memory, owner: owner, use: pulling}
	covered := memory.cover(bytes)
	return memory.grant, covered
}
