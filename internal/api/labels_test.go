package api_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
)

func TestListsSelectByLabel(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	for name, labels := range map[string]string{"a": "{team: pay, tier: 1}", "b": "{team: payroll}", "c": "{}", "d": "{team: pay, tier: ''}"} {
		b.Subscribe(fmt.Sprintf("{name: %s, protocol: PULL, description: about %[1]s, labels: %s, config: {labels: {team: pay}}}", name, labels))
	}
	want := func(query, want string) {
		t.Helper()
		for _, list := range []string{"/subscriptions?", "/statuses?"} {
			got := ""
			for _, s := range apptest.Decode[[]struct{ ID string }](b.Do("GET", list+query, "").Want(200)) {
				got += s.ID
			}
			if got != want {
				t.Errorf("%s%s gave %q, want %q", list, query, got, want)
			}
		}
	}
	want("label=team", "abd")
	want("label=team=pay", "ad")
	want("label=team=pay&label=tier=1", "a")
	want("label=tier=", "d")
	want("label=team=pay&limit=1&after=a", "d")
	want("label=Team", "")
	if link := b.Do("GET", "/statuses?label=team&label=tier&limit=1", "").Header.Get("Link"); !strings.Contains(link, "label=team&label=tier") {
		t.Errorf("the next page is %s", link)
	}
	b.Do("GET", "/subscriptions/a/status", "").Want(200, `"description":"about a","labels":{"team":"pay","tier":"1"}`)
	b.Do("POST", "/evaluate", `{"description": "a draft", "labels": {"a": "b"}, "last": 1}`).Want(200)
	for _, query := range []string{"label=", "label==a", "label=team!=pay", strings.Repeat("label=a&", 65)} {
		b.Do("GET", "/statuses?"+query, "").Want(400, "label")
	}

	b.Do("PUT", "/subscriptions/a", "protocol: PULL").Want(200)
	b.Do("DELETE", "/subscriptions/b", "").Want(200)
	b.Subscribe("{name: b, protocol: PULL}")
	want("label=team", "d")
	b.Restart()
	want("label=team", "d")
}

func TestChangingLabelsLeavesDeliveryAlone(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	var handshakes atomic.Int32
	sink := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodOptions {
			handshakes.Add(1)
			w.Header().Set("WebHook-Allowed-Origin", "*")
		}
	}))
	t.Cleanup(sink.Close)
	definition := "name: a\nsink: " + sink.URL + "\nprotocolsettings: {handshake: bus.example.com}\n"
	b.Subscribe(definition)
	// Only a subscription that is compiled anew asks the sink again.
	for _, step := range []struct {
		more       string
		handshakes int32
	}{{"", 1}, {"labels: {team: pay}\ndescription: new", 1}, {"", 1}, {"delivery: {timeout: 1m}", 2}} {
		b.Do("PUT", "/subscriptions/a", definition+step.more).Want(200)
		b.Settle("a", b.Publish(order("1"))[0].Position)
		if got := handshakes.Load(); got != step.handshakes {
			t.Errorf("after %q there were %d handshakes", step.more, got)
		}
	}
}
