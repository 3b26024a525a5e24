package transform

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/pkg/event"
)

func TestRefusals(t *testing.T) {
	const argument = "/pipeline/0/command/"
	var variables []string
	for i := range maxVariables + 1 {
		variables = append(variables, fmt.Sprintf(`"v%d":1`, i))
	}
	for _, c := range []struct {
		transformer, pointer, words string
		column                      int
	}{
		{`[]`, "", "is an object", 0},
		{`{"jq":`, "", "cannot be read as JSON", 0},
		{`{"pipline":[]}`, "/pipline", `did you mean "pipeline"?`, 0},
		{`{"jq":".","jq":"."}`, "/jq", "twice", 0},
		{`{"define":[]}`, "/define", "is an object", 0},
		{`{"define":{"a/b":"$.id"}}`, "/define/a~1b", "letters, digits", 0},
		{`{"define":{"a":"$.id","a":"$.id"}}`, "/define/a", "twice", 0},
		{`{"define":{"a":"$.id","b":"<a>"}}`, "/define/b", "not by another variable", 0},
		{`{"define":{"a":"$.data..b"}}`, "/define/a", "expected a key", 8},
		{`{"define":{"a":"$.sender.login"}}`, "/define/a", "data.sender.login", 9},
		{`{"pipeline":{}}`, "/pipeline", "is an array", 0},
		{`{"pipeline":[["delete","$.a"]]}`, "/pipeline/0", "a step is an object", 0},
		{`{"pipeline":[{}]}`, "/pipeline/0/command", "array of its name", 0},
		{`{"pipeline":[{"comand":[]}]}`, "/pipeline/0/comand", `"command"?`, 0},
		{`{"pipeline":[{"command":["delete","$.a"],"optional":"yes"}]}`, "/pipeline/0/optional", "true or false", 0},
		{pipeline(`"uppercase","$.a"`), argument + "0", `did you mean "upper_case"?`, 0},
		{pipeline(`"xyzzy"`), argument + "0", "the commands are create, ", 0},
		{pipeline(`"move","$.a"`), "/pipeline/0/command", "is 1, and must be 2: `move from to`", 0},
		{pipeline(`"date_format","$.a","Y","UTC",1`), "/pipeline/0/command", "2 or 3", 0},
		{pipeline(`"delete","data.a"`), argument + "1", `such as "$.data.a"`, 0},
		{pipeline(`"delete","@.a[x]"`), argument + "1", "expected an index", 5},
		{pipeline(`"delete","$.id"`), argument + "1", "every event needs its id", 0},
		{pipeline(`"move","$.type","$.kind"`), argument + "1", "every event needs its type", 0},
		{pipeline(`"move","$.a","$.data[*].a"`), argument + "2", "array_foreach", 0},
		{pipeline(`"create","$.a","<$.id>"`), argument + "2", `write "$.id"`, 0},
		{`{"define":{"login":"$.id"},"pipeline":[{"command":["create","$.a","<logn>"]}]}`, argument + "2", `"login"?`, 0},
		{pipeline(`"add_prefix","$.a",null`), argument + "2", "cannot be null", 0},
		{pipeline(`"math_add","$.a",1,"0x10"`), argument + "3", "b must be a number", 0},
		{pipeline(`"math_add","$.a",1,1e9999`), argument + "3", "exponent", 0},
		{pipeline(`"split_with_intervals","$.a",0,0,"$.data.b"`), argument + "3", "whole number from 1", 0},
		{pipeline(`"replace_between_positions","$.a",2,1,""`), argument + "3", "start comes first", 0},
		{pipeline(`"replace_between_delimiters","$.a","","]",""`), argument + "2", "cannot be empty", 0},
		{pipeline(`"replace_with_regex","$.a","(?=a)",""`), argument + "2", "is not RE2", 0},
		{pipeline(`"replace_with_regex","$.a","$.data.p",""`), argument + "2", "not a path", 0},
		{pipeline(`"replace_with_regex","$.a","(abc){999}",""`), argument + "2", "more than 2000 parts", 0},
		{pipeline(`"date_format","$.a","Y","Europe/Berlim"`), argument + "3", "IANA", 0},
		{pipeline(`"date_format","$.a","Y","Local"`), argument + "3", "IANA", 0},
		{pipeline(`"condition_if","$.a",1,"=",1,1,0`), argument + "3", "one of ==", 0},
		{pipeline(`"condition_if","$.a","$.b","<","many",1,0`), argument + "4", "must be a number", 0},
		{pipeline(`"array_foreach","$.a",["delete","@.a"]`), argument + "1", "never an array", 0},
		{pipeline(`"array_foreach","$.data",["delet","@.a"]`), argument + "2/0", `"delete"?`, 0},
		{pipeline(`"array_foreach","$.data","delete"`), argument + "2", "array of its name", 0},
		{pipeline(`"render_array","$.data.b","$.data.a","x <@.a"`), argument + "3", "no closing >", 3},
		{pipeline(`"unfold_array","$.data.a","$.data.b[0]"`), argument + "2", "ends in a key", 0},
		{`{"template":3}`, "/template", "a number", 0},
		{`{"template":"x","template_type":"jsn"}`, "/template_type", `"json"?`, 0},
		{`{"template_type":"json"}`, "/template_type", "no template", 0},
		{`{"template":{},"template_type":"text"}`, "/template_type", "which is JSON", 0},
		{`{"template":"é <$.data..a>"}`, "/template", "expected a key", 11},
		{`{"template":"<$.data.a and <$.id>"}`, "/template", "no closing >", 1},
		{`{"template":"hello","template_type":"json"}`, "/template", "not JSON", 1},
		{`{"template":"{\n \"a\": 1,}"}`, "/template", `template_type to "text"`, 11},
		{`{"template":"{\"a\": 1<$.id>}"}`, "/template", "only for a whole value", 8},
		{`{"template":"{\"a\": \"\\u00<$.id>\"}"}`, "/template", "not JSON", -1},
		{`{"define":{"login":"$.id"},"template":"{\"a\": <logn>}"}`, "/template", `did you mean "login"?`, 7},
		{`{"template":"[{\"<$.id>\" : 1}]"}`, "/template", "key cannot hold", 0},
		{`{"template":{"a":[{"<$.id>":1}]}}`, "/template/a/0/<$.id>", "key cannot hold", 0},
		{`{"template":{"a":["<$.a b>"]}}`, "/template/a/0", "no attribute", 5},
		{`{"jq":{}}`, "/jq", "in a string", 0},
		{`{"jq":".a | ]"}`, "/jq", "not valid jq", 6},
		// Limits.
		{`{"template":"` + strings.Repeat("x", maxSize) + `"}`, "", "limit is 262144", 0},
		{`{"template":` + strings.Repeat("[", maxNesting) + strings.Repeat("]", maxNesting) + `}`, "", "64", 0},
		{`{"define":{` + strings.Join(variables, ",") + `}}`, "/define/v256", "more than 256 variables", 0},
		{pipeline(`"array_foreach","$.data"`+strings.Repeat(`,["delete","@.a"]`, maxSteps-1), `"delete","$.a"`), "/pipeline/1/command", "more than 256 steps", 0},
		{pipeline(`"math_add","$.a"` + strings.Repeat(`,1`, maxArguments)), "/pipeline/0/command", "3 to 256", 0},
		{`{"template":"` + strings.Repeat("<$.id>", maxPlaceholders+1) + `"}`, "/template", "more than 1000 placeholders", 0},
	} {
		_, err := Compile([]byte(c.transformer))
		refusal, ok := errors.AsType[*event.InputError](err)
		if !ok || refusal.Pointer != c.pointer || !strings.Contains(refusal.Detail, c.words) || c.column >= 0 && refusal.Column != c.column {
			t.Errorf("%.100s:\n got %.300v\nwant %s, column %d: %s", c.transformer, err, c.pointer, c.column, c.words)
		}
	}
}

// fuzzData has every kind of value, and keys that the seeds use.
const fuzzData = `{"a": [1, {"k": "é\"\n"}, null], "s": "2026-03-01T09:30:00Z", "n": -1.5, "o": {"k": true, "k": 2}, "a": 0}`

// checkOutcome holds Compile and Apply to their kinds of errors, and returns the event if there is one.
func checkOutcome(t *testing.T, transformer string, e event.Event) (event.Event, bool) {
	compiled, err := Compile([]byte(transformer))
	if _, refused := errors.AsType[*event.InputError](err); refused {
		return e, false
	} else if err != nil {
		t.Fatalf("refused with %T", err)
	}
	out, keep, err := compiled.Apply(t.Context(), e)
	if failed, ok := errors.AsType[*StepError](err); err != nil && (!ok || keep || strings.Contains(failed.Detail, "not valid JSON") && !strings.Contains(transformer, "json")) {
		t.Fatalf("keep %v, error %v", keep, err)
	}
	if keep {
		parseEvent(t, string(out.AppendJSON(nil)))
	}
	return out, keep
}

func FuzzCompileApply(f *testing.F) {
	for _, row := range referenceRows(f) {
		f.Add(pipeline(row.command), row.before)
	}
	f.Add(everyPart, `{"name": "ann"}`)
	f.Add(pipeline(`"move","$.data.a[1].k","$.data.o.x"`, `"delete","$.data.o.k"`, `"create","$.data.a[*].z","$.data.a[*]"`), fuzzData)
	f.Fuzz(func(t *testing.T, transformer, data string) {
		e, err := event.Parse([]byte(`{` + envelope + `,"data":` + data + `}`))
		if err != nil {
			e = eventWith(t, fuzzData)
		}
		checkOutcome(t, transformer, e)
	})
}
