package api_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/resource"
)

const signingSecret = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5"

func order(id string) string {
	return `{"specversion":"1.0","id":"` + id + `","source":"/shop","type":"order.paid","data":{"n":1}}`
}

func accepted(r apptest.Response) []resource.Receipt {
	return apptest.Decode[resource.Accepted](r.Want(202)).Events
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// decode keeps the digits of numbers.
func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	d := json.NewDecoder(strings.NewReader(text))
	d.UseNumber()
	if err := d.Decode(&value); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return value
}

type members = map[string]any

func wantMembers(t *testing.T, name, body string, want members) {
	t.Helper()
	got := decode[members](t, body)
	for key, value := range want {
		if !reflect.DeepEqual(got[key], value) {
			t.Errorf("%s: %s is %v, want %v", name, key, got[key], value)
		}
	}
}

func TestIngestCases(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	id := b.Subscribe(`{"sink": "` + sink.URL + `", "delivery": {"orderby": "*"}}`)
	file := decode[struct {
		Cases []struct {
			Name, Body, Verbatim, Mentions string
			Headers                        map[string]string
			Status                         int
			Delivered                      []members
			Absent                         []string
		}
	}](t, readFile(t, "testdata", "ingest.json"))
	count := 0
	for _, c := range file.Cases {
		headers := []string{"Content-Type", ""}
		for name, value := range c.Headers {
			headers = append(headers, name, value)
		}
		b.Do("POST", "/events", c.Body, headers...).Want(c.Status, c.Mentions)
		for i, d := range sink.Wait("", count+len(c.Delivered))[count:] {
			wantMembers(t, c.Name, d.Body, c.Delivered[i])
			for _, name := range c.Absent {
				if _, ok := decode[members](t, d.Body)[name]; ok {
					t.Errorf("%s: %s has %s", c.Name, d.Body, name)
				}
			}
			if !strings.Contains(d.Body, c.Verbatim) {
				t.Errorf("%s: %s lacks %s", c.Name, d.Body, c.Verbatim)
			}
		}
		count += len(c.Delivered)
	}
	if b.Settle(id, b.Publish(order("last"))[0].Position); len(sink.Got("")) != count+1 {
		t.Errorf("%d deliveries, want %d: a refused request left something behind", len(sink.Got("")), count+1)
	}
}

func TestFilterCases(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	file := decode[struct {
		Events map[string]json.RawMessage
		Cases  []struct {
			Event        string
			Filter, Want json.RawMessage
			Warns        bool
		}
	}](t, readFile(t, "testdata", "filters.json"))
	// Each event has a bus, so that every subscription sees only its own.
	for name := range file.Events {
		b.Do("PUT", "/buses/"+name, "").Want(201)
	}
	for i, c := range file.Cases {
		fields := fmt.Sprintf(`"name": "case%d", "bus": %q, "filters": [%s]`, i, c.Event, c.Filter)
		tried := b.Do("POST", "/evaluate", fmt.Sprintf(`{%s, "event": %s}`, fields, file.Events[c.Event]))
		created := b.Do("POST", "/subscriptions", fmt.Sprintf(`{%s, "sink": "%s/%d"}`, fields, sink.URL, i))
		if string(c.Want) == `"refused"` {
			tried.Want(400, `"pointer":"/filters/0`)
			created.Want(400, `"pointer":"/filters/0`)
			continue
		}
		tried.Want(200, `"matched":`+string(c.Want))
		created.Want(201)
		for _, r := range []apptest.Response{tried, created} {
			if c.Warns && len(apptest.Decode[struct{ Warnings []members }](r).Warnings) == 0 {
				t.Errorf("%s: no warning in %s", c.Filter, r.Body)
			}
		}
	}
	last := map[string]resource.Position{}
	for name, e := range file.Events {
		last[name] = accepted(b.Do("POST", "/buses/"+name+"/events", string(e)))[0].Position
	}
	for i, c := range file.Cases {
		if want, compiles := map[string]int{"true": 1, "false": 0}[string(c.Want)]; compiles {
			b.Settle(fmt.Sprint("case", i), last[c.Event])
			if got := len(sink.Got(fmt.Sprint("/", i))); got != want {
				t.Errorf("%s on %s: %d deliveries, want %d", c.Filter, c.Event, got, want)
			}
		}
	}
}

func TestTransformCases(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	file := decode[struct {
		Cases []struct {
			Name              string
			Data, Transformer json.RawMessage
			Output            members
			Fails, Refused    bool
		}
	}](t, readFile(t, "testdata", "transforms.json"))
	for i, c := range file.Cases {
		id := fmt.Sprint("case", i)
		e := fmt.Sprintf(`{"specversion":"1.0","id":"e1","source":"/shop","type":"order.paid","datacontenttype":"application/json","data":%s}`, c.Data)
		tried := b.Do("POST", "/evaluate", fmt.Sprintf(`{"transformer": %s, "event": %s}`, c.Transformer, e))
		created := b.Do("POST", "/subscriptions", fmt.Sprintf(`{"name": %q, "transformer": %s, "sink": "%s/%[1]s"}`, id, c.Transformer, sink.URL))
		if c.Refused {
			tried.Want(400, `"pointer":"/transformer/`)
			created.Want(400, `"pointer":"/transformer/`)
			continue
		}
		created.Want(201)
		b.Settle(id, b.Publish(e)[0].Position)
		if c.Fails {
			step := apptest.Decode[struct{ Error struct{ Step string } }](tried.Want(200, `"step":"/`)).Error.Step
			letters := apptest.Decode[[]resource.DeadLetter](b.Do("GET", "/subscriptions/"+id+"/deadletters", "").Want(200))
			if len(letters) != 1 || !strings.Contains(letters[0].Reason, step) || len(sink.Got("/"+id)) > 0 {
				t.Fatalf("%s: the dead letters are %+v", c.Name, letters)
			}
			wantMembers(t, c.Name, string(letters[0].Event.AppendJSON(nil)), decode[members](t, e))
		} else {
			wantMembers(t, c.Name, string(apptest.Decode[struct{ Output json.RawMessage }](tried.Want(200)).Output), c.Output)
			wantMembers(t, c.Name, sink.Wait("/"+id, 1)[0].Body, c.Output)
		}
		b.Do("DELETE", "/subscriptions/"+id, "").Want(200)
	}
}

func TestExamples(t *testing.T) {
	t.Parallel()
	b, sink := start(t)
	want := map[string][]int{"exact": {1, 2, 3}, "prefix": {1, 3}, "suffix": {3}, "not": {2}, "all": {3}, "any": {1, 2}, "sql": {1, 2, 3}}
	subscription := func(name string) string {
		return strings.Replace(readFile(t, "../../examples/subscriptions", name+".json"), "http://127.0.0.1:9090", sink.URL, 1)
	}
	for name := range want {
		b.Subscribe(subscription(name))
	}
	// Vanus's guide tests source against what is a type, and that must match nothing.
	b.Subscribe(strings.NewReplacer(`"type": `, `"source": `, `"name": "all"`, `"name": "misprint"`, `/all"`, `/misprint"`).Replace(subscription("all")))
	want["misprint"] = nil

	var sent []members
	var last resource.Position
	for _, name := range []string{"1-star-created", "2-watch-started", "3-star-deleted"} {
		text := readFile(t, "../../examples/events", name+".json")
		last = b.Publish(text)[0].Position
		e := decode[members](t, text)
		e["specversion"] = "1.0"
		sent = append(sent, e)
	}
	for name, numbers := range want {
		b.Settle(name, last)
		var got []int
		for _, d := range sink.Got("/" + name) {
			got = append(got, 1+slices.IndexFunc(sent, func(e members) bool { return reflect.DeepEqual(e, decode[members](t, d.Body)) }))
		}
		if slices.Sort(got); !slices.Equal(got, numbers) {
			t.Errorf("%s got the events %v, want %v", name, got, numbers)
		}
	}
}

func TestGitHubEventsKeepTheirBytes(t *testing.T) {
	t.Parallel()
	folder := os.Getenv("EVENTBUS_TEST_DATA")
	if folder == "" {
		t.Skip("EVENTBUS_TEST_DATA does not name a folder with github-events.ndjson")
	}
	checkDataBytes(t, strings.Split(strings.TrimSpace(readFile(t, folder, "github-events.ndjson")), "\n"))
}

func TestDataKeepsItsBytes(t *testing.T) {
	t.Parallel()
	var events []string
	for i, data := range []string{
		"{ \"z\" : 9007199254740993,\r\n\t\"a\": [1.10, 1E+2, -0], \"z\": null }",
		`"<b>\u00e9 é \ud83d\ude00 \/ ` + "\u2028\"",
		`null`,
		`["` + strings.Repeat("large ", 170_000) + `"]`,
	} {
		events = append(events, fmt.Sprintf(`{"id":"%d","source":"/s","type":"t","data":%s}`, i, data))
	}
	checkDataBytes(t, events)
}

// checkDataBytes sends the events through a structured and a binary subscription.
func checkDataBytes(t *testing.T, events []string) {
	type payload struct{ Data json.RawMessage }
	b, sink := start(t)
	for _, mode := range []string{"structured", "binary"} {
		b.Subscribe(fmt.Sprintf(`{"sink": "%s/%s", "protocolsettings": {"mode": %[2]q}, "delivery": {"orderby": "*"}}`, sink.URL, mode))
	}
	b.Publish(events...)
	structured, binary := sink.Wait("/structured", len(events)), sink.Wait("/binary", len(events))
	for i, e := range events {
		want := string(decode[payload](t, e).Data)
		if string(decode[payload](t, structured[i].Body).Data) != want || binary[i].Body != want {
			t.Errorf("the data of event %d changed:\n%.300s\n%.300s", i, structured[i].Body, binary[i].Body)
		}
	}
}
