package transform

import (
	"context"
	"flag"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/transform/splice"
)

// TestMain seeds the property tests, unless the command line does.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1000"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

var (
	someKey    = rapid.SampledFrom([]string{"a", "b", "0", "a.b", "*", "#", `\`, "@this", "a|b", ":a", "a?", "-1", `"`, "é", ""})
	someSpace  = rapid.SampledFrom([]string{"", "", " ", "\n\t"})
	someScalar = rapid.SampledFrom([]string{`1.0`, `-0`, `1E+2`, `9007199254740993`, `true`, `null`, `""`, `"\u00e9\/"`, `"}]\\"`, `"\",\"x\":"`, `"<$.id>"`})
)

// someJSON writes JSON with irregular white space and escapes, and with duplicate keys if asked.
func someJSON(t *rapid.T, depth int, duplicates bool) string {
	kind := rapid.IntRange(0, 3).Draw(t, "kind")
	if depth == 0 || kind == 3 {
		return someScalar.Draw(t, "scalar")
	}
	space := func() string { return someSpace.Draw(t, "space") }
	var parts, keys []string
	for range rapid.IntRange(0, 4).Draw(t, "length") {
		key := someKey.Draw(t, "key")
		if slices.Contains(keys, key) && !duplicates {
			continue
		}
		keys = append(keys, key)
		label := strings.Replace(quote(key), "b", `\u0062`, rapid.IntRange(0, 1).Draw(t, "escapes")) + space() + ":" + space()
		if kind == 2 {
			label = ""
		}
		parts = append(parts, space()+label+someJSON(t, depth-1, duplicates)+space())
	}
	if kind == 2 {
		return "[" + strings.Join(parts, ",") + "]"
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func keyStep(key string) string { return "[" + quote(key) + "]" }

// leaves returns the JSON text of each scalar and empty container by its path, and the paths in order.
func leaves(text, path string, found map[string]string) (order []string) {
	i := 0
	for key, value := range jsonscan.Members(text) {
		order = append(order, leaves(value, path+keyStep(key), found)...)
	}
	for value := range jsonscan.Elements(text) {
		order, i = append(order, leaves(value, fmt.Sprintf("%s[%d]", path, i), found)...), i+1
	}
	if order == nil {
		found[path] = text
		return []string{path}
	}
	return order
}

func TestUntouchedDataKeepsItsBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := `{"x": ` + someJSON(t, 3, false) + ` , "y":` + someJSON(t, 2, false) + "}"
		values := map[string]string{}
		path := rapid.SampledFrom(leaves(data, "$.data", values)).Draw(t, "path")
		old, at := values[path], quote(path)
		apply := func(commands ...string) string {
			return mustApply(t, pipeline(commands...), eventWith(t, data)).Data().Bytes
		}

		// Setting a value changes its bytes alone.
		const marker = `"MARKER"`
		set := `"replace",` + at + `,` + marker
		if old == "null" {
			set = `"create",` + at + `,` + marker
		}
		marked := apply(set)
		before, after, _ := strings.Cut(marked, marker)
		if before+old+after != data {
			t.Fatalf("setting %s in\n%s\ngave\n%s", path, data, marked)
		}
		if found := map[string]string{}; len(leaves(marked, "$.data", found)) != len(values) || found[path] != marker {
			t.Fatalf("setting %s put the value elsewhere: %s", path, marked)
		}

		// Deleting it cuts out one stretch, which holds that value and no other.
		cutOut := apply(set, `"delete",`+at)
		common := 0
		for common < min(len(cutOut), len(before)) && cutOut[common] == before[common] {
			common++
		}
		if !strings.HasSuffix(marked, cutOut[common:]) || strings.Contains(cutOut, marker) || countValues(cutOut) != countValues(data)-1 {
			t.Fatalf("deleting %s in\n%s\ngave\n%s", path, marked, cutOut)
		}

		// Adding a member and taking it away again restores every byte.
		if back := apply(`"create","$.data.new.member",1`, `"rename","$.data.new","$.data.newer"`, `"delete","$.data.newer"`); back != data {
			t.Fatalf("\n%s\ncame back as\n%s", data, back)
		}
	})
}

func countValues(text string) int {
	n := 1
	for _, value := range jsonscan.Members(text) {
		n += countValues(value)
	}
	for value := range jsonscan.Elements(text) {
		n += countValues(value)
	}
	return n
}

func somePath(t *rapid.T) string {
	step := rapid.OneOf(rapid.Map(someKey, keyStep), rapid.SampledFrom([]string{".a", ".b", ".a", ".0", "[1]", "[-1]", "[*]"}))
	return "$.data" + strings.Join(rapid.SliceOfN(step, 1, 3).Draw(t, "steps"), "")
}

// Setting aside the data that a pipeline does not reach must change nothing but the speed.
func TestFoldingChangesNoResult(t *testing.T) {
	shapes := []string{`"delete",P`, `"create",P,{"a":[1]}`, `"move",P,P`, `"duplicate",P,P`, `"upper_case",P`, `"length",P,P`, `"unfold_array",P,P`, `"array_foreach",P,["create","@.a",1]`}
	rapid.Check(t, func(t *rapid.T) {
		var steps []string
		for _, shape := range rapid.SliceOfN(rapid.SampledFrom(shapes), 1, 6).Draw(t, "commands") {
			for strings.Contains(shape, ",P") {
				shape = strings.Replace(shape, ",P", ","+quote(somePath(t)), 1)
			}
			step := `{"optional":true,"command":[` + shape + `]}`
			if _, err := Compile([]byte(`{"pipeline":[` + step + `]}`)); err == nil {
				steps = append(steps, step)
			}
		}
		transformer := `{"pipeline":[` + strings.Join(append(steps, `{"command":["delete","$.x"]}`), ",") + `]}`
		e := eventWith(t, someJSON(t, 4, true))
		whole := mustCompile(t, transformer)
		whole.reach = splice.Tree{}
		whole.reach.Add(nil, 0)
		want, _, err := whole.Apply(context.Background(), e)
		if got := mustApply(t, transformer, e); err != nil || got != want {
			t.Fatalf("%s on %s:\n got %s\nwant %s, error %v", transformer, e.Data().Bytes, got.Data().Bytes, want.Data().Bytes, err)
		}
	})
}

// Whatever the event holds, a JSON template gives its own structure, with the values that filters see at its paths.
func TestJSONTemplatesKeepTheirStructure(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		e := eventWith(t, `{"text":`+quote(text)+`,"a":`+someJSON(t, 3, true)+`,"b":`+someJSON(t, 3, true)+`}`)
		path := somePath(t)
		o, err := pathOperand(path)
		if err != nil {
			t.Fatal(err)
		}
		var found []string
		o.path.Each(e, func(v eventpath.Value) bool { found = append(found, v.Raw); return true })
		value, inText := "null", ""
		if o.path.HasWildcard() {
			found = []string{"[" + strings.Join(found, ",") + "]"}
		}
		if len(found) > 0 {
			value, inText = found[0], textOf(found[0])
		}
		want := map[string]any{"value": decodeJSON(t, value), "text": []any{text + ":" + inText}, "last": true}
		hole := "<" + path + ">"
		for _, template := range []string{
			`{"value":` + quote(hole) + `,"text":[` + quote("<$.data.text>:"+hole) + `],"last":true}`,
			quote(`{"value":` + hole + `,"text":[` + quote("<$.data.text>:"+hole) + `],"last":true}`),
		} {
			got := mustApply(t, `{"template":`+template+`}`, e).Data().Bytes
			if !reflect.DeepEqual(decodeJSON(t, got), want) {
				t.Fatalf("%s on %s gave %s", template, e.Data().Bytes, got)
			}
		}
	})
}

func TestReplacingMatchesAgreesWithRegexp(t *testing.T) {
	part := rapid.SampledFrom([]string{"a", "é", " ", ".", "a*", "b?", "(a|ab)", "(?P<n>b+)?", "|", "^", "(?:$)", `\b`, `\B`, "(?m)", "(?i)", `\Q(`})
	rapid.Check(t, func(t *rapid.T) {
		source := strings.Join(rapid.SliceOfN(part, 0, 4).Draw(t, "pattern"), "")
		text := rapid.StringOf(rapid.RuneFrom([]rune("aAbé (\n"))).Draw(t, "text")
		const with = "[$0 $1 ${n}]"
		got := mustApply(t, pipeline(`"replace_with_regex","$.data",`+quote(source)+`,`+quote(with)), eventWith(t, quote(text)))
		if want := quote(regexp.MustCompile(source).ReplaceAllString(text, with)); got.Data().Bytes != want {
			t.Fatalf("got %s, want %s", got.Data().Bytes, want)
		}
	})
}
