package cli

import (
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/resource"
)

func TestReplayFailsForItsOwnDeadLettersOnly(t *testing.T) {
	sh, bus := online(t)
	sink := apptest.NewSink(t)
	bus.Publish(orders(3))
	bus.Subscribe("name: a\nsink: " + sink.URL + "\ntransformer: {jq: 'if .id == \"poison\" then error(\"no\") else . end'}")
	sink.Answer(422, "no such customer")
	sh.start("replay", "a", "--from", "earliest").exits(1).says("3 events to a ended with 3 dead letters", "deadletters list a").omits("✓")
	sh.start("replay", "a", "--from", "earliest", "-o", "json").exits(1).says(`"deadlettered": 6`, "3 dead letters")

	// A live event ends as a dead letter while the replay runs.
	last := apptest.Decode[[]resource.StoredEvent](bus.Do("GET", "/buses/default/events", ""))[2].Position.String()
	besidePoison := func(status int) *job {
		sink.Answer(status, "")
		sh.ok("subscriptions", "pause", "a")
		dead := bus.Status("a").DeadLettered
		replay := sh.start("replay", "a", "--from", "earliest", "--to", last)
		replay.await("so the replay waits")
		bus.Publish(`{"id": "poison", "source": "/shop", "type": "t"}`)
		apptest.Eventually(t, "the live event to be routed", func() bool { return bus.Status("a").Backlog == 4 })
		sh.ok("subscriptions", "resume", "a")
		apptest.Eventually(t, "its dead letter", func() bool { return bus.Status("a").DeadLettered > dead })
		return replay
	}
	besidePoison(204).exits(0).says("replayed 3 events to a")
	besidePoison(422).exits(1).says("ended with 3 dead letters")
}

func TestReplayFailsForEventsThatItLost(t *testing.T) {
	replay := &resource.ReplayProgress{From: 10, To: 20, Matched: 5}
	old := &resource.Loss{Count: 1, From: 12, To: 12}
	for _, c := range []struct {
		before, after *resource.Loss
		fails         bool
	}{
		{nil, old, true},
		{old, old, false},
		{old, &resource.Loss{Count: 2, From: 12, To: 15}, true},
		{nil, &resource.Loss{Count: 1, From: 21, To: 21}, false},
	} {
		if err := checkReplay(t.Context(), nil, resource.Status{Lost: c.before}, resource.Status{Lost: c.after, Replay: replay}); (err != nil) != c.fails {
			t.Errorf("from %v to %v: got %v", c.before, c.after, err)
		}
	}
}
