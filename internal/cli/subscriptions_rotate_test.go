package cli

import (
	"net/http"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/subscription"
)

func TestRotateAndApply(t *testing.T) {
	const admin, reader = "admin-secret-long-enough", "reader-secret-long-enough"
	sh, _ := online(t, func(c *app.Config) { c.Tokens = []string{"admin:" + admin, "read:" + reader} })
	sh = sh.with("EVENTBUS_TOKEN", admin)
	old := "whsec_" + strings.Repeat("A", 32)
	oldKey, url := webhook.Fingerprint(old), apptest.NewSink(t).URL
	apply := func(secrets string, flags ...string) *job {
		return sh.pipe("name: a\nsink: "+url+"\nsigningsecrets: "+secrets, append([]string{"apply", "-f", "-"}, flags...)...).exits(0).omits(old)
	}
	apply("[" + old + "]")
	apply("["+old+"]", "--dry-run").says("a unchanged").omits("unless")

	newKey := webhook.Fingerprint(sh.ok("subscriptions", "rotate", "a").says("copy the secret now", oldKey+", until").await(`whsec_\S+`))
	sh.ok("subscriptions", "status", "a").says("signs with "+newKey, oldKey+", until").omits("whsec_")
	sh.ok("subscriptions", "status", "a", "--token", reader).says("only an admin sees, until").omits("sha256")
	saved := sh.ok("subscriptions", "get", "a").says(newKey, "expires:", "not a count of edits").stdout.String()
	sh.pipe(saved, "apply", "-f", "-").exits(0).says("a unchanged")
	apply(`["********"]`).says("a unchanged")
	apply("["+newKey+", "+oldKey+"]", "--dry-run", "--token", reader).says("a unchanged, unless")
	apply("["+old+"]", "--dry-run").says("would be updated", `- signingsecrets: ["`+newKey, `+ signingsecrets: ["`+oldKey+`"]`, "this undoes it")

	sh.start("subscriptions", "rotate", "a", "--finish", "--overlap", "1h").exits(exitMisuse)
	sh.ok("subscriptions", "rotate", "a", "--finish").says("dropped 1 older one", newKey).omits(oldKey)
	sh.pipe(saved, "apply", "-f", "-").exits(0).says("a unchanged")
	apply(`["********", ` + old + "]")
	sh.ok("subscriptions", "rotate", "a", "--finish").says(oldKey).omits(newKey)

	rotation := decoded[subscription.Rotation](sh.ok("subscriptions", "rotate", "a", "--overlap", "0s", "-o", "json"))[0]
	if len(rotation.SigningKeys) != 1 || rotation.SigningKeys[0].Fingerprint != webhook.Fingerprint(rotation.Secret) {
		t.Errorf("a rotation without an overlap gave %+v", rotation)
	}
	apply("["+old+"]").says("a updated", "this undoes it")
}

func TestLabelsOnTheCommandLine(t *testing.T) {
	sh, _ := online(t)
	sh.ok("subscriptions", "create", "paid", "--pull", "--description", "Two\nlines", "--label", "team=pay", "-l", "tier=1")
	sh.ok("subscriptions", "create", "other", "--pull")
	sh.ok("subscriptions", "list", "--label", "team=pay", "--label", "tier").says("paid", "team=pay, tier=1").omits("other")
	sh.ok("subscriptions", "list", "--label", "team=pay,tier=1").says("repeat --label")
	sh.ok("subscriptions", "status", "paid").says("description Two lines", "labels team=pay, tier=1")
	saved := sh.ok("subscriptions", "get", "paid").stdout.String()
	sh.pipe(saved, "apply", "-f", "-").exits(0).says("paid unchanged")
	sh.pipe(strings.Replace(saved, `tier: "1"`, "tier: 2", 1), "apply", "-f", "-").exits(0).says(`- labels.tier: "1"`, `+ labels.tier: "2"`)

	sh.start("subscriptions", "list", "--label", "team!=pay").exits(exitMisuse).says("KEY=VALUE")
	sh.start("subscriptions", "create", "a", "--pull", "-l", "team").exits(exitMisuse).says("NAME=VALUE")
	sh.start("subscriptions", "create", "a", "--pull", "-l", "a=1", "-l", "a=2").exits(exitMisuse).says("twice")
}

func TestASubscriptionOfDeadLettersIsNotShownAsHealthy(t *testing.T) {
	sh, bus := online(t)
	sink := apptest.NewSink(t)
	sh.ok("subscriptions", "create", "a", "--sink", sink.URL)
	for _, step := range []struct {
		status int
		want   string
	}{{http.StatusBadRequest, "active, delivering nothing"}, {http.StatusOK, "active, with dead letters"}} {
		sink.Answer(step.status, "")
		bus.Settle("a", bus.Publish(`{"id":"1","source":"/","type":"t"}`)[0].Position)
		sh.ok("subscriptions", "list").says(step.want)
		sh.ok("subscriptions", "status", "a").says(step.want)
	}
}
