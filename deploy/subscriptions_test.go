package deploy

import (
	"encoding/json"
	"io/fs"
	"reflect"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/examples"
	"github.com/eventbus/eventbus/internal/document"
)

func TestSubscriptionsAreTheExamples(t *testing.T) {
	add := func(byName map[any]any, text string) {
		var s map[string]any
		if err := json.Unmarshal([]byte(text), &s); err != nil {
			t.Fatal(err)
		}
		byName[s["name"]] = s
	}
	got, want := map[any]any{}, map[any]any{}
	documents, err := document.Read([]byte(read(t, "subscriptions.yaml")))
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range documents {
		add(got, string(d.JSON))
	}
	files, _ := fs.Glob(examples.Files, "subscriptions/*.json") // the pattern is well formed
	for _, file := range files {
		add(want, strings.Replace(read(t, "../examples/"+file), "//127.0.0.1:", "//sink:", 1))
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}
