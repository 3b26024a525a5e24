package cli

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/terminal"
)

// star posts to a source as GitHub does.
func star(bus *apptest.Bus, source, secret string) apptest.Response {
	const body = `{"action": "created", "sender": {"login": "octocat"},
		"repository": {"url": "https://api.github.com/repos/a/b", "html_url": "https://github.com/a/b", "full_name": "a/b", "stargazers_count": 42}}`
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return bus.Do(http.MethodPost, "/sources/"+source+"/events", body,
		"X-GitHub-Event", "star", "X-GitHub-Delivery", "d-1", "X-Hub-Signature-256", fmt.Sprintf("sha256=%x", mac.Sum(nil)))
}

func TestASourceFromItsCreationThroughARotation(t *testing.T) {
	sh, bus := online(t)
	sh.ok("sources", "list").says("no sources yet")
	first := sh.ok("sources", "create", "repo", "--kind", "github").says("URL "+bus.URL+"/sources/repo/events\n", "cannot be shown again").await(`secret (\w{40,})`)
	star(bus, "repo", first).Want(http.StatusOK)
	sh.start("sources", "create", "repo", "--kind", "github").exits(1).says("exists already")
	sh.ok("sources", "list").says("repo github default 1 " + bus.URL)
	sh.ok("sources", "get", "repo").says("resource: source\n", `"********"`).omits(first)
	sh.ok("__complete", "sources", "rotate", "r").says("repo\n")
	sh.start("sources", "status", "rpeo").exits(1).says(`did you mean "repo"?`)

	second := decoded[writtenSource](sh.ok("sources", "rotate", "repo", "-o", "json"))[0].Secret
	star(bus, "repo", first).Want(http.StatusOK)
	star(bus, "repo", second).Want(http.StatusOK)
	sh.start("sources", "rotate", "repo", "--secret", first).exits(1).says("has this secret already").omits(first)
	sh.ok("sources", "rotate", "repo", "--finish").says("dropped 1 older one")
	star(bus, "repo", first).Want(http.StatusUnauthorized)
	star(bus, "repo", second).Want(http.StatusOK)
	sh.ok("sources", "status", "repo").says("accepted 4 events", "refused 1 (signature 1)", "answered 401", "delivery d-1", "fits none of this source's secrets")

	for i := range 4 {
		sh.pipe(fmt.Sprint("hunter", i), "sources", "rotate", "repo", "--secret-file", "-").exits(0).omits("hunter")
	}
	sh.start("sources", "rotate", "repo").exits(1).says("at most 5", "--finish")
	sh.ok("sources", "update", "repo", "--secret-file", sh.file("secret.txt", "\uFEFFafter a leak\r\n")).says("updated").omits("leak")
	star(bus, "repo", "hunter3").Want(http.StatusUnauthorized)
	star(bus, "repo", "after a leak").Want(http.StatusOK)
	sh.ok("sources", "delete", "repo").says("source repo deleted")
	star(bus, "repo", "after a leak").Want(http.StatusNotFound)
}

func TestTheFlagsOfSources(t *testing.T) {
	sh, bus := online(t)
	get := func(name string) resource.Source {
		return decoded[resource.Source](sh.ok("sources", "get", name, "-o", "json"))[0]
	}
	run := func(line string) *job { return sh.start(strings.Fields("sources " + line)...) }

	run("create alerts -k generic --verify header --header X-Key --secret k --split $.data.alerts -a type=alert.<$.data.status> -a team=ops").exits(0)
	run("update alerts -a team= -a subject=s").exits(0).says("updated")
	run("update alerts -a subject=s").exits(0).says("unchanged")
	bus.Do(http.MethodPost, "/sources/alerts/events", `{"alerts": [{"status": "firing"}]}`, "X-Key", "k").Want(http.StatusOK)
	bus.Do(http.MethodPost, "/sources/alerts/events", `{"status": "odd"}`, "X-Key", "k").Want(http.StatusOK)
	sh.ok("tail", "--no-follow", "-o", "json").says(`"alert.firing"`, `"subject":"s"`).omits("team")
	run("status alerts").exits(0).says("fallbacks 1", "no array at $.data.alerts")

	run("update alerts --verify hmac --header X-Sig --prefix v1=").exits(0)
	run("update alerts --encoding base64").exits(0)
	if got := *get("alerts").Verify.HMAC; got != (resource.HMACVerification{Header: "X-Sig", Prefix: "v1=", Encoding: "base64"}) {
		t.Errorf("the HMAC is %+v", got)
	}
	run("update alerts --verify none").exits(0).says("warning:", "anyone")
	run("rotate alerts").exits(1).says("no secret to rotate")
	run("update alerts --verify basic").exits(0).says("secret eventbus:")

	server := "nats" + strings.TrimPrefix(apptest.NewSink(t).URL, "http")
	run("create orders -k nats --stream ORDERS --secret hunter2 --nats-url " + server).exits(0).says("reads " + server + ", stream ORDERS").omits("hunter2")
	if got := get("orders").Credential; got.AccessToken == "" {
		t.Errorf("without a user, the credential is %+v", got)
	}
	run("update orders --user bus --secret hunter2").exits(0)
	run("update orders --subject orders.>").exits(0)
	if got := get("orders"); got.Credential.Identifier != "bus" || got.Credential.Secret == "" || got.Subject != "orders.>" {
		t.Errorf("after two updates, the source is %+v with %+v", got, got.Credential)
	}

	run("create a -k stripe").exits(1).says("Stripe chooses the secret", bus.URL+"/sources/a/events")
	run("create a -k github --bus defaut").exits(1).says(`did you mean "default"?`)
	for line, want := range map[string]string{
		"create a":                                          "say who sends",
		"create a -k generic":                               "with --verify",
		"create a -k generic --verify hmac":                 "needs the header's name",
		"create a -k generic --verify bearer --header X":    "--header goes with",
		"create a -k generic --verify bearer --prefix x":    "describe an HMAC",
		"create a -k github --user u":                       "is for --kind nats",
		"create a -k github --secret=":                      "is a variable of the shell not set?",
		"create a -k github --secret a --secret-file a.txt": "leave one out",
		"create a -f - --secret-file -":                     "not both",
		"update alerts":                                     "say what to change",
		"rotate alerts --finish --secret a":                 "takes none",
	} {
		run(line).exits(exitMisuse).says(want)
	}
}

func TestCreateTakesItsSourceFromAFile(t *testing.T) {
	sh, bus := online(t)
	mixed := sh.file("mixed.yaml", "name: repo\nprotocol: PULL\n---\nresource: source\nname: other\nkind: slack\n---\nresource: source\nname: repo\nkind: github\n")
	sh.with("EVENTBUS_BUS", "elsewhere").pipe("hunter2\n", "sources", "create", "repo", "-f", mixed, "--secret-file", "-").exits(0).says("bus default", "`eventbus apply` takes all")
	star(bus, "repo", "hunter2").Want(http.StatusOK)
	sh.ok("subscriptions", "list").says("no subscriptions yet")
	sh.start("sources", "create", "othr", "-f", mixed).exits(1).says(`did you mean "other"?`)
	sh.pipe("kind: gitlab", "sources", "create", "plain", "-f", "-").exits(0).says("source plain created", "copy the secret now")
	sh.pipe("kind: gitlab\nsplit: alerts", "sources", "create", "bad", "-f", "-").exits(1).says("stdin:2: /split:")
	sh.pipe("name: a\nprotocol: PULL", "sources", "create", "a", "-f", "-").exits(1).says("stdin holds no source")
}

func TestASecretIsTheSameHoweverItWasSaved(t *testing.T) {
	for _, content := range []string{"sé t", "sé t\n", "sé t\r\n", "\uFEFFsé t\r\n\r\n", "sé t \r\n", "\xff\xfes\x00\xe9\x00 \x00t\x00\r\x00\n\x00"} {
		if got, err := cleanSecret("file", content); got != "sé t" || err != nil {
			t.Errorf("%q gave %q, %v", content, got, err)
		}
	}
	for content, want := range map[string]string{
		"\uFEFF\r\n": "is empty", "# note\nhunter2\n": "more than one line", "hunter\xe9": "save it as UTF-8",
		"hunter2\u200b": "invisible", "********": "only the mask",
	} {
		if _, err := cleanSecret("file", content); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q gave %v, want %q", content, err, want)
		}
	}
}

func TestAStatusShowsAReaderAndKeepsOutsideTextHarmless(t *testing.T) {
	var printed strings.Builder
	p := &program{out: terminal.NewPrinter(&printed, func(string) string { return "" })}
	const outside, escaped = "a\x1b[2J\n", `a\x1b[2J\n`
	p.printSourceStatus(resource.SourceStatus{
		Name: "orders", Kind: resource.SourceNATS, Bus: "default",
		Reader:       &resource.SourceReader{State: resource.ReaderFailing, Error: outside, Consumer: "c", Pending: 1200},
		Refusals:     []resource.SourceRefusal{{Time: time.Now(), Cause: resource.RefusedInvalid, Detail: outside, Delivery: outside}},
		LastFallback: &resource.SourceFallback{Time: time.Now(), Detail: outside},
	}, 0)
	if got := printed.String(); strings.Count(got, escaped) != 4 || !strings.Contains(got, "failing: "+escaped) || !strings.Contains(got, "1,200 messages pending") {
		t.Errorf("it printed %q", got)
	}
}
