package filters

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/eventbus/eventbus/pkg/event"
)

// A clause tests one path: its kind is exact, prefix, suffix or substring.
type clause struct{ kind, path, text string }

// A rule is a subscription that no language has been chosen for yet.
type rule []clause

// A shape names a workload.
type shape struct {
	events string // small or github
	kind   string // of the clauses
	paths  int
	rules  int
	// shared makes all clauses but the last exact, on values that many rules have.
	// Without it each clause alone tells the rules apart, which suits Quamina best.
	shared bool
}

func (s shape) String() string {
	kind := s.kind
	if s.shared {
		kind += "-shared"
	}
	return fmt.Sprintf("%s/%s/paths=%d/n=%d", s.events, kind, s.paths, s.rules)
}

// A workload has each event in the stored form of both sides.
type workload struct {
	rules   []rule
	records []string
	json    [][]byte
}

func (s shape) workload(tb testing.TB) workload {
	if s.events == "github" {
		return s.github(tb)
	}
	return s.small(tb)
}

// name returns a word of 10 to 16 letters that is the same for the same i.
func name(i int) string {
	random := rand.New(rand.NewPCG(uint64(i), 1))
	word := make([]byte, 10+random.IntN(7))
	for i := range word {
		word[i] = byte('a' + random.IntN(26))
	}
	return string(word)
}

// ownValues returns five values that no other i has.
func ownValues(i int) []string {
	word := name(i)
	return []string{word[:7], word[1:8], word[2:9], word[3:10], word}
}

// rule tests as many of the last paths as the shape has.
func (s shape) rule(paths, values []string) rule {
	var r rule
	for i := len(paths) - s.paths; i < len(paths); i++ {
		r = append(r, clause{s.kindAt(i), paths[i], values[i]})
	}
	return r
}

// kindAt returns the kind of the clause on the i-th of the five paths.
func (s shape) kindAt(i int) string {
	if i == 4 || !s.shared && s.paths == 5 {
		return s.kind
	}
	return "exact"
}

// smallEvents is enough that neither the caches nor the branch predictor learn them.
const smallEvents = 4096

// small makes events of about 300 bytes. Each matches one rule, drawn from all.
func (s shape) small(tb testing.TB) (w workload) {
	paths := []string{"data.status", "data.currency", "data.channel", "data.customer.country", "data.customer.name"}
	values := func(i int) []string {
		if !s.shared {
			return ownValues(i)
		}
		return []string{
			[]string{"paid", "shipped", "refunded"}[i%3], []string{"EUR", "USD", "JPY", "INR", "BRL"}[i%5],
			[]string{"web", "app"}[i%2], []string{"DE", "FR", "US", "JP", "IN", "BR", "NG"}[i%7], name(i),
		}
	}
	for i := range s.rules {
		w.rules = append(w.rules, s.rule(paths, values(i)))
	}
	around := map[string]string{"exact": "%s", "prefix": "%s/west", "suffix": "shop/%s", "substring": "shop/%s/west"}
	random := rand.New(rand.NewPCG(2, 3))
	for i := range smallEvents {
		v := values(random.IntN(s.rules))
		for at := range v {
			v[at] = fmt.Sprintf(around[s.kindAt(at)], v[at])
		}
		w.add(tb, fmt.Appendf(nil, `{"specversion":"1.0","id":"%d","source":"/shop/checkout","type":"com.example.order.updated",`+
			`"datacontenttype":"application/json","data":{"order":%d,"status":%q,"total":%d.50,"currency":%q,"channel":%q,`+
			`"customer":{"country":%q,"name":%q}}}`,
			i, random.IntN(1e7), v[0], random.IntN(500), v[1], v[2], v[3], v[4]))
	}
	return w
}

// github takes the real events as they are. A rule matches each distinct set of
// values among them, and the others are made up. Every rule tests the sender,
// which comes near the end of a payload.
func (s shape) github(tb testing.TB) (w workload) {
	folder := os.Getenv("EVENTBUS_TEST_DATA")
	if folder == "" {
		tb.Skip("EVENTBUS_TEST_DATA does not name a folder with github-events.ndjson")
	}
	content, err := os.ReadFile(filepath.Join(folder, "github-events.ndjson"))
	if err != nil {
		tb.Fatal(err)
	}
	paths := []string{"data.action", "data.repository.full_name", "data.repository.owner.login", "data.sender.type", "data.sender.login"}
	var seen [][]string
	for line := range bytes.Lines(content) {
		w.add(tb, bytes.TrimSpace(line))
		var values []string
		for _, path := range paths {
			values = append(values, gjson.GetBytes(line, path).String())
		}
		if !slices.Contains(values, "") {
			seen = append(seen, values)
		}
	}
	for _, values := range seen {
		for at, v := range values {
			values[at] = map[string]string{"exact": v, "prefix": v[:len(v)-1], "suffix": v[1:], "substring": v[1 : len(v)-1]}[s.kindAt(at)]
		}
		if r := s.rule(paths, values); !slices.ContainsFunc(w.rules, func(known rule) bool { return slices.Equal(known, r) }) {
			w.rules = append(w.rules, r)
		}
	}
	for i := len(w.rules); i < s.rules; i++ {
		values := ownValues(i)
		if s.shared {
			copy(values, seen[i%len(seen)][:4])
		}
		w.rules = append(w.rules, s.rule(paths, values))
	}
	rand.New(rand.NewPCG(4, 5)).Shuffle(len(w.rules), func(i, j int) { w.rules[i], w.rules[j] = w.rules[j], w.rules[i] })
	return w
}

func (w *workload) add(tb testing.TB, text []byte) {
	e, err := event.Parse(text)
	if err != nil {
		tb.Fatal(err)
	}
	w.records, w.json = append(w.records, e.Record()), append(w.json, text)
}

func marshal(v any) []byte {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return text
}

// in writes the rule in a language: plain, sql, sql92, cel, pattern or quamina.
func (r rule) in(language string) []byte {
	switch language {
	case "plain":
		return r.plain()
	case "quamina":
		return r.pattern(language)
	case "pattern":
		return fmt.Appendf(nil, `[{"pattern":%s}]`, r.pattern(language))
	}
	return marshal([]any{map[string]string{language: r.expression(language)}})
}

func (r rule) expression(language string) string {
	and := " AND "
	forms := map[string]string{"exact": "%s = '%s'", "prefix": "%s LIKE '%s%%'", "suffix": "%s LIKE '%%%s'", "substring": "%s LIKE '%%%s%%'"}
	switch language {
	case "sql92":
		forms["prefix"], forms["suffix"], forms["substring"] = "%s STARTSWITH '%s'", "%s ENDSWITH '%s'", "%s CONTAINS '%s'"
	case "cel":
		and = " && "
		forms = map[string]string{"exact": "%s == '%s'", "prefix": "%s.startsWith('%s')", "suffix": "%s.endsWith('%s')", "substring": "%s.contains('%s')"}
	}
	var terms []string
	for _, c := range r {
		terms = append(terms, fmt.Sprintf(forms[c.kind], c.path, c.text))
	}
	return strings.Join(terms, and)
}

func (r rule) plain() []byte {
	if r[len(r)-1].kind == "substring" {
		return r.in("sql") // no plain dialect has substrings
	}
	var filters []map[string]map[string]string
	for i, c := range r {
		if i == 0 || c.kind != r[i-1].kind {
			filters = append(filters, map[string]map[string]string{c.kind: {}})
		}
		filters[len(filters)-1][c.kind][c.path] = c.text
	}
	return marshal(filters)
}

// pattern writes an event pattern. Those of Quamina have no suffix.
func (r rule) pattern(language string) []byte {
	pattern := map[string]any{}
	for _, c := range r {
		object, keys := pattern, strings.Split(c.path, ".")
		for _, key := range keys[:len(keys)-1] {
			if object[key] == nil {
				object[key] = map[string]any{}
			}
			object = object[key].(map[string]any)
		}
		suffix := map[string]string{"suffix": c.text}
		if language == "quamina" {
			suffix = map[string]string{"wildcard": "*" + c.text}
		}
		object[keys[len(keys)-1]] = []any{map[string]any{
			"exact":     c.text,
			"prefix":    map[string]string{"prefix": c.text},
			"suffix":    suffix,
			"substring": map[string]string{"wildcard": "*" + c.text + "*"},
		}[c.kind]}
	}
	return marshal(pattern)
}

func (w workload) texts(language string) [][]byte {
	texts := make([][]byte, len(w.rules))
	for i, r := range w.rules {
		texts[i] = r.in(language)
	}
	return texts
}
