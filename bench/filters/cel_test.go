package filters

import (
	"encoding/json"
	"testing"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
)

// celGo decodes each event once, and runs a prepared program for every rule on it.
func (w workload) celGo(tb testing.TB) matcher {
	env, err := cel.NewEnv(cel.Variable("data", cel.DynType))
	if err != nil {
		tb.Fatal(err)
	}
	programs := make([]cel.Program, len(w.rules))
	for i, r := range w.rules {
		ast, issues := env.Compile(r.expression("cel"))
		if issues.Err() != nil {
			tb.Fatal(issues.Err())
		}
		if programs[i], err = env.Program(ast, cel.EvalOptions(cel.OptOptimize)); err != nil {
			tb.Fatal(err)
		}
	}
	var matched []int
	return func(i int) []int {
		var decoded map[string]any
		if err := json.Unmarshal(w.json[i%len(w.json)], &decoded); err != nil {
			tb.Fatal(err)
		}
		variables, err := cel.NewActivation(decoded)
		if err != nil {
			tb.Fatal(err)
		}
		matched = matched[:0]
		for key, program := range programs {
			// An error, such as a missing key, is no match.
			if result, _, _ := program.Eval(variables); result == types.True {
				matched = append(matched, key)
			}
		}
		return matched
	}
}

// BenchmarkCELGo sets 10,000 subscriptions in cel against running cel-go on each.
func BenchmarkCELGo(b *testing.B) {
	for _, s := range shapes([]string{"exact"}, []int{1, 5}, []int{10_000}) {
		b.Run(s.String(), func(b *testing.B) {
			w := s.workload(b)
			w.records = w.records[:60]
			ours, theirs := w.eventbus(b, "cel"), w.celGo(b)
			w.agree(b, ours, theirs)
			race(b, len(w.records), ours.as("eventbus"), theirs.as("cel-go"))
		})
	}
}
