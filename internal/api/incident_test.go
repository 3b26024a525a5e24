package api_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/event"
)

func signup(n int) string {
	return fmt.Sprintf(`{"specversion":"1.0","id":"e%d","source":"/app","type":"signup","data":{"n":%[1]d,"email":"u%d@example.com"}}`, n, n%10)
}

func signups(b *apptest.Bus, from, count int) []resource.Receipt {
	events := make([]string, count)
	for i := range events {
		events[i] = signup(from + i)
	}
	return b.Publish(events...)
}

func withFilter(path, filter string) string { return path + "filter=" + url.QueryEscape(filter) }

// followLinks returns the ids of the events on all pages of a list, and each page's headers.
func followLinks(b *apptest.Bus, path string) (ids []string, headers []http.Header) {
	for path != "" {
		answer := b.Do("GET", path, "").Want(200)
		for _, item := range apptest.Decode[[]struct{ Event event.Event }](answer) {
			ids = append(ids, item.Event.ID())
		}
		headers = append(headers, answer.Header)
		route, _, _ := strings.Cut(path, "?")
		path = ""
		if _, query, more := strings.Cut(answer.Header.Get("Link"), "?"); more {
			path = route + "?" + query[:strings.Index(query, ">")]
		}
	}
	return ids, headers
}

func wantIDs(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheLogIsSearchedWithAnyFilter(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	signups(b, 0, 10)
	second := signups(b, 10, 10)[0].Position.String()
	signups(b, 20, 10)
	at := apptest.Decode[resource.StoredEvent](b.Do("GET", "/buses/default/events/"+second, "")).Accepted.Format(time.RFC3339Nano)

	const events, u3 = "/buses/default/events?", `{"sql": "data.email = 'u3@example.com'"}`
	for _, filter := range []string{
		u3, `{"cel": "data.email.startsWith('u3@')"}`, `{"pattern": {"data": {"email": ["u3@example.com"]}}}`,
		`[{"prefix": {"data.email": "u3"}}, {"exact": {"type": "signup"}}]`,
	} {
		ids, _ := followLinks(b, withFilter(events, filter))
		wantIDs(t, ids, "e3", "e13", "e23")
	}
	ids, _ := followLinks(b, withFilter(events+"from="+at+"&to="+at+"&", u3))
	wantIDs(t, ids, "e13")

	ids, headers := followLinks(b, withFilter(events+"order=newest&limit=1&", u3))
	wantIDs(t, ids, "e23", "e13", "e3")
	searched, percents := 0, []int{}
	for _, h := range headers {
		n, _ := strconv.Atoi(h.Get("Eventbus-Searched"))
		percent, _ := strconv.Atoi(h.Get("Eventbus-Progress"))
		searched, percents = searched+n, append(percents, percent)
	}
	if searched != 30 || !slices.Equal(percents, []int{33, 66, 100}) {
		t.Errorf("searched %d events, with the progress %v", searched, percents)
	}

	next := b.Tail(withFilter(events+"from="+second+"&", u3))
	signups(b, 30, 10)
	for _, want := range []string{"e13", "e23", "e33"} {
		if _, data := next(); !strings.Contains(data, `"id":"`+want+`"`) {
			t.Errorf("the tail gave %s, want %s", data, want)
		}
	}
	b.Do("GET", withFilter(events, `{"sql": "a = = 1"}`), "").Want(400, `"pointer":"/filter/sql"`, `"column":5`)
	b.Do("GET", withFilter(events, `data.n = 1`), "").Want(400, "must be a filter as JSON")
}

// The cause of a dead letter is read from the words of its reason, so each is made here as it really comes about.
func TestEachCauseOfADeadLetterIsToldApart(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	sink.Answer(503, "timeout: upstream")
	odd := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/reset" {
			panic(http.ErrAbortHandler)
		}
		select {
		case <-r.Context().Done():
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(odd.Close)
	secured := httptest.NewUnstartedServer(nil)
	secured.Config.ErrorLog = log.New(io.Discard, "", 0)
	secured.StartTLS()
	t.Cleanup(secured.Close)

	const once = "\ndelivery: {retry: {attempts: 1}}"
	cases := []struct{ want, subscription string }{
		{`"cause":"response","status":503`, "sink: " + sink.URL + once},
		{`"cause":"timeout"`, "sink: " + odd.URL + "\ndelivery: {timeout: 100ms, retry: {attempts: 1}}"},
		{`"cause":"connection"`, "sink: " + odd.URL + "/reset" + once},
		{`"cause":"connection"`, "sink: " + secured.URL + once},
		{`"cause":"timeout"`, "protocol: NATS\nprotocolsettings: {subject: a}\nsink: " + strings.Replace(odd.URL, "http", "nats", 1) + "\ndelivery: {timeout: 100ms, retry: {attempts: 1}}"},
		{`"cause":"credential"`, "sink: " + sink.URL + "\nsinkcredential: {credentialtype: CLIENTCREDENTIALS, identifier: a, secret: b, tokenendpoint: " + sink.URL + "}" + once},
		{`"cause":"transformer"`, "sink: " + sink.URL + "\ntransformer: {jq: 'error(\"no\")'}"},
		{`"cause":"transformer"`, "sink: " + sink.URL + "\nprotocolsettings: {computed: {path: /<$.data.none>}}"},
		{`"cause":"transformer"`, "sink: " + sink.URL + "\nprotocolsettings: {computed: {headers: {X-A: <$.data.none>}}}"},
		{`"cause":"worker"`, "protocol: PULL"},
		{`"cause":"lease"`, "protocol: PULL" + once},
	}
	for i, c := range cases {
		b.Subscribe(fmt.Sprintf("name: s%d\n%s", i, c.subscription))
	}
	last := b.Publish(order("1"))[0].Position
	worker, idler := fmt.Sprint("s", len(cases)-2), fmt.Sprint("s", len(cases)-1)
	settle(b, worker, "reject", receiveOne(t, b, worker, "1", 1), `, "reason": "the sink answered 500"`).Want(200)
	receive(b, idler, `{"wait": "50s", "lease": "1s"}`)
	for i, c := range cases {
		id := fmt.Sprint("s", i)
		b.Settle(id, last)
		b.Do("GET", "/subscriptions/"+id+"/deadletters/causes", "").Want(200, c.want, `"count":1`, `"reason":"`)
		b.Do("GET", "/subscriptions/"+id+"/deadletters", "").Want(200, c.want)
	}

	// A worker's acknowledgement is a delivery too.
	b.Do("POST", "/subscriptions/"+worker+"/resend", `{"position": "`+last.String()+`"}`).Want(202)
	settle(b, worker, "ack", receiveOne(t, b, worker, "1", 1), "").Want(200)
	apptest.Eventually(t, "the dead letter to go", func() bool { return b.Status(worker).DeadLetters == 0 })
}

func TestDeadLettersAreListedRedrivenAndDeletedBySelectors(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	b.Subscribe("name: s\nsink: " + sink.URL + "\ndelivery: {concurrency: 1, retry: {attempts: 1, final: [400, 422, 503]}}")
	for i, status := range []int{400, 503, 422, 503} {
		sink.Answer(status, "no")
		b.Settle("s", signups(b, 3*i, 3)[2].Position)
	}
	const letters = "/subscriptions/s/deadletters"
	groups := apptest.Decode[[]resource.DeadLetterGroup](b.Do("GET", letters+"/causes", "").Want(200))
	if len(groups) != 3 || groups[0].Status != 503 || groups[0].Count != 6 || groups[2].Status != 422 {
		t.Fatalf("got %+v", groups)
	}
	from, to := groups[2].First.Format(time.RFC3339Nano), groups[2].Last.Format(time.RFC3339Nano)
	listed := func(query string, want ...string) {
		t.Helper()
		ids, _ := followLinks(b, letters+"?limit=2&"+query)
		wantIDs(t, ids, want...)
	}
	listed("status=503", "e3", "e4", "e5", "e9", "e10", "e11")
	listed("cause=response&from="+from+"&to="+to, "e6", "e7", "e8")
	listed("cause=timeout")
	listed("status=0")
	listed("to=0001-01-01T00:00:00Z")
	listed("from=9999-01-01T00:00:00Z")
	listed(withFilter("status=503&", `{"sql": "data.n % 2 = 1"}`), "e3", "e5", "e9", "e11")

	// None of these may be taken to mean all.
	for _, query := range []string{"cause=", "status=", "from=", "to=", "filter=", "filter=null", "filter=[]", "filter={}", "cause=timout", "status=5", "to=yesterday", "position=1-0&status=400"} {
		b.Do("DELETE", letters+"?"+query, "").Want(400)
	}
	for _, body := range []string{`{"cause": ""}`, `{"filter": null}`, `{"status": null}`, "cause:", "from:", `{"filter": []}`, `{"filter": "a"}`, `{"status": 4.5}`, `{"from": "` + to + `", "to": "` + from + `"}`, `{"positions": [], "status": 400}`} {
		b.Do("POST", letters+"/redrive", body).Want(400)
	}

	sink.Answer(204, "")
	b.Do("POST", letters+"/redrive", `{"status": 503, "from": "`+to+`"}`).Want(202, `{"redriven":3}`)
	b.Do("POST", letters+"/redrive", "filter: {exact: {data.email: u4@example.com}}", "Content-Type", "application/yaml").Want(202, `{"redriven":1}`)
	b.Do("DELETE", withFilter(letters+"?to="+to+"&", `{"sql": "data.n > 6"}`), "").Want(200, `{"deleted":2}`)
	b.Do("DELETE", letters+"?status=400", "").Want(200, `{"deleted":3}`)
	listed("", "e3", "e5", "e6")
	for i, want := range []string{"e9", "e10", "e11", "e4"} {
		if got := sink.Wait("", 16)[12+i].Body; !strings.Contains(got, `"id":"`+want+`"`) {
			t.Errorf("got %s, want %s", got, want)
		}
	}

	failed := apptest.Decode[[]resource.Attempt](b.Do("GET", "/subscriptions/s/attempts?outcome=failed&limit=2", "").Want(200))
	if len(failed) != 2 || failed[0].EventID != "e11" || failed[0].EventType != "signup" || failed[1].Status != 503 {
		t.Errorf("got %+v", failed)
	}
}

func TestAResendAsksTheFilterUnlessItIsForced(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	at := signups(b, 1, 1)[0].Position.String()
	b.Subscribe("name: picky\nfilter: {sql: data.n > 5}\nsink: " + sink.URL + "/picky")
	b.Subscribe("name: late\nsink: " + sink.URL + "/late")
	b.Do("POST", "/subscriptions/picky/resend", `{"position": "`+at+`"}`).Want(409, "data.n is 1", `"pointer":"/force"`)
	b.Do("POST", "/subscriptions/picky/resend", `{"position": "99-0", "force": true}`).Want(404)
	b.Do("POST", "/subscriptions/picky/resend", `{"position": "`+at+`", "force": true}`).Want(202)
	b.Do("POST", "/subscriptions/late/resend", `{"position": "`+at+`"}`).Want(202)
	apptest.Eventually(t, "both traces", func() bool {
		return strings.Count(b.Do("GET", "/buses/default/events/"+at+"/trace", "").Body, `"summary":"Delivered`) == 2
	})
	ids, _ := followLinks(b, "/buses/default/events")
	wantIDs(t, ids, "e1")
	if got := len(sink.Got("")); got != 2 {
		t.Errorf("the sinks got %d requests", got)
	}
}

func TestATestEventThatFailsHoldsUpNoRealOne(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	b.Subscribe("name: s\ndelivery: {orderby: '*', retry: {backoff: 1h}}\nsink: " + sink.URL)
	sink.Answer(500, "what is this?")
	b.Do("POST", "/subscriptions/s/test", "").Want(202)
	sink.Wait("", 1)
	sink.Answer(204, "")
	if status := b.Settle("s", b.Publish(order("1"))[0].Position); status.Delivered != 1 || status.DeadLettered != 1 {
		t.Errorf("got %+v", status)
	}
}

func TestATestEventGoesToOneSubscriptionAndHasATrace(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	b.Subscribe("name: s\ntypes: [none]\ntransformer: {jq: '.data = {wrapped: .data}'}\nsigningsecrets: [" + signingSecret + "]\nsink: " + sink.URL + "/s")
	b.Subscribe("name: all\nsink: " + sink.URL + "/all")
	b.Do("POST", "/subscriptions/s/pause", "").Want(200)
	trace := "/buses/default/events/" + apptest.Decode[resource.StoredEvent](b.Do("POST", "/subscriptions/s/test", "").Want(202, "eventbus.test")).Position.String() + "/trace"
	b.Do("GET", trace, "").Want(200, `"total":1`, `"outcome":"pending"`, "is paused")
	b.Do("POST", "/subscriptions/s/retry", "").Want(409, "paused")
	b.Do("POST", "/subscriptions/s/retry", "position:").Want(400, "is empty")
	b.Do("POST", "/subscriptions/s/resume", "").Want(200)
	if got := sink.Wait("/s", 1)[0]; !strings.Contains(got.Body, `"wrapped"`) || got.Header.Get("Webhook-Signature") == "" {
		t.Errorf("got %+v", got)
	}
	apptest.Eventually(t, "the trace", func() bool { return strings.Contains(b.Do("GET", trace, "").Body, `"summary":"Delivered`) })
	b.Do("GET", "/subscriptions/s/attempts", "").Want(200, `"eventtype":"eventbus.test"`)
	b.Do("POST", "/subscriptions/s/test", `{"event": {"id": "1"}}`).Want(400, `"pointer":"/event/`)

	b.Do("POST", "/subscriptions/all/replay", `{"from": "earliest"}`).Want(202)
	if status := b.Settle("all", b.Publish(order("1"))[0].Position); status.Matched != 1 {
		t.Errorf("another subscription got the test event: %+v", status)
	}
	ids, _ := followLinks(b, "/buses/default/events")
	wantIDs(t, ids, "1")
}
