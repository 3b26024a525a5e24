package textfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
)

var decoded = map[string]string{
	"":                                     "",
	"a":                                    "a",
	"é\r\n":                                "é\r\n",
	"caf\xe9":                              "caf\xe9",
	"a\x00b\x00":                           "a\x00b\x00",
	"\uFEFF":                               "",
	"\uFEFFa\uFEFFb":                       "a\uFEFFb",
	"\uFEFFcaf\xe9":                        "caf\xe9",
	"\xFF\xFEa\x00\xE9\x00":                "aé",
	"\xFE\xFF\x00a\xD8\x3D\xDE\x00":        "a😀",
	"\xFF\xFEa\x00b":                       "a\uFFFD",
	"\uFEFF" + strings.Repeat("long", 5e3): strings.Repeat("long", 5e3),
}

func TestAByteOrderMarkSelectsTheEncoding(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	for content, want := range decoded {
		if got, err := Decode(content); err != nil || got != want {
			t.Errorf("Decode(%.40q) = %.40q, %v", content, got, err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := Read(path); err != nil || string(got) != strings.ReplaceAll(want, "\r\n", "\n") {
			t.Errorf("a file of %.40q reads as %.40q, %v", content, got, err)
		}
	}
}

func TestReadNamesAMissingFile(t *testing.T) {
	_, err := Read(filepath.Join(t.TempDir(), "absent"))
	if !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "absent") {
		t.Errorf("got %v", err)
	}
}

func FuzzReaderAgreesWithDecode(f *testing.F) {
	for content := range decoded {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content string) {
		want, err := DecodeDocument(content)
		if err != nil {
			t.Fatal(err)
		}
		got, err := io.ReadAll(NewDocumentReader(iotest.OneByteReader(strings.NewReader(content))))
		if err != nil || string(got) != want {
			t.Fatalf("%q arrives as %q, %v, want %q", content, got, err, want)
		}
	})
}

func TestReadEndsEveryLineWithLF(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte("a\rb\r\nc\n\rd\r\n\uFEFFe\r\uFEFFf\n\uFEFFg\r"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := Read(path); err != nil || string(got) != "a\nb\nc\n\nd\ne\nf\ng\n" {
		t.Errorf("got %q, %v", got, err)
	}
}
