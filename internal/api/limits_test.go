package api_test

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/api"
	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/pkg/event"
)

func statusOn(t *testing.T, conn net.Conn) int {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

const postEvents = "POST /events HTTP/1.1\r\nHost: localhost\r\n"

// TestLimits passes each limit, and bounds what the refusal allocates. It is not
// parallel, so that it counts only its own allocations.
func TestLimits(t *testing.T) {
	const memoryCap = 48 << 20
	b, sink := start(t)
	b.Subscribe(`{"name": "s", "sink": "` + sink.URL + `"}`)
	withData := func(data string) string { return `{"id":"1","source":"/s","type":"t","data":` + data + `}` }
	withFilter := func(filter string) string { return `{"sink": "` + sink.URL + `", "filter": ` + filter + `}` }
	gigabyte := strings.Repeat(gzipped(strings.Repeat(" ", 1<<20)), 1<<10)
	aliases := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d,", i), 8))
	}
	for _, c := range []struct {
		name, path, body string
		gzip             bool
		status           int
		limit            any
	}{
		{"event", "/events", withData(`"` + strings.Repeat("x", event.MaxSize) + `"`), false, 413, "limit"},
		{"events", "/events", strings.Repeat(withData("1"), event.MaxBatchEvents+1), false, 413, event.MaxBatchEvents},
		{"nesting", "/events", withData(strings.Repeat("[", 1<<20)), false, 400, event.MaxDepth},
		{"decompressed", "/events", gigabyte, true, 413, event.MaxRequestSize},
		{"document", "/subscriptions", gigabyte, true, 413, api.MaxDocumentSize},
		{"subscription", "/subscriptions", withFilter(`{"tag": "` + strings.Repeat("x", 300<<10) + `"}`), false, 413, "256 KiB"},
		{"expression", "/subscriptions", withFilter(`{"sql": "type = '` + strings.Repeat("x", 64<<10) + `'"}`), false, 400, 65536},
		{"filter nesting", "/subscriptions", withFilter(strings.Repeat(`{"not":`, 65) + `{"tag": "a"}` + strings.Repeat("}", 65)), false, 400, 64},
		{"YAML", "/evaluate", "{config: [" + strings.Repeat("1,", 1<<19) + "]}", false, 413, "256 KiB"},
		{"YAML aliases", "/evaluate", aliases, false, 400, "alias"},
		{"last", "/evaluate", fmt.Sprintf(`{"last": %d}`, bus.MaxSample+1), false, 400, bus.MaxSample},
		{"positions", "/subscriptions/s/deadletters/redrive", `{"positions": [` + strings.Repeat(`"1-0",`, bus.MaxPage) + `"1-0"]}`, false, 400, bus.MaxPage},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		b.Do("POST", c.path, c.body, "Content-Encoding", map[bool]string{true: "gzip"}[c.gzip]).Want(c.status, fmt.Sprint(c.limit))
		if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > memoryCap {
			t.Errorf("%s: the refusal allocated %d MiB", c.name, (after.TotalAlloc-before.TotalAlloc)>>20)
		}
	}

	// Each of these is refused though it never ends.
	for request, want := range map[string]int{
		postEvents + fmt.Sprintf("Content-Length: %d\r\n\r\n", event.MaxRequestSize+1):                                 413,
		postEvents + "Transfer-Encoding: chunked\r\n\r\nFFFFFFF\r\n" + strings.Repeat(" ", event.MaxRequestSize+1<<19): 413,
		postEvents + "Ce-Subject: " + strings.Repeat("x", 100<<10):                                                     431,
	} {
		if got := statusOn(t, b.Dial(request)); got != want {
			t.Errorf("%.70q: got %d, want %d", request, got, want)
		}
	}
	b.Do("POST", "/events", order("1")+strings.Repeat(" ", event.MaxRequestSize-len(order("1")))).Want(202)
}

func TestBodiesInFlightAreBounded(t *testing.T) {
	b := apptest.Start(t)
	holds := func(bytes int) func() bool {
		return func() bool {
			return strings.Contains(b.Do("GET", "/metrics", "").Body, fmt.Sprintf("\neventbus_http_body_bytes %g\n", float64(bytes)))
		}
	}
	var stalled []net.Conn
	for range api.MaxBodyMemory/event.MaxRequestSize - 1 {
		stalled = append(stalled, b.Dial(postEvents+fmt.Sprintf("Content-Length: %d\r\n\r\n", event.MaxRequestSize)+strings.Repeat(" ", 1<<20+1)))
		apptest.Eventually(t, "the body to be counted", holds(len(stalled)*event.MaxRequestSize))
	}
	// A large body no longer fits beside its own first megabyte, and a small one does.
	large := gzipped(order("1") + strings.Repeat(" ", 2<<20))
	wantRetry(t, b.Do("POST", "/events", large, "Content-Encoding", "gzip").Want(429, "in flight"))
	b.Do("POST", "/events", order("1")).Want(202)

	for _, conn := range stalled {
		conn.Close()
	}
	apptest.Eventually(t, "the memory to be given back", holds(0))
	b.Do("POST", "/events", large, "Content-Encoding", "gzip").Want(202)
	b.Do("GET", "/metrics", "").Want(200, `eventbus_http_refusals_total{code="429"} 1`)
}
