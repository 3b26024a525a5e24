package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash"
)

// The top bits of a record's sequence number say that it is no message: it was erased, or it marks an earlier one as deleted.
const (
	erasedBit   = 1 << 63
	deletionBit = 1 << 62
)

// A blockRecord is a record of a block, taken apart. blocks.go has its layout.
type blockRecord struct {
	seq, time              uint64
	subject, headers, data []byte
}

// splitRecord is for a record that recordLength has found sound.
func splitRecord(record []byte) blockRecord {
	le := binary.LittleEndian
	r := blockRecord{seq: le.Uint64(record[4:]), time: le.Uint64(record[12:])}
	rest, subjectLength := record[recordHead:len(record)-recordChecksum], le.Uint16(record[20:])
	r.subject, r.data = rest[:subjectLength], rest[subjectLength:]
	if le.Uint32(record)&hasHeaders != 0 {
		headersLength, body := le.Uint32(r.data), r.data[4:]
		r.headers, r.data = body[:headersLength], body[headersLength:]
	}
	return r
}

func (r blockRecord) isMessage() bool { return r.seq&(erasedBit|deletionBit) == 0 }

func (r blockRecord) length() int {
	length := recordHead + len(r.subject) + len(r.data) + recordChecksum
	if len(r.headers) > 0 {
		length += 4 + len(r.headers)
	}
	return length
}

// erased returns what the server's own secure deletion leaves: a record of the same length that holds nothing.
func (r blockRecord) erased() blockRecord {
	return blockRecord{seq: r.seq | erasedBit, time: r.time, data: make([]byte, r.length()-recordHead-recordChecksum)}
}

func (r blockRecord) appendTo(block []byte, h hash.Hash64) []byte {
	le, start, word := binary.LittleEndian, len(block), uint32(r.length())
	if len(r.headers) > 0 {
		word |= hasHeaders
	}
	block = le.AppendUint64(le.AppendUint64(le.AppendUint32(block, word), r.seq), r.time)
	block = append(le.AppendUint16(block, uint16(len(r.subject))), r.subject...)
	if len(r.headers) > 0 {
		block = append(le.AppendUint32(block, uint32(len(r.headers))), r.headers...)
	}
	h.Reset()
	for _, part := range [][]byte{block[start+4 : start+20], r.subject, r.headers, r.data} {
		h.Write(part)
	}
	return le.AppendUint64(append(block, r.data...), h.Sum64())
}

// changeRecords returns a new block, with what change makes of each record of a sound one.
func changeRecords(block []byte, h hash.Hash64, change func(blockRecord) (blockRecord, error)) ([]byte, error) {
	changed := make([]byte, 0, len(block))
	for at := 0; at < len(block); {
		length := recordLength(block[at:], h)
		if length == 0 {
			return nil, fmt.Errorf("the record at byte %d is damaged", at)
		}
		r, err := change(splitRecord(block[at : at+length]))
		if err != nil {
			return nil, err
		}
		changed, at = r.appendTo(changed, h), at+length
	}
	return changed, nil
}

// lastRecordOn finds the last sound record of a subject, also in a block that is damaged.
func lastRecordOn(subject, block []byte, h hash.Hash64) (last blockRecord, found bool) {
	for at := recordHead; at < len(block); at++ {
		next := bytes.Index(block[at:], subject)
		if next < 0 {
			break
		}
		at += next
		record := block[at-recordHead:]
		if length := recordLength(record, h); length > 0 {
			if r := splitRecord(record[:length]); bytes.Equal(r.subject, subject) {
				last, found = r, true
			}
		}
	}
	return last, found
}
