package natssubject

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/event"
)

// check compares a result with what is wanted, which after "!" is a part of an error.
func check(t *testing.T, input, got string, err error, want string) {
	t.Helper()
	part, wantsError := strings.CutPrefix(want, "!")
	if wantsError != (err != nil) || err == nil && got != want || err != nil && (!strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "s3cret")) {
		t.Errorf("%.100s: got %q, %v; want %s", input, got, err, want)
	}
}

var urls = map[string]string{
	"nats://example.com":              "example.com:4222 false",
	"TLS://Example.COM:7422/":         "example.com:7422 true",
	"nats://[::1]":                    "[::1]:4222 false",
	"nats://MÜNCHEN.example":          "xn--mnchen-3ya.example:4222 false",
	"nats://bus:s3cret@example.com":   "!sinkcredential",
	"nats://a.example,nats://b":       "!name one server",
	"nats://example.com/s3cret":       "!protocolsettings.subject",
	"nats://example.com?token=s3cret": "!ends with its port",
	"nats://example.com:0":            "!from 1 to 65535",
	"nats://example.com:s3cret":       "!not the URL of a NATS server",
	"wss://example.com":               "!not the URL of a NATS server",
	"example.com:4222":                "!not the URL of a NATS server",
	"nats://:4222":                    "!not the URL of a NATS server",

	"nats://" + strings.Repeat("a", maxURL): "!at most 512",
}

func TestParseURL(t *testing.T) {
	for text, want := range urls {
		origin, err := ParseURL(text)
		check(t, text, fmt.Sprint(origin.Address(), " ", origin.TLS), err, want)
	}
}

func FuzzParseURL(f *testing.F) {
	for text := range urls {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if origin, err := ParseURL(text); err == nil && (origin.Name == "" || origin.Port == "" || strings.ContainsAny(origin.Address(), "@/ \r\n")) {
			t.Fatalf("%q gave %+v", text, origin)
		}
	})
}

var subjects = []struct{ template, value, want string }{
	{"orders", "", "orders"},
	{"orders.<$.type>.<$.data.n>", "", "orders.order.paid.7"},
	{"orders.to-<$.data.v>", "zürich$_", "orders.to-zürich$_"},
	{"orders.<$.data.v>", "$JS", "orders.$JS"},
	{"eventbus2.<$.data.v>", "a", "eventbus2.a"},

	{"orders.*", "", "!to publish on cannot hold the wildcards"},
	{"orders.<type>", "", "!orders.<$.type>"},
	{"my orders", "", "!white space"},
	{"orders..<$.type>", "", "!two dots"},
	{"$KV.orders.<$.id>", "", "!begin with $"},
	{"eventbus.<$.type>", "", "!the bus's store"},
	{"orders.<$.data.all[*]>", "", "!several values"},
	{strings.Repeat("a", maxSubject+1), "", "!at most 1024"},

	{"orders.<$.data.v>", "*", "!wildcards"},
	{"orders.<$.data.v>", "a.>", "!wildcards"},
	{"orders.<$.data.v>", "a reply", "!white space"},
	{"orders.<$.data.v>", "a\r\nPUB b 0", "!white space"},
	{"orders.<$.data.v>", "a\u00a0b", "!white space"},
	{"orders.<$.data.v>", "a\x00", "!control character"},
	{"orders.<$.data.v>", "", "!end with a dot"},
	{"orders.<$.data.v>", ".a", "!two dots"},
	{"orders.<$.data.v>", strings.Repeat("a", maxSubject), "!at most 1024"},
	{"orders.<$.data.none>", "", "!no value for <$.data.none>"},
	{"<$.data.v>", "", "!empty"},
	{"<$.data.v>", "$SYS.REQ", "!begin with $"},
	{"<$.data.v>$JS.API", "", "!begin with $"},
	{"<$.data.v>.a", "_INBOX", "!begin with $ or _"},
	{"event<$.data.v>", "bus.log.1", "!the bus's store"},
}

func subjectFor(t *testing.T, template, value string) (string, error) {
	quoted, _ := json.Marshal(value)
	ev, err := event.Parse(fmt.Appendf(nil, `{"id": "1", "source": "/", "type": "order.paid", "data": {"n": 7, "v": %s}}`, quoted))
	if err != nil {
		t.Skip(err)
	}
	compiled, err := Compile(template)
	if err != nil {
		return "", err
	}
	return compiled.Subject(ev)
}

func TestSubject(t *testing.T) {
	for _, c := range subjects {
		got, err := subjectFor(t, c.template, c.value)
		check(t, c.template+" with "+c.value, got, err, c.want)
	}
}

func FuzzSubject(f *testing.F) {
	for _, c := range subjects {
		f.Add(c.template, c.value)
	}
	f.Fuzz(func(t *testing.T, template, value string) {
		subject, err := subjectFor(t, template, value)
		if err == nil && (!server.IsValidPublishSubject(subject) || len(subject) > maxSubject || strings.ContainsAny(subject[:1], "$_") ||
			server.SubjectsCollide(subject, "eventbus.>")) {
			t.Fatalf("%q with %q gave %q", template, value, subject)
		}
	})
}

func TestCheckCredential(t *testing.T) {
	key, seed := "U"+strings.Repeat("A", 55), "SU"+strings.Repeat("A", 56)
	jwt := func(claims string) string {
		return "eyJ0." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
	}
	plain := func(identifier, secret string) delivery.Credential {
		return delivery.Credential{Type: delivery.Plain, Identifier: identifier, Secret: secret}
	}
	for _, c := range []struct {
		credential delivery.Credential
		pointer    string
	}{
		{plain("shop:bus", "s3cret"), ""},
		{plain(key, seed), ""},
		{plain(jwt(`{"nats": {}}`), "********"), ""},
		{delivery.Credential{Type: delivery.AccessToken, AccessToken: "s3cret", AccessTokenType: "Bearer"}, ""},
		{delivery.Credential{Type: delivery.AccessToken, AccessToken: "s3cret", AccessTokenType: "DPoP"}, "/accesstokentype"},
		{delivery.Credential{Type: delivery.ClientCredentials}, "/credentialtype"},
		{plain("", "s3cret"), "/identifier"},
		{plain("bus", seed), "/identifier"},
		{plain(seed, ""), "/identifier"},
		{plain(jwt(`{"nats": {"bearer_token": true}}`), seed), "/identifier"},
		{plain(key, "s3cret"), "/secret"},
		{plain(key, "SA"+seed[2:]), "/secret"},
		{plain(jwt(`{}`), ""), "/secret"},
	} {
		err := CheckCredential(c.credential)
		input, _ := errors.AsType[*event.InputError](err)
		if (err == nil) != (c.pointer == "") || err != nil && (input.Pointer != c.pointer || strings.Contains(input.Detail, seed)) {
			t.Errorf("%+v: got %v, want a problem at %q", c.credential, err, c.pointer)
		}
	}
}

func TestWhatASourceMayRead(t *testing.T) {
	for name, want := range map[string]string{
		"ORDERS": "", "KV_prices": "", "": "!name the JetStream stream", "orders.paid": "!the field subject", "A B": "!white space",
		"*": "!wildcards", strings.Repeat("x", 256): "!at most 255", "EVENTBUS_JOURNAL": "!own store", "KV_eventbus_catalog": "!own store",
	} {
		check(t, name, "", CheckStream(name), want)
	}
	for subject, want := range map[string]string{
		"orders.*.paid": "", ">": "", "$KV.prices.>": "", "orders.>.paid": "!is the last", "order*": "!a whole token",
		"orders.": "!end with a dot", "a\r\nPUB b": "!white space", strings.Repeat("x", 1025): "!at most 1024",
	} {
		check(t, subject, "", CheckFilter(subject), want)
	}
	for url, want := range map[string]string{"nats://u:s3cret@example.com": "!put them in credential", "nats://example.com/orders": "!in the field subject"} {
		_, err := ParseSourceURL(url)
		check(t, url, "", err, want)
	}
}

func FuzzCheckFilter(f *testing.F) {
	f.Add("orders.*.>")
	f.Fuzz(func(t *testing.T, subject string) {
		if CheckFilter(subject) == nil && !server.IsValidSubject(subject) {
			t.Errorf("the server would refuse %q", subject)
		}
	})
}
