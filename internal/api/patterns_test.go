package api_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
)

// Every event goes past every pattern, so that the router has an index to get wrong.
func TestPatternsThatWereValidatedAgainstAWSHoldInADryRunAndInTheRouter(t *testing.T) {
	t.Parallel()
	folder := os.Getenv("EVENTBUS_TEST_DATA")
	if folder == "" {
		t.Skip("EVENTBUS_TEST_DATA does not name a folder with eventbridge-patterns.json")
	}
	cases := decode[[]struct {
		Name                   string
		Event, Pattern, Result json.RawMessage
	}](t, readFile(t, folder, "eventbridge-patterns.json"))
	b, sink := start(t)
	var events []string
	wanted := map[int]bool{}
	for i, c := range cases {
		filters := fmt.Sprintf(`"filters": [{"pattern": {"data": %s}}]`, c.Pattern)
		event := fmt.Sprintf(`{"id": "case-%d", "source": "/aws", "type": "t", "data": %s}`, i, c.Event)
		subscription := fmt.Sprintf(`{"name": "case-%d", %s, "sink": "%s/%d"}`, i, filters, sink.URL, i)
		result := string(c.Result)
		if c.Name == "content_wildcard_complex_EXC" {
			result = "true" // AWS finds it too complex.
		}
		dryRun := b.Do("POST", "/evaluate", `{`+filters+`, "event": `+event+`}`)
		if result == `"invalid"` {
			dryRun.Want(400, `"pointer":"/filters/0/pattern/data`)
			b.Do("POST", "/subscriptions", subscription).Want(400, `"pointer":"/filters/0/pattern/data`)
			continue
		}
		dryRun.Want(200, `"matched":`+result)
		b.Subscribe(subscription)
		events, wanted[i] = append(events, event), result == "true"
	}
	if len(wanted) < len(cases)/2 {
		t.Fatalf("only %d of %d cases are valid", len(wanted), len(cases))
	}

	receipts := b.Publish(events...)
	for i, want := range wanted {
		b.Settle(fmt.Sprintf("case-%d", i), receipts[len(receipts)-1].Position)
		got := 0
		for _, d := range sink.Got(fmt.Sprintf("/%d", i)) {
			got += strings.Count(d.Body, fmt.Sprintf(`"case-%d"`, i))
		}
		if got > 1 || (got == 1) != want {
			t.Errorf("%s got its event %d times, and should match: %v", cases[i].Name, got, want)
		}
	}
}

func TestAChangeOfShapeShowsInTheStatusOfEveryDialect(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	filters := map[string]string{
		"sql": `"data.total > 100"`, "cesql": `"data.total > 100"`, "sql92": `"data.total > 100"`, "cel": `"data.total > 100"`,
		"pattern": `{"data": {"total": [{"numeric": [">", 100]}]}}`,
	}
	for dialect, filter := range filters {
		b.Subscribe(fmt.Sprintf(`{"name": %q, "filter": {%q: %s}, "sink": %q}`, dialect, dialect, filter, sink.URL))
	}
	with := func(data string) string {
		return `{"id": "1", "source": "/shop", "type": "paid", "data": ` + data + `}`
	}
	receipts := b.Publish(with(`{"total": 250}`), with(`{"total": "1,250.00"}`), with(`{}`))
	for dialect := range filters {
		status := b.Settle(dialect, receipts[2].Position)
		errors := status.FilterErrors
		if !status.Indexed || status.Delivered != 1 || errors == nil || errors.Count != 1 || errors.Last.Position != receipts[1].Position || !strings.Contains(errors.Last.Detail, "1,250.00") {
			t.Errorf("%s has the status %+v, with the errors %+v", dialect, status, errors)
		}
	}
	apptest.Eventually(t, "the metric", func() bool {
		return strings.Contains(b.Do("GET", "/metrics", "").Body, `eventbus_filter_errors_total{bus="default"} 5`)
	})
}
