package delivery

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventbus/eventbus/internal/webhook"
)

func TestEndpointsShareConnections(t *testing.T) {
	const inFlight = 16
	var connections sync.Map
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		connections.Store(r.RemoteAddr, true)
		_, _ = io.WriteString(w, r.Header.Get("Webhook-Id"))
	})
	s := localSender(t, Config{})
	var workers sync.WaitGroup
	for worker := range inFlight {
		workers.Go(func() {
			for i := range 30 {
				m := message()
				m.ID = fmt.Sprint(worker, "-", i)
				if got := mustSend(t, must(s.Endpoint(Target{URL: url + "/" + m.ID}, nil)), m).Excerpt; got != m.ID {
					t.Errorf("%s got the answer to %s", m.ID, got)
				}
			}
		})
	}
	workers.Wait()
	count := 0
	for range connections.Range {
		count++
	}
	if count > inFlight {
		t.Errorf("%d connections for %d requests in flight", count, inFlight)
	}
}

func TestOldestIdleConnectionIsEvicted(t *testing.T) {
	s := localSender(t, Config{MaxIdleConns: 2})
	closed := make(chan int, 3)
	for i := range 3 {
		url := rawSink(t, func(p peer) {
			for p.readRequest() && p.say(noContent) {
			}
			closed <- i
		})
		mustSend(t, must(s.Endpoint(Target{URL: url}, nil)), message())
	}
	if first := await(t, closed); first != 0 || len(closed) > 0 {
		t.Errorf("connection %d was closed, and %d more", first, len(closed))
	}
	s.Close()
	await(t, closed)
	await(t, closed)
}

func TestIdleConnectionsExpire(t *testing.T) {
	url := must(webhook.ParseURL(answering(t, noContent)))
	dial := func() *conn { return newConn(url.Origin, must(net.Dial("tcp", url.Host)).(*net.TCPConn), 0) }
	first, second := dial(), dial()
	open := func(c *conn) bool { return c.socket.SetNoDelay(true) == nil }
	synctest.Test(t, func(t *testing.T) {
		p := newPool(10)
		expect := func(after time.Duration, firstOpen, secondOpen bool) {
			time.Sleep(after)
			synctest.Wait()
			if open(first) != firstOpen || open(second) != secondOpen {
				t.Errorf("open: %t and %t, want %t and %t", open(first), open(second), firstOpen, secondOpen)
			}
		}
		p.put(first)
		expect(idleTimeout/2, true, true)
		p.put(second)
		expect(idleTimeout/2, false, true)
		expect(idleTimeout/2, false, false)
		if p.take(url.Origin) != nil || len(p.origins) > 0 || p.sweeper != nil {
			t.Error("the empty pool holds on to something")
		}
	})
}

func TestClosedIdleConnectionCostsNoAttempt(t *testing.T) {
	for name, farewell := range map[string]func(peer){
		"closed":       func(peer) {},
		"reset":        func(p peer) { _ = p.Conn.(*net.TCPConn).SetLinger(0) },
		"told timeout": func(p peer) { p.say("HTTP/1.1 408 Request Timeout\r\nConnection: close\r\n\r\n") },
	} {
		t.Run(name, func(t *testing.T) {
			idle, gone := make(chan bool), make(chan bool)
			var requests atomic.Int32
			e := endpointFor(t, Target{URL: rawSink(t, func(p peer) {
				if p.readRequest() {
					requests.Add(1)
				}
				p.say(noContent)
				<-idle
				farewell(p)
				p.Close()
				gone <- true
			})})
			for range 3 {
				mustSend(t, e, message())
				idle <- true
				await(t, gone)
			}
			if requests.Load() != 3 {
				t.Errorf("the sink got %d requests", requests.Load())
			}
		})
	}
}

// hesitant does something before each write.
type hesitant struct {
	net.Conn
	first func()
}

func (h hesitant) Write(p []byte) (int, error) {
	h.first()
	return h.Conn.Write(p)
}

// The sink may also close between the check of an idle connection and the write.
func TestConnectionClosedJustBeforeTheWriteIsStale(t *testing.T) {
	checked, gone := make(chan bool), make(chan bool, 1)
	url := must(webhook.ParseURL(rawSink(t, func(p peer) {
		<-checked
		p.Close()
		gone <- true
	})))
	c := must(localSender(t, Config{}).dial(t.Context(), url.Origin, time.Now().Add(patience)))
	defer c.close()
	c.idleSince = time.Now()
	c.stream = hesitant{c.socket, func() {
		close(checked)
		await(t, gone)
	}}
	if err := c.roundTrip([]byte("POST / HTTP/1.1\r\n\r\n"), time.Now().Add(patience), answers.Get().(*answer)); !errors.Is(err, errStale) {
		t.Errorf("got %v", err)
	}
}

func TestStrayAnswerDoesNotSettleAnUnwrittenRequest(t *testing.T) {
	for _, idleSince := range []time.Time{{}, time.Now()} {
		spoke := make(chan bool, 1)
		url := must(webhook.ParseURL(rawSink(t, func(p peer) { spoke <- p.say(noContent) })))
		c := must(localSender(t, Config{}).dial(t.Context(), url.Origin, time.Now().Add(patience)))
		defer c.close()
		c.idleSince = idleSince
		await(t, spoke)
		if err := c.roundTrip([]byte("POST / HTTP/1.1\r\n\r\n"), time.Unix(1, 0), answers.Get().(*answer)); err == nil {
			t.Errorf("a request past its deadline was answered; kept alive: %t", c.keptAlive())
		}
	}
}

func TestRequestThatWasReadIsNotRepeated(t *testing.T) {
	for name, linger := range map[string]int{"closed": -1, "reset": 0} {
		t.Run(name, func(t *testing.T) {
			var requests atomic.Int32
			e := endpointFor(t, Target{URL: rawSink(t, func(p peer) {
				for p.readRequest() && requests.Add(1) != 2 && p.say(noContent) {
				}
				_ = p.Conn.(*net.TCPConn).SetLinger(linger)
			})})
			mustSend(t, e, message())
			if result := e.Send(t.Context(), message()); result.Err == nil || requests.Load() != 2 {
				t.Errorf("got %+v after %d requests", result, requests.Load())
			}
		})
	}
}

// corked holds back what is written until the next read, so that it arrives together.
type corked struct {
	net.Conn
	held bytes.Buffer
}

func (c *corked) Write(p []byte) (int, error) { return c.held.Write(p) }

func (c *corked) Read(p []byte) (int, error) {
	if _, err := c.held.WriteTo(c.Conn); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func TestStrayTLSRecordIsNotTheNextAnswer(t *testing.T) {
	issuer := httptest.NewTLSServer(nil)
	issuer.Close()
	url := rawSink(t, func(plain peer) {
		secured := tls.Server(&corked{Conn: plain.Conn}, issuer.TLS)
		for p := (peer{secured, bufio.NewReader(secured)}); p.readRequest() && p.say(noContent) && p.say("a body after all"); {
		}
	})
	roots := x509.NewCertPool()
	roots.AddCert(issuer.Certificate())
	e := must(localSender(t, Config{RootCAs: roots}).Endpoint(Target{URL: strings.Replace(url, "http", "https", 1)}, nil))
	mustSend(t, e, message())
	mustSend(t, e, message())
}
