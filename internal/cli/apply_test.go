package cli

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/document"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/terminal"
)

func TestApplyIsIdempotentAndShowsTheDifference(t *testing.T) {
	sh, _ := online(t)
	sink := apptest.NewSink(t)
	definition := "name: a\nfilter: {exact: {data.version: 1.10}}\ntransformer: {template: {x: <$.id>, y: 2}}\nstart: earliest\nsink: " + sink.URL + "/a\n"
	file := sh.file("a.yaml", definition)
	sh.ok("apply", "-f", file, "--dry-run").says("+ a would be created", `+ filters[0].exact.data.version: "1.10"`).omits("timeout")
	sh.ok("subscriptions", "list").says("no subscriptions yet")
	sh.ok("apply", "-f", file).says("+ a created")
	before := sh.ok("subscriptions", "get", "a").stdout.String()

	for _, same := range []string{definition, definition + "bus: default\ndelivery: {timeout: 15000ms}", before, sh.ok("subscriptions", "get", "a", "-o", "json").stdout.String()} {
		sh.pipe(same, "apply", "-f", "-").exits(0).says("= a unchanged\n")
	}
	copied := strings.Replace(before, "name: a", "name: copy", 1)
	sh.pipe(copied, "apply", "-f", "-").exits(0).says("copy created")
	sh.pipe(copied+"types: [t]", "apply", "-f", "-").exits(0).says("copy updated")
	changed := strings.NewReplacer("1.10", "1.1", "x: <$.id>, y: 2", "y: 2, x: <$.id>").Replace(definition) + "types: [t]"
	sh.pipe(changed, "apply", "-f", "-", "--dry-run").exits(0).
		says("~ a would be updated", `- filters[0].exact.data.version: "1.10"`, `+ types: ["t"]`, `+ transformer.template: {"y":2,"x":"<$.id>"}`)
	if after := sh.ok("subscriptions", "get", "a").stdout.String(); after != before {
		t.Fatalf("it changed from\n%sto\n%s", before, after)
	}
	sh.pipe(changed, "apply", "-f", "-", "-o", "json").exits(0).says(`"effect": "updated"`, `"to": "1.1"`)
	sh.pipe(changed, "apply", "-f", "-").exits(0).says("unchanged")
	sh.pipe(strings.Replace(changed, "earliest", "latest", 1), "apply", "-f", "-", "--dry-run").exits(1).says("stdin:4: /start: start cannot change")
}

func TestApplyWarnsOnceOfASecretEvenIfItIsMasked(t *testing.T) {
	sh, _ := online(t)
	definition := "name: a\nsink: " + apptest.NewSink(t).URL + "\nsigningsecrets: "
	for _, secrets := range []string{"[" + strings.Repeat("abcd", 8) + "]", "[\"********\"]\ntypes: [changed]"} {
		notes := sh.pipe(definition+secrets, "apply", "-f", "-").exits(0).stderr.String()
		if strings.Count(notes, "no whsec_ in front") != 1 {
			t.Errorf("with %s it said %q", secrets, notes)
		}
	}
}

func TestApplyWritesASecretOnlyWhenItChanged(t *testing.T) {
	const admin, reader = "admin-secret-long-enough", "reader-secret-long-enough"
	sh, bus := online(t, func(c *app.Config) { c.Tokens = []string{"admin:" + admin, "read:" + reader} })
	sh, bus.Token = sh.with("EVENTBUS_TOKEN", admin), admin
	sink := apptest.NewSink(t)
	definition := func(secret string) string {
		return "name: a\nsink: " + sink.URL + "/a\nprotocolsettings: {headers: {X-Api-Key: '" + secret + "'}}\n" +
			"sinkcredential: {credentialtype: PLAIN, identifier: bus, secret: '" + secret + "'}\n"
	}
	apply := func(secret string, flags ...string) *job {
		return sh.pipe(definition(secret), append([]string{"apply", "-f", "-"}, flags...)...).exits(0).omits("hunter")
	}
	sh.pipe(definition("********"), "apply", "-f", "-").exits(1).says("write the value itself")
	apply("hunter2", "--dry-run").says("would be created")
	apply("hunter2").says("created")
	apply("hunter2").says("= a unchanged\n")
	apply("hunter3", "--dry-run").says("unchanged, unless a secret differs")
	apply("hunter3").says("~ a updated: a secret changed")
	apply("********", "--dry-run").says("= a unchanged\n")
	apply("********").says("= a unchanged\n")
	apply("********", "--dry-run", "--token", reader).says("unchanged, unless a secret differs")
	sh.pipe(sh.ok("subscriptions", "get", "a").stdout.String()+"types: [order.paid]", "apply", "-f", "-").exits(0).says("updated").omits("secret")

	bus.Publish(order(1, 0))
	if got := sink.Wait("/a", 1)[0].Header.Get("X-Api-Key"); got != "hunter3" {
		t.Errorf("the sink got the key %q", got)
	}
	sh.pipe(`{"name": "a", "sinkcredential": {"secret": "hunter2" "x"}}`, "apply", "-f", "-").exits(1).says("^").omits("hunter")
}

func TestPruneNeedsEveryFileAndKeepsToItsBuses(t *testing.T) {
	sh, bus := online(t)
	sink := "\nsink: " + apptest.NewSink(t).URL + "\n"
	sh.ok("buses", "create", "other", "--max-bytes", "64MiB")
	bus.Subscribe("name: stray" + sink)
	bus.Subscribe("name: foreign\nbus: other" + sink)
	dir := filepath.Dir(sh.file("subs/a.yaml", "name: a"+sink+"---\nname: b"+sink))
	sh.file("subs/.a.yaml", "\x00")
	sh.file("subs/README.md", "# notes")

	for content, want := range map[string]string{
		"":                          "c.yml holds no subscription",
		"name: [":                   "c.yml:",
		"name: c\nsnik: x":          "c.yml:2: /snik:",
		"name: c":                   "sink is required",
		"types: [t]" + sink:         "needs a name",
		"name: a" + sink:            `"a" is defined at`,
		"name: c\nbus: othr" + sink: `did you mean "other"?`,
	} {
		sh.file("subs/c.yml", content)
		sh.start("apply", "-f", dir, "--prune").exits(1).says(want, "nothing was changed")
	}
	sh.ok("subscriptions", "list").says("stray").omits("\na ")

	sh.file("subs/c.yml", "name: c"+sink)
	refusing, _ := sh.behind(func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodPost {
			http.Error(w, `{"detail": "no", "errors": [{"pointer": "/sink", "detail": "not there"}]}`, http.StatusBadRequest)
		}
		return r.Method == http.MethodPost
	})
	refusing.start("apply", "-f", dir, "--prune").exits(1).says("a.yaml:2: /sink: not there", "did not touch the 3 subscriptions")
	deeper := filepath.Dir(sh.file("elsewhere/d.json", "name: d"+sink))
	if os.Symlink(deeper, dir+"/deeper") != nil { // as on Windows
		sh.file("subs/deeper/d.json", "name: d"+sink)
	}
	sh.start("apply", "-f", dir, "--prune").exits(1).says("add -R")
	sh.ok("apply", "-Rf", dir, "--prune", "--dry-run").says("- stray would be pruned", "4 to be created, 1 to be pruned")
	sh.ok("apply", "-Rf", dir, "--prune").says("4 created, 1 pruned")
	sh.ok("subscriptions", "list").says("foreign").omits("stray")
}

func FuzzPrintedYAMLReadsBackTheSame(f *testing.F) {
	for _, text := range []string{"plain text", "a: b", "1.10", "no", "x #y", "- ", "a\n\u202e\U000e0041\x7f\u0085é", "", "<<", "15s", "http://a/b?c=d", "a "} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if len(text) > 100 {
			t.Skip("YAML bounds the length of a key")
		}
		quoted := string(jsonscan.AppendString(nil, text))
		value := strings.ReplaceAll(`{"config":{T:[T,[T,{}],{"k":[{"a":T,"b":[]}],"n":[1.10,null]}]},"sink":T}`, "T", quoted)
		printed := string(appendYAML(nil, value, ""))
		documents, err := document.Read([]byte(printed))
		if err != nil || plain(string(documents[0].JSON)) != value {
			t.Fatalf("%s was printed as\n%s(%v)", value, printed, err)
		}
		for line := range strings.SplitSeq(printed, "\n") {
			if string(terminal.Escape(line)) != line {
				t.Errorf("%q would be changed by printing", line)
			}
		}
	})
}

func TestApplyAPullSubscription(t *testing.T) {
	sh, _ := online(t)
	apply := func(text string, flags ...string) *job {
		return sh.pipe("name: jobs\n"+text, append([]string{"apply", "-f", "-"}, flags...)...)
	}
	if changes := decoded[[]step](apply("protocol: PULL", "--dry-run", "-o", "json").exits(0))[0][0].Changes; len(changes) != 1 || changes[0].Path != "protocol" {
		t.Errorf("the plan has more than the file says: %s", changes)
	}
	apply("protocol: PULL").exits(0).says("jobs created")
	apply("protocol: PULL").exits(0).says("jobs unchanged")
	apply("protocol: PULL\ndelivery: {timeout: 5m}").exits(0).says("jobs updated", `- delivery.timeout: "1m"`, `+ delivery.timeout: "5m"`)
	apply("types: [a]").exits(1).says("sink is required", "nothing was changed")
	apply("sink: "+apptest.NewSink(t).URL).exits(0).says(`- protocol: "PULL"`, "+ sink:")
}

func TestApplyKeepsTheSecretsOfAComputedRequest(t *testing.T) {
	const admin, reader = "an-admin-secret-that-is-long", "a-reader-secret-that-is-long"
	sh, _ := online(t, func(c *app.Config) { c.Tokens = []string{"admin:" + admin, "read:" + reader} })
	sh = sh.with("EVENTBUS_TOKEN", admin)
	definition := "name: a\nsink: " + apptest.NewSink(t).URL + `
protocolsettings:
  computed: {path: /hunter2/<$.id>, query: {k: hunter2-<$.id>}, headers: {X-Api-Key: swordfish-<$.id>}}
`
	file := sh.file("a.yaml", definition)
	sh.ok("apply", "-f", file, "--dry-run").says("+ protocolsettings.computed.path").omits("swordfish")
	sh.ok("apply", "-f", file).says("a created")
	for _, token := range []string{admin, reader} {
		sh := sh.with("EVENTBUS_TOKEN", token)
		read := sh.ok("subscriptions", "get", "a").omits("swordfish").stdout.String()
		sh.pipe(read, "apply", "-f", "-", "--dry-run").exits(0).says("a unchanged")
		sh.ok("apply", "-f", file, "--dry-run").says("a unchanged, unless a secret differs").omits("hunter2", "swordfish")
	}
	sh.pipe(strings.Replace(definition, "swordfish", "marlin", 1), "apply", "-f", "-").exits(0).says("a secret changed").omits("marlin")
	sh.pipe(definition+"reply: {bus: answers}", "apply", "-f", "-").exits(1).says(`there is no bus "answers"`, "nothing was changed")
}
