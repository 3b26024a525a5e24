//go:build linux

package endtoend

import (
	"net/http"
	"os/exec"
	"testing"

	"github.com/tidwall/gjson"
)

// BenchmarkEarlier races the binary against one of an earlier commit, to show what a feature costs a bus that does not
// use it. The events come singly, and in batches, where the cost for each event weighs most.
func BenchmarkEarlier(b *testing.B) {
	if *earlier == "" {
		b.Skip("-earlier names no binary")
	}
	w := orders(usualSubscriptions)
	for _, way := range []struct {
		name    string
		sending func(*subject) *contender
	}{{"singly", singly}, {"batches", inBatches}} {
		b.Run(way.name, func(b *testing.B) {
			serve := func(name, program string) *contender {
				return way.sending(start(b, name, w, exec.Command(program, serveArgs(seededDir(b, w), syncing)...)))
			}
			before, now := serve("earlier", *earlier), serve("bus", binary(b))
			race(b, before, now)
			report(b, now.rate()/before.rate(), "x-earlier")
			report(b, now.cpuMicroseconds()/before.cpuMicroseconds(), "x-cpu")
		})
	}
}

// senderSchema fits each of GitHub's events.
const senderSchema = `{"type": "object", "properties": {
	"action": {"type": "string", "pattern": "^[a-z_-]+$"},
	"sender": {"type": "object", "required": ["login", "id"], "properties": {"login": {"type": "string"}, "id": {"type": "integer", "minimum": 0}}},
	"repository": {"type": "object", "required": ["full_name"], "properties": {"full_name": {"type": "string"}, "private": {"type": "boolean"}}}}}`

// BenchmarkSchema stores GitHub's events in a bus that checks each against a schema, and in one that has none.
func BenchmarkSchema(b *testing.B) {
	checked := startWithSources(b, "checked")
	for _, line := range githubEvents(b) {
		url := checked.url + "/buses/default/types/" + gjson.Get(line, "type").Str
		check(b, send(http.MethodPut, url, "application/json", []byte(`{"validation": "reject", "schema": `+senderSchema+`}`)))
	}
	raceInlets(b, &inlet{subject: startWithSources(b, "unchecked"), requests: asCloudEvents(b)}, &inlet{subject: checked, requests: asCloudEvents(b)})
}
