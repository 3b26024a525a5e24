package bus

import (
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/resource"
)

func TestFilterErrorsShowInTheStatus(t *testing.T) {
	r := newRig(t)
	const above100 = `filters: [{sql: "data.total > 100"}]`
	r.subscribe("sql", above100)
	r.subscribe("pattern", `filters: [{pattern: {data: {total: [{numeric: [">", 100]}]}}}]`)
	r.subscribe("other", "types: [other]", above100)
	r.subscribe("costly", `filters: [{sql: "LENGTH(type) = 0 OR `+strings.Repeat("LOWER(data.text) LIKE '%q_q%' OR ", 40)+`data.total > 100"}]`)
	publish := func(total string) resource.Position {
		return r.publish(r.event("t", `"data":{"text":"`+strings.Repeat("A", 40_000)+`"`+total+`}`))[0].Position
	}
	errorsOf := func(name string) resource.FilterErrors {
		if errors := r.settled(name).FilterErrors; errors != nil {
			return *errors
		}
		return resource.FilterErrors{}
	}
	publish(`,"total":150`)
	publish(`,"total":"1,100.00"`)
	last := publish(`,"total":"1,250.00"`)
	publish(`,"total":null`)
	publish(``)
	r.subscribe("backfill", above100, "start: earliest")
	want := resource.FilterErrors{Count: 2, Last: resource.FilterError{Position: last, Detail: `data.total: "1,250.00" cannot be read as a Number`}}
	for _, name := range []string{"sql", "backfill", "costly"} {
		equal(t, name, errorsOf(name), want)
	}
	equal(t, "pattern", errorsOf("pattern").Last.Detail, `data.total: "1,250.00" is not a Number`)
	equal(t, "one that never reads the value", errorsOf("other").Count, 0)
	equal(t, "the metric", r.registry.bus(resource.DefaultBus).counters.FilterErrors.Load(), 8)

	r.restart()
	must(r.Replay(r.ctx, "sql", resource.ReplayRange{From: "earliest"}))(t)
	r.awaitStatus("sql", "the replay", func(s resource.Status) bool { return s.Replay != nil && s.Replay.State == resource.ReplayDone })
	r.update("sql", above100, "delivery: {concurrency: 2}")
	equal(t, "after a restart, a replay and an edit that keeps the filter", errorsOf("sql"), want)

	r.update("sql", `filters: [{sql: "data.total > 200"}]`)
	r.resume("backfill")
	equal(t, "after a change of the filter", errorsOf("sql").Count, 0)
	equal(t, "after a resume", errorsOf("backfill").Count, 0)
	publish(`,"total":{}`)
	equal(t, "of the new filter", errorsOf("sql").Count, 1)
}
