package delivery

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/eventbus/eventbus/pkg/event"
)

func TestAnswers(t *testing.T) {
	for name, c := range map[string]struct {
		answer       string
		status       int
		excerpt, err string
	}{
		"no content":      {answer: noContent, status: 204},
		"sized":           {answer: "HTTP/1.1 500 Oops\r\nContent-Length: 4\r\n\r\nbad\n", status: 500, excerpt: "bad"},
		"chunked":         {answer: "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nT: 1\r\n\r\n", status: 200, excerpt: "ok"},
		"interim":         {answer: "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: <a>\r\n\r\n" + noContent, status: 204},
		"redirect":        {answer: "HTTP/1.1 307 Moved\r\nLocation: /other\r\nContent-Length: 0\r\n\r\n", status: 307},
		"upgrade":         {answer: "HTTP/1.1 101 Switching Protocols\r\n\r\n", status: 101},
		"hanging body":    {answer: "HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nhalf", status: 200, excerpt: "half"},
		"broken chunks":   {answer: "HTTP/1.1 202 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n", status: 202},
		"a second answer": {answer: "HTTP/1.1 500 No\r\nContent-Length: 0\r\n\r\n" + noContent, status: 500},
		"not HTTP":        {answer: "SSH-2.0-server\r\n", err: "not valid HTTP"},
		"huge headers":    {answer: "HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", maxAnswerHead) + "\r\n\r\n", err: "64 KiB"},
		"endless interim": {answer: strings.Repeat("HTTP/1.1 102 Processing\r\n\r\n", 5000), err: "64 KiB"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := endpointFor(t, Target{URL: answering(t, c.answer), Timeout: time.Hour})
			for range 2 { // the first answer must leave nothing behind
				r := e.Send(t.Context(), message())
				if r.Status != c.status || r.Excerpt != c.excerpt || (r.Err == nil) != (c.err == "") || !strings.Contains(fmt.Sprint(r.Err), c.err) {
					t.Fatalf("got %+v", r)
				}
			}
		})
	}
}

var oddHeaders = []string{
	"Transfer-Encoding: identity", "Transfer-Encoding: gzip, chunked", "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked",
	"Content-Length: 2, 2", "Content-Length: 2\r\nContent-Length: 3", "Content-Length: -1", "Content-Length:",
	"Transfer-Encoding: chunked\r\nTrailer: Content-Length", "no colon", " X: folded", "X: \x00",
	"no colon\r\nX: " + strings.Repeat("x", 10_000),
}

func TestTheStatusCountsWhateverTheFraming(t *testing.T) {
	for _, header := range oddHeaders {
		for head, want := range map[string]Result{
			"HTTP/1.1 200 OK\r\n" + header:                                   {Status: 200},
			"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 202 OK\r\n" + header:      {Status: 202},
			"HTTP/1.1 100 Continue\r\n" + header + "\r\n\r\nHTTP/1.1 500 No": {Status: 500},
			"HTTP/1.1 429 Wait\r\n" + header + "\r\nretry-after: 7":          {Status: 429, RetryAfter: 7 * time.Second},
		} {
			closed := make(chan bool, 1)
			url := rawSink(t, func(p peer) { closed <- p.readRequest() && p.say(head+"\r\n\r\nok") && !p.readRequest() })
			got := endpointFor(t, Target{URL: url, Timeout: patience}).Send(t.Context(), message())
			if got.Status != want.Status || got.RetryAfter != want.RetryAfter || got.Err != nil || !await(t, closed) {
				t.Errorf("%.90q gave %+v", head, got)
			}
		}
	}
}

func TestAStatusDoesNotCountUntilTheHeadersEnd(t *testing.T) {
	for _, answer := range []string{
		"HTTP/1.1 200 OK", "HTTP/1.1 200 OK\r\n", "HTTP/1.1 200 OK\r\nno colon\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 2, 2\r\n\r",
		"HTTP/1.1 100 Continue\r\nno colon\r\n\r\n", "HTTP/1.1 099 Odd\r\n\r\n" + noContent, "ICY 200 OK\r\n\r\n",
		"HTTP/1.1 200 OK\r\nno colon\r\nX: " + strings.Repeat("x", maxAnswerHead) + "\r\n\r\n",
	} {
		url := rawSink(t, func(p peer) { _ = p.readRequest() && p.say(answer) })
		if got := endpointFor(t, Target{URL: url}).Send(t.Context(), message()); got.Status != 0 || got.Err == nil {
			t.Errorf("%.90q gave %+v", answer, got)
		}
	}
}

// recorded is a connection whose other end has said all that it will.
type recorded struct {
	net.Conn
	said io.Reader
}

func (r recorded) Read(p []byte) (int, error)    { return r.said.Read(p) }
func (recorded) SetReadDeadline(time.Time) error { return nil }

// A status needs a whole head, however that is cut into packets, and a connection is kept only if net/http agrees.
func FuzzAnswer(f *testing.F) {
	for _, header := range oddHeaders {
		f.Add("HTTP/1.1 200 OK\r\n" + header + "\r\n\r\nok")
	}
	f.Add("HTTP/1.1 100 Continue\r\n\r\n" + noContent)
	f.Fuzz(func(t *testing.T, text string) {
		read := func(said io.Reader) (status int, keepAlive bool) {
			a := answers.Get().(*answer)
			defer a.release()
			if a.read(recorded{said: said}, time.Time{}) != nil {
				return 0, false
			}
			return a.status, a.keepAlive
		}
		status, keepAlive := read(strings.NewReader(text))
		if piecemeal, _ := read(iotest.OneByteReader(strings.NewReader(text))); piecemeal != status {
			t.Errorf("the status is %d at once, and %d byte by byte", status, piecemeal)
		}
		if status != 0 && !strings.Contains(text, "\n\r\n") && !strings.Contains(text, "\n\n") {
			t.Errorf("%d counted before the headers ended", status)
		}
		if _, err := http.ReadResponse(bufio.NewReader(strings.NewReader(text)), nil); err != nil && keepAlive { //nolint:bodyclose // It is a string.
			t.Errorf("the connection was kept despite: %v", err)
		}
	})
}

func TestEndlessBodyIsSuccess(t *testing.T) {
	url := rawSink(t, func(p peer) {
		for ok := p.readRequest() && p.say("HTTP/1.1 200 OK\r\n\r\n"); ok; {
			ok = p.say(strings.Repeat("é", 1000))
		}
	})
	result := mustSend(t, endpointFor(t, Target{URL: url, Timeout: time.Hour}), message())
	if len(result.Excerpt) > maxExcerpt {
		t.Errorf("the excerpt has %d bytes", len(result.Excerpt))
	}
}

func TestAnswerBeforeTheRequestIsWritten(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusRequestEntityTooLarge) })
	large := must(event.Parse(fmt.Appendf(nil, `{"id":"1","source":"/","type":"t","data":%q}`, strings.Repeat("x", 1e6))))
	var m Message
	for range 16 {
		m.Events = append(m.Events, large)
	}
	if result := endpointFor(t, Target{URL: url, Mode: Batch}).Send(t.Context(), m); result.Status != http.StatusRequestEntityTooLarge {
		t.Errorf("got %+v", result)
	}
}

func TestTimeoutAndCancellation(t *testing.T) {
	arrived := make(chan bool, 10)
	url := rawSink(t, func(p peer) {
		_, err := p.reader.ReadByte()
		arrived <- err == nil
		_, _ = io.Copy(io.Discard, p)
	})
	for _, url := range []string{url, strings.Replace(url, "http", "https", 1)} {
		ctx, cancel := context.WithCancel(t.Context())
		results := make(chan Result)
		go func() { results <- endpointFor(t, Target{URL: url, Timeout: time.Hour}).Send(ctx, message()) }()
		await(t, arrived)
		cancel()
		if result := await(t, results); !errors.Is(result.Err, context.Canceled) {
			t.Errorf("a cancelled attempt gave %+v", result)
		}
	}
	result := endpointFor(t, Target{URL: url, Timeout: 50 * time.Millisecond}).Send(t.Context(), message())
	if !strings.Contains(fmt.Sprint(result.Err), "no answer within 50ms") || result.Duration < 50*time.Millisecond {
		t.Errorf("a hanging sink gave %+v", result)
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"120": 2 * time.Minute, "86401": maxRetryAfter, "99999999999999999999999": maxRetryAfter, "-5": 0, "soon": 0, "": 0,
		"Tue, 01 Jan 2030 00:01:00 GMT": time.Minute, "Mon, 31 Dec 2029 00:00:00 GMT": 0, "Sat, 01 Jan 2050 00:00:00 GMT": maxRetryAfter,
	} {
		if got := parseRetryAfter(value, now); got != want {
			t.Errorf("%q gave %s, want %s", value, got, want)
		}
	}
	for status, want := range map[int]time.Duration{429: 7 * time.Second, 503: 7 * time.Second, 500: 0} {
		url := answering(t, fmt.Sprintf("HTTP/1.1 %d Wait\r\nRetry-After: 7\r\nContent-Length: 0\r\n\r\n", status))
		if got := endpointFor(t, Target{URL: url}).Send(t.Context(), message()).RetryAfter; got != want {
			t.Errorf("%d gave %s, want %s", status, got, want)
		}
	}
}

func TestDelay(t *testing.T) {
	retry := Retry{Backoff: time.Second, MaxBackoff: time.Hour}
	for failed, most := range map[int]time.Duration{0: time.Second, 1: time.Second, 3: 4 * time.Second, 13: time.Hour, 1 << 30: time.Hour} {
		seen := map[time.Duration]bool{}
		for range 100 {
			delay := retry.Delay(failed)
			if seen[delay] = true; delay > most || delay < most*3/4 {
				t.Fatalf("after %d failures: %s", failed, delay)
			}
		}
		if len(seen) < 50 {
			t.Errorf("after %d failures: only %d different delays", failed, len(seen))
		}
	}
}

func TestEchoedSecretsAreMasked(t *testing.T) {
	echo := serve(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		fmt.Fprintf(w, "%s|%s|%s|%s|%s:%q|%s", r.RequestURI, strings.ReplaceAll(r.URL.Path, "/", `\/`),
			r.Header.Get("Authorization"), r.Header.Get("X-Api-Key"), user, password, r.Header.Get("X-Team"))
	})
	target := Target{
		URL: echo + "/hooks/T01?code=c0de", Headers: map[string]string{"X-Api-Key": "k3y", "X-Team": "growth"},
		Credential: &Credential{Type: Plain, Identifier: "bus", Secret: `pa"ss`},
	}
	const want = `********?********|********|Basic ********|********|bus:"********"|growth`
	if got := mustSend(t, endpointFor(t, target), message()).Excerpt; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	target.Credential = &Credential{Type: AccessToken, AccessToken: "t0ken"}
	if got := mustSend(t, endpointFor(t, target), message()).Excerpt; !strings.Contains(got, "Bearer ********") {
		t.Errorf("got %s", got)
	}
}

func TestErrorsOmitThePath(t *testing.T) {
	mirror := rawSink(t, func(p peer) { _, _ = io.Copy(p, p) })
	hangUp := rawSink(t, func(peer) {})
	for _, url := range []string{mirror, hangUp, strings.Replace(hangUp, "http", "https", 1)} {
		result := endpointFor(t, Target{URL: url + "/s3cret?s3cret"}).Send(t.Context(), message())
		if result.Err == nil || strings.Contains(result.Err.Error(), "s3cret") {
			t.Errorf("got %+v", result)
		}
	}
}

func TestExcerptIsBoundedTextWithNoPartOfASecret(t *testing.T) {
	const secret = "QZXQZXQZXQZXQZXQZXQZX"
	pieces := rapid.SampledFrom([]string{secret, "a", "é", "\xff", "\x1b[2J", "\u202e", strings.Repeat("b", 97)})
	rapid.Check(t, func(t *rapid.T) {
		body := strings.Join(rapid.SliceOfN(pieces, 0, 80).Draw(t, "pieces"), "")
		cut := rapid.IntRange(0, len(body)).Draw(t, "cut")
		got := secrets{secret}.excerpt([]byte(body[:cut]), cut == len(body))
		if len(got) > maxExcerpt || !utf8.ValidString(got) || strings.ContainsAny(got, "QZX\x1b\u202e") {
			t.Fatalf("got %q", got)
		}
	})
}
