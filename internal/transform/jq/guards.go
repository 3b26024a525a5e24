package jq

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/itchyny/gojq"
)

// unavailable gives the reason for each built-in that is refused.
var unavailable = map[string]string{
	"input/0":      "the event is the only input",
	"inputs/0":     "the event is the only input",
	"modulemeta/0": "there are no modules",
	"builtins/0":   "the jq manual lists them",
	"debug/1":      "there is no terminal to write to",
	"jn/2":         "its running time has no bound",
	"yn/2":         "its running time has no bound",
}

// guards shadow the built-ins that can do much work, or allocate much, in one instruction. Each charges the meter (the
// functions of cost.go, which pass their input on) and then calls SELF, the built-in. A guard may call guards above
// it. Names that start with "_" are what gojq compiles operators and formats to.
var guards = []struct{ names, parameters, body string }{
	// Operators. The meter hands back both operands, in the order that jq evaluates them.
	{"_add", "l; r", "_sum(l; r) | .[0] + .[1]"},
	{"_subtract", "l; r", "_difference(l; r) | .[0] - .[1]"},
	{"_multiply", "l; r", "_product(l; r) | .[0] * .[1]"},
	{"_divide", "l; r", "_quotient(l; r) | .[0] / .[1]"},
	{"_equal", "l; r", "_comparison(l; r) | .[0] == .[1]"},
	{"_notequal", "l; r", "_comparison(l; r) | .[0] != .[1]"},
	{"_less", "l; r", "_comparison(l; r) | .[0] < .[1]"},
	{"_lesseq", "l; r", "_comparison(l; r) | .[0] <= .[1]"},
	{"_greater", "l; r", "_comparison(l; r) | .[0] > .[1]"},
	{"_greatereq", "l; r", "_comparison(l; r) | .[0] >= .[1]"},

	// Paths. Deleting walks the whole value, and an update deletes where it gives nothing.
	{"path", "f", "SELF(f) | _shallow(1)"},
	{"getpath", "p", "SELF(p | _keys)"},
	{"setpath", "p; x", "x as $x | p as $p | _update([$p]; $x) | SELF($p; $x)"},
	{"delpaths", "$ps", "_walk(1) | _update($ps; null) | SELF($ps)"},
	{"del", "f", "delpaths([path(f)])"},
	{"_assign", "p; $x", "[path(p)] as $ps | _update($ps; $x) | SELF(getpath($ps[]); $x)"},
	{"_modify", "p; f", "[path(p)] as $ps | _walk(1) | _update($ps; null) | SELF(getpath($ps[]); f | _walk(1))"},
	{"map_values", "f", "_shallow(2) | _modify(.[]; f)"},
	{"pick", "f", ". as $whole | reduce path(f) as $p (null; setpath($p; $whole | getpath($p)))"},
	{"nth", "n", "SELF(n | _key)"},

	// One level of an array, object or string.
	{"keys reverse any all implode ascii_downcase ascii_upcase", "", "_shallow(2) | SELF"},
	{"map any all", "f", "_shallow(2) | SELF(f)"},
	{"to_entries from_entries explode", "", "_shallow(16) | SELF"},
	{"with_entries", "f", "_shallow(32) | SELF(f)"},
	{"fromjson", "", "_digits | _shallow(64) | SELF"},
	{"tonumber", "", "_digits | SELF"},
	{"split", "$separator", "_quotient(.; $separator) | .[0] | SELF($separator)"},
	{"strftime strflocaltime", "format", "SELF(format | _shallow(512))"},
	{"strptime", "format", "_shallow(8) | SELF(format | _shallow(8))"}, // its error quotes both
	{"transpose", "", "_rectangle | SELF"},
	{"add", "", "_concatenation(null) | SELF"},
	{"add", "f", "[f] | add"},
	{"join", "$separator", "_concatenation($separator) | SELF($separator)"},

	// Whole values.
	{"tostring", "", `if type == "string" then _shallow(1) else _encoding | SELF end`},
	{"tojson _tohtml _touri _tourid _tocsv _totsv _tosh _tobase64 _tobase64d", "", "_encoding | SELF"},
	{"format", "name", "_encoding | SELF(name | _shallow(2))"},
	{"recurse flatten", "", "_walk(3) | SELF"},
	{"flatten", "$depth", "_walk(3) | SELF($depth)"},
	{"paths tostream combinations", "", "_walk(3) | SELF | _shallow(4)"},
	{"paths", "f", "_walk(3) | SELF(f) | _shallow(1)"},
	{"combinations", "n", "[limit(n; repeat(.))] | combinations"},
	{"walk", "f", "_walk(3) | SELF(f | _walk(1))"},
	{"fromstream", "f", "SELF(f | . as $item | null | _update([$item[0]]; $item[1]) | $item)"},
	{"truncate_stream", "f", "SELF(f | _walk(1))"},
	{"min max", "", "_deep(2) | SELF"},
	{"sort unique", "", "_deep(16) | SELF"},
	{"min_by max_by sort_by group_by unique_by", "f", "_shallow(8) | SELF(f | _deep(16))"},
	{"bsearch", "target", "SELF(target | _deep(32))"},
	{"contains inside", "$x", "_containment($x) | SELF($x)"},
	{"indices index rindex", "$x", "_search($x) | SELF($x)"},
	{"IN", "s", "SELF(s | _deep(1))"},
	{"IN", "source; s", "SELF(source | _deep(1); s)"},
	{"INDEX", "rows; key", "SELF(rows; key | tostring)"},
	{"INDEX", "key", "_shallow(2) | INDEX(.[]; key)"},
	{"JOIN", "index; key", "_shallow(2) | SELF(index; key | _key)"},
	{"JOIN", "index; rows; key", "SELF(index; rows; key | _key)"},
	{"JOIN", "index; rows; key; f", "SELF(index; rows; key | _key; f)"},

	// Regular expressions.
	{"test match capture", "$re; $flags", "_pattern($re; $flags) | SELF($re; $flags)"},
	{"test match capture", "$re", "_pattern($re; null) | SELF($re)"},
	{"scan splits split", "$re; $flags", `_pattern($re; $flags + "g") | SELF($re; $flags)`},
	{"scan splits", "$re", `_pattern($re; "g") | SELF($re)`},
	{"sub", "$re; new; $flags", "_pattern($re; $flags) | SELF($re; new | _shallow(2); $flags)"},
	{"sub", "$re; new", "sub($re; new; null)"},
	{"gsub", "$re; new; $flags", `sub($re; new; $flags + "g")`},
	{"gsub", "$re; new", `sub($re; new; "g")`},
}

// definition is one guard for one name, parsed.
type definition struct {
	name   string
	native *gojq.FuncDef // the built-in under a name that nothing shadows; nil if the guard does not call it
	guard  *gojq.FuncDef
	calls  []string
}

var definitions = sync.OnceValue(func() []definition {
	identifier := regexp.MustCompile(`\w+`)
	var parsed []definition
	for _, g := range guards {
		var parameters string
		if g.parameters != "" {
			parameters = "(" + g.parameters + ")"
		}
		for name := range strings.FieldsSeq(g.names) {
			native := "_native_" + name
			d := definition{name: name, calls: identifier.FindAllString(g.body, -1)}
			d.guard = define(name+parameters, strings.ReplaceAll(g.body, "SELF", native))
			if slices.Contains(d.calls, "SELF") {
				filters := strings.ReplaceAll(parameters, "$", "")
				d.native = define(native+filters, name+filters)
			}
			parsed = append(parsed, d)
		}
	}
	return parsed
})

func define(head, body string) *gojq.FuncDef {
	return mustParse(fmt.Sprintf("def %s: %s; .", head, body)).FuncDefs[0]
}

// prelude returns the guards for the called names, and those that they call in turn.
func prelude(called map[string]bool) []*gojq.FuncDef {
	var natives, shadows []*gojq.FuncDef
	for _, d := range slices.Backward(definitions()) {
		if !called[d.name] {
			continue
		}
		for _, name := range d.calls {
			called[name] = true
		}
		if d.native != nil {
			natives = append(natives, d.native)
		}
		shadows = append(shadows, d.guard)
	}
	slices.Reverse(shadows)
	return append(natives, shadows...)
}
