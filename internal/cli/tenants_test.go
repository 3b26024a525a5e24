package cli

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
)

func TestTenantsFromFlagsToOffboarding(t *testing.T) {
	sh, _ := asAdmin(t)
	sh.start("subscriptions", "create", "--pull").exits(exitMisuse).says("an argument is missing")
	sh.run("subscriptions create theirs --pull --tenant globex").exits(0)
	sh.run("sources create repo --kind github --tenant acme").exits(0).says("tenant acme")
	sh.run("sources update repo --attribute subject=s").exits(0).says("tenant acme")
	sh.ok("sources", "status", "repo").says("tenant acme")
	sh.ok("sources", "list").says("NAME TENANT KIND", "repo acme github")
	sh.ok("sources", "list", "--tenant", "globex").omits("repo")

	acme := sh.withNewToken("--scope admin --tenant acme --bus default")
	acme.ok("subscriptions", "list").says("`eventbus subscriptions create` makes one").omits("apply")
	acme.ok("types", "list").omits("types declare")
	acme.start("trace").exits(1).says("no events of the tenant acme").omits("eventbus send")
	id := acme.ok("subscriptions", "create", "--pull").await(`✓ (\w+) created`)
	sh.ok("subscriptions", "list", "--tenant", "acme").says(id + " acme default").omits("theirs")
	sh.ok("subscriptions", "status", id).says("tenant acme")

	sh.pipe(order(1, 1), "send", "--tenant", "acme").exits(0)
	sh.run("send --tenant globex --type order.paid --id o1").exits(0)
	sh.pipe(`{"id":"1","source":"/","type":"t","tenant":"globex"}`, "send", "--tenant", "acme").exits(1).says(`stdin:1: /tenant: the event has the tenant "globex"`)
	sh.run("tail --no-follow --tenant acme").exits(0).says("id o1 source /shop tenant acme").omits("globex")
	sh.run("trace o1 --tenant globex").exits(0).says("tenant globex").omits("/shop")
	sh.ok("test", "-f", sh.file("s.yaml", "{tenant: acme, protocol: PULL}"), "--type", "t", "--tenant", "acme").says("matches")
	acme.ok("receive", id, "--count", "1").says("tenant acme")

	sh.ok("tenants", "list").says("acme 1 1 1\nglobex 1 0 0")
	sh.start("tenants", "delete", "acm").exits(1).says(`did you mean "acme"?`)
	sh.start("tenants", "delete", "acme").exits(1).says("has 1 subscription, 1 source and 1 token", "--force")
	sh.ok("tenants", "delete", "acme", "--force").says("deleted, with 1 subscription, 1 source and 1 token")
	sh.ok("tenants", "delete", "acme", "--force").says("nothing to delete")
	acme.start("whoami").exits(1).says("revoked")
}

func TestPruningLeavesWhatTenantsHaveMade(t *testing.T) {
	sh, _ := asAdmin(t)
	acme := sh.withNewToken("--scope admin --tenant acme")
	own := acme.ok("subscriptions", "create", "--pull").await(`✓ (\w+) created`)
	acme.apply(acme.ok("subscriptions", "get", own).stdout.String() + "description: edited\n").exits(0).says(own + " updated")
	acme.apply("{name: mine, protocol: PULL}").exits(1).says("the bus makes the ids", "nothing was changed")
	for _, line := range []string{"subscriptions create old --pull", "subscriptions create acme-old --pull --tenant acme",
		"subscriptions create globex-hook --pull --tenant globex", "sources create globex-repo --kind github --tenant globex"} {
		sh.run(line).exits(0)
	}
	const file = "{name: acme-new, tenant: acme, protocol: PULL}\n---\n{resource: source, name: repo, kind: github, secrets: [a-long-enough-secret]}"
	sh.apply(file, "--prune").exits(0).says("- old pruned", "- acme-old pruned", "2 pruned", "leaves 3 resources")
	sh.ok("subscriptions", "list").says(own, "globex-hook")

	sh.apply("{name: acme-new, tenant: globex, protocol: PULL}").exits(1).says(`stdin:1: /tenant: tenant cannot change from "acme"`)
	sh.apply("{name: acme-new, protocol: PULL}").exits(0).says("unchanged", "warning:", "keeps its tenant")
	acme.apply("{name: acme-new, protocol: PULL}", "--prune").exits(0).says("unchanged").omits("warning", "pruned")
}

func TestTheRecipeTellsSlackThatASinkIsDownAndBack(t *testing.T) {
	sh, bus := online(t)
	slack, sink := apptest.NewSink(t), apptest.NewSink(t)
	recipe, err := os.ReadFile("../../examples/recipes/slack-when-a-sink-is-down.yaml")
	if err != nil {
		t.Fatal(err)
	}
	sh.apply(strings.Replace(string(recipe), defaultSink, slack.URL, 1)).exits(0).says("created").omits("warning")
	sink.Answer(http.StatusInternalServerError, `<!channel> "R&D" <https://a.example|here>`)
	bus.Subscribe("name: billing\nsink: " + sink.URL)
	bus.Publish(orders(5))
	slack.Wait("/slack", 1)
	sink.Answer(http.StatusNoContent, "")
	sh.ok("retry", "billing")

	got := slack.Wait("/slack", 2)
	for i, want := range []string{
		`{"text":"The subscription billing is down: the sink answered 500 Internal Server Error: &lt;!channel&gt; \"R&amp;D\" &lt;https://a.example|here&gt;"}`,
		`{"text":"The subscription billing has recovered."}`,
	} {
		if got[i].Body != want || got[i].Header.Get("Content-Type") != "application/json" {
			t.Errorf("Slack got %+v, want %s", got[i], want)
		}
	}
}
