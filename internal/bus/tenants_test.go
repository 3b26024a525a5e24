package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/internal/tenant"
	"github.com/eventbus/eventbus/internal/timetext"
)

func ofTenant(name string) string { return `"tenant":` + name }

func TestASubscriptionWithATenantMatchesOnlyThatOne(t *testing.T) {
	r := newRig(t)
	r.subscribe("all")
	r.subscribe("acme", "tenant: acme", `filters: [{sql: "data.n > 0"}]`)
	r.subscribe("numbered", `tenant: "42"`)
	// The filter would fail on the first two, and quote their data.
	r.publish(r.event("t", ofTenant(`"globex"`)+`,"data":{"n":"private"}`), r.event("t", `"data":{"n":"private"}`),
		r.event("t", ofTenant(`"acme"`)+`,"data":{"n":1}`), r.event("t", ofTenant(`"Acme"`)+`,"data":{"n":1}`), r.event("t", ofTenant("42")))
	r.subscribe("late", "tenant: acme", "start: earliest")
	r.restart()
	r.update("acme")
	r.publish(r.event("t", ofTenant(`"globex"`)), r.event("t", ofTenant(`"acme"`)))
	for name, want := range map[string][]string{"acme": {"0000003", "0000007"}, "late": {"0000003", "0000007"}, "numbered": {"0000005"}} {
		equal(t, name+"'s filter errors", r.settled(name).FilterErrors, nil)
		equalIDs(t, name, slices.Sorted(slices.Values(r.sink.accepted(name))), want)
	}
	equal(t, "deliveries without a tenant", r.settled("all").Delivered, 7)

	for name, line := range map[string]string{"acme": "tenant: globex", "all": "tenant: acme"} {
		if _, err := r.UpdateSubscription(r.ctx, name, r.spec(name, line), 0); err == nil || !strings.Contains(err.Error(), "tenant cannot change") {
			t.Errorf("giving %s the %s: %v", name, line, err)
		}
	}
	if _, err := r.Resend(r.ctx, "acme", resource.At(1, 0), true); !errors.Is(err, ErrConflict) {
		t.Errorf("a forced resend of another tenant's event: %v", err)
	}
}

func TestOneTenantsIDsSuppressNoOthers(t *testing.T) {
	r := newRig(t)
	r.configure(resource.BusSettings{DedupWindow: timetext.Duration(time.Hour)})
	var duplicates []bool
	for _, members := range []string{ofTenant(`"a"`), ofTenant(`"b"`), "", ofTenant(`"a"`), ""} {
		r.count = 0
		duplicates = append(duplicates, r.publish(r.event("t", members))[0].Duplicate)
	}
	equal(t, "duplicates", fmt.Sprint(duplicates), "[false false false true true]")
}

func TestAReplyKeepsTheTenant(t *testing.T) {
	r := newRig(t)
	naming := replying(func(q *request) int {
		q.reply.Set("Ce-Tenant", "globex")
		return http.StatusOK
	})
	for name, c := range map[string]struct {
		tenant string
		answer func(*request) int
	}{
		"own": {"tenant: acme", replying(always(http.StatusOK))}, "forged": {"tenant: acme", naming},
		"shared": {"", replying(always(http.StatusOK))}, "routed": {"", naming},
	} {
		r.sink.answer(name, c.answer)
		r.subscribe(name, "types: [todo]", "reply: {bus: default}", c.tenant)
	}
	r.publish(r.event("todo", ofTenant(`"acme"`)))
	for _, name := range []string{"own", "shared", "routed", "forged"} {
		r.settled(name)
	}
	var tenants []string
	for _, stored := range must(r.Events(r.ctx, resource.DefaultBus, EventQuery{Type: "done"}))(t).Events {
		tenants = append(tenants, tenant.Of(stored.Event))
	}
	equalIDs(t, "the replies' tenants", slices.Sorted(slices.Values(tenants)), []string{"acme", "acme", "globex"})
	if reason := r.deadLetters("forged")[0].Reason; !strings.Contains(reason, "names another tenant") {
		t.Errorf("the reason is %q", reason)
	}
}

// Without tenants, forty subscriptions would fill the half of the sockets that their class may have, and keep out the next.
func TestATenantsSubscriptionsEarnOneShareOfTheSockets(t *testing.T) {
	const sockets = 30
	r := newRig(t, func(r *rig) { r.config.MaxSockets = sockets })
	for n := range 40 {
		name := fmt.Sprint("noisy", n)
		r.sink.answer(name, hang)
		r.subscribe(name, "tenant: noisy", "delivery: {timeout: 5m}")
	}
	r.subscribe("quiet", "tenant: quiet")
	r.publish(r.event("t", ofTenant(`"noisy"`)))
	r.await("the noisy tenant to wait for sockets", func() bool {
		used, waiting := r.sockets.Usage()
		return int(used)+waiting == 40
	})
	if used, _ := r.sockets.Usage(); used > sockets/3+1 {
		t.Errorf("one tenant has %d of %d sockets", used, sockets)
	}
	r.publish(r.events(20, "t", ofTenant(`"quiet"`))...)
	equal(t, "the quiet tenant's deliveries", r.settled("quiet").Delivered, 20)
}

func TestATenantStaysWithinItsSubscriptionsWhenManyAreMadeAtOnce(t *testing.T) {
	r := newRig(t, func(r *rig) { r.config.MaxTenantSubscriptions = 5 })
	var makers sync.WaitGroup
	for n := range 20 {
		spec := r.spec(fmt.Sprint("s", n), "tenant: acme")
		makers.Go(func() {
			if _, err := r.CreateSubscription(r.ctx, spec); err != nil && !errors.Is(err, ErrConflict) {
				t.Error(err)
			}
		})
	}
	makers.Wait()
	if made := r.catalog.CountOfTenant("acme"); made != 5 {
		t.Errorf("the tenant has %d subscriptions", made)
	}
	r.subscribe("other", "tenant: globex")
}

// lose removes a record of the catalog and its copy without a trace.
func (r *rig) lose(key string) {
	check(r.t, r.stream("KV_eventbus_catalog").Purge(r.ctx, jetstream.WithPurgeSubject("$KV.eventbus_catalog."+key)))
	check(r.t, r.stream("EVENTBUS_CATALOG_COPY").Purge(r.ctx, jetstream.WithPurgeSubject("eventbus.catalog."+key)))
}

func TestAStandInGoesOnlyToTheTenantWhoseEventsItHolds(t *testing.T) {
	r := newRig(t, onNATS)
	r.subscribe("s", "tenant: acme")
	r.pause("s")
	r.publish(r.event("t", ofTenant(`"acme"`)))
	r.awaitStatus("s", "a backlog", func(s resource.Status) bool { return s.Backlog == 1 })
	check(t, r.stop())
	r.lose("subscription.s")
	r.start()
	r.await("a stand-in", func() bool { return len(r.catalog.IDs("")) == 1 })
	id := r.catalog.IDs("")[0]
	r.publish(r.event("t", ofTenant(`"globex"`)), r.event("t", ofTenant(`"acme"`)))
	if _, err := r.UpdateSubscription(r.ctx, id, r.spec(id, "tenant: globex"), 0); err == nil || !strings.Contains(err.Error(), `"acme"`) {
		t.Fatalf("giving it to another tenant: %v", err)
	}
	r.update(id, "tenant: acme")
	r.resume(id)
	r.settled(id)
	equalIDs(t, "the deliveries", slices.Sorted(slices.Values(r.sink.accepted(id))), []string{"0000001", "0000003"})
}

func (r *rig) createToken(name string, expires time.Time) resource.Token {
	r.t.Helper()
	return must(r.CreateToken(r.ctx, resource.Token{Name: name, Rights: resource.Rights{Scopes: []resource.Scope{resource.ScopeRead}}, Expires: expires}))(r.t)
}

func (r *rig) findToken(token resource.Token) *access.Principal {
	r.t.Helper()
	return must(r.FindToken(r.ctx, access.DigestOf(token.Secret)))(r.t)
}

func TestATokenBeginsAndEndsOnEveryReplica(t *testing.T) {
	r := newRig(t, onNATS)
	other := r.replica()
	token := r.createToken("ci", time.Time{})
	request, cancel := other.findToken(token).WhileValid(r.ctx)
	defer cancel()
	if _, err := other.CreateToken(r.ctx, resource.Token{Name: "ci"}); !errors.Is(err, ErrConflict) {
		t.Errorf("a second token of that name: %v", err)
	}
	// Writing the same record again, as a change of key does, ends nothing.
	record := must(r.config.Store.Catalog.Get(r.ctx, "token.0"))(t)
	must(r.config.Store.Catalog.Put(r.ctx, record.Key, record.Value, record.Revision))(t)
	before := other.findToken(token)
	check(t, cmp.Or(other.catalog.Latest(r.ctx), r.catalog.Latest(r.ctx), before.Check(time.Now()), request.Err()))
	must(r.DeleteToken(r.ctx, "ci"))(t)
	r.await("the other replica to end the request", func() bool { return errors.Is(context.Cause(request), access.ErrRevoked) })
	r.createToken("ci", time.Time{})
	equal(t, "the revoked token", other.findToken(token), nil)
}

func TestTokensThatHaveEndedLeaveNothingBehind(t *testing.T) {
	r := newRig(t)
	kept := r.createToken("kept", time.Time{})
	var ended []resource.Token
	for range 10 {
		ended = append(ended, r.createToken("", time.Now()), r.createToken("", time.Time{}))
		must(r.DeleteToken(r.ctx, ended[len(ended)-1].Name))(t)
	}
	r.restart()
	equal(t, "the name", r.findToken(kept).Name(), "kept")
	for _, token := range ended {
		equal(t, token.Name, r.findToken(token), nil)
	}
	keys := 0
	must(r.config.Store.Catalog.Changes(r.ctx, 0, 0, func(records []store.Record) {
		keys += len(slices.DeleteFunc(records, func(r store.Record) bool { return !strings.HasPrefix(r.Key, "token.") }))
	}))(t)
	equal(t, "keys in the catalog", keys, 2)
}
