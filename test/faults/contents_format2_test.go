//go:build unix && !race

package faults

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// The released fixtures hold these values, so they cannot change.
const (
	shopBus       = "shop"
	mendedID      = "mended"
	acme          = "acme"
	standInPrefix = "recovered-"
	sourceSecret  = "whsec_Zml4dHVyZS1zb3VyY2Utc2VjcmV0LTMyLWJ5dGVzISE="
	retiredSecret = "whsec_Zml4dHVyZS1yZXRpcmVkLXNlY3JldC0zMi1ieXRlcyE="
	natsPassword  = "fixture-nats-password"
	oauthToken    = "fixture-oauth-token"
)

// format2 is the part of a fixture's contents that has the kinds of record which came with format 2, as far as fill
// does not make them. A bus with stored tokens turns away whoever has none, so only fixtures have it.
type format2 struct {
	Tokens       []resource.Token // with their secrets; the first is the operator's
	EndedSecrets []string         // of a token that was revoked, and of one that has expired
	Tenants      []resource.Tenant
	Sources      []resource.Source
	Types        []resource.EventType
	SystemEvents []resource.StoredEvent // the first ones
	Attempts     []resource.Attempt     // of the subscription "paced"

	// These are the positions of a test event, and of an event that was resent.
	Tested, Resent resource.Position
}

func (f *format2) operatorSecret() string { return f.Tokens[0].Secret }

// restoreAndRepair begins a data directory with what a restore and a repair leave behind: the age of a restored log, a
// gap in it that the repair has accepted, and a subscription that will remember the gap. It returns what waits for that.
func restoreAndRepair(t *testing.T, dataDir string) []waiting {
	keys, events := keyFlagsOf(dataDir), numbered(mendedID, 3, 40)
	node := startNode(t, t.TempDir(), append([]string{"--max-store", "128MiB", "--shards", "2"}, keys...)...)
	must(node.PutBus(t.Context(), mendedID, resource.BusSettings{Shards: 1}))
	node.subscribe(t, "{name: %s, bus: %[1]s, sink: %q}", mendedID, newSink(t).url+mendedID)
	must(node.Pause(t.Context(), mendedID))
	for one := range slices.Chunk(events, 1) {
		node.publish(t, mendedID, one)
	}
	node.awaitStatus(t, mendedID, "hold its backlog", func(s resource.Status) bool { return s.Backlog == uint64(len(events)) })
	file := node.backUp(t)
	node.stop(t)

	s := &site{dir: dataDir, place: append([]string{"--data-dir", dataDir}, keys...)}
	eventbus(t, append([]string{"restore", file}, s.place...)...)
	block := filesWith(t, dataDir, events[1].ID)[0]
	s.flip(t, filepath.Base(filepath.Dir(filepath.Dir(block))), events[1].ID, every)
	check(t, os.RemoveAll(filepath.Join(streamsIn(dataDir), journalStream, "msgs"))) // so that the router meets the gap
	s.repair(t)
	return []waiting{{Event: events[0]}, {Event: events[2]}}
}

// loseRecord destroys the record of a subscription for which one event waits, and has a repair put a stand-in in its place.
func loseRecord(t *testing.T, dataDir string) {
	const id = "unrecorded"
	s := &site{dir: dataDir, place: append([]string{"--data-dir", dataDir}, keyFlagsOf(dataDir)...)}
	node := startNode(t, dataDir, keyFlagsOf(dataDir)...)
	must(node.PutBus(t.Context(), id, resource.BusSettings{Shards: 1}))
	node.subscribe(t, "{name: %s, bus: %[1]s, protocol: PULL}", id)
	node.publish(t, id, numbered(id, 1, 8))
	node.awaitStatus(t, id, "hold its backlog", func(s resource.Status) bool { return s.Backlog == 1 })
	node.stop(t)
	s.flip(t, catalogStream, "subscription."+id, every)
	s.flip(t, copyStream, "subscription."+id, every)
	s.repair(t)
}

// verifyStandIn demands that it is still known for one, and that it delivers its event once it is replaced.
func verifyStandIn(t *testing.T, r *replica, sink *sink) {
	t.Helper()
	standIns := must(client.Collect(r.Subscriptions(t.Context(), client.SubscriptionQuery{Bus: "unrecorded"}), 0))
	check(t, expect(len(standIns) == 1, "the stand-ins are %+v", standIns))
	id := standIns[0].ID
	status := r.status(t, id)
	check(t, expect(status.Backlog == 1 && strings.Contains(status.Damage, "stands in"), "the stand-in's status is %+v", status))
	must(r.UpdateSubscriptionJSON(t.Context(), id, fmt.Appendf(nil, "{sink: %q}", sink.url+"replaced"), 0))
	sink.awaitCount(t, "replaced", 1)
}

func (c *contents) stockFormat2(t *testing.T, r *replica) {
	f := &format2{}
	c.Format2 = f
	must(r.PutBus(t.Context(), shopBus, resource.BusSettings{Shards: 1}))
	// Like every other log, that of the system bus is kept from its retention by a first event that waits.
	r.subscribe(t, "{name: audit, bus: %s, protocol: PULL, start: earliest}", resource.SystemBus)
	must(r.Pause(t.Context(), "audit"))

	c.stockBacklogs(t, r)
	c.stockSinkSettings(t, r)
	f.stockTokens(t, r)
	stockSources(t, r)
	must(r.PutEventType(t.Context(), shopBus, "order.paid", resource.EventTypeSettings{
		Description: "An order was paid for.", Validation: resource.ValidationReject,
		Schema: json.RawMessage(`{"type": "object", "required": ["total"]}`),
	}))

	f.Tenants = must(client.Collect(r.Tenants(t.Context()), 0))
	f.Sources = must(r.Sources(t.Context(), client.SourceQuery{}))
	f.Types = must(client.Collect(r.EventTypes(t.Context(), shopBus), 0))
	f.SystemEvents = r.awaitSystemEvent(t, "eventbus.subscription.down", "alarmed")
}

// dialectFilters has a filter in each dialect, which takes only the one of dialectEvents that has its number.
const dialectFilters = `
	{exact: {id: dialect-0}}, {prefix: {id: dialect-1}}, {suffix: {id: lect-2}}, {sql: "id = 'dialect-3'"}, {cesql: "id LIKE 'd%-4'"},
	{sql92: "id IN ('dialect-5')"}, {tag: "red || tagged"}, {pattern: {id: [dialect-7]}}, {cel: "id.endsWith('t-8')"},
	{all: [{exact: {source: dialect}}, {not: {sql: "id <> 'dialect-9'"}}]}`

func dialectEvents() (matching []cloudEvent, other cloudEvent) {
	events := numbered("dialect", 11, 8)
	events[6].Tag, events[10].ID = "tagged", "no-dialect"
	return events[:10], events[10]
}

// tenantEvents returns one of the tenant acme, and one of another.
func tenantEvents(source string) []cloudEvent {
	events := numbered(source, 2, 8)
	events[0].Tenant, events[1].Tenant = acme, "globex"
	return events
}

// stockBacklogs makes paused subscriptions for which something waits.
func (c *contents) stockBacklogs(t *testing.T, r *replica) {
	sink := newSink(t)
	subscribe := func(id, fields string) { r.subscribe(t, "{name: %s, bus: %s, %s}", id, shopBus, fields) }
	subscribePaused := func(id, fields string) {
		subscribe(id, fields)
		must(r.Pause(t.Context(), id))
	}
	wait := func(id string, events ...cloudEvent) {
		for _, e := range events {
			c.Waiting[id] = append(c.Waiting[id], waiting{Event: e})
		}
	}

	subscribePaused("dialects", fmt.Sprintf("sink: %q, filters: {any: [%s]}", sink.url, dialectFilters))
	matching, other := dialectEvents()
	r.publish(t, shopBus, matching)
	wait("dialects", matching...)

	subscribePaused("resent", fmt.Sprintf("sink: %q, source: nobody", sink.url))
	c.Format2.Resent = r.publish(t, shopBus, []cloudEvent{other})
	must(r.Resend(t.Context(), "resent", c.Format2.Resent, true))
	wait("resent", other)

	subscribePaused("tested", fmt.Sprintf("sink: %q, source: nobody", sink.url))
	c.Format2.Tested = must(r.SendTest(t.Context(), "tested", nil)).Position

	subscribePaused("customer", "protocol: PULL, tenant: "+acme)
	r.publish(t, shopBus, tenantEvents("before"))

	subscribePaused("forwarded", fmt.Sprintf(`source: forwarded, protocol: NATS, sink: "nats://nats.example", protocolsettings: {subject: "shop.<$.type>"},
		sinkcredential: {credentialtype: PLAIN, identifier: bus, secret: %s}`, natsPassword))
	c.Secrets["forwarded"] = []string{natsPassword}
	r.publish(t, shopBus, numbered("forwarded", 1, 8))

	sink.setDown(true)
	subscribe("alarmed", fmt.Sprintf("sink: %q, source: alarming, delivery: {retry: {backoff: 1s, maxbackoff: 1s}}", sink.url))
	alarming := numbered("alarming", 5, 8)
	r.publish(t, shopBus, alarming)
	r.awaitStatus(t, "alarmed", "be down", func(s resource.Status) bool { return s.State == resource.Down })
	must(r.Pause(t.Context(), "alarmed"))
	wait("alarmed", alarming...)
}

// stockSinkSettings makes subscriptions for which nothing waits.
func (c *contents) stockSinkSettings(t *testing.T, r *replica) {
	sink := newSink(t)
	document := func(id, fields string) string {
		return fmt.Sprintf("{name: %s, bus: %s, source: %[1]s, sink: %[3]q, %s}", id, shopBus, sink.url+id, fields)
	}
	r.subscribe(t, "%s", document("shaped", `description: Has the settings of a request, labels: {team: shop, tier: gold}, reply: {bus: default},
		protocolsettings: {mode: binary, headerencoding: none, computed: {path: "/<$.id>", query: {type: "<$.type>"}, headers: {X-From: "<$.source>"}}}`))

	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": 3600}`, oauthToken)
	}))
	defer issuer.Close()
	r.subscribe(t, "%s", document("paced", fmt.Sprintf(`delivery: {ratelimit: 1},
		sinkcredential: {credentialtype: REFRESHTOKEN, refreshtoken: fixture-refresh-token, refreshtokenendpoint: %q}`, issuer.URL)))
	c.Secrets["paced"] = []string{"fixture-refresh-token"}
	r.awaitStatus(t, "paced", "settle", settledAt(r.publish(t, shopBus, numbered("paced", 1, 8))))
	c.Format2.Attempts = eventually(t, func() ([]resource.Attempt, error) {
		attempts, err := r.Attempts(t.Context(), "paced", client.AttemptQuery{})
		return attempts, cmp.Or(err, expect(len(attempts) == 1, "there are %d attempts", len(attempts)))
	})

	// The first secret is retired. The next two are listed oldest first, so they have ranks, and the rotation gives them an end.
	const older, newer = "whsec_Zml4dHVyZS1vbGRlci1zZWNyZXQ=", "whsec_Zml4dHVyZS1uZXdlci1zZWNyZXQ="
	r.subscribe(t, "%s", document("rotated", "signingsecrets: ["+retiredSecret+"]"))
	for _, secrets := range []string{older, older + ", " + newer} {
		must(r.UpdateSubscriptionJSON(t.Context(), "rotated", []byte(document("rotated", "signingsecrets: ["+secrets+"]")), 0))
	}
	c.Secrets["rotated"] = []string{older, newer, must(r.RotateSigningSecret(t.Context(), "rotated", 90*24*time.Hour, 0)).Secret}
}

func (f *format2) stockTokens(t *testing.T, r *replica) {
	create := func(name, expires string, rights resource.Rights) resource.Token {
		return must(r.CreateToken(t.Context(), resource.TokenSettings{Name: name, Rights: rights, Expires: expires}))
	}
	admin := resource.Rights{Scopes: []resource.Scope{resource.ScopeAdmin}}
	f.Tokens = []resource.Token{
		create("a-operator", "", admin),
		create("b-team", "2999-01-01T00:00:00Z", resource.Rights{
			Scopes: []resource.Scope{resource.ScopePublish, resource.ScopeRead}, Buses: []string{shopBus}, Subscriptions: []string{"shaped"},
		}),
		create("c-customer", "", resource.Rights{Scopes: admin.Scopes, Tenant: acme}),
	}
	// No token comes after these two, since it would take the place of one.
	f.EndedSecrets = []string{create("revoked", "", admin).Secret, create("expired", "1s", admin).Secret}
	must(r.DeleteToken(t.Context(), "revoked"))
	await(t, func() error {
		_, err := r.Token(t.Context(), "expired")
		return expect(client.HasStatus(err, http.StatusNotFound), "a token has not expired: %v", err)
	})
}

func stockSources(t *testing.T, r *replica) {
	put := func(name string, s resource.SourceSettings) {
		s.Bus = shopBus
		must(r.PutSource(t.Context(), name, s))
	}
	secrets := []string{sourceSecret}
	for _, kind := range []resource.SourceKind{
		resource.SourceGitHub, resource.SourceGitLab, resource.SourceStripe, resource.SourceShopify, resource.SourceSlack, resource.SourceStandardWebhooks,
	} {
		put(string(kind), resource.SourceSettings{Kind: kind, Secrets: secrets})
	}
	typed := map[string]string{"type": "alert.<$.data.status>"}
	for name, verify := range map[string]resource.Verification{"bearer": {Scheme: "bearer"}, "header": {Header: "X-Secret"}} {
		put(name, resource.SourceSettings{Kind: resource.SourceGeneric, Secrets: secrets, Verify: verify, Attributes: typed})
	}
	put("alerts", resource.SourceSettings{
		Kind: resource.SourceGeneric, Tenant: acme, Secrets: secrets, Attributes: typed, Split: "$.data.alerts",
		Verify: resource.Verification{HMAC: &resource.HMACVerification{Header: "X-Signature", Algorithm: "sha256", Encoding: "hex", Prefix: "v1="}},
	})
	// This one is a tenant's, so that only the maker's bus may dial the port, which is somebody else's later.
	upstream := newNATS(t, "upstream", "")
	upstream.start(t)
	fillStream(t, upstream, jetstream.StreamConfig{}, 100)
	put("stream", resource.SourceSettings{
		Kind: resource.SourceNATS, Tenant: acme, URL: upstream.url(), Stream: "ORDERS", Subject: "later.>", Start: "latest",
		Credential: &delivery.Credential{Type: delivery.Plain, Identifier: "bus", Secret: natsPassword},
	})
}

// awaitSystemEvent returns all of them, once there is one of this type and subject.
func (r *replica) awaitSystemEvent(t *testing.T, eventType, subject string) []resource.StoredEvent {
	t.Helper()
	return eventually(t, func() ([]resource.StoredEvent, error) {
		events, err := client.Collect(r.Events(t.Context(), resource.SystemBus, client.EventQuery{}), 0)
		found := slices.ContainsFunc(events, func(e resource.StoredEvent) bool {
			return e.Event.Type() == eventType && plain(e.Event).Subject == subject
		})
		return events, cmp.Or(err, expect(found, "there is no system event %s about %s", eventType, subject))
	})
}

// verifyShown compares what the API shows, before anything has changed.
func (f *format2) verifyShown(t *testing.T, r *replica) {
	t.Helper()
	f.verifyTokens(t, r)
	sameJSON(t, "the tenants", must(client.Collect(r.Tenants(t.Context()), 0)), f.Tenants)
	sameJSON(t, "the sources", must(r.Sources(t.Context(), client.SourceQuery{})), f.Sources)
	sameJSON(t, "the attempts", must(r.Attempts(t.Context(), "paced", client.AttemptQuery{})), f.Attempts)
	sameJSON(t, "the first system events",
		must(client.Collect(r.Events(t.Context(), resource.SystemBus, client.EventQuery{}), len(f.SystemEvents))), f.SystemEvents)
	labelled := must(client.Collect(r.Subscriptions(t.Context(), client.SubscriptionQuery{Labels: []string{"team=shop", "tier"}}), 0))
	check(t, expect(len(labelled) == 1 && labelled[0].ID == "shaped", "the labels select %+v", labelled))

	// A type that was only seen is listed for 30 days.
	types := must(client.Collect(r.EventTypes(t.Context(), shopBus), 0))
	for _, want := range f.Types {
		if want.Declared || time.Since(want.LastSeen) < 29*24*time.Hour {
			n := slices.IndexFunc(types, func(got resource.EventType) bool { return got.Type == want.Type })
			check(t, expect(n >= 0, "the type %s is not listed", want.Type))
			sameJSON(t, "a type", types[n], want)
		}
	}
}

func (r *replica) clientWith(secret string) *client.Client {
	return must(client.New(client.Config{URL: r.URL(), Token: secret, RetryFor: client.NoRetries}))
}

func (f *format2) verifyTokens(t *testing.T, r *replica) {
	t.Helper()
	var listed []resource.Token
	for _, want := range f.Tokens {
		caller := must(r.clientWith(want.Secret).Whoami(t.Context()))
		caller.Scopes = slices.DeleteFunc(caller.Scopes, func(s resource.Scope) bool {
			return slices.Contains(want.Scopes, resource.ScopeAdmin) && s != resource.ScopeAdmin
		})
		sameJSON(t, "the holder of a token", caller, resource.Caller{Name: want.Name, Rights: want.Rights, Expires: want.Expires})
		want.Secret = ""
		listed = append(listed, want)
	}
	sameJSON(t, "the tokens", must(client.Collect(r.Tokens(t.Context(), client.TokenQuery{}), 0)), listed)
	for _, secret := range append([]string{""}, f.EndedSecrets...) {
		_, err := r.clientWith(secret).Whoami(t.Context())
		check(t, expect(client.HasStatus(err, http.StatusUnauthorized), "the token %q gets %v", secret, err))
	}
}

// verifyInUse demands that the records still do what they did. The sink has just got all that waited for it.
func (f *format2) verifyInUse(t *testing.T, r *replica, sink *sink) {
	t.Helper()
	r.awaitSystemEvent(t, "eventbus.subscription.recovered", "alarmed")

	matching, other := dialectEvents()
	r.awaitStatus(t, "dialects", "settle", settledAt(r.publish(t, shopBus, append(matching, other))))
	check(t, expect(len(sink.received("dialects")) == 2*len(matching), "the filters have taken %v", idsOf(sink.received("dialects"))))

	_, err := r.PublishJSON(t.Context(), shopBus, []byte(`[{"specversion": "1.0", "id": "1", "source": "shop", "type": "order.paid", "data": {}}]`))
	check(t, expect(err != nil && strings.Contains(err.Error(), "total"), "an event that breaks its schema gets %v", err))

	back := must(r.Subscription(t.Context(), "rotated"))
	back.SigningSecrets, back.SigningKeys = []string{retiredSecret}, nil
	warnings := must(r.UpdateSubscription(t.Context(), back)).Warnings
	check(t, expect(len(warnings) > 0 && warnings[0].Pointer == "/signingsecrets", "the return of a retired secret gets the warnings %v", warnings))

	f.verifyTestEvent(t, r)
	f.verifyTenant(t, r)
	verifyNATSSink(t, r)
	verifyStandIn(t, r, sink)
}

// verifyTestEvent demands that it gets one attempt, although its subscription allows any number.
func (f *format2) verifyTestEvent(t *testing.T, r *replica) {
	t.Helper()
	failing := newSink(t)
	failing.setDown(true)
	r.redirect(t, "tested", failing)
	must(r.Resume(t.Context(), "tested"))
	r.awaitStatus(t, "tested", "give its test event up", func(s resource.Status) bool { return s.DeadLetters == 1 })
	letter := r.deadLetters(t, "tested")[0]
	check(t, expect(letter.Position == f.Tested && letter.Attempts == 1, "the event at %s had %d attempts", letter.Position, letter.Attempts))
}

// verifyTenant has a tenant's token pull what waited, an event that is new, and the two that its source makes of a webhook.
func (f *format2) verifyTenant(t *testing.T, r *replica) {
	t.Helper()
	r.publish(t, shopBus, tenantEvents("after"))
	const body = `{"alerts": [{"status": "firing"}, {"status": "resolved"}]}`
	mac := hmac.New(sha256.New, []byte(sourceSecret))
	_, _ = io.WriteString(mac, body) // Writing to a hash cannot fail.
	request := must(http.NewRequestWithContext(t.Context(), http.MethodPost, r.URL()+"/sources/alerts/events", strings.NewReader(body)))
	request.Header.Set("X-Signature", fmt.Sprintf("v1=%x", mac.Sum(nil)))
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	check(t, expect(response.StatusCode < 300, "a signed webhook gets %s", response.Status))

	customer := r.clientWith(f.Tokens[2].Secret)
	must(customer.Resume(t.Context(), "customer"))
	want := []string{"/sources/alerts alert.firing acme", "/sources/alerts alert.resolved acme", "after plain acme", "before plain acme"}
	var got []string
	await(t, func() error {
		received, err := customer.Receive(t.Context(), "customer", client.ReceiveOptions{Wait: time.Second, Lease: time.Hour})
		for _, m := range received.Messages {
			got = append(got, m.Event.Source()+" "+m.Event.Type()+" "+plain(m.Event).Tenant)
		}
		return cmp.Or(err, expect(len(got) >= len(want), "the tenant has got only %q", got))
	})
	sameJSON(t, "the tenant's events", slices.Sorted(slices.Values(got)), want)
}

func verifyNATSSink(t *testing.T, r *replica) {
	t.Helper()
	server := newNATS(t, "downstream", "")
	server.start(t)
	await(t, func() error {
		return server.observe(func(ctx context.Context, js jetstream.JetStream) error {
			_, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "SHOP", Subjects: []string{"shop.plain"}})
			return err
		})
	})
	s := must(r.Subscription(t.Context(), "forwarded"))
	check(t, expect(s.Protocol == subscription.ProtocolNATS, "the protocol is %s", s.Protocol))
	s.Sink, s.SinkCredential = server.url(), nil
	must(r.UpdateSubscription(t.Context(), s))
	must(r.Resume(t.Context(), s.ID))
	r.awaitStatus(t, s.ID, "deliver", func(s resource.Status) bool { return s.Delivered == 1 })
	sameJSON(t, "the messages in the stream", eventually(t, server.streams)[0].State.Msgs, 1)
}
