package transform

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eventbus/eventbus/pkg/event"
)

const envelope = `"specversion":"1.0","id":"e1","source":"/shop","type":"order.paid"`

// testingT is what the helpers need of both *testing.T and *rapid.T.
type testingT interface {
	Helper()
	Fatalf(format string, arguments ...any)
}

func parseEvent(t testingT, text string) event.Event {
	t.Helper()
	e, err := event.Parse([]byte(text))
	if err != nil {
		t.Fatalf("event %.300s: %v", text, err)
	}
	return e
}

func eventWith(t testingT, data string) event.Event {
	t.Helper()
	return parseEvent(t, `{`+envelope+`,"datacontenttype":"application/json","data":`+data+`}`)
}

func mustCompile(t testingT, transformer string) *Transformer {
	t.Helper()
	compiled, err := Compile([]byte(transformer))
	if err != nil {
		t.Fatalf("Compile(%.300s): %v", transformer, err)
	}
	return compiled
}

func mustApply(t testingT, transformer string, e event.Event) event.Event {
	t.Helper()
	out, keep, err := mustCompile(t, transformer).Apply(context.Background(), e)
	if err != nil || !keep {
		t.Fatalf("Apply(%.300s): keep %v, error %v", transformer, keep, err)
	}
	return out
}

// wantFailure checks that applying fails at the step, with the words in its detail.
func wantFailure(t *testing.T, transformer string, e event.Event, step, words string) {
	t.Helper()
	_, keep, err := mustCompile(t, transformer).Apply(t.Context(), e)
	failed, ok := errors.AsType[*StepError](err)
	if keep || !ok || failed.Step != step || !strings.Contains(failed.Detail, words) {
		t.Errorf("%.200s: keep %v, error %.300v; want %s to fail with %q", transformer, keep, err, step, words)
	}
}

// pipeline returns a transformer with a step for each command.
func pipeline(commands ...string) string {
	return `{"pipeline":[{"command":[` + strings.Join(commands, `]},{"command":[`) + `]}]}`
}

func decodeJSON(t testingT, text string) any {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%.300s: %v", text, err)
	}
	return value
}

func TestCases(t *testing.T) {
	content, err := os.ReadFile("testdata/transforms.json")
	if err != nil {
		t.Fatal(err)
	}
	var file struct {
		Cases []struct {
			Name              string
			Data, Transformer json.RawMessage
			Output            map[string]json.RawMessage
			Fails, Refused    bool
		}
	}
	if err := json.Unmarshal(content, &file); err != nil || len(file.Cases) == 0 {
		t.Fatalf("%d cases, error %v", len(file.Cases), err)
	}
	for _, c := range file.Cases {
		t.Run(c.Name, func(t *testing.T) {
			compiled, err := Compile(c.Transformer)
			if _, refused := errors.AsType[*event.InputError](err); refused != c.Refused {
				t.Fatalf("Compile: %v", err)
			} else if refused {
				return
			}
			out, _, err := compiled.Apply(t.Context(), eventWith(t, string(c.Data)))
			if _, failed := errors.AsType[*StepError](err); failed != c.Fails {
				t.Fatalf("Apply: %v", err)
			}
			for name, want := range c.Output {
				got := decodeJSON(t, string(out.AppendJSON(nil))).(map[string]any)[name]
				if !reflect.DeepEqual(got, decodeJSON(t, string(want))) {
					t.Errorf("%s is %v, want %s", name, got, want)
				}
			}
		})
	}
}

func TestEmptyTransformerIsNil(t *testing.T) {
	e := eventWith(t, `{}`)
	for _, text := range []string{"", "null", "{}", ` {"define": {}, "pipeline": [], "template": "", "jq": null} `} {
		compiled := mustCompile(t, text)
		if out, keep, err := compiled.Apply(t.Context(), e); compiled != nil || compiled.Heavy() || out != e || !keep || err != nil {
			t.Errorf("%q: got %v, %v, %v", text, compiled, keep, err)
		}
	}
}

const everyPart = `{
	"jq": ".data.parts += [\"jq\"]",
	"template": {"was": "<name>", "is": "<$.data.name>", "parts": ["template"]},
	"pipeline": [{"command": ["upper_case", "$.data.name"]}],
	"define": {"name": "$.data.name"}}`

func TestPartsRunInOrderAndConcurrently(t *testing.T) {
	compiled := mustCompile(t, everyPart)
	if !compiled.Heavy() {
		t.Error("a transformer with jq is not heavy")
	}
	accepted := time.Unix(1e9, 0)
	e := eventWith(t, `{"name":"ann"}`).WithAccepted(accepted)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 50 {
				out, _, err := compiled.Apply(t.Context(), e)
				if got := out.Data().Bytes; err != nil || got != `{"is":"ANN","parts":["template","jq"],"was":"ann"}` || !out.Accepted().Equal(accepted) {
					t.Errorf("got %s accepted at %v, error %v", got, out.Accepted(), err)
				}
			}
		})
	}
	group.Wait()
}

func TestCancellationIsNotAStepError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, text := range []string{everyPart, `{"jq":"."}`, `{"pipeline":[{"command":["delete","$.data.a"],"optional":true}]}`} {
		if _, _, err := mustCompile(t, text).Apply(ctx, eventWith(t, `{}`)); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestFailuresAreShort(t *testing.T) {
	_, _, err := mustCompile(t, `{"jq": ".data | strptime(\"%Y\")"}`).Apply(t.Context(), eventWith(t, quote(strings.Repeat("x", 1e5))))
	if failed, ok := errors.AsType[*StepError](err); !ok || len(failed.Detail) != maxDetail {
		t.Errorf("got %.1000v", err)
	}
}

func TestJQResults(t *testing.T) {
	e := eventWith(t, `{"a": 1.50, "a": 2, "big": 123456789012345678901234567890, "e": 1E400}`)
	if got := mustApply(t, `{"jq": ".data.big += 1"}`, e).Data().Bytes; got != `{"a":1.50,"big":123456789012345678901234567891,"e":1E400}` {
		t.Errorf("digits or the first duplicate were lost: %s", got)
	}
	for _, program := range []string{"empty", "select(.data.a > 5)", "halt"} {
		if _, keep, err := mustCompile(t, `{"jq":`+quote(program)+`}`).Apply(t.Context(), e); keep || err != nil {
			t.Errorf("%s: keep %v, error %v; want a drop", program, keep, err)
		}
	}
	for program, words := range map[string]string{
		"., .":                      "several outputs",
		".data.a":                   ".data = ",
		"{total: .data.a}":          ".data = ",
		"del(.id)":                  `no "id"`,
		`.time = "noon"`:            "RFC 3339",
		`error("no")`:               "raised an error: no",
		`., error("late")`:          "late",
		`.data.a + "x"`:             "cannot add",
		`.data = "x" * 1100000`:     "over the limit",
		`.data = "x" * 9000000`:     "size limit",
		`.data = {} | .["a b"] = 1`: "attribute name",
		`.data = reduce range(300) as $i (1; [.])`: "256",
	} {
		wantFailure(t, `{"jq":`+quote(program)+`}`, e, "/jq", words)
	}
}
