package client

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

func answerOf(messages int) string {
	const message = `{"receipt":"%032x","position":"%[1]d-0","attempt":2,"event":{"specversion":"1.0","id":"e%[1]d","source":"/","type":"t","data":{"b": 1.0,"a":"%s"}}}`
	var list []string
	for i := range messages {
		list = append(list, fmt.Sprintf(message, i+1, strings.Repeat("<", 1000)))
	}
	return `{"messages":[` + strings.Join(list, ",") + `],"lease":"1m30s","failed":[{"receipt":"x","detail":"malformed"}],"later":{}}` + "\n"
}

func TestAnAnswerIsReadExactlyAndWithFewAllocations(t *testing.T) {
	body := answerOf(100)
	got, err := readReceived(body)
	if err != nil || len(got.Messages) != 100 || got.Lease != 90*time.Second || got.Failed[0].Detail != "malformed" {
		t.Fatalf("got %d messages, %s, %v, %v", len(got.Messages), got.Lease, got.Failed, err)
	}
	m := got.Messages[9]
	if m.Receipt != fmt.Sprintf("%032x", 10) || m.Position.String() != "10-0" || m.Attempt != 2 || m.Event.ID() != "e10" ||
		m.Event.Data().Bytes != `{"b": 1.0,"a":"`+strings.Repeat("<", 1000)+`"}` {
		t.Errorf("got %+v", m)
	}
	if n := testing.AllocsPerRun(5, func() { _, _ = readReceived(body) }); n > 600 {
		t.Errorf("100 messages took %.0f allocations", n)
	}
}

func TestAnAnswerThatIsNotTheBussIsRefused(t *testing.T) {
	good := answerOf(1)
	for _, body := range []string{
		"", "<html>", "{}", `{"messages":[1],"lease":"1s"}`,
		strings.Replace(good, "1m30s", "soon", 1), strings.Replace(good, `"lease"`, `"least"`, 1),
		strings.Replace(good, `"1-0"`, `"first"`, 1), strings.Replace(good, `"id"`, `"di"`, 1),
	} {
		c := against(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
		if _, err := c.Receive(t.Context(), "jobs", ReceiveOptions{}); err == nil || !strings.Contains(err.Error(), "does not answer as a bus does") {
			t.Errorf("%.60s: got %v", body, err)
		}
	}
}

func FuzzReadReceived(f *testing.F) {
	f.Add(answerOf(2))
	f.Add(`{"messages":[]}`)
	f.Fuzz(func(t *testing.T, body string) {
		got, err := readReceived(body)
		for _, m := range got.Messages {
			if err != nil || m.Receipt == "" || got.Lease <= 0 || !json.Valid(m.Event.AppendJSON(nil)) {
				t.Errorf("got %+v, %s, %v", m, got.Lease, err)
			}
		}
	})
}

func TestGoroutinesThatShareAClientKeepTheirConnections(t *testing.T) {
	const goroutines = 50
	var mu sync.Mutex
	var together sync.WaitGroup
	connections := map[string]bool{}
	c := against(t, func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		connections[r.RemoteAddr] = true
		mu.Unlock()
		together.Done()
		together.Wait()
		fmt.Fprint(w, "{}")
	})
	for range 4 {
		together.Add(goroutines)
		var calls sync.WaitGroup
		for range goroutines {
			calls.Go(func() {
				if _, err := c.Ack(t.Context(), "jobs", []string{"r"}); err != nil {
					t.Error(err)
				}
			})
		}
		calls.Wait()
	}
	if len(connections) != goroutines {
		t.Errorf("%d goroutines used %d connections", goroutines, len(connections))
	}
}
