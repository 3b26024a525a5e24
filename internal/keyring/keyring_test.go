package keyring

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

var (
	secret   = bytes.Repeat([]byte{0xfb, 0xff, 0x3e, 0x01}, 8)
	oneKey   = base64.StdEncoding.EncodeToString(secret)
	otherKey = strings.Repeat("5a", keySize)
)

func ring(t testing.TB, content string) *Ring {
	t.Helper()
	r, err := parse(content)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestKeyFilesAsPeopleSaveThem(t *testing.T) {
	want := ring(t, oneKey+"\n"+otherKey).ids
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		text, _ := unicode.UTF16(order, mark).NewEncoder().String(oneKey + "\r\n" + otherKey + "\r\n")
		return text
	}
	for name, content := range map[string]string{
		"hex":                   hex.EncodeToString(secret) + "\n" + strings.ToUpper(otherKey) + "\n",
		"base64url, unpadded":   base64.RawURLEncoding.EncodeToString(secret) + "\n" + otherKey,
		"joined, with marks":    "\uFEFF" + oneKey + "\r\n\uFEFF" + otherKey + "\r\n\r\n\r\n",
		"CR":                    oneKey + "\r" + otherKey + "\r",
		"comments":              "# since May\n\n  " + oneKey + "\t# new\n#" + oneKey + "\n" + otherKey,
		"the echo of Windows":   `"` + oneKey + "\" \r\n'" + otherKey + "'",
		"UTF-16":                utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16 without a mark": utf16(unicode.BigEndian, unicode.IgnoreBOM),
	} {
		if r, err := parse(content); err != nil || !slices.Equal(r.ids, want) {
			t.Errorf("%s: got %v, %v", name, r, err)
		}
	}
	if r := ring(t, "None\n"+oneKey); r.First() != None || r.Check(want[0]) != nil {
		t.Errorf("a ring of %v does not write in clear and read its key", r.ids)
	}
}

func TestABadFileIsExplainedWithoutItsKeys(t *testing.T) {
	for content, want := range map[string]string{
		"":                           "has no key",
		"none\n# " + oneKey:          "has no key",
		oneKey[:40]:                  "line 1: a key has 32 bytes",
		oneKey + "\n\n" + oneKey[1:]: "line 3: a key has 32 bytes",
		otherKey + otherKey:          "this has 128 characters",
		oneKey + " " + otherKey:      "line 1: a line holds one key",
		"KEY=" + oneKey:              "openssl rand -base64 32",
		string(secret):               "in base64 or hex",
		strings.Repeat(oneKey, 2000): "more than 64 KiB",
	} {
		_, err := parse(content)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), oneKey[4:12]) || strings.Contains(err.Error(), otherKey[:8]) {
			t.Errorf("%.50q: got %v, want %q and no key", content, err, want)
		}
	}
	for path, want := range map[string]string{
		oneKey: "looks like a key", oneKey + "," + otherKey: "cannot be read", t.TempDir(): "cannot be read", filepath.Join(t.TempDir(), "lost"): "cannot be read",
	} {
		if _, err := Read(path); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), oneKey[4:12]) {
			t.Errorf("%s: got %v, want %q and no key", path, err, want)
		}
	}
}

// The stored bytes are those of the first release with encryption, and every later one has to open them.
func TestWhatWasSealedOpensUnderItsNameAndKeyOnly(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys")
	if err := os.WriteFile(path, []byte(otherKey+"\n"+oneKey+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	both, err := Read(path)
	if err != nil {
		t.Fatal(err)
	}
	stored, _ := hex.DecodeString("026ba497f9980834cddbd9f57325195afd883b0780ec906625ec511bc599ae5a0a5c6b1bebb1fb706969389d89")
	if value, err := both.Open("source.a", stored); string(value) != "hunter2" {
		t.Fatalf("got %q, %v", value, err)
	}
	if _, err := both.Open("source.b", stored); !errors.Is(err, ErrAltered) {
		t.Errorf("under another name: got %v", err)
	}
	for _, lacking := range []*Ring{nil, ring(t, otherKey)} {
		if _, err := lacking.Open("source.a", stored); !errors.Is(err, ErrMissingKey) || !strings.Contains(err.Error(), string(KeyOf(stored))) {
			t.Errorf("without the key: got %v", err)
		}
	}
	for bit := 8 * headerSize; bit < 8*len(stored); bit++ {
		altered := bytes.Clone(stored)
		altered[bit/8] ^= 1 << (bit % 8)
		if _, err := both.Open("source.a", altered); !errors.Is(err, ErrAltered) {
			t.Fatalf("with bit %d flipped: got %v", bit, err)
		}
	}
	first, _ := both.Seal(both.First(), "source.a", []byte("hunter2"))
	second, _ := both.Seal(both.First(), "source.a", []byte("hunter2"))
	if bytes.Equal(first, second) || KeyOf(first) != both.First() {
		t.Errorf("a value was sealed as %x and %x", first, second)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(oneKey + "\r\n# old\n" + otherKey)
	f.Add("none\n\"" + oneKey + "\"")
	f.Add("\xff\xfe5\x00a\x00")
	f.Fuzz(func(t *testing.T, content string) {
		r, err := parse(content)
		if err != nil {
			if strings.Contains(err.Error(), oneKey[4:12]) {
				t.Fatalf("the error repeats a key: %v", err)
			}
			return
		}
		for _, id := range r.ids {
			sealed, err := r.Seal(id, "name", []byte("{}"))
			if value, failure := r.Open("name", sealed); err != nil || string(value) != "{}" {
				t.Fatalf("under %s: got %q, %v, %v", id, value, err, failure)
			}
		}
	})
}

func FuzzOpen(f *testing.F) {
	r := ring(f, oneKey)
	sealed, _ := r.Seal(r.First(), "name", []byte("value"))
	f.Add(sealed)
	f.Add(sealed[:headerSize])
	f.Add([]byte(`{"format":1}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		value, err := r.Open("name", data)
		if KeyOf(data) == None && !bytes.Equal(value, data) || KeyOf(data) != None && err == nil && string(value) != "value" {
			t.Fatalf("%x opens as %q, %v", data, value, err)
		}
		sealed, _ := r.Seal(r.First(), "name", data)
		if value, err := r.Open("name", sealed); value == nil || !bytes.Equal(value, data) {
			t.Fatalf("%x comes back as %x, %v", data, value, err)
		}
	})
}
