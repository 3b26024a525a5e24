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

// resolve returns the path and query that a reference leads to, in the answer to a request for base.
func resolve(base, reference string) string {
	from, _ := url.Parse(base)
	to, _ := from.Parse(reference)
	return to.String()
}

// follow returns the elements of a list over all its pages, and how many pages it had.
func follow[T any](b *apptest.Bus, path string) (all []T, pages int) {
	for pages = 1; ; pages++ {
		r := b.Do("GET", path, "").Want(200)
		all = append(all, apptest.Decode[[]T](r)...)
		link := r.Header.Get("Link")
		if link == "" {
			return all, pages
		}
		path = resolve(path, strings.TrimSuffix(strings.TrimPrefix(link, "<"), `>; rel="next"`))
	}
}

func TestLinksHoldBehindAPathPrefix(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	b.BehindProxy("/team/bus")
	for _, name := range []string{"a", "b"} {
		b.Do("POST", "/team/bus/subscriptions", "name: "+name+"\nsink: "+sink.URL).Want(201)
		b.Do("POST", "/team/bus/events", order(name)).Want(202)
	}
	for _, list := range []string{"subscriptions", "statuses", "buses/default/events"} {
		if all, pages := follow[struct{}](b, "/team/bus/"+list+"?limit=1"); len(all) != 2 || pages < 2 {
			t.Errorf("%s has %d elements on %d pages", list, len(all), pages)
		}
	}
}

// TestSubscriptionsAPIClient does what a client that knows only the CloudEvents specification does.
func TestSubscriptionsAPIClient(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	b.Do("GET", "/subscriptions", "").Want(200, "[]")
	created := b.Do("POST", "/subscriptions", `{"id": "ignored", "source": "/shop", "types": ["order.paid"], "config": {"interval": "5"},
		"filter": {"prefix": {"type": "order."}}, "protocol": "HTTP", "protocolsettings": {"method": "POST", "headers": {"X-A": "b"}},
		"sinkcredential": {"credentialtype": "ACCESSTOKEN", "accesstoken": "t0k", "accesstokentype": "bearer", "accesstokenexpiresutc": "2999-01-01T00:00:00Z"},
		"sink": "`+sink.URL+`/old"}`).Want(201, `"config":{"interval":"5"}`)
	s, location := apptest.Decode[subscription.Subscription](created), created.Header.Get("Location")
	if s.ID == "ignored" || location != "/subscriptions/"+s.ID {
		t.Fatalf("the id is %q, at %q", s.ID, location)
	}
	b.Do("GET", location, "").Want(200, created.Body)
	b.Do("GET", "/subscriptions", "").Want(200, created.Body)
	b.Do("PUT", location, `{"id": "`+s.ID+`", "protocol": "HTTP", "sink": "`+sink.URL+`/new"}`).Want(200, "/new")
	b.Publish(order("1"))
	sink.Wait("/new", 1)
	for path, want := range map[string]string{"/subscriptions": "GET,POST,OPTIONS", location: "GET,PUT,DELETE,OPTIONS"} {
		if got := b.Do("OPTIONS", path, "").Want(200).Header.Get("Allow"); got != want {
			t.Errorf("%s allows %q", path, got)
		}
	}
	b.Do("POST", "/subscriptions", `{"protocol": "MQTT5", "sink": "`+sink.URL+`"}`).Want(400, `"pointer":"/protocol"`)
	b.Do("DELETE", location, "").Want(200, "/new")
	b.Do("GET", location, "").Want(404)
	b.Do("DELETE", location, "").Want(404)
	b.Do("PUT", location, created.Body).Want(404)
}

func TestSubscriptionWrites(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	body := "\uFEFFname: stars\r\nsink: " + sink.URL + "\r\n"
	first := b.Do("POST", "/subscriptions", body, "Content-Type", "application/yaml").Want(201).Header.Get("ETag")
	b.Do("POST", "/subscriptions", gzipped(body), "Content-Encoding", "gzip").Want(409, "stars")

	const path = "/subscriptions/stars"
	gzipTag := func(tag string) string { return strings.TrimSuffix(tag, `"`) + `-gzip"` }
	second := b.Do("PUT", path, body+"types: [a]", "If-Match", `"0", W/`+first).Want(200).Header.Get("ETag")
	for _, stale := range []string{first, gzipTag(first), `"0"`, "nonsense"} {
		b.Do("PUT", path, body, "If-Match", stale).Want(412)
		b.Do("DELETE", path, "", "If-Match", stale).Want(412)
	}
	if r := b.Do("GET", "/subscriptions/st%61rs", "").Want(200, `"types":["a"]`); r.Header.Get("ETag") != second || second == first {
		t.Errorf("the ETags are %s, %s and %s", first, second, r.Header.Get("ETag"))
	}
	b.Do("PUT", path, body+"id: other").Want(400, `"pointer":"/id"`)
	b.Do("PUT", path, body+"start: earliest").Want(400, `"pointer":"/start"`)
	b.Do("PUT", path, body, "If-Match", gzipTag(second)).Want(200)
	b.Do("PUT", path, body, "If-Match", "*").Want(200)

	b.Do("POST", "/subscriptions", `{"snik": 1, "delivery": {"timout": "1s"}}`).Want(400, `"pointer":"/snik"`, `"pointer":"/delivery/timout"`, "and 1 more")
	b.Do("POST", "/subscriptions", `{"sink": "`+sink.URL+`", "filters": [{"sql": "type = = 'a'"}]}`).Want(400, `"pointer":"/filters/0/sql"`, `"column":8`)
	b.Do("POST", "/subscriptions", "").Want(400, "sink")
}

func TestUnknownNames(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	for name := range operations() {
		method, path, _ := strings.Cut(name, " ")
		if !strings.Contains(path, "{") || name == "PUT /buses/{bus}" || name == "PUT /sources/{name}" || name == "OPTIONS /subscriptions/{id}" ||
			name == "DELETE /tenants/{tenant}" {
			continue
		}
		body := map[string]string{
			"PUT /subscriptions/{id}": `{"sink": "` + b.URL + `"}`, "POST /subscriptions/{id}/replay": `{"from": "earliest"}`, "POST /buses/{bus}/events": order("1"),
			"POST /topics/{bus}:publish": order("1"), "POST /subscriptions/{id}/resend": `{"position": "1-0"}`,
		}[name]
		if strings.HasPrefix(path, "/topics/") {
			path += version
		}
		// The store's own wildcards and separators are only text in a name.
		for _, unknown := range []string{"nobody", "*", "%3E", "a.b", "a%20b", "a%2Fb", "%C3%A9%0A", strings.Repeat("x", 5000)} {
			b.Do(method, strings.NewReplacer("{id}", unknown, "{bus}", unknown, "{name}", unknown, "{token}", unknown, "{position}", "1-0").Replace(path), body).Want(404)
		}
	}
}

func TestPages(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	const n = 105 // more than the engine's default page
	var ids, events []string
	for i := range n {
		ids = append(ids, b.Subscribe(fmt.Sprintf(`{"name": "s%03d", "types": ["t%[1]d"], "sink": "%s"}`, i, sink.URL)))
		events = append(events, order(fmt.Sprint(i)))
	}
	for path, wantPages := range map[string]int{"/subscriptions": 1, "/subscriptions?limit=50&q=S": 3, "/statuses": 2} {
		all, pages := follow[struct{ ID string }](b, path)
		if !slices.EqualFunc(all, ids, func(s struct{ ID string }, id string) bool { return s.ID == id }) || pages != wantPages {
			t.Errorf("%s: %d pages of %v", path, pages, all)
		}
	}

	receipts := b.Publish(events...)
	for _, query := range []string{"limit=40&source=/shop&from=2001-01-01T00:00:00+05:30", "limit=40&order=newest"} {
		all, pages := follow[resource.StoredEvent](b, "/buses/default/events?"+query)
		if strings.Contains(query, "newest") {
			slices.Reverse(all)
		}
		if !slices.EqualFunc(all, receipts, func(e resource.StoredEvent, r resource.Receipt) bool {
			return e.Position == r.Position && e.Event.ID() == r.ID
		}) || pages < 3 {
			t.Errorf("%s: %d events in %d pages", query, len(all), pages)
		}
	}
}

func TestDeadLetterChoices(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	sink.Answer(400, "")
	b.Subscribe(`{"name": "s", "sink": "` + sink.URL + `"}`)
	receipts := b.Publish(order("1"), order("2"), order("3"), order("4"))
	b.Settle("s", receipts[3].Position)
	const path = "/subscriptions/s/deadletters"
	first, second := receipts[0].Position.String(), receipts[1].Position.String()

	// None of these may be taken for "all".
	b.Do("DELETE", path+"?positions="+first, "").Want(400, `did you mean \"position\"`)
	b.Do("DELETE", path+"?position=", "").Want(400)
	b.Do("DELETE", path+"?position="+first+";", "").Want(400)
	b.Do("DELETE", path, `{"positions": ["`+first+`"]}`).Want(400, "query")
	b.Do("POST", path+"/redrive", `{"position": ["`+first+`"]}`).Want(400, "did you mean")
	b.Do("POST", path+"/redrive", `["`+first+`"]`).Want(400, "object")
	b.Do("POST", path+"/redrive", `{"positions": ["`+first+`", "x"]}`).Want(400, `"pointer":"/positions/1"`)
	b.Do("POST", path+"/redrive", `{"positions": ["`+first+`", "999-0"]}`).Want(404)
	b.Do("POST", path+"/redrive", `{"positions": []}`).Want(202, `"redriven":0`)
	if all, pages := follow[resource.DeadLetter](b, path+"?limit=3"); len(all) != 4 || pages != 2 {
		t.Fatalf("%d dead letters in %d pages", len(all), pages)
	}

	b.Do("DELETE", path+"?position="+first+"&position="+second, "").Want(200, `"deleted":2`)
	sink.Answer(200, "")
	b.Do("POST", path+"/redrive", "").Want(202, `"redriven":2`)
	sink.Wait("", 6)
}

func TestBadRequests(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	b.Subscribe(`{"name": "s", "sink": "` + sink.URL + `"}`)
	for _, c := range []struct{ method, path, body, mentions string }{
		{"GET", "/subscriptions?limit=0", "", "1 to 1000"},
		{"GET", "/subscriptions?limit=1&limit=2", "", "more than once"},
		{"GET", "/statuses?state=pasued", "", `did you mean \"paused\"`},
		{"GET", "/buses/default/events?typ=a", "", `did you mean \"type\"`},
		{"GET", "/buses/default/events?order=up", "", "oldest, newest"},
		{"GET", "/buses/default/events?from=yesterday", "", "yesterday"},
		{"GET", "/buses/default/events?after=7", "", "not a position"},
		{"GET", "/buses/default/events/x/trace", "", "not a position"},
		{"PUT", "/buses/a%20b", "", "name"},
		{"PUT", "/buses/a", `{"retension": "1d"}`, `did you mean \"retention\"`},
		{"PUT", "/buses/a", `{"retention": 7}`, `"pointer":"/retention"`},
		{"PUT", "/buses/a", `{"maxbytes": "1GB"}`, "number of bytes"},
		{"PUT", "/buses/a", `{"shards": -1}`, `"pointer":"/shards"`},
		{"PUT", "/buses/a", `{"name": "b"}`, `"pointer":"/name"`},
		{"PUT", "/buses/a", `{"shards": 1,}`, "line 1"},
		{"POST", "/subscriptions/s/replay", "", `"pointer":"/from"`},
		{"POST", "/subscriptions/s/replay", `{"from": "yesterday"}`, `"pointer":"/from"`},
		{"POST", "/evaluate", `{}`, "give an event"},
		{"POST", "/evaluate", `{"last": 1, "event": ` + order("1") + `}`, "not both"},
		{"POST", "/evaluate", `{"last": 1.5}`, `"pointer":"/last"`},
		{"POST", "/evaluate", `{"event": {"id": "1"}}`, `"pointer":"/event/source"`},
		{"POST", "/evaluate", `{"evnet": {}}`, `did you mean \"event\"`},
	} {
		b.Do(c.method, c.path, c.body).Want(400, c.mentions)
	}
}

func TestBusCanBeWrittenBack(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	created := b.Do("PUT", "/buses/shop", "retention: 36h\nshards: 2").Want(201)
	b.Do("PUT", "/buses/shop", created.Body).Want(200, created.Body)
	b.Do("DELETE", "/buses/default", "").Want(409)
}

func TestEvaluate(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	b.Do("POST", "/evaluate", "filter: {exact: {data.code: 007}}\nevent:\n  {specversion: 1.0, id: 1, source: /s, type: t, data: {code: 007}}").Want(200, `"matched":true`)
	b.Do("POST", "/evaluate", `{"types": ["other"], "event": `+order("1")+`}`).Want(200, `"matched":false`, `"pointer":"/types"`)
	b.Do("POST", "/evaluate", `{"transformer": {"jq": "empty"}, "event": `+order("1")+`}`).Want(200, `"dropped":true`)
	b.Do("POST", "/evaluate", `{"event": {"id": "1", "source": "/s", "type": "t", "data_base64": "`+strings.Repeat("AAAA", 340_000)+`"}}`).Want(200)
	b.Do("POST", "/evaluate", `{"last": 5}`).Want(200, `{"scanned":0,"count":0,"samples":[],"reasons":[],"warnings":[]}`)
	b.Do("POST", "/evaluate", `{"last": 5, "bus": "nowhere"}`).Want(404)

	for i := range 30 {
		b.Publish(order(fmt.Sprint(i)))
	}
	sample := apptest.Decode[resource.Sample](b.Do("POST", "/evaluate", `{"last": 25, "filter": {"sql92": "id < 20"}}`).Want(200))
	if sample.Scanned != 25 || sample.Count != 15 || len(sample.Samples) != 10 || sample.Samples[0].Event.ID() != "19" {
		t.Errorf("got %+v", sample)
	}
}
