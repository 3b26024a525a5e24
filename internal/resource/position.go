// Package resource holds the JSON forms that the engine, the API and the client share.
package resource

import (
	"fmt"
	"strconv"
	"strings"
)

// A Position names an event in a bus's log: the stored message, and the event's index there.
// Positions of one bus are ordered as numbers. The zero Position names no event.
type Position uint64

const (
	indexBits = 12

	// MaxIndex is the last index that a Position can name in a message.
	MaxIndex = 1<<indexBits - 1
)

// At returns the position of the event with the given index in message seq.
func At(seq uint64, index int) Position { return Position(seq<<indexBits | uint64(index)) }

// Seq returns the sequence number of the message that holds the event.
func (p Position) Seq() uint64 { return uint64(p) >> indexBits }

// Index returns the event's place in its message.
func (p Position) Index() int { return int(p & MaxIndex) }

// ParsePosition reads what String wrote.
func ParsePosition(text string) (Position, error) {
	left, right, _ := strings.Cut(text, "-")
	seq, seqErr := strconv.ParseUint(left, 10, 63-indexBits)
	index, indexErr := strconv.ParseUint(right, 10, indexBits)
	if seqErr != nil || indexErr != nil {
		return 0, fmt.Errorf("%.40q is not a position: copy one from an answer of the bus, such as \"42-0\"", text)
	}
	return At(seq, int(index)), nil
}

// AppendText appends the position's text, which needs no escaping in JSON or a URL.
func (p Position) AppendText(dst []byte) ([]byte, error) {
	dst = append(strconv.AppendUint(dst, p.Seq(), 10), '-')
	return strconv.AppendInt(dst, int64(p.Index()), 10), nil
}

func (p Position) MarshalText() ([]byte, error) { return p.AppendText(nil) }

func (p *Position) UnmarshalText(text []byte) (err error) {
	*p, err = ParsePosition(string(text))
	return err
}

func (p Position) String() string {
	text, _ := p.AppendText(nil)
	return string(text)
}
