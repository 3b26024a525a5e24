package eventtype

import (
	"errors"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/pkg/event"
)

// FuzzSchema holds the guarded check equal to the library's own, and RulesOut to what data that fits really has.
func FuzzSchema(f *testing.F) {
	for _, c := range verdicts {
		f.Add(c.schema, c.data, "data.items[*].quantity")
	}
	for _, c := range pathCases {
		f.Add(c.schema, `{"a": {"b": [1]}}`, c.path)
	}
	for _, c := range refusals {
		if len(c.schema) < 1000 {
			f.Add(c.schema, `[[1]]`, "flat a")
		}
	}
	f.Fuzz(func(t *testing.T, schema, data, pathText string) {
		s, err := Compile([]byte(schema), new(cpu.Meter))
		if err != nil {
			if problem, ok := errors.AsType[*event.InputError](err); !ok || !strings.HasPrefix(problem.Pointer, "/schema") || problem.Detail == "" {
				t.Fatalf("the error is %#v", err)
			}
			return
		}
		e, err := event.Parse([]byte(`{"id": "1", "source": "s", "type": "t", "data": ` + data + `}`))
		if jsonscan.Validate(data, event.MaxDepth) != nil || err != nil {
			return
		}
		got := verdict(s, data)
		if again := verdict(s, data); again != got && !strings.Contains(got+again, "check") && !strings.Contains(got, "twice") {
			t.Fatalf("first %q, and then %q", got, again)
		}
		// The library alone would not bound these, and in the older drafts it differs on purpose.
		comparable := !strings.Contains(got, "check") && !strings.Contains(got, "twice") && !strings.Contains(data, "e9") && s.root.DraftVersion >= 2019
		if comparable && fitsUnguarded(t, schema, data) != (got == "") {
			t.Fatalf("the library disagrees with %q", got)
		}
		path, err := parsePath(pathText)
		if err != nil {
			return
		}
		if ruledOut, _ := s.RulesOut(path, new(cpu.Meter)); ruledOut && got == "" && has(e, path) {
			t.Fatalf("%s is ruled out, and the data fits and has it", path)
		}
	})
}

func fitsUnguarded(t *testing.T, schema, data string) bool {
	c := jsonschema.NewCompiler()
	c.UseLoader(noLoader{})
	doc, errSchema := jsonschema.UnmarshalJSON(strings.NewReader(schema))
	value, errData := jsonschema.UnmarshalJSON(strings.NewReader(data))
	if err := errors.Join(errSchema, errData, c.AddResource(baseURL, doc)); err != nil {
		t.Fatal(err)
	}
	return c.MustCompile(baseURL).Validate(value) == nil
}

func has(e event.Event, path eventpath.Path) (found bool) {
	look := func(eventpath.Value) bool {
		found = true
		return false
	}
	if path.IsFlat() {
		path.EachIn(e, eventpath.Scope{}, new(cpu.Meter), look)
	} else {
		path.EachCounted(e, new(cpu.Meter), look)
	}
	return found
}
