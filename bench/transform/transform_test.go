// Package transform measures transformers beside the usual way: decode the data to a map, edit it and encode it again.
package transform

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eventbus/eventbus/internal/transform"
	"github.com/eventbus/eventbus/pkg/event"
)

type object = map[string]any

// A workload is one change, as a transformer and as Go code.
type workload struct {
	name        string
	transformer string
	edit        func(e event.Event, data object) object
}

// The sender comes last in GitHub's payloads, so every workload has to read them to the end.
var workloads = []workload{
	{
		name: "pipeline",
		transformer: `{"pipeline": [
			{"command": ["create", "$.data.origin", "$.source"]},
			{"command": ["move", "$.data.sender.login", "$.data.login"], "optional": true},
			{"command": ["delete", "$.data.sender.avatar_url"]}]}`,
		edit: func(e event.Event, data object) object {
			data["origin"] = e.Source()
			sender := child(data, "sender")
			if login := sender["login"]; login != nil {
				data["login"] = login
			}
			delete(sender, "login")
			delete(sender, "avatar_url")
			return data
		},
	},
	{
		name: "template",
		transformer: `{"template": {
			"text": "<$.data.sender.login> sent <$.type> in <$.data.repository.full_name>",
			"action": "<$.data.action>",
			"stars": "<$.data.repository.stargazers_count>"}}`,
		edit: message,
	},
	{
		name: "jq",
		transformer: `{"jq": ".data = {text: \"\\(.data.sender.login // \"\") sent \\(.type) in \\(.data.repository.full_name // \"\")\", ` +
			`action: .data.action, stars: .data.repository.stargazers_count}"}`,
		edit: message,
	},
}

func child(parent object, key string) object {
	found, _ := parent[key].(object)
	return found
}

func message(e event.Event, data object) object {
	repository := child(data, "repository")
	login, _ := child(data, "sender")["login"].(string)
	name, _ := repository["full_name"].(string)
	return object{"text": login + " sent " + e.Type() + " in " + name, "action": data["action"], "stars": repository["stargazers_count"]}
}

// viaMap is the baseline. It gives only the data, while a transformer also builds and checks a whole event.
func (w workload) viaMap(tb testing.TB, e event.Event, data []byte) []byte {
	var decoded object
	if err := json.Unmarshal(data, &decoded); err != nil {
		tb.Fatal(err)
	}
	encoded, err := json.Marshal(w.edit(e, decoded))
	if err != nil {
		tb.Fatal(err)
	}
	return encoded
}

func githubEvents(tb testing.TB) (events []event.Event, payloads [][]byte) {
	folder := os.Getenv("EVENTBUS_TEST_DATA")
	if folder == "" {
		tb.Skip("set EVENTBUS_TEST_DATA to the folder that holds github-events.ndjson")
	}
	content, err := os.ReadFile(filepath.Join(folder, "github-events.ndjson"))
	if err != nil {
		tb.Fatal(err)
	}
	for line := range bytes.Lines(content) {
		e, err := event.Parse(line)
		if err != nil {
			tb.Fatal(err)
		}
		events, payloads = append(events, e), append(payloads, []byte(e.Data().Bytes))
	}
	return events, payloads
}

func compile(tb testing.TB, transformer string) *transform.Transformer {
	compiled, err := transform.Compile([]byte(transformer))
	if err != nil {
		tb.Fatal(err)
	}
	return compiled
}

func apply(tb testing.TB, t *transform.Transformer, e event.Event) string {
	out, _, err := t.Apply(context.Background(), e)
	if err != nil {
		tb.Fatal(err)
	}
	return out.Data().Bytes
}

func assertEqualResults(tb testing.TB, w workload) {
	t := compile(tb, w.transformer)
	events, payloads := githubEvents(tb)
	for i, e := range events {
		var got, want object
		if json.Unmarshal([]byte(apply(tb, t, e)), &got) != nil || json.Unmarshal(w.viaMap(tb, e, payloads[i]), &want) != nil || !reflect.DeepEqual(got, want) {
			tb.Fatalf("%s on %s: %.300s differs from %.300s", w.name, e.Type(), fmt.Sprint(got), fmt.Sprint(want))
		}
	}
}

func TestEqualResults(t *testing.T) {
	for _, w := range workloads {
		assertEqualResults(t, w)
	}
}

// BenchmarkGitHub alternates between the two ways, a pass over all events each, so that both meet the same load.
func BenchmarkGitHub(b *testing.B) {
	events, payloads := githubEvents(b)
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			assertEqualResults(b, w)
			t := compile(b, w.transformer)
			var ours, baseline time.Duration
			for b.Loop() {
				start := time.Now()
				for _, e := range events {
					apply(b, t, e)
				}
				middle := time.Now()
				for i, e := range events {
					w.viaMap(b, e, payloads[i])
				}
				ours, baseline = ours+middle.Sub(start), baseline+time.Since(middle)
			}
			count := float64(b.N * len(events))
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(ours)/count, "ns/event")
			b.ReportMetric(float64(baseline)/count, "map-ns/event")
			b.ReportMetric(float64(baseline)/float64(ours), "times-as-fast")
		})
	}
}

// BenchmarkBesideRunaways measures a healthy jq program alone, and then while eight subscriptions feed events without
// pause to programs that never end.
func BenchmarkBesideRunaways(b *testing.B) {
	events, _ := githubEvents(b)
	healthy := compile(b, workloads[len(workloads)-1].transformer)
	// Every core is kept busy, so whatever the runaways take shows.
	rate := func() float64 {
		const period = 3 * time.Second
		var done atomic.Int64
		var workers sync.WaitGroup
		for range runtime.GOMAXPROCS(0) {
			workers.Go(func() {
				for i, end := 0, time.Now().Add(period); time.Now().Before(end); i++ {
					if _, _, err := healthy.Apply(context.Background(), events[i%len(events)]); err != nil {
						b.Error(err)
						return
					}
					done.Add(1)
				}
			})
		}
		workers.Wait()
		return float64(done.Load()) / period.Seconds()
	}
	var alone, beside float64
	var stopped atomic.Int64
	for b.Loop() {
		alone += rate()
		ctx, stop := context.WithCancel(context.Background())
		var runaways sync.WaitGroup
		for range 8 {
			runaway := compile(b, `{"jq": "last(repeat(.))"}`)
			if _, _, err := runaway.Apply(ctx, events[0]); err == nil {
				b.Fatal("the program was not stopped")
			}
			runaways.Go(func() {
				for ctx.Err() == nil {
					if _, _, err := runaway.Apply(ctx, events[0]); !errors.Is(err, context.Canceled) {
						stopped.Add(1)
					}
				}
			})
		}
		beside += rate()
		stop()
		runaways.Wait()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(alone/float64(b.N), "events/s-alone")
	b.ReportMetric(beside/alone, "of-that-beside")
	b.ReportMetric(float64(stopped.Load())/float64(b.N), "runaway-runs")
}

// BenchmarkRunaway measures how long a jq program runs before it is stopped.
func BenchmarkRunaway(b *testing.B) {
	e, err := event.Parse([]byte(`{"id": "1", "source": "/bench", "type": "t"}`))
	if err != nil {
		b.Fatal(err)
	}
	for _, runaway := range []string{"loop: last(repeat(.))", "array: [range(1e9)]", "recursion: def f: 1 + f; f", "repeat: tojson * 1e9"} {
		name, program, _ := strings.Cut(runaway, ": ")
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				// Compiled anew, since a program that is known to run away rests between runs.
				if _, _, err := compile(b, `{"jq": "`+program+`"}`).Apply(context.Background(), e); err == nil {
					b.Fatal("the program was not stopped")
				}
			}
		})
	}
}
