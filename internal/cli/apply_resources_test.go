package cli

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
)

// mixedFile has its resources in the opposite order to that in which they must be written.
const mixedFile = `resource: source
name: repo
bus: code
kind: github
secrets:
  - hunter2
---
resource: subscription
name: repo
bus: code
protocol: PULL
---
resource: bus
name: code
retention: 30d
maxbytes: 64MiB
dedupwindow: 10m
`

func (sh shell) apply(text string, flags ...string) *job {
	return sh.pipe(text, append([]string{"apply", "-f", "-"}, flags...)...)
}

func TestApplyTakesSourcesAndBuses(t *testing.T) {
	sh, bus := online(t)
	apply := func(old, next string, flags ...string) *job {
		return sh.apply(strings.Replace(mixedFile, old, next, 1), flags...).exits(0).omits("hunter")
	}
	apply("", "", "--dry-run").says("+ bus code would be created", `+ retention: "30d"`, `+ secrets: ["********"]`).omits("shards")
	sh.ok("buses", "list").omits("code")
	apply("", "").says("+ bus code created\n+ repo created\n+ source repo created\n")
	star(bus, "repo", "hunter2").Want(http.StatusOK)
	apply("", "").says("3 unchanged")
	sh.apply(sh.ok("sources", "get", "repo").stdout.String(), "--dry-run").exits(0).says("= source repo unchanged\n")

	apply("hunter2", "hunter3", "--dry-run").says("= source repo unchanged, unless a secret differs")
	apply("hunter2", "hunter3").says("~ source repo updated: a secret changed")
	rotation := "hunter4\n  - '********'"
	apply("hunter2", rotation, "-o", "json").says(`"resource": "source"`, `"effect": "updated"`)
	apply("hunter2", rotation).says("3 unchanged")
	star(bus, "repo", "hunter3").Want(http.StatusOK)
	apply("hunter2", "'********'").says("~ source repo updated", `+ secrets: ["********"]`)
	star(bus, "repo", "hunter3").Want(http.StatusUnauthorized)
	star(bus, "repo", "hunter4").Want(http.StatusOK)

	sh.apply("{resource: bus, name: code}").exits(0).says("= bus code unchanged")
	sh.apply("{resource: bus, name: code, dedupwindow: off}").exits(0).says("~ bus code updated", `- dedupwindow: "10m"`)
	sh.ok("buses", "get", "code").says("64 MiB 30d off")
	read := sh.ok("buses", "get", "code", "-o", "json").stdout.String()
	sh.apply(strings.Replace(read, "{", `{"resource": "bus",`, 1)).exits(0).says("= bus code unchanged")

	reader := "resource: source\nname: n\nkind: nats\nstream: S\nurl: nats" + strings.TrimPrefix(apptest.NewSink(t).URL, "http") +
		"\ncredential: {credentialtype: PLAIN, identifier: u, secret: 'hunter2'}"
	sh.apply(reader, "--dry-run").exits(0).says(`+ credential.secret: "********"`).omits("hunter")
	sh.apply(reader).exits(0).says("source n created")
	sh.apply(strings.Replace(reader, "hunter2", "********", 1), "--dry-run").exits(0).says("= source n unchanged\n")
	sh.apply(strings.Replace(reader, "hunter2", "hunter3", 1)).exits(0).says("a secret changed")
}

func TestTheRecipeGoesFromGitHubToSlackInOneApply(t *testing.T) {
	sh, bus := online(t)
	slack := apptest.NewSink(t)
	recipe, err := os.ReadFile("../../examples/recipes/github-to-slack.yaml")
	if err != nil {
		t.Fatal(err)
	}
	sh.apply(strings.Replace(string(recipe), "http://127.0.0.1:9090", slack.URL, 1)).exits(0).says("2 created")
	star(bus, "github", "change-me").Want(http.StatusOK)
	const want = `{"text":"octocat gave <https://github.com/a/b|a/b> star number 42"}`
	if got := slack.Wait("/slack", 1)[0]; got.Body != want || got.Header.Get("Content-Type") != "application/json" {
		t.Errorf("Slack got %+v", got)
	}
}

func TestTypesFromFlagsAndFiles(t *testing.T) {
	sh, bus := online(t)
	sh.ok("types", "list").says("has seen no event lately")
	sh.start("types", "declare", "order.paid", "--schema", sh.file("bad.yaml", "type: object\nrequired: total")).exits(1).says("bad.yaml:2: /schema/required:")
	schema := sh.file("order.yaml", "type: object\nproperties: {total: {maximum: 1.5}}\nadditionalProperties: false")
	sh.ok("types", "declare", "order.paid", "--schema", schema, "--validation", "warn", "--description", "It was paid").says("accepted and counted")
	bus.Publish(order(1, 2), `{"id": "2", "source": "/", "type": "other"}`)
	sh.ok("types", "list").says("yes warn 1 It was paid", "other")
	sh.ok("types", "declare", "order.paid", "--validation", "reject")
	sh.ok("types", "get", "order.paid").says("It was paid", "reject:", "/data/total: must be at most 1.5", "example")
	sh.start("types", "get", "order.piad").exits(1).says(`did you mean "order.paid"?`)
	sh.apply("{name: s, protocol: PULL, types: [order.paid], filters: {sql: data.totl > 1}}").exits(0).says("warning:", "rules out data.totl")
	sh.start("types", "delete", "other").exits(1).says("is not declared")

	const declared = "{resource: type, name: refund, schema: {minimum: 0.5}, validation: reject}"
	sh.apply(declared, "--prune").exits(0).says("+ type refund created", "- type order.paid pruned")
	sh.apply(declared).exits(0).says("= type refund unchanged")
	sh.ok("types", "delete", "refund").says("no longer declared")
}

func TestApplyFindsMistakesInEveryKindBeforeItWrites(t *testing.T) {
	sh, _ := online(t)
	const source = "resource: source\nname: s\nkind: github\n"
	for text, want := range map[string]string{
		"name: a\nresource: sorce":                    `stdin:2: /resource: "sorce" is no kind of resource`,
		"name: s\nkind: github\nsecrets: [hunter2]":   "add resource: source",
		"name: b\nretention: 1d":                      "add resource: bus",
		"resource: source\nkind: github":              "the source needs a name",
		source:                                        "secrets is required",
		source + "secret: hunter2":                    `stdin:4: /secret: unknown field "secret"; did you mean "secrets"?`,
		source + "secrets: ['********']":              "write the secret itself",
		source + "secrets: [hunter2]\nbus: cod":       `stdin:5: /bus: there is no bus "cod"`,
		source + "secrets:\n  - *hunter2":             "stdin:5:5: not valid YAML",
		source + "secrets:\n  - !hunter2":             "stdin:5:5:",
		source + "secrets:\n  - 'hunter2' x":          "stdin:5:",
		"{\"secrets\": [\n\"a\"\n\"hunter2\"\n]}":     "stdin:3:1: not valid JSON",
		"resource: bus\nname: code":                   `"code" is defined at stdin:1 too`,
		"resource: bus\nname: b\nretention: 7":        "stdin:3: /retention:",
		"resource: bus\nname: b\nretention: 0":        "for a limited time",
		"resource: bus\nname: b\nmaxbytes: [1]":       "expected a single value",
		"resource: bus\nname: default\nshards: 2":     "shards cannot change",
		"resource: type\nname: t\nvalidation: refuse": "not one of off, warn, reject",
		"resource: type\nname: t\nbus: nowhere":       `there is no bus "nowhere"`,
	} {
		sh.apply(text+"\n---\n"+mixedFile).exits(1).says(want, "nothing was changed").omits("hunter")
	}
	sh.ok("buses", "list").omits("code")
	sh.apply(strings.Replace(mixedFile, "30d", "1ms", 1)).exits(1).says("stdin:15: /retention:", "stopped at bus code, and did not touch the 2 resources")
}

func TestPruneKeepsToTheKindsThatTheFilesHave(t *testing.T) {
	sh, _ := online(t)
	source := func(name, bus string) string {
		return "---\n{resource: source, kind: github, secrets: [s], name: " + name + ", bus: " + bus + "}\n"
	}
	const subscription, busOnly = "---\n{name: repo, bus: code, protocol: PULL}\n", "---\n{resource: bus, name: code}\n"
	sh.apply(mixedFile + source("stray", "code") + source("foreign", "default") + "---\n{resource: bus, name: empty, maxbytes: 8MiB}").exits(0)

	sh.apply(busOnly, "--prune").exits(0).omits("pruned")
	sh.apply(subscription, "--prune").exits(0).omits("pruned")
	sh.apply(subscription+source("foreign", "default"), "--prune").exits(0).omits("pruned")
	sh.apply(source("repo", "code"), "--prune", "--dry-run").exits(0).says("- source stray would be pruned", "1 to be pruned")
	sh.apply(source("repo", "code"), "--prune").exits(0).says("1 pruned")
	sh.ok("sources", "list").says("repo", "foreign").omits("stray")
	sh.ok("buses", "list").says("code 1", "empty")
}

func TestTestTriesTheSubscriptionsOfAMixedFile(t *testing.T) {
	sh := offline(t)
	sh.pipe(mixedFile, "test", "-f", "-", "-t", "a", "--name", "repo").exits(0).says("✓ repo matches")
	sh.pipe(strings.Replace(mixedFile, "github", "githb", 1), "test", "-f", "-", "-t", "a").exits(exitTestError).says(`did you mean "github"?`)
	sh.pipe("{resource: bus, name: b}", "test", "-f", "-", "-t", "a").exits(exitTestError).says("the files hold no subscription")
}
