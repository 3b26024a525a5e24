package dialects_test

import (
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

const order = `{"id":"1","source":"/shop","type":"order.paid","tag":"paid","tier":7,"vip":true,"code":"007","yes":"True","price":"9.50",
"data":{"total":9.50,"qty":1e1,"big":9007199254740993,"huge":1e999999999,"paid":true,"gone":null,"empty":"","city":"Orl\u00e9ans",
"k\u0065y":"escaped","twice":{"a":1},"twice":{"a":2,"b":3},"0":"zero","in":"keyword","a*":"star","none":[],
"items":[{"sku":"A1","n":2},{"sku":null,"n":"many"},{"sku":"B2","n":5}],"grid":[[1,2],[3]]}}`

// checkResults takes, for each result, the expressions that give it.
func checkResults(t *testing.T, dialect string, want map[dialects.Result][]string) {
	e := parseEvent(t, order).WithAccepted(time.UnixMilli(1_700_000_000_000))
	for result, expressions := range want {
		for _, expression := range expressions {
			f := compile(t, in(dialect, expression))
			got := f.Explain(e).Children[0]
			if verdict(t, f, e) != (result == dialects.True) || got.Result != result {
				t.Errorf("%s is %s, want %s: %s", expression, got.Result, result, got.Summary)
			}
		}
	}
}

func TestSQL(t *testing.T) {
	checkResults(t, "sql", map[dialects.Result][]string{
		dialects.True: {
			"data.total = 9.5", "data.total = '9.5'", "data.qty = 10.0", "data.qty = 1e1", "price = 9.5", "data.total = price",
			"data.huge > 1e999999998", "data.big > 9007199254740992", "data.big - 1 = 9007199254740992", "data.qty IN (9, 10)",
			"data.qty / 4 = 2.5", "10 / 4 = 2", "-data.total = -9.5", "ABS(-9.5) = data.total", "2147483647 + 1.0 = 2147483648",
			"data.total LIKE '9.50'", "STRING(data.qty) = '1e1'", "INT(data.qty) = 10", "LEFT('abc', data.items[0].n) = 'ab'",
			"data.paid", "vip", "tier AND yes", "yes = TRUE", "tier = TRUE", "vip = 1", "vip IN (5)", "code = 7", "'+7' = tier", "Tier = '7'",
			"data.key = 'escaped'", "data.twice.a = 1", "data.0 = 'zero'", "data.in IN ('keyword')", "data['a*'] = 'star'", "data.empty = ''",
			"data.items[-1].sku = 'B2'", "data.items[*].n > 4", "data.items[*].sku <> 'A1'", "data.items[*].sku NOT LIKE 'A%'",
			"data.items[*].n = tier - 2", "data.grid[*][*] = 3", "data.grid[*][-1] = 2", "EXISTS data.items[*].sku", "EXISTS data.none",
			"NOT (data.nothing[*] = 1)", "TRUE OR missing", "TRUE XOR TRUE XOR TRUE", "tier\n=\t7",
			"RIGHT(data.city, 4) = 'éans'", "SUBSTRING(data.city, 4, 1) = 'é'", "UPPER(data.city) = 'ORLÉANS'", `'a\\'b' LIKE 'a__b'`,
		},
		dialects.False: {
			"code", "yes", "data.total", "1", "code = '7'", "7 = code", "code IN (7)", "TRUE = yes", "data.total LIKE '9.5'",
			"EXISTS data.twice.b", "EXISTS data.gone", "EXISTS data.none[*]", "EXISTS data.items[3]", "EXISTS data.items[-4]", "EXISTS data[0]",
			"EXISTS data.City", "EXISTS 1e5", "data.items[*].n > 5", "data.none[*] <> 1", "FALSE AND missing", "data.items",
		},
		dialects.Error: {
			"missing OR TRUE", "NOT (missing = 1)", "data.gone = 'null'", "data.total = 'x'", "price > 9", "INT(data.total) = 9",
			"data.items = 'x'", "'x' <> data.items", "data.items NOT LIKE 'x'", "type AND TRUE", "data.items[*].n = missing", "tier IN ('x', 7)",
			"2147483647 + 1 > 0", "-2147483648 / -1 > 0", "--2147483648 > 0", "65536 * 65536 > 0", "data.total / 0 > 0", "data.huge + 1 > 0",
		},
	})
}

func TestNumericTextInTheData(t *testing.T) {
	for _, c := range []struct {
		expression      string
		matches, others []string // the values of data.v, as text
	}{
		{"data.v > 100", []string{"1250", "1250.5", "100.01", "1e3", "+101", "17000000000000"}, []string{"100.00", "99.9", "x", ""}},
		{"100 < data.v AND data.v >= '1' AND data.v > data.low", []string{"1250", "1250.5"}, []string{"99.9"}},
		{"data.v = 1250", []string{"1250", "1250.00", "01250", "1.25e3"}, []string{"1250.5", "x"}},
		{"data.v <> 1250", []string{"7", "1250.5"}, []string{"1250.00", "x"}},
		{"data.list[*] = 1250 AND data.list[*] > data.low", []string{"1250", "1250.0"}, []string{"1250.5"}},
		{"tier IN (1, data.v)", []string{"7", "7.0"}, []string{"7.5"}},
		{"data.v IN (1250.0, 7.0)", []string{"1250", "1250.00", "007"}, []string{"8"}},
		{"data.v + 1 > 100 AND -data.v < 0", []string{"100", "99.5", "2147483647", "3000000000"}, []string{"99", "98.5"}},
		{"data.v * 1000 * 1000 > 100", []string{"1", "0.5", "3000", "3000000"}, []string{"0"}},
		{"ABS(data.v) > 100", []string{"-101", "-100.5", "-2147483648"}, []string{"-99.5"}},
		{"INT(data.v) = 2 AND LEFT('abc', data.v) = 'ab'", []string{"2", "2.0"}, []string{"2.5"}},

		// These have always matched by the specification's casts, and so they still do.
		{"data.v / 100 = 12", []string{"1250"}, []string{"1250.5"}},
		{"data.v NOT IN (7) AND 7 <> data.v AND data.v <> '7'", []string{"007", "7.0", "x"}, []string{"7"}},
		{"data.v IN (7, 'x')", []string{"7", "x"}, []string{"7.5"}},
	} {
		f := compile(t, in("sql", c.expression))
		if warnings := f.Warnings(); warnings != nil {
			t.Errorf("%s: %+v", c.expression, warnings)
		}
		for i, text := range append(c.matches, c.others...) {
			e := parseEvent(t, `{"id":"1","source":"/","type":"t","tier":7,"data":{"low":"0.5","v":"`+text+`","list":["x","`+text+`"]}}`)
			if got := verdict(t, f, e); got != (i < len(c.matches)) {
				t.Errorf("%s on %q gives %v: %s", c.expression, text, got, f.Explain(e).Summary)
			}
		}
	}
}

func TestSQL92(t *testing.T) {
	checkResults(t, "sql92", map[dialects.Result][]string{
		dialects.True: {
			"NULL OR TRUE", "missing = 1 or TAGS = 'paid'", "NOT (missing = 1 AND FALSE)", "NOT NOT vip", "TRUE OR type > 1",
			"code = 7", "7 = code", "code = 7.0", "code = +7L", "code <> '7'", "price > 9", "price < '10'", "data.total = '9.5'", "code IN ('x', 7)",
			"tier BETWEEN 7 AND 7", "price BETWEEN -1e3 AND data.total", "tier NOT BETWEEN 8 AND 9", "type <> 1", "tier IN (NULL, 7)",
			"yes", "'true'", "yes = TRUE", "data.paid = 'true'", "(tier > 1) = TRUE", "tier <> TRUE",
			"data.gone IS NULL", "data.items IS NOT NULL", "tags IS NULL", "data.city CONTAINS 'é'", "type NOT STARTSWITH 'Order'",
			"data.items[*].n BETWEEN 4 AND 6", "data.items[*].sku ENDSWITH '2'", "data.items[*].sku NOT IN ('A1')",
			"tier=7AND code=7", "tier=1or(code=7)", "tier BETWEEN 1AND 7LAND 7IN(7)AND price<1e1AND price>.5AND 7NOT IN(1)",
			"1or IS NULL", "1or IS NULL AND(2fa IS NULL)", "2fa IS NULL AND tier=7AND vip",
			"NOW = 1700000000000", "data.big > now", "NOT (missing CONTAINS 'x')",
		},
		dialects.False: {
			"NULL AND FALSE", "type = 1", "type = TRUE", "type = FALSE", "type", "tier", "code IN ('7')", "data.big = 9007199254740992",
			"missing CONTAINS 'x'", "missing NOT ENDSWITH 'x'", "tier STARTSWITH '7'", "data.total NOT CONTAINS 'x'",
			"type CONTAINS ''", "type NOT CONTAINS ''", "data.items[*].n < 0", "data.nothing[*] <> 1", "type STARTSWITH '%'",
		},
		dialects.Null: {
			"NULL", "NOT NULL", "missing", "NULL AND TRUE", "NULL OR FALSE", "missing <> 1", "tier = NULL", "tier = 7AND", "7not IN (1)", "missing NOT IN (1)",
			"tier NOT IN (1, NULL)", "missing BETWEEN 1 AND 2", "tier NOT BETWEEN missing AND 2", "data.items <> 'x'",
		},
		dialects.Error: {
			"type > 1", "NOT (type > 1)", "type > 1 OR TRUE", "NULL AND type > 1", "type >= 'a'", "vip > 0", "type BETWEEN 1 AND 2", "data.items < 1",
		},
	})
}

func TestNowIsTheClockForAnEventNotYetAccepted(t *testing.T) {
	if !verdict(t, compile(t, in("sql92", "NOW > 1700000000000")), parseEvent(t, order)) {
		t.Error("NOW is not the present")
	}
}

func TestPlainDialects(t *testing.T) {
	e := parseEvent(t, order)
	for filter, want := range map[string]bool{
		``: true, ` null `: true, `[]`: true, "\uFEFF[ {\r\n\"tag\" : \" x||paid \" } ]": true,
		`{"exact":{"TYPE":"order.paid","tier":7,"vip":true}}`: true,
		`{"exact":{"data.total":9.50}}`:                       true,
		`{"exact":{"data.total":9.5}}`:                        false,
		`{"exact":{"data.a*":"star"}}`:                        true,
		`{"prefix":{"data.big":"9007"}}`:                      true,
		`{"suffix":{"data.items":"]"}}`:                       false,
		`{"suffix":{"data.items[*].sku":"2"}}`:                true,
		`{"prefix":{"type":"Order"}}`:                         false,
		`[{"tag":"*"},{"tag":"x"}]`:                           false,
		`{"any":[{"sql":"missing = 1"},{"tag":"paid"}]}`:      true,
		`{"not":{"all":[{"sql92":"NULL"},{"tag":"*"}]}}`:      true,
	} {
		if got := verdict(t, compile(t, filter), e); got != want {
			t.Errorf("%s gives %v", filter, got)
		}
	}
}

func TestRestrict(t *testing.T) {
	e, f := parseEvent(t, order), compile(t, `{"exact":{"data.paid":true}}`)
	for _, c := range []struct {
		source, types string
		want          bool
	}{{"", "", true}, {"/shop", "a order.paid order.paid", true}, {"/sho", "", false}, {"/shop", "order", false}} {
		if got := verdict(t, f.Restrict(c.source, strings.Fields(c.types)), e); got != c.want {
			t.Errorf("%+v gives %v", c, got)
		}
	}
	if !f.Match(e) {
		t.Error("Restrict changed the filter that it was called on")
	}
}

func TestIndexed(t *testing.T) {
	for filter, want := range map[string]bool{
		`[]`:                             false,
		`{"tag":"*"}`:                    false,
		`{"tag":"a"}`:                    true,
		`{"not":{"tag":"a"}}`:            false,
		in("sql", "a > 1"):               true,
		in("sql", "1 < a OR b = 1"):      true,
		in("sql", "a > b"):               false,
		in("sql", "a <> 1 OR b = 1"):     false,
		in("sql", "EXISTS a"):            true,
		in("sql", "EXISTS type"):         false,
		in("sql92", "a IS NOT NULL"):     true,
		in("sql92", "a IS NULL"):         false,
		in("sql92", "a BETWEEN 1 AND b"): true,
		in("sql", "UPPER(a) LIKE '%X%'"): true,
		in("sql", "TRIM(a) = 'x'"):       false,
		`{"pattern":{"a":[{"cidr":"::/0"},{"suffix":{"equals-ignore-case":"x"}},null]}}`: true,
		`{"pattern":{"a":[{"anything-but":"x"}]}}`:                                       true,
		`{"pattern":{"a":["x",{"exists":false}]}}`:                                       false,
		in("sql", "a > 1 AND b = 1"):                                                     true,
		in("sql", "LOWER(a) = 'x'"):                                                      true,
		in("sql", "a LIKE '%_x_%'"):                                                      true,
		in("sql92", "a CONTAINS 'x' OR data.b[*] IN (1, 2)"):                             true,
	} {
		if got := compile(t, filter).Indexed(); got != want {
			t.Errorf("%s gives %v", filter, got)
		}
	}
}

func TestMatchingDoesNotAllocate(t *testing.T) {
	e, err := event.Parse([]byte(`{"id":"1","source":"/shop","type":"order.paid","data":{"n":9.5,"items":[{"sku":"A1"}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	f := compile(t, `[{"prefix":{"type":"order."}},{"sql":"data.items[*].sku LIKE '_1' AND data.n > 9"},{"not":{"sql":"missing = 1"}},
		{"pattern":{"data":{"n":[{"numeric":[">",9]}],"items":{"sku":[{"equals-ignore-case":"a1"}],"x":[{"exists":false}]}}}}]`)
	if allocations := testing.AllocsPerRun(100, func() { f.Match(e) }); allocations > 0 || !f.Match(e) {
		t.Errorf("%v allocations", allocations)
	}
}
