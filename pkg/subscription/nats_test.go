package subscription

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const toNATS = `{
	"protocol": "NATS", "sink": "nats://example.com",
	"protocolsettings": {"subject": "orders.<$.type>", "mode": "binary", "jetstream": false},
	"sinkcredential": {"credentialtype": "PLAIN", "identifier": "bus", "secret": "s3cret"}
}`

func TestNATSFields(t *testing.T) {
	s := parse(t, toNATS)
	must(s.Compile())
	must(s.MaskedWithURLs().CompileDryRun())
	must(parse(t, "protocol: NATS").CompileDryRun())
	checkRoundTrips(t, s)

	for _, c := range []struct{ old, replacement, pointer string }{
		{"nats://example.com", "https://example.com", "/sink"},
		{"nats://example.com", "nats://bus:s3cret@example.com", "/sink"},
		{`"sink": "nats://example.com",`, "", "/sink"},
		{`"subject": "orders.<$.type>", `, "", "/protocolsettings/subject"},
		{"<$.type>", ">", "/protocolsettings/subject"},
		{"binary", "batch", "/protocolsettings/mode"},
		{"binary", "binry", "/protocolsettings/mode"},
		{"PLAIN", "CLIENTCREDENTIALS", "/sinkcredential/credentialtype"},
		{"s3cret", "********", "/sinkcredential/secret"},
	} {
		err := parseAndCompile(strings.Replace(toNATS, c.old, c.replacement, 1))
		if !slices.Equal(pointersOf(err), []string{c.pointer}) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q for %q gave %v", c.replacement, c.old, err)
		}
	}
}

func TestDocumentedNATSExamples(t *testing.T) {
	page := string(must(os.ReadFile(filepath.Join("..", "..", "docs", "nats-sinks.md"))))
	examples := regexp.MustCompile(`(?s)/subscriptions -d '(.*?)'`).FindAllStringSubmatch(page, -1)
	if len(examples) == 0 {
		t.Fatal("the page has no examples")
	}
	for _, example := range examples {
		if err := parseAndCompile(example[1]); err != nil {
			t.Errorf("%s: %v", example[1], err)
		}
	}
}

func TestANATSCredentialFollowsOnlyToTheSameServer(t *testing.T) {
	for sink, follows := range map[string]bool{
		"NATS://Example.com:4222/": true,
		"nats://example.com:4223":  false,
		"nats://example.org":       false,
		"tls://example.com":        false,
		"nats://a@example.com":     false,
	} {
		s, err := update(t, parse(t, toNATS), "nats://example.com", sink)
		if (err == nil) != follows || follows && s.SinkCredential.Secret != "s3cret" {
			t.Errorf("moving to %s gave %v", sink, err)
		}
	}
}
