// Package input reads the values of a user's file or pipe one at a time, and
// traces a fault in one back to its line. JSON of any length takes little
// memory, and each value is yielded as soon as it is complete.
package input

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/eventbus/eventbus/internal/document"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/textfile"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	// MaxValue bounds one JSON value, in bytes. A larger one could not be sent.
	MaxValue = event.MaxRequestSize
	// maxYAML bounds YAML, in bytes. It is parsed whole, into many times its size.
	maxYAML = 16 << 20

	// firstLook is how many bytes are searched for the end of a value at first, so that small values cost little.
	firstLook = 512
	// maxPrompt, in bytes, is more than the JSON of any usual event. A value beyond it is read a full buffer at a
	// time, because each look for its end goes over all of it again.
	maxPrompt = 2 * event.MaxSize

	// bufferSize is also how far ahead the first key is looked for, to tell JSON from YAML.
	bufferSize = 64 << 10

	space = " \t\r\n"
	// valueEnders are the bytes at which cutAfterValue may find an end.
	valueEnders = "}]\r\n"
)

// Values yields the JSON values or YAML documents that r holds; for a list, it
// yields the elements. It ends after an error, which is an *Error if the content is at fault.
func Values(file string, r io.Reader) iter.Seq2[Value, error] {
	return func(yield func(Value, error) bool) {
		s := splitter{file: file, r: bufio.NewReaderSize(textfile.NewDocumentReader(r), bufferSize), at: place{1, 1}, yield: yield}
		err := s.split()
		if s.err != nil {
			err = fmt.Errorf("reading %s: %w", file, s.err)
		}
		if err != nil && !s.stopped {
			yield(Value{}, err)
		}
	}
}

type place struct{ line, column int }

// A splitter finds where values end, and leaves the reading of each to package document.
type splitter struct {
	file     string
	r        *bufio.Reader
	at       place
	previous byte
	text     []byte // the value being read; kept for its memory
	err      error  // of the reader
	yield    func(Value, error) bool
	stopped  bool
}

var errStopped = errors.New("no more values are wanted")

func (s *splitter) split() error {
	for first := true; ; first = false {
		s.skipSpace()
		var err error
		switch next := s.peek(1); {
		case next == "":
			return nil
		case !first && next == ",":
			return s.fault("not valid JSON: a comma follows a whole value; remove it, or put [ and ] around all the values")
		case !first && !strings.Contains("{[#-./", next): // or YAML would read the rest as text
			return s.fault("not valid JSON: something other than an object follows a whole value; look for a bracket too many")
		case !s.atJSON():
			return s.rest()
		case next == "[":
			err = s.array()
		default:
			err = s.value()
		}
		if err != nil {
			return err
		}
	}
}

// peek returns the next n bytes, or as many as there are.
func (s *splitter) peek(n int) string {
	next, err := s.r.Peek(n)
	if err != nil && !errors.Is(err, io.EOF) {
		s.err = err
	}
	return string(next)
}

// pass moves the place over one byte.
func (s *splitter) pass(c byte) {
	switch {
	case c == '\n' && s.previous == '\r':
	case c == '\n' || c == '\r':
		s.at = place{s.at.line + 1, 1}
	case c&0xC0 != 0x80: // the first byte of a character
		s.at.column++
	}
	s.previous = c
}

// take consumes the next byte if it is in the set.
func (s *splitter) take(set string) bool {
	next := s.peek(1)
	if next == "" || !strings.Contains(set, next) {
		return false
	}
	s.pass(next[0])
	s.r.Discard(1) //nolint:errcheck // It was just peeked at.
	return true
}

func (s *splitter) skipSpace() {
	const mark = textfile.ByteOrderMark
	for {
		// Files that were joined keep their byte-order marks.
		if s.peek(1) == mark[:1] && s.peek(len(mark)) == mark {
			s.r.Discard(len(mark)) //nolint:errcheck // It was just peeked at.
		} else if !s.take(space) {
			return
		}
	}
}

// atJSON tells {"a": 1} from YAML, {a: 1} included, by how the first key is written.
func (s *splitter) atJSON() bool {
	for n := 1; n < bufferSize; n++ {
		next, _ := s.r.Peek(n)
		if len(next) < n {
			return false
		}
		if c := rune(next[n-1]); !strings.ContainsRune("{["+space, c) {
			return n > 1 && strings.ContainsRune(`"]}`, c)
		}
	}
	return false
}

func (s *splitter) array() error {
	opened := s.at.line
	s.take("[")
	if s.skipSpace(); s.take("]") {
		return nil
	}
	for {
		if s.peek(1) != "{" {
			return s.fault("not valid JSON: expected an object in the array that starts on line %d; "+
				"look for a comma after the last element, or a file cut short", opened)
		}
		if err := s.value(); err != nil {
			return err
		}
		if s.skipSpace(); s.take("]") {
			return nil
		}
		if !s.take(",") {
			return s.fault(`not valid JSON: expected "," or "]" in the array that starts on line %d`, opened)
		}
		s.skipSpace()
	}
}

func (s *splitter) fault(format string, args ...any) error {
	return &Error{File: s.file, Line: s.at.line, Column: s.at.column, Detail: fmt.Sprintf(format, args...)}
}

// value reads the object that comes next.
func (s *splitter) value() error {
	start := s.at
	s.text = s.text[:0]
	for complete := false; !complete; {
		wanted := 1
		if len(s.text) > maxPrompt {
			wanted = bufferSize
		}
		if s.peek(wanted) == "" {
			break
		}
		taken := len(s.text)
		arrived, _ := s.r.Peek(min(s.r.Buffered(), firstLook+4*taken))
		s.text = append(s.text, arrived...)
		if bytes.ContainsAny(arrived, valueEnders) {
			s.text, complete = cutAfterValue(s.text)
		}
		for _, c := range s.text[taken:] {
			s.pass(c)
		}
		s.r.Discard(len(s.text) - taken) //nolint:errcheck // It was just peeked at.
		if len(s.text) > MaxValue {
			return s.endless(s.text, start)
		}
	}
	return s.read(s.text, start)
}

// gjson counts parentheses as brackets, and a value that is written as YAML may have one outside quotes.
var withoutParentheses = strings.NewReplacer("(", "_", ")", "_")

// cutAfterValue drops what follows the object that text starts with, and reports whether that has ended. The object
// need not be valid.
func cutAfterValue(text []byte) (value []byte, complete bool) {
	// The path names the first of several values. gjson gives all that there is for one that is not closed, which the
	// added space tells from one that closes with the last byte.
	padded := string(text) + " "
	if end := len(gjson.Get(withoutParentheses.Replace(padded), "..0").Raw); end < len(padded) {
		return text[:end], true
	}
	if !strings.ContainsAny(padded, "\r\n") {
		return text, false
	}
	// No string holds a line break, so nothing after one need be waited for.
	_, err := jsonscan.Value(padded, 0, MaxValue)
	if syntax, ok := errors.AsType[*jsonscan.Error](err); ok && strings.IndexAny(padded[syntax.Offset:], "\r\n") == 0 {
		return text[:syntax.Offset+1], true
	}
	return text, false
}

// endless tells a value that is too large from one that only lacks its closing bracket.
func (s *splitter) endless(text []byte, start place) error {
	lines := textfile.WithLF(string(text))
	_, err := jsonscan.Value(lines, 0, MaxValue)
	if syntax, ok := errors.AsType[*jsonscan.Error](err); ok && syntax.Offset < MaxValue/2 {
		line, column := jsonscan.Position(lines, syntax.Offset)
		return syntaxError(s.file, &document.Error{Line: line, Column: column, Detail: "not valid JSON: " + syntax.Detail}, text, start)
	}
	s.at = start
	return s.fault("this value is over the limit of %d MiB; send a link to large data instead", MaxValue>>20)
}

// rest reads all that is left at once, as YAML needs.
func (s *splitter) rest() error {
	// What was passed is made up for: YAML needs the indentation, and its messages name lines.
	passed := strings.Repeat("\n", min(s.at.line-1, maxYAML)) + strings.Repeat(" ", min(s.at.column-1, maxYAML))
	text, err := io.ReadAll(io.LimitReader(io.MultiReader(strings.NewReader(passed), s.r), maxYAML+1))
	if s.err = cmp.Or(s.err, err); len(text) > maxYAML {
		return s.fault("this is not JSON, and YAML is read only up to %d MiB; split it, or write JSON lines", maxYAML>>20)
	}
	return s.read(text, place{1, 1})
}

// read yields the values in text, which starts at that place in the file.
func (s *splitter) read(text []byte, start place) error {
	if s.err != nil {
		return s.err
	}
	documents, err := document.Read(text)
	if syntax, ok := errors.AsType[*document.Error](err); ok {
		return syntaxError(s.file, syntax, text, start)
	}
	for _, d := range documents {
		v := Value{File: s.file, JSON: d.JSON, document: d, linesBefore: start.line - 1}
		if d.JSON[0] != '[' {
			s.emit(v)
			continue
		}
		index := 0
		for element := range jsonscan.Elements(string(d.JSON)) {
			v.JSON, v.pointer = []byte(element), "/"+strconv.Itoa(index)
			s.emit(v)
			index++
		}
	}
	if s.stopped {
		return errStopped
	}
	return err
}

func (s *splitter) emit(v Value) { s.stopped = s.stopped || !s.yield(v, nil) }

func syntaxError(file string, syntax *document.Error, text []byte, start place) error {
	e := &Error{File: file, Line: start.line + max(syntax.Line, 1) - 1, Column: syntax.Column, Detail: syntax.Detail}
	if syntax.Line == 1 && e.Column > 0 {
		e.Column += start.column - 1
	}
	lines := strings.Split(textfile.WithLF(string(text)), "\n")
	if syntax.Line > 0 && syntax.Line <= len(lines) && !strings.Contains(lines[syntax.Line-1], "\x00") {
		e.Text, e.Caret = lines[syntax.Line-1], syntax.Column
	}
	return e
}
