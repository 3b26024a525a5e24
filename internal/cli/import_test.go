package cli

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/pkg/subscription"
)

const foreignSamples = "../importer/testdata/"

func TestWhatImportPrintsIsAppliedAndDelivers(t *testing.T) {
	sh, bus := online(t)
	sink := apptest.NewSink(t)
	imported := sh.ok("import", foreignSamples+"eventbridge.json", "--sink", sink.URL+"/{name}").
		says("eventbridge.json:15: nightly: /ScheduleExpression: left out", "refunds: left out: it is disabled", "2 subscriptions converted")
	sh.pipe(imported.stdout.String(), "apply", "-f", "-").exits(0).says("big-orders created", "one-bucket created").omits("refunds")
	const paid = `{"id":"%","source":"shop","type":"Order Paid","data":{"total":%,"gift":true,"code":"007"}}`
	bus.Publish(strings.ReplaceAll(paid, "%", "5"), strings.ReplaceAll(paid, "%", "250"))
	if got := sink.Wait("/big-orders", 1)[0].Body; !strings.Contains(got, `"total":250`) {
		t.Errorf("the sink got %s", got)
	}
}

func TestImportPrintsTheSameInYAMLAndJSON(t *testing.T) {
	sh := offline(t)
	odd := sh.file("odd.json", `{"Name": "true", "Description": "a\u202e\u001b[2J: #b\n",
		"EventPattern": {"detail": {"n": [1.50, -1E+3, "1.50", false, "false", null, "null", "", {"anything-but": [1, 2]}, {"exists": false}], "1": {"": ["*"]}}}}`)
	documents := strings.Split(sh.ok("import", "--disabled", foreignSamples, odd).stdout.String(), "---\n")
	elements := decoded[[]json.RawMessage](sh.ok("import", "--disabled", foreignSamples, odd, "-o", "json"))[0]
	if len(documents) != 11 || len(elements) != 11 {
		t.Fatalf("got %d documents and %d elements", len(documents), len(elements))
	}
	meaning := func(text string) string {
		s, err := subscription.Parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		stored, err := json.Marshal(s)
		if err != nil {
			t.Fatal(err)
		}
		// Whether a character is escaped, and the case of an escape's digits, do not count.
		return strings.ReplaceAll(strings.ToLower(string(stored)), `\u202e`, "\u202e")
	}
	for i := range documents {
		if fromYAML, fromJSON := meaning(documents[i]), meaning(string(elements[i])); fromYAML != fromJSON {
			t.Errorf("YAML gives\n%s\nand JSON\n%s", fromYAML, fromJSON)
		}
	}
}

func TestImportSaysWhatToDoNext(t *testing.T) {
	sh := offline(t)
	imported := sh.ok("import", foreignSamples+"knative.yaml").says("apply needs a sink for 1 subscription", "`eventbus buses create shop`")
	sh.pipe(imported.stdout.String(), "test", "-f", "-", "--brief", "-t", "order.paid", "-a", "region=eu").exits(0).says("✓ paid", "✓ urgent").omits("warning")
	sh.ok("import", foreignSamples+"vanus.json", "--disabled").says("name: old", "`eventbus subscriptions pause old`")
	sh.start("import", "--sink", "example.com").exits(exitMisuse).says("--sink: ")
	sh.start("import", "--bus", "a b").exits(exitMisuse).says("--bus: a name is")
}

func TestImportFails(t *testing.T) {
	sh := offline(t)
	const good, bad = `{"name": "good", "eventbus": "a"}`, `{"name": "bad", "eventbus": "a", "filters": [{"sql": "a == 1"}]}`
	partial := sh.pipe(good+"\n"+bad, "import").exits(1).
		says("error: stdin:2: bad: /filters/0/sql: expected an operator", "a == 1\n ^", "the output lacks 1 definition")
	if got := partial.stdout.String(); !strings.Contains(got, "name: good") || strings.Contains(got, "bad") {
		t.Errorf("got %s", got)
	}
	for content, want := range map[string]string{
		"":                             "stdin holds nothing to import",
		`{"Rules": []}`:                "nothing was converted",
		good + `{"token": "hunter2",}`: "not valid JSON",
		good + order(1, 1):             "expected a Knative Trigger",
	} {
		if j := sh.pipe(content, "import", "-").exits(1).says(want).omits("hunter2"); j.stdout.String() != "" {
			t.Errorf("%s printed %s", content, j.stdout.String())
		}
	}
	sh.start("import", "missing.yaml").exits(1).says("missing.yaml")
}

func TestTestAndApplyPointToImport(t *testing.T) {
	sh, _ := online(t)
	for file, holds := range map[string]string{
		"knative.yaml": "Knative resources", "kubectl.json": "Knative resources", "vanus.json": "Vanus subscriptions", "eventbridge.json": "EventBridge rules",
	} {
		advice := "seems to hold " + holds + "; `eventbus import " + foreignSamples + file + "`"
		sh.start("apply", "-f", foreignSamples+file).exits(1).says(advice, "nothing was changed")
		if j := sh.start("test", "-f", foreignSamples+file, "-t", "a").exits(2).says(advice); strings.Count(j.text(), "\n") != 2 {
			t.Errorf("the advice is buried:\n%s", j.text())
		}
	}
	sh.pipe("config: {rate_limit: 5}", "test", "-f", "-", "-t", "a").exits(0).says("hint: `eventbus import`")
	sh.pipe("config: {Rules: 5}", "test", "-f", "-", "-t", "a").exits(0).omits("import")
	sh.pipe("snik: a", "test", "-f", "-", "-t", "a").exits(2).omits("import")
}

func TestTheExampleOfTheMigrationPage(t *testing.T) {
	sh := offline(t)
	page, err := os.ReadFile("../../docs/migrating.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?s)```json\n(.*?)```.*?```yaml\n(.*?)```").FindStringSubmatch(string(page))
	if got := sh.pipe(blocks[1], "import", "--sink", "https://hooks.example.com/{name}").exits(0).stdout.String(); got != blocks[2] {
		t.Errorf("got\n%swant\n%s", got, blocks[2])
	}
}
