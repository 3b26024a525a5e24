package celfilter

import (
	"fmt"
	"math"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/eventbus/eventbus/internal/cpu"
	"github.com/eventbus/eventbus/internal/filter/expr"
	"github.com/eventbus/eventbus/internal/filter/regex"
	"github.com/eventbus/eventbus/pkg/event"
)

const orderData = `{"total": 9.50, "price": "1,250.00", "note": null, "big": 9007199254740993, "huge": 18446744073709551615,
	"twice": 1, "twice": 2, "": 0, "a*": {"\u0062": "é\n"}, "ip": "10.1.2.3", "re": "(", "at": "2026-03-01T09:30:00Z",
	"items": [{"sku": "A1", "qty": 2}, {"sku": "B2", "qty": 1e1}]}`

func eventWith(t testing.TB, data string) event.Event {
	t.Helper()
	e, err := event.Parse([]byte(`{"id":"1","source":"/shop","type":"order.paid","subject":"eu-7","time":"2016-12-31t23:59:60z",
		"priority":3,"vip":true,"string":"s","data":` + data + `}`))
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func compiled(t testing.TB, source string) []expr.Node {
	t.Helper()
	n, err := Parse(source)
	if err != nil {
		t.Fatalf("%.200s: %v", source, err)
	}
	nodes := []expr.Node{n}
	expr.Link(nodes, 0)
	return nodes
}

// evaluation is what an expression gave on an event, and the work that it counted.
type evaluation struct {
	holds bool
	fault expr.Fault
	work  int64
}

func evaluate(nodes []expr.Node, e event.Event) evaluation {
	c := expr.Context{Event: e, Meter: cpu.NewMeter(math.MaxInt64, nil)}
	holds := c.Holds(nodes)
	return evaluation{holds, c.Fault, math.MaxInt64 - c.Meter.Left()}
}

func TestTrueExpressions(t *testing.T) {
	e := eventWith(t, orderData)
	for _, source := range []string{
		"type == 'order.paid' && type(type) == string && type(priority) == int && ce.string == 's' && vip",
		"ce.type == message['type'] && size(ce) == 9 && ce.exists(k, k == 'vip') && ce[type == '' ? '' : 'priority'] == 3",
		"time == timestamp('2016-12-31T23:59:59Z') && type(ce.time) == google.protobuf.Timestamp && ce[dyn('time')] == time",
		"time.getFullYear('Europe/Berlin') == 2017 && time.getHours('-01:00') == 22 && time.getHours() == 23",
		"timestamp(data.at) - time > duration('24h')",
		"data.total * 2.0 == 19 && data.items[1].qty in [10] && double(priority) in [3] && 1 == 1.0 && priority + 1 == 4",
		"data.big == 9007199254740993 && data.big != 9007199254740992 && data.big > 9007199254740992 && data.big % 10 == 3",
		"data.huge == 18446744073709551615u && data.huge > 18446744073709551614u && type(data.total) == double",
		"data.twice == 1 && data.twice + data.total == 10.5 && data.filter(k, k == 'twice').map(k, data[k]) == [1]",
		"data[''] == 0 && data[''] < data.total && data['a*'].b + type == 'é\\norder.paid'",
		"data.note == null && has(data.note) && !has(data.total.x) && data.?nothing.orValue(1) == 1",
		"data.?nothing.or(data.?total).optMap(x, x * 2.0).value() == 19.0",
		"data.items.exists(type, type.sku == 'B2') && [1].all(data, data == 1) && [{'a': 1}].all(ce, ce.a == 1)",
		"{'c': 1, 'a': 2, 'd': 3, 'b': priority}.map(k, k) == ['a', 'b', 'c', 'd'] && data.items[0].map(k, k) == ['sku', 'qty']",
		"data.items[0] == {'qty': 2, 'sku': 'A1'} && {'qty': 2, 'sku': 'A1'} in data.items && data.items[0] != data.items[1]",
		"cidr('10.0.0.0/8').containsIP(data.ip) && ip(data.ip).family() == 4 && ip.isCanonical(data.ip)",
		"subject.matches('^eu-[0-9]$') && matches(subject, subject) && string(base64.decode('YQ==')) == 'a'",
		"time.getHours() == 23.0 && type.indexOf('r') == 1.0 && [1, 2].exists(x, x == 1.0)",
		"nothing == 1 || true", "!(data.price > 1 && false)",
	} {
		if got := evaluate(compiled(t, source), e); !got.holds {
			t.Errorf("%s is not true; the last fault is of kind %d", source, got.fault.Kind)
		}
	}
}

func TestFaults(t *testing.T) {
	e := eventWith(t, orderData)
	for _, c := range []struct {
		source  string
		kind    expr.FaultKind
		message string
	}{
		{"region == 'eu'", expr.MissingValue, "region is missing"},
		{"size(region) > 1", expr.MissingValue, "region is missing"},
		{"data.a.b + data.total > 1.0", expr.MissingValue, "data.a.b is missing"},
		{"has(data.a.b)", expr.MissingValue, "data.a is missing"},
		{"data.items.exists(i, i.size > 1)", expr.MissingValue, `the key "size" is missing`},
		{"data.items[priority] == 1", expr.MissingValue, "element 3 is missing"},
		{"data.?a.value() == 1", expr.MissingValue, "value() is applied to an optional value that is missing"},
		{"size(data.note) > 1", expr.MissingValue, "size() cannot be applied to null"},
		{"data.note.all(x, x)", expr.MissingValue, "exists, all, map and filter need a list or a map, and the value is null"},
		{"data.total.all(x, x)", expr.BadCast, "exists, all, map and filter need a list or a map, and the value is neither"},
		{"has(data.items.sku)", expr.BadCast, "data.items is an array, which has no keys"},
		{"data.items[type] == 1", expr.BadCast, "a list has no keys, and takes only a whole number as an index"},
		{"data.items.all(i, i.sku)", expr.BadCast, "a condition within the term is not a Boolean"},
		{"dyn(data.total)", expr.BadCast, "the result is the double 9.5, not a Boolean"},
		{"data.total + 1 > 2", expr.BadCast, "+ cannot be applied to the double 9.5 and the int 1; numbers in JSON are doubles, and arithmetic does not mix types, so write 1.0 for 1, or convert with int() or double()"},
		{"data.total % 2 == 0", expr.BadCast, "% cannot be applied to the double 9.5 and the int 2; numbers in JSON are doubles, and % takes ints, so convert with int()"},
		{"data.price > data.total", expr.BadCast, `> cannot be applied to the string "1,250.00" and the double 9.5; to read a string as a number, convert it with double()`},
		{"data.at > time", expr.BadCast, `> cannot be applied to the string "2026-03-01T09:30:00Z" and a timestamp; to read a string as a time, convert it with timestamp()`},
		{"data.items.lowerAscii() == 'a'", expr.BadCast, "lowerAscii() cannot be applied to a list"},
		{"['a', data].join() == 'x'", expr.BadCast, "join() cannot be applied to a map"},
		{"double(data.price) > 1", expr.BadCall, `double() cannot convert the string "1,250.00"`},
		{"priority / 0 > 1", expr.BadCall, "/ fails on the int 3 and the int 0: division by zero"},
		{"type.matches(data.re)", expr.BadCall, "the regular expression \"(\" is not RE2, which has no look-around and no backreferences: error parsing regexp: missing closing ): `(`"},
		{"time.getHours(type) > 1", expr.BadCall, `"order.paid" is no time zone; give one such as "Europe/Berlin" or "+01:00"`},
	} {
		got := evaluate(compiled(t, c.source), e)
		if got.holds || got.fault.Kind != c.kind {
			t.Errorf("%s gives %v and a fault of kind %d", c.source, got.holds, got.fault.Kind)
		} else if got.fault.Message() != c.message {
			t.Errorf("%s: %s", c.source, got.fault.Message())
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		source string
		column int
		detail string
	}{
		{" // nothing", 1, "the expression is empty"},
		{"type = 'a'", 6, `but found "="; write ==`},
		{"'é' == 'é'\n AND vip", 13, `but found "AND"; write &&`},
		{"type == ", 9, "expected a value, but the expression ends"},
		{"(vip", 5, "expected ')', but the expression ends"},
		{"type == 'a", 9, "unterminated string"},
		{"type == “a”", 9, "write a plain quote"},
		{`type.matches('\d')`, 14, "write a raw string"},
		{"namespace == 'a'", 1, "write ce['namespace']"},
		{"has(region)", 5, "write has(ce.region)"},
		{"vip && $order.id.(string) == 'v'", 8, "write it as vip && data.order.id == 'v'"},
		{"vip && order_id == 1", 8, "write data.order_id"},
		{"orderId == 1", 1, "write orderid, or data.orderId"},
		{"vip == True", 8, "write true"},
		{"has(ce.order_id)", 5, "write data.order_id"},
		{"message.data.a == 1", 1, "write data alone"},
		{"order.total > 1", 1, "write data.order.total"},
		{"items.exists(i, i > 1)", 1, "write data.items"},
		{"type.startswith('a')", 16, `did you mean "startsWith"?`},
		{"sets.contain([1], [1])", 13, `did you mean "sets.contains"?`},
		{"'%s'.format([1]) == ''", 12, `there is no function "format"`},
		{"data.exists(1)", 12, "exists() does not take these arguments"},
		{"google.protobuf.BoolValue{value: true}", 26, "no message types"},
		{"size([?data.?a]) > 0", 6, "an item that starts with ?"},
		{"size({?'a': data.?a}) > 0", 6, "an item that starts with ?"},
		{"--(vip && vip)", 11, "a minus cannot stand before a condition"},
		{"vip && --(vip || vip) && vip", 18, "a minus cannot stand before a condition"},
		{"type", 1, "this gives a string"},
		{"vip || size(data)", 12, "this gives an int"},
		{"type == 1", 6, "== cannot be applied to (string, int)"},
		{"!type == 'a'", 1, "put what it negates in parentheses"},
		{"time > '2026-03-01'", 6, "write a time as timestamp("},
		{"time > timestamp('2026-03-01')", 17, "invalid RFC 3339 timestamp"},
		{"time.getHours('Local') > 1", 15, "is no time zone"},
		{"cidr('10.0.0.0').containsIP(data.ip)", 5, "cidr() fails on"},
		{"type.matches('(?=a)')", 14, "is not RE2"},
		{"type.matches('(a{1,100}b){1,9}c{999}d{999}')", 14, "more than 2000 parts"},
		{"type.matches('" + strings.Repeat("a", regex.MaxLength+1) + "')", 14, "the limit is 4096"},
		{"type.matches(r'(?i)" + strings.Repeat(`[B-\x{1e942}]`, 200) + "')", 14, "to compile"},
		{strings.Repeat("type.matches('a{999}') || ", 100) + "vip", 26*33 + 14, "to compile"},
		{strings.Repeat("(", 65) + "vip" + strings.Repeat(")", 65), 65, "nested more than 64 deep"},
		{"priority" + strings.Repeat(" + 1", 100) + " > 1", 1, "nested more than 64 deep"},
		{strings.Repeat(" ", expr.MaxExpressionSize) + "vip", 0, "the limit is 65536"},
	} {
		if _, err := Parse(c.source); err == nil || err.Column != c.column || !strings.Contains(err.Detail, c.detail) {
			t.Errorf("%.80s: %#v", c.source, err)
		}
	}
}

// outline shows the source of each condition, with a star on those that cel-go runs.
func outline(source string, n *expr.Node) string {
	text := source[n.Start:n.End]
	switch n.Op {
	case expr.Foreign:
		return "*<" + text + ">"
	case expr.And, expr.Or, expr.Not:
		parts := make([]string, len(n.Args))
		for i := range n.Args {
			parts[i] = outline(source, &n.Args[i])
		}
		return fmt.Sprintf("<%s: %s>", text, strings.Join(parts, " "))
	}
	return "<" + text + ">"
}

func TestNodesKnowTheirSource(t *testing.T) {
	for source, want := range map[string]string{
		" ((a)) ":                          "<a>",
		"(a) == (1)":                       "<(a) == (1)>",
		"a && (b && c) || !(d)":            "<a && (b && c) || !(d): <a && (b && c): <a> <b> <c>> <!(d): <d>>>",
		"!!(!!!a) && !b != c":              "<!!(!!!a) && !b != c: <!!!a: <a>> *<!b != c>>",
		"a == 'é&&' // || (\n&& size(b)>1": "<a == 'é&&' // || (\n&& size(b)>1: <a == 'é&&'> *<size(b)>1>>",
		`a == r'\' || b == """"||\""""`:    `<a == r'\' || b == """"||\"""": <a == r'\'> <b == """"||\"""">>`,
		"a || b ? c : d && e":              "*<a || b ? c : d && e>",
		"data.all(x, a || b) || c":         "<data.all(x, a || b) || c: *<data.all(x, a || b)> <c>>",
	} {
		if got := outline(source, &compiled(t, source)[0].Args[0]); got != want {
			t.Errorf("%s gives %s", source, got)
		}
	}
}

// FuzzParse holds our tokens against cel-go's: the source of each condition must compile to that condition again.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		`a && !(b || !!(c != 'x&&\''))`, "a // (\r || b\n|| c", "data.`a-b` == r'\\' || b == '''||'''", `br'\' == a || bR"\" == b && [c][0]`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		selector, err := Parse(source)
		if err != nil {
			return
		}
		for pending := selector.Args; len(pending) > 0; pending = pending[1:] {
			n := pending[0]
			if again := compiled(t, source[n.Start:n.End])[0].Args[0]; again.Op != n.Op || len(again.Args) != len(n.Args) {
				t.Fatalf("%q within %q compiles to something else", source[n.Start:n.End], source)
			}
			if n.Op == expr.And || n.Op == expr.Or || n.Op == expr.Not {
				pending = append(pending, n.Args...)
			}
		}
	})
}

func TestProgramsRunConcurrently(t *testing.T) {
	e := eventWith(t, orderData)
	nodes := compiled(t, `data.items.exists(i, i.qty + 1 > 2 || timestamp(i.sku) > time || i in [{'sku': 'B2', 'qty': 10}]) && time.getHours('Asia/Tokyo') == 8`)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range 200 {
				if !evaluate(nodes, e).holds {
					t.Error("the expression is not true")
					return
				}
			}
		})
	}
	group.Wait()
}

func TestWarnings(t *testing.T) {
	for source, want := range map[string]string{
		"data.qty + 1 > 2":                          "a number at data.qty is a double, and + does not mix a double with an int, so this is an error; write 1.0, or convert the number with int()",
		"data.items.exists(i, size(i) * i.qty > 2)": "a number at data.items[*].qty is a double, and * does not mix a double with an int, so this is an error; convert one side with int() or double()",
		"data.qty % 2 == 0":                         "a number at data.qty is a double, and % takes ints, so this is an error; convert it with int()",
		"data.qty + 1.0 > 2":                        "",
		"int(data.qty) % 2 == priority + 1":         "",
	} {
		if got := compiled(t, source)[0].Args[0].Program.Warning; got != want {
			t.Errorf("%s: %s", source, got)
		}
	}
}

func TestAProgramCountsAsItsOperandsAndPatterns(t *testing.T) {
	for source, least := range map[string]int{"size(a) > 1": 4, "size([" + sequence(500, "%d") + "]) > a": 500, `a.matches(r'^\pL{400}$')`: 5000} {
		if got := compiled(t, source)[0].Args[0].Program.Terms; got < least || got > 2*least {
			t.Errorf("%.80s counts as %d terms", source, got)
		}
	}
}

func sequence(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func TestLimitsOnOneEvent(t *testing.T) {
	e := eventWith(t, `{"s":"`+strings.Repeat("a", 500_000)+`","list":[`+sequence(20_000, "%d")+`]}`)
	// This counts nearly all the work that is allowed, and takes no time, since the text is found at once.
	nearTheLimit := func(rest string) string {
		return "data.s.indexOf('" + strings.Repeat("a", 2100) + "') == 0 ? " + rest + " : false"
	}
	for source, want := range map[string]halt{
		nearTheLimit("data.list.all(a, data.list.all(b, true))"):                        tooMuchWork,
		nearTheLimit("data.list.all(a, {data.s: 1}.size() == 1)"):                       tooMuchWork,
		"sets.contains(data.list, data.list)":                                           tooMuchWork,
		"data.s.indexOf(data.s + 'b') > 0":                                              tooMuchWork,
		"data.s.matches('(b{1,30}){1,30}b')":                                            tooMuchWork,
		"data.s.replace('a', data.s) == ''":                                             tooMuchMemory,
		"data.list.map(i, data.s).join() == ''":                                         tooMuchMemory,
		"size(data.list.map(i, data.s + 'b')) > 0 || true ? true : false":               tooMuchMemory,
		"['a']" + strings.Repeat(".map(x, x + x)", 40) + "[0] == ''":                    tooMuchMemory,
		"[[1]]" + strings.Repeat(".map(x, x + x)", 40) + "[0] == []":                    tooMuchMemory,
		nearTheLimit("[1]" + strings.Repeat(".map(x, [x, x])", 40) + ".all(x, x == x)"): tooMuchWork,
		"data.list.all(i, cel.bind(v, data.s + 'b', v.startsWith('a')))":                tooMuchMemory,
	} {
		got := evaluate(compiled(t, source), e)
		if got.holds || got.fault.Kind != expr.TooCostly || got.fault.Message() != string(want) || got.work > maxWork+1<<22 {
			t.Errorf("%.80s gives %v and a fault of kind %d, after %d", source, got.holds, got.fault.Kind, got.work)
		}
	}
}

// cel-go prints a value in some of its errors. This one has 100,000 leaves, in a few hundred bytes of memory.
func TestNoErrorPrintsAList(t *testing.T) {
	large := "dyn([1]" + strings.Repeat(".map(a, [a, a, a, a, a, a, a, a, a, a])", 5) + ")"
	forms := []string{"#[#]", "data[#]", "data[?#]", "{'a': 1}[#]", "{1: 1}[#]", "{#: 1, #: 2}", "#.a", "#.?a", "# ? 1 : 2", "# && #", "!#", "-#", "# < #", "# * #", "# in data", "# in {'a': 1}"}
	for name := range costs() {
		if !isOperator(name) {
			forms = append(forms, name+"(#)", name+"(#, #)", "#."+name+"()", "#."+name+"(#)", "['a', #]."+name+"()", "dyn('a')."+name+"(#)", "dyn('a')."+name+"(#, #)")
		}
	}
	e, tried := eventWith(t, orderData), 0
	for _, form := range forms {
		n, err := Parse("dyn(" + strings.ReplaceAll(form, "#", large) + ") == 1")
		if err != nil {
			continue
		}
		tried++
		nodes := []expr.Node{n}
		expr.Link(nodes, 0)
		var got evaluation
		if allocations := testing.AllocsPerRun(1, func() { got = evaluate(nodes, e) }); allocations > float64(1000+got.work) {
			t.Errorf("%s makes %v allocations, and counts %d", form, allocations, got.work)
		}
	}
	if tried < 80 {
		t.Errorf("only %d forms compile", tried)
	}
}

func TestHintsDoNotRepeatALongPath(t *testing.T) {
	n, err := Parse("data." + strings.Repeat("k", 30_000) + ".exists(x, x in [" + sequence(3000, "'%d'") + "] || x.a)")
	if err != nil || len(n.Args[0].Args) > 0 {
		t.Errorf("got %v, and %d hints", err, n.Terms())
	}
}

// heldSupply notes the most memory that a run says it holds.
type heldSupply struct{ most int }

func (s *heldSupply) More(owed int64, held int) int64 {
	s.most = max(s.most, held)
	return owed
}

func TestMemoryIsHeldOnlyWhileItIsNeeded(t *testing.T) {
	const size = 100_000
	e := eventWith(t, `{"s":"`+strings.Repeat("a", size)+`","list":[`+sequence(1000, "%d")+`]}`)
	var supply heldSupply
	c := expr.Context{Event: e, Meter: cpu.NewMeter(0, &supply)}
	if !c.Holds(compiled(t, "data.list.all(i, data.s + 'b' != '')")) || supply.most < size || supply.most > 2*size || c.Meter.Held != 0 {
		t.Errorf("it held %d bytes at most, and %d at its end", supply.most, c.Meter.Held)
	}
}

func TestIterationIsLinear(t *testing.T) {
	work := func(source string, n int) int64 {
		got := evaluate(compiled(t, source), eventWith(t, `{"map":{`+sequence(n, `"k%d":[1]`)+`},"list":[`+sequence(n, "%d")+`]}`))
		if !got.holds {
			t.Errorf("%s is not true", source)
		}
		return got.work
	}
	for _, source := range []string{
		"data.map.all(k, data.map[k][0] == 1)", "data.list.all(i, data.list[int(i)] == i && size(data.map) > 0)",
		"size(data.list.map(i, i).filter(i, i >= 0)) > 0", "data.map == data.map",
	} {
		if small, large := work(source, 1000), work(source, 10_000); large > 11*small {
			t.Errorf("%s counts %d, and %d on ten times the data", source, small, large)
		}
	}
}

func TestTheLargestArrayFitsInMemory(t *testing.T) {
	e := eventWith(t, "["+strings.Repeat("0,", event.MaxSize/2-200)+"0]")
	if got := evaluate(compiled(t, "data.all(x, x == 0)"), e); !got.holds {
		t.Error(got.fault.Message())
	}
}

// largeExpressions are of the shapes on which cel-go's parser or checker would take more than linear time.
func largeExpressions() map[string]string {
	fill := func(piece, last string) string {
		return strings.Repeat(piece, (expr.MaxExpressionSize-100)/len(piece)) + last
	}
	tree := "1"
	for range 12 {
		tree = "{" + tree + ":" + tree + "}"
	}
	return map[string]string{
		"doubling type": "[1]" + strings.Repeat(".map(x, {x: x})", 50) + ".size() > 0",
		"large type":    "[" + tree + strings.Repeat(",{}", 10_000) + "].size() > 0",
		"inferred type": strings.Repeat("[].all(a, [].all(b, a == {b: b} && ", 9) + "true" + strings.Repeat("))", 9),
		"many terms":    fill("a+b>c||", "a"),
		"one term":      "data.all(x," + fill("x+x>x||", "x)"),
		"many lines":    fill("a\n||\n", "a"),
		"many loops":    fill("data.map(x,[]).all(y,y)||", "a"),
		"deep":          fill("data"+strings.Repeat(".a", 60)+".all(x,x)||", "a"),
	}
}

func TestLargeExpressionsCompile(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector, and runs on one goroutine")
	}
	for name, source := range largeExpressions() {
		if _, err := Parse(source); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

var usualExpressions = map[string]string{
	"native":  "type == 'order.paid' && data.total > 9",
	"loop":    "data.items.exists(i, i.sku == 'B2' && i.qty > 2)",
	"matches": "subject.matches('^eu-[0-9]+$')",
	"lower":   "data.items[0].sku.lowerAscii() == 'a1'",
	"sum":     "data.total * data.items[0].qty > 10",
	"block":   "cidr('10.0.0.0/8').containsIP(data.ip)",
	"zone":    "time.getHours('Europe/Berlin') < 9",
	"missing": "size(region) > 1",
}

// keptBytes returns the memory that a compiled expression stays in.
func keptBytes(b *testing.B, source string) float64 {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // The second empties the pools.
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	kept := make([][]expr.Node, 1+expr.MaxExpressionSize/len(source))
	before := heap()
	for i := range kept {
		kept[i] = compiled(b, source)
	}
	defer runtime.KeepAlive(kept)
	return (heap() - before) / float64(len(kept))
}

func BenchmarkParse(b *testing.B) {
	for _, sources := range []map[string]string{usualExpressions, largeExpressions()} {
		for name, source := range sources {
			b.Run(name, func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					compiled(b, source)
				}
				b.ReportMetric(keptBytes(b, source), "kept-B")
			})
		}
	}
}

// BenchmarkWork shows how near the work that is counted is to the time that it takes.
func BenchmarkWork(b *testing.B) {
	run := func(name, source string, e event.Event) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			nodes := compiled(b, source)
			var work int64
			for b.Loop() {
				work = evaluate(nodes, e).work
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/float64(work), "ns/unit")
		})
	}
	for name, source := range usualExpressions {
		run(name, source, eventWith(b, orderData))
	}
	large := eventWith(b, `{"s":"`+strings.Repeat("a", 50_000)+`","list":[`+sequence(300, "%d")+`],"map":{`+sequence(300, `"k%d":{"a":1}`)+`}}`)
	for name, source := range map[string]string{
		"loops":    "data.list.all(a, data.list.all(b, a + b >= 0.0))",
		"errors":   "data.list.exists(a, data.list.exists(b, a + 1 > 0 || b.c))",
		"maps":     "data.list.all(a, data.list.map(b, {a: b, 'c': [b]}).size() > 0)",
		"members":  "data.list.all(a, data.map == data.map && data.map.all(k, data.map[k].a == 1))",
		"sets":     "sets.equivalent(data.list, data.list)",
		"texts":    "data.s.upperAscii().replace('A', 'bc').split('b').join('-').size() > 0",
		"pattern":  "data.s.matches('(a|aa){1,40}b')",
		"patterns": "data.list.exists(i, type.matches('[a-z]{20}' + string(i)))",
	} {
		run(name, source, large)
	}
}
