package cli

import (
	"strings"
	"testing"
)

func TestTestExplainsAndExitsAsGrepDoes(t *testing.T) {
	sh := offline(t)
	big := sh.file("big.yaml", "name: big\nfilters:\n  - prefix: {type: order.}\n  - sql: data.total > 100\n"+
		"transformer:\n  pipeline:\n    - command: [move, $.data.total, $.data.sum]\n")
	sh.ok("test", "-f", big, sh.file("e.json", order(1, 250))).says("✓ big matches", "data.total is 250", `"sum": 250`)
	sh.pipe(order(1, 5), "test", "-f", big).exits(1).says("✗ big does not match", "data.total is 5").omits("error")
	sh.pipe(order(1, 5)+order(2, 500), "test", "-f", big, "--brief").exits(0).says("1 of 2 events matched")
	sh.start("test", "-f", big, "-t", "user.made").exits(1).says("(not needed)")
	if v := decoded[verdict](sh.pipe(order(1, 250), "test", "-f", big, "-o", "json").exits(0))[0]; !v.Matched || v.Output.Data().Bytes != `{"sum":250}` {
		t.Errorf("got %+v", v)
	}

	sh.pipe(`{"id": "1"}`, "test", "-f", big).exits(2).says("stdin:1: /source:")
	sh.pipe(`{"id": "1", "source": "/s", "type": "a", "deliverat": "soon"}`, "test", "-f", big).exits(2).says("stdin:1: /deliverat:")
	sh.start("test", "-f", big, "-t", "a", "-a", "deliverat=soon").exits(2).says("RFC 3339")
	sh.start("test", "-f", big, "-t", "a", "-a", "deliverat=2026-03-01t09:30:00z").exits(1).says("does not match")
	sh.pipe("", "test", "-f", big).exits(2).says("holds no event")
	sh.start("test", "-f", "missing.yaml", "-t", "a").exits(2).says("missing.yaml")
	sh.start("test", "-f", "-").exits(2).says("not both")
	sh.pipe("transformer:\n  pipeline:\n    - command: [move, $.data.a, $.data.b]", "test", "-f", "-", "-t", "a").exits(2).says("stdin:3: /transformer/pipeline/0")
	sh.pipe("transformer: {jq: empty}", "test", "-f", "-", "-t", "a").exits(0).says("drops it")
	sh.pipe("protocolsettings:\n  computed: {path: /<$.data.id>}", "test", "-f", "-", "-t", "a").exits(2).
		says("dead letter: stdin:2: /protocolsettings/computed")
	sh.pipe("protocol: NATS\nprotocolsettings: {subject: a.<$.type>}", "test", "-f", "-", "-t", "*").exits(2).
		says("dead letter: stdin:2: /protocolsettings/subject")
	sh.pipe("filter: {sql: TRUE OR TRUE AND FALSE}", "test", "-f", "-", "-t", "a").exits(1).says("warning: stdin:1:")
	sh.pipe("filter: {exact: {subject: Zu\u0308rich}}", "test", "-f", "-", "-t", "a", "--subject", "Zürich").exits(1).says("accents as separate characters")
}

func TestTestOnTheExamples(t *testing.T) {
	sh := offline(t)
	const subscriptions, events = "../../examples/subscriptions", "../../examples/events"
	sh.ok("test", "-f", subscriptions, "--name", "prefix", events).says("2 of 3 events matched").omits("suffix")
	sh.start("test", "-f", subscriptions, "--name", "prefx", events).exits(2).says(`did you mean "prefix"?`)
	sh.ok("test", "-f", subscriptions+"/a*.json", events+"/3-*").says("✓ all matches", "✗ any does not match")
}

func TestACaretStandsUnderTheMistake(t *testing.T) {
	sh := offline(t)
	for content, want := range map[string]string{
		"filter:\n  sql: subject = '日本' AND AND":                      "    subject = '日本' AND AND\n                         ^\n",
		"filter:\n  sql92: |\n    a = 1 OR\n    b = = 2\n":            "    b = = 2\n        ^\n",
		"filter: {sql: " + strings.Repeat("TRUE OR ", 20) + "TRUE )}": "TRUE OR TRUE )\n" + strings.Repeat(" ", 53) + "^\n",
		"{\n\t\"name\" \"a\"\n}":                                      "     \"name\" \"a\"\n            ^\n",
	} {
		if got := sh.pipe(content, "test", "-f", "-", "-t", "a").exits(2).stderr.String(); !strings.HasSuffix(got, want) {
			t.Errorf("got\n%swant it to end in\n%s", got, want)
		}
	}
}
