package pull

import (
	"sync"

	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/internal/store"
)

// A waitingRoom bounds the requests for events. One subscription may have most of it, since a large group of workers is
// nothing unusual, but it always leaves room for others. It is safe for concurrent use.
type waitingRoom struct {
	limit int

	mu             sync.Mutex
	count          int
	bySubscription map[store.ID]int
}

func newWaitingRoom(limit int) *waitingRoom {
	return &waitingRoom{limit: limit, bySubscription: map[store.ID]int{}}
}

func (r *waitingRoom) enter(subscription store.ID) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	its := r.bySubscription[subscription]
	if !fair.MayStore(int64(its), 1, int64(r.limit-r.count)) {
		return refusal.New(refusal.ErrOverloaded,
			"too many workers wait: %d for this subscription, and %d of the replica's limit of %d; use fewer workers with a higher max", its, r.count, r.limit)
	}
	r.count++
	r.bySubscription[subscription]++
	return nil
}

func (r *waitingRoom) leave(subscription store.ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count--
	r.bySubscription[subscription]--
	if r.bySubscription[subscription] == 0 {
		delete(r.bySubscription, subscription)
	}
}

func (r *waitingRoom) usage() (count, limit int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.count, r.limit
}
