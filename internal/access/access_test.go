package access

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func TestParseToken(t *testing.T) {
	const read = `{"scopes": ["read"], `
	for object, want := range map[string]string{
		read + `"buses": ["b", ".system", "b"], "expires": "90d"}`: `"buses":[".system","b"],"expires":"2030-04-01T12:00:00Z"`,
		read + `"expires": "2030-01-01T14:00:00.5+01:00"}`:         `"expires":"2030-01-01T13:00:00.5Z"`,
		`{}`:                                        "scopes is required",
		`{"scopes": []}`:                            "must have 1 to 100",
		`{"scopes": ["raed"]}`:                      `did you mean "read"`,
		read + `"bus": "b"}`:                        `"buses"`,
		read + `"buses": []}`:                       "must have 1 to 100",
		read + `"buses": "b"}`:                      "list",
		read + `"buses": [null]}`:                   "text",
		read + `"buses": ["*"]}`:                    "is no name",
		read + `"buses": null}`:                     "buses is empty",
		read + `"subscriptions": [""]}`:             "is no name",
		read + `"tenant": ""}`:                      "no name for a tenant",
		read + `"tenant": null}`:                    "tenant is empty",
		read + `"name": "flag:1"}`:                  "is no name",
		read + `"name": "anonymous"}`:               "choose another",
		read + `"expires": ""}`:                     "must be a duration",
		read + `"expires": "0s"}`:                   "not in the future",
		read + `"expires": "0001-01-01T00:00:00Z"}`: "not in the future",
	} {
		token, err := ParseToken(object, noon)
		got := string(codec.JSON(token))
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", object, got, want)
		}
	}
}

// A narrowing that was written is never lost on the way to the store and back.
func FuzzParseToken(f *testing.F) {
	f.Add(`{"name": "a", "scopes": ["admin"], "buses": ["b"], "subscriptions": ["s"], "tenant": "t", "expires": "1h"}`)
	f.Add(`{"scopes": ["read"], "tenant": null, "tenant": "t"}`)
	f.Fuzz(func(t *testing.T, object string) {
		var written map[string]json.RawMessage
		if json.Unmarshal([]byte(object), &written) != nil || !strings.HasPrefix(object, "{") {
			return
		}
		token, err := ParseToken(object, noon)
		if err != nil {
			return
		}
		var stored map[string]json.RawMessage
		if err := json.Unmarshal(codec.JSON(token), &stored); err != nil {
			t.Fatal(err)
		}
		for name := range written {
			if stored[name] == nil {
				t.Errorf("%s is stored without %s", object, name)
			}
		}
	})
}

func TestATokenIsValidUntilItsExpiry(t *testing.T) {
	p := NewPrincipal("p", resource.Rights{}, noon)
	if before, at := p.Check(noon.Add(-time.Nanosecond)), p.Check(noon); before != nil || !errors.Is(at, ErrExpired) {
		t.Errorf("just before: %v; then: %v", before, at)
	}
}
