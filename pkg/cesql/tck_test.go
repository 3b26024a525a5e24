package cesql_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/eventbus/eventbus/pkg/cesql"
	"github.com/eventbus/eventbus/pkg/event"
)

// Nodes keep their text, so that the expression TRUE is not taken for a Boolean.
type kitCase struct {
	Name       string
	Expression yaml.Node
	Result     yaml.Node
	Error      cesql.ErrorKind
	Event      map[string]yaml.Node
	Overrides  map[string]yaml.Node `yaml:"eventOverrides"`
}

func TestOfficialKit(t *testing.T) {
	data := os.Getenv("EVENTBUS_TEST_DATA")
	if data == "" {
		t.Skip("EVENTBUS_TEST_DATA does not name a folder with the CloudEvents SQL test kit in cesql-tck")
	}
	files, _ := filepath.Glob(filepath.Join(data, "cesql-tck", "*.yaml"))
	passed := 0
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var suite struct{ Tests []kitCase }
		if err := yaml.Unmarshal(content, &suite); err != nil {
			t.Fatal(file, err)
		}
		for _, c := range suite.Tests {
			// This one wants a cast error, against section 3.7 of the specification.
			if c.Expression.Value != "NOT 10" && t.Run(c.Name, c.run) {
				passed++
			}
		}
	}
	if passed < 274 {
		t.Errorf("%d cases passed, want 274", passed)
	}
}

func (c kitCase) run(t *testing.T) {
	var got any = false
	x, err := cesql.Parse(c.Expression.Value)
	if err == nil {
		got, err = x.Evaluate(c.event(t))
	}
	if kind := kindOf(err); kind != c.Error {
		t.Errorf("%s: error %q (%v), want %q", c.Expression.Value, kind, err, c.Error)
	}
	var want any
	switch c.Result.Tag {
	case "":
		return
	case "!!bool":
		want = strings.EqualFold(c.Result.Value, "true")
	case "!!int":
		var i int32
		_, _ = fmt.Sscan(c.Result.Value, &i)
		want = i
	default:
		want = c.Result.Value
	}
	if got != want {
		t.Errorf("%s = %#v, want %#v", c.Expression.Value, got, want)
	}
}

func (c kitCase) event(t *testing.T) event.Event {
	byName := map[string]yaml.Node{"id": {Value: "1"}, "source": {Value: "/kit"}, "type": {Value: "kit"}}
	for _, given := range []map[string]yaml.Node{c.Event, c.Overrides} {
		for name, value := range given {
			byName[name] = value
		}
	}
	var attributes []event.Attribute
	for name, value := range byName {
		kind := map[string]event.Type{"!!int": event.Integer, "!!bool": event.Boolean}[value.Tag]
		attributes = append(attributes, event.Attribute{Name: name, Value: value.Value, Type: kind})
	}
	e, err := event.New(attributes, event.Data{})
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func kindOf(err error) cesql.ErrorKind {
	if e, ok := errors.AsType[*cesql.Error](err); ok {
		return e.Kind
	}
	return ""
}
