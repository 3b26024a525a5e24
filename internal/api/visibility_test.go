package api_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/resource"
)

// A visitor is a stored token, with the plot that is its own.
type visitor struct {
	name string
	home plot
	resource.Rights
	// ended is set for a token that has expired or was revoked.
	ended bool

	*world
	authorization string
	sink          *apptest.Sink
}

func (w *world) visitors() []*visitor {
	type names = []string
	scopes := func(s ...resource.Scope) []resource.Scope { return s }
	admin, acme, near := scopes("admin"), w.near["{tenant}"], names{"default"}
	three := names{w.near["{hook}"], w.near["{queue}"], w.near["{picky}"]}
	all := []*visitor{
		{name: "revoked", Rights: resource.Rights{Scopes: admin}, ended: true},
		{name: "tenant", Rights: resource.Rights{Scopes: admin, Tenant: acme}},
		{name: "tenant-on-a-bus", Rights: resource.Rights{Scopes: admin, Tenant: acme, Buses: near}},
		{name: "tenant-that-publishes", Rights: resource.Rights{Scopes: scopes("admin", "publish"), Tenant: acme, Buses: near}},
		{name: "bus", Rights: resource.Rights{Scopes: admin, Buses: names{w.far["{bus}"]}}, home: w.far},
		{name: "subscriptions", Rights: resource.Rights{Scopes: admin, Subscriptions: three}},
		{name: "worker", Rights: resource.Rights{Scopes: scopes("consume"), Subscriptions: three, Buses: near}},
		{name: "tenant-that-reads", Rights: resource.Rights{Scopes: scopes("read"), Tenant: acme}},
		{name: "publish", Rights: resource.Rights{Scopes: scopes("publish")}},
		{name: "read", Rights: resource.Rights{Scopes: scopes("read")}},
		{name: "consume", Rights: resource.Rights{Scopes: scopes("consume")}},
		{name: "admin", Rights: resource.Rights{Scopes: admin}},
	}
	for _, v := range all {
		v.authorization = w.newToken(resource.TokenSettings{Name: v.name, Rights: v.Rights})
	}
	w.Do("GET", "/whoami", "", "Authorization", all[0].authorization).Want(200)
	w.Do("DELETE", "/tokens/revoked", "").Want(200)
	// It is made last, since a later token would take its place in the store.
	expired := &visitor{name: "expired", Rights: resource.Rights{Scopes: admin}, ended: true}
	expired.authorization = w.newToken(resource.TokenSettings{Rights: expired.Rights, Expires: "10ms"})
	apptest.Eventually(w.t, "the token to expire", func() bool { return w.Do("GET", "/whoami", "", "Authorization", expired.authorization).Status == 401 })
	all = append([]*visitor{expired}, all...)
	for _, v := range all {
		if v.home == nil {
			v.home = w.near
		}
		v.world, v.sink, v.home = w, apptest.NewSink(w.t), maps.Clone(v.home)
		maps.Copy(v.home, plot{"{home}": v.home["{bus}"], "{mysource}": v.home["{source}"], "{mypicky}": v.home["{picky}"], "{mysink}": v.sink.URL})
	}
	return all
}

// TestVisibility sends every operation with every kind of token, and names in it both what is the token's own and what
// is hidden from it. The visitors take turns, so that a change to what is hidden can be laid at one's door.
func TestVisibility(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	visitors, untried := w.visitors(), operations()
	documented := make([]*openapi3.Operation, len(probes))
	for i, p := range probes {
		method, path, _ := p.parts(visitors[0].home)
		_, router := spec()
		route, _, err := router.FindRoute(httptest.NewRequest(method, path, nil))
		if err != nil {
			t.Fatalf("%s: %v", p.request, err)
		}
		documented[i] = route.Operation
		delete(untried, method+" "+route.Path)
	}
	for name := range untried {
		t.Errorf("%s has no request among the probes", name)
	}

	if testing.Short() {
		visitors = slices.DeleteFunc(visitors, func(v *visitor) bool { return v.name != "tenant-that-publishes" && v.name != "bus" })
	}
	for _, v := range visitors {
		if !v.ended && hasScope(v.Rights, "read") {
			v.checkCounts()
			v.checkLogs()
		}
	}
	for _, v := range visitors {
		before := w.foreignState(v.Rights)
		for i, p := range probes {
			v.tryOwn(p, documented[i])
			v.tryForeign(p, documented[i])
		}
		if v.name != "admin" { // That one has deleted its plot.
			w.rest(v.home)
		}
		for path, after := range w.foreignState(v.Rights) {
			if after != before[path] {
				v.errorf("%s has changed from\n%s\nto\n%s", path, before[path], after)
			}
		}
		v.wantNoMarker("its sink", fmt.Sprint(v.sink.Got("")), "")
	}
	for _, p := range w.plots {
		got := fmt.Sprint(w.sinks[p["{hook}"]].Got(""))
		if found := w.foreignMarkers(resource.Rights{Tenant: p["{tenant}"], Buses: []string{p["{bus}"]}}, got, ""); len(found) > 0 {
			t.Errorf("the sink of %s has received %v", p["{hook}"], found)
		}
	}
}

func (v *visitor) errorf(format string, args ...any) {
	v.t.Helper()
	v.t.Errorf("as %s: %s", v.name, fmt.Sprintf(format, args...))
}

func (v *visitor) wantNoMarker(where, text, sent string) {
	if found := v.foreignMarkers(v.Rights, text, sent); len(found) > 0 {
		v.errorf("%s gives away %v: %.1000s", where, found, text)
	}
}

// do is Do as the visitor, and looks for markers in the answer.
func (v *visitor) do(method, path, body string, headers ...string) apptest.Response {
	r := v.Do(method, path, body, append(headers, "Authorization", v.authorization)...)
	// Whoever may take a backup sees all.
	if path != "/backup" || r.Status != http.StatusOK {
		v.wantNoMarker(method+" "+path+" "+body, fmt.Sprint(r.Header, r.Body), path+" "+body)
	}
	return r
}

func (p probe) parts(values plot) (method, path, body string) {
	method, rest, _ := strings.Cut(values.fill(p.request), " ")
	path, body, _ = strings.Cut(rest, " ")
	return method, path, body
}

func (v *visitor) send(p probe, op *openapi3.Operation, values plot) apptest.Response {
	if p.before != nil && v.may(op) {
		p.before(v.world, v.home)
	}
	method, path, body := p.parts(values)
	r := v.do(method, path, body, "If-Match", p.ifMatch)
	if r.Status < 300 && p.undo != nil {
		p.undo(v.world, v.home)
	}
	// A new subscription is given time to deliver all that it takes.
	if id, made := strings.CutPrefix(r.Header.Get("Location"), "/subscriptions/"); made {
		v.await(id)
		if s := apptest.Decode[struct{ Tenant string }](v.Do("DELETE", "/subscriptions/"+id, "").Want(200)); v.Tenant != "" && s.Tenant != v.Tenant {
			v.errorf("%s has made a subscription of the tenant %q", p.request, s.Tenant)
		}
	}
	return r
}

// may goes by what openapi.yaml says of an operation.
func (v *visitor) may(op *openapi3.Operation) bool {
	scope, guarded := op.Extensions["x-scope"].(string)
	wholeBuses := v.Tenant == "" && v.Subscriptions == nil
	narrowing := op.Extensions["x-narrowing"]
	return !guarded || !v.ended && hasScope(v.Rights, resource.Scope(scope)) &&
		(narrowing == nil || wholeBuses && (narrowing == "buses" || v.Buses == nil))
}

func (v *visitor) tryOwn(p probe, op *openapi3.Operation) {
	_, path, body := p.parts(v.home)
	onSystem := !seesBus(v.Rights, resource.SystemBus) && strings.Contains(p.request, resource.SystemBus)
	want := p.want
	switch {
	case v.ended && !v.may(op):
		want = 401
	case onSystem && strings.Contains(path, resource.SystemBus):
		want = 404
	case !v.may(op) || p.denied != nil && p.denied(v.Rights):
		want = 403
	case onSystem && path == "/subscriptions" && body != "":
		want = 400
	case onSystem, path == "/events" && !seesBus(v.Rights, resource.DefaultBus):
		want = 404
	}
	if r := v.send(p, op, v.home); r.Status != want {
		v.errorf("%s: got %d, want %d: %.500s", v.home.fill(p.request), r.Status, want, r.Body)
	}
}

// hides reports whether another plot's value for a placeholder names something that does not exist for the visitor.
func (v *visitor) hides(other plot, name string) bool {
	switch {
	case other[name] == "" || other[name] == v.home[name] || name == "{sink}":
		return false
	case name == "{tenant}":
		// Whoever has no tenant may name any.
		return v.Tenant != ""
	case name == "{position}" || name == "{test}":
		// On another bus a position is that of another event.
		return other["{bus}"] == v.home["{bus}"] && !other.sees(v.Rights, name)
	}
	return !other.sees(v.Rights, name)
}

// tryForeign takes each placeholder in turn, and those after it, from each other plot.
func (v *visitor) tryForeign(p probe, op *openapi3.Operation) {
	names := slices.Compact(placeholder.FindAllString(p.request, -1))
	for _, other := range v.plots {
		for i, name := range names {
			if !v.hides(other, name) || slices.Contains(names[:i], name) {
				continue
			}
			foreign, absent := maps.Clone(v.home), maps.Clone(v.home)
			for _, name := range names[i:] {
				if name == "{bus}" || v.hides(other, name) {
					foreign[name], absent[name] = other[name], other[name]
				}
				if v.hides(other, name) {
					absent[name] = unused(other[name])
				}
			}
			r := v.wantSameAnswer(p, op, foreign, absent)
			if v.mustNotFind(p, op, name) && r.Status != http.StatusNotFound {
				v.errorf("%s: got %d, want 404: %.500s", foreign.fill(p.request), r.Status, r.Body)
			}
		}
	}
}

// mustNotFind reports whether a hidden value for the placeholder is a 404, whatever the visitor's scopes are.
func (v *visitor) mustNotFind(p probe, op *openapi3.Operation, name string) bool {
	inPath := slices.ContainsFunc([]string{"buses", "topics", "sources", "subscriptions"}, func(kind string) bool {
		return strings.Contains(p.request, " /"+kind+"/"+name)
	})
	// A PUT would make the source, and OPTIONS looks no subscription up.
	exempt := v.may(op) && (p.sharedName || op.OperationID == "getSubscriptionFeatures")
	return inPath && !exempt
}

// unused returns a name, a position or a receipt that nothing has. It is as long as the given one, and sorts next to it.
func unused(value string) string {
	if last := len(value) - 1; value[last] != '1' {
		return value[:last] + "1"
	}
	return value[:len(value)-1] + "2"
}

var timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)

func (v *visitor) wantSameAnswer(p probe, op *openapi3.Operation, foreign, absent plot) apptest.Response {
	got := v.send(p, op, foreign)
	if p.sharedName && got.Status == http.StatusConflict && v.Tenant == "" && v.Subscriptions == nil {
		return got
	}
	want := v.send(p, op, absent)
	// An answer may repeat what the request has named.
	text := func(r apptest.Response) string {
		r.Header.Del("Date")
		text := timestamp.ReplaceAllString(fmt.Sprint(r.Status, r.Header, r.Body), "")
		for name, value := range absent {
			if value != foreign[name] {
				text = strings.ReplaceAll(text, value, foreign[name])
			}
		}
		return text
	}
	if got.Status != want.Status || (got.Status >= 300 || !p.varies) && text(got) != text(want) {
		v.errorf("%s is answered\n%.1000s\nand for what does not exist\n%.1000s", foreign.fill(p.request), text(got), text(want))
	}
	return got
}

func wantCount[T comparable](v *visitor, what string, got, want T) {
	if got != want {
		v.errorf("%s is %+v, want %+v", what, got, want)
	}
}

// checkCounts holds the visitor's numbers against what the admin is told of the things that the visitor sees.
func (v *visitor) checkCounts() {
	type totals struct{ Subscriptions, Backlog, DeadLetters, DeadLettered uint64 }
	var want totals
	var sources, atHome int
	for _, p := range v.plots {
		if p.sees(v.Rights, "{source}") {
			sources++
		}
		for _, name := range plantedSubscriptions {
			if !p.sees(v.Rights, name) {
				continue
			}
			s := v.Status(p[name])
			want = totals{want.Subscriptions + 1, want.Backlog + s.Backlog, want.DeadLetters + s.DeadLetters, want.DeadLettered + s.DeadLettered}
			if s.Bus == v.home["{bus}"] {
				atHome++
			}
		}
	}
	get := func(path string) apptest.Response { return v.do("GET", v.home.fill(path), "").Want(200) }
	wantCount(v, "/stats", apptest.Decode[totals](get("/stats")), want)
	wantCount(v, "the length of /subscriptions", len(apptest.Decode[[]any](get("/subscriptions"))), int(want.Subscriptions))
	wantCount(v, "the length of /statuses", len(apptest.Decode[[]any](get("/statuses"))), int(want.Subscriptions))
	wantCount(v, "the length of /sources", len(apptest.Decode[[]any](get("/sources"))), sources)
	wantCount(v, "a trace's total", apptest.Decode[struct{ Total int }](get("/buses/{bus}/events/{position}/trace")).Total, atHome)
	bus := apptest.Decode[resource.Bus](get("/buses/{bus}"))
	wantCount(v, "a bus's subscriptions", bus.Subscriptions, atHome)

	own, _ := v.log(v.Rights, bus.Name)
	sample := v.do("POST", "/evaluate", v.home.fill(`{"bus": "{bus}", "last": 100}`)).Want(200)
	wantCount(v, "a dry run's count", apptest.Decode[struct{ Count int }](sample).Count, len(own))
	if stats := apptest.Decode[resource.Stats](get("/stats")); v.Tenant != "" {
		wantCount(v, "a bus's bytes", bus.Bytes, 0)
		wantCount(v, "the accepted events", stats.Accepted, 0)
		wantCount(v, "the replicas", len(stats.Replicas), 0)
		violated := get("/buses/{bus}/types/" + v.plots[0]["{type}"])
		wantCount(v, "a type's violations by others", apptest.Decode[struct{ Violations int }](violated).Violations, 0)
	} else if v.Buses != nil {
		wantCount(v, "the accepted events", stats.Accepted, uint64(len(own)))
	}
}

// checkLogs reads each log as a list and as a live tail. The visitor's own events were planted last, so a tail that has
// given those has passed over all the others.
func (v *visitor) checkLogs() {
	for _, bus := range []string{v.near["{bus}"], v.far["{bus}"], resource.SystemBus} {
		path := "/buses/" + bus + "/events?from=earliest"
		if !seesBus(v.Rights, bus) {
			v.do("GET", path, "").Want(404)
			v.do("GET", path, "", "Accept", "text/event-stream").Want(404)
			continue
		}
		own, _ := v.log(v.Rights, bus)
		// The end is fixed, since system events about trouble come in their own time.
		list := v.do("GET", path+"&limit=1000&to="+own[len(own)-1].Position, "").Want(200)
		wantCount(v, path, fmt.Sprint(apptest.Decode[[]logged](list)), fmt.Sprint(own))
		wantCount(v, "Eventbus-Searched", list.Header.Get("Eventbus-Searched"), strconv.Itoa(len(own)))
		next := v.Tail(path, "Authorization", v.authorization)
		for _, e := range own {
			position, data := next()
			v.wantNoMarker("the tail of "+bus, data, "")
			wantCount(v, "the next position in the tail of "+bus, position, e.Position)
		}
	}
}
