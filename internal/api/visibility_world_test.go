package api_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/quota"
	"github.com/eventbus/eventbus/internal/resource"
)

// This file has the installation that TestVisibility looks at, and says who may see what of it. It follows
// docs/tokens.md and docs/tenants.md, and uses nothing of package access.

// marker matches the name of anything that was planted. Every text within a thing repeats the thing's marker. The
// underscore keeps random ids and signatures from matching.
var marker = regexp.MustCompile(`zq_[a-z0-9]+`)

// A plot is what one tenant, or the operator, has on one bus. It maps the placeholders of requests to its own values.
type plot map[string]string

var placeholder = regexp.MustCompile(`\{[a-z]+\}`)

func (p plot) fill(template string) string {
	return placeholder.ReplaceAllStringFunc(template, func(name string) string { return p[name] })
}

// owned completes the JSON of something that has the plot's tenant, if there is one.
func (p plot) owned(template string) string {
	if p["{tenant}"] != "" {
		template = `{"tenant": "{tenant}", ` + template[1:]
	}
	return p.fill(template)
}

var (
	plantedSubscriptions = []string{"{hook}", "{queue}", "{picky}"}
	plantedNames         = append([]string{"{source}", "{token}", "{type}", "{event}"}, plantedSubscriptions...)
)

func seesBus(r resource.Rights, bus string) bool {
	if r.Buses != nil {
		return slices.Contains(r.Buses, bus)
	}
	return bus != resource.SystemBus || r.Subscriptions == nil
}

// sees reports whether the thing that a placeholder stands for exists for a token.
func (p plot) sees(r resource.Rights, name string) bool {
	onBus, ofTenant := seesBus(r, p["{bus}"]), r.Tenant == "" || r.Tenant == p["{tenant}"]
	switch name {
	case "{bus}", "{type}":
		return onBus
	case "{token}":
		return ofTenant && seesBus(r, resource.SystemBus)
	case "{hook}", "{queue}", "{picky}", "{test}", "{receipt}", "{cursor}":
		return onBus && ofTenant && (r.Subscriptions == nil || slices.Contains(r.Subscriptions, p["{hook}"]))
	}
	return onBus && ofTenant
}

// A world is a bus with its plots, as an admin without any narrowing has it.
type world struct {
	*apptest.Bus
	t     *testing.T
	plots []plot
	sinks map[string]*apptest.Sink // They are by the id of their subscription.
	// near is on the default bus, and far is the same tenant's on another.
	near, far plot
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, sinks: map[string]*apptest.Sink{}}
	w.Bus = apptest.Start(t, withTokens, func(c *app.Config) {
		c.AllowTenantSinks = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
		c.TenantQuotas = quota.Limits{Requests: 1e6, Changes: 1e6}
	})
	w.Token = "tok-admin"
	for _, bus := range []string{"default", "zq_farbus"} {
		w.Do("PUT", "/buses/"+bus, `{"dedupwindow": "1h", "maxbytes": 16777216}`)
		w.Do("PUT", "/buses/"+bus+"/types/spare", `{}`).Want(201)
	}
	w.plant("operator", "default", "", 4)
	w.plant("neighbour", "default", "zq_neighbourtenant", 3)
	w.far = w.plant("distant", "zq_farbus", "zq_acme", 2)
	w.near = w.plant("near", "default", "zq_acme", 1)
	for _, p := range w.plots {
		w.rest(p)
		link := w.Do("GET", p.fill("/subscriptions/{hook}/deadletters?limit=1"), "").Want(200).Header.Get("Link")
		p["{cursor}"] = regexp.MustCompile(`after=([^&>]+)`).FindStringSubmatch(link)[1]
	}
	return w
}

const (
	pickySubscription = `{"name": "{picky}", "bus": "{bus}", "protocol": "PULL", "start": "earliest", "source": "{only}",
		"filter": {"sql92": "data.value > 1"}}`
	sourceSettings = `{"kind": "generic", "bus": "{bus}", "verify": {"header": "X-{source}"}, "secrets": ["key"]}`
)

// plant gives a plot its subscriptions, source, token and declared type, and with twice size events a history: dead
// letters, attempts, a backlog, a lease, filter errors, violations, a refusal, and the system events about those.
func (w *world) plant(name, bus, tenant string, size int) plot {
	sink := apptest.NewSink(w.t)
	p := plot{"{bus}": bus, "{tenant}": tenant, "{sink}": sink.URL}
	for _, kind := range plantedNames {
		p[kind] = "zq_" + name + strings.Trim(kind, "{}")
	}
	w.plots, w.sinks[p["{hook}"]] = append(w.plots, p), sink
	sink.Answer(400, p["{hook}"])

	w.subscribe(p, `{"name": "{hook}", "bus": "{bus}", "description": "{hook}", "labels": {"{hook}": "{hook}"}, "source": "{only}",
		"sink": "{sink}/{hook}", "protocolsettings": {"headers": {"X-{hook}": "{hook}"}}, "delivery": {"retry": {"attempts": 1}}}`)
	w.subscribe(p, `{"name": "{queue}", "bus": "{bus}", "protocol": "PULL", "source": "{only}", "delivery": {"timeout": "1h"}}`)
	w.subscribe(p, pickySubscription)
	w.Do("PUT", p.fill("/sources/{source}"), p.owned(sourceSettings)).Want(201)
	w.Do("POST", p.fill("/sources/{source}/events"), `{}`, p.fill("X-{source}"), "wrong").Want(401)
	w.Do("POST", "/tokens", p.owned(`{"name": "{token}", "scopes": ["read"]}`)).Want(201)
	w.Do("PUT", p.fill("/buses/{bus}/types/{type}"), p.fill(`{"description": "{type}", "validation": "warn",
		"schema": {"type": "object", "additionalProperties": false, "properties": {"{type}": {}}}}`)).Want(201)

	// The operator's test event names a tenant, and is still no more that tenant's than its subscription is.
	test := fmt.Sprintf(`{"event": {"id": "{hook}", "source": "/{hook}", "type": "{hook}", "tenant": %q}}`, cmp.Or(tenant, "zq_acme"))
	tested := w.Do("POST", p.fill("/subscriptions/{hook}/test"), p.fill(test))
	p["{test}"] = apptest.Decode[struct{ Position string }](tested.Want(202)).Position
	for i := range 2 * size {
		e := fmt.Sprintf(`{"id": "{event}-%d", "source": "/{event}", "type": %q, "data": {"{event}": 1, "value": "{event}"}}`, i, []string{"{type}", "{event}"}[i%2])
		p["{position}"] = accepted(w.Do("POST", p.fill("/buses/{bus}/events"), p.owned(e)))[0].Position.String()
	}
	p["{receipt}"] = receive(w.Bus, p["{queue}"], `{"wait": "50s"}`)[0].Receipt
	return p
}

// subscribe lets a tenant's subscription take all that it is given. The operator's keeps to its plot's events.
func (w *world) subscribe(p plot, template string) {
	only := ""
	if p["{tenant}"] == "" {
		only = `"source": "/{event}",`
	}
	w.Subscribe(p.owned(strings.Replace(template, `"source": "{only}",`, only, 1)))
}

// rest waits until a plot's subscriptions have done all that they will do without a worker.
func (w *world) rest(p plot) {
	for _, name := range plantedSubscriptions {
		w.await(p[name])
	}
}

func (w *world) await(id string) {
	apptest.Eventually(w.t, id+" to come to rest", func() bool {
		s := w.Status(id)
		return s.Lag == 0 && (s.Backlog == 0 || s.Pull != nil) && (s.Replay == nil || s.Replay.State != resource.ReplayScanning)
	})
}

// foreignMarkers returns those in a text that a token may not know of, and has not sent itself.
func (w *world) foreignMarkers(r resource.Rights, text, sent string) []string {
	known := marker.FindAllString(sent, -1)
	for _, p := range w.plots {
		for name, value := range p {
			if p.sees(r, name) {
				known = append(known, value)
			}
		}
	}
	found := marker.FindAllString(strings.ToLower(text), -1)
	return slices.DeleteFunc(found, func(m string) bool { return slices.Contains(known, m) })
}

// A logged is an event as a list or a tail has it.
type logged struct {
	Position string
	Event    struct{ Tenant string }
}

// log returns the events of a bus that a token sees, and those that it does not.
func (w *world) log(r resource.Rights, bus string) (own, foreign []logged) {
	for _, e := range apptest.Decode[[]logged](w.Do("GET", "/buses/"+bus+"/events?limit=1000", "").Want(200)) {
		if seesBus(r, bus) && cmp.Or(r.Tenant, e.Event.Tenant) == e.Event.Tenant {
			own = append(own, e)
		} else {
			foreign = append(foreign, e)
		}
	}
	return own, foreign
}

// progress is the part of a status that moves with the events of others.
var progress = regexp.MustCompile(`"position":"[-0-9]+","lag":\d+`)

// foreignState returns, by path, all that is hidden from a token.
func (w *world) foreignState(r resource.Rights) map[string]string {
	history := []string{"", "/status", "/attempts", "/backlog", "/deadletters"}
	state := map[string]string{}
	for _, p := range w.plots {
		read := func(name, path string, suffixes ...string) {
			for i := 0; i < len(suffixes) && !p.sees(r, name); i++ {
				path := p.fill(path + suffixes[i])
				state[path] = progress.ReplaceAllString(w.Do("GET", path, "").Want(200).Body, "")
			}
		}
		for _, name := range plantedSubscriptions {
			read(name, "/subscriptions/"+name, history...)
		}
		read("{source}", "/sources/{source}", "", "/status")
		read("{token}", "/tokens/{token}", "")
		read("{bus}", "/buses/{bus}/types", "")
		read("{bus}", "/subscriptions?bus={bus}", "")
		read("{bus}", "/sources?bus={bus}", "")
		_, foreign := w.log(r, p["{bus}"])
		state[p.fill("/buses/{bus}/events")] = fmt.Sprint(foreign)
	}
	return state
}

// newToken returns the value of an Authorization header.
func (w *world) newToken(settings resource.TokenSettings) string {
	body, err := json.Marshal(settings)
	if err != nil {
		w.t.Fatal(err)
	}
	return "Bearer " + apptest.Decode[resource.Token](w.Do("POST", "/tokens", string(body)).Want(201)).Secret
}
