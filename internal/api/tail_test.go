package api_test

import (
	"bufio"
	"strconv"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/api"
	"github.com/eventbus/eventbus/internal/apptest"
)

func TestTail(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	const path = "/buses/default/events"
	old := b.Publish(order("old"))[0]
	live, whole := b.Tail(path+"?source=/shop"), b.Tail(path+"?from=earliest")
	b.Publish(`{"id":"other","source":"/other","type":"t"}`, "{\"id\":\"new\",\"source\":\"/shop\",\"type\":\"t\",\"data\":[\n\n1\r]}")
	resumed := b.Tail(path+"?from=earliest", "Last-Event-ID", old.Position.String())

	for want, next := range map[string]func() (string, string){"new": live, "old": whole, "other": resumed} {
		id, data := next()
		if !strings.Contains(data, `"position":"`+id+`"`) || !strings.Contains(data, `"id":"`+want+`"`) || !strings.HasSuffix(data, "}}") {
			t.Errorf("got %s: %s, want the event %s", id, data, want)
		}
	}
	b.Do("GET", path+"?limit=1", "", "Accept", "text/event-stream").Want(400, "no end")
	b.Do("GET", path+"?limit=1", "", "Accept", "application/json;q=0, Text/Event-Stream; q=0.5").Want(400, "no end")
	b.Do("GET", path+"?limit=1", "", "Accept", "text/event-stream;q=0, application/json").Want(200, `"position"`)
	b.Do("GET", "/buses/nowhere/events", "", "Accept", "text/event-stream").Want(404)

	b.Stop()
	if id, data := live(); id != "" || data != "" {
		t.Errorf("after the stop: %s, %s", id, data)
	}
}

func TestTailOfADeletedBusEndsWithAProblem(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	b.Do("PUT", "/buses/shop", "").Want(201)
	next := b.Tail("/buses/shop/events")
	b.Do("DELETE", "/buses/shop", "").Want(200)
	if _, data := next(); !strings.Contains(data, `"status":404`) {
		t.Errorf("got %s", data)
	}
}

func TestTailLimit(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	for range api.MaxTails {
		b.Tail("/buses/default/events")
	}
	wantRetry(t, b.Do("GET", "/buses/default/events", "", "Accept", "text/event-stream").Want(429, "live tails"))
	b.Publish(order("1"))
}

func wantRetry(t *testing.T, r apptest.Response) {
	t.Helper()
	if r.Header.Get("Retry-After") == "" {
		t.Errorf("a %d without Retry-After", r.Status)
	}
}

// firstID opens a tail and cuts it after its first line, which must be an id.
func firstID(t *testing.T, b *apptest.Bus, path string) string {
	t.Helper()
	response, conn := halfClosed(t, b, "GET "+path, "text/event-stream", "") //nolint:bodyclose // Its connection is closed.
	defer conn.Close()
	line, err := bufio.NewReader(response.Body).ReadString('\n')
	id, found := strings.CutPrefix(strings.TrimSpace(line), "id: ")
	if !found {
		t.Fatalf("%s starts with %q, %v", path, line, err)
	}
	return id
}

func TestATailThatIsCutBeforeItsFirstEventResumesWithoutAGap(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	const path = "/buses/default/events"
	resumes := func(query, id, want string) {
		t.Helper()
		if _, data := b.Tail(path+query, "Last-Event-ID", id)(); !strings.Contains(data, `"id":"`+want+`"`) {
			t.Errorf("%q resumed after %s with %s, want the event %s", query, id, data, want)
		}
	}
	ofEmptyLog := firstID(t, b, path)
	second := b.Publish(order("1"), order("2"))[1].Position.String()
	resumes("", ofEmptyLog, "1")

	for query, want := range map[string]string{"?from=earliest": "1", "?from=" + second: "2"} {
		resumes(query, firstID(t, b, path+query), want)
	}
	for i, query := range []string{"", "?from=latest", "?source=/shop"} {
		id, missed := firstID(t, b, path+query), "missed"+strconv.Itoa(i)
		b.Publish(order(missed))
		resumes(query, id, missed)
	}
	if id := firstID(t, b, path+"?after="+second); id != second {
		t.Errorf("a tail after %s starts with the id %s", second, id)
	}
}
