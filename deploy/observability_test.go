// Package deploy holds the deployment files and their docs against the real bus.
package deploy

import (
	"io/fs"
	"maps"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
)

const manual = "../docs/observability.md"

var (
	metricName  = regexp.MustCompile(`eventbus_\w+`)
	typeLine    = regexp.MustCompile(`(?m)^# TYPE (eventbus_\w+) (\w+)$`)
	metricRow   = regexp.MustCompile("(?m)^\\| `(eventbus_\\w+)` \\| (\\w+) \\|([^|]*)\\|")
	logRow      = regexp.MustCompile(`(?m)^\| (?:error|warn|info) \|([^|]*)\|`)
	selector    = regexp.MustCompile(`(eventbus_\w+)\{([^}]*)\}`)
	labelEquals = regexp.MustCompile(`(\w+)="[^"]*"`)
	codeSpan    = regexp.MustCompile("`([^`]+)`")
)

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// captures returns the first group of each match.
func captures(pattern *regexp.Regexp, text string) (all []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return all
}

// scrape returns the metrics of a bus that has sources and a schema and has refused requests, so that no metric is missing.
func scrape(t *testing.T) (text string) {
	bus := apptest.Start(t)
	bus.Do(http.MethodGet, "/subscriptions/none", "").Want(http.StatusNotFound)
	bus.Do(http.MethodPut, "/sources/repo", `{"kind": "github", "secrets": ["hush"]}`).Want(http.StatusCreated)
	bus.Do(http.MethodPost, "/sources/repo/events", "{}").Want(http.StatusUnauthorized)
	bus.Do(http.MethodPut, "/buses/default/types/order.paid", `{"schema": {}, "validation": "warn"}`).Want(http.StatusCreated)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	bus.Do(http.MethodPut, "/sources/orders", `{"kind": "nats", "url": "nats://`+silent.Addr().String()+`", "stream": "ORDERS"}`).Want(http.StatusCreated)
	apptest.Eventually(t, "a scrape that the store answered in time", func() bool {
		text = bus.Do(http.MethodGet, "/metrics", "").Want(http.StatusOK).Body
		return strings.Contains(text, "eventbus_store_bytes") && strings.Contains(text, "eventbus_source_reader_state")
	})
	return text
}

// samples returns the labels of each sample with the given name.
func samples(scraped, name string) []string {
	return captures(regexp.MustCompile(`(?m)^`+name+`(?:\{(.*)\})? `), scraped)
}

func TestManualListsEveryMetric(t *testing.T) {
	type shape struct{ kind, labels string }
	scraped, served, documented := scrape(t), map[string]shape{}, map[string]shape{}
	for _, match := range typeLine.FindAllStringSubmatch(scraped, -1) {
		labels := samples(scraped, match[1]+"(?:_count)?")[0]
		served[match[1]] = shape{match[2], strings.Join(captures(labelEquals, labels), " ")}
	}
	for _, match := range metricRow.FindAllStringSubmatch(read(t, manual), -1) {
		documented[match[1]] = shape{match[2], strings.Join(captures(codeSpan, match[3]), " ")}
	}
	names := maps.Clone(served)
	maps.Copy(names, documented)
	for name := range names {
		if served[name] != documented[name] {
			t.Errorf("%s is served as %q and documented as %q", name, served[name], documented[name])
		}
	}
}

func TestQueriesSelectRealSeries(t *testing.T) {
	scraped := scrape(t)
	for _, file := range []string{manual, "alerts.yml"} {
		text := read(t, file)
		for _, name := range metricName.FindAllString(text, -1) {
			if samples(scraped, name) == nil && !slices.Contains(captures(typeLine, scraped), name) {
				t.Errorf("%s names %s, which is not served", file, name)
			}
		}
		for _, match := range selector.FindAllStringSubmatch(text, -1) {
			for _, label := range labelEquals.FindAllString(match[2], -1) {
				if !strings.Contains(strings.Join(samples(scraped, match[1]), ","), label) {
					t.Errorf("%s selects %s, which matches no series", file, match[0])
				}
			}
		}
	}
}

// People search and alert by a message's text.
func TestManualQuotesRealLogMessages(t *testing.T) {
	var code strings.Builder
	err := fs.WalkDir(os.DirFS("../internal"), ".", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			code.WriteString(read(t, "../internal/"+path))
		}
		return err
	})
	messages := captures(codeSpan, strings.Join(captures(logRow, read(t, manual)), " "))
	if err != nil || len(messages) == 0 {
		t.Fatalf("found %d messages in the manual: %v", len(messages), err)
	}
	for _, message := range messages {
		if !strings.Contains(code.String(), strconv.Quote(message)) {
			t.Errorf("nothing logs %q", message)
		}
	}
}
