package store

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/eventbus/eventbus/internal/damage"
)

// The embedded server's files are looked at before it starts. Left alone, it would drop a damaged record without a
// word, and often the rest of its block too.

// verifiedAtStart bounds what a start reads. The smallest streams go first, and they hold the state of all others.
const verifiedAtStart = 512 << 20

func streamsDir(dataDir string) string {
	return filepath.Join(dataDir, server.JetStreamStoreDir, server.DEFAULT_GLOBAL_ACCOUNT, "streams")
}

// streamFiles are the files of one stream.
type streamFiles struct {
	name, dir string
	// blocks has the numbers of the block files, in order.
	blocks []int
	bytes  int64
}

func (f streamFiles) block(n int) string { return filepath.Join(f.dir, "msgs", strconv.Itoa(n)+".blk") }

func (f streamFiles) blockHash(n int) hash.Hash64 { return serverHash(fmt.Sprint(f.name, "-", n)) }

func filesOfStream(dataDir, name string) (streamFiles, error) {
	f := streamFiles{name: name, dir: filepath.Join(streamsDir(dataDir), name)}
	err := f.findBlocks()
	return f, err
}

func listStreamFiles(dataDir string) (streams []streamFiles, err error) {
	dirs, err := os.ReadDir(streamsDir(dataDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, dir := range dirs {
		if _, ours := kindOfStream(dir.Name()); !ours || !dir.IsDir() {
			continue
		}
		f, failure := filesOfStream(dataDir, dir.Name())
		streams, err = append(streams, f), errors.Join(err, failure)
	}
	slices.SortFunc(streams, func(a, b streamFiles) int { return cmp.Compare(a.bytes, b.bytes) })
	return streams, err
}

func (f *streamFiles) findBlocks() error {
	files, err := os.ReadDir(filepath.Join(f.dir, "msgs"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, file := range files {
		name, isBlock := strings.CutSuffix(file.Name(), ".blk")
		n, err := strconv.Atoi(name)
		if !isBlock || err != nil {
			continue
		}
		info, err := file.Info()
		if err != nil {
			return err
		}
		f.blocks, f.bytes = append(f.blocks, n), f.bytes+info.Size()
	}
	slices.Sort(f.blocks)
	return err
}

// mendFiles readies the streams' files for the server, and verifies up to so many bytes of messages.
func mendFiles(dataDir string, budget int64, register *damage.Register) error {
	streams, err := listStreamFiles(dataDir)
	if err != nil {
		return fmt.Errorf("reading the data directory: %w", err)
	}
	for _, f := range streams {
		err := f.dropDamagedSettings()
		budget -= f.bytes
		if err == nil && budget >= 0 {
			err = f.dropDamagedRecords(register)
		}
		if err != nil {
			return fmt.Errorf("verifying the stream %s: %w", f.name, err)
		}
	}
	return nil
}

func (f streamFiles) settingsFiles() (settings, sum string) {
	return filepath.Join(f.dir, server.JetStreamMetaFile), filepath.Join(f.dir, server.JetStreamMetaFileSum)
}

// dropDamagedSettings makes the stream one that is missing, which is noted later. When such a stream is made again,
// the server finds its messages and writes its settings anew.
func (f streamFiles) dropDamagedSettings() error {
	settingsFile, sumFile := f.settingsFiles()
	settings, settingsErr := os.ReadFile(settingsFile)
	sum, sumErr := os.ReadFile(sumFile)
	for _, err := range []error{settingsErr, sumErr} {
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	h := serverHash(f.name)
	h.Write(settings)
	if hex.EncodeToString(h.Sum(nil)) == string(sum) {
		return nil
	}
	return errors.Join(os.RemoveAll(settingsFile), os.RemoveAll(sumFile))
}

// syncSettings keeps a power failure from emptying the files in which a stream's settings were just written. A server
// that syncs at intervals syncs only messages.
func syncSettings(dataDir, stream string) error {
	f := streamFiles{dir: filepath.Join(streamsDir(dataDir), stream)}
	settings, sum := f.settingsFiles()
	return errors.Join(syncFile(settings), syncFile(sum), SyncDir(f.dir), SyncDir(streamsDir(dataDir)))
}

func (f streamFiles) dropDamagedRecords(register *damage.Register) error {
	for _, n := range f.blocks {
		block, err := os.ReadFile(f.block(n))
		if err != nil {
			return err
		}
		sound := soundRecords(block, f.blockHash(n))
		if len(sound) == len(block) {
			continue
		}
		kind, _ := kindOfStream(f.name)
		register.Note(damage.Finding{
			Kind: kind, Detail: fmt.Sprintf("block %d of the stream %s has %d bytes of damaged or unfinished records", n, f.name, len(block)-len(sound)),
			Cost: "they are cut out, and the records around them are kept",
		})
		if err := f.outdateIndex(); err != nil {
			return err
		}
		if err := replaceFile(f.block(n), sound); err != nil {
			return err
		}
	}
	return nil
}

// outdateIndex makes the server count the stream's messages anew at every start, until it has written a new index.
// Unlike deleting the index, that keeps the last sequence number from being given out twice.
func (f streamFiles) outdateIndex() error {
	path := filepath.Join(f.dir, "msgs", "index.db")
	index, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return replaceFile(path, markOutdated(index, serverHash(f.name)))
}
