package jq

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/itchyny/gojq"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/pkg/event"
)

func mustCompile(t *testing.T, source string) *Program {
	t.Helper()
	p, err := Compile(source)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return p
}

const sample = `{"n": 3, "f": 1.50, "big": 9007199254740993, "s": "a b,c", "t": true, "z": null,
	"o": {"k": 1, "l": {"m": 2}}, "a": [3, 1, [2, 1], null], "rows": [{"id": "x", "v": 2}, {"id": "y", "v": 1}]}`

// ordinary holds programs that between them call every guard and pass through every rewrite.
var ordinary = []string{
	`.n + .big, .s + .s, .a + .a, .o + {x: 1}, .z + 1, (1, 2) + (10, 20), .s + 1`,
	`.n - .f, .a - [1], .s * 2, 2 * .s, .o * {l: {p: 1}}, .big * .big, .s / " ", .n / .f, .n % 2, -.n, .n / 0`,
	`.n == .f, .o != .o, .a < .rows, .n <= .n, .s > .n, .f >= .n, .n == 3`,
	`.n = 1, .o.l.x[2] = .n, .a[1:3] = [9], .a[-1] = 0, .rows[].v = (1, 2), (.n, .q) = 5, . = 1, .s[] = 1`,
	`.n += 1, .n -= .f, .s *= 2, .n /= 2, .n %= 2, .z //= 7, .rows[].v |= . + 1, .a[] |= empty, .a[1:] |= reverse`,
	`(.. | numbers) |= . + 1, (.rows[] | select(.v > .v - 1) | .id) |= ascii_upcase, (.o | .[]?) = 0`,
	`del(.a[0, 1], .o.l.m), del(.rows[] | select(.id == "x")), delpaths([["o", "k"]]), pick(.o.l.m, .a[1])`,
	`path(.a[]), path(..), path(getpath(["o", "k"])), setpath(["o", "x"], ["y"]; 1, 2), getpath(["a", 2, 0]), path(.a | nth(1))`,
	`[paths], [paths(numbers)], [tostream], fromstream(tostream), [. as $in | 1 | truncate_stream($in | tostream)]`,
	`.a[]?, .n[]?, .o.l[]?, .rows[].id, .rows[.n - 3].id, .a[.n - 2:.n], .o["k"], .o[.rows[0].id]?, ."o"."k", .n[]`,
	`.o | keys, to_entries, (to_entries | from_entries), with_entries(.value = 1), map_values(empty), map(type)`,
	`.a | reverse, any, all, any(. == 1), all(. == 1), flatten, flatten(0), min, max, sort, unique, (sort | bsearch(3))`,
	`.rows | sort_by(.v), min_by(.v), max_by(.v), group_by(.v), unique_by(.v, .id), add, add(.[].v), INDEX(.id), INDEX(.[]; .v)`,
	`{x: 1} as $i | .rows | JOIN($i; .id), JOIN($i; .[]; .id), JOIN($i; .[]; .id; length)`,
	`.s | explode, (explode | implode), ascii_downcase, split(" "), (split(" ") | join("-")), index("b"), rindex("c"), indices(",")`,
	`.a | contains([1]), inside([1]), indices(1), index([3, 1]), (1 | IN(1, 2)), IN(.[]; 1), ([[1, 2], [3]] | transpose, combinations)`,
	`[0, 1] | combinations(2)`,
	`.o | tostring, tojson, (tojson | fromjson), @text, @json, @html, @uri, (@uri | @urid), @base64, (@base64 | @base64d), format("json")`,
	`[1, "a\"b"] | @csv, @tsv, @sh, "x\(.)y\(.[0])", @base64 "x\(.[1])", {"k\(.[0])": 1}, ("12" | tonumber)`,
	`.s | test("B"; "i"), test("b"), test(["B", "i"]), match("[a-c]"; "g"), match("a"), capture("(?<x>a)"), capture("(?<x>A)"; "i")`,
	`.s | scan("[a-c]"), scan("(A)"; "i"), splits(" "), splits("B"; "i"), split("[ ,]"; null), test("(")`,
	`.s | sub("(?<x>a)"; .x + "!"), sub("A"; "1", "2"; "i"), gsub("[ ,]"; "_"), gsub("B"; ""; "i")`,
	`0 | strftime("%Y"), (strflocaltime("%%")), todate, (todate | fromdate), ("2026" | strptime("%Y"))`,
	`walk(if type == "number" then . + 1 end), walk(values), [recurse], [.o | recurse(.l?; . != null)]`,
	`reduce .rows[] as {id: $i, ("v"): $v} ({}; .[$i] = $v), foreach .a[] as $x (0; . + 1; [$x, .]), (. as {a: [$x]} ?// $x | $x)`,
	`if .z then 1 elif .t then {n, s} else 3 end, (try error({a: 1}) catch .a), (label $out | 1, break $out), limit(2; repeat(1))`,
	`def _add(a; b): 0; def _shallow(n): 0; def _twice(_f): _f | _f; def tojson: "mine"; .n + .n, _twice(. // 1), tojson, [.a[]]`,
	`def fact($n): if $n < 2 then 1 else $n * fact($n - 1) end; def input: 1; def f(inputs): inputs; fact(30), input, f(2)`,
	`$ENV, env, ([range(5)] | first, last), (0 | until(. > 3; . + 1))`,
}

func TestGuardsChangeNoResult(t *testing.T) {
	t.Setenv("EVENTBUS_SECRET", "s3")
	for _, body := range ordinary {
		source := `{out: [try (` + body + `) catch {error: .}]}`
		got, err := mustCompile(t, source).Run(t.Context(), sample, new(cpu.Meter))
		if err != nil {
			t.Errorf("%s: %v", body, err)
			continue
		}
		input, _ := decode(sample, new(cpu.Meter))
		plain, _ := mustParse(source).Run(input).Next()
		if want, _ := gojq.Marshal(plain); string(got) != string(want) || strings.Contains(string(got), "s3") {
			t.Errorf("%s:\n got %s\nwant %s", body, got, want)
		}
	}
}

// unguarded lists the built-ins whose instructions pay for them: they allocate no more than a constant for each, and
// none takes longer than a pass over a string.
const unguarded = `abs acos acosh all/2 any/2 arrays asin asinh atan atan2 atanh booleans cbrt ceil copysign cos cosh
	drem empty endswith env erf erfc error exp exp10 exp2 expm1 fabs fdim finites first floor fma fmax fmin fmod frexp
	fromdate fromdateiso8601 gamma gmtime halt halt_error has hypot in infinite isempty isfinite isinfinite isnan
	isnormal iterables j0 j1 last ldexp length lgamma limit localtime log log10 log1p log2 logb ltrim ltrimstr mktime
	modf nan nearbyint nextafter nexttoward normals not now nth/2 nulls numbers objects pow range recurse/1 recurse/2
	remainder repeat rint round rtrim rtrimstr scalars scalb scalbln select significand sin sinh skip sqrt startswith
	strings tan tanh tgamma toboolean todate todateiso8601 trim trimstr trunc type until utf8bytelength values
	while y0 y1`

// A new version of gojq may bring built-ins that need a guard.
func TestEveryBuiltinIsAccountedFor(t *testing.T) {
	known := strings.Fields(unguarded)
	for _, d := range definitions() {
		known = append(known, fmt.Sprintf("%s/%d", d.name, len(d.guard.Args)))
	}
	for _, signature := range builtins() {
		name, _, _ := strings.Cut(signature, "/")
		if !slices.Contains(known, signature) && !slices.Contains(known, name) && unavailable[signature] == "" {
			t.Errorf("%s has no guard, and is not listed as needing none", signature)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		source, words string
		column        int
	}{
		{`.é | ]`, "not valid jq", 2},
		{`"é" | ]`, `unexpected token "]"`, 7},
		{`.a | lengt`, "did you mean length/0?", 0},
		{`$nope`, "variable not defined: $nope", 0},
		{`import "a" as a; .`, "modules are not available", 0},
		{`include "a"; .`, "modules are not available", 0},
		{`input`, "only input", 0},
		{`[inputs]`, "only input", 0},
		{`"a" | modulemeta`, "no modules", 0},
		{`input_filename`, "not defined", 0},
		{`yn(1e9; 1e9)`, "no bound", 0},
		{`_multiply("a"; 1e9)`, "not defined: _multiply/2", 0},
		{`_native_tojson`, "not defined", 0},
		{`def f($_key): .[.]; f(1)`, "may not start with _", 0},
		{strings.Repeat("9", maxDigits+1), "400 digits", 0},
		{"." + strings.Repeat("+.", 30000), "nested more than 512", 0},
		{strings.Repeat("[", 600) + strings.Repeat("]", 600), "nested more than 512", 0},
		{`def f: .;`, "missing query", 0},
		{strings.Repeat(" ", maxSource) + ".", "limit is 65536", 0},
	} {
		_, err := Compile(c.source)
		if refusal, ok := errors.AsType[*event.InputError](err); !ok || !strings.Contains(refusal.Detail, c.words) || refusal.Column != c.column {
			t.Errorf("%.40s: %v; want %q at column %d", c.source, err, c.words, c.column)
		}
	}
}

// gojq's del writes to the constants of a program, so runs that shared code would race.
func TestConcurrentRuns(t *testing.T) {
	p := mustCompile(t, `{a: {b: {c: 1}}, d: 1} | del(.d)`)
	results := make(chan string)
	for range 8 {
		go func() {
			var output []byte
			for range 100 {
				output, _ = p.Run(context.Background(), `{}`, new(cpu.Meter))
			}
			results <- string(output)
		}()
	}
	for range 8 {
		if got := <-results; got != `{"a":{"b":{"c":1}}}` {
			t.Errorf("got %s", got)
		}
	}
}

func TestPatternsFromEventsAreForgotten(t *testing.T) {
	p := mustCompile(t, `. as $re | {found: ("a1" | test($re))}`)
	for i := range 3 * maxPatterns {
		if _, err := p.Run(t.Context(), fmt.Sprintf(`"a%d"`, i), new(cpu.Meter)); err != nil {
			t.Fatal(err)
		}
	}
	if m, ok := p.machines.Get().(*machine); ok && len(m.meter.patterns) > maxPatterns {
		t.Errorf("a machine remembers %d patterns", len(m.meter.patterns))
	}
}

func FuzzProgram(f *testing.F) {
	for _, source := range ordinary {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		p, err := Compile(source)
		if err != nil {
			if _, ok := errors.AsType[*event.InputError](err); !ok {
				t.Fatalf("refused with %T", err)
			}
			return
		}
		if output, _ := p.Run(t.Context(), sample, new(cpu.Meter)); output != nil && output[0] != '{' {
			t.Fatalf("gave %s", output)
		}
	})
}
