package api_test

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"
	"github.com/go-chi/chi/v5"

	"github.com/eventbus/eventbus"
	"github.com/eventbus/eventbus/internal/api"
	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
)

// spec is openapi.yaml with its objects closed, so that an undocumented field fails a test.
var spec = sync.OnceValues(func() (*openapi3.T, routers.Router) {
	doc, err := openapi3.NewLoader().LoadFromData([]byte(eventbus.OpenAPI))
	if err != nil {
		panic(err)
	}
	var closeObject func(*openapi3.SchemaRef)
	closeObject = func(ref *openapi3.SchemaRef) {
		if ref == nil || ref.Ref != "" {
			return
		}
		schema := ref.Value
		if len(schema.Properties) > 0 && schema.AdditionalProperties.Has == nil {
			schema.AdditionalProperties.Has = new(false)
		}
		for _, property := range schema.Properties {
			closeObject(property)
		}
		closeObject(schema.Items)
	}
	// Closing a part of allOf would shut out the other parts' fields.
	schemas := doc.Components.Schemas
	whole := *schemas["SubscriptionFields"].Value
	whole.Properties = maps.Clone(whole.Properties)
	maps.Copy(whole.Properties, schemas["EvaluationRequest"].Value.AllOf[1].Value.Properties)
	*schemas["EvaluationRequest"].Value = whole
	for _, schema := range schemas {
		closeObject(schema)
	}
	router, err := gorillamux.NewRouter(doc)
	if err != nil {
		panic(err)
	}
	for _, media := range []string{"application/cloudevents+json", "application/cloudevents-batch+json"} {
		openapi3filter.RegisterBodyDecoder(media, openapi3filter.JSONBodyDecoder)
	}
	return doc, router
})

// operations returns each documented operation by "METHOD /path".
func operations() map[string]*openapi3.Operation {
	doc, _ := spec()
	all := map[string]*openapi3.Operation{}
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			all[method+" "+path] = operation
		}
	}
	return all
}

// A checker holds every answer that passes through it against openapi.yaml.
type checker struct {
	t        *testing.T
	next     http.RoundTripper
	requests bool     // check the requests that succeed, too
	seen     sync.Map // the operations that have succeeded
}

func (c *checker) CloseIdleConnections() { c.next.(*http.Transport).CloseIdleConnections() }

func (c *checker) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.next.RoundTrip(request)
	_, router := spec()
	route, params, unknown := router.FindRoute(request)
	if err != nil || unknown != nil || response.Header.Get("Content-Type") == "text/event-stream" {
		return response, err
	}
	body, err := io.ReadAll(response.Body)
	if response.Body.Close(); err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))

	input := &openapi3filter.RequestValidationInput{Request: request.Clone(request.Context()), PathParams: params, Route: route,
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true, IncludeResponseStatus: true}}
	output := &openapi3filter.ResponseValidationInput{RequestValidationInput: input, Status: response.StatusCode, Header: response.Header, Options: input.Options}
	if err := openapi3filter.ValidateResponse(request.Context(), output.SetBodyBytes(body)); err != nil {
		c.t.Errorf("%s %s: the answer departs from openapi.yaml: %.1500v\n%.500s", request.Method, request.URL.Path, err, body)
	}
	if response.StatusCode < 300 && c.requests {
		c.seen.Store(request.Method+" "+route.Path, nil)
		if request.GetBody != nil {
			input.Request.Body, _ = request.GetBody()
		}
		if err := openapi3filter.ValidateRequest(request.Context(), input); err != nil {
			c.t.Errorf("%s %s: the request departs from openapi.yaml: %.1500v", request.Method, request.URL.Path, err)
		}
	}
	return response, nil
}

// start runs a bus whose answers are checked, and a sink that outlives it.
func start(t *testing.T, options ...func(*app.Config)) (*apptest.Bus, *apptest.Sink) {
	sink := apptest.NewSink(t)
	b := apptest.Start(t, options...)
	b.Client.Transport = &checker{t: t, next: b.Client.Transport}
	return b, sink
}

func TestRoutesAreThoseDocumented(t *testing.T) {
	var routed []string
	_ = chi.Walk(api.New(api.Config{}).Routes(), func(method, route string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		if method != http.MethodHead && !strings.HasPrefix(route, "/console/") {
			routed = append(routed, method+" "+route)
		}
		return nil
	})
	slices.Sort(routed)
	if documented := slices.Sorted(maps.Keys(operations())); !slices.Equal(routed, documented) {
		t.Errorf("routed:\n%s\ndocumented:\n%s", strings.Join(routed, "\n"), strings.Join(documented, "\n"))
	}
}

// TestEveryOperation takes an event to a dead letter and back, by way of every
// operation, with requests and answers both held against openapi.yaml.
func TestEveryOperation(t *testing.T) {
	t.Parallel()
	b, sink := start(t, withTokens)
	b.Token = "tok-admin"
	check := b.Client.Transport.(*checker)
	check.requests = true

	b.Do("PUT", "/buses/shop", `{"retention": "2d", "shards": 2, "dedupwindow": "10m"}`).Want(201, `"shards":2`)
	b.Do("GET", "/buses", "").Want(200, `"default"`, `"shop"`)
	b.Do("PUT", "/buses/shop/types/refund", `{"schema": {"examples": [{}]}, "validation": "warn"}`).Want(201)
	b.Do("GET", "/buses/shop/types", "").Want(200, `"refund"`)
	b.Do("GET", "/buses/shop/types/refund", "").Want(200, `"example"`)
	b.Do("DELETE", "/buses/shop/types/refund", "").Want(200)
	b.Do("GET", "/buses/shop", "").Want(200, `"dedupwindow":"10m"`)
	b.Do("PUT", "/buses/shop", `{"retention": "1m", "dedupwindow": "10m"}`).Want(200, `"pointer":"/dedupwindow"`, "longer than retention")
	b.Do("PUT", "/buses/shop", `{"retention": "3d", "dedupwindow": "10m"}`).Want(200, `"3d"`)
	b.Do("OPTIONS", "/buses/shop/events", "").Want(200)
	b.Do("OPTIONS", "/events", "").Want(200)
	b.Do("POST", "/events", "["+order("0")+"]", "Content-Type", "application/cloudevents-batch+json").Want(202)

	full := `{"name": "paid", "bus": "shop", "source": "/shop", "types": ["order.paid"], "sink": "` + sink.URL + `/hook", "protocol": "HTTP",
		"filters": [{"any": [{"sql": "TRUE OR FALSE AND TRUE"}, {"not": {"exact": {"data.n": 3}}}]}], "start": "earliest", "config": {"a": 1},
		"transformer": {"define": {"n": "$.data.n"}, "pipeline": [{"command": ["create", "$.data.m", "<n>"], "optional": true}]},
		"protocolsettings": {"method": "PUT", "headers": {"X-Team": "growth"}, "mode": "batch"},
		"sinkcredential": {"credentialtype": "PLAIN", "identifier": "bus", "secret": "s3"}, "signingsecrets": ["` + signingSecret + `"],
		"delivery": {"timeout": "15s", "concurrency": 2, "ratelimit": 100, "retry": {"attempts": 1, "final": [400]}, "batch": {"size": 5, "wait": "1ms"}}}`
	b.Do("POST", "/subscriptions", full).Want(201, `"warnings"`)
	b.Subscribe(`{"name": "none", "bus": "shop", "filter": {"tag": "A"}, "sink": "` + sink.URL + `"}`)
	b.Do("PUT", "/subscriptions/paid", b.Do("GET", "/subscriptions/paid", "").Want(200).Body).Want(200)
	b.Do("GET", "/subscriptions?bus=shop&q=PA&limit=5", "").Want(200, `"paid"`)
	b.Do("POST", "/subscriptions/none/signingsecrets/rotate", `{"overlap": "1h"}`).Want(200, `"secret":"whsec_`)
	b.Do("OPTIONS", "/subscriptions", "").Want(200)
	b.Do("OPTIONS", "/subscriptions/paid", "").Want(200)

	sink.Answer(400, "no thanks")
	receipt := accepted(b.Do("POST", "/buses/shop/events", order("1"), "Content-Type", "application/cloudevents+json"))[0]
	b.Do("POST", "/buses/shop/events", order("1")).Want(202, `"duplicate":true`)
	at := receipt.Position.String()
	b.Settle("paid", receipt.Position)
	b.Do("GET", "/subscriptions/paid/deadletters?limit=1", "").Want(200, at, `"data":{"n":1}`)
	apptest.Eventually(t, "the attempt", func() bool {
		return strings.Contains(b.Do("GET", "/subscriptions/paid/attempts?limit=9", "").Want(200).Body, "no thanks")
	})
	b.Do("GET", "/buses/shop/events?from=earliest&to=latest&type=order.paid&order=newest", "").Want(200, at)
	b.Do("GET", "/subscriptions/paid/deadletters/causes?status=400", "").Want(200, `"cause":"response"`, `"count":1`)
	b.Do("GET", "/buses/shop/events/"+at, "").Want(200, `"id":"1"`)
	b.Do("GET", "/buses/shop/events/"+at+"/trace", "").Want(200, `"outcome":"deadlettered"`, `"outcome":"filtered"`)
	b.Do("POST", "/evaluate", `{"filter": {"sql92": "data.n > 0"}, "event": `+order("1")+`}`).Want(200, `"matched":true`)
	b.Do("POST", "/evaluate", `{"bus": "shop", "last": 10}`).Want(200, `"count":1`)

	sink.Answer(200, "")
	b.Do("POST", "/subscriptions/paid/pause", "").Want(200, `"state":"paused"`)
	b.Do("POST", "/subscriptions/paid/deadletters/redrive", `{"positions": ["`+at+`"]}`).Want(202, `{"redriven":1}`)
	apptest.Eventually(t, "the paused state", func() bool {
		return strings.Contains(b.Do("GET", "/statuses?state=paused&bus=shop", "").Want(200).Body, `"paid"`)
	})
	apptest.Eventually(t, "the backlog", func() bool {
		return strings.Contains(b.Do("GET", "/subscriptions/paid/backlog", "").Want(200).Body, `"eventid":"1"`)
	})
	b.Do("POST", "/subscriptions/paid/resume", "").Want(200)
	sink.Wait("/hook", 2)
	b.Do("POST", "/subscriptions/paid/replay", `{"from": "earliest", "to": "`+at+`"}`).Want(202, `"replay"`)
	sink.Wait("/hook", 3)
	b.Do("POST", "/subscriptions/paid/resend", `{"position": "`+at+`", "force": false}`).Want(202, at)
	b.Do("POST", "/subscriptions/none/test", `{"event": `+order("t")+`}`).Want(202, `"id":"t"`)
	b.Do("POST", "/subscriptions/paid/retry", `{}`).Want(200)
	b.Do("DELETE", "/subscriptions/paid/deadletters", "").Want(200, `{"deleted":0}`)

	b.Do("POST", "/subscriptions", `{"name": "w", "protocol": "PULL", "start": "earliest", "delivery": {"retry": {"attempts": 1}}}`).Want(201)
	m := receive(b, "w", `{"max": 5, "wait": "50s", "lease": "1h", "ack": []}`)[0]
	for action, more := range map[string]string{
		"ack": "", "release": `, "delay": "1s", "reason": "busy"`, "reject": `, "reason": "bad"`, "extend": `, "lease": "1m"`,
	} {
		settle(b, "w", action, m, more).Want(200, m.Receipt)
	}

	b.Do("POST", "/topics/default:publish"+version, order("2"), "Content-Type", "application/cloudevents+json; charset=utf-8").Want(200)
	token := lockOne(t, b, gridW, "2", 1)
	for _, action := range []string{"renewLock", "release", "reject", "acknowledge"} {
		settleLocks(b, gridW+":"+action+version, token).Want(200, token)
	}

	b.Do("PUT", "/sources/alerts", `{"kind": "generic", "verify": {"header": "X-Key"}, "secrets": ["k"], "split": "$.data.alerts"}`).Want(201, `"warnings"`)
	b.Do("PUT", "/sources/alerts", b.Do("GET", "/sources/alerts", "").Want(200).Body).Want(200)
	b.Do("GET", "/sources?bus=default", "").Want(200, `"alerts"`)
	b.Do("OPTIONS", "/sources/alerts/events", "").Want(200)
	b.Do("POST", "/sources/alerts/events", `{}`, "X-Key", "k").Want(200, `"accepted":1`)
	b.Do("POST", "/sources/alerts/events", `{}`, "X-Key", "other").Want(401)
	b.Do("GET", "/sources/alerts/status", "").Want(200, `"lastfallback"`, `"cause":"signature"`)
	b.Do("DELETE", "/sources/alerts", "").Want(200)

	b.Do("POST", "/tokens", `{"name": "ci", "scopes": ["read"], "buses": ["shop"], "subscriptions": ["paid"], "tenant": "acme", "expires": "1h"}`).Want(201, `"secret"`)
	b.Do("GET", "/tokens?tenant=acme&limit=5", "").Want(200, `"ci"`)
	b.Do("GET", "/tokens/ci", "").Want(200, `"creator":"flag:3"`)
	b.Do("GET", "/tenants", "").Want(200, `"tokens":1`)
	b.Do("DELETE", "/tokens/ci", "").Want(200)
	b.Do("DELETE", "/tenants/acme", "").Want(200, `"tokens":0`)

	for _, path := range []string{"/whoami", "/stats", "/backup", "/healthz", "/readyz", "/"} {
		b.Do("GET", path, "").Want(200)
	}
	b.Do("GET", "/metrics", "").Want(200, "eventbus_build_info", "eventbus_http_connections", "go_goroutines")
	b.Do("GET", "/openapi.yaml", "").Want(200, eventbus.OpenAPI)
	b.Do("DELETE", "/buses/shop", "").Want(409)
	b.Do("DELETE", "/subscriptions/paid", "").Want(200)
	b.Do("DELETE", "/subscriptions/none", "").Want(200)
	b.Do("DELETE", "/buses/shop", "").Want(200)

	for name := range operations() {
		if _, ok := check.seen.Load(name); !ok {
			t.Errorf("%s was not exercised", name)
		}
	}
}
