package express

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

const patience = 30 * time.Second

// A site's handler is told by its X-Do header how to behave, and otherwise says who served it and what it read.
type site struct {
	*Listener
	t                *testing.T
	open             atomic.Int32
	entered, release chan struct{}
	logged           chan string
}

func newSite(t *testing.T) *site {
	inner, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &site{t: t, entered: make(chan struct{}), release: make(chan struct{}), logged: make(chan string, 1)}
	server := &http.Server{
		Handler: s, ErrorLog: log.New(s, "", 0),
		ReadHeaderTimeout: time.Hour, ReadTimeout: time.Hour, WriteTimeout: time.Hour, IdleTimeout: time.Hour,
		ConnState: func(_ net.Conn, state http.ConnState) {
			s.open.Add(map[http.ConnState]int32{http.StateNew: 1, http.StateClosed: -1}[state])
		},
	}
	s.Listener = Listen(inner, server, func(path string) bool { return path == "/events" })
	go func() { _ = server.Serve(s.Listener) }()
	t.Cleanup(func() { server.Close() })
	return s
}

func (s *site) Write(line []byte) (int, error) {
	s.logged <- string(line)
	return len(line), nil
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.Header.Get("X-Do") {
	case "refuse":
		w.Header().Set("X-Why", "two\r\nlines")
		http.Error(w, "refused", http.StatusUnauthorized)
		return
	case "close":
		w.Header().Set("Connection", "close")
	case "panic":
		panic("a bug")
	case "wait":
		s.entered <- struct{}{}
		<-s.release
	}
	_, express := w.(*answer)
	body, err := io.ReadAll(r.Body)
	fmt.Fprint(w, map[bool]string{true: "express ", false: "net/http "}[express], string(body), " ", err)
}

type client struct {
	*net.TCPConn
	t      *testing.T
	reader *bufio.Reader
}

func (s *site) dial(text string) client {
	socket, err := net.Dial("tcp", s.Addr().String())
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { socket.Close() })
	_ = socket.SetDeadline(time.Now().Add(patience))
	c := client{socket.(*net.TCPConn), s.t, bufio.NewReader(socket)}
	c.say(text)
	return c
}

func (c client) say(text string) {
	if _, err := io.WriteString(c, text); err != nil {
		c.t.Fatal(err)
	}
}

type heard struct {
	header http.Header
	closes bool
}

func (c client) hear(want string) heard {
	c.t.Helper()
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	if got, err := io.ReadAll(response.Body); string(got) != want || err != nil {
		c.t.Errorf("got %.80q and %v, want %.80q", got, err, want)
	}
	return heard{response.Header, response.Close}
}

func (c client) hearEnd() {
	c.t.Helper()
	if rest, err := io.ReadAll(c.reader); len(rest) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Errorf("got %q and %v, want the end", rest, err)
	}
}

func post(do, body string) string {
	return fmt.Sprintf("%sX-Do: %s\r\nContent-Length: %d\r\n\r\n%s", start, do, len(body), body)
}

func TestConnectionPassesToNetHTTPWithNothingLost(t *testing.T) {
	s := newSite(t)
	large := strings.Repeat("x", maxBody)
	c := s.dial(post("", large))
	c.hear("express " + large + " <nil>")
	c.say(post("", "1") + "\r\n" + post("", "2") + strings.Replace(post("", "3"), "/events", "/other", 1) + post("", "4"))
	for _, want := range []string{"express 1", "express 2", "net/http 3", "net/http 4"} {
		c.hear(want + " <nil>")
	}
	if open := s.open.Load(); open != 1 {
		t.Errorf("the connection counts as %d", open)
	}
}

func TestRefusalComesBeforeTheBodyWhichIsNoRequest(t *testing.T) {
	inner := post("", "hidden")
	c := newSite(t).dial(strings.TrimSuffix(post("refuse", inner), inner))
	if why := c.hear("refused\n").header.Get("X-Why"); why != "two  lines" {
		t.Errorf("the header is %q", why)
	}
	c.say(inner + post("", "next"))
	if h := c.hear("express next <nil>"); h.header.Get("X-Why") != "" || h.header.Get("Date") == "" {
		t.Errorf("the next answer has the headers %v", h.header)
	}
}

func TestConnectionEnds(t *testing.T) {
	s := newSite(t)
	short := s.dial(strings.TrimSuffix(post("", "abc"), "c"))
	if err := short.CloseWrite(); err != nil || !short.hear("express ab unexpected EOF").closes {
		t.Errorf("a short body kept its connection: %v", err)
	}
	short.hearEnd()

	told := s.dial(post("close", "1"))
	if !told.hear("express 1 <nil>").closes {
		t.Error("the answer does not announce the close")
	}
	told.hearEnd()

	s.dial(post("panic", "")).hearEnd()
	if line := <-s.logged; !strings.Contains(line, "a bug") || s.open.Load() != 0 {
		t.Errorf("logged %q, with %d connections left", line, s.open.Load())
	}
}

func TestShutdownWaitsForAnswers(t *testing.T) {
	s := newSite(t)
	idle, busy := s.dial(post("", "1")), s.dial(post("wait", "2"))
	idle.hear("express 1 <nil>")
	<-s.entered
	stopped := make(chan struct{})
	go func() {
		s.Shutdown(t.Context())
		close(stopped)
	}()
	idle.hearEnd()
	select {
	case <-stopped:
		t.Fatal("it did not wait")
	case s.release <- struct{}{}:
	}
	if !busy.hear("express 2 <nil>").closes {
		t.Error("the last answer does not announce the close")
	}
	busy.hearEnd()
	<-stopped
}

func TestShutdownCutsOffWhenTimeIsUp(t *testing.T) {
	s := newSite(t)
	busy := s.dial(post("wait", ""))
	<-s.entered
	defer close(s.release)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	s.Shutdown(ctx)
	busy.hearEnd()
}
