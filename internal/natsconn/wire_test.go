package natsconn

import (
	"bytes"
	"io"
	"net"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/nats-io/nats.go"
)

// A replay is a server that says what it was given, and ignores what it is told.
type replay struct {
	net.Conn
	said io.Reader
}

func (r replay) Dial(_, _ string) (net.Conn, error) { return r, nil }
func (r replay) Read(p []byte) (int, error)         { return r.said.Read(p) }
func (r replay) Write(p []byte) (int, error)        { return len(p), nil }
func (r replay) Close() error                       { return nil }
func (r replay) SetDeadline(time.Time) error        { return nil }
func (r replay) SetWriteDeadline(time.Time) error   { return nil }

// FuzzFrames hands nats.go whatever passes for frames. It must see the same messages, and no larger ones.
func FuzzFrames(f *testing.F) {
	for _, seed := range []string{
		"PING\r\nMSG a 1 2\r\nhi\r\n+OK\r\n", "HMSG a 1 16 16\r\nNATS/1.0 503\r\n\r\n\r\n", "MSG a 1 0\r\n\r\n",
		"MSG a 1 5000\r\n" + strings.Repeat("x", 5000) + "\r\nPONG\r\n",
		"MSG a 1 99999999999999999\r\n", "msg a 1 99999999999999999\r\n", "MSG a 1\t99999999999999999\r\n",
		"MSG a 1 ack 5000\r\n" + strings.Repeat("x", 5000) + "\r\n", "HMSG a 1 ack 16 16\r\nNATS/1.0 503\r\n\r\n\r\n",
		"HMSG a 1 ack 25 25\r\nNATS/1.0\r\nStatus: 404\r\n\r\n\r\n", "HMSG a 1 ack 9 2\r\nhi\r\n",
		"INFO \nMSG a 1 29\r\nMSG a 1 99999999999999999\r\n\r\n\r\n",
	} {
		f.Add([]byte(seed))
	}
	const maxMessage = 4 << 10
	f.Fuzz(func(t *testing.T, sent []byte) {
		frames := newFrameReader(iotest.HalfReader(bytes.NewReader(sent)))
		frames.maxMessage = maxMessage
		passed := []io.Reader{strings.NewReader("INFO {}\r\nPONG\r\n")}
		var messages uint64
		for frame, err := frames.next(); err == nil; frame, err = frames.next() {
			if invented := !bytes.Contains(bytes.ToLower(sent), bytes.ToLower(frame)); len(frame) > maxLine+maxMessage+len(crlf) ||
				invented && !bytes.Contains(frame, []byte(UnreadableHeader)) {
				t.Fatalf("got the frame %q", frame)
			}
			if bytes.HasPrefix(frame, []byte("MSG")) || bytes.HasPrefix(frame, []byte("HMSG")) {
				messages++
			}
			passed = append(passed, bytes.NewReader(bytes.Clone(frame)))
		}
		closed := make(chan struct{})
		client, err := nats.Connect(nats.DefaultURL, nats.SetCustomDialer(replay{said: io.MultiReader(passed...)}), nats.NoReconnect(),
			nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}), nats.ClosedHandler(func(*nats.Conn) { close(closed) }))
		if err != nil {
			t.Fatal(err)
		}
		<-closed
		if seen := client.Stats(); seen.InMsgs > messages || seen.InBytes > messages*maxMessage {
			t.Fatalf("nats.go saw %d messages with %d bytes, where there are %d", seen.InMsgs, seen.InBytes, messages)
		}
	})
}
