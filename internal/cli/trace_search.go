package cli

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
)

const (
	// maxSameID is how many events with the same id are traced. A producer may reuse one without end.
	maxSameID = 5
	// sameIDTimeout is how long the rest of the logs is searched for such events, once one is found.
	sameIDTimeout = 5 * time.Second
)

// A place is where an event was found.
type place struct {
	bus      string
	position resource.Position
	accepted time.Time
}

// A busSearch is the search of one log, newest first.
type busSearch struct {
	bus            string
	next           func() (client.EventPage, error, bool)
	percent, found int
}

// findInBuses is find in the buses that the command line means, which it also returns. The system bus is searched only for
// an id that no other has, so that the audit trail slows no usual trace.
func (t *tracer) findInBuses(ctx context.Context, q client.EventQuery) (found []place, buses []string, err error) {
	if !t.anyBus || q.ID == "" {
		found, err = t.find(ctx, []string{t.bus}, q)
		return found, []string{t.bus}, err
	}
	all, err := busNames(ctx, t.client, nil, "")
	if err != nil {
		return nil, nil, err
	}
	if buses = withoutSystemBus(all); len(buses) == 0 {
		buses = []string{t.bus}
	}
	found, err = t.find(ctx, buses, q)
	if err == nil && len(found) == 0 && len(all) > len(buses) {
		found, err = t.find(ctx, []string{resource.SystemBus}, q)
	}
	return found, buses, err
}

// find returns the newest event that q selects and, if q has an id, some older ones, newest first. The buses take turns,
// so that a long log does not hide what a short one has.
func (t *tracer) find(ctx context.Context, buses []string, q client.EventQuery) (found []place, _ error) {
	searching, giveUp := context.WithCancel(ctx)
	defer giveUp()
	q.Newest, q.PageSize = true, 1
	if q.ID != "" {
		q.PageSize = maxSameID + 1
	}
	var open []*busSearch
	for _, bus := range buses {
		next, stop := iter.Pull2(t.client.Search(searching, bus, q))
		defer stop()
		open = append(open, &busSearch{bus: bus, next: next})
	}
	progress, percents := searchProgress{bar: t.newProgress()}, 0
	defer progress.bar.clear()
	for len(open) > 0 {
		s := open[0]
		page, err, more := s.next()
		if err != nil && searching.Err() != nil && ctx.Err() == nil {
			progress.bar.clear()
			t.note("the logs are long, so not all of them were searched for more events with this id")
			break
		} else if err != nil {
			return nil, err
		}
		if found == nil && len(page.Events) > 0 {
			defer time.AfterFunc(sameIDTimeout, giveUp).Stop()
		}
		for _, stored := range page.Events {
			found = append(found, place{s.bus, stored.Position, stored.Accepted})
		}
		open, s.found = open[1:], s.found+len(page.Events)
		if more && s.found < q.PageSize {
			open = append(open, s)
		} else {
			page.Percent = 100
		}
		percents, s.percent = percents+page.Percent-s.percent, page.Percent
		progress.show(page, percents/len(buses))
	}
	slices.SortStableFunc(found, func(a, b place) int { return b.accepted.Compare(a.accepted) })
	return found, nil
}

func (t *tracer) neverArrived(buses []string, q client.EventQuery) error {
	var wanted []string
	for _, a := range [][2]string{{"id", q.ID}, {"source", q.Source}, {"type", q.Type}, {"tenant", t.tenant}} {
		if a[1] != "" {
			wanted = append(wanted, fmt.Sprintf("%s %q", a[0], a[1]))
		}
	}
	switch what := strings.Join(wanted, " and "); {
	case wanted == nil && t.caller.Tenant() != "":
		return fmt.Errorf("bus %s has no events of the tenant %s", buses[0], t.caller.Tenant())
	case wanted == nil && (buses[0] == resource.SystemBus || t.caller.May(access.Publish) != nil):
		return fmt.Errorf("bus %s has no events", buses[0])
	case wanted == nil:
		return withHint(fmt.Errorf("bus %s has no events", buses[0]), "send one with `eventbus send --type hello`")
	case len(buses) > 1:
		return withHint(fmt.Errorf("none of the %d buses has an event with %s", len(buses), what),
			"it was never accepted, or it is past the retention; `eventbus tail` shows what did come")
	default:
		return withHint(fmt.Errorf("bus %s has no event with %s", buses[0], what),
			"the bus never accepted it, or it is past the retention, or it went to another bus; `eventbus tail` shows what did come")
	}
}
