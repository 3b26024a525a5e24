package client

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// The commands' tests run this package against a real bus. These cover what only something in front of one does.

func against(t *testing.T, handler http.HandlerFunc) *Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := New(Config{URL: strings.TrimPrefix(server.URL, "http://") + "/prefix/", Token: "secret"})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestPagesAreFollowedUnderAPrefixAndPastEmptyOnes(t *testing.T) {
	c := against(t, func(w http.ResponseWriter, r *http.Request) {
		after := r.URL.Query().Get("after")
		if r.URL.Path != "/prefix/statuses" || r.URL.Query().Get("q") != "a&b" {
			t.Errorf("asked for %s", r.URL)
		}
		if len(after) < 2 {
			w.Header().Set("Link", `</statuses?after=x`+after+`>; rel="next"`)
		}
		fmt.Fprint(w, map[string]string{"": `[{"id":"a"}]`, "x": `[]`, "xx": `[{"id":"b"}]`}[after])
	})
	got, err := Collect(c.Statuses(t.Context(), SubscriptionQuery{Search: "a&b"}, ""), 0)
	if err != nil || len(got) != 2 || got[1].ID != "b" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestARedirectIsReportedAndNotFollowed(t *testing.T) {
	c := against(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) })
	if _, err := c.Publish(t.Context(), DefaultBus); err == nil || !strings.Contains(err.Error(), "302 Found, pointing to /login") {
		t.Errorf("got %v", err)
	}
}

func TestRetryAfterMayBeADate(t *testing.T) {
	c := against(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	if wait, ok := Retryable(c.Ready(t.Context())); !ok || wait < 50*time.Minute || wait > time.Hour {
		t.Errorf("got %s, %t", wait, ok)
	}
}

func TestAnEndlessAnswerIsRefused(t *testing.T) {
	c := against(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(maxAnswer+1))
	})
	if _, err := c.Buses(t.Context()); err == nil || !strings.Contains(err.Error(), "over the limit of 256 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestAStreamSkipsOtherMessagesAndDropsOneCutShort(t *testing.T) {
	c := against(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, ":\n\nevent: error\ndata: {}\n\nid: 7-0\r\ndata: {\"position\":\r\ndata: \"7-0\"}\r\n\r\ndata: {\"position\":\"8-0\"}\n")
	})
	stream, err := c.Stream(t.Context(), "default", EventQuery{})
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	if stored, err := stream.Next(); err != nil || stored.Position.String() != "7-0" {
		t.Errorf("got %+v, %v", stored, err)
	}
	if _, err := stream.Next(); !errors.Is(err, errStreamEnded) {
		t.Errorf("got %v", err)
	}
}
