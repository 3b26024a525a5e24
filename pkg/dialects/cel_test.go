package dialects_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/ext"
	"pgregory.net/rapid"

	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

// A celGenerator draws from few names and values, so that expressions and events often meet.
type celGenerator struct {
	random    *rand.Rand
	variables []string // of the loops around what is drawn
}

// intN and pick choose evenly. Rapid's own draws favour the first choices, which leaves the last forms all but untried.
func (g celGenerator) intN(n int) int { return g.random.IntN(n) }

func (g celGenerator) pick(choices ...string) string { return choices[g.intN(len(choices))] }

func (g celGenerator) some(most int, separator string, one func() string) string {
	return joined(1+g.intN(most), separator, func(int) string { return one() })
}

func (g celGenerator) jsonValue(depth int) string {
	switch kind := g.intN(8); {
	case depth > 0 && kind == 0:
		return g.pick("[]", "{}")
	case depth > 0 && kind <= 2:
		return "[" + g.some(3, ",", func() string { return g.jsonValue(depth - 1) }) + "]"
	case depth > 0 && kind == 3:
		return g.jsonObject(depth - 1)
	}
	return g.pick(`"a"`, `"b"`, `"ab"`, `"Ab"`, `"\u0061b"`, `""`, `"1"`, `"true"`, `"É"`, `"10.0.0.1"`, `"2026-03-01T09:30:00Z"`,
		"0", "-0", "1", "1.0", "2", "2.5", "-1", "1e2", "0.1", "0.10000000000000001", "2.0000000000000000001", "1e-400", "1e30", "true", "false", "null")
}

func (g celGenerator) jsonObject(depth int) string {
	var members []string
	for _, key := range []string{`"0"`, `"a"`, `"a.b"`, `"b"`, `"c"`} {
		if g.intN(4) < 3 {
			members = append(members, key+":"+g.jsonValue(depth))
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func (g celGenerator) eventText() string {
	data := `,"data":` + g.jsonObject(2)
	if g.intN(10) == 9 {
		data = g.pick("", `,"data":"ab"`, `,"data":[1,"a"]`, `,"datacontenttype":"text/plain","data":"ab"`)
	}
	return `{"specversion":"1.0","id":"1","source":"/s","type":` + g.pick(`"a"`, `"ab"`, `"Ab"`) +
		g.pick(`,"subject":"ab"`, "") + g.pick(`,"time":"2026-03-01T10:30:00+01:00"`, "") +
		g.pick(`,"x":"a"`, `,"x":1`, `,"x":true`, `,"x":"1"`, "") + data + "}"
}

func (g celGenerator) celPath() string {
	step := func() string { return g.pick(".a", ".b", ".c", "[0]", "[1]", "['a.b']", "['0']", "['a']") }
	switch kind := g.intN(10); {
	case len(g.variables) > 0 && kind < 4:
		return g.pick(g.variables...)
	case len(g.variables) > 0 && kind < 7:
		return g.pick(g.variables...) + step()
	case kind < 6:
		return "data." + g.pick("a", "b", "c")
	case kind < 8:
		return "data" + g.some(3, "", step)
	}
	return g.pick("data", "data.a[-1]")
}

// celScalar may be an attribute, which is refused where it is used as a list or a map.
func (g celGenerator) celScalar() string {
	if g.intN(5) == 4 {
		return g.pick("x", "ce.x", "message['x']", "x", "type", "ce.subject")
	}
	return g.celPath()
}

func (g celGenerator) celText() string {
	return g.pick("'a'", "'b'", "'ab'", `"AB"`, "''", "'1'", "'true'", "'É'", `r'\'`, `'''&&)'''`)
}

func (g celGenerator) celConstant() string {
	if g.intN(2) == 0 {
		return g.celText()
	}
	return g.pick("0", "1", "2", "-1", "100", "1u", "1.0", "2.5", "0.1", "1e30", "9007199254740993", "true", "false", "null")
}

func (g celGenerator) celValue() string {
	switch g.intN(12) {
	case 7:
		return g.celScalar() + g.pick(".lowerAscii()", ".upperAscii()")
	case 8:
		return g.pick("size", "int", "double", "string", "dyn") + "(" + g.celPath() + ")"
	case 9:
		return g.celScalar() + g.pick(" + ", " * ", " - ") + g.pick("1", "1.0", g.celPath())
	case 10:
		return g.pick("data.?a", "data.?a.b", "data.a.?b.?c", "ce.?x", "data[?'b']", "data.a[?0]") + ".orValue(" + g.celConstant() + ")"
	case 11:
		return g.celPath() + g.pick(".split('')", ".replace('a', 'bb')", ".join('-')", ".indexOf('b')", ".substring(1)", ".trim()", "[data.b]",
			".filter(e, e == 1).size()", ".map(e, [e]).size()")
	}
	return g.celScalar()
}

func (g celGenerator) celTerm(depth int) string {
	comparison := g.pick(" == ", " == ", " != ", " < ", " <= ", " > ", " >= ")
	switch g.intN(16) {
	case 0, 1, 2:
		return g.celValue() + comparison + g.celConstant()
	case 3:
		return g.celConstant() + comparison + g.celValue()
	case 4:
		return g.celValue() + g.pick(" == ", " != ", " < ", " in ") + g.celValue()
	case 5:
		return g.celValue() + " in [" + g.some(3, ", ", g.celConstant) + "]"
	case 6:
		return g.celConstant() + " in " + g.pick(g.celPath(), "ce")
	case 7:
		return "(" + g.celValue() + ")" + g.pick(".startsWith(", ".endsWith(", ".contains(") + g.celText() + ")"
	case 8:
		return g.pick("has("+g.celPath()+".a)", "has(data.b)", "has(ce.x)", "has(ce.time)", "'x' in ce")
	case 9:
		return g.celScalar()
	case 10:
		return g.celScalar() + ".matches(" + g.pick("'^a'", "'^ab?$'", "'(?i)^a'", "'^a|b'", "'(?m)^a'", "'b$'", "data.b") + ")"
	case 11:
		return strings.ReplaceAll(g.pick("cidr('10.0.0.0/8').containsIP(#)", "cidr('10.0.0.9/24').containsIP(ip(#))", "timestamp(#) == time",
			"time.getHours('Asia/Tokyo') == 18", "time.getHours() == 9", "type(#) == string", "# == {'a': 1, 'b': #}", "# == [1]", "sets.intersects(#, [1, 'a'])",
			"math.greatest(#, 1) == 2.5", "cel.bind(v, #, v == v)", "#.exists(k, v, k == 0 && v == 'a')"), "#", g.celPath())
	case 12:
		return "(" + g.condition(depth-1) + " ? " + g.condition(depth-1) + " : " + g.condition(depth-1) + ")"
	}
	list, name := g.celPath(), g.pick("i", "j", "x")
	g.variables = append(slices.Clip(g.variables), name)
	return list + g.pick(".exists(", ".exists(", ".exists(", ".all(", ".exists_one(") + name + ", " + g.condition(depth-1) + ")"
}

func (g celGenerator) condition(depth int) string {
	if depth < 0 {
		return g.celPath() + " == " + g.celConstant()
	}
	switch kind := g.intN(8); {
	case depth == 0 || kind < 4:
		return g.celTerm(depth)
	case kind == 4:
		return g.pick("!(", "!(", "!!(", "!!!(") + g.condition(depth-1) + ")"
	}
	return "(" + g.condition(depth-1) + g.pick(" && ", " || ", " // (\n||") + g.some(2, g.pick(" && ", "||"), func() string { return g.condition(depth - 1) }) + ")"
}

// decodedVariables returns an event as a user of plain cel-go would pass it.
func decodedVariables(t fataler, text string) map[string]any {
	var attributes map[string]any
	if err := json.Unmarshal([]byte(text), &attributes); err != nil {
		t.Fatalf("%v", err)
	}
	variables := map[string]any{"ce": attributes, "message": attributes}
	if data, ok := attributes["data"]; ok {
		variables["data"] = data
		delete(attributes, "data")
	}
	if number, ok := attributes["x"].(float64); ok {
		attributes["x"] = int(number)
	}
	if text, ok := attributes["time"].(string); ok {
		attributes["time"] = must(time.Parse(time.RFC3339, text))
	}
	maps.Copy(variables, attributes)
	return variables
}

func TestCELGivesTheVerdictsOfPlainCELGo(t *testing.T) {
	plain := must(cel.NewEnv(cel.OptionalTypes(), ext.Strings(), ext.Sets(), ext.Math(), ext.Network(), ext.Bindings(), ext.TwoVarComprehensions()))
	seen := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		g := celGenerator{random: rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))}
		texts := make([]string, 8)
		for i := range texts {
			texts[i] = g.eventText()
		}
		for range 30 {
			source := g.condition(g.intN(4))
			holds, err := dialects.Compile([]byte(in("cel", source)))
			if err != nil {
				seen["refused"] += len(texts)
				continue
			}
			// An error is what makes neither an expression nor its negation true.
			filters, index := map[string]*dialects.Filter{"true": holds, "false": compile(t, in("cel", "!("+source+")"))}, dialects.NewIndex[string]()
			for key, f := range filters {
				index.Set(key, f)
			}
			// The reference is not checked, and has cel-go's other parser.
			tree, issues := plain.Parse(source)
			if issues.Err() != nil {
				t.Fatalf("%s compiles, but cel-go says: %v", source, issues.Err())
			}
			reference := must(plain.Program(tree))
			for _, text := range texts {
				var want []string
				result, _, _ := reference.Eval(decodedVariables(t, text))
				if b, ok := result.(types.Bool); ok {
					want = []string{fmt.Sprint(bool(b))}
				}
				seen[fmt.Sprint(want)]++
				e := parseEvent(t, text)
				for key, f := range filters {
					if f.Match(e) != slices.Contains(want, key) {
						t.Fatalf("%s on %s: cel-go gives %v, and the filter for %s gives %v", source, text, result, key, f.Match(e))
					}
				}
				if text == texts[0] {
					checkAgreement(t, holds, source, e)
				}
				if got := index.Match(e, nil); !slices.Equal(got, want) {
					t.Fatalf("%s on %s: cel-go gives %v, and the index %v", source, text, result, got)
				}
			}
		}
	})
	if fewest := min(seen["[true]"], seen["[false]"], seen["[]"]); !t.Failed() && (fewest < 500 || seen["refused"] > 2*fewest) {
		t.Errorf("the verdicts are too one-sided to show much: %v", seen)
	}
}

// The index finds these by hints, in cases that the generator has not or seldom meets.
func TestCELHintsLoseNoMatch(t *testing.T) {
	for source, data := range map[string]string{
		"data.n == 9007199254740993":                                 `{"n":9007199254740993}`,
		"data.n > 9007199254740992":                                  `{"n":9007199254740993}`,
		"data.n < -9007199254740992":                                 `{"n":-9007199254740993}`,
		"data.n == 9007199254740992.0":                               `{"n":9007199254740993}`,
		"data.n in [1, 18446744073709551615u]":                       `{"n":18446744073709551615}`,
		"1234567890123456789 in data":                                `[1234567890123456789]`,
		"data.n > 1 && data.m < -1":                                  `{"n":1e9999999999999999999999,"m":-1e9999999999999999999999}`,
		"data.n == 5":                                                `{"n":0.` + strings.Repeat("0", 100_000) + `5e100001}`,
		"data.n > 100":                                               `{"n":0.` + strings.Repeat("0", 10_000) + `5e1000000000000000000001}`,
		"data.m < -1":                                                `{"m":-1e9999999999999999999999}`,
		"data.n == 0":                                                `{"n":1e-9999999999999999999999}`,
		"data.n > 1e308":                                             `{"n":1e999}`,
		"data.exists(k, cidr('10.0.0.0/8').containsIP(k))":           `{"10.0.0.1":1}`,
		"data.exists(k, k.lowerAscii() == 'a' || k >= 'z')":          `{"A":1}`,
		"data.exists(k, k.matches('^a'))":                            `{"ab":1}`,
		"'' in data && 'a.b[\"' in data && data.exists(k, k == '0')": `{"":null,"a.b[\"":null,"0":null}`,
		"data.s.upperAscii().contains('éK')":                         `{"s":"aék"}`,
	} {
		if !verdict(t, compile(t, in("cel", source)), withData(t, data)) {
			t.Errorf("%s does not match %s", source, data)
		}
	}
}

func FuzzCEL(f *testing.F) {
	fuzz(f, func(text string) string { return in("cel", text) },
		`type == 't' && (n > 6.5 || !has(data.e)) && !!(data.b.contains("\n")) // && )`,
		`data.c.exists(i, i.d.lowerAscii() in ['é', r'\']) || 1 in data.c || 'e' in data`,
		`s.matches('^0\\d+$') ? data.?z.orValue({'a': [1u, b'x']}) != ce : time.getHours('Asia/Tokyo') > 1`,
		"cidr('::/0').containsIP(message.s) || cel.bind(v, data.`a`, [v].map(x, x * 2.0)[0] == 3)",
		`sets.contains(data.c, [1]) && math.least(n, 2) == '''a,b'''.split(',').join().size()`,
		`$a.b.(string) == 'v'`, `--(a && b) || -(-(!c))`)
}

// costlyCEL has expressions that are false, and take far longer than reading their event does.
func costlyCEL(size int) map[string]struct{ cel, data string } {
	text := func(piece string) string { return `{"s":"` + strings.Repeat(piece, size/len(piece)) + `"}` }
	numbers := "[" + joined(size/16, ",", func(i int) string { return fmt.Sprint(i) }) + "]"
	often := func(term string) string { return "[" + strings.Repeat("0, ", 100) + "0].exists(i, " + term + ")" }
	return map[string]struct{ cel, data string }{
		"loops":    {"data.exists(a, data.exists(b, a + b < 0.0))", numbers},
		"in":       {"data.exists(a, -a - 1.0 in data)", numbers},
		"equality": {often("data.a != data.b"), `{"a":` + numbers + `,"b":` + numbers + `}`},
		"sets":     {"!sets.contains(data, data)", numbers},
		"concat":   {often("size(data + data) == 0"), numbers},
		"lower":    {often("data.s.lowerAscii() == type"), text("A")},
		"split":    {often("size(data.s.split('')) == 0"), text("a")},
		"indexOf":  {"data.s.indexOf('" + strings.Repeat("a", 200) + "b') > 0", text("a")},
		"matches":  {"data.s.matches('(a|aa){1,40}b')", text("a")},
	}
}

func TestACostlyCELFilterIsLeftUndecidedAndKeepsItsVerdict(t *testing.T) {
	for name, c := range costlyCEL(8 << 10) {
		t.Run(name, func(t *testing.T) {
			e := withData(t, c.data)
			for source, want := range map[string]bool{c.cel: false, "!(" + c.cel + ")": true} {
				f, index := compile(t, in("cel", source)), dialects.NewIndex[string]()
				index.Set("costly", f)
				index.Set("plain", compile(t, in("cel", "type.matches('t$')")))
				if matched, undecided := try(index, e, nil); !slices.Equal(matched, []string{"plain"}) || !slices.Equal(undecided, []string{"costly"}) {
					t.Errorf("matched %v, and left %v", matched, undecided)
				}
				if got, err := f.MatchContext(t.Context(), e); got != want || err != nil {
					t.Errorf("MatchContext gives %v, %v, want %v", got, err, want)
				}
			}
		})
	}
}

func TestUsualCELOnTheLargestEventIsDecidedInTheRouter(t *testing.T) {
	items := joined(5000, ",", func(i int) string { return fmt.Sprintf(`{"sku":"s%d","count":1}`, i) })
	e := withData(t, `{"items":[`+items+`],"text":"`+strings.Repeat(`Some words.\n`, 70_000)+`Needle","last":7}`)
	for _, source := range []string{
		"data.last * 1.5 > 10", "data.items.exists(i, i.sku == 's4999')", "size(data.text) > 9", "data.text.contains('Needle')", "data.text.matches('^Some w')",
	} {
		index := dialects.NewIndex[int]()
		index.Set(1, compile(t, in("cel", source)))
		if matched, undecided := try(index, e, nil); len(matched) != 1 {
			t.Errorf("%s: matched %v, and left %v", source, matched, undecided)
		}
	}
}

func TestCELOfAThousandSecondsStopsWithItsContext(t *testing.T) {
	f := compile(t, in("cel", joined(1000, " || ", func(int) string { return "data.all(a, data.all(b, data.all(c, a == b)))" })))
	e := withData(t, "["+strings.Repeat("0,", 2000)+"0]")
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if _, err := f.MatchContext(ctx, e); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the error is %v", err)
	}
}

func TestCELIsIndexed(t *testing.T) {
	for source, want := range map[string]bool{
		"type == 'a' && size(data) > 1":                         true,
		"100 < data.total || subject in ['a', 'b']":             true,
		"has(ce.region)":                                        true,
		"data.gift":                                             true,
		"data.id == 1234567890123456789":                        true,
		"data.name.lowerAscii().endsWith('a')":                  true,
		"cidr('10.0.0.0/8').containsIP(data.ip)":                true,
		"data.items.exists(i, i.sku == 'A1' && size(i) > 1)":    true,
		"data.items.exists(i, i.tags.exists(t, t in ['a', 1]))": true,
		"'a' in data.tags":                                      true,
		"subject.matches('^eu-[0-9]')":                          true,
		"data.?a.b.orValue('') == 'x'":                          true,
		"data.?a.b.orValue('x') == 'x'":                         false,
		"data.tags.exists(t, t.startsWith('a'))":                false,
		"data.items.all(i, i.sku == 'A1')":                      false,
		"subject.matches('eu-')":                                false,
		"type != 'a'":                                           false,
		"type == 'a' || size(data) > 1":                         false,
	} {
		if got := compile(t, in("cel", source)).Indexed(); got != want {
			t.Errorf("%s: Indexed is %v", source, got)
		}
	}
}

func TestPathsAgainstConstantsInCELDoNotAllocate(t *testing.T) {
	index := dialects.NewIndex[int]()
	index.Set(1, compile(t, in("cel", "type == 't' && data.total > 9.25 && (has(ce.region) || data.city in ['Oslo', 'Rome'])")))
	e, matched := must(event.Parse([]byte(`{"id":"1","source":"/s","type":"t","data":{"total":9.5,"city":"Rome"}}`))), make([]int, 0, 1)
	// The least of several runs counts, since under the race detector a sync.Pool drops items at random.
	allocations := math.Inf(1)
	for range 50 {
		allocations = min(allocations, testing.AllocsPerRun(1, func() { matched = index.Match(e, matched[:0]) }))
	}
	if allocations > 0 || len(matched) != 1 {
		t.Errorf("%v allocations, and matched %v", allocations, matched)
	}
}
