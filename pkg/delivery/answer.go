package delivery

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/textproto"
	"strings"
	"sync"
	"time"
)

const (
	// maxAnswerHead and maxAnswerBody bound the memory and the time that a sink's answer can take. A longer head fails
	// the attempt. A longer body only costs the connection.
	maxAnswerHead = 64 << 10
	maxAnswerBody = 64 << 10
	// bodyWait is how long a body may trail its status, which has already settled the attempt.
	bodyWait = 250 * time.Millisecond
)

var (
	errHeadTooLarge = fmt.Errorf("the answer's headers exceed %d KiB", maxAnswerHead>>10)
	// The parser's own errors quote the answer, which may echo a secret.
	errNotHTTP = errors.New("the answer is not valid HTTP/1.1; check the sink's scheme and port")
)

// answer is what a sink said, with the buffers for reading it.
type answer struct {
	status     int
	retryAfter string
	header     http.Header // nil if they were skipped, or are malformed
	body       bytes.Buffer
	whole      bool          // the body was read to its end
	keepAlive  bool          // the connection can carry another request
	idleLimit  time.Duration // how long it may wait for that, by the Keep-Alive header; 0 if that does not say

	// The caller sets these first. Without wantsHeader, the usual answer's headers are skipped.
	wantsHeader bool
	reply       *replyReader // nil unless the request has asked for one

	reader   *bufio.Reader // reads from the answer itself, which enforces the limit
	stream   net.Conn
	received int
	limit    int
	err      error  // the first one in reading the stream
	inHead   bool   // the body has not been reached
	head     []byte // all that was received until then
}

var answers = sync.Pool{New: func() any { return &answer{reader: bufio.NewReader(nil)} }}

func (a *answer) release() {
	a.stream, a.wantsHeader, a.reply, a.header = nil, false, nil, nil
	answers.Put(a)
}

// Read passes the stream on until the limit is reached.
func (a *answer) Read(p []byte) (n int, _ error) {
	if a.err == nil && a.received >= a.limit {
		a.err = errHeadTooLarge
	}
	if a.err != nil {
		return 0, a.err
	}
	n, a.err = a.stream.Read(p[:min(len(p), a.limit-a.received)])
	a.received += n
	if a.inHead {
		a.head = append(a.head, p[:n]...)
	}
	return n, a.err
}

// read returns an error only if there is no final status.
func (a *answer) read(stream net.Conn, deadline time.Time) error {
	a.stream, a.received, a.limit, a.err = stream, 0, maxAnswerHead, nil
	a.inHead, a.head = true, a.head[:0]
	a.reader.Reset(a)
	a.body.Reset()
	if _, err := a.reader.Peek(1); err != nil {
		return fmt.Errorf("reading the answer: %w", err)
	}
	arrived, _ := a.reader.Peek(a.reader.Buffered())
	if status, keepAlive, ok := bareSuccess(arrived); ok && !a.wantsHeader {
		a.idleLimit = parseKeepAlive(string(keepAlive))
		a.status, a.retryAfter, a.whole, a.keepAlive = status, "", true, a.err == nil
		_, err := a.reader.Discard(len(arrived))
		return err
	}
	for {
		response, err := http.ReadResponse(a.reader, nil) //nolint:bodyclose // Close would drain an endless body.
		switch {
		case err != nil || response.StatusCode < http.StatusContinue:
			return a.readStatusOnly()
		case isInterim(response.StatusCode):
			continue
		}
		a.inHead, a.idleLimit = false, parseKeepAlive(response.Header.Get("Keep-Alive"))
		a.noteHead(response)
		if a.reply.isIn(response) {
			a.limit = math.MaxInt // The reply has limits of its own.
			a.whole = a.reply.read(response)
		} else {
			a.whole = response.Body == http.NoBody || a.readBody(response.Body, deadline)
		}
		// Bytes after the answer would be taken for the answer to the next request.
		a.keepAlive = a.whole && !response.Close && a.reader.Buffered() == 0 && a.err == nil && a.status >= http.StatusOK
		return nil
	}
}

func (a *answer) noteHead(response *http.Response) {
	a.status, a.retryAfter, a.header = response.StatusCode, response.Header.Get("Retry-After"), response.Header
}

func isInterim(status int) bool {
	return status < http.StatusOK && status != http.StatusSwitchingProtocols
}

// readStatusOnly goes over an answer that net/http has refused. That refuses every header which leaves in doubt where
// the body ends, but a sink that has given its status has acted on the request. So the status counts once the headers
// have ended, and the body and the connection are given up.
func (a *answer) readStatusOnly() error {
	a.inHead, a.whole, a.keepAlive = false, false, false
	lines := textproto.NewReader(bufio.NewReader(io.MultiReader(bytes.NewReader(a.head), a)))
	for {
		line, err := lines.ReadLine()
		if err != nil {
			return fmt.Errorf("reading the answer: %w", err)
		}
		response, err := http.ReadResponse(bufio.NewReader(strings.NewReader(line+"\r\n\r\n")), nil) //nolint:bodyclose // It has none.
		switch {
		case err != nil && a.err != nil:
			return fmt.Errorf("reading the answer: %w", a.err)
		case err != nil || response.StatusCode < http.StatusContinue:
			return errNotHTTP
		}
		a.status, a.retryAfter = response.StatusCode, ""
		for line != "" {
			if line, err = lines.ReadLine(); err != nil {
				return fmt.Errorf("reading the answer: %w", err)
			}
			if name, value, _ := strings.Cut(line, ":"); strings.EqualFold(name, "Retry-After") {
				a.retryAfter = textproto.TrimString(value)
			}
		}
		if !isInterim(a.status) {
			return nil
		}
	}
}

func (a *answer) readBody(body io.Reader, deadline time.Time) (whole bool) {
	a.limit = a.received + maxAnswerBody
	if soon := time.Now().Add(bodyWait); soon.Before(deadline) && a.stream.SetReadDeadline(soon) != nil {
		return false
	}
	_, err := a.body.ReadFrom(body)
	return err == nil
}
