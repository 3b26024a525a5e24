package dialects_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

func onData(pattern string) string { return `{"pattern":{"data":` + pattern + `}}` }

func eventOf(t fataler, data string) event.Event {
	return parseEvent(t, `{"id":"1","source":"/s","type":"order.paid","n":7,"on":true,"data":`+data+`}`)
}

func TestPatternsThatWereValidatedAgainstAWS(t *testing.T) {
	folder := os.Getenv("EVENTBUS_TEST_DATA")
	if folder == "" {
		t.Skip("EVENTBUS_TEST_DATA does not name a folder with eventbridge-patterns.json")
	}
	content, err := os.ReadFile(filepath.Join(folder, "eventbridge-patterns.json"))
	if err != nil {
		t.Fatal(err)
	}
	var cases []struct {
		Name                   string
		Event, Pattern, Result json.RawMessage
	}
	if err := json.Unmarshal(content, &cases); err != nil || len(cases) == 0 {
		t.Fatal(len(cases), err)
	}
	for _, c := range cases {
		got := `"invalid"`
		f, err := dialects.Compile([]byte(onData(string(c.Pattern))))
		if err == nil {
			got = fmt.Sprint(verdict(t, f, eventOf(t, string(c.Event))))
		}
		if c.Name == "content_wildcard_complex_EXC" {
			c.Result = []byte("true") // AWS finds it too complex.
		}
		if got != string(c.Result) {
			t.Errorf("%s gives %s (%v), want %s", c.Name, got, err, c.Result)
		}
	}
}

func TestPatternVerdicts(t *testing.T) {
	const items = `{"items":[{"sku":"A1","qty":1,"note":"x"},[{"sku":"B2","qty":5}]]}`
	for _, c := range []struct {
		pattern string
		yes, no []string
	}{
		{`{"a":[300]}`, []string{`{"a":3e2}`, `{"a":[1,[[300.0]]]}`}, []string{`{"a":"300"}`, `{"a":{"b":300}}`}},
		{`{"a":[9007199254740993]}`, []string{`{"a":9007199254740993}`}, []string{`{"a":9007199254740992}`}},
		{`{"a":["300","true"]}`, []string{`{"a":"\u003300"}`}, []string{`{"a":300}`, `{"a":true}`}},
		{`{"a":[null]}`, []string{`{"a":null}`, `{"a":[null]}`}, []string{`{}`, `{"a":"null"}`, `{"a":[]}`}},
		{`{"a":[{"exists":true}]}`, []string{`{"a":null}`, `{"a":[{},0]}`}, []string{`{"a":{"b":1}}`, `{"a":[[]]}`, `{"a":[{"b":1}]}`, `"a"`}},
		{`{"a":[{"exists":false}]}`, []string{`{}`, `{"a":{}}`, `{"a":[]}`, `7`}, []string{`{"a":null}`}},
		{`{"a":[{"anything-but":["x","y"]}]}`, []string{`{"a":null}`, `{"a":1}`, `{"a":["x","z"]}`}, []string{`{}`, `{"a":[]}`, `{"a":{"b":1}}`, `{"a":["x","y"]}`}},
		{`{"a":[{"anything-but":5}]}`, []string{`{"a":"5"}`}, []string{`{"a":5.0}`}},
		{`{"a":[{"numeric":[">",0,"<=",5]}]}`, []string{`{"a":5}`, `{"a":1e-400}`}, []string{`{"a":0}`, `{"a":[-1,6]}`, `{"a":"3"}`, `{"a":true}`, `{"a":5.00000000000000000001}`}},
		{`{"a":[{"wildcard":"a\\**\\\\*ba"}]}`, []string{`{"a":"a*\\ba"}`, `{"a":"a*x\\%_ba"}`}, []string{`{"a":"ax\\ba"}`, `{"a":"a*ba"}`}},
		{`{"a":[{"wildcard":"ab*ba"}]}`, []string{`{"a":"abba"}`}, []string{`{"a":"aba"}`}},
		{`{"a":[{"wildcard":"*"}]}`, []string{`{"a":""}`}, []string{`{"a":1}`}},
		{`{"a":[{"prefix":{"equals-ignore-case":"kö"}}]}`, []string{`{"a":"\u212aÖln"}`}, []string{`{"a":"koln"}`, `{"a":"k"}`}},
		{`{"a":[{"cidr":"10.1.2.3/23"}]}`, []string{`{"a":"10.1.3.255"}`}, []string{`{"a":"10.1.4.0"}`, `{"a":"::ffff:10.1.2.3"}`, `{"a":"10.1.2"}`}},
		{`{"a":[{"cidr":"fe80::/10"}]}`, []string{`{"a":"FEBF::1"}`}, []string{`{"a":"fec0::1"}`, `{"a":"fe80::1%eth0"}`}},
		{`{"a":["2001:db8::1"]}`, []string{`{"a":"2001:0DB8:0:0:0:0:0:1"}`}, []string{`{"a":"2001:db8::2"}`}},
		{`{"a":[{"anything-but":"2001:db8::1"}]}`, []string{`{"a":"2001:db8::2"}`, `{"a":"x"}`}, []string{`{"a":"2001:DB8::1"}`}},
		{`{"a":[{"exactly":"2001:db8::1"}]}`, []string{`{"a":"2001:db8::1"}`}, []string{`{"a":"2001:DB8::1"}`}},
		{`{"a.b":{"c":[1]}}`, []string{`{"a":{"b.c":1}}`, `{"a.b.c":1}`, `{"a":{},"a.b":[{"c":1}]}`}, []string{`{"a.bc":1}`, `{"a.b.c.d":1}`}},
		{`{"0":["x"]}`, []string{`{"0":"x"}`}, []string{`["x"]`}},
		{`[{"exactly":"x"}]`, []string{`"x"`, `["y","x"]`}, []string{`{"x":"x"}`}},
		{`{"a":[1],"b":[2]}`, []string{`[{"a":1,"b":2}]`}, []string{`[{"a":1},{"b":2}]`}},
		{`{"items":{"sku":["B2"],"qty":[5]}}`, []string{items}, nil},
		{`{"items":{"sku":["A1"]},"items.qty":[5]}`, []string{`{"items":{"sku":"A1"},"items.qty":5}`}, []string{items}},
		{`{"items":{"sku":["A1"],"$or":[{"qty":[5]},{"note":["y"]}]}}`, nil, []string{items}},
		{`{"items.sku":["A1"],"$or":[{"items.qty":[5]},{"rush":[true]}]}`, []string{`{"rush":true,` + items[1:]}, []string{items}},
		{`{"items":{"sku":["B2"],"note":[{"exists":false}]}}`, []string{items}, nil},
		{`{"items":{"sku":["A1"],"note":[{"exists":false}]}}`, nil, []string{items}},
		{`{"items":{"note":[{"exists":false}]}}`, nil, []string{items}},
		{`{"items":{"note":[{"exists":false}],"x":[{"exists":false}]}}`, []string{`{"items":[{},{}]}`, `{"items":[]}`}, []string{items}},
	} {
		f := compile(t, onData(c.pattern))
		for i, data := range slices.Concat(c.yes, c.no) {
			if got := verdict(t, f, eventOf(t, data)); got != (i < len(c.yes)) {
				t.Errorf("%s on %s gives %v", c.pattern, data, got)
			}
		}
	}
}

func TestPatternReadsTheEnvelope(t *testing.T) {
	e := eventOf(t, `{"detail":{"a":1}}`)
	for pattern, want := range map[string]bool{
		`{"detail-type":["order.paid"],"detail":{"detail":{"a":[1]}}}`:     true,
		`{"$or":[{"detail.detail.a":[2]},{"detail-type":["order.paid"]}]}`: true,
		`{"n":[7],"on":[true],"subject":[{"exists":false}]}`:               true,
		`{"n":["7"]}`:                        false,
		`{"Type":["order.paid"]}`:            false,
		`{"type":{"a":["order.paid"]}}`:      false,
		`{"replay-name":[{"exists":false}]}`: true,
	} {
		if got := verdict(t, compile(t, `{"pattern":`+pattern+`}`), e); got != want {
			t.Errorf("%s gives %v", pattern, got)
		}
	}
}

func TestPatternRefusals(t *testing.T) {
	// Each $or shares the array a with the others, so their alternatives multiply.
	var entangled []string
	for i := range 20 {
		entangled = append(entangled, fmt.Sprintf(`{"a.x%d":[1]},{"b.y%d":[1]}`, i, i))
	}
	multiplied := `{"$or":[` + entangled[0] + `]}`
	for _, alternatives := range entangled[1:] {
		multiplied = `{"a.k":[` + strings.Repeat("1,", 600) + `1],"$or":[` + multiplied + `,` + alternatives + `]}`
	}
	for pattern, want := range map[string]string{
		`{}`:                                            `: expected fields and their values`,
		`["a"]`:                                         `/0: the data takes an object of fields`,
		`{"a":"x"}`:                                     `/a: expected a list of values, but found a string; write ["x"]`,
		`{"a":[]}`:                                      `/a: the list is empty`,
		`{"a":[[1]]}`:                                   `/a/0: a list of values cannot hold a list`,
		`{"a":[1],"a":[2]}`:                             `/a: the key is given twice`,
		`{"a/b":[{}]}`:                                  `/a~1b/0: the object is empty`,
		`{"a":[1,{"PREFIX":"x"}]}`:                      `/a/1/PREFIX: there is no operator "PREFIX" here; did you mean "prefix"?`,
		`{"a":[{"prefix":"x","suffix":"y"}]}`:           `/a/0: an object has one operator`,
		`{"a":[{"wildcard":"é**"}]}`:                    `/a/0/wildcard, column 2: a wildcard cannot have two stars`,
		`{"a":[{"wildcard":"a\\b"}]}`:                   `/a/0/wildcard, column 2: in a wildcard, a backslash`,
		`{"a":[{"numeric":["<",5,">",1]}]}`:             `/a/0/numeric: a range gives its lower bound first`,
		`{"a":[{"numeric":["=",1,"<",5]}]}`:             `/a/0/numeric: a range gives its lower bound first`,
		`{"a":[{"numeric":[">=",5,"<=",5.0]}]}`:         `/a/0/numeric: the lower bound, 5, must be below`,
		`{"a":[{"numeric":[">","5"]}]}`:                 `/a/0/numeric/1: expected a number`,
		`{"a":[{"numeric":["!=",5]}]}`:                  `/a/0/numeric/0: expected "="`,
		`{"a":[1e1000000000000000000000]}`:              `/a/0: the exponent`,
		`{"a":[{"cidr":"10.0.0.1"}]}`:                   `/a/0/cidr: "10.0.0.1" is no block`,
		`{"a":[{"exists":"true"}]}`:                     `/a/0/exists: expected true or false`,
		`{"a":[{"anything-but":["x",1]}]}`:              `/a/0/anything-but/1: anything-but takes a list of strings or a list of numbers`,
		`{"a":[{"anything-but":true}]}`:                 `/a/0/anything-but: anything-but takes strings or numbers`,
		`{"a":[{"anything-but":{"suffix":[""]}}]}`:      `/a/0/anything-but/suffix/0: every string has the empty suffix`,
		`{"$or":[{"a":[1]}]}`:                           `/$or: $or takes a list of two objects or more`,
		`{"$or":[{"a":[1]},2]}`:                         `/$or/1: expected fields`,
		`{"` + strings.Repeat(".", 64) + `":[1]}`:       `nested more than 64 deep`,
		`{"a":[` + strings.Repeat("1,", 10_000) + `1]}`: `more than 10000 terms`,
		`{"` + strings.Repeat("k", 100_000) + `":{"a":[1],"b":[1],"c":[1]}}`: `names of the pattern's fields take more than`,
		multiplied: `more than 10000 terms`,
	} {
		_, err := dialects.Compile([]byte(onData(pattern)))
		input, ok := errors.AsType[*event.InputError](err)
		if !ok || !strings.Contains(input.Error(), want) || want[0] == '/' && !strings.HasPrefix(input.Error(), "/pattern/data"+want) {
			t.Errorf("%.80s: %.200v, want %s", pattern, err, want)
		}
	}
}

// A world is an event in which every array has been replaced by one of its elements: the values by their dotted names.
type world map[string]string

// A shape is JSON to generate: a scalar, or the members of an object, or the elements of an array.
type shape struct {
	scalar   string
	members  map[string]shape
	elements []shape
}

func (g generator) shape(depth int) shape {
	switch {
	case g.intN(3) == 0:
		return shape{elements: []shape{g.object(depth), g.object(depth)}}
	case g.intN(9) == 0:
		return shape{elements: []shape{{elements: []shape{g.object(depth), g.object(depth)}}}}
	}
	return g.object(depth)
}

func (g generator) object(depth int) shape {
	s := shape{members: map[string]shape{"x": {scalar: g.pick("1", "2")}, "y": {scalar: g.pick("1", "2")}}}
	for _, key := range []string{"a", "b"}[:min(depth, 2)] {
		s.members[key] = g.shape(depth - 1)
	}
	return s
}

func (s shape) MarshalJSON() ([]byte, error) {
	switch {
	case s.members != nil:
		return json.Marshal(s.members)
	case s.elements != nil:
		return json.Marshal(s.elements)
	}
	return []byte(s.scalar), nil
}

func (s shape) worlds(name string) (worlds []world) {
	for _, element := range s.elements {
		worlds = append(worlds, element.worlds(name)...)
	}
	if s.elements != nil {
		return worlds
	}
	worlds = []world{{name: s.scalar}}
	for key, member := range s.members {
		var joined []world
		for _, inner := range member.worlds(name + "." + key) {
			for _, outer := range worlds {
				both := maps.Clone(outer)
				maps.Copy(both, inner)
				joined = append(joined, both)
			}
		}
		worlds = joined
	}
	return worlds
}

// formula returns a pattern for the object at name, and what it means in a world.
func (g generator) formula(name string, depth int) (string, func(world) bool) {
	keys := strings.Fields(g.some(4, " ", func() string { return g.pick("x", "y", "a.x", "a.y", "b.x", "a.a.y", "a", "b", "$or", "$or") }))
	slices.Sort(keys)
	var members []string
	var tests []func(world) bool
	for _, key := range slices.Compact(keys) {
		switch nested := key == "a" || key == "b"; {
		case depth == 0 && (nested || key == "$or"):
		case nested:
			text, holds := g.formula(name+"."+key, depth-1)
			members, tests = append(members, quote(key)+":"+text), append(tests, holds)
		case key == "$or":
			left, holdsLeft := g.formula(name, depth-1)
			right, holdsRight := g.formula(name, depth-1)
			members = append(members, `"$or":[`+left+","+right+"]")
			tests = append(tests, func(w world) bool { return holdsLeft(w) || holdsRight(w) })
		default:
			value := g.pick("1", "2")
			members, tests = append(members, quote(key)+":["+value+"]"), append(tests, func(w world) bool { return w[name+"."+key] == value })
		}
	}
	if members == nil {
		return `{"x":[1]}`, func(w world) bool { return w[name+".x"] == "1" }
	}
	return "{" + strings.Join(members, ",") + "}", func(w world) bool {
		return !slices.ContainsFunc(tests, func(holds func(world) bool) bool { return !holds(w) })
	}
}

func TestAPatternHoldsInOneChoiceOfElements(t *testing.T) {
	matches, others := 0, 0
	rapid.Check(t, func(t *rapid.T) {
		g := generator{t}
		data := g.shape(2)
		text, _ := json.Marshal(data)
		e, worlds := eventOf(t, string(text)), data.worlds("")
		for range 30 {
			pattern, holds := g.formula("", 2)
			want := slices.ContainsFunc(worlds, holds)
			if got := verdict(t, compile(t, onData(pattern)), e); got != want {
				t.Fatalf("%s on %s gives %v", pattern, text, got)
			}
			if want {
				matches++
			} else {
				others++
			}
		}
	})
	if min(matches, others) < (matches+others)/10 {
		t.Errorf("%d matches and %d others: the generator is too lopsided to show much", matches, others)
	}
}
