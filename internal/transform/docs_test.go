package transform

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func readFile(tb testing.TB, path ...string) string {
	content, err := os.ReadFile(filepath.Join(append([]string{"..", ".."}, path...)...))
	if err != nil {
		tb.Fatal(err)
	}
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}

// A referenceRow is a row of the tables of commands.
type referenceRow struct{ group, usage, does, command, before, after string }

func referenceRows(tb testing.TB) (rows []referenceRow) {
	form := regexp.MustCompile("^\\| `(.+?)` \\| (.+) \\| `\\[(.+)\\]`<br>`(.+)` → `(.+)` \\|\n")
	var group string
	for line := range strings.Lines(readFile(tb, "docs", "transformers.md")) {
		if title, ok := strings.CutPrefix(line, "### "); ok {
			group = strings.TrimSpace(title)
		}
		if m := form.FindStringSubmatch(line); m != nil {
			rows = append(rows, referenceRow{group, m[1], m[2], m[3], m[4], m[5]})
		}
	}
	return rows
}

func TestReferenceFollowsTheTable(t *testing.T) {
	rows := referenceRows(t)
	for _, g := range groups {
		for _, c := range g.commands {
			if len(rows) == 0 || rows[0].group != g.title || rows[0].usage != c.usage() || rows[0].does != c.does || !strings.HasPrefix(rows[0].command, quote(c.name)) {
				t.Fatalf("under %q, docs/transformers.md needs next:\n| `%s` | %s | `[%q, …]`<br>`data` → `data` |", g.title, c.usage(), c.does, c.name)
			}
			if got := mustApply(t, pipeline(rows[0].command), eventWith(t, rows[0].before)).Data().Bytes; got != rows[0].after {
				t.Errorf("the example of %s gives %s, not %s", c.name, got, rows[0].after)
			}
			rows = rows[1:]
		}
	}
	if len(rows) > 0 {
		t.Errorf("docs/transformers.md has %q, which is no command", rows[0].usage)
	}
}

// The page's first block is an event. The others are pairs: a transformer, and the data that it makes of that event.
func TestPageExamples(t *testing.T) {
	blocks := regexp.MustCompile("(?s)```(?:json|text)\n(.*?)\n```").FindAllStringSubmatch(readFile(t, "docs", "transformers.md"), -1)
	if len(blocks) < 3 || len(blocks)%2 == 0 {
		t.Fatalf("the page has %d blocks", len(blocks))
	}
	e := parseEvent(t, blocks[0][1])
	for i := 1; i < len(blocks); i += 2 {
		if got := mustApply(t, blocks[i][1], e).Data().Bytes; got != blocks[i+1][1] {
			t.Errorf("%s\ngives\n%s", blocks[i][1], got)
		}
	}
}

func TestRecipes(t *testing.T) {
	want := map[string]string{
		"github-to-slack.json": `{"text": "ann opened <https://github.com/acme/shop/issues/42|acme/shop#42>: \"Pay\" button shows &lt;!channel&gt; &amp; nothing else"}`,
		"remove-personal-fields.json": `{"customer": {"id": 9007199254740993, "plan": "team", "card": "************4242"},
			"addresses": [{"country": "DE"}, {"country": "FR"}], "note": "Write to [address] after 5."}`,
		"sum-order-lines.json": `{"order": "A-1001", "currency": "EUR", "items": 5, "total_cents": 6497}`,
	}
	files, err := filepath.Glob("../../examples/subscriptions/recipes/*")
	if err != nil || len(files) != len(want) {
		t.Fatalf("the recipes are %v, error %v", files, err)
	}
	for _, file := range files {
		name := filepath.Base(file)
		var recipe struct {
			Types       []string
			Transformer json.RawMessage
		}
		if err := json.Unmarshal([]byte(readFile(t, "examples", "subscriptions", "recipes", name)), &recipe); err != nil {
			t.Fatal(err)
		}
		e := parseEvent(t, readFile(t, "examples", "events", "recipes", name))
		if len(recipe.Types) == 0 || recipe.Types[0] != e.Type() {
			t.Errorf("%s does not take its event, of type %s", name, e.Type())
		}
		got := mustApply(t, string(recipe.Transformer), e).Data().Bytes
		if fmt.Sprint(decodeJSON(t, got)) != fmt.Sprint(decodeJSON(t, want[name])) {
			t.Errorf("%s gives %s", name, got)
		}
	}
}
