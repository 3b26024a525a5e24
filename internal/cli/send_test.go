package cli

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/event"
)

// behind puts a proxy in front of the shell's bus. It passes on the requests that intercept does not answer.
func (sh shell) behind(intercept func(http.ResponseWriter, *http.Request) bool) (shell, *httptest.Server) {
	target, _ := url.Parse(sh.variables["EVENTBUS_URL"])
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.ErrorLog = log.New(io.Discard, "", 0)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !intercept(w, r) {
			forward.ServeHTTP(w, r)
		}
	}))
	sh.t.Cleanup(proxy.Close)
	return sh.with("EVENTBUS_URL", proxy.URL), proxy
}

func (sh shell) stored() []resource.StoredEvent {
	sh.t.Helper()
	return decoded[resource.StoredEvent](sh.ok("tail", "--from", "earliest", "--no-follow", "-o", "json"))
}

// wantOrders fails unless the log holds the first n orders, each once and in order.
func (sh shell) wantOrders(n int) {
	sh.t.Helper()
	stored := sh.stored()
	for i, s := range stored {
		if want := fmt.Sprint("o", i+1); s.Event.ID() != want {
			sh.t.Fatalf("event %d is %s, want %s", i+1, s.Event.ID(), want)
		}
	}
	if len(stored) != n {
		sh.t.Fatalf("the log has %d events, want %d", len(stored), n)
	}
}

func TestSendFromFlags(t *testing.T) {
	sh, _ := online(t)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("{\"é\": 1.10}\r\n")
	sh.ok("send", "-t", "a", "-a", "region=eu", "--subject", "s", "-d", "@"+sh.file("data.json", utf16)).says("1 event accepted", "position")
	sh.ok("send", "-t", "a", "-a", "time=2020-01-01T00:00:00+01:00", "-d", "hello")
	sh.pipe("\xff\x00\x01", "send", "-t", "a", "--id", "mine", "-d", "@-").exits(0)
	sh.start("send", "-t", "a", "-d", "{total: 1}").exits(1).says("not valid JSON", "--content-type text/plain")
	sh.start("send", "-t", "a", "--bus", "defalt").exits(1).says(`did you mean "default"?`)

	stored := sh.stored()
	for i, want := range []string{
		`"region":"eu","subject":"s","time":"20`,
		`"time":"2020-01-01T00:00:00+01:00","datacontenttype":"text/plain; charset=utf-8","data":"hello"`,
		`"datacontenttype":"application/octet-stream","data_base64":"/wAB"`,
	} {
		if got := string(stored[i].Event.AppendJSON(nil)); !strings.Contains(got, want) {
			t.Errorf("%s lacks %s", got, want)
		}
	}
	if a, b := stored[0].Event, stored[1].Event; a.ID() == b.ID() || a.Data().Bytes != `{"é":1.10}` {
		t.Errorf("ids %s and %s, data %s", a.ID(), b.ID(), a.Data().Bytes)
	}
}

func TestSendSplitsAFilePastBothLimitsOfARequest(t *testing.T) {
	sh, _ := online(t)
	content := orders(event.MaxBatchEvents + 1)
	for i := range 9 {
		content += strings.Replace(order(1002+i, 0), "0}", `"`+strings.Repeat("x", 1_000_000)+`"}`, 1)
	}
	sh.ok("send", sh.file("many.ndjson", content)).says("1,010 events accepted, from position")
	sh.wantOrders(1010)
}

func TestSendTakesWhatTailPrints(t *testing.T) {
	sh, _ := online(t)
	sh.ok("buses", "create", "other", "--dedup-window", "1m", "--max-bytes", "64MiB")
	sh.pipe(orders(2)+order(1, 1), "send", "--bus", "other").exits(0).says("3 events accepted; the bus already had 1 of them")
	sh.pipe(sh.ok("tail", "--bus", "other", "--no-follow", "-o", "json").stdout.String(), "send").exits(0)
	sh.wantOrders(2)
}

func TestAMistakeInAFileSendsNothing(t *testing.T) {
	sh, _ := online(t)
	good, bad := sh.file("a.json", orders(3)), sh.file("b.yaml", "id: 007\nsource: /s\ntype: t\n---\nid: 2\nsource: /s\ntype: t\ntime: noon\n")
	sh.start("send", good, bad).exits(1).says("0 events accepted", bad+":8: /time:")
	sh.start("send", good, "missing.json").exits(1).says("missing.json")
	sh.start("send", sh.file("empty.json", "")).exits(1).says("holds no event")
	sh.start("send", sh.file("large.json", strings.Replace(order(1, 0), "0}", `"`+strings.Repeat("x", event.MaxSize)+`"}`, 1))).
		exits(1).says("large.json:1:", "over the limit")
	sh.wantOrders(0)
}

func TestSendStopsExactlyAtARefusedEvent(t *testing.T) {
	sh, _ := online(t)
	// Only the bus knows how far ahead deliverat may be.
	tooLate := strings.Replace(order(1201, 0), "{", `{"deliverat":"2200-01-01T00:00:00Z",`, 1)
	file := sh.file("e.ndjson", orders(1200)+tooLate+order(1202, 0))
	sh.start("send", file).exits(1).says("1,200 of 1,202 events accepted", file+":1201: /deliverat:", "--skip 1200")
	sh.wantOrders(1200)

	sh.ok("send", sh.file("e.ndjson", orders(1202)), "--skip", "1200").says("2 events accepted")
	j := sh.pipe(order(1203, 0)+"{\"id\": }\n"+order(1204, 0), "send", "-o", "json").exits(1).says("stdin:2:8:")
	if result := decoded[sendResult](j)[0]; result.Accepted != 1 || result.Error == "" {
		t.Errorf("got %+v", result)
	}
	sh.wantOrders(1203)
}

func TestSendHonoursRetryAfter(t *testing.T) {
	direct, _ := online(t)
	var status, refused, retried atomic.Int64
	sh, _ := direct.behind(func(w http.ResponseWriter, _ *http.Request) bool {
		code := status.Swap(0)
		if code == 0 {
			retried.Store(time.Now().UnixNano())
			return false
		}
		refused.Store(time.Now().UnixNano())
		w.Header().Set("Retry-After", "1")
		http.Error(w, `{"detail": "busy"}`, int(code))
		return true
	})
	status.Store(http.StatusTooManyRequests)
	sh.pipe(order(1, 0), "send").exits(0).says("busy; trying again in 1s").omits("twice")
	if waited := time.Duration(retried.Load() - refused.Load()); waited < time.Second {
		t.Errorf("it tried again after %s", waited)
	}
	status.Store(http.StatusServiceUnavailable)
	sh.pipe(order(2, 0), "send").exits(0).says("may be stored twice")
	status.Store(http.StatusServiceUnavailable)
	sh.pipe(order(3, 0), "send", "--retry-for", "0").exits(1).says("0 events accepted", "1 event may be stored too", "--retry-for")
	direct.wantOrders(2)
}

func TestSendHalvesBatchesForAProxyWithALowerLimit(t *testing.T) {
	direct, _ := online(t)
	sh, _ := direct.behind(func(w http.ResponseWriter, r *http.Request) bool {
		if r.ContentLength > 1000 {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		}
		return r.ContentLength > 1000
	})
	large := strings.Replace(order(51, 0), "0}", `"`+strings.Repeat("x", 1000)+`"}`, 1)
	sh.start("send", sh.file("e.json", orders(50)+large+order(52, 0))).exits(1).says("50 of 52 events accepted", "e.json:51:")
	direct.wantOrders(50)
}

func TestSendPassesOnASlowPipeAndCountsWhenInterrupted(t *testing.T) {
	sh, _ := online(t)
	r, w := io.Pipe()
	defer w.Close()
	send := sh.startWith(r, "send")
	fmt.Fprint(w, order(1, 0))
	sh.until("o1", "tail", "--no-follow")
	send.interrupt().exits(exitInterrupted).says("1 event accepted")
}

func TestTailResumesWithoutAGapOrARepeat(t *testing.T) {
	direct, bus := online(t)
	var down atomic.Bool
	sh, proxy := direct.behind(func(w http.ResponseWriter, _ *http.Request) bool {
		refuse := down.Load()
		if refuse {
			w.WriteHeader(http.StatusBadGateway)
		}
		return refuse
	})
	tail := sh.start("tail", "--count", "3", "--type", "order.paid", "-o", "json")
	tail.await("waiting for events")
	// The first outage comes before any event has given it a position.
	for i := range 2 {
		down.Store(true)
		proxy.CloseClientConnections()
		tail.await(strings.Repeat("(?s:.*)reconnecting", i+1))
		bus.Publish(order(i+1, 0), `{"id":"x","source":"s","type":"other"}`)
		down.Store(false)
		tail.await(fmt.Sprint(`"o`, i+1))
	}
	bus.Publish(order(3, 0))
	var ids []string
	for _, stored := range decoded[resource.StoredEvent](tail.exits(0)) {
		ids = append(ids, stored.Event.ID())
	}
	if got := strings.Join(ids, " "); got != "o1 o2 o3" {
		t.Errorf("got %s", got)
	}
}

func TestTailSelects(t *testing.T) {
	sh, bus := online(t)
	receipts := bus.Publish(orders(12))
	sh.ok("tail", "--no-follow").says("id o3 ", "id o12 ", `{"total":12}`).omits("id o2 ")
	sh.ok("tail", "--from", receipts[1].Position.String(), "--to", receipts[2].Position.String()).says("id o2 ", "id o3 ").omits("id o1 ", "id o4 ")
	sh.ok("tail", "--from", "1h", "--id", "o1", "--no-follow", "-v").says(`"total": 1`).omits("id o2 ")
	tail := sh.start("tail", "-n", "1")
	tail.await("id o12 ")
	bus.Publish(order(13, 0))
	tail.await("id o13 ")
	tail.interrupt().exits(0).omits("id o11 ")
}
