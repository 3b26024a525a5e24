package keyring

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode"

	"github.com/eventbus/eventbus/internal/textfile"
)

const (
	// maxFileSize holds hundreds of keys, and ends the reading of a device that was named by mistake.
	maxFileSize = 64 << 10

	howToMake = "make one with `openssl rand -base64 32`"
)

// Read returns the keys of a file, which may be a pipe. Its errors leave the path out, since that may be a key which was
// given in place of its file.
func Read(path string) (*Ring, error) {
	content, err := readFile(path)
	if err == nil {
		return parse(string(content))
	}
	if _, notKey := decodeKey(path); notKey == nil && errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("that looks like a key, and not like the name of a file: put the key in a file, and give its name")
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return nil, fmt.Errorf("the file cannot be read: %w", err)
}

func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, maxFileSize+1))
}

// parse reads a key, or the word of None, from each line. A comment runs from # to the end of its line.
func parse(content string) (*Ring, error) {
	if len(content) > maxFileSize {
		return nil, fmt.Errorf("the file has more than %d KiB, so it is no list of keys", maxFileSize>>10)
	}
	text, err := textfile.DecodeDocument(content)
	if err != nil {
		return nil, err
	}
	r := &Ring{keys: map[ID]key{}}
	for i, line := range strings.Split(textfile.WithLF(text), "\n") {
		line, _, _ = strings.Cut(line, "#")
		if err := r.addLine(strings.TrimFunc(line, isPadding)); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	if len(r.keys) == 0 {
		return nil, errors.New("the file has no key: " + howToMake)
	}
	return r, nil
}

// isPadding includes quotes, which the echo of Windows writes, and the mark between files that were joined.
func isPadding(c rune) bool {
	return unicode.IsSpace(c) || strings.ContainsRune(`"'`+textfile.ByteOrderMark, c)
}

func (r *Ring) addLine(line string) error {
	if line == "" {
		return nil
	}
	if strings.EqualFold(line, string(None)) {
		r.ids = append(r.ids, None)
		return nil
	}
	secret, err := decodeKey(line)
	if err != nil {
		return err
	}
	return r.add(secret)
}

var standardAlphabet = strings.NewReplacer("-", "+", "_", "/")

// decodeKey tries hex first, because all hex is base64 too. No text is a key of the right size in both.
func decodeKey(text string) ([]byte, error) {
	secret, err := hex.DecodeString(text)
	if err != nil {
		secret, err = base64.RawStdEncoding.DecodeString(standardAlphabet.Replace(strings.TrimRight(text, "=")))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("a line holds one key of %d bytes, in base64 or hex, and this is neither: %s", keySize, howToMake)
	case len(secret) != keySize:
		return nil, fmt.Errorf("a key has %d bytes, which are 44 characters of base64 or 64 of hex, and this has %d characters: %s", keySize, len(text), howToMake)
	}
	return secret, nil
}
