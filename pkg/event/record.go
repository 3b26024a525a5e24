package event

import (
	"errors"
	"fmt"
	"strings"
)

// A record is a header, the attributes, and then the data to its end.
//
//	header:    version (1 byte), data kind (1), offset of the data (3)
//	attribute: type (1), name length (1), value length (3), name, value
//
// Lengths and offsets are little-endian.
const (
	recordVersion = 1
	headerSize    = 5
	// prefixSize is what an attribute takes before its name.
	prefixSize = 5
)

var errDamaged = errors.New("the stored event is damaged")

// Record returns the compact form in which the event is stored. It begins with
// a format version, and FromRecord reads it. It serves the bus's store, and is
// not for interchange: use JSON for that.
func (e Event) Record() string { return e.record }

// FromRecord returns the event whose Record is given, without copying it. It
// checks the structure, and trusts the values to be those that were written.
// It serves the bus's store, and is not for interchange: use Parse for that.
func FromRecord(record string) (Event, error) {
	if record != "" && record[0] != recordVersion {
		return Event{}, fmt.Errorf("the stored event has format %d, and this version reads format %d; upgrade to read it", record[0], recordVersion)
	}
	if len(record) < headerSize || DataKind(record[1]) > BinaryData {
		return Event{}, errDamaged
	}
	if offset := dataOffset(record); offset < headerSize || offset > len(record) {
		return Event{}, errDamaged
	}
	e := Event{record: record}
	for at, limit := headerSize, dataOffset(record); at < limit; {
		rest := record[at:limit]
		if len(rest) < prefixSize {
			return Event{}, errDamaged
		}
		value, end := attributeBounds(rest)
		if end > len(rest) || Type(rest[0]) > Boolean {
			return Event{}, errDamaged
		}
		switch rest[prefixSize:value] {
		case "source":
			e.sourceAt = uint32(at)
		case "type":
			e.typeAt = uint32(at)
		}
		at += end
	}
	return e, nil
}

func (e Event) attributes() string {
	if e.record == "" {
		return ""
	}
	return e.record[headerSize:dataOffset(e.record)]
}

func dataOffset(record string) int { return uint24(record[2:headerSize]) }

func uint24(s string) int { return int(s[0]) | int(s[1])<<8 | int(s[2])<<16 }

// valueAt returns the value of the attribute at an offset, which is 0 for none.
func (e Event) valueAt(offset uint32, nameLength int) string {
	if offset == 0 {
		return ""
	}
	s := e.record[offset:]
	return s[prefixSize+nameLength:][:uint24(s[2:])]
}

// attributeBounds returns where the value of the attribute that s starts with
// begins and ends.
func attributeBounds(s string) (value, end int) {
	value = prefixSize + int(s[1])
	return value, value + uint24(s[2:prefixSize])
}

func recordSize(attributes []Attribute, data Data) int {
	size := headerSize + len(data.Bytes)
	for _, a := range attributes {
		size += prefixSize + len(a.Name) + len(a.Value)
	}
	return size
}

// encodeRecord copies everything into one allocation of recordSize bytes.
func encodeRecord(attributes []Attribute, data Data, size int) string {
	var b strings.Builder
	b.Grow(size)
	prefix := func(first, second byte, n int) {
		b.Write([]byte{first, second, byte(n), byte(n >> 8), byte(n >> 16)})
	}
	prefix(recordVersion, byte(data.Kind), size-len(data.Bytes))
	for _, a := range attributes {
		prefix(byte(a.Type), byte(len(a.Name)), len(a.Value))
		b.WriteString(a.Name)
		b.WriteString(a.Value)
	}
	b.WriteString(data.Bytes)
	return b.String()
}
