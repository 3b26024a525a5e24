package shard

import (
	"fmt"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/dispatch"
	"github.com/eventbus/eventbus/internal/bus/lane"
	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// A rivalry is some lanes whose filters are far too costly for an event, and a last one that needs more than every
// filter gets but far less than one may have. Each has been tried on the event apart.
type rivalry struct {
	shard *Shard
	tasks []scanTask
	item  store.Item
	at    resource.Position
}

func newRivalry(t *testing.T) *rivalry {
	ev, err := event.Parse(fmt.Appendf(nil, `{"id":"1","source":"/test","type":"t","data":{"text":"%syes"}}`, strings.Repeat("A", 40_000)))
	if err != nil {
		t.Fatal(err)
	}
	r := &rivalry{shard: &Shard{config: Config{Counters: &Counters{}}}, item: store.Item{Event: ev}, at: resource.At(1, 0)}
	for _, passes := range []int{40, 40, 40, 40, 40, 40, 0} {
		sql := strings.Repeat("LOWER(data.text) LIKE '%q_q%' OR ", passes) + "LENGTH(data.text) > 5"
		spec, err := subscription.Parse(fmt.Appendf(nil, `{sink: "http://127.0.0.1/", filters: [{sql: %q}]}`, sql))
		if err != nil {
			t.Fatal(err)
		}
		compiled, err := spec.Compile()
		if err != nil {
			t.Fatal(err)
		}
		task := scanTask{&laneHost{shard: r.shard}, lane.ScanStep{From: r.at, Until: r.at + 1}, catalog.NewSubscription("s", catalog.SubscriptionRecord{}), &dispatch.Plan{Filter: compiled.Filter}}
		r.scan([]scanTask{task}, &cpu.Turn{}, false)
		r.tasks = append(r.tasks, task)
	}
	return r
}

func (r *rivalry) scan(tasks []scanTask, turn *cpu.Turn, overdue bool) (*scanner, []*scannedLane) {
	c := newScanner(r.shard)
	c.turn = turn
	lanes := c.list(tasks, overdue)
	for _, l := range lanes {
		l.served, l.result.UpTo = c.steps, l.step.Until
	}
	c.try(r.at, r.item, overdue)
	return c, lanes
}

func TestCostlyFiltersDoNotMakeAnotherLaneLoseAnOverdueEvent(t *testing.T) {
	r := newRivalry(t)
	_, lanes := r.scan(r.tasks, nil, true)
	for i, l := range lanes {
		matches, missed := len(l.result.Matches), int(l.result.Missed.Count)
		if modest := i == len(lanes)-1; matches+missed != 1 || modest != (matches == 1) {
			t.Errorf("lane %d has %d matches, and missed %d events", i, matches, missed)
		}
	}
}

func TestFiltersThatAreLongAtOneEventDoNotUseUpTheRoutersTime(t *testing.T) {
	r := newRivalry(t)
	c, lanes := r.scan(r.tasks, nil, true)
	for _, l := range lanes {
		l.host.costlyUntil.Store(0)
	}
	var found verdicts
	c.index.Try(r.item.Event, &found, (*matcher).cheap)
	if len(found.Matched()) != 1 || found.Matched()[0].host != lanes[len(lanes)-1].host {
		t.Fatalf("%d filters matched, and %d are undecided", len(found.Matched()), len(found.Undecided()))
	}
}
