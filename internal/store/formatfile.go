package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/keyring"
)

// The format file is read before the server starts, because a server rewrites what it opens.
const formatFile = "format"

// readFormatFile returns 0 if the file is missing or empty.
func readFormatFile(dir string) (int, error) {
	text, err := os.ReadFile(filepath.Join(dir, formatFile))
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0 {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	version, err := strconv.Atoi(strings.TrimSpace(string(text)))
	switch numbered := err == nil && version >= format1; {
	case !numbered && !hasStreams(dir):
		return 0, fmt.Errorf("%s is not a data directory of eventbus: its file %q holds no format number", dir, formatFile)
	case !numbered:
		return 0, fmt.Errorf("%w: %s holds no format number; run `eventbus check --repair`", errFormatFile, filepath.Join(dir, formatFile))
	case version > Format:
		return 0, fmt.Errorf("%s. If no newer one ever ran here, %w; run `eventbus check --repair`", checkFormat(version).Error(), errFormatFile)
	}
	return version, nil
}

var errFormatFile = errors.New("the format file is damaged")

func hasStreams(dir string) bool {
	_, err := os.Stat(streamsDir(dir))
	return err == nil
}

// raiseFormatFile comes before any other write, so that from then on an old release leaves the directory alone.
func (e *embedded) raiseFormatFile(ctx context.Context, register *damage.Register) error {
	dir := e.config.DataDir
	version, err := readFormatFile(dir)
	if errors.Is(err, errFormatFile) && e.config.Purpose != Serving {
		err = nil
		// The layout tells a damaged file from a newer format. Opening a copy reads it, and changes nothing here.
		if e.config.Purpose == Repairing {
			err = tryCopy(ctx, dir, e.config.Keys)
		}
	}
	if err != nil || version == Format {
		return err
	}
	if version == 0 && hasStreams(dir) {
		register.Note(damage.Finding{Kind: damage.Format, Detail: "the format file is missing, or holds no known format", Cost: "it is written again, and nothing is lost"})
	}
	return replaceFile(filepath.Join(dir, formatFile), fmt.Appendln(nil, Format))
}

// tryCopy opens a copy of a data directory that the caller has locked.
func tryCopy(ctx context.Context, dir string, keys *keyring.Ring) error {
	s, err := Open(ctx, Config{DataDir: dir, Keys: keys, Purpose: Inspecting, locked: true})
	if err != nil {
		return err
	}
	return s.Close()
}

// replaceFile leaves the old content or the new, whenever the power fails.
func replaceFile(path string, content []byte) error {
	draft := path + ".new"
	if err := os.WriteFile(draft, content, 0o600); err != nil {
		return err
	}
	if err := syncFile(draft); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

func syncFile(path string) error {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
