package jq

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventbus/eventbus/internal/cpu"
)

// shared is a value of 2^60 numbers that takes 60 small arrays.
const shared = `(reduce range(60) as $i (1; [., .]))`

var bombs = []string{
	`last(repeat(.))`, `[range(1e9)]`, `[range(1e9) | {a: .}]`, `def f: 1 + f; f`, `def f: f, 1; f`, `[recurse(., .)]`,
	`try last(repeat(.)) catch "caught"`, `try ("a" * 1e9) catch "caught"`,
	`"a" * 1e9`, `1e9 * "a"`, `"a" | . *= 1e9`, `"a" | last(recurse(. + .))`, `[1] | last(recurse(. += .))`,
	`"a" | last(recurse("\(.)\(.)"))`, `"\"" | last(recurse(tojson))`, `"a" | last(recurse(@base64))`,
	`"a" | last(recurse([., .] | add))`, `"a" | last(recurse([., .] | join("")))`, `"a" * 1e6 as $s | [range(1e4) | ""] | join($s)`,
	`null | .[5e8] = 1`, `null | .[500000000] |= 1`, `null | setpath([5e8]; 1)`, `null | pick(.[5e8])`, `fromstream([[5e8], 1])`,
	`[1] | last(recurse(.[0:0] = .))`, `"a" * 1e8 | explode`, `"a" * 1e8 | split("")`, `"a" * 1e8 / ""`,
	`[range(1e5)] | . - .`, `[range(1e5)] | contains(.)`, `"a" * 1e6 | indices("a" * 5e5)`,
	`[[range(1e5)], (range(1e5) | [])] | transpose`, `[range(1e5)] as $a | def f: $a[] | f; f`,
	`"a" * 1e6 | gsub("a"; "b")`, `"a" * 1e6 | [scan("")]`, `"a" * 1e6 | test("(a{1000})+b")`, `0 | strftime("%999Y" * 1e6)`,
	`"a" * 1e5 | [repeat(try strptime("%Y") catch .)]`, `"9" * 400 | fromjson | [repeat(-.)]`, `"9" * 400 | tonumber | [repeat(. - 1)]`,
	`null | [path(recurse(.a))]`, `[0, 1] | [combinations(40)]`, `3 | last(recurse(. * .))`, `"9" * 1e6 | tonumber`,
	`reduce range(1e5) as $i (1; [.]) | tojson`, `{a: (reduce range(1e5) as $i (1; [.]))}`, `"[" * 9000 + "]" * 9000 | fromjson | flatten`,
	`{a: ` + shared + `}`, shared + ` | tojson`, shared + ` | "\(.)"`, shared + ` | . == .`, shared + ` | flatten`, shared + ` | sort`,
	shared + ` | del(.[0])`, shared + ` | .[0] |= empty`, shared + ` | group_by(.)`, shared + ` | IN(.)`, shared + ` | .[.]`,
	shared + ` | getpath([.])`, shared + ` | [..]`, shared + ` | error`, shared + ` | halt_error`,
	`(reduce range(60) as $i (1; {a: ., b: .})) | . * .`,
}

// runWith runs a program that has only the given part of the work left, which keeps the suite quick.
func runWith(t *testing.T, source string, left int64) error {
	t.Helper()
	m, err := mustCompile(t, source).newMachine()
	if err != nil {
		t.Fatal(err)
	}
	m.meter.start(t.Context(), new(cpu.Meter))
	defer m.meter.finish()
	m.meter.work = maxWork - left
	output, ok, err := m.next(m.code.RunWithContext(&m.meter, map[string]any{}))
	if ok {
		_, _ = m.encode(output)
		return m.meter.err
	}
	return err
}

func TestBombsAreStopped(t *testing.T) {
	const left = maxWork / 64
	for _, source := range bombs {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := runWith(t, source, left)
		runtime.ReadMemStats(&after)
		if err == nil || len(err.Error()) > 300 {
			t.Errorf("%s: error %.400v", source, err)
		}
		// Growing a slice allocates five times its final size in all.
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 12*left {
			t.Errorf("%s allocated %d MiB for %d MiB of work", source, allocated>>20, left>>20)
		}
	}
}

func TestStatedLimits(t *testing.T) {
	for _, c := range []struct{ source, input, words string }{
		{`.`, `{"n": ` + strings.Repeat("1", maxDigits+1) + `}`, "400 digits"},
		{`"a" | test("a" * 5000)`, `{}`, "longer than 4096"},
		{`"a" | test("[" + "B-\\x{1E000}" * 300 + "]"; "i")`, `{}`, "more time or memory"},
		{`reduce range(600) as $i (.; {a: .})`, `{}`, "deeper than 512"},
		{`[1, 2] | .[[1]]`, `{}`, "use indices"},
		{`"a" * 3e8`, `{}`, "more time or memory"},
	} {
		if _, err := mustCompile(t, c.source).Run(t.Context(), c.input, new(cpu.Meter)); err == nil || !strings.Contains(err.Error(), c.words) {
			t.Errorf("%s: %v; want %q", c.source, err, c.words)
		}
	}
}

func TestLargeEventsFitTheLimits(t *testing.T) {
	var lines []string
	for size := 0; size < 1<<20-100; size += len(lines[len(lines)-1]) + 1 {
		lines = append(lines, fmt.Sprintf(`{"sku":"item-%d","quantity":%d,"price":9.99,"note":"call ann@example.com first"}`, len(lines), len(lines)%7))
	}
	input := `{"lines":[` + strings.Join(lines, ",") + `]}`
	for _, source := range []string{
		`{total: ([.lines[] | .price * .quantity] | add)}`,
		`.lines |= map(select(.quantity > 1) | del(.note))`,
		`.lines[].quantity += 1`,
		`{groups: (.lines | group_by(.quantity) | map(length))}`,
		`walk(if type == "object" then del(.note) end)`,
		`.lines[].note |= gsub("\\S+@\\S+"; "-")`,
	} {
		// In a bubble the clock stands still, so that only the count decides, however slow the race detector is.
		synctest.Test(t, func(t *testing.T) {
			if _, err := mustCompile(t, source).Run(t.Context(), input, new(cpu.Meter)); err != nil {
				t.Errorf("%s: %v", source, err)
			}
		})
	}
}

func TestDeadlineCountsRunningNotStalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m meter
		m.start(t.Context(), new(cpu.Meter))
		defer m.finish()
		time.Sleep(time.Hour)
		if m.tick(); m.err != nil {
			t.Fatalf("one stall ended the run: %v", m.err)
		}
		started := time.Now()
		for ; m.err == nil; m.tick() {
			time.Sleep(time.Millisecond)
		}
		if ran := time.Since(started); !errors.Is(m.err, errDeadline) || ran > deadline || ran < deadline-maxTick {
			t.Errorf("stopped after %v: %v", ran, m.err)
		}
	})
}

// slowSupply stands for a long wait for every turn.
type slowSupply struct{}

func (slowSupply) More(owed int64, _ int) int64 {
	time.Sleep(time.Second)
	return owed + 1000
}

func TestWaitingForTurnsDoesNotCountTowardTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pace, began := cpu.NewMeter(0, slowSupply{}), time.Now()
		_, err := mustCompile(t, `{n: ([range(1000) | "a" * 1000] | length)}`).Run(t.Context(), `1`, &pace)
		if waits := time.Since(began) / time.Second; err != nil || waits*maxTick < deadline {
			t.Errorf("after %d waits: %v", int(waits), err)
		}
	})
}
