package api

import (
	"compress/gzip"
	"errors"
	"io"
	"math/bits"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"
)

// Buffers come in sizes that double from smallestBuffer. Those up to 1 MiB are
// pooled; larger ones are rare, and would pin their memory.
const (
	smallestBuffer = 16 << 10
	pooledSizes    = 7
	// growth is how much larger each next buffer may be. A body's memory grows
	// with what has arrived, so announcing a large one reserves little.
	growth = 8
)

var (
	bufferPools [pooledSizes]sync.Pool
	gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}
)

func sizeClass(size int) int { return bits.Len(uint(max(size, 1)-1) / smallestBuffer) }

// bufferSize returns the capacity of the buffer for so many bytes. It leaves a negative length, which is unknown, as it is.
func bufferSize(length int) int {
	if class := sizeClass(length); length >= 0 && class < pooledSizes {
		return smallestBuffer << class
	}
	return length
}

// A buffer holds a request's body, and its share of the budget until it is released.
type buffer struct {
	bytes  []byte
	budget *budget
	// dropped is the share that is still held for bytes that were let go of.
	dropped int
}

func (b *budget) buffer(size int) (*buffer, error) {
	class := sizeClass(size)
	size = bufferSize(size)
	if err := b.take(size); err != nil {
		return nil, err
	}
	if class < pooledSizes {
		if pooled, ok := bufferPools[class].Get().(*buffer); ok {
			pooled.budget = b
			return pooled, nil
		}
	}
	return &buffer{bytes: make([]byte, 0, size), budget: b}, nil
}

// drop lets go of a body that has been copied, and keeps its share of the budget for the copy. A small buffer stays,
// emptied, since it is of use for the answer.
func (b *buffer) drop() {
	if cap(b.bytes) > smallestBuffer {
		b.dropped = cap(b.bytes)
		(&buffer{bytes: b.bytes}).recycle()
		b.bytes = nil
	}
	b.bytes = b.bytes[:0]
}

// moveTo has another budget pay for the buffer, if that can.
func (b *buffer) moveTo(other *budget) error {
	if err := other.take(cap(b.bytes)); err != nil {
		return err
	}
	b.budget.give(cap(b.bytes))
	b.budget = other
	return nil
}

func (b *buffer) release() {
	b.budget.give(cap(b.bytes) + b.dropped)
	if b.dropped == 0 {
		b.recycle()
	}
}

func (b *buffer) recycle() {
	if class := sizeClass(cap(b.bytes)); class < pooledSizes {
		b.bytes, b.budget = b.bytes[:0], nil
		bufferPools[class].Put(b)
	}
}

// readBody reads a body of at most limit bytes, both as sent and decompressed. It then checks the token again, since a
// client could otherwise outlive its revocation by holding the body back.
func (c call) readBody(limit int) (*buffer, error) {
	body, err := c.decodeBody(limit)
	if err != nil {
		return nil, err
	}
	if err := c.caller.Check(time.Now()); err != nil {
		body.release()
		return nil, err
	}
	return body, nil
}

func (c call) decodeBody(limit int) (*buffer, error) {
	if c.r.ContentLength > int64(limit) {
		return nil, bodyError(&http.MaxBytesError{}, limit)
	}
	switch encoding := strings.ToLower(c.r.Header.Get("Content-Encoding")); {
	case encoding == "" || encoding == "identity":
		return c.bodies.read(c.r.Body, int(c.r.ContentLength), limit)
	case isGzip(c.r.Header):
		return c.bodies.readGzip(http.MaxBytesReader(c.w, c.r.Body, int64(limit)), limit)
	default:
		c.w.Header().Set("Accept-Encoding", "gzip")
		return nil, refusal(http.StatusUnsupportedMediaType, "the Content-Encoding %.40q is not supported; use gzip, or none", encoding)
	}
}

func isGzip(header http.Header) bool {
	encoding := header.Get("Content-Encoding")
	return strings.EqualFold(encoding, "gzip") || strings.EqualFold(encoding, "x-gzip")
}

func (b *budget) readGzip(compressed io.Reader, limit int) (*buffer, error) {
	const readerSize = 48 << 10 // its window and tables
	if err := b.take(readerSize); err != nil {
		return nil, err
	}
	defer b.give(readerSize)
	reader := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(reader)
	if err := reader.Reset(compressed); errors.Is(err, io.EOF) {
		return b.buffer(0)
	} else if err != nil {
		return nil, bodyError(err, limit)
	}
	return b.read(reader, -1, limit)
}

// read reads length bytes, or to the end if length is negative.
func (b *budget) read(from io.Reader, length, limit int) (*buffer, error) {
	most := length
	if length < 0 {
		most = limit + 1 // the byte that shows the limit passed
	}
	buf, err := b.buffer(0)
	if err != nil {
		return nil, err
	}
	for err == nil && len(buf.bytes) < most {
		if size := cap(buf.bytes); len(buf.bytes) == size {
			larger, err := b.buffer(min(size*growth, most))
			if err != nil {
				buf.release()
				return nil, err
			}
			larger.bytes = append(larger.bytes, buf.bytes...)
			buf.release()
			buf = larger
		}
		var n int
		n, err = from.Read(buf.bytes[len(buf.bytes):min(cap(buf.bytes), most)])
		buf.bytes = buf.bytes[:len(buf.bytes)+n]
	}
	if len(buf.bytes) > limit {
		err = &http.MaxBytesError{}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		buf.release()
		return nil, bodyError(err, limit)
	}
	return buf, nil
}

func bodyError(err error, limit int) error {
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case tooLarge:
		return refusal(http.StatusRequestEntityTooLarge,
			"the body is over the limit of %d MiB (%d bytes), as sent or decompressed; split the request", limit>>20, limit)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return refusal(http.StatusRequestTimeout, "the body did not arrive in time; send it faster, or in smaller requests")
	case errors.Is(err, gzip.ErrHeader):
		return badRequest("the body is not gzip, though Content-Encoding says so; compress it, or drop the header")
	}
	return badRequest("the body is cut short or damaged (%v); send it again", err)
}

// withBody reads the body of a request that is not ingest. It is valid until h returns.
func withBody(h func(c call, body []byte) error) handler {
	return func(c call) error {
		body, err := c.readBody(maxDocumentSize)
		if err != nil {
			return err
		}
		defer body.release()
		return h(c, body.bytes)
	}
}
