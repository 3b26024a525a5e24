package natsconn

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
)

const (
	// maxLine holds an INFO that lists several hundred servers.
	maxLine = 16 << 10
	// maxHeaders is what JetStream stores. Decoded, a block of tiny headers takes many times its size.
	maxHeaders = 64 << 10
	// keptBuffer is the most that a connection holds on to after a large message.
	keptBuffer = 128 << 10
)

// UnreadableHeader marks the stand-in for a message that expects a reply and could not be let through. The stand-in has
// that message's subject and reply subject, so it can be acknowledged, and no payload.
const UnreadableHeader = "Eventbus-Unreadable"

// These are the values of an UnreadableHeader.
const (
	TooLarge   = "size"
	BadHeaders = "headers"
)

var (
	errNotNATS = errors.New("what answers there does not speak NATS; check the host and port")
	errHungUp  = errors.New("the server closed the connection")
	crlf       = []byte("\r\n")
)

// A frameReader splits what a server sends into frames: a line, and after that of a message its payload.
type frameReader struct {
	in         *bufio.Reader
	maxMessage int
	frame      []byte
}

func newFrameReader(in io.Reader) frameReader {
	return frameReader{in: bufio.NewReaderSize(in, maxLine)}
}

// next returns a frame that is valid until the next call. It is empty for a message that was skipped.
func (r *frameReader) next() ([]byte, error) {
	if cap(r.frame) > keptBuffer {
		r.frame = nil
	}
	err := r.read()
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return nil, errHungUp
	case errors.Is(err, bufio.ErrBufferFull):
		return nil, fmt.Errorf("the server sent a line of more than %d KiB; check the host and port", maxLine>>10)
	}
	return r.frame, err
}

func (r *frameReader) read() error {
	line, err := r.in.ReadSlice('\n')
	if err != nil {
		return err
	}
	r.frame = append(r.frame[:0], line...)
	line, whole := bytes.CutSuffix(line, crlf)
	if !whole {
		return errNotNATS
	}
	switch operation, _, _ := bytes.Cut(line, []byte(" ")); string(operation) {
	case "INFO", "PING", "PONG", "+OK", "-ERR":
		return nil
	case "MSG", "HMSG":
		a, err := parseAnnouncement(string(line))
		if err != nil {
			return err
		}
		return r.readMessage(a)
	}
	return errNotNATS
}

// An announcement is the line before a message.
type announcement struct {
	// route is the subject, the subscription's id and, if there is one, the subject for a reply.
	route []string
	// size counts the headers too.
	headerSize, size int
}

// parseAnnouncement splits the line where nats.go does, so that both see the same sizes.
func parseAnnouncement(line string) (announcement, error) {
	words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' })
	if words[0] == "MSG" {
		words = slices.Insert(words, len(words)-1, "0")
	}
	if len(words) != 5 && len(words) != 6 || strings.Contains(line, "\r") {
		return announcement{}, errNotNATS
	}
	headerSize, headerErr := strconv.ParseUint(words[len(words)-2], 10, 30)
	size, err := strconv.ParseUint(words[len(words)-1], 10, 30)
	if err != nil || headerErr != nil || headerSize > size {
		return announcement{}, errNotNATS
	}
	return announcement{route: words[1 : len(words)-2], headerSize: int(headerSize), size: int(size)}, nil
}

func (a announcement) expectsReply() bool { return len(a.route) == 3 }

func (r *frameReader) readMessage(a announcement) error {
	if a.size > r.maxMessage || a.headerSize > maxHeaders {
		r.withhold(a, TooLarge)
		_, err := r.in.Discard(a.size + len(crlf))
		return err
	}
	start := len(r.frame)
	r.frame = append(r.frame, make([]byte, a.size+len(crlf))...)
	message := r.frame[start:]
	if _, err := io.ReadFull(r.in, message); err != nil {
		return err
	}
	if !bytes.HasSuffix(message, crlf) {
		return errNotNATS
	}
	if a.expectsReply() && a.headerSize > 0 && !disarmStatus(message[:a.headerSize]) {
		r.withhold(a, BadHeaders)
	}
	return nil
}

// withhold replaces the frame with a stand-in, or with nothing if no reply is expected.
func (r *frameReader) withhold(a announcement, reason string) {
	r.frame = r.frame[:0]
	if a.expectsReply() {
		headers := "NATS/1.0\r\n" + UnreadableHeader + ": " + reason + "\r\n\r\n"
		r.frame = fmt.Appendf(r.frame, "HMSG %s %d %[2]d\r\n%s\r\n", strings.Join(a.route, " "), len(headers), headers)
	}
}

// disarmStatus puts the name of a publisher's Status header in lower case, and reports whether nats.go then reads the
// headers as a message's. It takes an empty message with that header for a notice from the server and never hands it
// over, so that it could not be acknowledged. The server's own notices expect no reply.
func disarmStatus(headers []byte) bool {
	for line := range bytes.Lines(headers) {
		if bytes.HasPrefix(line, []byte("Status:")) {
			line[0] = 's'
		}
	}
	decoded, err := nats.DecodeHeadersMsg(headers)
	return err == nil && decoded.Get("Status") == ""
}
