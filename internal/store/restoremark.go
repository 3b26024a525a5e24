package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A restore marks its store before it writes anything, and takes the mark off last. The mark is in the settings of the
// catalog's stream, and names the restore. A data directory has a file too, which goes only after the rest is synced.
const (
	metadataRestoring = "eventbus.restoring"
	restoringFile     = "restoring"

	// undoTimeout is for deleting the streams of a restore that has failed, or was interrupted.
	undoTimeout = time.Minute
)

var (
	errUnfinishedRestore = errors.New("a restore into this store has not finished: wait for it, or if it has ended, run `eventbus restore` again")
	errOtherRestore      = errors.New("another restore into this NATS account is running: wait for it, or end it")
	errAccountHasData    = errors.New("this NATS account already has data of eventbus, and a restore overwrites nothing: use another account, " +
		"or stop every replica and delete the streams whose names begin with EVENTBUS_ or KV_eventbus_")
)

// restoreMark returns the restore that has marked the streams, or "".
func (s *Store) restoreMark(ctx context.Context) (string, error) {
	info, err := s.streamInfo(ctx, s.Catalog.stream)
	switch {
	case errors.Is(err, ErrNotFound):
		return "", nil
	case err != nil:
		return "", err
	}
	return info.Config.Metadata[metadataRestoring], nil
}

func (s *Store) refuseUnfinishedRestore(ctx context.Context) error {
	if mark, err := s.restoreMark(ctx); mark == "" {
		return err
	}
	return errUnfinishedRestore
}

// CheckRestoreTarget returns why a restore would be refused whatever the backup holds. It changes nothing.
func CheckRestoreTarget(ctx context.Context, config Config) (err error) {
	if config.URL == "" {
		return checkRestoreDir(config.DataDir)
	}
	s := newStore(config)
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := s.reach(ctx, config); err != nil {
		return err
	}
	_, err = s.findLeftovers(ctx)
	return err
}

// findLeftovers reports whether there are streams that a restore which has died left behind, and refuses any others.
func (s *Store) findLeftovers(ctx context.Context) (bool, error) {
	streams, err := s.Streams(ctx)
	if err != nil || len(streams) == 0 {
		return false, err
	}
	mark, err := s.restoreMark(ctx)
	if err != nil {
		return false, err
	}
	other, err := ParseID(mark)
	if err != nil {
		return false, errAccountHasData
	}
	// One that is merely slow to answer is still there.
	if _, err := s.CallPeer(ctx, other, nil); !errors.Is(err, nats.ErrNoResponders) {
		return false, errOtherRestore
	}
	return true, nil
}

// deleteStreams leaves the catalog for last, since that has the mark.
func (s *Store) deleteStreams(ctx context.Context) error {
	streams, err := s.Streams(ctx)
	if err != nil {
		return err
	}
	var names []string
	for name := range streams {
		if name != s.Catalog.stream {
			names = append(names, name)
		}
	}
	for _, name := range append(names, s.Catalog.stream) {
		if err := s.manage(ctx, "DELETE", name, nil); err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
	}
	return nil
}

// mark makes the catalog's stream, which only one of two restores can.
func (r *Restore) mark(ctx context.Context) error {
	s := r.store
	stop, err := s.ServePeers(r.id, func(context.Context, []byte) ([]byte, error) { return nil, nil })
	if err != nil {
		return err
	}
	r.stopAnswering, r.begun = stop, true
	config := s.withCommonSettings(s.Catalog.config())
	config.Metadata = map[string]string{metadataRestoring: r.id.String()}
	err = s.retry(ctx, func(ctx context.Context) error {
		_, err := s.js.CreateStream(ctx, config)
		return err
	})
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return r.checkMark(ctx)
	}
	if err != nil {
		return fmt.Errorf("making the stream %s (--replicas is %d): %w", config.Name, config.Replicas, err)
	}
	return nil
}

var errMarkLost = errors.New("a bus or another restore has begun to use this NATS account meanwhile")

func (r *Restore) checkMark(ctx context.Context) error {
	mark, err := r.store.restoreMark(ctx)
	if err == nil && mark != r.id.String() {
		return errMarkLost
	}
	return err
}

func (r *Restore) unmark(ctx context.Context) error {
	s := r.store
	if err := r.checkMark(ctx); err != nil {
		return err
	}
	if err := s.putStream(ctx, s.Catalog.config()); err != nil || s.Shared() {
		return err
	}
	s.conn.Close()
	return s.embedded.finishRestore()
}

// undo deletes the streams of an external server. A data directory is emptied when it is closed.
func (r *Restore) undo() error {
	if !r.begun || !r.store.Shared() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), undoTimeout)
	defer cancel()
	err := r.checkMark(ctx)
	if err == nil {
		err = r.store.deleteStreams(ctx)
	}
	if err == nil || errors.Is(err, errMarkLost) {
		return nil
	}
	return fmt.Errorf("what was restored so far could not be removed; no bus starts on it, and the next restore replaces it: %w", err)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// checkRestoreDir refuses a directory that a restore must leave alone.
func checkRestoreDir(dir string) error {
	if exists(filepath.Join(dir, restoringFile)) || !exists(filepath.Join(dir, server.JetStreamStoreDir)) && !exists(filepath.Join(dir, formatFile)) {
		return nil
	}
	return fmt.Errorf("%s already has data, and a restore overwrites nothing: choose a new --data-dir, or stop the bus and move this one away", dir)
}

// checkRestoreMark comes once the directory is locked. For a restore, it puts the mark there.
func (e *embedded) checkRestoreMark() error {
	dir := e.config.DataDir
	mark := filepath.Join(dir, restoringFile)
	switch {
	case e.config.Purpose != restoring && exists(mark):
		return fmt.Errorf("%s: %w", dir, errUnfinishedRestore)
	case e.config.Purpose != restoring:
		return nil
	}
	if err := checkRestoreDir(dir); err != nil {
		return err
	}
	if err := replaceFile(mark, nil); err != nil {
		return err
	}
	e.unfinished = true
	return e.removeStore()
}

func (e *embedded) removeStore() error {
	return errors.Join(os.RemoveAll(filepath.Join(e.config.DataDir, server.JetStreamStoreDir)), os.RemoveAll(filepath.Join(e.config.DataDir, formatFile)))
}

// finishRestore stops the server, and takes the mark off once all its files are on the disk.
func (e *embedded) finishRestore() error {
	e.halt()
	err := filepath.WalkDir(filepath.Join(e.config.DataDir, server.JetStreamStoreDir), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return SyncDir(path)
		}
		return syncFile(path)
	})
	if err != nil {
		return fmt.Errorf("syncing the data directory: %w", err)
	}
	if err := e.removeMark(); err != nil {
		return err
	}
	e.unfinished = false
	return nil
}

// removeMark makes sure that the mark outlasts what was done to the directory before.
func (e *embedded) removeMark() error {
	dir := e.config.DataDir
	if err := SyncDir(dir); err != nil {
		return err
	}
	return errors.Join(os.Remove(filepath.Join(dir, restoringFile)), SyncDir(dir))
}

// undoRestore comes after the server has stopped, and before the directory is unlocked.
func (e *embedded) undoRestore() error {
	if !e.unfinished {
		return nil
	}
	if err := e.removeStore(); err != nil {
		return err
	}
	return e.removeMark()
}
