package backupfile

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/klauspost/compress/s2"
)

var manifest = Manifest{Time: time.Unix(1_800_000_000, 0).UTC(), Cut: 2, Logs: []Log{{"8a", 3, 9}}, Revision: 7, Format: 2}

// records has one of each kind, each with so many bytes that do not compress.
func records(size int) (all []Record) {
	noise := rand.NewChaCha8([32]byte{})
	for kind := Pack; kind < kinds; kind++ {
		data := make([]byte, size)
		_, _ = noise.Read(data)
		all = append(all, Record{Kind: kind, Seq: uint64(kind) << 40, Key: "8a.0", ID: "id", Deleted: kind%2 == 0, Data: data})
	}
	return all
}

func write(t testing.TB, all []Record, end func(*Writer) error) []byte {
	var file bytes.Buffer
	w, err := NewWriter(&file, Header{Reads: 2, Bytes: 99})
	for _, r := range all {
		err = errors.Join(err, w.Write(r), w.KeepAlive())
	}
	if err = errors.Join(err, end(w)); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func finish(w *Writer) error { return w.Finish(manifest) }

func read(from io.Reader) (all []Record, m Manifest, err error) {
	r, err := NewReader(from)
	if err != nil {
		return nil, m, err
	}
	m, err = r.Each(func(record Record) error {
		record.Data = bytes.Clone(record.Data)
		all = append(all, record)
		return nil
	})
	return all, m, err
}

func TestAFileGivesBackItsRecords(t *testing.T) {
	for _, size := range []int{0, 10, 3 << 19} {
		want := records(size)
		got, m, err := read(iotest.DataErrReader(bytes.NewReader(write(t, want, finish))))
		if err != nil || !reflect.DeepEqual(got, want) || !reflect.DeepEqual(m, manifest) {
			t.Errorf("records of %d bytes came back as %d others, with %+v and %v", size, len(got), m, err)
		}
	}
}

func TestAFileThatIsCutOffAnywhereIsRefused(t *testing.T) {
	file := write(t, records(20), finish)
	for size := range len(file) {
		if _, _, err := read(bytes.NewReader(file[:size])); !errors.Is(err, ErrCutOff) {
			t.Fatalf("the first %d of %d bytes gave %v", size, len(file), err)
		}
	}
}

func TestNoFlippedBitChangesWhatIsRead(t *testing.T) {
	want := records(20)
	file := write(t, want, finish)
	for bit := range 8 * len(file) {
		if bit%8 != bit/8%8 {
			continue // Each reading takes buffers of megabytes.
		}
		changed := bytes.Clone(file)
		changed[bit/8] ^= 1 << (bit % 8)
		if got, m, err := read(bytes.NewReader(changed)); err == nil && (!reflect.DeepEqual(got, want) || !reflect.DeepEqual(m, manifest)) {
			t.Fatalf("bit %d went unnoticed", bit)
		}
	}
}

func TestARefusalNamesItsCause(t *testing.T) {
	file := string(write(t, records(20), finish))
	firstLine, rest, _ := strings.Cut(file, "\n")
	// Each record has blocks of its own here, so the compression's checksums cannot tell that one is missing.
	head := len(write(t, records(20)[:1], func(*Writer) error { return nil }))
	longerHead := len(write(t, records(20)[:2], func(*Writer) error { return nil }))
	for name, c := range map[string]struct {
		file string
		want error
	}{
		"text":             {"name: orders\n", ErrNotBackup},
		"no line":          {strings.Repeat("x", 10_000), ErrNotBackup},
		"a later version":  {signature + "2\n" + rest, ErrNewer},
		"changed newlines": {firstLine + "\r\n" + rest, ErrDamaged},
		"a missing block":  {file[:head] + file[longerHead:], ErrDamaged},
		"something more":   {file + "\n", ErrDamaged},
		"two backups":      {file + file, ErrDamaged},
		"given up":         {string(write(t, nil, func(w *Writer) error { return w.GiveUp("stopping") })), ErrGivenUp},
	} {
		if _, _, err := read(strings.NewReader(c.file)); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

// A client reads through a tee, whose failure to write comes with the bytes that it has read.
func TestAnErrorOfTheSourceIsNeverLost(t *testing.T) {
	file := write(t, records(5000), finish)
	for failing := 1; ; failing++ {
		source := &failingOnce{Reader: bytes.NewReader(file), at: failing}
		_, _, err := read(source)
		if source.reads < failing {
			return
		}
		if !errors.Is(err, io.ErrShortWrite) {
			t.Fatalf("a failure of read %d gave %v", failing, err)
		}
	}
}

type failingOnce struct {
	io.Reader
	reads, at int
}

func (f *failingOnce) Read(p []byte) (int, error) {
	n, err := f.Reader.Read(p)
	if f.reads++; f.reads == f.at {
		err = io.ErrShortWrite
	}
	return n, err
}

// FuzzReader takes its input both as a file, and as the records within one, which the compression's checksums would hide.
func FuzzReader(f *testing.F) {
	file := write(f, records(3), finish)
	firstLine, compressed, _ := bytes.Cut(file, []byte("\n"))
	plain, err := io.ReadAll(s2.NewReader(bytes.NewReader(compressed)))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(file)
	f.Add(plain)
	f.Fuzz(func(t *testing.T, input []byte) {
		wrapped := bytes.NewBufferString(string(firstLine) + "\n")
		w := s2.NewWriter(wrapped, s2.WriterConcurrency(1), s2.WriterBlockSize(4<<10))
		if _, err := w.Write(input); errors.Join(err, w.Close()) != nil {
			t.Fatal(err)
		}
		for _, file := range [][]byte{input, wrapped.Bytes()} {
			got, _, err := read(bytes.NewReader(file))
			if err == nil {
				if again, _, err := read(bytes.NewReader(write(t, got, finish))); err != nil || !reflect.DeepEqual(again, got) {
					t.Fatalf("the records changed when they were written again: %v", err)
				}
			} else if !errors.Is(err, ErrNotBackup) && !errors.Is(err, ErrNewer) && !errors.Is(err, ErrCutOff) && !errors.Is(err, ErrDamaged) && !errors.Is(err, ErrGivenUp) {
				t.Fatalf("the refusal has no known cause: %v", err)
			}
		}
	})
}
