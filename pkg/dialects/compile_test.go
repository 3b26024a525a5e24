package dialects_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

// A remark is an error or a warning; detail is a part of its text.
type remark struct {
	filter, pointer string
	column          int
	detail          string
}

func (want remark) check(t *testing.T, pointer string, column int, detail string) {
	t.Helper()
	if pointer != want.pointer || column != want.column || !strings.Contains(detail, want.detail) {
		t.Errorf("%.100s\n got %s, column %d: %s\nwant %s, column %d: %s", want.filter, pointer, column, detail, want.pointer, want.column, want.detail)
	}
}

func checkRefusals(t *testing.T, refusals []remark) {
	t.Helper()
	for _, want := range refusals {
		f, err := dialects.Compile([]byte(want.filter))
		if input, ok := errors.AsType[*event.InputError](err); ok && f == nil {
			want.check(t, input.Pointer, input.Column, input.Detail)
		} else {
			t.Errorf("%.100s: got %v", want.filter, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	checkRefusals(t, []remark{
		{`[{"tag":"a"},{"all":[{"tag":"b"},{"sufix":{}}]}]`, "/1/all/1/sufix", 0, `did you mean "suffix"?`},
		{in("sql", "data.opt-in = 1"), "/sql", 10, "write a key that holds one as data['a-b']"},
		{in("sql", "data.detail-type.id = 1"), "/sql", 17, "write a key that holds one as data['a-b']"},
		{in("sql92", "a=1AND b=="), "/sql92", 9, "write ="},
		{in("sql92", "a=1ANDb b"), "/sql92", 9, "expected an operator"},
		{`{"regex":"a"}`, "/regex", 0, "expected one of exact, prefix"},
		{`{"tag":"a",}`, "", 0, "line 1, column 12"},
		{`"type = 'a'"`, "", 0, "but found a string"},
		{`[null]`, "/0", 0, "but found null"},
		{`{"not":{}}`, "/not", 0, "the filter is empty"},
		{`{"not":[]}`, "/not", 0, "not an array"},
		{`{"all":{"tag":"a"}}`, "/all", 0, "expected an array"},
		{`{"any":[]}`, "/any", 0, "the list is empty"},
		{`{"tag":"a","tag":"b"}`, "", 0, "exactly one dialect"},
		{`{"exact":{}}`, "/exact", 0, "an empty object"},
		{`{"exact":"a"}`, "/exact", 0, "but found a string"},
		{`{"exact":{"":"a"}}`, "/exact/", 1, "expected an attribute"},
		{`{"exact":{"data.a/b":null}}`, "/exact/data.a~1b", 0, "found null"},
		{`{"exact":{"type":["a"]}}`, "/exact/type", 0, "found an array"},
		{`{"exact":{"data":{"a":1}}}`, "/exact/data", 0, "the whole path as the key"},
		{`{"exact":{"type":"a","type":"b"}}`, "/exact/type", 0, "given twice"},
		{`{"prefix":{"data..a":"a"}}`, "/prefix/data..a", 6, "expected a key"},
		{`{"sql":true}`, "/sql", 0, "put it in quotes"},
		{in("tag", " "), "/tag", 1, "expected a tag"},
		{in("tag", "é ||"), "/tag", 5, "expected a tag"},

		{in("sql", ""), "/sql", 1, "but the expression ends"},
		{in("sql", "'é' = a AMD b"), "/sql", 9, "did you mean AND?"},
		{in("sql", "a == 1"), "/sql", 3, "write ="},
		{in("sql", "a = ‘x’"), "/sql", 5, "plain quote"},
		{in("sql", `a = 'x\'`), "/sql", 5, "not closed"},
		{in("sql", "(a = 1"), "/sql", 7, `expected an operator or ")"`},
		{in("sql", "a IN ()"), "/sql", 7, "expected a value"},
		{in("sql", "a IN 1"), "/sql", 6, "a list in parentheses"},
		{in("sql", "a NOT b"), "/sql", 7, "LIKE or IN"},
		{in("sql", "a IS NULL"), "/sql", 3, "write EXISTS"},
		{in("sql", "EXISTS (a)"), "/sql", 8, "expected an attribute"},
		{in("sql", "1 < LENGT(a)"), "/sql", 5, "did you mean LENGTH?"},
		{in("sql", "SUBSTRING(a)"), "/sql", 1, "takes 2 or 3 arguments, but has 1"},
		{in("sql", "sender.login = 'x'"), "/sql", 7, `write "data.sender.login"`},
		{in("sql", "1 = data.a[x]"), "/sql", 12, "expected an index"},
		{in("sql", "1 = data.a[*]"), "/sql", 5, "left side"},
		{in("sql", "LOWER(data.a[*]) = 'x'"), "/sql", 7, "left side"},
		{in("sql", "data.a[*]"), "/sql", 1, "left side"},
		{in("sql", "a < 1e1000000000000000000"), "/sql", 5, "at most 18 digits"},

		{in("sql92", "order_id = 1"), "/sql92", 6, `write "data.order_id"`},
		{in("sql92", `a = "x"`), "/sql92", 5, "single quotes"},
		{in("sql92", "a LIKE 'x%'"), "/sql92", 3, "write CONTAINS"},
		{in("sql92", "a STARTWITH 'x'"), "/sql92", 3, "did you mean STARTSWITH?"},
		{in("sql92", "a + 1 = 2"), "/sql92", 3, "no arithmetic"},
		{in("sql92", "LOWER(a) = 'x'"), "/sql92", 1, "no functions"},
		{in("sql92", "a IN (b)"), "/sql92", 7, "expected a constant"},
		{in("sql92", "a IS 1"), "/sql92", 6, "NULL or NOT NULL"},
		{in("sql92", "a BETWEEN 1 OR 2"), "/sql92", 13, "expected AND"},
		{in("sql92", "a NOT BETWEEN '10' AND 9.5"), "/sql92", 15, "wrong order"},
		{in("sql92", "a = 'x' OR 'y'"), "/sql92", 12, "expected a condition"},
		{in("sql92", "data.a[*] IS NULL"), "/sql92", 1, "use EXISTS"},
	})
}

func nest(open, inside, closing string, depth int) string {
	return strings.Repeat(open, depth) + inside + strings.Repeat(closing, depth)
}

func TestLimits(t *testing.T) {
	padded := func(size int) string { return "a = '" + strings.Repeat("x", size-len("a = ''")) + "'" }
	terms := func(n int) string { return "[" + strings.Repeat(`{"tag":"a"},`, n-1) + `{"sql":"a = 1"}]` }
	for _, filter := range []string{
		nest(`{"all":[`, `{"tag":"a"}`, `]}`, 63), in("sql", nest("(", "a", ")", 64)), in("sql92", nest("(", "a", ")", 64)),
		in("sql", padded(64<<10)), terms(10_000), in("sql", "1"+strings.Repeat("+1", 9_999)),
		in("sql", "vip"+strings.Repeat(" OR a AND b", 4_999)),
	} {
		checkAgreement(t, compile(t, filter), "a filter at a limit", parseEvent(t, order))
	}
	checkRefusals(t, []remark{
		{nest(`{"not":`, `{"tag":"a"}`, `}`, 64), strings.Repeat("/not", 64), 0, "more than 64 deep"},
		{nest(`{"not":`, `{"tag":"a"}`, `}`, 100_000), "", 0, "more than 64 deep"},
		{in("sql", nest("(", "a", ")", 65)), "/sql", 65, "more than 64 deep"},
		{in("sql", nest("ABS(", "a", ")", 65)), "/sql", 260, "more than 64 deep"},
		{in("sql", nest("-", "a", "", 60_000)), "/sql", 65, "more than 64 deep"},
		{in("sql92", nest("NOT ", "a", "", 65)), "/sql92", 257, "more than 64 deep"},
		{in("sql", padded(64<<10+1)), "/sql", 0, "the limit is 65536"},
		{in("sql92", padded(64<<10+1)), "/sql92", 0, "the limit is 65536"},
		{in("tag", padded(64<<10+1)), "/tag", 0, "the limit is 65536"},
		{terms(10_001), "/10000/sql", 0, "more than 10000 terms"},
		{in("sql92", "a IN (1"+strings.Repeat(",1", 10_000)+")"), "/sql92", 0, "the limit is 10000"},
		{`{"exact":{"a":"` + strings.Repeat("x", 4<<20) + `"}}`, "", 0, "the limit is 4194304"},
	})
}

func TestLimitsOnEvaluation(t *testing.T) {
	e := parseEvent(t, fmt.Sprintf(`{"id":"1","source":"/","type":"t","data":{"long":"%s","list":[1]}}`, strings.Repeat("1", 900_000)))
	for expression, want := range map[string]string{
		"CONCAT(data.long, data.long, data.long) = ''": "longer than 2 MiB",
		"CONCAT_WS(data.long, 1, 2, 3) = ''":           "at most 256 bytes",
		"data.list[*] = data.long":                     "more than 1024 bytes",
	} {
		if got := compile(t, in("sql", expression)).Explain(e).Children[0]; !strings.Contains(got.Error, want) {
			t.Errorf("%s: %s", expression, got.Summary)
		}
	}
}

func TestWarnings(t *testing.T) {
	for _, want := range []remark{
		{in("sql", "a OR b AND c"), "/sql", 1, "means (a OR b) AND c;"},
		{in("sql", "x AND ((a) AND b OR (c OR d) XOR e)"), "/sql", 8, "means (((a) AND b) OR (c OR d)) XOR e;"},
		{`[{"not":{"any":[{"tag":"a"},{"sql":"x AND NOT a = 1"}]}}]`, "/0/not/any/1/sql", 7, "means (NOT a) = 1; to negate the whole test, write NOT (a = 1)"},
		{in("sql", "not a LIKE 'x%'"), "/sql", 1, "write NOT (a LIKE 'x%')"},
		{in("sql", "NOT a IN (1)"), "/sql", 1, "write NOT (a IN (1))"},
		{in("sql", "NOT a + 1 > 2"), "/sql", 1, "write NOT (a + 1 > 2)"},
		{in("sql", "data.a != NULL"), "/sql", 11, "has no NULL"},
		{in("sql", "a IN ('x', null)"), "/sql", 12, "has no NULL"},

		{`[{"exact":{"type":"a"}},{"exact":{"Type":"b"}}]`, "/1/exact", 0, `the filter can never match: (type is "a") and (type is "b") cannot both hold`},
		{`{"all":[{"prefix":{"id":"a"}},{"prefix":{"id":"b","x":"y"}}]}`, "/all/1/prefix", 0, "cannot both hold"},
		{`[{"suffix":{"id":"a"}},{"sql92":"id IN ('b', 'c')"}]`, "/1/sql92", 1, "cannot both hold"},
		{`[{"tag":"a"},{"not":{"tag":"a || b"}}]`, "/1/not/tag", 0, "cannot both hold"},
		{`[{"tag":"a"},{"any":[{"tag":"a"},{"tag":"b"}]}]`, "/1/any/1/tag", 0, "this alternative can never match"},
		{`{"exact":{"specversion":"0.3"}}`, "/exact", 0, `always "1.0"`},
		{in("sql", "a = 1 AND a = 2"), "/sql", 11, "(a = 1) and (a = 2)"},
		{in("sql", "data.n > 5 AND data.n <= 5.0"), "/sql", 16, "cannot both hold"},
		{in("sql", "a = 'x' AND a <> 'x'"), "/sql", 13, "cannot both hold"},
		{in("sql", "a LIKE 'x%' AND NOT EXISTS a"), "/sql", 21, "cannot both hold"},
		{in("sql", "NOT EXISTS id"), "/sql", 5, "every event has id"},
		{in("sql", "'type' = 'x'"), "/sql", 1, "reads nothing from the event"},
		{in("sql", "LOWER(a)"), "/sql", 1, "is not a Boolean"},
		{in("sql", "type"), "/sql", 1, "is not a Boolean"},
		{in("sql", "time >= '2026-01-01'"), "/sql", 1, `only numbers have an order, and "2026-01-01" is not one`},
		{in("sql92", "a = NULL"), "/sql92", 1, "write IS NULL"},
		{in("sql92", "a > 'm'"), "/sql92", 1, "only numbers have an order"},
		{in("sql92", "a NOT CONTAINS ''"), "/sql92", 1, "pattern is empty"},
		{in("sql92", "a NOT IN (1, NULL)"), "/sql92", 1, "NOT IN is never true"},
		{in("sql92", "a BETWEEN 1 AND 2 AND a > 2"), "/sql92", 23, "cannot both hold"},
		{in("sql92", "a BETWEEN 'a' AND 'c'"), "/sql92", 1, `can never match: only numbers have an order, and "a" is not one`},
		{in("sql92", "b OR data.a[*] NOT BETWEEN b AND TRUE"), "/sql92", 6, "and true is not one"},
		{in("sql92", "a BETWEEN NULL AND 1"), "/sql92", 1, "can never match: BETWEEN with NULL is NULL"},
		{in("sql92", "NOT (a BETWEEN 1 AND NULL)"), "/sql92", 6, "BETWEEN with NULL"},
		{in("sql92", "NULL <> a"), "/sql92", 1, "write IS NULL"},
		{in("sql", "'m' < LOWER(a)"), "/sql", 1, `and "m" is not one`},

		{in("sql92", "a > 10s"), "/sql92", 5, "10s is not a number, so this reads an extension of that name"},
		{in("sql92", "a = 0x1F"), "/sql92", 5, "0x1F is not a number"},
		{in("sql92", "a = 1e"), "/sql92", 5, "1e is not a number"},
		{in("sql92", "NOT a BETWEEN 1 AND 5k"), "/sql92", 21, "5k is not a number"},
		{`{"not":{"sql92":"10s < a"}}`, "/not/sql92", 1, "10s is not a number"},
		{in("sql", "data.a > 10L"), "/sql", 10, "10L is not a number"},
		{in("sql", "a IN (404, 5xx)"), "/sql", 12, "5xx is not a number"},
		{in("sql", "a > 2 * 1k"), "/sql", 9, "1k is not a number"},

		{in("sql", "data.instance-id = 'i-1'"), "/sql", 1, "data.instance-id is a subtraction; to read the key, write data['instance-id'],"},
		{in("sql", "a AND data.h[0].größe-x-2-b > 1"), "/sql", 7, "write data.h[0]['größe-x-2-b'],"},
		{in("sql", "data.h.content-type LIKE 'text/%' AND a"), "/sql", 1, "write data.h['content-type'],"},
		{in("sql", "LOWER(data.user-agent) = 'x'"), "/sql", 7, "write data['user-agent'],"},
		{in("sql", "'abc' <> data.sha-256"), "/sql", 10, "write data['sha-256'],"},
		{in("sql", "NOT EXISTS data.sha-256 AND a"), "/sql", 12, "write data['sha-256'],"},
		{in("sql", "data.user-data.id = 'u'"), "/sql", 1, "write data['user-data'],"},
		{in("sql", "x-tenant-id IN ('a') AND a"), "/sql", 1, "x-tenant-id is a subtraction; the name of an attribute holds only letters and digits"},
	} {
		if got := compile(t, want.filter).Warnings(); len(got) == 1 {
			want.check(t, got[0].Pointer, got[0].Column, got[0].Detail)
		} else {
			t.Errorf("%s: got %+v", want.filter, got)
		}
	}
	for _, filter := range []string{
		in("sql", "a AND b AND c"), in("sql", "(a OR b) AND c"), in("sql", "NOT (a = 1) AND NOT EXISTS b"), in("sql", "(NOT a) = b"),
		in("sql", "data.a[*] = 1 AND data.a[*] = 2"), in("sql", "a = '1' AND a = '1.0'"), in("sql", "a >= 1 AND a <= 1"), in("sql", "data.paid"),
		in("sql", "a > '+5'"), in("sql", "a > '007'"), in("sql", "data.a > '0.5'"), in("sql", "data.null = 'NULL'"), `{"not":{"sql":"a > 'm'"}}`,
		in("sql", "data.n-1 = 6"), in("sql", "data.n-1 = '6'"), in("sql", "data.a-data.b > 0"), in("sql", "data.a - b = 1"), in("sql", "a-b > 1"),
		in("sql", "data.n-LENGTH(a) = 1"), in("sql", "data.a[0]-b = 1"), in("sql", "data['instance-id'] = 'i-1'"), in("sql", "(data.a)-b = 1"),
		in("sql", "2fa = 'on' AND 'on' = 3ds AND LOWER(2fa) LIKE 'o%' AND EXISTS 1e5 AND 3ds"), in("sql", "a > TRUE"), in("sql", "data.2fa = a"),
		in("sql92", "a > 10L AND b BETWEEN '1' AND c AND 2fa IN (1, 2)"), in("sql92", "NOT data.a[*] > 'm'"), in("sql92", "a=1AND b=2"),
		`[{"exact":{"data.a":"1.5"}},{"sql":"data.a > 1"}]`,
		in("sql92", "a OR NOT b = 1 AND c"), in("sql92", "a OR FALSE"), `[{"prefix":{"id":"a"}},{"prefix":{"id":"ab"}}]`,
	} {
		if got := compile(t, filter).Warnings(); got != nil {
			t.Errorf("%s: got %+v", filter, got)
		}
	}
	if got := compile(t, `{"exact":{"type":"a"}}`).Restrict("", []string{"b", "c"}).Warnings(); len(got) != 1 || got[0].Pointer != "/exact" {
		t.Errorf("a filter against its types: got %+v", got)
	}
	if got := compile(t, in("sql", strings.Repeat("NOT a = 1 AND ", 100)+"b")).Warnings(); len(got) != 20 {
		t.Errorf("%d warnings", len(got))
	}
}
