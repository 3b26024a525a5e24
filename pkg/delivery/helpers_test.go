package delivery

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/eventbus/eventbus/pkg/event"
)

const (
	patience  = 30 * time.Second
	eventJSON = `{"specversion":"1.0","id":"1","source":"/shop","type":"order","subject":"café 1",` +
		`"datacontenttype":"application/json","data":{"b":1.10, "a":"<x>"}}`
	noContent = "HTTP/1.1 204 No Content\r\n\r\n"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func message() Message {
	return Message{Events: []event.Event{must(event.Parse([]byte(eventJSON)))}, ID: "msg_1", Attempt: 1}
}

func localSender(t *testing.T, config Config) *Sender {
	config.Policy.AllowPrivate = true
	s := NewSender(config)
	t.Cleanup(s.Close)
	return s
}

func endpointFor(t *testing.T, target Target) *Endpoint {
	return must(localSender(t, Config{}).Endpoint(target, nil))
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

type received struct {
	*http.Request
	body []byte
}

// recordingSink answers 200 and hands over each request.
func recordingSink(t *testing.T) (string, <-chan received) {
	requests := make(chan received, 100)
	return serve(t, func(_ http.ResponseWriter, r *http.Request) { requests <- received{r, must(io.ReadAll(r.Body))} }), requests
}

// peer is the sink's end of a connection, for answers that net/http would not give.
type peer struct {
	net.Conn
	reader *bufio.Reader
}

func (p peer) readRequest() bool {
	request, err := http.ReadRequest(p.reader)
	if err == nil {
		_, err = io.Copy(io.Discard, request.Body)
	}
	return err == nil
}

func (p peer) say(text string) bool {
	_, err := io.WriteString(p, text)
	return err == nil
}

// rawSink runs handle for each connection, and closes the connection when it returns or the test ends.
func rawSink(t *testing.T, handle func(peer)) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	var handlers sync.WaitGroup
	handlers.Go(func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			handlers.Go(func() {
				<-t.Context().Done()
				socket.Close()
			})
			handlers.Go(func() {
				defer socket.Close()
				handle(peer{socket, bufio.NewReader(socket)})
			})
		}
	})
	t.Cleanup(func() {
		listener.Close()
		handlers.Wait()
	})
	return "http://" + listener.Addr().String()
}

// answering is a sink that gives every request the same raw answer.
func answering(t *testing.T, answer string) string {
	return rawSink(t, func(p peer) {
		for p.readRequest() && p.say(answer) {
		}
	})
}

func mustSend(t *testing.T, e *Endpoint, m Message) Result {
	t.Helper()
	result := e.Send(t.Context(), m)
	if !result.OK() || result.Err != nil {
		t.Errorf("the attempt failed: %+v", result)
	}
	return result
}

func await[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case value := <-c:
		return value
	case <-time.After(patience):
		t.Fatal("waited in vain")
		panic("unreachable")
	}
}
