package eventpath

import "github.com/eventbus/eventbus/pkg/event"

// The layout of an event's record, which pkg/event defines.
const (
	recordVersion = 1
	recordHeader  = 5 // version, kind of data, and the offset of the data in 3 bytes
	// An attribute starts with its type, the length of its name, and that of its
	// value in 3 bytes.
	attributeHeader = 5
)

// ReadAttribute returns what e.Attribute does for the attribute p. Matching is
// mostly such lookups, and stepping through the record a word at a time takes a
// fifth as long.
func (p Path) ReadAttribute(e event.Event) (text string, kind event.Type, ok bool) {
	record, name := e.Record(), p.parsed
	if len(record) < 16 || record[0] != recordVersion {
		return p.askEvent(e)
	}
	for i, end := recordHeader, int(Word(record[2:])&0xFFFFFF); i < end; {
		if i < 0 || i > len(record)-16 {
			return p.askEvent(e)
		}
		next := record[i : i+16]
		head := Word(next)
		value := i + attributeHeader + int(head>>8&0xFF)
		after := value + int(head>>16&0xFFFFFF)
		if head&name.masks[0] == name.words[0] && Word(next[8:])&name.masks[1] == name.words[1] {
			if len(name.text) > 16-attributeHeader {
				return p.askEvent(e)
			}
			return record[value:after], event.Type(head), true
		}
		i = after
	}
	return "", 0, false
}

func (p Path) askEvent(e event.Event) (text string, kind event.Type, ok bool) {
	a, ok := e.Attribute(p.parsed.text)
	return a.Value, a.Type, ok
}

// OfAttribute returns the path of an attribute, given its name in lower case.
func OfAttribute(name string) Path {
	var start, mask [16]byte
	start[1], mask[1] = byte(len(name)), 0xFF
	for i := range copy(start[attributeHeader:], name) {
		mask[attributeHeader+i] = 0xFF
	}
	words := func(b [16]byte) [2]uint64 { return [2]uint64{Word(string(b[:])), Word(string(b[8:]))} }
	return Path{&parsed{text: name, attribute: true, words: words(start), masks: words(mask)}}
}
