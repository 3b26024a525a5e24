package backupfile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"strconv"
	"strings"

	"github.com/klauspost/compress/s2"

	"github.com/eventbus/eventbus/internal/codec"
)

// A Reader reads a file once, from its beginning.
type Reader struct {
	Header Header

	source  *source
	records *bufio.Reader
	body    bytes.Buffer
	sum     uint32
	decoded int64
}

// A source remembers how its reader ended, because the decompressor calls a short file corrupt.
type source struct {
	io.Reader
	size int64
	end  error
}

func (s *source) Read(p []byte) (int, error) {
	// An error that comes with the last bytes that were asked for is dropped by io.ReadFull, and must not be lost.
	if s.end != nil {
		return 0, s.end
	}
	n, err := s.Reader.Read(p)
	s.size, s.end = s.size+int64(n), err
	return n, err
}

// NewReader reads up to the end of the Header.
func NewReader(from io.Reader) (*Reader, error) {
	r := &Reader{source: &source{Reader: from}}
	buffered := bufio.NewReader(r.source)
	if err := r.readFirstLine(buffered); err != nil {
		return nil, err
	}
	r.records = bufio.NewReader(s2.NewReader(buffered))
	first, err := r.next()
	if err != nil {
		return nil, err
	}
	if first.Kind != kindHeader || json.Unmarshal(first.Data, &r.Header) != nil {
		return nil, r.damaged()
	}
	return r, nil
}

func (r *Reader) readFirstLine(from *bufio.Reader) error {
	line, err := from.ReadSlice('\n')
	number, signed := strings.CutPrefix(strings.TrimSuffix(string(line), "\n"), signature)
	found, notNumber := strconv.ParseUint(number, 10, 31)
	switch {
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull):
		return err
	case err != nil && (strings.HasPrefix(signature, string(line)) || signed && notNumber == nil):
		return r.explain()
	case !signed:
		return ErrNotBackup
	case notNumber != nil || found == 0:
		return r.damaged()
	case found > version:
		return fmt.Errorf("%w: its file has version %d, and this one reads up to version %d", ErrNewer, found, version)
	}
	return nil
}

// Each passes on the store's contents, in the file's order. A record's Data is valid until visit returns. Only a nil
// error says that the records were sound, and all that the file should have.
func (r *Reader) Each(visit func(Record) error) (Manifest, error) {
	for {
		record, err := r.next()
		switch {
		case err != nil:
		case record.Kind == kindManifest:
			return r.finish(record.Data)
		case record.Kind == kindFailure:
			err = fmt.Errorf("%w: %s", ErrGivenUp, record.Data)
		case record.Kind >= Pack && record.Kind < kinds:
			err = visit(record)
		case record.Kind != kindIdle:
			err = r.damaged()
		}
		if err != nil {
			return Manifest{}, err
		}
	}
}

// Size returns how many bytes of the file have been read, and Decoded how many they have become.
func (r *Reader) Size() int64    { return r.source.size }
func (r *Reader) Decoded() int64 { return r.decoded }

// Sum returns the checksum of the records so far.
func (r *Reader) Sum() uint32 { return r.sum }

func (r *Reader) next() (Record, error) {
	size, err := binary.ReadUvarint(r.records)
	if err != nil {
		return Record{}, r.explain()
	}
	if size > maxRecord {
		return Record{}, r.damaged()
	}
	// The buffer grows with what is really there, whatever the length says.
	r.body.Reset()
	if _, err := io.CopyN(&r.body, r.records, int64(size)); err != nil {
		return Record{}, r.explain()
	}
	body := r.body.Bytes()
	r.sum = crc32.Update(crc32.Update(r.sum, castagnoli, codec.Uints(nil, size)), castagnoli, body)
	r.decoded += int64(size)

	fields := codec.NewReader(body)
	record := Record{
		Kind: Kind(fields.AtMost(int(kinds))), Seq: fields.Uint(), Deleted: fields.AtMost(1) == 1,
		Key: string(fields.Bytes()), ID: string(fields.Bytes()),
	}
	if fields.Err() != nil {
		return Record{}, r.damaged()
	}
	record.Data = body[len(body)-fields.Len():]
	return record, nil
}

func (r *Reader) finish(manifest []byte) (m Manifest, _ error) {
	var sum [crc32.Size]byte
	if _, err := io.ReadFull(r.records, sum[:]); err != nil {
		return m, r.explain()
	}
	if binary.BigEndian.Uint32(sum[:]) != r.sum || json.Unmarshal(manifest, &m) != nil {
		return Manifest{}, r.damaged()
	}
	switch _, err := r.records.ReadByte(); {
	case r.source.end != nil && !errors.Is(r.source.end, io.EOF):
		return Manifest{}, r.source.end
	case !errors.Is(err, io.EOF):
		return Manifest{}, fmt.Errorf("%w: something follows its end", ErrDamaged)
	}
	return m, nil
}

// explain says why the records could not be read on.
func (r *Reader) explain() error {
	switch {
	case r.source.end == nil:
		return r.damaged()
	case errors.Is(r.source.end, io.EOF):
		return fmt.Errorf("%w after %d bytes", ErrCutOff, r.source.size)
	}
	return r.source.end
}

func (r *Reader) damaged() error {
	return fmt.Errorf("%w within its first %d bytes", ErrDamaged, r.source.size)
}
