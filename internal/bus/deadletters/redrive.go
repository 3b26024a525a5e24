package deadletters

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	// redrivePause is how often a redrive that waits for its sink looks again.
	redrivePause = 25 * time.Millisecond
	// packOverhead is about what a message of the log takes besides its events.
	packOverhead = 128
)

// A Destination is where redriven events go.
type Destination struct {
	Log      *eventlog.Log
	MaxBytes func() int64
	Progress func(context.Context) (Progress, error)
}

// Redrive delivers the letters of a choice again. Each is appended to the log for this subscription alone, since the
// log may no longer have the original, and is deleted after that. It goes only as fast as the subscription can deliver
// them before the log turns over, and leaves the rest if that makes no progress. The result also holds after an error.
func (k *Keeper) Redrive(ctx context.Context, c Client, choice Choice, to Destination) (resource.Redrive, error) {
	letters, err := c.choose(ctx, choice)
	if err != nil {
		return resource.Redrive{}, err
	}
	r := &redrive{Client: c, places: k.redriving, to: to, letters: letters, others: map[store.ID]time.Time{}}
	for goOn := true; goOn && letters.left() > 0; {
		goOn, err = r.step(ctx)
	}
	return resource.Redrive{Redriven: r.done, Remaining: letters.left()}, err
}

type redrive struct {
	Client
	places  chan struct{}
	to      Destination
	letters *selection
	pace    pace
	done    int
	// unrouted has the appends that the subscription's counts may not cover yet.
	unrouted []appended

	// The log has been looked at up to the message next. Others have appended foreign bytes by then, and others says when
	// a copy for each other subscription was last seen.
	next    uint64
	foreign int64
	others  map[store.ID]time.Time
}

type appended struct {
	last  resource.Position
	count int
}

// step appends what the pace allows, or waits a moment.
func (r *redrive) step(ctx context.Context) (goOn bool, err error) {
	s, err := r.sample(ctx)
	if err != nil {
		return false, err
	}
	r.pace.observe(s)
	limit, bytes := r.pace.allowance(r.letters.left(), r.letters.size)
	if limit <= 0 || bytes <= 0 {
		return !r.pace.stuck() && background.Sleep(ctx, redrivePause), ctx.Err()
	}
	refs, err := r.letters.next(ctx, limit, bytes)
	if err != nil || len(refs) == 0 {
		return false, err
	}
	if err := r.append(ctx, refs); err != nil {
		r.letters.chosen = slices.Concat(refs, r.letters.chosen)
		return false, err
	}
	// Once they are in the log, their dead letters have to go whatever becomes of the request.
	if err := r.remove(context.WithoutCancel(ctx), refs); err != nil {
		return false, err
	}
	// Each step costs several syncs, which a trickle of small ones is not worth.
	if heldBack := bytes < batchBytes || len(refs) == limit && limit < batchLetters; heldBack && r.letters.left() > 0 {
		background.Sleep(ctx, redrivePause)
	}
	return true, nil
}

func (r *redrive) append(ctx context.Context, refs []Ref) error {
	if err := take(ctx, r.places); err != nil {
		return err
	}
	defer func() { <-r.places }()
	letters, err := r.fetch(ctx, refs, !r.letters.scattered)
	if err != nil || len(letters) == 0 {
		return err
	}
	items, bytes := make([]store.Item, len(letters)), 0
	for i, letter := range letters {
		items[i] = eventlog.CopyFor(letter.Item, r.Subscription, letter.Position)
		bytes += items[i].Size()
	}
	placed, err := r.to.Log.Append(context.WithoutCancel(ctx), items, false)
	if err != nil {
		return err
	}
	r.done, r.unrouted = r.done+len(items), append(r.unrouted, appended{placed[len(placed)-1].Position, len(items)})
	r.pace.appended(bytes)
	return nil
}

func (r *redrive) sample(ctx context.Context) (s sample, err error) {
	s.Progress, err = r.to.Progress(ctx)
	if err != nil {
		return s, err
	}
	r.unrouted = slices.DeleteFunc(r.unrouted, func(a appended) bool { return a.last < s.Routed })
	for _, a := range r.unrouted {
		s.Open, s.Queued = s.Open+a.count, s.Queued+a.count
	}
	extent, err := r.to.Log.Extent(ctx)
	if err != nil {
		return s, err
	}
	s.at, s.bytes, s.limit = time.Now(), extent.Bytes, eventlog.TrimAbove(r.to.MaxBytes())
	s.age = s.at.Sub(extent.FirstStored)
	err = r.watchLog(ctx, extent, s.at)
	s.foreign, s.redrives = r.foreign, len(r.others)+1
	return s, err
}

// watchLog finds out what others have appended since the last look, on any replica. It reads once, and takes the rest
// to be alike.
func (r *redrive) watchLog(ctx context.Context, extent store.Extent, now time.Time) error {
	maps.DeleteFunc(r.others, func(_ store.ID, seen time.Time) bool { return now.Sub(seen) > minTurnover })
	from := r.next
	r.next = extent.Last + 1
	if from == 0 || from >= r.next {
		return nil
	}
	if err := take(ctx, r.places); err != nil {
		return err
	}
	defer func() { <-r.places }()
	packs, _, err := r.to.Log.Read(ctx, from, int(min(r.next-from, eventlog.MaxRead)))
	var foreign int64
	for _, p := range packs {
		for _, item := range p.Items {
			if item.Private() && item.Via.For == r.Subscription {
				continue
			}
			foreign += int64(item.Size() + packOverhead/len(p.Items))
			if item.Private() {
				r.others[item.Via.For] = now
			}
		}
	}
	r.foreign += foreign * int64(r.next-from) / int64(max(len(packs), 1))
	return err
}
