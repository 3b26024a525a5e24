package delivery

import (
	"net/http"
	"strings"
	"testing"
)

func TestAdditionsThatBreakTheRulesAreNotSent(t *testing.T) {
	sink, requests := recordingSink(t)
	e := endpointFor(t, Target{URL: sink, Credential: &Credential{Type: Plain, Identifier: "a"}})
	for _, additions := range []Additions{
		{Path: "/../a"}, {Query: "a b"}, {Headers: map[string]string{"A": "b\r\nC: d"}},
		{Headers: map[string]string{"Host": "a"}}, {Headers: map[string]string{"Authorization": "a"}},
	} {
		m := message()
		m.Additions = &additions
		if result := e.Send(t.Context(), m); result.Err == nil || len(requests) > 0 {
			t.Errorf("%+v gave %+v", additions, result)
		}
	}
}

func TestAnEchoOfAdditionsIsMasked(t *testing.T) {
	e := endpointFor(t, Target{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.RequestURI+" "+r.Header.Get("X-Token")+" "+r.Header.Get("X-Order"), http.StatusNotFound)
	})})
	m := message()
	m.Additions = &Additions{Path: "/hush1", Query: "k=hush2", Headers: map[string]string{"X-Token": "hush3", "X-Order": "seven"}}
	if got := e.Send(t.Context(), m).Excerpt; strings.Contains(got, "hush") || !strings.HasSuffix(got, "seven") {
		t.Errorf("the excerpt is %q", got)
	}
}
