package transform

import (
	"fmt"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/pkg/event"
)

func sinkTextEvent(t testing.TB) event.Event {
	ev, err := event.Parse([]byte(`{"specversion": "1.0", "id": "1", "source": "/s", "type": "order.paid",
		"data": {"id": 12.50, "name": "a\/b", "ok": true, "none": null, "lines": [1], "a>b": "c"}}`))
	if err != nil {
		t.Fatal(err)
	}
	return ev
}

func TestSinkTexts(t *testing.T) {
	for source, want := range map[string]string{
		"plain":                        `["plain"] []`,
		"orders.<$.type>":              `["orders." ""] ["order.paid"]`,
		"/<$.data.id>/<$.data.name>?":  `["/" "/" "?"] ["12.50" "a/b"]`,
		`\<$.id><$.data.ok><b>`:        `["<$.id>" "<b>"] ["true"]`,
		`<$.data['a>b']>`:              `["" ""] ["c"]`,
		"<$.data.none>":                "the event has no value for <$.data.none>",
		"<$.subject>":                  "the event has no value for <$.subject>",
		"<$.data.lines>":               "<$.data.lines> is an object or an array",
		"<$.data.lines[*]>":            "gives several values",
		"a<$.type":                     "no closing >",
		strings.Repeat("<$.type>", 17): "at most 16 placeholders",
	} {
		text, err := CompileSinkText(source)
		var values []string
		if err == nil {
			values, err = text.Values(sinkTextEvent(t))
		}
		got := fmt.Sprintf("%q %q", text.Literals, values)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", source, got, want)
		}
	}
}

func FuzzSinkText(f *testing.F) {
	f.Add(`/users/<$.data.id>/\<x\>/<$.data["a>b"]>`)
	ev := sinkTextEvent(f)
	f.Fuzz(func(t *testing.T, source string) {
		text, err := CompileSinkText(source)
		if err != nil {
			return
		}
		if values, err := text.Values(ev); err == nil && len(values) != len(text.Literals)-1 {
			t.Errorf("%d values go between %d literals", len(values), len(text.Literals))
		}
	})
}
