package filters

import (
	"fmt"
	"testing"

	sdksql "github.com/cloudevents/sdk-go/sql/v2/parser"
	cloudevents "github.com/cloudevents/sdk-go/v2"

	"github.com/eventbus/eventbus/pkg/cesql"
	"github.com/eventbus/eventbus/pkg/event"
)

const expression = `type LIKE 'com.github.%' AND source = 'https://api.github.com/repos/Codertocat/Hello-World'`

// BenchmarkSQLEvaluate gives each engine events that are already in its own form.
func BenchmarkSQLEvaluate(b *testing.B) {
	ours, err := cesql.Parse(expression)
	if err != nil {
		b.Fatal(err)
	}
	theirs, err := sdksql.Parse(expression)
	if err != nil {
		b.Fatal(err)
	}
	for name, load := range map[string]func(testing.TB) workload{"small": starEvents, "github": shape{events: "github", kind: "exact", paths: 1, rules: 0}.workload} {
		b.Run(name, func(b *testing.B) {
			w := load(b)
			events, sdkEvents := make([]event.Event, len(w.records)), make([]cloudevents.Event, len(w.records))
			for i, record := range w.records {
				events[i], _ = event.FromRecord(record)
				if sdkEvents[i], err = events[i].ToSDK(); err != nil {
					b.Fatal(err)
				}
				if got, err := theirs.Evaluate(sdkEvents[i]); err != nil || got != ours.Match(events[i]) {
					b.Fatalf("event %d: the SDK gives %v, %v", i, got, err)
				}
			}
			race(b, w.turn(),
				contender{"eventbus", func(i int) { ours.Match(events[i%len(events)]) }},
				contender{"sdk", func(i int) { _, _ = theirs.Evaluate(sdkEvents[i%len(events)]) }})
		})
	}
}

// starEvents all pass the first test of the expression, and half pass the second.
func starEvents(tb testing.TB) (w workload) {
	for i := range 1024 {
		repository := "Codertocat/Hello-World"
		if name(i)[0]%2 == 0 {
			repository = "Codertocat/" + name(i)
		}
		w.add(tb, fmt.Appendf(nil, `{"specversion":"1.0","id":"%d","source":"https://api.github.com/repos/%s","type":"com.github.star.created",`+
			`"datacontenttype":"application/json","data":{"action":"created","sender":{"login":%q,"type":"User","id":%[1]d}}}`, i, repository, name(i)))
	}
	return w
}

func BenchmarkSQLParse(b *testing.B) {
	race(b, 200,
		contender{"eventbus", func(int) { _, _ = cesql.Parse(expression) }},
		contender{"sdk", func(int) { _, _ = sdksql.Parse(expression) }})
}
