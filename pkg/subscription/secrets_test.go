package subscription

import (
	"reflect"
	"strings"
	"testing"
)

const withSecrets = `
name: orders
bus: shop
start: earliest
sink: https://example.com/private?private
protocolsettings: {mode: batch, headers: {X-Api-Key: s3cret-1, X-Team: growth}}
delivery: {batch: {size: 7}}
signingsecrets: [whsec_s3cretAAAAAAAAAAAAAAAAAAAAAAAAAA, whsec_s3cretBBBBBBBBBBBBBBBBBBBBBBBBBB]
sinkcredential:
  credentialtype: REFRESHTOKEN
  identifier: client
  secret: s3cret-2
  accesstoken: s3cret-3
  refreshtoken: s3cret-4
  refreshtokenendpoint: https://auth.example.com/private
`

func TestMasked(t *testing.T) {
	s := parse(t, withSecrets)
	before := jsonOf(s)
	admin, reader := jsonOf(s.Masked()), jsonOf(s.MaskedWithURLs())
	if strings.Contains(admin+reader, "s3cret") || strings.Contains(reader, "private") || strings.Count(admin, "private") != 3 ||
		!strings.Contains(reader, `"https://example.com/********"`) || !strings.Contains(reader, "growth") {
		t.Errorf("an admin sees %s\na reader sees %s", admin, reader)
	}
	if jsonOf(s) != before {
		t.Error("masking changed the original")
	}
	checkRoundTrips(t, s)
	if _, err := s.MaskedWithURLs().CompileDryRun(); err != nil {
		t.Error(err)
	}
	if _, err := s.MaskedWithURLs().Compile(); len(pointersOf(err)) != 8 {
		t.Errorf("compiling masks gave %v", err)
	}
}

// update edits the JSON that an admin reads, and writes it back.
func update(t *testing.T, old Subscription, edits ...string) (Subscription, error) {
	read := jsonOf(old.Masked())
	edited := strings.NewReplacer(edits...).Replace(read)
	if edited == read {
		t.Fatalf("%q changed nothing", edits)
	}
	s, err := parse(t, edited).Replacing(old)
	if err == nil {
		_, err = s.Compile()
	}
	return s, err
}

func TestReplacing(t *testing.T) {
	old := parse(t, withSecrets)
	old.ID = "orders"
	allSecrets := []string{
		"/protocolsettings/headers/X-Api-Key", "/sinkcredential/secret", "/sinkcredential/accesstoken",
		"/sinkcredential/refreshtoken", "/signingsecrets/0", "/signingsecrets/1",
	}
	for _, c := range []struct {
		from, to string
		refused  []string
	}{
		{"//example.com/private", "//EXAMPLE.com:443/other", nil},
		{"X-Api-Key", "x-api-key", nil},
		{`"mode":"batch"`, `"mode":"binary"`, nil},
		{`"name":"orders","bus":"shop",`, "", nil},
		{`"id":"orders"`, `"id":"other"`, nil},
		{"//example.com", "//example.org", allSecrets},
		{"//example.com", "//example.com:8443", allSecrets},
		{"https://example.com", "http://example.com", allSecrets},
		{"auth.example.com", "auth.example.org", allSecrets},
		{"X-Api-Key", "X-Other-Key", []string{"/protocolsettings/headers/X-Other-Key"}},
		{`"signingsecrets":[`, `"signingsecrets":["********",`, []string{"/signingsecrets/2"}},
		{`"name":"orders"`, `"name":"other"`, []string{"/name"}},
		{"shop", "default", []string{"/bus"}},
		{"earliest", "latest", []string{"/start"}},
	} {
		s, err := update(t, old, c.from, c.to)
		if !reflect.DeepEqual(pointersOf(err), c.refused) {
			t.Errorf("%s to %s: %v", c.from, c.to, err)
		}
		if err == nil && (strings.Count(jsonOf(s), "s3cret") != 6 || s.ID+s.Name+s.Bus+s.Start != "ordersordersshopearliest") {
			t.Errorf("%s to %s gave %s", c.from, c.to, jsonOf(s))
		}
	}
	if _, err := update(t, old, `"mode":"batch"`, `"mode":"binary"`, `"size":7`, `"size":8`); err == nil {
		t.Error("new batch settings were accepted outside batch mode")
	}
}

func TestMaskedPathDoesNotMoveToAnotherOrigin(t *testing.T) {
	_, err := parse(t, "sink: https://example.org/********").Replacing(parse(t, sink))
	if !reflect.DeepEqual(pointersOf(err), []string{"/sink"}) {
		t.Errorf("got %v", err)
	}
}

func TestChangingOnlyTheModeDropsTheHeaderEncoding(t *testing.T) {
	old := parse(t, sink+"protocolsettings: {mode: binary, headerencoding: none}")
	next := must(parse(t, sink+"protocolsettings: {mode: structured, headerencoding: none}").Replacing(old))
	if _, err := next.Compile(); err != nil || next.ProtocolSettings.HeaderEncoding != "" {
		t.Errorf("got %+v, %v", next.ProtocolSettings, err)
	}
	if same := must(old.Replacing(old)); same.ProtocolSettings.HeaderEncoding != "none" {
		t.Errorf("an update in binary mode left %+v", same.ProtocolSettings)
	}
}
