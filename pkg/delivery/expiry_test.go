package delivery

import (
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
)

var keepAlives = map[string]time.Duration{
	"timeout=5": 4 * time.Second, "timeout=5, max=100": 4 * time.Second, `max=9,Timeout = "2"`: time.Second,
	"timeout=1": time.Second / 2, "timeout=0": minIdleLimit, "timeout=4294967295": idleTimeout,
	"": 0, "max=5": 0, "timeout": 0, "timeout=-1": 0, "timeout=soon": 0, "timeout=99999999999999999999": 0,
}

func TestParseKeepAlive(t *testing.T) {
	for value, want := range keepAlives {
		if got := parseKeepAlive(value); got != want {
			t.Errorf("%q gave %s, want %s", value, got, want)
		}
	}
}

func FuzzParseKeepAlive(f *testing.F) {
	for value := range keepAlives {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if got := parseKeepAlive(value); got != 0 && (got < minIdleLimit || got > idleTimeout) {
			t.Errorf("%q gave %s", value, got)
		}
	})
}

// The sinks of the next two tests are outside the bubble, so only the sender is on the virtual clock.
func TestKeepAliveTimeoutIsHonoured(t *testing.T) {
	for _, body := range []string{"", "ok"} { // an answer without a body is read by bareSuccess
		peers := make(chan string, 1)
		url := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Connection") == "keep-alive" { // as Apache does
				w.Header().Set("Keep-Alive", "timeout=5, max=100")
			}
			peers <- r.RemoteAddr
			_, _ = io.WriteString(w, body)
		})
		synctest.Test(t, func(t *testing.T) {
			e := endpointFor(t, Target{URL: url})
			peerAfter := func(pause time.Duration) string {
				time.Sleep(pause)
				mustSend(t, e, message())
				return await(t, peers)
			}
			first := peerAfter(0)
			for range 2 { // each answer starts the wait afresh
				if peerAfter(3900*time.Millisecond) != first {
					t.Errorf("body %q: the connection was given up early", body)
				}
			}
			if peerAfter(4*time.Second) == first {
				t.Errorf("body %q: the connection was used within a second of the sink's timeout", body)
			}
		})
	}
}

func TestABusyConnectionHasALifetime(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.RemoteAddr) })
	synctest.Test(t, func(t *testing.T) {
		e := endpointFor(t, Target{URL: url})
		peer, opened := mustSend(t, e, message()).Excerpt, time.Now()
		for replaced := 0; replaced < 3; {
			time.Sleep(time.Second)
			next, age := mustSend(t, e, message()).Excerpt, time.Since(opened)
			if next == peer && age >= time.Minute || next != peer && age < 45*time.Second {
				t.Fatalf("after %s, a request came from %s, and the one before from %s", age, next, peer)
			}
			if next != peer {
				peer, opened, replaced = next, time.Now(), replaced+1
			}
		}
	})
}
