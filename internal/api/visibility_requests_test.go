package api_test

import (
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/resource"
)

// A probe is a valid request, with placeholders for a plot's values. {home} and those that begin with "my" are always
// the caller's own.
type probe struct {
	request string // It is the method, the path with its query, and the body, with a space between them.
	want    int    // It is the status for a caller that may do this, and names only what is its own.
	ifMatch string

	// denied is for a 403 that x-scope and x-narrowing do not tell of.
	denied func(resource.Rights) bool
	// varies is set if a success gives another body each time.
	varies bool
	// sharedName is set if a name that is taken on another bus is a 409, as docs/tokens.md says.
	sharedName bool
	// before prepares the caller's own plot, and undo restores it after a success.
	before, undo func(*world, plot)
}

const (
	anEvent    = `{"id": "new", "source": "/new", "type": "new"}`
	ofTenant   = `{"id": "new", "source": "/new", "type": "new", "tenant": "{tenant}"}`
	nearMiss   = `"filter": {"sql92": "data.{event} > 1 OR data.value > 1 OR data.valeu = 1"}`
	catchAll   = `"start": "earliest", "sink": "{mysink}"`
	gridQueue  = "POST /topics/{bus}/eventsubscriptions/{queue}"
	gridTokens = version + ` {"lockTokens": ["{receipt}"]}`
)

var probes = []probe{
	{request: "POST /events " + anEvent, want: 202, varies: true},
	{request: "OPTIONS /events", want: 200},
	{request: "POST /buses/{bus}/events " + ofTenant, want: 202, varies: true},
	{request: "POST /buses/.system/events " + anEvent, want: 403},
	{request: "OPTIONS /buses/{bus}/events", want: 200},
	{request: "POST /topics/{bus}:publish" + version + " " + ofTenant, want: 200},

	{request: "GET /buses/{bus}/events?order=newest", want: 200},
	{request: "GET /buses/{home}/events?id={event}-0&source=/{event}&type={type}", want: 200},
	{request: "GET /buses/{home}/events?after={position}&limit=1", want: 200},
	{request: "GET /buses/{home}/events?from={position}&to={position}", want: 200},
	{request: `GET /buses/{home}/events?filter={"exact":{"data.value":"{event}"}}`, want: 200},
	{request: "GET /buses/.system/events?limit=1000", want: 200},
	{request: `GET /buses/.system/events?filter={"exact":{"subject":"{hook}"}}`, want: 200},
	{request: "GET /buses/{bus}/events/{position}", want: 200},
	{request: "GET /buses/{home}/events/{test}", want: 200},
	{request: "GET /buses/{bus}/events/{position}/trace", want: 200},
	{request: "GET /buses/{home}/events/{position}/trace?subscription={hook}", want: 200},
	{request: "GET /buses/{home}/events/{test}/trace", want: 200},

	{request: "GET /buses?all=true", want: 200},
	{request: "GET /buses/{bus}", want: 200},
	{request: "GET /buses/.system", want: 200},
	{request: `PUT /buses/{bus} {"dedupwindow": "1h", "maxbytes": 16777216}`, want: 200},
	{request: "DELETE /buses/{bus}", want: 409},
	{request: "GET /buses/{bus}/types", want: 200},
	{request: "GET /buses/.system/types", want: 200},
	{request: "GET /buses/{home}/types?after={event}&limit=1", want: 200},
	{request: "GET /buses/{bus}/types/{type}", want: 200},
	{request: "GET /buses/{home}/types/{event}", want: 200},
	{request: `PUT /buses/{bus}/types/spare {"description": "changed"}`, want: 200},
	{request: "DELETE /buses/{bus}/types/spare", want: 200, undo: func(w *world, p plot) {
		w.Do("PUT", p.fill("/buses/{bus}/types/spare"), `{}`).Want(201)
	}},

	{request: "GET /sources", want: 200},
	{request: "GET /sources?bus={bus}&tenant={tenant}", want: 200},
	{request: "GET /sources/{source}", want: 200},
	{request: "GET /sources/{source}/status", want: 200},
	{request: `PUT /sources/{source} {"kind": "generic", "bus": "{home}", "secrets": ["key"], "verify": {"header": "X-Key"}}`, want: 200, sharedName: true, undo: putSourceBack},
	{request: `PUT /sources/{mysource} {"kind": "generic", "bus": "{bus}", "secrets": ["key"], "verify": {"header": "X-Key"}}`, want: 200, undo: putSourceBack},
	{request: "DELETE /sources/{source}", want: 200, undo: putSourceBack},
	// A source's URL is public, and only the sender's signature admits to it.
	{request: "POST /sources/{mysource}/events {}", want: 401},
	{request: "OPTIONS /sources/{mysource}/events", want: 200},

	{request: "GET /subscriptions", want: 200},
	{request: "GET /subscriptions?bus={bus}&tenant={tenant}", want: 200},
	{request: "GET /subscriptions?q={hook}", want: 200},
	{request: "GET /subscriptions?label={hook}={hook}", want: 200},
	{request: "GET /subscriptions?after={hook}&limit=1", want: 200},
	{request: "GET /statuses", want: 200},
	{request: "GET /statuses?bus={bus}&tenant={tenant}", want: 200},
	{request: "GET /statuses?q={hook}&label={hook}", want: 200},
	{request: "GET /statuses?after={hook}&limit=1&state=active", want: 200, before: (*world).rest},
	{request: "OPTIONS /subscriptions", want: 200},
	{request: "OPTIONS /subscriptions/{hook}", want: 200},
	{request: "GET /subscriptions/{hook}", want: 200},
	{request: `POST /subscriptions {"bus": "{bus}", ` + catchAll + `}`, want: 201, denied: hasSubscriptions},
	{request: `POST /subscriptions {"bus": "{home}", "tenant": "{tenant}", ` + catchAll + `}`, want: 201, denied: hasSubscriptions},
	{request: `POST /subscriptions {"bus": ".system", ` + catchAll + `}`, want: 201, denied: hasSubscriptions},
	{request: `POST /subscriptions {"bus": "{home}", "reply": {"bus": "{bus}"}, "sink": "{mysink}"}`, want: 201,
		denied: func(r resource.Rights) bool { return hasSubscriptions(r) || !hasScope(r, "publish") }},
	{request: `POST /subscriptions {"name": "{picky}", "bus": "{home}", "protocol": "PULL"}`, want: 409, sharedName: true,
		denied: func(r resource.Rights) bool { return r.Tenant != "" }},
	{request: `PUT /subscriptions/{picky} {"protocol": "PULL", "filter": {"sql92": "data.value > 2"}}`, want: 200},
	{request: `PUT /subscriptions/{mypicky} {"protocol": "PULL", "tenant": "{tenant}"}`, want: 200},
	{request: `PUT /subscriptions/{picky} {"protocol": "PULL", "id": "another"}`, want: 400},
	{request: `PUT /subscriptions/{picky} {"protocol": "PULL"}`, ifMatch: `"1"`, want: 412},
	{request: `PUT /subscriptions/{picky} {"sink": "{mysink}", "protocol": "HTTP", "reply": {"bus": "{bus}"}, "filter": {"sql": "FALSE"}}`, want: 200,
		denied: func(r resource.Rights) bool { return !hasScope(r, "publish") }},
	{request: "DELETE /subscriptions/{picky}", ifMatch: `"1"`, want: 412},
	{request: "DELETE /subscriptions/{picky}", want: 200, undo: func(w *world, p plot) { w.subscribe(p, pickySubscription) }},
	{request: `POST /subscriptions/{hook}/signingsecrets/rotate {"overlap": "0s"}`, want: 200},
	{request: "POST /subscriptions/{hook}/signingsecrets/rotate {}", ifMatch: `"1"`, want: 412},

	{request: `POST /evaluate {"bus": "{bus}", "last": 100, ` + nearMiss + `}`, want: 200},
	{request: `POST /evaluate {"bus": ".system", "last": 100, "filter": {"exact": {"subject": "{hook}"}}}`, want: 200},
	{request: `POST /evaluate {"bus": "{home}", "tenant": "{tenant}", "last": 100, "transformer": {"jq": ".data.value + 1"}}`, want: 200},
	{request: `POST /evaluate {"bus": "{bus}", "types": ["{type}"], "filter": {"exact": {"data.none": 1}}, "event": ` + ofTenant + `}`, want: 200},
	{request: `POST /evaluate {"subscription": "{picky}", "last": 100}`, want: 200},
	{request: `POST /evaluate {"subscription": "{hook}", "bus": "{bus}", "last": 100, ` + nearMiss + `}`, want: 200},

	{request: "POST /subscriptions/{hook}/pause", want: 200},
	{request: "POST /subscriptions/{hook}/resume", want: 200},
	{request: "POST /subscriptions/{hook}/retry {}", want: 200},
	{request: `POST /subscriptions/{queue}/retry {"position": "{position}"}`, want: 409},
	{request: `POST /subscriptions/{hook}/replay {"from": "earliest"}`, want: 202, before: (*world).rest},
	{request: `POST /subscriptions/{picky}/replay {"from": "{position}", "to": "{position}"}`, want: 202, varies: true, before: (*world).rest},
	{request: `POST /subscriptions/{hook}/resend {"position": "{position}"}`, want: 202, before: (*world).rest},
	{request: `POST /subscriptions/{hook}/resend {"position": "{position}", "force": true}`, want: 202},
	{request: `POST /subscriptions/{hook}/resend {"position": "{test}", "force": true}`, want: 202},
	{request: "POST /subscriptions/{hook}/test {}", want: 202},
	{request: `POST /subscriptions/{hook}/test {"event": ` + ofTenant + `}`, want: 202},
	{request: "GET /subscriptions/{hook}/status", want: 200},
	{request: "GET /subscriptions/{picky}/status", want: 200},
	{request: "GET /subscriptions/{queue}/backlog", want: 200},
	{request: "GET /subscriptions/{hook}/attempts", want: 200},
	{request: "GET /subscriptions/{hook}/deadletters", want: 200},
	{request: `GET /subscriptions/{hook}/deadletters?filter={"exact":{"data.value":"{event}"}}`, want: 200, before: (*world).rest},
	{request: "GET /subscriptions/{hook}/deadletters?after={cursor}", want: 200, varies: true},
	{request: "GET /subscriptions/{hook}/deadletters/causes", want: 200},
	{request: `POST /subscriptions/{hook}/deadletters/redrive {"positions": ["{position}"]}`, want: 202, before: makeDeadLetter},
	{request: "DELETE /subscriptions/{hook}/deadletters?position={position}", want: 200, before: makeDeadLetter},

	{request: `POST /subscriptions/{queue}/extend {"receipts": ["{receipt}"], "lease": "2h"}`, want: 200},
	{request: `POST /subscriptions/{queue}/release {"receipts": ["{receipt}"], "delay": "1h"}`, want: 200},
	{request: `POST /subscriptions/{queue}/reject {"receipts": ["{receipt}"]}`, want: 200},
	{request: `POST /subscriptions/{queue}/ack {"receipts": ["{receipt}"]}`, want: 200},
	{request: `POST /subscriptions/{queue}/receive {"max": 100, "ack": ["{receipt}"]}`, want: 200, varies: true},
	{request: gridQueue + ":receive" + version + "&maxWaitTime=0", want: 200, varies: true},
	{request: gridQueue + ":renewLock" + gridTokens, want: 200},
	{request: gridQueue + ":release" + gridTokens, want: 200},
	{request: gridQueue + ":reject" + gridTokens, want: 200},
	{request: gridQueue + ":acknowledge" + gridTokens, want: 200},

	{request: "GET /whoami", want: 200},
	{request: "GET /stats", want: 200},
	{request: "GET /backup", want: 200},
	{request: "GET /metrics", want: 200},
	{request: "GET /healthz", want: 200},
	{request: "GET /readyz", want: 200},
	{request: "GET /openapi.yaml", want: 200},
	{request: "GET /", want: 200},

	{request: "GET /tokens?tenant={tenant}", want: 200},
	{request: `POST /tokens {"scopes": ["admin"], "tenant": "{tenant}"}`, want: 201},
	{request: "GET /tokens/{token}", want: 200},
	{request: "GET /tenants", want: 200},
	// Only the last caller may do these, and nothing comes after them.
	{request: "DELETE /tokens/{token}", want: 200},
	{request: "DELETE /tenants/{tenant}", want: 200, before: (*world).rest},
}

func hasSubscriptions(r resource.Rights) bool { return r.Subscriptions != nil }

func hasScope(r resource.Rights, scope resource.Scope) bool {
	byAdmin := slices.Contains(r.Scopes, "admin") && (scope != "publish" || r.Tenant == "")
	return scope == "any" || byAdmin || slices.Contains(r.Scopes, scope)
}

func putSourceBack(w *world, p plot) {
	w.Do("PUT", p.fill("/sources/{source}"), p.owned(sourceSettings))
}

func makeDeadLetter(w *world, p plot) {
	w.rest(p)
	w.Do("POST", p.fill("/subscriptions/{hook}/resend"), p.fill(`{"position": "{position}", "force": true}`)).Want(202)
	w.rest(p)
	apptest.Eventually(w.t, "the dead letter", func() bool {
		return strings.Contains(w.Do("GET", p.fill("/subscriptions/{hook}/deadletters?limit=1000"), "").Body, p.fill(`"{position}"`))
	})
}
