package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"

	"github.com/eventbus/eventbus/internal/damage"
)

const (
	// diskReserve is kept free of new events, so that deliveries can still be recorded on a nearly full disk.
	diskReserve = 64 << 20
	// startReserve is what the server needs to open its streams, since it writes while it recovers them.
	startReserve   = 8 << 20
	diskCheckEvery = 500 * time.Millisecond

	embeddedMaxPayload = 2 << 20
	syncInterval       = time.Second
)

// embedded is a NATS server inside this process, with no port, on a locked directory.
type embedded struct {
	config Config
	logger *slog.Logger
	lock   *flock.Flock
	// scratch is the temporary copy that the server runs on, if it does.
	scratch string
	// unfinished is set while the directory has this process's mark of a restore.
	unfinished bool

	// server is nil until it has recovered its streams.
	server  atomic.Pointer[server.Server]
	diskLow atomic.Bool
	// loggedError is set from when the server logs an error until watch has checked its health.
	loggedError atomic.Bool
	// rewritten is set while the server starts on rewritten files, whose indexes it is expected to find outdated.
	rewritten atomic.Bool

	stop     context.CancelFunc
	watching sync.WaitGroup
}

// startEmbedded calls checkKeys once the directory is locked, and before it changes anything there.
func startEmbedded(ctx context.Context, config Config, logger *slog.Logger, register *damage.Register, checkKeys func() error) (*embedded, error) {
	if err := findDataDir(config); err != nil {
		return nil, err
	}
	if config.Purpose == Serving {
		// Not even the lock is made in a directory that is not ours to open.
		if _, err := readFormatFile(config.DataDir); err != nil {
			return nil, err
		}
	}
	e := &embedded{config: config, logger: logger, lock: flock.New(filepath.Join(config.DataDir, lockFile))}
	if err := e.open(ctx, register, checkKeys); err != nil {
		return nil, errors.Join(err, e.close())
	}
	e.beginWatching(ctx)
	return e, nil
}

func (e *embedded) beginWatching(ctx context.Context) {
	ctx, e.stop = context.WithCancel(context.WithoutCancel(ctx))
	e.checkDisk()
	e.watching.Go(func() { e.watch(ctx) })
}

func (e *embedded) open(ctx context.Context, register *damage.Register, checkKeys func() error) error {
	if err := e.takeLock(); err != nil {
		return err
	}
	if err := e.checkRestoreMark(); err != nil {
		return err
	}
	if err := checkKeys(); err != nil {
		return err
	}
	if e.config.Purpose == Inspecting {
		if err := e.moveToCopy(ctx); err != nil {
			return err
		}
	}
	if err := e.awaitRoom(ctx); err != nil {
		return err
	}
	if err := e.raiseFormatFile(ctx, register); err != nil {
		return err
	}
	verified := int64(verifiedAtStart)
	if e.config.Purpose != Serving {
		verified = math.MaxInt64
	}
	if err := mendFiles(e.config.DataDir, verified, register); err != nil {
		return err
	}
	return e.start()
}

func (e *embedded) start() error {
	// The directory holds secrets, and may have been made by someone less careful.
	if err := os.Chmod(e.config.DataDir, 0o700); err != nil {
		e.logger.Warn("the data directory could not be made private", "error", err)
	}
	srv, err := server.NewServer(&server.Options{
		ServerName: "eventbus", DontListen: true, NoSigs: true,
		JetStream: true, StoreDir: e.config.DataDir,
		// The budget is ours to keep. The server's own follows the free space, and a server whose budget has
		// shrunk below its streams' does not load them.
		JetStreamMaxStore: 1 << 60, JetStreamMaxMemory: 1 << 20,
		SyncAlways: !e.config.SyncInterval, SyncInterval: syncInterval,
		MaxPayload: embeddedMaxPayload, MaxPending: 256 << 20, WriteDeadline: time.Minute,
	})
	if err != nil {
		return fmt.Errorf("starting JetStream: %w", err)
	}
	log := &serverLog{embedded: e}
	srv.SetLoggerV2(log, false, false, false)
	srv.Start()
	switch cause := log.fatal.Load(); {
	case cause != nil:
		err = fmt.Errorf("starting JetStream: %s", *cause)
	case !srv.ReadyForConnections(time.Minute):
		err = errors.New("JetStream did not start within a minute")
	default:
		e.server.Store(srv)
		return nil
	}
	shutDown(srv)
	return err
}

// InProcessConn lets the client reconnect to whichever server runs now. One that is still starting would answer that
// its streams do not exist.
func (e *embedded) InProcessConn() (net.Conn, error) {
	if srv := e.server.Load(); srv != nil {
		return srv.InProcessConn()
	}
	return nil, errors.New("the embedded JetStream is restarting")
}

// watch restarts the server after a failed write, once the disk has room: JetStream never clears such an error.
func (e *embedded) watch(ctx context.Context) {
	for sleep(ctx, diskCheckEvery) {
		e.checkDisk()
		if e.diskLow.Load() || !e.loggedError.Swap(false) || e.healthy() {
			continue
		}
		e.logger.Warn("restarting the embedded JetStream after a storage error")
		shutDown(e.server.Swap(nil))
		if err := e.start(); err != nil {
			e.logger.Error("the embedded JetStream did not restart", "error", err)
			e.loggedError.Store(true)
			sleep(ctx, 5*time.Second)
		}
	}
}

func (e *embedded) healthy() bool {
	srv := e.server.Load()
	return srv != nil && srv.Running() && srv.JetStreamEnabled() && srv.Healthz(nil).Error == ""
}

func (e *embedded) checkDisk() {
	free, err := freeSpace(e.config.DataDir)
	low := err == nil && free < diskReserve
	wasLow := e.diskLow.Swap(low)
	switch {
	case low && !wasLow:
		e.logger.Error("the disk is nearly full, so new events are refused", "free", free)
	case wasLow && !low:
		e.logger.Info("the disk has room again", "free", free)
	}
}

func shutDown(srv *server.Server) {
	if srv != nil {
		srv.Shutdown()
		srv.WaitForShutdown()
	}
}

// halt stops the server, and keeps the directory locked.
func (e *embedded) halt() {
	if e.stop != nil {
		e.stop()
	}
	e.watching.Wait()
	shutDown(e.server.Swap(nil))
}

// resume undoes halt, after the files were rewritten.
func (e *embedded) resume(ctx context.Context) error {
	e.rewritten.Store(true)
	defer e.rewritten.Store(false)
	if err := e.start(); err != nil {
		return err
	}
	e.beginWatching(ctx)
	return nil
}

func (e *embedded) close() error {
	e.halt()
	return errors.Join(e.undoRestore(), os.RemoveAll(e.scratch), e.lock.Unlock())
}
