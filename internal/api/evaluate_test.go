package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/resource"
)

func TestDiagnosisAndBacktestOfAStoredSubscription(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	b.Do("PUT", "/buses/shop", "").Want(201)
	b.Subscribe(`{"name": "large", "bus": "shop", "types": ["paid"], "filter": {"sql": "data.total > 100"}, "transformer": {"template": {"sum": "<$.data.total>"}}, "sink": "` + sink.URL + `"}`)
	paid := func(total string) string {
		return fmt.Sprintf(`{"id": %q, "source": "/s", "type": "paid", "data": {"total": %s}}`, total, total)
	}
	b.Do("POST", "/buses/shop/events", "["+strings.Join([]string{paid("500"), paid(`"1,250.00"`), paid("50"), paid("200"), order("other")}, ",")+"]").Want(202)
	stored := b.Do("GET", "/subscriptions/large", "").Body

	r := b.Do("POST", "/evaluate", `{"subscription": "large", "last": 100}`).Want(200, `"scanned":5,"count":2`, `"clause":"data.total > 100","count":2`, "1,250.00", `"pointer":"/types"`)
	if strings.Contains(r.Body, "gained") {
		t.Errorf("nothing was changed, and the answer is %s", r.Body)
	}
	b.Do("POST", "/evaluate", `{"subscription": "large", "event": `+paid("101")+`}`).Want(200, `"matched":true`, `"sum":101`)
	b.Do("POST", "/evaluate", `{"subscription": "large", "types": ["x"], "event": `+paid("101")+`}`).Want(200, `"matched":false`)

	for fields, want := range map[string][3]int{
		`"filter": {"sql": "data.total < 300"}`: {1, 1, 0},
		`"filters": []`:                         {2, 0, 0},
		`"filters": null, "types": null`:        {3, 0, 0},
		`"source": "/elsewhere"`:                {0, 2, 0},
		`"transformer": null`:                   {0, 0, 2},
		`"transformer": {"define": {"n": "$.data.total"}, "template": {"sum": "<n>"}}`: {0, 0, 0},
		`"delivery": {"timeout": "1s"}`:          {0, 0, 0},
		stored[1:strings.LastIndex(stored, "}")]: {0, 0, 0},
	} {
		test := apptest.Decode[resource.Backtest](b.Do("POST", "/evaluate", `{"subscription": "large", "last": 100, `+fields+`}`).Want(200, `"reshaped"`))
		if got := [3]int{test.Gained.Count, test.Lost.Count, test.Reshaped.Count}; got != want || len(test.Gained.Samples) != want[0] {
			t.Errorf("with %s it gains, loses and reshapes %v, want %v", fields, got, want)
		}
	}
	b.Do("POST", "/evaluate", `{"subscription": "large", "last": 100, "filter": {"sql": "data.totl > 1"}}`).Want(200, "none of the newest 5 events has data.totl; the nearest path in use is data.total")
	b.Do("GET", "/subscriptions/large", "").Want(200, stored)

	b.Do("POST", "/evaluate", `{"subscription": "none", "last": 1}`).Want(404, "none")
	b.Do("POST", "/evaluate", `{"subscription": "no such/*>", "last": 1}`).Want(404)
	b.Do("POST", "/evaluate", `{"subscription": {"types": ["t"]}, "last": 1}`).Want(400, `"pointer":"/subscription"`)
	b.Do("POST", "/evaluate", `{"subscriptio": "large", "last": 1}`).Want(400, `did you mean \"subscription\"`)
	b.Do("POST", "/evaluate", `{"subscription": "large"}`).Want(400, "give an event")
	b.Do("POST", "/evaluate", `{"subscription": "large", "last": 1, "filters": {"sql": "AND"}}`).Want(400, `"pointer":"/filters/0/sql"`)
}

func TestADryRunOfAStoredSubscriptionShowsNoSecret(t *testing.T) {
	t.Parallel()
	b, sink := start(t, func(c *app.Config) { c.Tokens = []string{"admin:tok-admin", "read:tok-read", "publish:tok-publish"} })
	b.Token = "tok-admin"
	b.Subscribe(`{"name": "s", "sink": "` + sink.URL + `/hidden?key=hidden", "signingsecrets": ["` + strings.Repeat("hidden00", 4) + `"],
		"protocolsettings": {"headers": {"X-Api-Key": "hidden ${x}"}}, "sinkcredential": {"credentialtype": "PLAIN", "identifier": "bus", "secret": "hidden"}}`)
	b.Publish(order("1"))

	b.Token = "tok-publish"
	b.Do("POST", "/evaluate", `{"subscription": "s", "last": 1}`).Want(403)
	for _, b.Token = range []string{"tok-read", "tok-admin"} {
		b.Do("POST", "/evaluate", `{"subscription": "s", "last": 1}`).Want(200, "no whsec_ in front")
		for fields, status := range map[string]int{
			`"last": 1`:              200,
			`"event": ` + order("2"): 200,
			`"last": 1, "sink": "` + sink.URL + `/other"`: 200,
			`"last": 1, "signingsecrets": ["********"]`:   200,
			`"last": 1, "transformer": {"jq": "$ENV"}`:    200,
			`"last": 1, "protocol": "MQTT"`:               400,
		} {
			if r := b.Do("POST", "/evaluate", `{"subscription": "s", `+fields+`}`).Want(status); strings.Contains(r.Body, "hidden") {
				t.Errorf("with %s, %s is shown %s", fields, b.Token, r.Body)
			}
		}
	}
}
