package api_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/eventbus/eventbus/internal/apptest"
)

// systemEvents returns a line for each, and all their text.
func systemEvents(b *apptest.Bus) (lines []string, text string) {
	r := b.Do("GET", "/buses/.system/events", "").Want(200)
	for _, e := range gjson.Get(r.Body, "#.event").Array() {
		line := fmt.Sprint(strings.TrimPrefix(e.Get("type").Str, "eventbus."), " ", e.Get("subject"), " ", e.Get("tenant"), " ", e.Get("actor"), " ", e.Get("data.changed"))
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	return lines, r.Body
}

func TestTheAuditTrail(t *testing.T) {
	t.Parallel()
	b, sink := startWithTokens(t)
	ops := bearer(b, `{"name": "ops", "scopes": ["admin"]}`)
	hook := `{"name": "s", "tenant": "acme", "sink": "` + sink.URL + `/hush-path", "protocolsettings": {"headers": {"X-Api-Key": "hush-%d"}}}`
	want := []string{"token.created ops flag:3"}
	for _, step := range [][4]string{
		{"PUT", "/buses/shop", `{}`, "bus.created shop ops"},
		{"PUT", "/buses/shop", `{}`, ""},
		{"PUT", "/buses/shop", `{"retention": "1d"}`, `bus.updated shop ops ["retention"]`},
		{"DELETE", "/buses/shop", "", "bus.deleted shop ops"},
		{"PUT", "/buses/default/types/t", `{}`, "type.created t ops"},
		{"PUT", "/buses/default/types/t", `{"description": "d"}`, `type.updated t ops ["description"]`},
		{"DELETE", "/buses/default/types/t", "", "type.deleted t ops"},
		{"PUT", "/sources/in", `{"kind": "github", "tenant": "acme", "secrets": ["hush-1"]}`, "source.created in acme ops"},
		{"PUT", "/sources/in", `{"kind": "github", "tenant": "acme", "secrets": ["hush-2"]}`, `source.updated in acme ops ["secrets"]`},
		{"DELETE", "/sources/in", "", "source.deleted in acme ops"},
		{"POST", "/subscriptions", fmt.Sprintf(hook, 1), "subscription.created s acme ops"},
		{"PUT", "/subscriptions/s", fmt.Sprintf(hook, 1), ""},
		{"PUT", "/subscriptions/s", fmt.Sprintf(hook, 2), `subscription.updated s acme ops ["protocolsettings"]`},
		{"POST", "/subscriptions/s/signingsecrets/rotate", "", `subscription.updated s acme ops ["signingsecrets"]`},
		{"POST", "/subscriptions/s/pause", "", "subscription.paused s acme ops"},
		{"POST", "/subscriptions/s/resume", "", "subscription.resumed s acme ops"},
		{"POST", "/subscriptions/s/replay", `{"from": "earliest"}`, "subscription.replayed s acme ops"},
		{"DELETE", "/tenants/acme", "", "subscription.deleted s acme ops"},
		{"GET", "/backup", "", "store.backedup ops"},
		{"DELETE", "/tokens/ops", "", "token.deleted ops ops"},
	} {
		if r := b.Do(step[0], step[1], step[2], ops...); r.Status >= 300 {
			t.Fatalf("%v: %s", step, r.Body)
		}
		if step[3] != "" {
			want = append(want, step[3])
		}
	}
	b.Restart() // A request does not wait for a store that is very slow.
	got, text := systemEvents(b)
	if !slices.Equal(got, want) {
		t.Errorf("got:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	if secret := regexp.MustCompile(`hush|whsec_|ebt_|sha256:`).FindString(text); secret != "" || !strings.Contains(text, `"before":{"retention":"7d"},"after":{"retention":"24h"}`) {
		t.Errorf("the trail has %q, or lacks a change: %s", secret, text)
	}
}

func TestTroubleIsASystemEvent(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	sink.Answer(400, "")
	b.Subscribe(`{"name": "dead", "sink": "` + sink.URL + `"}`)
	b.Subscribe(`{"name": "picky", "filters": [{"sql": "data > 1"}], "protocol": "PULL"}`)
	b.Do("PUT", "/buses/default/types/order.paid", `{"schema": {"type": "string"}, "validation": "warn"}`).Want(201)
	b.Do("PUT", "/sources/in", `{"kind": "github", "secrets": ["s"]}`).Want(201)
	b.Do("POST", "/sources/in/events", `{}`).Want(401)
	receipts := b.Publish(order("1"), order("2"))
	b.Settle("dead", receipts[1].Position)
	sink.Answer(410, "")
	b.Do("DELETE", "/subscriptions/dead/deadletters?position="+receipts[0].Position.String(), "").Want(200)
	b.Do("POST", "/subscriptions/dead/deadletters/redrive", "").Want(202)
	for _, want := range []string{
		"source.refused in", "type.violated order.paid", "subscription.filtererrors picky", "subscription.deadlettered dead",
		"subscription.purged dead anonymous", "subscription.redriven dead anonymous", "subscription.paused dead",
	} {
		apptest.Eventually(t, want, func() bool {
			got, _ := systemEvents(b)
			return slices.Contains(got, want)
		})
	}
}

func TestTheSystemBusIsOnlyRead(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	b.Do("POST", "/buses/.system/events", order("1")).Want(403, "nobody publishes")
	b.Do("POST", "/topics/.system:publish"+version, order("1")).Want(403)
	b.Do("PUT", "/sources/in", `{"kind": "generic", "verify": "none", "bus": ".system"}`).Want(400, `"/bus"`)
	b.Do("POST", "/subscriptions", `{"sink": "`+sink.URL+`", "reply": {"bus": ".system"}}`).Want(400, `"/reply/bus"`)
	b.Do("PUT", "/buses/.system/types/eventbus.bus.created", `{"schema": false, "validation": "reject"}`).Want(400, "only the events")
	b.Do("DELETE", "/buses/.system", "").Want(409)
	b.Do("PUT", "/buses/.other", "").Want(400)
	b.Do("PUT", "/buses/.system", `{"retention": "365d"}`).Want(200)
	b.Do("GET", "/buses?all=true", "").Want(200, `".system"`, `"365d"`)
	if text := b.Do("GET", "/buses", "").Body + b.Do("GET", "/stats", "").Want(200, `"accepted":0`).Body; strings.Contains(text, ".system") {
		t.Errorf("a program that knows no system bus is shown it: %s", text)
	}
}
