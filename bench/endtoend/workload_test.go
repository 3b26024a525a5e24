//go:build linux

package endtoend

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/sjson"
)

const (
	eventSize = 1024
	// usualSubscriptions is how many there are, unless a benchmark is about another number.
	usualSubscriptions = 10_000

	// In a template, idMark stands for the event's id and accountMark for an account, which is as long.
	idMark        = "@id@"
	accountPrefix = "acct-"
	accountMark   = accountPrefix + "@@@@@@"
)

// account returns the value that subscription n asks for, and no other does.
func account(n int) string { return accountPrefix + strconv.Itoa(1_000_000 + n)[1:] }

// A template is an event's JSON, cut at its id and at each place of its account.
type template struct {
	head string
	rest []string
	// tenant adds the extension, with the tenant of the account.
	tenant bool
}

func newTemplate(text string) template {
	head, tail, _ := strings.Cut(text, idMark)
	return template{head: head, rest: strings.Split(tail, accountMark)}
}

func (t template) append(dst []byte, id, account string) []byte {
	dst = append(append(dst, t.head...), id...)
	if t.tenant {
		dst = append(append(dst, `","tenant":"`...), tenantOf(account)...)
	}
	dst = append(dst, t.rest[0]...)
	for _, part := range t.rest[1:] {
		dst = append(append(dst, account...), part...)
	}
	return dst
}

// A workload is a set of subscriptions, and events of which each matches one of them.
type workload struct {
	name          string
	subscriptions int
	templates     []template
	// settings returns the JSON members of subscription n, but for its name and sink.
	settings func(n int) string
	// sinks is the number of addresses that the subscriptions are spread over.
	sinks int
	// paused more subscriptions follow the others, and all of them match a notice.
	paused int
	// flags are what the bus needs for it, besides those of serveArgs.
	flags []string
	// secure subscriptions have their sink behind TLS.
	secure bool
	// run is the number of events in a row that match the same subscription, if that is more than one.
	run int
}

// orders has 1 KiB events. Its filters test the type and two members of the data, the second at its end, and
// are written in four dialects in turn.
func orders(subscriptions int) workload {
	filters := []string{
		`{"exact":{"data.status":"paid","data.customer.account":"%s"}}`,
		`{"all":[{"prefix":{"data.customer.account":"%s"}},{"not":{"exact":{"data.status":"cancelled"}}}]}`,
		`{"sql":"data.customer.account = '%s' AND data.total > 9.99"}`,
		`{"sql92":"data.currency IN ('EUR', 'USD') AND data.customer.account = '%s'"}`,
	}
	return workload{
		name: "orders", subscriptions: subscriptions, templates: orderTemplates(), sinks: 1,
		settings: func(n int) string {
			return fmt.Sprintf(`"types":["com.example.order.paid"],"filters":[`+filters[n%len(filters)]+`]`, account(n))
		},
	}
}

func orderTemplates() (templates []template) {
	const usualID = len("10-10000")
	for i := range 61 {
		var lines []string
		for line := range 7 {
			n := 37*i + 11*line
			lines = append(lines, fmt.Sprintf(`{"sku":"SKU-%05d","name":"Article %04d","quantity":%d,"price":%d.90,"gift":false}`, 41*n, n, 1+n%5, 10+n%80))
		}
		text := fmt.Sprintf(`{"specversion":"1.0","id":%q,"source":"/shop/checkout","type":"com.example.order.paid","subject":%q,`+
			`"time":"2026-03-01T09:30:%02d.250Z","datacontenttype":"application/json","data":{"order":%d,"status":"paid","currency":%q,`+
			`"total":%d.50,"lines":[%s],"note":"@note@","customer":{"country":"DE","account":%[2]q}}}`,
			idMark, accountMark, i%60, 5_000_000+7919*i, []string{"EUR", "USD"}[i%2], 100+13*i, strings.Join(lines, ","))
		room := eventSize - len(text) + len("@note@") + len(idMark) - usualID
		templates = append(templates, newTemplate(strings.Replace(text, "@note@", strings.Repeat("Leave it at the door. ", 20)[:room], 1)))
	}
	return templates
}

// attributeExpression keeps to attributes, because the SDK's SQL engine cannot read data.
func attributeExpression(n int) string {
	return fmt.Sprintf("subject = '%s' AND type LIKE 'com.example.order.%%'", account(n))
}

func ordersByAttribute(subscriptions int) workload {
	w := orders(subscriptions)
	w.name = "attributes"
	w.settings = func(n int) string { return fmt.Sprintf(`"filters":[{"sql":%q}]`, attributeExpression(n)) }
	return w
}

// github has the real events, changed only in their id and in the sender's login, which comes near their end.
func github(tb testing.TB, subscriptions int) workload {
	w := workload{name: "github", subscriptions: subscriptions, sinks: 1, settings: func(n int) string {
		return fmt.Sprintf(`"filters":[{"prefix":{"type":"com.github."}},{"exact":{"data.sender.login":%q}}]`, account(n))
	}}
	for _, line := range githubEvents(tb) {
		text, err := sjson.Set(line, "id", idMark)
		check(tb, err)
		text, err = sjson.Set(text, "data.sender.login", accountMark)
		check(tb, err)
		w.templates = append(w.templates, newTemplate(text))
	}
	return w
}

func githubEvents(tb testing.TB) []string {
	folder := os.Getenv("EVENTBUS_TEST_DATA")
	if folder == "" {
		tb.Skip("EVENTBUS_TEST_DATA does not name a folder with github-events.ndjson")
	}
	content, err := os.ReadFile(filepath.Join(folder, "github-events.ndjson"))
	check(tb, err)
	return strings.Split(strings.TrimSpace(string(content)), "\n")
}

var notice = newTemplate(`{"specversion":"1.0","id":"` + idMark + `","source":"/shop","type":"com.example.notice","data":{"text":"Closed on Monday."}}`)

func subscriptionName(n int) string { return "s" + strconv.Itoa(n) }

func (w workload) subscription(n int) []byte {
	settings := `"types":["com.example.notice"]`
	if n < w.subscriptions {
		settings = w.settings(n)
	}
	sink := theSink.url(n % w.sinks)
	if w.secure {
		sink = secureSink()
	}
	return fmt.Appendf(nil, `{"name":%q,"sink":"%s/%d",%s}`, subscriptionName(n), sink, n, settings)
}
