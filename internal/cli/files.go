package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/eventbus/eventbus/internal/input"
)

// stdinName stands for standard input in messages, as "-" does on the command line.
const stdinName = "stdin"

// extensions are those of the files that are read from a directory.
var extensions = []string{".json", ".jsonl", ".ndjson", ".yaml", ".yml"}

// A selection is the files that a command's paths stand for.
type selection struct {
	files   []string
	skipped []string // directories that were not entered
	bytes   int64
	once    bool // one of the files is a pipe, and cannot be read twice
}

// selectFiles replaces each directory by the files in it, in the order of their names.
func selectFiles(paths []string, recursive bool) (selection, error) {
	var s selection
	for _, path := range paths {
		if path == "-" {
			s.files, s.once = append(s.files, path), true
			continue
		}
		before := len(s.files)
		if err := s.add(path, recursive); err != nil {
			return s, fileError(err)
		}
		if len(s.files) == before {
			return s, fmt.Errorf("%s holds no file whose name ends in %s", path, strings.Join(extensions, ", "))
		}
	}
	return s, nil
}

func (s *selection) add(path string, recursive bool) error {
	info, err := os.Stat(path)
	if err != nil {
		return s.addPattern(path, recursive, err)
	}
	if !info.IsDir() {
		s.files, s.bytes, s.once = append(s.files, path), s.bytes+info.Size(), s.once || !info.Mode().IsRegular()
		return nil
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		name := entry.Name()
		// Stat follows a link, so a linked directory is never passed over in silence.
		target, _ := os.Stat(filepath.Join(path, name))
		switch isDir := target != nil && target.IsDir(); {
		case err != nil, strings.HasPrefix(name, "."): // editors and macOS leave hidden files beside the real ones
		case isDir && !recursive:
			s.skipped = append(s.skipped, filepath.Join(path, name))
		case isDir, slices.Contains(extensions, strings.ToLower(filepath.Ext(name))):
			err = s.add(filepath.Join(path, name), recursive)
		}
	}
	return err
}

// addPattern expands a pattern such as *.json, which the shells of Windows leave to the program.
func (s *selection) addPattern(pattern string, recursive bool, notFound error) error {
	matches, _ := filepath.Glob(pattern)
	if len(matches) == 0 || slices.Contains(matches, pattern) {
		return notFound
	}
	for _, path := range matches {
		if err := s.add(path, recursive); err != nil {
			return err
		}
	}
	return nil
}

func displayName(file string) string {
	if file == "-" {
		return stdinName
	}
	return file
}

// values yields the values in a file, and ends after an error.
func (p *program) values(ctx context.Context, file string) iter.Seq2[input.Value, error] {
	return func(yield func(input.Value, error) bool) {
		r := p.open(ctx, file)
		defer r.Close()
		input.Values(displayName(file), r)(yield)
	}
}

var errTooLarge = errors.New("the file is too large")

// readAll returns the bytes of a file, or errTooLarge if it has more than limit.
func (p *program) readAll(ctx context.Context, file string, limit int) (string, error) {
	r := p.open(ctx, file)
	defer r.Close()
	content, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	switch {
	case err != nil:
		return "", fmt.Errorf("reading %s: %w", displayName(file), err)
	case len(content) > limit:
		return "", errTooLarge
	}
	return string(content), nil
}

// open returns a file's content, as a reader that fails once ctx ends. A read from
// a pipe or a terminal cannot be cancelled, so it is done where it can be left behind.
func (p *program) open(ctx context.Context, file string) io.ReadCloser {
	r, w := io.Pipe()
	stop := context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		w.CloseWithError(p.copyFile(w, file))
	}()
	return r
}

func (p *program) copyFile(w io.Writer, file string) error {
	r := p.Stdin
	if file != "-" {
		f, err := os.Open(file)
		if err != nil {
			return errors.Unwrap(err) // the reader names the file
		}
		defer f.Close()
		r = f
	}
	_, err := io.Copy(w, r)
	return err
}
