package filters

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
)

// A customer can be found in several ways, each of which finds no other.
type customer struct {
	name      string
	low, high int // its numbers, of which high is left out
	block     netip.Prefix
}

// A directory has customers, and events that each belong to one of them.
type directory struct {
	workload
	customers            []customer
	namePath, numberPath string
}

// smallDirectory gives its customers ranges of 1 to 1,000 numbers, and blocks of 16 to 256 addresses.
func smallDirectory(tb testing.TB, customers int) directory {
	d := directory{namePath: "customer.name", numberPath: "total"}
	random, low := rand.New(rand.NewPCG(6, 7)), 0
	for i := range customers {
		c := customer{name: name(i), low: low, high: low + 1 + random.IntN(1000)}
		c.block = netip.PrefixFrom(netip.AddrFrom4([4]byte{byte(10 + i>>16), byte(i >> 8), byte(i), 0}), 24+random.IntN(5))
		d.customers, low = append(d.customers, c), c.high
	}
	random.Shuffle(customers, func(i, j int) { d.customers[i], d.customers[j] = d.customers[j], d.customers[i] })
	for i := range smallEvents {
		c := d.customers[random.IntN(customers)]
		d.add(tb, fmt.Appendf(nil, `{"specversion":"1.0","id":"%d","source":"/shop/checkout","type":"com.example.order.updated",`+
			`"datacontenttype":"application/json","data":{"order":%d,"status":"paid","currency":"EUR","channel":"web",`+
			`"customer":{"country":"DE","name":%q},"total":%d.50,"ip":"%s"}}`,
			i, random.IntN(1e7), c.name, c.low+random.IntN(c.high-c.low), c.block.Addr().Next()))
	}
	return d
}

// githubDirectory has the senders of the real events, among customers that are made up.
func githubDirectory(tb testing.TB, customers int) directory {
	d := directory{namePath: "sender.login", numberPath: "sender.id"}
	for _, text := range (shape{events: "github", kind: "exact", paths: 1, rules: 1}).workload(tb).json {
		login, id := gjson.GetBytes(text, "data.sender.login").Str, int(gjson.GetBytes(text, "data.sender.id").Int())
		c := customer{name: login, low: id, high: id + 1}
		switch {
		case login == "" || slices.Contains(d.customers, c):
		case slices.ContainsFunc(d.customers, func(other customer) bool { return strings.EqualFold(other.name, login) || other.low == id }):
			continue // A few payloads give one sender's id to another, and the forms would then differ in their matches.
		default:
			d.customers = append(d.customers, c)
		}
		d.add(tb, text)
	}
	senders, width := slices.Clone(d.customers), 100_000_000/customers
	for i := 0; len(d.customers) < customers; i++ {
		c := customer{name: name(i), low: i * width, high: (i + 1) * width}
		if !slices.ContainsFunc(senders, func(s customer) bool { return c.low <= s.low && s.low < c.high }) {
			d.customers = append(d.customers, c)
		}
	}
	rand.New(rand.NewPCG(8, 9)).Shuffle(customers, func(i, j int) { d.customers[i], d.customers[j] = d.customers[j], d.customers[i] })
	return d
}

func newDirectory(tb testing.TB, events string, customers int) directory {
	if events == "github" {
		return githubDirectory(tb, customers)
	}
	return smallDirectory(tb, customers)
}

// forms lists the ways to find a customer. GitHub's events have no addresses.
var forms = []string{"range-sql", "range-pattern", "range-cel", "nocase-sql", "nocase-pattern", "cidr-pattern"}

// index finds each customer in the given form.
func (d directory) index(tb testing.TB, form string) *dialects.Index[int] {
	filters := make([][]byte, len(d.customers))
	for i, c := range d.customers {
		switch upper := strings.ToUpper(c.name); form {
		case "exact":
			filters[i] = fmt.Appendf(nil, `{"exact":{"data.%s":%q}}`, d.namePath, c.name)
		case "range-sql":
			filters[i] = fmt.Appendf(nil, `{"sql":"data.%s >= %d AND data.%[1]s < %[3]d"}`, d.numberPath, c.low, c.high)
		case "range-cel":
			filters[i] = fmt.Appendf(nil, `{"cel":"data.%s >= %d && data.%[1]s < %[3]d"}`, d.numberPath, c.low, c.high)
		case "range-pattern":
			filters[i] = fmt.Appendf(nil, `{"pattern":{"data.%s":[{"numeric":[">=",%d,"<",%d]}]}}`, d.numberPath, c.low, c.high)
		case "nocase-sql":
			filters[i] = fmt.Appendf(nil, `{"sql":"UPPER(data.%s) = '%s'"}`, d.namePath, upper)
		case "nocase-pattern":
			filters[i] = fmt.Appendf(nil, `{"pattern":{"data.%s":[{"equals-ignore-case":%q}]}}`, d.namePath, upper)
		case "cidr-pattern":
			filters[i] = fmt.Appendf(nil, `{"pattern":{"data.ip":[{"cidr":"%s"}]}}`, c.block)
		}
	}
	return newIndex(tb, filters)
}

func (d directory) by(tb testing.TB, form string) matcher { return d.matcher(tb, d.index(tb, form)) }

func eachForm(visit func(events, form string)) {
	for _, events := range []string{"small", "github"} {
		for _, form := range forms {
			if events == "small" || form != "cidr-pattern" {
				visit(events, form)
			}
		}
	}
}

// TestForms holds every form to the matches of exact, on few customers.
func TestForms(t *testing.T) {
	eachForm(func(events, form string) {
		t.Run(events+"/"+form, func(t *testing.T) {
			d := newDirectory(t, events, 200)
			d.agree(t, d.by(t, "exact"), d.by(t, form))
		})
	})
}

// BenchmarkForms sets 100,000 ranges, blocks or texts without case against 100, and against 100,000 exact values. Those
// are two races, since two large indexes push each other out of the processor's cache.
func BenchmarkForms(b *testing.B) {
	eachForm(func(events, form string) {
		b.Run(events+"/"+form+"/scale", func(b *testing.B) {
			few, many := newDirectory(b, events, 100), newDirectory(b, events, 100_000)
			ofFew, ofMany := few.by(b, form), many.by(b, form)
			few.agree(b, few.by(b, "exact"), ofFew)
			many.agree(b, many.by(b, "exact"), ofMany)
			race(b, many.turn(), ofFew.as("100"), ofMany.as("100k"))
		})
		b.Run(events+"/"+form+"/exact", func(b *testing.B) {
			d := newDirectory(b, events, 100_000)
			exact, other := d.by(b, "exact"), d.by(b, form)
			d.agree(b, exact, other)
			race(b, d.turn(), exact.as("exact"), other.as("form"))
		})
	})
}

// describedBytes puts the problems into words, as the router does.
func describedBytes(verdicts *dialects.Verdicts[int]) (bytes int) {
	for _, problem := range verdicts.Problems() {
		bytes += len(problem.String())
	}
	return bytes
}

// BenchmarkProblems is what the router pays to hear of filter errors: on sound events, and when every total is a word.
func BenchmarkProblems(b *testing.B) {
	d := smallDirectory(b, 100_000)
	index, broken := d.index(b, "range-sql"), workload{}
	for _, text := range d.json {
		broken.add(b, []byte(strings.Replace(string(text), `"total":`, `"total":"1,250.00","was":`, 1)))
	}
	var verdicts dialects.Verdicts[int]
	problems := 0
	try := func(w workload) matcher {
		return func(i int) []int {
			e, _ := event.FromRecord(w.records[i])
			index.Try(e, &verdicts, nil)
			problems += describedBytes(&verdicts)
			return verdicts.Matched()
		}
	}
	if d.agree(b, d.matcher(b, index), try(d.workload)); problems > 0 {
		b.Fatal("sound events gave problems")
	}
	race(b, d.turn(), d.matcher(b, index).as("match"), try(d.workload).as("sound"), try(broken).as("broken"))
	if problems == 0 {
		b.Fatal("broken events gave no problems")
	}
}
