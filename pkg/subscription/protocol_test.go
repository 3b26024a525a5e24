package subscription

import (
	"strings"
	"testing"
)

func TestAPullSubscriptionHasItsOwnDefaults(t *testing.T) {
	const want = `{"protocol":"PULL","delivery":{"timeout":"1m","concurrency":1000,"ratelimit":0,` +
		`"retry":{"attempts":0,"backoff":"1s","maxbackoff":"1h","maxage":"24h"}}}`
	// The second is what is left of a webhook that was read, and then given another protocol.
	for _, body := range []string{"protocol: PULL", want,
		"protocol: PULL\nprotocolsettings: {method: POST, mode: structured}\ndelivery: {retry: {final: [400, 413, 415, 422]}}",
	} {
		s := parse(t, body)
		if _, err := s.Compile(); err != nil || jsonOf(s.MaskedWithURLs()) != want {
			t.Errorf("%s\n got %s, %v", body, jsonOf(s), err)
		}
	}
}

func TestEachProtocolRefusesWhatItWouldIgnore(t *testing.T) {
	const pull, hook, nats = "protocol: PULL\n", "sink: https://x.test\n", "protocol: NATS\nsink: nats://x.test\n"
	for body, want := range map[string]string{
		pull + hook: "/sink: sink is for HTTP and NATS, and the protocol here is PULL",
		pull + "sinkcredential: {credentialtype: PLAIN, identifier: a, secret: b}": "/sinkcredential: ",
		pull + "signingsecrets: [a]":                         "/signingsecrets: ",
		pull + "reply: {bus: a}":                             "/reply: ",
		pull + "protocolsettings: {mode: binary}":            "/protocolsettings/mode: ",
		pull + "protocolsettings: {headers: {A: b}}":         "/protocolsettings/headers: ",
		pull + "delivery: {retry: {final: [404]}}":           "/delivery/retry/final: ",
		pull + "delivery: {batch: {size: 5}}":                "/delivery/batch: a worker asks for several events with max",
		pull + "delivery: {timeout: 99ms}":                   "timeout must be from 100ms to 12h",
		pull + "delivery: {timeout: 13h}":                    "timeout must be from 100ms to 12h",
		pull + "delivery: {concurrency: 10001}":              "concurrency must be from 1 to 10000",
		"protocol: pull":                                     "in capitals",
		"name: a":                                            "or set protocol to PULL",
		"sink: nats://x.test":                                "set protocol to NATS",
		hook + "delivery: {timeout: 1h}":                     "timeout must be from 1ms to 5m",
		hook + "protocolsettings: {subject: a}":              "/protocolsettings/subject: subject is for NATS",
		hook + "protocolsettings: {jetstream: false}":        "/protocolsettings/jetstream: ",
		nats + "protocolsettings: {handshake: a.test}":       "/protocolsettings/handshake: ",
		nats + "protocolsettings: {computed: {path: /a}}":    "/protocolsettings/computed: ",
		nats + "protocolsettings: {subject: a, method: PUT}": "/protocolsettings/method: ",
	} {
		if _, err := parse(t, body).Compile(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\n got %v\nwant %s", body, err, want)
		}
	}
}
