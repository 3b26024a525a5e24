package natsconn

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"strings"
)

// serverInfo is the part of an INFO line that nats.go is not left to act on.
type serverInfo struct {
	TLSRequired  bool     `json:"tls_required"`
	TLSAvailable bool     `json:"tls_available"`
	MaxPayload   int64    `json:"max_payload"`
	ConnectURLs  []string `json:"connect_urls"`
}

// A listener is told what comes over a wire, before nats.go reads whatever follows it.
type listener interface {
	informed(serverInfo)
	// refused gets the text of an -ERR line, and returns an error if the connection cannot go on.
	refused(text string) error
	// Abort is told why the wire can be read no further.
	Abort(cause error)
}

// A wire is the socket as nats.go sees it. nats.go trusts its server: it buffers a line of any length, and allocates
// whatever size a message announces, which can end the process. Any subscription or source can name a server, so a wire
// passes on only whole frames of a bounded size.
type wire struct {
	net.Conn // It is the socket, or TLS over it.
	socket   *net.TCPConn
	frames   frameReader
	greeting serverInfo
	listener listener
	unread   []byte
}

func newWire(socket *net.TCPConn) *wire {
	return &wire{Conn: socket, socket: socket, frames: newFrameReader(socket)}
}

// readGreeting leaves the greeting for nats.go to read too.
func (w *wire) readGreeting() (err error) {
	w.unread, err = w.frames.next()
	if err == nil {
		w.greeting, err = parseInfo(w.unread)
	}
	return err
}

// listen comes before the first Read.
func (w *wire) listen(l listener, maxMessage int) {
	w.listener, w.frames.maxMessage = l, maxMessage
	l.informed(w.greeting)
}

func parseInfo(frame []byte) (info serverInfo, err error) {
	text, isInfo := bytes.CutPrefix(frame, []byte("INFO "))
	if !isInfo || json.Unmarshal(text, &info) != nil || info.MaxPayload == 0 {
		return serverInfo{}, errNotNATS
	}
	return info, nil
}

// startTLS discards whatever came after the greeting in the clear.
func (w *wire) startTLS(config *tls.Config) error {
	secured := tls.Client(w.socket, config)
	if err := secured.Handshake(); err != nil {
		return fmt.Errorf("TLS handshake: %w", err)
	}
	w.Conn = secured
	w.frames.in.Reset(secured)
	return nil
}

// Dial and SkipTLSHandshake make the wire a nats.CustomDialer that has already done its work.
func (w *wire) Dial(_, _ string) (net.Conn, error) { return w, nil }
func (w *wire) SkipTLSHandshake() bool             { return true }

func (w *wire) Read(p []byte) (int, error) {
	for len(w.unread) == 0 {
		if err := w.advance(); err != nil {
			w.listener.Abort(err)
			return 0, err
		}
	}
	n := copy(p, w.unread)
	w.unread = w.unread[n:]
	return n, nil
}

// Write leaves it to Read to report a failure. A write fails only on a socket that has ended, and what the server said
// last, such as that it wants a client certificate, tells more than a broken pipe. Only what is read confirms a message.
func (w *wire) Write(p []byte) (int, error) {
	_, _ = w.Conn.Write(p)
	return len(p), nil
}

// advance keeps -ERR lines from nats.go, which would report them only after the flush that they are about.
func (w *wire) advance() error {
	frame, err := w.frames.next()
	if err != nil {
		return err
	}
	if text, isError := bytes.CutPrefix(frame, []byte("-ERR ")); isError {
		return w.listener.refused(strings.TrimSuffix(strings.TrimPrefix(string(bytes.TrimSpace(text)), "'"), "'"))
	}
	if bytes.HasPrefix(frame, []byte("INFO ")) {
		info, err := parseInfo(frame)
		if err != nil {
			return err
		}
		w.listener.informed(info)
	}
	w.unread = frame
	return nil
}
