package transform

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/fair"
)

// A longCase is a transformer that is not quick on its data.
type longCase struct{ transformer, data string }

func longCases(size int) map[string]longCase {
	const depth = 200
	deep, path := strings.Repeat(`{"a":`, depth)+quote(strings.Repeat("x", size))+strings.Repeat("}", depth), "$.data"+strings.Repeat(".a", depth)
	list := `{"list":[` + strings.Repeat(`{"n":1},`, size/4) + `{"n":1}]}`
	return map[string]longCase{
		"regex":           {`{"pipeline":[{"command":["replace_with_regex","$.data.s","(a?){400}b","c"]}]}`, `{"s":` + quote(strings.Repeat("a", size/50)) + `}`},
		"foreach":         {`{"pipeline":[{"command":["array_foreach","$.data.list",["create","$.data.m",2]]}]}`, list},
		"deep edit":       {`{"pipeline":[{"command":["upper_case","` + path + `"]}]}`, deep},
		"deep template":   {`{"template":{"x":"<` + path + `>"}}`, deep},
		"deep jq":         {`{"jq":".data = 1"}`, deep},
		"large jq output": {`{"jq":".data = \"x\" * 900000"}`, `1`},
		"large template":  {`{"template":"` + strings.Repeat("<$.data>", 900) + `"}`, quote(strings.Repeat("x", 1000))},
		"jq":              {`{"jq":".data = ([.data.list[].n] | add)"}`, list},
	}
}

// takeEveryTurn keeps all others from running until stop is called.
func takeEveryTurn(t *testing.T) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	_, turns, _ := cpu.Usage()
	for i := range uint64(turns) {
		group.Go(func() {
			_ = cpu.Run(fair.WithOwner(ctx, fair.Owner{Subscription: 100 + i}), func(*cpu.Meter) { <-ctx.Done() })
		})
	}
	for used, _, waiting := cpu.Usage(); used+int64(waiting) < turns; used, _, waiting = cpu.Usage() {
		runtime.Gosched()
	}
	return func() {
		cancel()
		group.Wait()
	}
}

func TestALongRunWaitsForATurnAndGivesTheSameResult(t *testing.T) {
	for name, c := range longCases(50_000) {
		t.Run(name, func(t *testing.T) {
			e := eventWith(t, c.data)
			want, _, err := mustCompile(t, c.transformer).apply(t.Context(), e, new(cpu.Meter))
			if err != nil {
				t.Fatal(err)
			}
			stop := takeEveryTurn(t)
			defer stop()
			_, _, before := cpu.Usage()
			abandoned, abandon := context.WithCancel(t.Context())
			var group sync.WaitGroup
			group.Go(func() {
				if got, _, err := mustCompile(t, c.transformer).Apply(t.Context(), e); got != want || err != nil {
					t.Errorf("got %.100s, error %v", got.Data().Bytes, err)
				}
			})
			group.Go(func() {
				if _, _, err := mustCompile(t, c.transformer).Apply(abandoned, e); !errors.Is(err, context.Canceled) {
					t.Errorf("an abandoned run ended with %v", err)
				}
			})
			for _, _, waiting := cpu.Usage(); waiting < before+2; _, _, waiting = cpu.Usage() {
				runtime.Gosched()
			}
			mustApply(t, everyPart, eventWith(t, `{"name":"ann"}`))
			abandon()
			stop()
			group.Wait()
		})
	}
}

func TestOnlyALimitOfWorkMakesARunaway(t *testing.T) {
	e := eventWith(t, `{"s":`+quote(strings.Repeat("x", 900_000))+`}`)
	steps := strings.Repeat(`{"command":["replace","$.data.s","$.data.s"]},`, 250)
	for text, want := range map[string]bool{
		`{"pipeline":[` + steps + `{"command":["delete","$.data.s"]}]}`: true,
		`{"jq":"\"a\" * 1e9"}`:   true,
		`{"jq":"error(\"no\")"}`: false,
	} {
		_, _, err := mustCompile(t, text).apply(t.Context(), e, new(cpu.Meter))
		if failed, ok := errors.AsType[*StepError](err); !ok || failed.hitLimit != want {
			t.Errorf("%.60s: %#v", text, err)
		}
	}
}
