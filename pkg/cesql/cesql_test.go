package cesql_test

import (
	"testing"

	"github.com/eventbus/eventbus/pkg/cesql"
	"github.com/eventbus/eventbus/pkg/event"
)

var sample = must(event.Parse([]byte(`{"id":"1","source":"/shop","type":"order.paid","n":7,"ok":true,"digits":"12","2fa":"on","data":{"list":[1.5]}}`)))

var evaluations = []struct {
	source string
	want   any
	err    cesql.ErrorKind
}{
	{"2 + 3 * 4 - -1", int32(15), ""},
	{"20 - 5 - 3", int32(12), ""},
	{"n-1", int32(6), ""},
	{"-7 / 2 * 10 + -7 % 2", int32(-31), ""},
	{"-2147483648", int32(-2147483648), ""},
	{"2147483648", cesql.Number("2147483648"), ""},
	{"+007", int32(7), ""},
	{"digits + ok", int32(13), ""},
	{"-digits", int32(-12), ""},
	{"data.list[0] * 2", cesql.Number("3"), ""},
	{"2fa", "on", ""},
	{`"say \"hi\" \n"`, `say "hi" \n`, ""},

	{"ok or Ok aNd false", false, ""},
	{"1 + 1 = 2 = ok", true, ""},
	{"1 + 1 IN (2)", int32(1), ""},
	{"NOT 10", false, ""},
	{"ok XOR n > 7", true, ""},
	{"ok = 'True'", false, ""},
	{"'True' = ok", true, ""},
	{"'9' < digits", true, ""},
	{"digits IN (11, 12) AND n NOT IN ('8')", true, ""},
	{"'%abc' LIKE '%c' AND n LIKE '_' AND '5%' LIKE '_\\%'", true, ""},
	{"EXISTS TYPE AND NOT EXISTS subject", true, ""},

	{"LENGTH('né😀')", int32(3), ""},
	{"CONCAT(n, ok, CONCAT())", "7true", ""},
	{"concat_ws(', ', 'a', '', 1)", "a, , 1", ""},
	{"LOWER('ÉA')", "éa", ""},
	{"TRIM('\u2003\x01a \n')", "\x01a", ""},
	{"CONCAT(LEFT('éa', 1), RIGHT('aé', 1), LEFT('b', 9), RIGHT('c', 9), RIGHT('d', 0))", "éébc", ""},
	{"CONCAT(SUBSTRING('éabc', 2), SUBSTRING('éabc', -4, 2), SUBSTRING('x', 0), SUBSTRING('yz', 2, 9))", "abcéaz", ""},
	{"ABS('-3')", int32(3), ""},
	{"INT('+12') + INT(ok)", int32(13), ""},
	{"BOOL('fALSE') OR NOT BOOL(-1)", false, ""},
	{"STRING(1 < 2)", "true", ""},

	{"subject", false, cesql.MissingAttributeError},
	{"1 / subject", int32(0), cesql.MissingAttributeError},
	{"UPPER(subject)", "", cesql.MissingAttributeError},
	{"n % 0", int32(0), cesql.MathError},
	{"ABS(-2147483648)", int32(2147483647), cesql.MathError},
	{"INT('2147483648')", int32(0), cesql.CastError},
	{"INT(' 1')", int32(0), cesql.CastError},
	{"BOOL('falſe')", false, cesql.CastError},
	{"type < 1", false, cesql.CastError},
	{"data.list", false, cesql.CastError},
	{"LEFT(type, -1)", "order.paid", cesql.FunctionEvaluationError},
	{"LENGTH(RIGHT(type, -1))", int32(0), cesql.FunctionEvaluationError},
	{"SUBSTRING('a', 2)", "", cesql.FunctionEvaluationError},
	{"SUBSTRING('a', 1, -1)", "", cesql.FunctionEvaluationError},
	{"TRIM()", nil, cesql.MissingFunctionError},
	{"NOSUCH(1)", nil, cesql.MissingFunctionError},
	{"NOSUCH(", nil, cesql.ParseError},
	{"type LIKE source", nil, cesql.ParseError},
}

func TestEvaluate(t *testing.T) {
	for _, c := range evaluations {
		var got any
		x, err := cesql.Parse(c.source)
		if err == nil {
			got, err = x.Evaluate(sample)
		}
		if got != c.want || kindOf(err) != c.err {
			t.Errorf("%s = %#v, %v; want %#v, %q", c.source, got, err, c.want, c.err)
		}
	}
}

func FuzzEvaluate(f *testing.F) {
	for _, c := range evaluations {
		f.Add(c.source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		x, err := cesql.Parse(source)
		if err != nil {
			return
		}
		value, err := x.Evaluate(sample)
		if (value == true && err == nil) != x.Match(sample) || err != nil && kindOf(err) == "" {
			t.Fatalf("%s = %#v, %v, but Match gives %v", source, value, err, x.Match(sample))
		}
		if enclosed, parseErr := cesql.Parse("(" + source + ")"); parseErr == nil {
			if again, _ := enclosed.Evaluate(sample); again != value {
				t.Fatalf("%s = %#v, but %#v in parentheses", source, value, again)
			}
		}
	})
}
