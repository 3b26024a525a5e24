package cli

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/resource"
)

// asAdmin returns a shell with the admin token of a bus whose tenants may have sinks on loopback.
func asAdmin(t *testing.T) (shell, *apptest.Bus) {
	const secret = "a-secret-that-is-long-enough"
	sh, bus := online(t, func(c *app.Config) {
		c.Tokens, c.AllowTenantSinks = []string{"admin:" + secret}, []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}
	})
	bus.Token = secret
	return sh.with("EVENTBUS_TOKEN", secret), bus
}

// run starts a command whose arguments have no spaces.
func (sh shell) run(line string) *job { return sh.start(strings.Fields(line)...) }

// withNewToken returns a shell with the token that these arguments of `tokens create` make.
func (sh shell) withNewToken(arguments string) shell {
	sh.t.Helper()
	return sh.with("EVENTBUS_TOKEN", sh.run("tokens create --secret-only "+arguments).exits(0).stdout.String())
}

func TestTokensFromCreationToRevocation(t *testing.T) {
	sh, bus := asAdmin(t)
	sh.ok("tokens", "list").says("no stored tokens")
	made := sh.run("tokens create --tenant acme --scope admin --bus default --expires 1h").exits(0).says("token auto:", "in 1h", "cannot be shown again")
	secret := made.await(`secret (ebt_\w+)`)
	made.says("portal " + bus.URL + "/#token=" + secret + "\n").omits("warning")
	sh.with("EVENTBUS_TOKEN", secret).ok("whoami").says("scopes read, consume, admin", "tenant acme", "buses default").omits(secret)
	sh.run("tokens create --tenant acme --scope publish").exits(0).says("warning: without --bus").omits("portal")
	if got := decoded[createdToken](sh.run("tokens create --tenant globex --scope read -o json").exits(0))[0]; got.PortalURL != bus.URL+"/#token="+got.Secret {
		t.Errorf("got %+v", got)
	}
	sh.with("EVENTBUS_BUS", "default").run("tokens create ci --scope read,publish --subscription a --subscription b").exits(0).omits("portal")
	sh.ok("tokens", "get", "ci").says("scopes publish, read", "buses (all)", "subscriptions a, b", "expires never", "by flag:1")
	sh.ok("tokens", "list", "--tenant", "acme").says("admin acme default (all) in 1h flag:1").omits("globex", "ebt_")
	sh.ok("__complete", "tokens", "revoke", "c").says("ci\n:4").omits("auto")
	sh.ok("__complete", "tokens", "create", "--tenant", "g").says("globex\n:4")
	sh.ok("__complete", "tokens", "create", "--bus", ".").says(".system\n:4")
	sh.start("tokens", "revoke", "cj").exits(1).says(`there is no token "cj"`)
	sh.start("tokens", "revoke", "flag:1").exits(1).says("from a flag or a file")
	sh.start("tokens", "revoke", secret).exits(1).says("takes its name").omits(secret)
	sh.run("tokens create --scope admn").exits(1).says(`did you mean "admin"?`)

	sh.ok("subscriptions", "create", "jobs", "--pull")
	worker := sh.withNewToken("worker --scope consume --subscription jobs,gone")
	worker.ok("__complete", "receive", "j").says("jobs\n:4")
	worker.start("receive", "other").exits(1).says("narrowed to gone, jobs")
	worker.start("receive", "gone").exits(1).says(`there is no subscription "gone"`).omits("list")
	receiving := worker.start("receive", "jobs")
	bus.Settle("jobs", bus.Publish(order(1, 1))[0].Position)
	sh.ok("tokens", "revoke", "worker").says("token worker revoked")
	receiving.exits(1).says("id o1", "revoked", "hint: ask an admin").omits("tried again")
}

func TestAFlagWithoutAValueNeverWidensATokenOrAList(t *testing.T) {
	sh := offline(t)
	for _, flag := range []string{"--bus", "--subscription", "--tenant", "--expires", "--scope"} {
		for _, value := range []string{"", " ", "--bus", "-o"} {
			sh.start("tokens", "create", "--scope", "read", flag, value, "x").exits(exitMisuse).says(flag, "is a variable of the shell not set?")
		}
	}
	sh.run("tokens create --scope read --bus a,").exits(exitMisuse).says("is empty")
	sh.run("tokens create --scope read --tenant a --tenant b").exits(exitMisuse).says("takes one value")
	sh.run("tokens create --scope read --tenant a/b").exits(exitMisuse).says("no name for a tenant")
	sh.run("tokens create --scope read --secret-only -o json").exits(exitMisuse).says("leave one out")
	sh.run("tokens create").exits(exitMisuse).says("--scope")
	for _, command := range []string{"tokens list", "subscriptions list", "subscriptions create", "sources list", "sources update s", "send", "tail", "trace", "test"} {
		sh.run(command + " --tenant=").exits(exitMisuse).says("is empty")
	}
}

func TestCommandsFitATokenThatIsNarrowedToAnotherBus(t *testing.T) {
	admin, _ := asAdmin(t)
	admin.run("buses create orders --max-bytes 16MiB").exits(0)
	sh := admin.withNewToken("--scope admin --bus orders,.system")
	sh.ok("subscriptions", "create", "jobs", "--pull")
	admin.withNewToken("--scope publish --bus orders").run("send --type order.paid --id o1").exits(0)
	sh.ok("tail", "--no-follow").says("id o1")
	sh.ok("trace").says("jobs")
	sh.ok("types", "list").says("order.paid")
	sh.ok("__complete", "types", "get", "").says("order.paid\n")
	sh.run("sources create repo --kind github").exits(0).says("bus orders")
	sh.run("subscriptions create x --pull --bus default").exits(1).says("narrowed to .system, orders").omits("PUT")
	for _, line := range []string{"buses create orders", "buses delete orders", "damage", "tokens list", "tenants delete acme"} {
		sh.run(line).exits(1).says("needs a token with no narrowing", "eventbus whoami").omits("--force", "buses update")
	}
	sh.run("subscriptions create audit --pull --bus .system").exits(0)
	earlier := "trace --bus .system --subscription audit --type eventbus.bus.created"
	admin.run(earlier).exits(0).says("eventbus resend audit")
	sh.run(earlier).exits(0).omits("eventbus resend")
	reader := admin.withNewToken("--scope read --bus orders,crm")
	reader.start("tail").exits(1).says("narrowed to crm, orders", "--bus")
	reader.ok("trace", "o1").says("on bus orders")
	reader.start("subscriptions", "delete", "jobs").exits(1).says("lacks the scope admin").omits("--force")
	reader.start("receive", "jobs").exits(1).says("lacks the scope consume").omits("Receiving")

	const file = "{resource: bus, name: orders, retention: 7d}\n---\n{name: new, bus: orders, protocol: PULL}"
	sh.apply(strings.Replace(file, "7d", "1d", 1)).exits(1).says("stdin:1: bus orders cannot be written", "nothing was changed")
	sh.apply("{name: new, protocol: PULL}").exits(1).says(`sees no bus "default"`).omits("buses create")
	sh.apply(file, "--prune").exits(0).says("= bus orders unchanged", "+ new created", "- jobs pruned")
	admin.withNewToken("--scope admin --subscription new").apply("{name: other, protocol: PULL}").exits(1).says("narrowed to new", "nothing was changed")
}

func TestTheSystemBusIsReadLikeAnyOther(t *testing.T) {
	sh, _ := online(t)
	sh.ok("whoami").says("anonymous", "has no tokens")
	sh.ok("buses", "list").omits(".system")
	sh.ok("buses", "list", "--all").says(".system")
	sh.apply("{name: audit, bus: .system, protocol: PULL}").exits(0)
	sh.apply("{name: jobs, protocol: PULL}", "--prune").exits(0).omits("pruned")
	search := []string{"tail", "--bus", ".system", "--no-follow", "--sql", "subject = 'jobs'"}
	sh.ok(search...).says("\n The subscription jobs was created").omits("audit")
	sh.ok("trace", decoded[resource.StoredEvent](sh.ok(append(search, "-o", "json")...))[0].Event.ID()).says("on bus .system", "audit")
	sh.apply("{resource: type, name: t, bus: .system}", "--dry-run").exits(1).says("/bus: the bus .system holds only")
	sh.start("buses", "delete", ".system").exits(1).says("always exists").omits("--force")
}
