// Package textfile turns the bytes of a file or a request body into UTF-8. No other package knows of encodings.
//
// A byte-order mark at the start selects UTF-8 or UTF-16, and is dropped. Bytes without one are left as they are, so
// that the parser which reads them can say where they stop being UTF-8.
package textfile

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ByteOrderMark is the character that remains between files that were joined, since only the first mark is dropped.
const ByteOrderMark = "\uFEFF"

func newDecoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// Decode returns content as UTF-8. Content without a byte-order mark is returned itself, and not a copy.
func Decode(content string) (string, error) {
	text, _, err := transform.String(newDecoder(), content)
	if err != nil {
		return "", fmt.Errorf("decoding the text: %w", err)
	}
	return text, nil
}

// NewReader decodes what r holds as it arrives.
func NewReader(r io.Reader) io.Reader { return transform.NewReader(r, newDecoder()) }

// Read returns the content of a file as UTF-8.
func Read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(NewReader(f))
}
