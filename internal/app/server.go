package app

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eventbus/eventbus/internal/api"
	"github.com/eventbus/eventbus/internal/bus"
)

// timeouts end the connections of slow clients.
type timeouts struct{ header, read, write, idle time.Duration }

var defaultTimeouts = timeouts{
	header: 10 * time.Second, // for a request's headers, and the TLS handshake
	read:   time.Minute,      // for a whole request: 8 MiB at 140 KB a second
	write:  2 * time.Minute,  // for a request and its answer; a live tail moves its own
	idle:   2 * time.Minute,  // longer than clients' usual 90 s, so that they close first
}

const (
	// maxHeaderBytes leaves room for many attributes in binary mode.
	maxHeaderBytes = 64 << 10
	// spareConnections are accepted past the limit, only to be told to come back.
	spareConnections = 64
	// drainTimeout is how long a stop waits for the requests in flight.
	drainTimeout = 10 * time.Second
)

// A server serves the API on a listener, within the limits above.
type server struct {
	api            *api.Server
	http           http.Server
	maxConnections int64
	connections    atomic.Int64
	unused         sync.Map // the connections that have not sent a request yet
	stopped        chan struct{}
}

func newServer(handler *api.Server, tlsConfig *tls.Config, config Config) *server {
	limits := cmp.Or(config.timeouts, defaultTimeouts)
	s := &server{api: handler, maxConnections: int64(cmp.Or(config.MaxConnections, bus.SocketBudget())), stopped: make(chan struct{})}
	s.http = http.Server{
		Handler:           s,
		TLSConfig:         tlsConfig,
		ReadHeaderTimeout: limits.header,
		ReadTimeout:       limits.read,
		WriteTimeout:      limits.write,
		IdleTimeout:       limits.idle,
		MaxHeaderBytes:    maxHeaderBytes,
		ConnState:         s.track,
		ErrorLog:          slog.NewLogLogger(serverLog{config.Logger.Handler()}, slog.LevelError),
	}
	s.http.RegisterOnShutdown(s.closeUnused)
	return s
}

func (s *server) start(listener net.Listener) {
	serve := func() error { return s.http.ServeTLS(listener, "", "") }
	if s.http.TLSConfig == nil {
		serve = func() error { return s.http.Serve(listener) }
	}
	go func() {
		defer close(s.stopped)
		if err := serve(); !errors.Is(err, http.ErrServerClosed) {
			s.http.ErrorLog.Print("the listener failed: ", err)
		}
	}()
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// A crowded server is still alive, and a restart would not help it.
	if s.connections.Load() > s.maxConnections {
		w.Header().Set("Connection", "close")
		if r.URL.Path != "/healthz" {
			s.api.RefuseConnection(w, r, int(s.maxConnections))
			return
		}
	}
	s.api.ServeHTTP(w, r)
}

func (s *server) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.unused.Store(conn, nil)
		if s.connections.Add(1) > s.maxConnections+spareConnections {
			_ = conn.Close()
		}
	case http.StateActive:
		s.unused.Delete(conn)
	case http.StateClosed, http.StateHijacked:
		s.unused.Delete(conn)
		s.connections.Add(-1)
	}
}

// closeUnused spares a stop the five seconds that net/http would wait for the
// connections that clients open ahead of need.
func (s *server) closeUnused() {
	for conn := range s.unused.Range {
		_ = conn.(net.Conn).Close()
	}
}

// stop closes intake, and lets the requests in flight finish.
func (s *server) stop(ctx context.Context) {
	s.api.Drain()
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close() // a request that is cut off was never acknowledged
	}
	<-s.stopped
}

// serverLog lowers to debug what net/http says about clients' broken connections.
type serverLog struct{ slog.Handler }

func (l serverLog) Handle(ctx context.Context, record slog.Record) error {
	if strings.HasPrefix(record.Message, "http: TLS handshake error") || strings.HasPrefix(record.Message, "http2: server") {
		if record.Level = slog.LevelDebug; !l.Enabled(ctx, record.Level) {
			return nil
		}
	}
	return l.Handler.Handle(ctx, record)
}
