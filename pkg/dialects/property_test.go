package dialects_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

// TestMain seeds the property tests. Pass -rapid.seed=0 for a random seed.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

// A generator draws from small pools, so that filters often match, and from
// values that SQL's casts make equal.
type generator struct{ *rapid.T }

func (g generator) intN(n int) int { return rapid.IntRange(0, n-1).Draw(g.T, "n") }

func (g generator) pick(choices ...string) string { return choices[g.intN(len(choices))] }

func (g generator) some(most int, separator string, one func() string) string {
	items := make([]string, 1+g.intN(most))
	for i := range items {
		items[i] = one()
	}
	return strings.Join(items, separator)
}

func (g generator) text() string {
	return g.pick("a", "ab", "1", "true", "b", "abcab", "01", "+1", "1.0", "0", "7", "TRUE", "false", "é", "abcdefgh", "abcdefghij-abcdefgh", "bcde",
		"AB", "É", "\u212a", "k", "10.0.0.1", "10.0.1.1", "2001:db8::1", "2001:DB8:0::1")
}

func (g generator) path(wildcards bool) string {
	if wildcards && g.intN(6) == 5 {
		return g.pick("data.list[*]", "data.list[*].x")
	}
	return g.pick("data.x", "x", "data.y", "y", "type", "tag", "data.list[0]", "data.list[-1]", "data.list.1.x", "data.x.y", "data", "data.z")
}

func (g generator) scalar() string {
	return g.pick(quote(g.text()), quote(g.text()), "1", "0", "7", "true", "false")
}

func (g generator) value() string {
	return g.pick(g.scalar(), g.scalar(), g.scalar(), "1.0", "7e0", "-0", "null", "0.5", "-2", "7.00000000000000000001", "6.99999999999999999999", "1e400",
		`[`+g.scalar()+`,[`+g.scalar()+`]]`, `""`, `"\u0061b"`, `{"x":`+g.scalar()+`,"y":"a"}`)
}

func (g generator) event() event.Event {
	text := `{"id":"1","source":"/s","type":` + quote(g.text())
	for _, name := range []string{"x", "y", "tag"} {
		if g.intN(4) < 3 {
			text += `,"` + name + `":` + g.scalar()
		}
	}
	data := fmt.Sprintf(`{"x":%s,"list":[%s],"y":%s%s}`, g.value(), g.some(3, ",", g.value), g.value(), g.pick("", "", `,"x.y":`+g.scalar()))
	return parseEvent(g, text+g.pick(`,"data":`+data, `,"data":`+data, `,"data":`+data, `,"data":`+g.value(), "")+"}")
}

func (g generator) constant() string {
	return g.pick("'"+g.text()+"'", "'"+g.text()+"'", "1", "0", "7", "1.0", "TRUE", "FALSE", "''", "-2", "0.5", "7.00000000000000000001")
}

func (g generator) expression(dialect string, depth int) string {
	not := g.pick("", "", "", "NOT ")
	order := func() string { return g.pick(" < ", " <= ", " > ", " >= ") }
	switch kind := g.intN(9 + 2*depth); {
	case kind == 7:
		path := g.path(true)
		return g.pick(path+order()+g.constant(), g.constant()+order()+g.path(false), "("+path+order()+g.constant()+" AND "+path+order()+g.constant()+")")
	case kind == 8 && dialect == "sql":
		changed := g.pick("LOWER(", "UPPER(") + g.path(false) + ")"
		return g.pick(changed+" = "+g.constant(), g.constant()+" = "+changed, changed+" "+not+"IN ("+g.some(2, ", ", g.constant)+")",
			changed+" LIKE '"+g.pick("", "%", "_")+g.text()+g.pick("", "%")+"'")
	case kind == 8:
		return g.path(true) + " " + not + "BETWEEN " + g.pick("-2", "0", "'1'", g.path(false)) + " AND " + g.pick("1", "7", g.path(false))
	case kind < 2:
		return g.path(true) + g.pick(" = ", " = ", " = ", " <> ", " < ", " >= ") + g.constant()
	case kind == 2:
		return g.pick(g.constant()+" = "+g.path(false), g.path(true)+" = "+g.path(false), g.path(false), "TRUE", "FALSE")
	case kind == 3:
		return g.path(true) + " " + not + "IN (" + g.some(3, ", ", g.constant) + ")"
	case kind < 6 && dialect == "sql":
		return g.path(true) + " " + not + "LIKE '" + g.some(3, "", func() string { return g.pick("%", g.text(), "%"+g.text()+"%", "_") }) + "'"
	case kind < 6:
		return g.path(true) + " " + not + g.pick("CONTAINS", "STARTSWITH", "ENDSWITH") + " '" + g.pick(g.text(), g.text(), "") + "'"
	case kind == 6 && dialect == "sql":
		return g.pick(not+"EXISTS "+g.path(true), "LENGTH("+g.path(false)+") + 1 = 2")
	case kind == 6:
		return g.pick(g.path(false)+" IS "+not+"NULL", g.path(true)+" "+not+"BETWEEN 0 AND 1", g.path(true)+" "+not+"IN (NULL, 1)")
	}
	operators := []string{" AND ", " OR ", " AND "}
	if dialect == "sql" {
		operators = append(operators, " XOR ")
	}
	return not + "(" + g.some(3, g.pick(operators...), func() string { return g.expression(dialect, depth-1) }) + ")"
}

func (g generator) operator() string {
	text, number := quote(g.text()), g.pick("0", "1", "7", "7.0", "0.5", "-2")
	return g.pick(g.scalar(), g.scalar(), "null", `{"exactly":`+text+`}`, `{"equals-ignore-case":`+text+`}`,
		`{"`+g.pick("prefix", "suffix")+`":`+g.pick(text, `""`, `{"equals-ignore-case":`+text+`}`)+`}`,
		`{"wildcard":"`+g.pick("", "*")+g.some(2, "*", g.text)+g.pick("", "*")+`"}`,
		`{"numeric":["`+g.pick("=", "<", "<=", ">", ">=")+`",`+number+`]}`,
		`{"numeric":["`+g.pick(">", ">=")+`",`+g.pick("-2", "0")+`,"`+g.pick("<", "<=")+`",`+g.pick("1", "7")+`]}`,
		`{"cidr":"`+g.pick("10.0.0.0/24", "10.0.0.9/8", "0.0.0.0/0", "10.0.1.1/32", "2001:db8::/32", "2001:db8::/127", "::/0")+`"}`,
		`{"exists":`+g.pick("true", "false")+`}`,
		`{"anything-but":`+g.pick(text, number, `[`+text+`,"a"]`, `{"prefix":"a"}`, `{"equals-ignore-case":[`+text+`]}`)+`}`)
}

func (g generator) pattern(depth int) string {
	keys := strings.Fields(g.some(3, " ", func() string {
		return g.pick("data.x", "detail.y", "data.list", "data.list.x", "data.list.y", "data.x.y", "x", "type", "data.z", "$or")
	}))
	slices.Sort(keys)
	keys = slices.Compact(keys)
	for i, key := range keys {
		switch {
		case key != "$or":
			keys[i] = quote(key) + ":[" + g.some(2, ",", g.operator) + "]"
		case depth > 0:
			keys[i] = `"$or":[` + g.pattern(depth-1) + "," + g.pattern(depth-1) + "]"
		default:
			keys[i] = g.pick(`"tag":[`+g.operator()+"]", `"data":[{"prefix":"a"},1,{"exists":false}]`)
		}
	}
	return "{" + strings.Join(keys, ",") + "}"
}

// cel draws the terms that the index has a use for, on the paths that the other dialects read, so that they share buckets.
func (g generator) cel(depth int) string {
	path := g.pick("data.x", "x", "data.y", "ce.y", "tag", "data.list[0]", "data.list[1].x", "data.x.y", "data['x.y']", "data", "data.z")
	text := "'" + g.text() + "'"
	constant := func() string { return g.pick(text, text, "1", "0", "7", "1.0", "-2", "0.5", "true", "false", "null") }
	test := func(of string) string {
		return g.pick(of+" == "+constant(), of+" != "+constant(), of+" in ["+g.some(3, ", ", constant)+"]", of,
			of+g.pick(" < ", " <= ", " > ", " >= ")+g.pick("0", "1", "7", "0.5", text), of+" > -2 && "+of+" <= 7",
			of+g.pick("", ".lowerAscii()", ".upperAscii()")+g.pick(".startsWith(", ".endsWith(", ".contains(", " == (")+text+")",
			of+".matches('^"+g.pick("a", "ab", "10[.]")+"')", "cidr('"+g.pick("10.0.0.0/24", "2001:db8::/32")+"').containsIP("+of+")")
	}
	switch kind := g.intN(4 + 2*depth); kind {
	case 0, 1:
		return test(path)
	case 2:
		return g.pick("has(data.x.y)", "has(ce.x)", constant()+" in data.list", test("data.?x.y.orValue("+constant()+")"))
	case 3:
		return "data.list.exists(i, " + test(g.pick("i", "i.x")) + ")"
	}
	return g.pick("", "", "!") + "(" + g.some(3, g.pick(" && ", " || "), func() string { return g.cel(depth - 1) }) + ")"
}

func (g generator) filter(depth int) string {
	deeper := func() string { return g.filter(depth - 1) }
	switch kind := g.intN(11 + 3*min(depth, 1)); kind {
	case 9, 10:
		return in("cel", g.cel(depth))
	case 6, 7, 8:
		return `{"pattern":` + g.pattern(depth) + `}`
	case 0, 1:
		paths := slices.Compact(strings.Fields(g.some(2, " ", func() string { return g.path(true) })))
		for i, path := range paths {
			paths[i] = quote(path) + ":" + g.scalar()
		}
		return `{"` + g.pick("exact", "prefix", "suffix") + `":{` + strings.Join(paths, ",") + `}}`
	case 2, 3, 4:
		dialect := g.pick("sql", "sql92")
		return in(dialect, g.expression(dialect, depth))
	case 5:
		return in("tag", g.pick(g.some(3, " || ", g.text), "*"))
	}
	return g.pick(`{"all":[`+g.some(3, ",", deeper)+`]}`, `{"any":[`+g.some(3, ",", deeper)+`]}`, `{"not":`+deeper()+`}`)
}

func (g generator) subscription() (*dialects.Filter, string) {
	text := "[" + g.some(2, ",", func() string { return g.filter(g.intN(3)) }) + "]"
	f := compile(g, text)
	if g.intN(4) == 3 {
		types := strings.Fields(g.some(3, " ", g.text))
		return f.Restrict(g.pick("", "/s"), types), fmt.Sprint(types, text)
	}
	return f, text
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func in(dialect, text string) string { return `{"` + dialect + `":` + quote(text) + `}` }

func TestIndexEqualsScanUnderChurn(t *testing.T) {
	runs, matches := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		runs++
		g, index := generator{t}, dialects.NewIndex[int]()
		filters, texts := map[int]*dialects.Filter{}, map[int]string{}
		for range 20 + g.intN(200) {
			switch key := g.intN(80); g.intN(8) {
			case 7:
				index.Remove(key)
				delete(filters, key)
			case 6, 5:
				e := g.event()
				got := index.Match(e, nil)
				if quick, undecided := try(index, e, nil); len(undecided) > 0 || !slices.Equal(quick, got) {
					t.Fatalf("Try gives %v and leaves %v, and Match gives %v", quick, undecided, got)
				}
				checkTry(t, index, filters, e, got)
				for key, f := range filters {
					if i := slices.Index(got, key); f.Match(e) != (i >= 0) {
						t.Fatalf("the index gives %v for %s on %s", i >= 0, texts[key], e.AppendJSON(nil))
					} else if i >= 0 {
						got = slices.Delete(got, i, i+1)
						matches++
					}
				}
				if len(got) > 0 || index.Len() != len(filters) {
					t.Fatalf("the index also gives %v, and has %d filters of %d", got, index.Len(), len(filters))
				}
			case 4:
				// Filters that share their needs are the ones that go levels down.
				f, text := g.subscription()
				for key := key; key < 80; key += 7 {
					filters[key], texts[key] = f, text
					index.Set(key, f)
				}
			default:
				filters[key], texts[key] = g.subscription()
				index.Set(key, filters[key])
			}
		}
	})
	if matches < 10*runs {
		t.Errorf("only %d matches: the generator is too sparse to show much", matches)
	}
}

// checkTry holds Try to the matches, which its samples must not change, and its problems to those of each filter alone.
func checkTry(t fataler, index *dialects.Index[int], filters map[int]*dialects.Filter, e event.Event, matches []int) {
	var verdicts dialects.Verdicts[int]
	index.Try(e, &verdicts, nil)
	if got, want := slices.Sorted(slices.Values(verdicts.Matched())), slices.Sorted(slices.Values(matches)); !slices.Equal(got, want) {
		t.Fatalf("Try gives %v and Match %v on %s", got, want, e.AppendJSON(nil))
	}
	reported := map[int]bool{}
	for key, problem := range verdicts.Problems() {
		if _, own, _ := filters[key].TryContext(context.Background(), e); reported[key] || own == nil || own.String() != problem.String() {
			t.Fatalf("filter %d on %s: the index reports %q (again: %v), and the filter %v", key, e.AppendJSON(nil), problem, reported[key], own)
		}
		reported[key] = true
	}
}

// While other keys come and go, and the steady ones are replaced by themselves,
// every Match must give exactly the steady filters that hold.
func TestIndexUnderConcurrentChurn(t *testing.T) {
	filters := make([]*dialects.Filter, 200)
	events := make([]event.Event, 50)
	for i := range filters {
		filters[i] = rapid.Custom(func(t *rapid.T) *dialects.Filter { f, _ := generator{t}.subscription(); return f }).Example(i)
	}
	for i := range events {
		events[i] = rapid.Custom(func(t *rapid.T) event.Event { return generator{t}.event() }).Example(i)
	}
	const steady = 100
	index := dialects.NewIndex[int]()
	for key, f := range filters[:steady] {
		index.Set(key, f)
	}
	var workers sync.WaitGroup
	for worker := range 2 {
		workers.Go(func() {
			for i := range 3000 {
				index.Set(i%steady, filters[i%steady])
				index.Set(steady+i%37, filters[(i+worker)%len(filters)])
				index.Remove(steady + i*7%37)
			}
		})
		workers.Go(func() {
			for i := range 500 {
				e := events[i%len(events)]
				got := index.Match(e, nil)
				for key, f := range filters[:steady] {
					if f.Match(e) != slices.Contains(got, key) {
						t.Errorf("filter %d on %s: the index gives %v", key, e.AppendJSON(nil), got)
						return
					}
				}
			}
		})
	}
	workers.Wait()
}

func TestExplainAndWarningsAgreeWithMatch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := generator{t}
		events := make([]event.Event, 10)
		for i := range events {
			events[i] = g.event()
		}
		for range 20 {
			f, text := g.subscription()
			for _, e := range events {
				checkAgreement(t, f, text, e)
			}
		}
	})
}

// checkAgreement holds the index, the explanation and the warnings to Match.
func checkAgreement(t fataler, f *dialects.Filter, text string, e event.Event) {
	t.Helper()
	matched, explanation := verdict(t, f, e), f.Explain(e)
	if _, err := json.Marshal(explanation); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	var walk func(x dialects.Explanation)
	walk = func(x dialects.Explanation) {
		if x.Summary == "" || x.Kind == "" || (x.Result == dialects.Error) != (x.Error != "") {
			t.Fatalf("%s on %s: incomplete explanation %+v", text, e.AppendJSON(nil), x)
		}
		for _, child := range x.Children {
			walk(child)
		}
	}
	walk(explanation)
	for _, w := range f.Warnings() {
		if matched && strings.HasPrefix(w.Detail, "the filter can never match") {
			t.Fatalf("%s matches %s, yet %s", text, e.AppendJSON(nil), w.Detail)
		}
	}
}
