package source

import (
	"fmt"
	"strings"
	"testing"
)

func natsSource(more string) string {
	return `{"kind": "nats", "url": "nats://nats.test", "stream": "ORDERS"` + more + `}`
}

func TestBadNATSSettings(t *testing.T) {
	for object, want := range map[string]string{
		`{"kind": "nats", "stream": "S"}`:                                     "/url: this is not the URL",
		`{"kind": "nats", "url": "nats://me:hush@nats.test", "stream": "S"}`:  "put them in credential",
		`{"kind": "nats", "url": "nats://nats.test"}`:                         "/stream: name the JetStream stream",
		`{"kind": "nats", "url": "nats://nats.test", "stream": "a.b"}`:        "goes in the field subject",
		`{"kind": "nats", "url": "nats://nats.test", "stream": "a b"}`:        "white space",
		`{"kind": "nats", "url": "nats://nats.test", "stream": "*"}`:          "wildcards",
		`{"kind": "nats", "url": "nats://nats.test", "stream": "EVENTBUS_X"}`: "a bus's own store",
		natsSource(`, "subject": "a..b"`):                                     "/subject: a subject cannot be empty",
		natsSource(`, "subject": "a.>.b"`):                                    "> is the last",
		natsSource(`, "subject": "a*"`):                                       "a whole token",
		natsSource(`, "subject": "a b"`):                                      "white space",
		natsSource(`, "start": "now"`):                                        "/start: start is earliest or latest",
		natsSource(`, "secrets": ["hush"]`):                                   "/secrets: a NATS source signs in with credential",
	} {
		_, err := parseAndCompile(object)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hush") {
			t.Errorf("%s: got %s, want %s", object, got, want)
		}
	}
}

func TestMessages(t *testing.T) {
	const (
		paid       = `{"specversion": "1.0", "id": "a1", "source": "/shop", "type": "order.paid"}`
		unchanged  = "id=a1 source=/shop type=order.paid"
		overriding = `, "attributes": {"type": "<$.subject>.<$.data.state>"}`
	)
	binary := []string{"ce-specversion", "1.0", "ce-id", "a1", "ce-source", "/shop", "ce-type", "order.paid"}
	for _, c := range []struct {
		name, more string
		headers    []string
		body, want string
	}{
		{"structured", overriding, []string{"Content-Type", "Application/CloudEvents+JSON; charset=utf-8"}, paid, unchanged},
		{"structured without headers", overriding, nil, paid, unchanged},
		{"a batch", "", []string{"Content-Type", "application/cloudevents-batch+json"}, "[" + paid + "," + paid + "]", unchanged + "|" + unchanged},
		{"binary", overriding, append(binary, "ce-datacontenttype", "text/plain", "ce-note", "a%20b"), "hi", unchanged + " datacontenttype=text/plain note=a b"},
		{"binary around an event", "", append(binary, "ce-datacontenttype", "application/json"), strings.Replace(paid, "a1", "inner", 1), unchanged},
		{"plain", "", nil, `{"state": "paid"}`, "type=nats.message subject=orders.eu"},
		{"empty", "", nil, "", "type=nats.message subject=orders.eu"},
		{"an event inside the data", "", nil, `{"event": ` + paid + `}`, "type=nats.message subject=orders.eu"},
		{"attributes", overriding, nil, `{"state": "paid"}`, "type=orders.eu.paid subject=orders.eu"},
		{"attributes that do not fit", overriding, nil, "\xff", "type=nats.message subject=orders.eu datacontenttype=text/plain"},
		{"split", `, "split": "$.data"`, nil, "[1, 2]", "id=made-0 type=nats.message subject=orders.eu|id=made-1 type=nats.message subject=orders.eu"},
		{"no event", "", nil, `{"specversion": "1.0", "id": "a1", "source": "/shop"}`, "refused at /type"},
		{"no binary event", "", binary[:6], "", "refused at /type"},
		{"another format", "", []string{"Content-Type", "application/cloudevents+avro"}, "x", "refused at "},
	} {
		result, err := compile(t, natsSource(c.more)).ConvertMessage(
			Request{Header: headersOf(c.headers...), Body: c.body, Subject: "orders.eu", Time: received, ID: "made"})
		var got []string
		for _, ev := range result.Events {
			got = append(got, summary(ev))
		}
		if err != nil {
			got = append(got, "refused at "+pointerOf(err))
		}
		if strings.Join(got, "|") != c.want {
			t.Errorf("%s: got %q and %v, want %q", c.name, got, err, c.want)
		}
	}
}
