package delivery

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/eventbus/eventbus/pkg/event"
)

const (
	binaryReply     = "Ce-Specversion: 1.0\r\nCe-Id: r\r\nCe-Source: /sink\r\nCe-Type: done\r\n"
	structuredReply = "Content-Type: application/cloudevents+json\r\n"
	batchReply      = "Content-Type: application/cloudevents-batch+json\r\n"
)

func rawAnswer(status int, headers, body string) string {
	return fmt.Sprintf("HTTP/1.1 %d %s\r\n%sContent-Length: %d\r\n\r\n%s", status, http.StatusText(status), headers, len(body), body)
}

func chunked(headers, body string) string {
	return fmt.Sprintf("HTTP/1.1 200 OK\r\n%sTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", headers, len(body), body)
}

func TestWhichAnswersAreReplies(t *testing.T) {
	const none, data = "none", `{"b":1.10, "a":"<x>"}`
	large := strings.Repeat("x", 300_000)
	byEachRoute(t, func(t *testing.T, reach func(string, Target) *Endpoint) {
		for answer, want := range map[string]string{
			rawAnswer(200, binaryReply+"Content-Type: application/json\r\n", data): data,
			rawAnswer(200, binaryReply, ""):                                        "",
			rawAnswer(200, binaryReply, large):                                     large,
			chunked(binaryReply, large):                                            large,
			rawAnswer(200, structuredReply, eventJSON):                             data,
			rawAnswer(200, batchReply, "["+eventJSON+"]"):                          data,

			rawAnswer(200, "", ""):   none,
			rawAnswer(200, "", "ok"): none,
			rawAnswer(200, "Content-Type: application/json\r\n", eventJSON): none,
			rawAnswer(200, structuredReply, ""):                             none,
			rawAnswer(200, batchReply, "[]"):                                none,
			rawAnswer(201, structuredReply, eventJSON):                      none,
			rawAnswer(202, structuredReply, eventJSON):                      none,
			rawAnswer(202, binaryReply, ""):                                 none,
		} {
			e := reach(answering(t, answer), Target{})
			// The second request finds the connection as the first has left it.
			for range 2 {
				result, events := e.SendForReply(t.Context(), message(), nil)
				got := none
				if len(events) == 1 {
					got = events[0].Data().Bytes
				}
				if !result.OK() || got != want {
					t.Errorf("%.200q gave %.50q and %+v", answer, got, result)
				}
			}
		}
	})
}

func TestOnlyARequestThatPrefersAReplyGetsOne(t *testing.T) {
	prefers := make(chan string, 2)
	e := endpointFor(t, Target{URL: serve(t, func(w http.ResponseWriter, r *http.Request) {
		prefers <- r.Header.Get("Prefer")
		w.Header().Set("Ce-Type", "incomplete")
	})})
	if result, _ := e.SendForReply(t.Context(), message(), nil); result.OK() || await(t, prefers) != "reply" {
		t.Errorf("asking for a reply gave %+v", result)
	}
	if mustSend(t, e, message()); await(t, prefers) != "" {
		t.Error("a plain request asked for a reply")
	}
}

func TestRepliesThatFail(t *testing.T) {
	const cutOff = "HTTP/1.1 200 OK\r\n" + binaryReply + "Content-Length: 10\r\n\r\nhalf"
	cases := []struct {
		answer, want string
		invalid      bool
	}{
		{rawAnswer(200, structuredReply, "{"), "not valid", true},
		{rawAnswer(200, "Ce-Type: done\r\n", ""), "id", true},
		{rawAnswer(200, binaryReply+"Ce-Time: /path-hush\r\n", ""), "time", true},
		{rawAnswer(200, binaryReply+"Content-Encoding: gzip\r\n", "x"), "uncompressed", true},
		{rawAnswer(200, batchReply, "["+eventJSON+","+eventJSON+"]"), "2 events, and may have no more than the request's 1", true},
		{rawAnswer(200, binaryReply, strings.Repeat("x", event.MaxSize)), "limit", true},
		{"HTTP/1.1 200 OK\r\n" + binaryReply + "Content-Length: 9000000\r\n\r\n", "8 MiB", true},
		{chunked(binaryReply, strings.Repeat("x", event.MaxRequestSize+1)), "8 MiB", true},
		{cutOff, "broke off after 4 bytes", false},
		{strings.TrimSuffix(chunked(binaryReply, "half"), "0\r\n\r\n"), "broke off", false},
		{"HTTP/1.1 200 OK\r\n" + binaryReply + "Content-Length: 2, 2\r\n\r\nok", "", false},
	}
	byEachRoute(t, func(t *testing.T, reach func(string, Target) *Endpoint) {
		for _, c := range cases {
			sink := rawSink(t, func(p peer) { _ = p.readRequest() && p.say(c.answer) })
			result, events := reach(sink, Target{URL: "/path-hush"}).SendForReply(t.Context(), message(), nil)
			if result.OK() || events != nil || errors.Is(result.Err, ErrInvalidReply) != c.invalid ||
				!strings.Contains(result.Err.Error(), c.want) || strings.Contains(result.Err.Error(), "hush") {
				t.Errorf("%.200q gave %+v", c.answer, result)
			}
		}
		stalling := rawSink(t, func(p peer) { _ = p.readRequest() && p.say(cutOff) && p.readRequest() })
		result, _ := reach(stalling, Target{Timeout: 50 * time.Millisecond}).SendForReply(t.Context(), message(), nil)
		if result.OK() || !strings.HasPrefix(result.Err.Error(), "timeout") {
			t.Errorf("a reply that stalls gave %+v", result)
		}
	})
}

func TestAReplyMayTakeLongerThanAnotherBody(t *testing.T) {
	t.Parallel()
	byEachRoute(t, func(t *testing.T, reach func(string, Target) *Endpoint) {
		t.Parallel()
		head, body, _ := strings.Cut(rawAnswer(200, structuredReply, eventJSON), "\r\n\r\n")
		sink := rawSink(t, func(p peer) {
			if p.readRequest() && p.say(head+"\r\n\r\n") {
				time.Sleep(bodyWait + 50*time.Millisecond)
				p.say(body)
			}
		})
		if result, events := reach(sink, Target{}).SendForReply(t.Context(), message(), nil); len(events) != 1 {
			t.Errorf("got %+v", result)
		}
	})
}

func TestAReplyTakesMemoryAsItArrives(t *testing.T) {
	errFull := errors.New("full")
	send := func(answer string) (result Result, most int) {
		sink := rawSink(t, func(p peer) { _ = p.readRequest() && p.say(answer) })
		result, _ = endpointFor(t, Target{URL: sink}).SendForReply(t.Context(), message(), func(bytes int) error {
			if bytes > 100_000 {
				return errFull
			}
			most = bytes
			return nil
		})
		return result, most
	}
	if result, most := send(rawAnswer(200, binaryReply, strings.Repeat("x", 90_000))); !result.OK() || most < 90_000 {
		t.Errorf("a reply that fits took %d bytes, and gave %+v", most, result)
	}
	if result, _ := send(rawAnswer(200, binaryReply, strings.Repeat("x", 110_000))); !errors.Is(result.Err, errFull) {
		t.Errorf("one that does not gave %+v", result)
	}
	if _, most := send("HTTP/1.1 200 OK\r\n" + binaryReply + "Content-Length: 1000000\r\n\r\n"); most != firstReplyBuffer {
		t.Errorf("one that is only announced took %d bytes", most)
	}
}
