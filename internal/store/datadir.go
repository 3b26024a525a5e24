package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nats-io/nats-server/v2/server"
)

const lockFile = "lock"

func findDataDir(config Config) error {
	switch {
	case config.DataDir == "":
		return errors.New("give a data directory or a NATS URL")
	case config.Purpose == restoring:
		if err := checkRestoreDir(config.DataDir); err != nil {
			return err
		}
	case config.Purpose != Serving && !hasStreams(config.DataDir):
		return fmt.Errorf("%s is not a data directory of eventbus: give the --data-dir that the bus runs with", config.DataDir)
	case config.Purpose == Repairing && belongsToAnother(streamsDir(config.DataDir)):
		return fmt.Errorf("%s belongs to another user, who could not read the files that a repair makes: run it as that user", config.DataDir)
	}
	if err := os.MkdirAll(config.DataDir, 0o700); err != nil {
		return fmt.Errorf("making the data directory: %w", err)
	}
	return nil
}

func (e *embedded) takeLock() error {
	// A directory that has no lock is not in use, and a look at it must not add one.
	if _, err := os.Stat(e.lock.Path()); e.config.locked || e.config.Purpose == Inspecting && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	switch locked, err := e.lock.TryLock(); {
	case err != nil:
		return fmt.Errorf("locking the data directory: %w", err)
	case !locked:
		return fmt.Errorf("the data directory %s is in use by another eventbus: stop that one, or choose another --data-dir", e.config.DataDir)
	}
	return nil
}

// moveToCopy makes the server run on a temporary copy of the data directory, because it rewrites what it opens.
func (e *embedded) moveToCopy(ctx context.Context) (err error) {
	streams, err := listStreamFiles(e.config.DataDir)
	if err != nil {
		return fmt.Errorf("reading the data directory: %w", err)
	}
	needed := int64(2 * diskReserve)
	for _, f := range streams {
		needed += f.bytes
	}
	if free, err := freeSpace(os.TempDir()); err == nil && free < needed {
		return fmt.Errorf("a check reads a copy of the data directory, which needs %d MiB, and %s has %d MiB free: set TMPDIR to a place with more",
			needed>>20, os.TempDir(), free>>20)
	}
	if e.scratch, err = os.MkdirTemp("", "eventbus-check"); err != nil {
		return err
	}
	original := e.config.DataDir
	e.config.DataDir, e.config.SyncInterval = e.scratch, true
	err = copyTree(ctx, filepath.Join(original, server.JetStreamStoreDir), filepath.Join(e.scratch, server.JetStreamStoreDir))
	if err != nil {
		return fmt.Errorf("copying the data directory: %w", err)
	}
	format, err := os.ReadFile(filepath.Join(original, formatFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return cmp.Or(err, os.WriteFile(filepath.Join(e.scratch, formatFile), format, 0o600))
}

// awaitRoom holds a start back on a full disk. Failing instead would only make a supervisor restart us in a loop.
func (e *embedded) awaitRoom(ctx context.Context) error {
	for warned := false; ; warned = true {
		free, err := freeSpace(e.config.DataDir)
		if err != nil || free >= startReserve {
			return nil
		}
		if e.config.Purpose == restoring {
			return ErrDiskFull
		}
		if !warned {
			e.logger.Error("the data directory's disk is full; waiting for room before starting", "free", free, "needed", startReserve)
		}
		if !sleep(ctx, diskCheckEvery) {
			return ErrDiskFull
		}
	}
}
