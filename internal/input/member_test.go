package input

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

func TestAMemberMeansTheSameHoweverItWasSaved(t *testing.T) {
	const want = `{"schema":{"type":"number","title":"a\n b\n","maximum":1.5}}`
	const yaml = "type: number\ntitle: |\n  a\n   b\nmaximum: 1.5"
	for content, line := range map[string]int{
		yaml: 5,
		"\uFEFF" + strings.ReplaceAll(yaml, "\n", "\r\n"):                                     5,
		"# note\n\uFEFF" + yaml + "\n---\n":                                                   6,
		"%YAML 1.1\n--- # note\n" + yaml + "\n...\n":                                          7,
		"--- {type: number, title: \"a\\n b\\n\",\nmaximum: 1.5}":                             2,
		"\uFEFF{\r\n\t\"type\": \"number\", \"title\": \"a\\n b\\n\",\r\n\t\"maximum\": 1.5}": 3,
	} {
		v, err := AsMember("schema", "f", content)
		var got bytes.Buffer
		if err != nil || json.Compact(&got, v.JSON) != nil || got.String() != want || v.Line("/schema/maximum") != line {
			t.Errorf("%q gave %s, with the maximum on line %d (%v)", content, v.JSON, v.Line("/schema/maximum"), err)
		}
	}
}

func TestAMemberNeedsOneValue(t *testing.T) {
	for content, want := range map[string]string{
		"# note\n":        "f: the file is empty",
		"a: 1\n---\nb: 2": "f:3: a second value",
		"{}\n{}":          "f:2: a second value",
		`{"a": 1,}`:       "f:1:9: not valid JSON",
	} {
		if _, err := AsMember("schema", "f", content); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", content, err, want)
		}
	}
}
