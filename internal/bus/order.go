package bus

import (
	"hash/maphash"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/event"
)

// An order chains the jobs of a window that share an orderby value. Only the head of a chain may be sent. Keys are
// not stored: they are read from the events, so that a change of orderby applies to the backlog too.
type order struct {
	tails map[uint64]*job
	// unlinked counts the jobs whose key is not known yet. They are the last of the window, and none may be sent.
	unlinked int
	reading  bool
}

// A link is a job's place in its chain.
type link struct {
	key        uint64
	prev, next *job
	linked     bool
}

var keySeed = maphash.MakeSeed()

// keyOf may give two values the same key. They then share an order, which breaks no promise.
func keyOf(p *plan, ev event.Event) uint64 { return maphash.String(keySeed, p.OrderKey(ev)) }

func (o *order) link(j *job, key uint64) {
	if o.tails == nil {
		o.tails = map[uint64]*job{}
	}
	j.link = link{key: key, prev: o.tails[key], linked: true}
	if j.prev != nil {
		j.prev.next = j
	}
	o.tails[key] = j
	o.unlinked--
}

func (o *order) unlink(j *job) {
	if !j.linked {
		o.unlinked--
		return
	}
	if j.prev != nil {
		j.prev.next = j.next
	}
	switch {
	case j.next != nil:
		j.next.prev = j.prev
	case j.prev != nil:
		o.tails[j.key] = j.prev
	default:
		delete(o.tails, j.key)
	}
}

// reorder starts afresh, for a new orderby.
func (l *lane) reorder() {
	for _, j := range l.open {
		j.link = link{}
	}
	if l.order = nil; l.plan.Ordered() {
		l.order = &order{unlinked: len(l.open)}
		return
	}
	waiting, now := false, nowMillis()
	for _, j := range l.open {
		if !j.busy() && j.Due > now { // it blocks nothing any more, and must not fill the window
			l.postpone(j, j.Due, now)
			waiting = true
		}
	}
	if waiting {
		l.compact()
	}
}

// readKeys fetches the keys of the unlinked jobs in the background.
func (l *lane) readKeys() {
	o, p := l.order, l.plan
	if o == nil || o.unlinked == 0 || o.reading {
		return
	}
	jobs := append([]*job(nil), l.open[len(l.open)-o.unlinked:]...)
	if p.orderBy == "*" {
		for _, j := range jobs {
			o.link(j, keyOf(p, event.Event{}))
		}
		return
	}
	positions := make([]resource.Position, len(jobs))
	for i, j := range jobs {
		positions[i] = j.Pos
	}
	o.reading = true
	l.shard.helpers.Go(func() {
		keys := l.fetchKeys(p, positions)
		l.shard.mu.Lock()
		defer l.pumpAndUnlock()
		if o.reading = false; l.order != o || l.removed {
			return
		}
		for i, key := range keys {
			if !jobs[i].settled {
				o.link(jobs[i], key)
			}
		}
		if len(keys) < len(jobs) {
			l.stall()
		}
	})
}

// fetchKeys stops short when the store fails.
func (l *lane) fetchKeys(p *plan, positions []resource.Position) (keys []uint64) {
	for _, position := range positions {
		switch item, err := l.shard.log.item(l.shard.ctx, position); {
		case err == nil:
			keys = append(keys, keyOf(p, item.Event))
		case unrecoverable(err):
			keys = append(keys, 0) // its attempt will count the loss
		default:
			return keys
		}
	}
	return keys
}
