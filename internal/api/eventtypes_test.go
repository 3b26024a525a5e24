package api_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/subscription"
)

const orderSchema = `{"type": "object", "required": ["total"], "additionalProperties": false, "examples": [{"total": 1}], "properties": {
	"total": {"type": "number"}, "items": {"type": "array", "items": {"type": "object", "additionalProperties": false, "properties": {"sku": {"type": "string"}}}}}}`

func declare(b *apptest.Bus, eventType, validation string) apptest.Response {
	return b.Do("PUT", "/buses/default/types/"+url.PathEscape(eventType), `{"schema": `+orderSchema+`, "validation": "`+validation+`"}`)
}

func typed(id, eventType, data string) string {
	return fmt.Sprintf(`{"id": %q, "source": "/shop", "type": %q, "data": %s}`, id, eventType, data)
}

func readType(b *apptest.Bus, eventType string) resource.EventType {
	return apptest.Decode[resource.EventType](b.Do("GET", "/buses/default/types/"+url.PathEscape(eventType), "").Want(200))
}

func TestASchemaWarnsOrRejects(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	const name = "shop/order paid? 100%.>*"
	good, bad := typed("good", name, `{"total": 5}`), typed("bad", name, `{"total": 5, "items": [{"sku": 7}]}`)

	declare(b, name, "off").Want(201)
	if got := readType(b, name); !got.Declared || !got.LastSeen.IsZero() || got.Example.Data().Bytes != `{"total":1}` {
		t.Errorf("before any event: %+v", got)
	}
	b.Publish(bad)
	declare(b, name, "warn").Want(200)
	b.Publish(good, bad)
	if got := readType(b, name); got.Violations != 1 || got.LastViolation.Pointer != "/data/items/0/sku" || got.LastViolation.Rejected || got.Example.ID() != "bad" {
		t.Errorf("with warn: %+v", got)
	}

	declare(b, name, "reject").Want(200)
	b.Do("POST", "/events", bad).Want(400, `"pointer":"/data/items/0/sku"`, "must be a string, but is a number")
	b.Do("POST", "/events", "["+good+","+bad+"]").Want(400, `"pointer":"/1/data/items/0/sku"`)
	b.Do("POST", "/events", "5 euros", "Content-Type", "text/plain", "ce-id", "1", "ce-source", "/shop", "ce-type", url.PathEscape(name)).Want(400, "is not JSON")
	b.Publish(good, typed("other", "undeclared", `[]`))
	if stored := apptest.Decode[[]resource.StoredEvent](b.Do("GET", "/buses/default/events", "")); len(stored) != 5 {
		t.Errorf("the log has %d events, and 5 were accepted", len(stored))
	}
	b.Do("GET", "/metrics", "").Want(200, `outcome="accepted",type="`+name+`"} 1`, `outcome="rejected",type="`+name+`"} 3`)

	b.Do("PUT", "/buses/other", "").Want(201)
	b.Do("POST", "/buses/other/events", bad).Want(202)
	b.Restart()
	b.Do("POST", "/events", bad).Want(400)
	path := "/buses/default/types/" + url.PathEscape(name)
	b.Do("PUT", path, b.Do("GET", path, "").Body).Want(200, `"validation":"reject"`)
	b.Do("DELETE", path, "").Want(200)
	b.Do("DELETE", path, "").Want(404, "is not declared")
	b.Publish(bad)
}

func TestASchemaHoldsForSourcesToo(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	b.Do("PUT", "/sources/repo", `{"kind": "github", "secrets": ["hush"]}`).Want(201)
	declare(b, "com.github.star.created", "reject").Want(201)
	postAsGitHub(b, "hush", "star", "1", starPayload).Want(400, "by the schema")
	if status := sourceStatus(b, "repo"); status.Causes[resource.RefusedInvalid] != 1 || !strings.Contains(status.Refusals[0].Detail, "/data/") {
		t.Errorf("%+v", status)
	}
}

func TestBadDeclarations(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	for body, want := range map[string]string{
		`{"validation": "reject"}`:                             "no schema to check",
		`{"schema": {}, "validation": "strict"}`:               "off, warn or reject",
		`{"schema": {"type": "thing"}}`:                        `"pointer":"/schema/type"`,
		`{"schema": {"$ref": "other.json"}}`:                   "nothing is ever fetched",
		`{"type": "object", "properties": {}}`:                 "put a JSON Schema into schema",
		`{"description": "` + strings.Repeat("x", 4097) + `"}`: "the limit is 4096",
	} {
		b.Do("PUT", "/buses/default/types/t", body).Want(400, want)
	}
	b.Do("PUT", "/buses/default/types/t", `{"schema": {"title": "`+strings.Repeat("x", 256<<10)+`"}}`).Want(413, "the limit is")
	b.Do("PUT", "/buses/default/types/"+strings.Repeat("t", 257), "").Want(400, "may have 256")
	b.Do("PUT", "/buses/default/types/a%00b", "").Want(400, "no event can have this type")
	b.Do("PUT", "/buses/none/types/t", "").Want(404, "no bus")
	b.Do("GET", "/buses/default/types/t", "").Want(404, "no type")
	b.Do("PUT", "/buses/default/types/t", `{"schema": {"requird": ["a"]}}`).Want(201, `did you mean \"required\"`)
}

func TestDeclarationsAreLimitedTogether(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("it writes 16 MiB")
	}
	b := apptest.Start(t)
	large := `{"schema": {"title": "` + strings.Repeat("x", 255<<10) + `"}}`
	for i := range 64 {
		b.Do("PUT", fmt.Sprint("/buses/default/types/t", i), large).Want(201)
	}
	b.Do("PUT", "/buses/default/types/more", large).Want(409, "16 MiB")
	b.Do("PUT", "/buses/default/types/t0", `{}`).Want(200)
	b.Do("PUT", "/buses/default/types/more", large).Want(201)
}

func TestTypesAreListedOnEveryReplicaAndOutlastThem(t *testing.T) {
	t.Parallel()
	onNATS := sharedStore(t)
	one, _ := start(t, onNATS)
	other, _ := start(t, onNATS)
	declare(one, "b", "warn").Want(201)
	declare(other, "d", "off").Want(201)
	one.Publish(typed("1", "a", `1`), typed("2", "b", `2`), typed("3", "e", `3`))
	other.Publish(typed("4", "c", `4`), typed("5", "b", `5`))

	list := func(b *apptest.Bus) (summary string) {
		for after := ""; ; {
			r := b.Do("GET", "/buses/default/types?limit=2&after="+after, "").Want(200)
			for _, got := range apptest.Decode[[]resource.EventType](r) {
				after, summary = got.Type, summary+fmt.Sprintf("%s:%s ", got.Type, got.Example.ID())
			}
			if r.Header.Get("Link") == "" {
				return summary
			}
		}
	}
	const want = "a:1 b:5 c:4 d:example e:3 "
	for _, b := range []*apptest.Bus{one, other} {
		if got, violations := list(b), readType(b, "b").Violations; got != want || violations != 2 {
			t.Errorf("got %s with %d violations", got, violations)
		}
	}
	one.Stop()
	other.Restart()
	if got := list(other); got != want {
		t.Errorf("after a restart: %s", got)
	}
}

func TestABusTakesItsTypesWithIt(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	b.Do("PUT", "/buses/shop", "").Want(201)
	b.Do("PUT", "/buses/shop/types/a", `{"schema": false, "validation": "reject"}`).Want(201)
	b.Do("POST", "/buses/shop/events", typed("1", "b", `1`)).Want(202)
	b.Restart()
	b.Do("DELETE", "/buses/shop", "").Want(200)
	b.Do("PUT", "/buses/shop", "").Want(201)
	if got := b.Do("GET", "/buses/shop/types", "").Want(200).Body; got != "[]\n" {
		t.Error(got)
	}
}

func TestAFilterThatReadsWhatItsSchemasRuleOutGetsAWarning(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	b.Subscribe(`{"name": "early", "sink": "` + sink.URL + `", "types": ["order.paid"], "filters": [{"sql": "data.totl > 5"}]}`)
	declare(b, "order.paid", "off").Want(201)
	declare(b, "order.sent", "off").Want(201)
	b.Do("PUT", "/buses/default/types/user.made", `{"schema": {"type": "object"}}`).Want(201)
	b.Do("GET", "/subscriptions/early", "").Want(200, `the schema of the type \"order.paid\" rules out data.totl; did you mean the key \"total\"?`)

	for fields, want := range map[string][]string{
		`"types": ["order.paid"], "filters": [{"exact": {"data.total": "5", "data.items[*].sku": "a"}}]`:  nil,
		`"types": ["order.paid", "order.sent"], "filters": [{"exact": {"data.items[0].id": "a"}}]`:        {"/filters/0/exact"},
		`"types": ["order.paid", "user.made"], "filters": [{"exact": {"data.name": "a"}}]`:                nil,
		`"types": ["order.paid", "undeclared"], "filters": [{"exact": {"data.name": "a"}}]`:               nil,
		`"filters": [{"exact": {"data.name": "a"}}]`:                                                      nil,
		`"filters": [{"prefix": {"type": "order."}}, {"any": [{"exact": {"data.name": "a"}}]}]`:           {"/filters/1/any/0/exact"},
		`"filters": [{"sql": "type IN ('order.paid', 'order.sent') AND LOWER(data.total.unit) = 'x'"}]`:   {"/filters/0/sql"},
		`"filters": [{"sql92": "type STARTSWITH 'order' AND data.name = 'x'"}]`:                           {"/filters/0/sql92"},
		`"filters": [{"sql": "type IN ('order.paid', 'undeclared') AND data.name = 'x'"}]`:                nil,
		`"filters": [{"sql": "type = 'order.paid' OR data.name = 'x'"}]`:                                  nil,
		`"filters": [{"not": {"exact": {"type": "order.paid"}}}, {"exact": {"data.name": "a"}}]`:          nil,
		`"filters": [{"pattern": {"type": ["order.paid"], "data": {"items": {"sku": ["a"], "n": [1]}}}}]`: {"/filters/0/pattern/data/items/n"},
		`"filters": [{"pattern": {"type": ["order.paid", "undeclared"], "data": {"n": [1]}}}]`:            nil,
		`"filters": [{"cel": "type == 'order.paid' && data.items.exists(i, i.price > 5)"}]`:               {"/filters/0/cel"},
		`"filters": [{"cel": "type in ['order.paid', 'undeclared'] && data.name == 'a'"}]`:                nil,
	} {
		created := apptest.Decode[subscription.Subscription](b.Do("POST", "/subscriptions", `{"sink": "`+sink.URL+`", `+fields+`}`).Want(201))
		tried := apptest.Decode[subscription.Evaluation](b.Do("POST", "/evaluate", `{"event": `+typed("1", "t", `{}`)+`, `+fields+`}`).Want(200))
		var pointers []string
		for _, w := range created.Warnings {
			pointers = append(pointers, w.Pointer)
		}
		if !slices.Equal(pointers, want) || !slices.Equal(created.Warnings, tried.Warnings) {
			t.Errorf("%s: got %v, and in a dry run %v", fields, created.Warnings, tried.Warnings)
		}
	}
}
