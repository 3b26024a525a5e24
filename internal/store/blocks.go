package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"hash"

	"github.com/minio/highwayhash"
)

// This file knows how the embedded server lays out a block of messages on disk. A block is a series of records:
//
//	length (4)  sequence (8)  time (8)  subject's length (2)  subject  [headers' length (4)  headers]  data  checksum (8)
//
// The numbers are little-endian, and the top bit of the length says whether there are headers.
const (
	recordHead     = 22
	recordChecksum = 8
	hasHeaders     = 1 << 31
)

// serverHash returns the checksum that the server uses for the file or block of the given name.
func serverHash(name string) hash.Hash64 {
	key := sha256.Sum256([]byte(name))
	h, _ := highwayhash.New64(key[:]) // It fails only for a key of another length.
	return h
}

// recordLength returns the length of the record that data begins with, or 0 if that is not a sound one.
func recordLength(data []byte, h hash.Hash64) int {
	if len(data) < recordHead+recordChecksum {
		return 0
	}
	word := binary.LittleEndian.Uint32(data)
	length, subjectEnd := int(word&^hasHeaders), recordHead+int(binary.LittleEndian.Uint16(data[20:]))
	body, end := subjectEnd, length-recordChecksum
	if word&hasHeaders != 0 {
		body += 4
	}
	if length > len(data) || body > end {
		return 0
	}
	if !lengthsAgree(data[recordHead:subjectEnd], data[subjectEnd:body], data[body:end]) {
		return 0
	}
	h.Reset()
	h.Write(data[4:20])
	h.Write(data[recordHead:subjectEnd])
	h.Write(data[body:end])
	if h.Sum64() != binary.LittleEndian.Uint64(data[end:]) {
		return 0
	}
	return length
}

// lengthsAgree tests the lengths of the subject and of the headers, which the checksum leaves out.
func lengthsAgree(subject, headersLength, body []byte) bool {
	if len(headersLength) > 0 {
		n := int64(binary.LittleEndian.Uint32(headersLength))
		return n <= int64(len(body)) && bytes.HasSuffix(body[:n], []byte("\r\n\r\n"))
	}
	// Without headers, the subject is followed by the tag of a format, which no subject can hold.
	isTag := func(r rune) bool { return r == format1 || r == format2 }
	strayed := bytes.TrimLeft(body, "abcdefghijklmnopqrstuvwxyz0123456789.-")
	return !bytes.ContainsFunc(subject, isTag) && (len(strayed) == len(body) || len(strayed) == 0 || !isTag(rune(strayed[0])))
}

// mayBeginRecord spares the search for the next record a checksum at nearly every byte. A record has one of our
// subjects, or is the bare mark of a deletion.
func mayBeginRecord(data []byte) bool {
	if len(data) < recordHead+recordChecksum {
		return false
	}
	subject := data[recordHead:]
	return binary.LittleEndian.Uint32(data) == recordHead+recordChecksum ||
		bytes.HasPrefix(subject, []byte("eventbus.")) || bytes.HasPrefix(subject, []byte("$KV.eventbus_"))
}

// soundRecords returns a block without what is damaged in it. It moves the records within the block's memory.
func soundRecords(block []byte, h hash.Hash64) []byte {
	kept := 0
	for at := 0; at < len(block); {
		length := 0
		if at == kept || mayBeginRecord(block[at:]) {
			length = recordLength(block[at:], h)
		}
		if at != kept {
			copy(block[kept:], block[at:at+length])
		}
		kept, at = kept+length, at+max(length, 1)
	}
	return block[:kept]
}

// markOutdated changes a stream's index so that it no longer fits the blocks. An index ends with the checksum of the last
// record that it knows, and then with its own. A damaged one stays as it is, since the server does not trust that.
func markOutdated(index []byte, h hash.Hash64) []byte {
	end := len(index) - recordChecksum
	if end < recordChecksum {
		return index
	}
	h.Reset()
	h.Write(index[:end])
	if !bytes.Equal(h.Sum(nil), index[end:]) {
		return index
	}
	copy(index[end-recordChecksum:], "outdated")
	h.Reset()
	h.Write(index[:end])
	return h.Sum(index[:end])
}
