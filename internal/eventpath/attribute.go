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
	const lookahead = attributeHeader + 8
	record, name := e.Record(), p.parsed
	if len(record) >= lookahead && record[0] == recordVersion {
		i, end := recordHeader, int(Word(record)>>16&0xFFFFFF)
		for i < end && i+lookahead <= len(record) {
			next := record[i : i+lookahead]
			header := Word(next)
			length := int(header >> 8 & 0xFF)
			value := i + attributeHeader + length
			after := value + int(header>>16&0xFFFFFF)
			if length == len(name.text) && Word(next[attributeHeader:])&name.mask == name.word &&
				(length <= 8 || record[i+attributeHeader:value] == name.text) {
				return record[value:after], event.Type(header), true
			}
			i = after
		}
		if i >= end {
			return "", 0, false
		}
	}
	a, ok := e.Attribute(name.text)
	return a.Value, a.Type, ok
}

// OfAttribute returns the path of an attribute, given its name in lower case.
func OfAttribute(name string) Path {
	p := &parsed{text: name, attribute: true}
	for i := range min(len(name), 8) {
		p.word |= uint64(name[i]) << (8 * i)
		p.mask |= 0xFF << (8 * i)
	}
	return Path{p}
}
