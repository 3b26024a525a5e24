package express

import (
	"bytes"
	"cmp"
	"io"
	"net/http"
	"strconv"
	"time"
)

// maxKept bounds each buffer that a connection keeps between answers.
const maxKept = 4 << 10

// An answer is an http.ResponseWriter that is sent whole, in one write.
type answer struct {
	header     http.Header
	status     int
	body, wire bytes.Buffer
}

func (a *answer) reset() {
	if a.header == nil {
		a.header = http.Header{}
	}
	clear(a.header)
	a.status = 0
}

func (a *answer) Header() http.Header { return a.header }

func (a *answer) WriteHeader(status int) { a.status = cmp.Or(a.status, status) }

func (a *answer) Write(p []byte) (int, error) {
	a.WriteHeader(http.StatusOK)
	return a.body.Write(p)
}

func (a *answer) send(w io.Writer, last bool) error {
	a.WriteHeader(http.StatusOK)
	if delete(a.header, "Content-Length"); last {
		a.header.Set("Connection", "close")
	}
	head := strconv.AppendInt(append(a.wire.AvailableBuffer(), "HTTP/1.1 "...), int64(a.status), 10)
	head = append(append(head, ' '), http.StatusText(a.status)...)
	head = time.Now().UTC().AppendFormat(append(head, "\r\nDate: "...), http.TimeFormat)
	head = strconv.AppendInt(append(head, "\r\nContent-Length: "...), int64(a.body.Len()), 10)
	a.wire.Write(append(head, "\r\n"...))
	_ = a.header.Write(&a.wire) // a buffer takes everything
	a.wire.WriteString("\r\n")
	a.wire.Write(a.body.Bytes())
	_, err := w.Write(a.wire.Bytes())
	a.body.Reset()
	if a.wire.Reset(); a.wire.Cap() > maxKept {
		a.body, a.wire = bytes.Buffer{}, bytes.Buffer{}
	}
	return err
}
