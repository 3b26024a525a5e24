package dialects_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/fair"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

func withData(t fataler, data string) event.Event {
	t.Helper()
	return parseEvent(t, `{"id":"1","source":"/s","type":"t","data":`+data+`}`)
}

func joined(n int, separator string, one func(i int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = one(i)
	}
	return strings.Join(items, separator)
}

// anyOf joins n terms with OR. In the term, # is its number.
func anyOf(n int, term string) string {
	return joined(n, " OR ", func(i int) string { return strings.ReplaceAll(term, "#", fmt.Sprint(i)) })
}

// aliases names the first element of nested arrays in the i-th of the many ways that there are.
func aliases(i, depth int) string {
	return "data" + joined(depth, "", func(level int) string { return []string{"[0]", "[-1]", ".0", "[*]"}[i>>(2*level)&3] })
}

// A costlyCase is a filter that takes far longer than reading its event does. It is false, but for its last term.
type costlyCase struct{ sql, data string }

func costlyCases(size int) map[string]costlyCase {
	text := func(piece string) string { return `{"s":"` + strings.Repeat(piece, size/len(piece)) + `"}` }
	zeros := "[" + strings.Repeat("0,", size/2) + "0]"
	return map[string]costlyCase{
		"like":      {anyOf(8, "data.s LIKE '%"+strings.Repeat("a_", 2000)+"b%'"), text("a")},
		"lower":     {anyOf(1000, "LOWER(data.s) LIKE '%x#%'"), text("A")},
		"fold":      {anyOf(300, "UPPER(data.s) LIKE 'x#%'"), text("é")},
		"contains":  {anyOf(1000, "NOT (data.s NOT LIKE '%ab#%')"), text("a")},
		"concat":    {anyOf(1000, "CONCAT(data.s, data.s) = '#'"), text("a")},
		"length":    {anyOf(1000, "LENGTH(data.s) = #"), text("é")},
		"escapes":   {anyOf(300, "TRIM(data.s) = '#'"), text(`\u0061`)},
		"numbers":   {anyOf(1000, "data.n < #"), `{"n":` + strings.Repeat("7", size) + `}`},
		"sums":      {anyOf(1000, "data.n + # < 0"), `{"n":0.` + strings.Repeat("7", size) + `}`},
		"wildcard":  {anyOf(300, "data[*] > 1#"), zeros},
		"in":        {"data[*] IN (" + joined(300, ",", func(i int) string { return fmt.Sprint(i + 1) }) + ")", zeros},
		"aliases":   {joined(1000, " OR ", func(i int) string { return aliases(i, 5) + "[-1] = 1" }), "[[[[[" + zeros + "]]]]]"},
		"deep path": {anyOf(10, "data"+strings.Repeat("[-1]", 250)+" > 1#"), strings.Repeat("[", 249) + zeros + strings.Repeat("]", 249)},
	}
}

func TestACostlyFilterIsLeftUndecidedAndKeepsItsVerdict(t *testing.T) {
	for name, c := range costlyCases(8 << 10) {
		t.Run(name, func(t *testing.T) {
			e := withData(t, c.data)
			for last, want := range map[string]bool{"t": true, "other": false} {
				f, index := compile(t, in("sql", c.sql+" OR NOT (type <> '"+last+"')")), dialects.NewIndex[string]()
				index.Set("costly", f)
				index.Set("plain", compile(t, in("sql", "type = 't' AND EXISTS data")))
				matched, undecided := try(index, e, nil)
				if !slices.Equal(matched, []string{"plain"}) || !slices.Equal(undecided, []string{"costly"}) {
					t.Errorf("matched %v, and left %v", matched, undecided)
				}
				if got, err := f.MatchContext(t.Context(), e); got != want || err != nil {
					t.Errorf("MatchContext gives %v, %v, want %v", got, err, want)
				}
			}
		})
	}
}

func try[K comparable](index *dialects.Index[K], e event.Event, patient func(K) bool) (matched, undecided []K) {
	var v dialects.Verdicts[K]
	index.Try(e, &v, patient)
	return v.Matched(), v.Undecided()
}

// BenchmarkTry shows for how long each costly filter holds up a router, on the largest event.
func BenchmarkTry(b *testing.B) {
	for name, c := range costlyCases(1_000_000) {
		b.Run(name, func(b *testing.B) {
			e, f, index := withData(b, c.data), compile(b, in("sql", c.sql+" OR NOT (type <> 't')")), dialects.NewIndex[int]()
			for key := range 100 {
				index.Set(key, f)
			}
			for b.Loop() {
				try(index, e, nil)
			}
		})
	}
}

func TestSimpleTestsOnTheLargestEventAreDecided(t *testing.T) {
	items := joined(10_000, ",", func(i int) string { return fmt.Sprintf(`{"sku":"s%d","count":1}`, i) })
	e := withData(t, `{"items":[`+items+`],"text":"`+strings.Repeat(`Some words.\n`, 55_000)+`Needle","last":7}`)
	for _, sql := range []string{
		"data.last = 7", "data.last * 1.5 > 10", "data.items[*].sku = 's9999'", "data.items[-1].count > 0", "LENGTH(data.text) > 9",
		"data.text LIKE '%Needle%'", "data.text LIKE 'Some%N_edle'", "LOWER(data.text) LIKE '%needle%'",
	} {
		index := dialects.NewIndex[int]()
		index.Set(1, compile(t, in("sql", sql)))
		if matched, undecided := try(index, e, nil); len(matched) != 1 {
			t.Errorf("%s: matched %v, and left %v", sql, matched, undecided)
		}
	}
}

func TestAFilterWithoutCaseDoesNotMakeOthersOnItsPathCostly(t *testing.T) {
	for _, folded := range []string{"LOWER(data.s) = 'stop'", "UPPER(data.s) LIKE '%STOP'", "LOWER(data.s) LIKE '%stop%'"} {
		for _, piece := range []string{"some text ", "日本語"} {
			index := dialects.NewIndex[int]()
			for key := range 200 {
				index.Set(key, compile(t, in("sql", fmt.Sprintf("data.s LIKE '%%keyword%04d%%'", key))))
			}
			index.Set(-1, compile(t, in("sql", folded)))
			matched, undecided := try(index, withData(t, `{"s":"keyword0007`+strings.Repeat(piece, 10_000)+`"}`), nil)
			if !slices.Equal(matched, []int{7}) || slices.ContainsFunc(undecided, func(key int) bool { return key >= 0 }) {
				t.Errorf("beside %s, on %q: matched %v, and left %d", folded, piece, matched, len(undecided))
			}
		}
	}
}

func TestTheEndsOfALongTextAreFoundWithoutCase(t *testing.T) {
	// The Kelvin sign takes three bytes, and its key one.
	e := withData(t, `{"s":"`+strings.Repeat("\u212a", 1000)+`"}`)
	for _, operator := range []string{"prefix", "suffix"} {
		if !verdict(t, compile(t, onData(`{"s":[{"`+operator+`":{"equals-ignore-case":"kkkkk"}}]}`)), e) {
			t.Errorf("the %s is not found", operator)
		}
	}
}

func TestMiddlingFiltersShareOneAllowanceAndOnlyThePatientGetAny(t *testing.T) {
	const middling, cheap = 1000, 1000
	e, index := withData(t, `{"s":"`+strings.Repeat("A", 4000)+`"}`), dialects.NewIndex[int]()
	for key := range middling {
		index.Set(key, compile(t, in("sql", "LOWER(data.s) LIKE 'a%'")))
	}
	for key := range cheap {
		index.Set(middling+key, compile(t, in("sql", "LENGTH(type) = 1")))
	}
	matched, undecided := try(index, e, nil)
	if decided := len(matched) - cheap; decided < 1 || decided > 20 || len(undecided) != middling-decided || slices.Max(undecided) >= middling {
		t.Errorf("%d matched, and %d are undecided", len(matched), len(undecided))
	}
	matched, _ = try(index, e, func(key int) bool { return key == 500 })
	if slices.Sort(matched); len(matched) != 1+cheap || matched[0] != 500 {
		t.Errorf("%d matched, the first being %d", len(matched), matched[0])
	}
}

// Beside filters that exhaust the reading of arrays and the lookups, every verdict is right or left open, and given once.
func TestTryNeverGuesses(t *testing.T) {
	hogs := compile(t, `{"any":[`+joined(64, ",", func(i int) string {
		return in("sql", fmt.Sprintf("data.a LIKE '%%%sb%%' OR data.pad%s = 1", strings.Repeat("a", i), aliases(i, 3)[len("data"):]))
	})+`]}`)
	pads := []string{`"a":"` + strings.Repeat("a", 2000) + `",`, `"pad":[[[[` + strings.Repeat("0,", 1000) + `0]]]],`}
	runs, decided, open := 0, 0, 0
	rapid.Check(t, func(t *rapid.T) {
		g, index, filters := generator{t}, dialects.NewIndex[int](), []*dialects.Filter{hogs}
		for range 40 {
			f, _ := g.subscription()
			filters = append(filters, f)
		}
		for key, f := range filters {
			index.Set(key, f)
		}
		long := quote(strings.Repeat("ab", g.intN(2)*3000))
		e := withData(t, fmt.Sprintf(`{%s"x":%s,"list":[%s],"y":%s}`, g.pick(pads...), g.pick(g.value(), long), g.some(3, ",", g.value), g.value()))
		matched, undecided := try(index, e, nil)
		if all := slices.Sorted(slices.Values(slices.Concat(matched, undecided))); len(slices.Compact(all)) != len(matched)+len(undecided) {
			t.Fatalf("a key is given twice in %v and %v", matched, undecided)
		}
		for key, f := range filters {
			if !slices.Contains(undecided, key) && f.Match(e) != slices.Contains(matched, key) {
				t.Fatalf("filter %d is decided wrongly", key)
			}
		}
		runs, decided, open = runs+1, decided+len(matched), open+len(undecided)
	})
	if decided < runs || open < runs/5 {
		t.Errorf("%d matched and %d were undecided: too few to show much", decided, open)
	}
}

func TestAFilterThatTakesMinutesLetsOthersByAndStopsWithItsContext(t *testing.T) {
	c := costlyCases(1_000_000)["like"]
	e, f := withData(t, c.data), compile(t, "["+joined(20, ",", func(int) string { return `{"not":` + in("sql", c.sql) + `}` })+"]")
	ctx, cancel := context.WithCancel(t.Context())
	var hogs sync.WaitGroup
	_, turns, _ := cpu.Usage()
	for i := range uint64(turns) + 1 {
		ctx := fair.WithOwner(ctx, fair.Owner{Subscription: 1 + i})
		hogs.Go(func() {
			if _, err := f.MatchContext(ctx, e); !errors.Is(err, context.Canceled) {
				t.Errorf("MatchContext ended with %v", err)
			}
		})
		hogs.Go(func() {
			if _, err := f.ExplainContext(ctx, e); !errors.Is(err, context.Canceled) {
				t.Errorf("ExplainContext ended with %v", err)
			}
		})
	}
	for _, _, waiting := cpu.Usage(); waiting == 0; _, _, waiting = cpu.Usage() {
		runtime.Gosched()
	}
	if got, err := compile(t, in("sql", "LOWER(data.s) LIKE 'a%'")).MatchContext(t.Context(), e); !got || err != nil {
		t.Errorf("another filter gives %v, %v", got, err)
	}
	cancel()
	hogs.Wait()
	if used, _, waiting := cpu.Usage(); used != 0 || waiting != 0 {
		t.Errorf("%d turns are still taken, and %d wait", used, waiting)
	}
}
