package dialects_test

import (
	"errors"
	"testing"
	"unicode/utf8"

	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

const fuzzData = `{"a":1.50,"b":"x\ny","c":[1,"1",true,null,{"d":"é"}],"e":true}`

// fuzz compiles what wrap makes of a text. What is refused must say where, and
// what compiles must give one verdict however it is asked.
func fuzz(f *testing.F, wrap func(string) string, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed, fuzzData)
	}
	f.Fuzz(func(t *testing.T, text, data string) {
		filter, err := dialects.Compile([]byte(wrap(text)))
		if err != nil {
			input, ok := errors.AsType[*event.InputError](err)
			if !ok || input.Detail == "" || input.Column > utf8.RuneCountInString(text)+1 {
				t.Fatalf("%q: unhelpful error %#v", text, err)
			}
			return
		}
		if e, err := event.Parse([]byte(`{"id":"1","source":"/s","type":"t","n":7,"s":"07","b":true,"tag":"a","data":` + data + `}`)); err == nil {
			checkAgreement(t, filter, text, e)
		}
	})
}

func FuzzSQL(f *testing.F) {
	fuzz(f, func(text string) string { return in("sql", text) },
		`type LIKE 't%' AND n-1 = 6 OR NOT s = "7" XOR b`,
		`data.c[*] NOT IN (1, s, 'it\'s') AND EXISTS data.c[-1]['d']`,
		`ABS(-data.a) * 2 / 1e1 % 3.5 >= INT(SUBSTRING(CONCAT_WS('-', n, LOWER(s)), 1, 1))`,
		`BOOL(LEFT(RIGHT(TRIM(UPPER(data.b)), 2), LENGTH(STRING(-2147483648))))`,
		`data.a-b-1 = 'x' OR EXISTS data.c[0].é-2 OR data.c[1] * 1e1 > 5k`,
		`'7' = n AND n IN (7.0, TRUE) AND data.b LIKE '%\__y' AND n < 8`)
}

func FuzzSQL92(f *testing.F) {
	fuzz(f, func(text string) string { return in("sql92", text) },
		`TAGS IN ('a', 'O''Neil', NULL) and not n between -1 and 7.5e0 or b`,
		`data.c[*] NOT CONTAINS 'x' AND (s IS NOT NULL) = TRUE AND NOW > 10L`,
		`n=7AND(2fa>10s OR n BETWEEN 1LAND NULL)`,
		`s = 7 AND s <> '7' AND data.b STARTSWITH 'x' AND data.b ENDSWITH 'y' AND data.a >= '1'`)
}

func FuzzCompile(f *testing.F) {
	fuzz(f, func(text string) string { return text },
		`[{"exact":{"type":"t","data.c[*]":1}},{"not":{"prefix":{"data.b":"y"}}}]`,
		`{"any":[{"all":[{"suffix":{"data['b']":"y"}},{"tag":"a || b"}]},{"sql":"n = 7"},{"sql92":"b"}]}`)
}

func FuzzPattern(f *testing.F) {
	fuzz(f, func(text string) string { return `{"pattern":` + text + `}` },
		`{"detail-type":["t"],"n":[7.0,null,true],"detail":{"a":[{"numeric":[">",1,"<=",2]}],"c.d":[{"equals-ignore-case":"É"}]}}`,
		`{"data":{"c":{"d":[{"exists":true}],"$or":[{"x":[{"exists":false}]},{"y":[{"cidr":"::/0"}]}]}},"$or":[{"data.c.z":[1]},{"s":[{"wildcard":"*\\*7*"}]}]}`,
		`{"data.b":[{"prefix":{"equals-ignore-case":"X"}},{"suffix":"y"},{"exactly":"::1"}],"Tag":[{"anything-but":{"wildcard":["a*","*b"]}}]}`)
}
