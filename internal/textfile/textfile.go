// Package textfile turns the bytes of a file or a request body into UTF-8. No other package knows of encodings.
//
// A byte-order mark at the start selects UTF-8 or UTF-16, and is dropped. Other bytes are left as they are, so
// that the parser which reads them can say where they stop being UTF-8.
package textfile

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ByteOrderMark is the character that remains between files that were joined, since only the first mark is dropped.
const ByteOrderMark = "\uFEFF"

func newDecoder(unmarked transform.Transformer) transform.Transformer {
	return unicode.BOMOverride(unmarked)
}

// Decode returns content as UTF-8. Content without a byte-order mark is returned itself, and not a copy.
func Decode(content string) (string, error) { return decode(content, transform.Nop) }

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// WithLF returns text with every line end, be it CRLF or CR, as LF.
func WithLF(text string) string { return lineEnds.Replace(text) }

// Read returns a file of lines, such as tokens or PEM, as Decode and WithLF do. It also drops the marks that start a
// line, as those of joined files do.
func Read(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, err := Decode(string(content))
	return []byte(strings.ReplaceAll(WithLF(text), "\n"+ByteOrderMark, "\n")), err
}

// DecodeDocument is Decode for JSON or YAML, which may also be in UTF-16 without a mark.
func DecodeDocument(content string) (string, error) {
	return decode(content, unmarkedDocument(content))
}

// NewDocumentReader decodes what r holds as it arrives, as DecodeDocument does.
func NewDocumentReader(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	// An error comes again with the first read.
	start, _ := buffered.Peek(2)
	return transform.NewReader(buffered, newDecoder(unmarkedDocument(string(start))))
}

// unmarkedDocument applies the rule of YAML for a stream without a mark: its first character is ASCII, so a zero byte
// in that shows UTF-16 and its order.
func unmarkedDocument(start string) transform.Transformer {
	switch strings.IndexByte(start[:min(len(start), 2)], 0) {
	case 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	case 1:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	}
	return transform.Nop
}

func decode(content string, unmarked transform.Transformer) (string, error) {
	text, _, err := transform.String(newDecoder(unmarked), content)
	if err != nil {
		return "", fmt.Errorf("decoding the text: %w", err)
	}
	return text, nil
}
