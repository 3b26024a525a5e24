package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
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
	if err != nil || version < format1 {
		return 0, fmt.Errorf("%s is not a data directory of eventbus: its file %q holds no format number", dir, formatFile)
	}
	return version, checkFormat(version)
}

func writeFormatFile(dir string) error {
	return replaceFile(filepath.Join(dir, formatFile), fmt.Appendln(nil, Format))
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
	return syncDir(filepath.Dir(path))
}

func syncFile(path string) error {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
