package backupfile

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	"github.com/klauspost/compress/s2"

	"github.com/eventbus/eventbus/internal/codec"
)

// A Writer makes a file. It is safe for concurrent use, and after an error every call returns that.
type Writer struct {
	// mu guards the rest, and is held while the destination takes its time.
	mu         sync.Mutex
	compressed *s2.Writer
	sum        uint32
	fields     []byte
}

// NewWriter passes the beginning of a file on at once.
func NewWriter(to io.Writer, h Header) (*Writer, error) {
	if _, err := fmt.Fprintf(to, "%s%d\n", signature, version); err != nil {
		return nil, err
	}
	// One goroutine leaves the other processors to ingest, and needs no Close.
	w := &Writer{compressed: s2.NewWriter(to, s2.WriterConcurrency(1))}
	return w, w.writeNow(Record{Kind: kindHeader, Data: codec.JSON(h)})
}

// Write adds a record, which may wait in a buffer.
func (w *Writer) Write(r Record) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fields = codec.Text(codec.Text(codec.Uints(w.fields[:0], uint64(r.Kind), r.Seq, codec.Flag(r.Deleted)), r.Key), r.ID)
	size := len(w.fields) + len(r.Data)
	if size > maxRecord {
		return fmt.Errorf("a record of %d bytes is over the limit of %d MiB", size, maxRecord>>20)
	}
	for _, part := range [][]byte{codec.Uints(nil, uint64(size)), w.fields, r.Data} {
		w.sum = crc32.Update(w.sum, castagnoli, part)
		if _, err := w.compressed.Write(part); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) writeNow(r Record) error {
	if err := w.Write(r); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.compressed.Flush()
}

// KeepAlive passes some bytes on, so that a download does not look dead while the bus has nothing to write.
func (w *Writer) KeepAlive() error { return w.writeNow(Record{Kind: kindIdle}) }

// GiveUp ends a file that cannot be finished, and tells its reader why.
func (w *Writer) GiveUp(reason string) error {
	return w.writeNow(Record{Kind: kindFailure, Data: []byte(reason)})
}

// Finish makes the file whole. It must come after every other call has returned.
func (w *Writer) Finish(m Manifest) error {
	if err := w.Write(Record{Kind: kindManifest, Data: codec.JSON(m)}); err != nil {
		return err
	}
	if _, err := w.compressed.Write(binary.BigEndian.AppendUint32(nil, w.sum)); err != nil {
		return err
	}
	return w.compressed.Close()
}
