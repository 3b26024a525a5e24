// Package codec reads and writes the fields that binary stored records are made of, and writes the JSON ones.
package codec

import (
	"cmp"
	"encoding/binary"
	"errors"
)

// ErrDamaged reports a record that ends early or holds an impossible field.
var ErrDamaged = errors.New("a stored record is damaged")

// Uints appends each value as a varint.
func Uints(dst []byte, values ...uint64) []byte {
	for _, v := range values {
		dst = binary.AppendUvarint(dst, v)
	}
	return dst
}

// Text appends a length and the bytes.
func Text[T ~string | ~[]byte](dst []byte, text T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(text))), text...)
}

// Fixed appends eight bytes, which suits random identifiers.
func Fixed(dst []byte, v uint64) []byte { return binary.BigEndian.AppendUint64(dst, v) }

// Flag returns 1 for true.
func Flag(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// A Reader takes fields off the front of a record. After a failure it yields zeros, so callers check Err once.
type Reader struct {
	rest []byte
	err  error
}

// NewReader returns a Reader whose results alias record.
func NewReader(record []byte) Reader { return Reader{rest: record} }

// Len returns the number of unread bytes.
func (r *Reader) Len() int { return len(r.rest) }

// Err returns why a read failed, or nil.
func (r *Reader) Err() error { return r.err }

// Fail marks the record as damaged.
func (r *Reader) Fail() { r.FailWith(ErrDamaged) }

// FailWith ends the reading. The first failure is the one that Err reports.
func (r *Reader) FailWith(err error) { r.rest, r.err = nil, cmp.Or(r.err, err) }

// Uint reads a varint.
func (r *Reader) Uint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.Fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

// AtMost reads a varint that may not exceed limit.
func (r *Reader) AtMost(limit int) int {
	v := r.Uint()
	if v > uint64(limit) {
		r.Fail()
		return 0
	}
	return int(v)
}

// Bytes reads what Text wrote.
func (r *Reader) Bytes() []byte {
	n := r.Uint()
	if n > uint64(len(r.rest)) {
		r.Fail()
		return nil
	}
	field := r.rest[:n:n]
	r.rest = r.rest[n:]
	return field
}

// Fixed reads what Fixed wrote.
func (r *Reader) Fixed() uint64 {
	if len(r.rest) < 8 {
		r.Fail()
		return 0
	}
	v := binary.BigEndian.Uint64(r.rest)
	r.rest = r.rest[8:]
	return v
}
