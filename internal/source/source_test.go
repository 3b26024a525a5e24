package source

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/delivery"
)

var badSettings = map[string]string{
	`{}`:                                             "/kind: kind is required",
	`{"kind": "githib"}`:                             `did you mean "github"?`,
	`{"kind": "github"}`:                             "/secrets: secrets is required",
	`{"kind": "github", "secret": "hush"}`:           `did you mean "secrets"?`,
	`{"kind": "github", "secrets": "hush"}`:          "/secrets: expected a list",
	`{"kind": "github", "secrets": [""]}`:            "/secrets/0: a secret has 1 to",
	`{"kind": "github", "secrets": ["a", "hush\n"]}`: "/secrets/1: this secret holds a line break",
	`{"kind": "github", "secrets": ["1", "2", "3", "4", "5", "6"]}`:                                                   "at most 5",
	`{"kind": "standardwebhooks", "secrets": ["hush"]}`:                                                               "/secrets/0: a signing secret is whsec_",
	`{"kind": "generic", "secrets": ["hush"]}`:                                                                        "/verify: a generic source has to say",
	`{"kind": "generic", "secrets": ["hush"], "verify": {}}`:                                                          "/verify: a generic source has to say",
	`{"kind": "generic", "secrets": ["hush"], "verify": false}`:                                                       "/verify: verify is",
	`{"kind": "generic", "secrets": ["hush"], "verify": "hmac"}`:                                                      `/verify: "hmac" is unknown`,
	`{"kind": "generic", "secrets": ["hush"], "verify": "basic"}`:                                                     "/secrets/0: with",
	`{"kind": "generic", "secrets": ["hush"], "verify": "none"}`:                                                      "no secret is checked",
	`{"kind": "generic", "secrets": ["hush"], "verify": {"hmac": {}}}`:                                                "/verify/hmac/header",
	`{"kind": "generic", "secrets": ["hush"], "verify": {"hmac": {"header": "a", "algorithm": "md5"}}}`:               "/verify/hmac/algorithm",
	`{"kind": "generic", "secrets": ["hush"], "verify": {"hmac": {"header": "a", "encoding": "x"}}}`:                  "/verify/hmac/encoding",
	`{"kind": "generic", "secrets": ["hush"], "verify": {"header": "X-Key: hush"}}`:                                   "/verify/header",
	`{"kind": "generic", "secrets": ["hush"], "verify": "bearer", "attributes": {"id": "<$.headers.authorization>"}}`: "holds the secret",
	ofKind("gitlab", `, "attributes": {"id": "<$.headers['X-GITLAB-TOKEN']>"}`):                                       "holds the secret",
	ofKind("github", `, "verify": "none"`):                                                                            "/verify: the kind github has its own way",
	ofKind("github", `, "stream": "S"`):                                                                               "/stream: stream is only for the kind nats",
	ofKind("github", `, "name": "other"`):                                                                             "/name: the name differs",
	ofKind("github", `, "type": "t"`):                                                                                 "it belongs under attributes",
	ofKind("github", `, "attributes": {"type": "$.data.a"}`):                                                          "angle brackets",
	ofKind("github", `, "attributes": {"type": "a.<$.data.b"}`):                                                       "/attributes/type, column 3: this placeholder has no closing >",
	ofKind("github", `, "attributes": {"type": "<$.status>"}`):                                                        "begin with $.data",
	ofKind("github", `, "attributes": {"type": "<$.data.a[*]>"}`):                                                     "must name one element",
	ofKind("github", `, "attributes": {"type": "<$.headers>"}`):                                                       "must name one header",
	ofKind("github", `, "attributes": {"type": "<$.subject>"}`):                                                       "only a NATS message",
	ofKind("github", `, "attributes": {"my_name": "a"}`):                                                              "/attributes/my_name: the attribute name",
	ofKind("github", `, "attributes": {"data": "a"}`):                                                                 "/attributes/data",
	ofKind("github", `, "attributes": {"time": "now"}`):                                                               "/attributes/time",
	ofKind("github", `, "attributes": {"datacontenttype": "a/b"}`):                                                    "the bus sets",
	ofKind("github", `, "attributes": {"a": "`+strings.Repeat("<$.data>", 33)+`"}`):                                   "at most 32 placeholders",
	ofKind("github", `, "split": "alerts"`):                                                                           "/split:",
	ofKind("github", `, "split": "$.headers.a"`):                                                                      "/split: split is the path of an array",
	ofKind("github", `, "split": "`+strings.Repeat("x", maxSize)+`"`):                                                 "the limit is 16 KiB",
}

func TestBadSettings(t *testing.T) {
	for object, want := range badSettings {
		_, err := parseAndCompile(object)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hush") {
			t.Errorf("%.200s: got %s, want %s", object, got, want)
		}
	}
}

func TestRotation(t *testing.T) {
	var stored resource.SourceSettings
	for _, step := range []struct{ written, want string }{
		{"*", "no stored secret"},
		{"A", "A"},
		{"B *", "B A"},
		{"* *", "B A"},
		{"* C", "C B"},
		{"B C", "C B"},
		{"* * *", "no stored secret"},
		{"D * *", "D C B"},
		{"B *", "D B"},
		{"*", "D"},
		{"D *", "D"},
	} {
		written := resource.SourceSettings{Secrets: strings.Fields(strings.ReplaceAll(step.written, "*", "********"))}
		next, err := Unmasked(written, stored)
		if err == nil {
			stored = next
		}
		if got := strings.Join(next.Secrets, " "); err == nil && got != step.want || err != nil && !strings.Contains(err.Error(), step.want) {
			t.Fatalf("%s: got %s and the error %v, want %s", step.written, got, err, step.want)
		}
	}
}

func TestAMaskKeepsACredentialOnlyForItsServer(t *testing.T) {
	stored := resource.SourceSettings{URL: "nats://a.test", Credential: &delivery.Credential{Type: delivery.Plain, Identifier: "bus", Secret: "hush"}}
	written := Masked(stored)
	if written.Credential.Secret != "********" || stored.Credential.Secret != "hush" {
		t.Fatalf("%+v from %+v", written.Credential, stored.Credential)
	}
	written.URL = "nats://A.test:4222"
	if next, err := Unmasked(written, stored); err != nil || next.Credential.Secret != "hush" {
		t.Errorf("got %+v and the error %v", next.Credential, err)
	}
	written.URL = "nats://b.test"
	if _, err := Unmasked(written, stored); err == nil {
		t.Error("the secret went to another server")
	}
}

// What is accepted can be stored, read back and written again, and converts any request.
func FuzzSettings(f *testing.F) {
	for object := range badSettings {
		f.Add(object)
	}
	for _, c := range conversions {
		f.Add(ofKind(c.kind, c.more))
	}
	f.Fuzz(func(t *testing.T, object string) {
		if !json.Valid([]byte(object)) || !utf8.ValidString(object) {
			return
		}
		object = strings.TrimSpace(object)
		s, err := parseAndCompile(object)
		if err != nil {
			return
		}
		settings, _ := Parse("in", object)
		stored, _ := json.Marshal(settings)
		again, err := Parse("in", string(stored))
		if err != nil || again.Split != settings.Split || !slices.Equal(again.Secrets, settings.Secrets) {
			t.Fatalf("%s gives %+v and the error %v", stored, again, err)
		}
		if _, err := s.Convert(Request{Body: alerts}); err != nil {
			t.Fatal(err)
		}
	})
}
