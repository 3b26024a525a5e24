// Package azure_test runs Azure's own Event Grid client against a real bus. It is a module of its own, so that the
// client stays out of the product's go.mod.
package azure_test

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/messaging"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/eventgrid/aznamespaces"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
)

const topic, subscription = "eu.shop-1", "paid.v2-a"

// A grid is a bus with one pull subscription, and Azure's clients for them.
type grid struct {
	t        *testing.T
	bus      *apptest.Bus
	sender   *aznamespaces.SenderClient
	receiver *aznamespaces.ReceiverClient
}

// start runs a bus without tokens on plain HTTP, over which the clients take only a nil key.
func start(t *testing.T) grid {
	t.Parallel()
	b := apptest.Start(t)
	subscribe(b)
	return connect(t, b, topic, nil)
}

func subscribe(b *apptest.Bus) {
	b.Do("PUT", "/buses/"+topic, "").Want(201)
	b.Subscribe(specWithLock("1h"))
}

func specWithLock(duration string) string {
	return "{name: " + subscription + ", bus: " + topic + ", protocol: PULL, delivery: {timeout: " + duration + ", retry: {backoff: 1ms}}}"
}

func connect(t *testing.T, b *apptest.Bus, topic string, key *azcore.KeyCredential) grid {
	options := azcore.ClientOptions{Transport: b.Client}
	return grid{
		t: t, bus: b,
		sender: must(aznamespaces.NewSenderClientWithSharedKeyCredential(b.URL, topic, key, &aznamespaces.SenderClientOptions{ClientOptions: options})),
		receiver: must(aznamespaces.NewReceiverClientWithSharedKeyCredential(b.URL, topic, subscription, key,
			&aznamespaces.ReceiverClientOptions{ClientOptions: options})),
	}
}

// must is for constructors, which fail only if the test is wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newEvent(data any, options *messaging.CloudEventOptions) *messaging.CloudEvent {
	return new(must(messaging.NewCloudEvent("/shop", "order.paid", data, options)))
}

func (g grid) check(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

func (g grid) send(e *messaging.CloudEvent) {
	g.t.Helper()
	_, err := g.sender.SendEvent(g.t.Context(), e, nil)
	g.check(err)
}

func (g grid) receive(options *aznamespaces.ReceiveEventsOptions) []aznamespaces.ReceiveDetails {
	g.t.Helper()
	r, err := g.receiver.ReceiveEvents(g.t.Context(), options)
	g.check(err)
	return r.Details
}

// lock waits for an event, ends the test unless it is that delivery of it, and returns its token in a list.
func (g grid) lock(count int32) []string {
	g.t.Helper()
	got := g.receive(nil)
	if len(got) != 1 || *got[0].BrokerProperties.DeliveryCount != count {
		g.t.Fatalf("got %+v, want delivery %d of one event", got, count)
	}
	return []string{*got[0].BrokerProperties.LockToken}
}

func (g grid) wantNothing() {
	g.t.Helper()
	if got := g.receive(&aznamespaces.ReceiveEventsOptions{MaxWaitTime: new(int32(0))}); len(got) > 0 {
		g.t.Fatalf("got %+v, want no event", got)
	}
}

// settle calls the client's method for an action, and checks what became of each token: "" or the code of its failure.
func (g grid) settle(action string, tokens []string, want ...string) {
	g.t.Helper()
	var succeeded []string
	var failed []aznamespaces.FailedLockToken
	switch ctx := g.t.Context(); action {
	case "acknowledge":
		r, err := g.receiver.AcknowledgeEvents(ctx, tokens, nil)
		g.check(err)
		succeeded, failed = r.SucceededLockTokens, r.FailedLockTokens
	case "release":
		r, err := g.receiver.ReleaseEvents(ctx, tokens, nil)
		g.check(err)
		succeeded, failed = r.SucceededLockTokens, r.FailedLockTokens
	case "reject":
		r, err := g.receiver.RejectEvents(ctx, tokens, nil)
		g.check(err)
		succeeded, failed = r.SucceededLockTokens, r.FailedLockTokens
	case "renew":
		r, err := g.receiver.RenewEventLocks(ctx, tokens, nil)
		g.check(err)
		succeeded, failed = r.SucceededLockTokens, r.FailedLockTokens
	}
	got := slices.Repeat([]string{"not in the answer"}, len(tokens))
	for _, token := range succeeded {
		got[slices.Index(tokens, token)] = ""
	}
	for _, f := range failed {
		got[slices.Index(tokens, *f.LockToken)] = *f.Error.Code
	}
	if !slices.Equal(got, want) {
		g.t.Fatalf("%s: got %q, want %q", action, got, want)
	}
}

func wantRefusal(t *testing.T, err error, status int, code, says string) {
	t.Helper()
	r, ok := errors.AsType[*azcore.ResponseError](err)
	if !ok || r.StatusCode != status || r.ErrorCode != code || !strings.Contains(r.Error(), says) {
		t.Errorf("got %v, want %d %s with %q", err, status, code, says)
	}
}

func TestEventsArriveAsTheyWereSent(t *testing.T) {
	g := start(t)
	g.wantNothing()
	sent := []*messaging.CloudEvent{
		newEvent(map[string]int{"total": 12}, &messaging.CloudEventOptions{
			Subject: new("orders/1"), DataContentType: new("application/json"), DataSchema: new("urn:order"),
			Extensions: map[string]any{"region": "eu", "urgent": true, "weight": 3.0},
		}),
		newEvent([]byte{0, 0xff, '"', '\n'}, &messaging.CloudEventOptions{DataContentType: new("application/octet-stream")}),
		newEvent([]byte("bytes without a type"), nil),
		newEvent("text", nil),
		newEvent(nil, nil),
	}
	g.send(sent[0])
	_, err := g.sender.SendEvents(t.Context(), sent[1:], nil)
	g.check(err)
	sent[0].Data, sent[3].Data = []byte(`{"total":12}`), []byte(`"text"`) // The client leaves JSON data undecoded.

	var tokens []string
	for len(tokens) < len(sent) {
		for _, d := range g.receive(&aznamespaces.ReceiveEventsOptions{MaxEvents: new(int32(100)), MaxWaitTime: new(int32(10))}) {
			if want := *sent[len(tokens)]; !reflect.DeepEqual(d.Event, want) {
				t.Errorf("got %+v, want %+v", d.Event, want)
			}
			tokens = append(tokens, *d.BrokerProperties.LockToken)
		}
	}
	g.settle("acknowledge", tokens, make([]string, len(sent))...)
	if status := g.bus.Status(subscription); int(status.Delivered) != len(sent) || status.Backlog != 0 {
		t.Errorf("the status is %+v", status)
	}
}

// The client fails a whole answer for one event without specversion, or with a null time. The bus accepts both.
func TestEventsOfOtherProducersCanBeRead(t *testing.T) {
	g := start(t)
	g.bus.Do("POST", "/buses/"+topic+"/events", `{"id": "1", "source": "/shop", "type": "t", "time": null}`).Want(202)
	if got := g.receive(nil); len(got) != 1 || got[0].Event.SpecVersion != "1.0" || got[0].Event.Time != nil {
		t.Errorf("got %+v", got)
	}
}

func TestRelease(t *testing.T) {
	g := start(t)
	g.send(newEvent("text", nil))
	g.settle("release", g.lock(1), "")

	tokens, released := g.lock(2), time.Now()
	_, err := g.receiver.ReleaseEvents(t.Context(), tokens, &aznamespaces.ReleaseEventsOptions{ReleaseDelayInSeconds: new(aznamespaces.ReleaseDelay("1"))})
	g.check(err)
	tokens = g.lock(3)
	if after := time.Since(released); after < 990*time.Millisecond { // The bus counts in whole milliseconds.
		t.Errorf("the event came back after %v", after)
	}

	r, err := g.receiver.ReleaseEvents(t.Context(), tokens, &aznamespaces.ReleaseEventsOptions{ReleaseDelayInSeconds: new(aznamespaces.ReleaseDelayOneHour)})
	if err != nil || !slices.Equal(r.SucceededLockTokens, tokens) {
		t.Fatalf("got %+v, %v", r, err)
	}
	g.wantNothing()
}

func TestReject(t *testing.T) {
	g := start(t)
	e := newEvent("text", nil)
	g.send(e)
	g.settle("reject", g.lock(1), "")
	apptest.Eventually(t, "the dead letter", func() bool {
		return strings.Contains(g.bus.Do("GET", "/subscriptions/"+subscription+"/deadletters", "").Want(200).Body, e.ID)
	})
	g.wantNothing()
}

// A renewed lock runs for the subscription's timeout. To see that without a race, the test shortens the timeout.
func TestRenewAndLoseALock(t *testing.T) {
	g := start(t)
	g.send(newEvent("text", nil))
	first := g.lock(1)
	g.bus.Do("PUT", "/subscriptions/"+subscription, specWithLock("100ms")).Want(200)
	g.settle("renew", first, "")
	g.bus.Do("PUT", "/subscriptions/"+subscription, specWithLock("1h")).Want(200)
	second := g.lock(2)
	for _, action := range []string{"acknowledge", "release", "reject", "renew"} {
		g.settle(action, []string{first[0], "junk"}, "TokenLost", "BadToken")
	}
	g.settle("acknowledge", []string{first[0], second[0]}, "TokenLost", "")
	g.settle("acknowledge", second, "TokenLost")
}

func TestRefusals(t *testing.T) {
	g := start(t)
	ctx := t.Context()
	_, err := g.sender.SendEvents(ctx, []*messaging.CloudEvent{newEvent("good", nil), {}}, nil)
	wantRefusal(t, err, 400, "BadRequest", "/1/")
	_, err = g.sender.SendEvent(ctx, newEvent(strings.Repeat("x", 1<<20), nil), nil)
	wantRefusal(t, err, 413, "RequestEntityTooLarge", "limit")
	_, err = g.receiver.ReceiveEvents(ctx, &aznamespaces.ReceiveEventsOptions{MaxWaitTime: new(int32(121))})
	wantRefusal(t, err, 400, "BadRequest", "from 0 to 120")
	_, err = g.receiver.AcknowledgeEvents(ctx, nil, nil)
	wantRefusal(t, err, 400, "BadRequest", "lockTokens is required")
	_, err = connect(t, g.bus, "no:where", nil).sender.SendEvent(ctx, newEvent("text", nil), nil)
	wantRefusal(t, err, 404, "NotFound", "no:where")
	_, err = connect(t, g.bus, "default", nil).receiver.ReceiveEvents(ctx, nil)
	wantRefusal(t, err, 404, "NotFound", topic)
	g.wantNothing()
}

// A fixedToken is a credential that has the clients send a secret as a bearer token.
type fixedToken string

func (f fixedToken) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: string(f), ExpiresOn: time.Now().Add(time.Hour)}, nil
}

func TestKeysOverTLS(t *testing.T) {
	t.Parallel()
	// This server only lends its certificate for 127.0.0.1, and a client that trusts it.
	lender := httptest.NewUnstartedServer(nil)
	lender.EnableHTTP2 = true
	lender.StartTLS()
	lender.Close()
	pair, file := lender.TLS.Certificates[0], filepath.Join(t.TempDir(), "bus.pem")
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))})...)
	if err := os.WriteFile(file, both, 0o600); err != nil {
		t.Fatal(err)
	}
	b := apptest.Start(t, func(c *app.Config) {
		c.TLSCertFile, c.TLSKeyFile, c.Tokens = file, file, []string{"publish:for+the/shop=", "admin:for-workers"}
	})
	b.Client.Transport, b.Token = lender.Client().Transport, "for-workers"
	subscribe(b)

	shop, worker := connect(t, b, topic, azcore.NewKeyCredential("for+the/shop=")), connect(t, b, topic, azcore.NewKeyCredential("for-workers"))
	shop.send(newEvent("text", nil))
	_, err := shop.receiver.ReceiveEvents(t.Context(), nil)
	wantRefusal(t, err, 403, "Forbidden", "lacks the scope consume")
	for says, key := range map[string]*azcore.KeyCredential{"does not know this token": azcore.NewKeyCredential("wrong"), "needs a token": nil} {
		_, err = connect(t, b, topic, key).sender.SendEvent(t.Context(), newEvent("text", nil), nil)
		wantRefusal(t, err, 401, "Unauthorized", says)
	}
	tokens := worker.lock(1)

	worker.receiver = must(aznamespaces.NewReceiverClient(b.URL, topic, subscription, fixedToken("for-workers"),
		&aznamespaces.ReceiverClientOptions{ClientOptions: azcore.ClientOptions{Transport: b.Client}}))
	worker.settle("acknowledge", tokens, "")
}
