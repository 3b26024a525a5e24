// Package ingest measures reading events from requests, beside the CloudEvents SDK.
package ingest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"

	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/textfile"
	"github.com/eventbus/eventbus/pkg/event"
)

type request struct {
	header http.Header
	body   []byte
	data   string
}

var sets = []struct {
	name   string
	events func(*testing.B) []string
}{{"1KiB", orders}, {"github", github}}

func orders(*testing.B) (events []string) {
	for i := range 60 {
		line := fmt.Sprintf(`{"sku":"A-%04d","name":"Linen shirt","quantity":2,"price":19.50,"gift":false}`, i)
		events = append(events, fmt.Sprintf(
			`{"specversion":"1.0","id":"%d","source":"/shop","type":"order.paid","time":"2026-03-01T09:30:00Z","datacontenttype":"application/json","data":{"lines":[%s]}}`,
			i, strings.Repeat(line+",", 10)+line))
	}
	return events
}

func github(b *testing.B) []string {
	folder := os.Getenv("EVENTBUS_TEST_DATA")
	if folder == "" {
		b.Skip("EVENTBUS_TEST_DATA does not name a folder with github-events.ndjson")
	}
	content, err := os.ReadFile(filepath.Join(folder, "github-events.ndjson"))
	if err != nil {
		b.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(content)), "\n")
}

func requests(b *testing.B, events []string, mode string) (all []request) {
	for _, text := range events {
		var raw struct{ Data json.RawMessage }
		e, err := event.Parse([]byte(text))
		if err != nil || json.Unmarshal([]byte(text), &raw) != nil {
			b.Fatal("a bad sample: ", err)
		}
		r := request{http.Header{"Content-Type": {"application/cloudevents+json"}}, []byte(text), string(raw.Data)}
		if mode == "binary" {
			for name, value := range e.BinaryHeaders() {
				r.header.Set(name, value)
			}
			r.body = raw.Data
		}
		all = append(all, r)
	}
	return all
}

// BenchmarkRead goes from a request in memory to an event. In binary mode the
// SDK does not check that the data is JSON, and eventbus does.
func BenchmarkRead(b *testing.B) {
	readers := []struct {
		name string
		read func(request) (dataSize int, err error)
	}{
		{"eventbus", func(r request) (int, error) {
			events, err := event.ReadHTTP(r.header, r.body, event.MaxSize)
			if err != nil {
				return 0, err
			}
			return len(events[0].Data().Bytes), nil
		}},
		{"sdk-go", func(r request) (int, error) {
			e, err := cehttp.NewEventFromHTTPRequest(&http.Request{Header: r.header, Body: io.NopCloser(bytes.NewReader(r.body))})
			if err != nil {
				return 0, err
			}
			return len(e.Data()), e.Validate()
		}},
	}
	for _, set := range sets {
		for _, mode := range []string{"structured", "binary"} {
			for _, reader := range readers {
				b.Run(set.name+"/"+mode+"/"+reader.name, func(b *testing.B) {
					all := requests(b, set.events(b), mode)
					b.ReportAllocs()
					for i := 0; b.Loop(); i++ {
						r := all[i%len(all)]
						if size, err := reader.read(r); err != nil || size != len(r.data) {
							b.Fatalf("%d bytes of data, want %d: %v", size, len(r.data), err)
						}
					}
				})
			}
		}
	}
}

// BenchmarkSteps times alone the three steps of reading that go over every byte of an event: decoding it, validating
// it, and copying it into a new record. They show what limits BenchmarkRead.
func BenchmarkSteps(b *testing.B) {
	steps := []struct {
		name string
		run  func(text string) (result string, err error)
	}{
		{"decode", textfile.Decode},
		{"validate", func(text string) (string, error) { return text, jsonscan.Validate(text, event.MaxDepth) }},
		{"copy", func(text string) (string, error) { return strings.Clone(text), nil }},
	}
	for _, set := range sets {
		for _, step := range steps {
			b.Run(set.name+"/"+step.name, func(b *testing.B) {
				events := set.events(b)
				b.ReportAllocs()
				for i := 0; b.Loop(); i++ {
					text := events[i%len(events)]
					if result, err := step.run(text); err != nil || len(result) != len(text) {
						b.Fatalf("%d bytes, want %d: %v", len(result), len(text), err)
					}
				}
			})
		}
	}
}
