package store

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/nats-io/nats-server/v2/server"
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

	server     atomic.Pointer[server.Server] // nil until it has recovered its streams
	diskLow    atomic.Bool
	complained atomic.Bool // the server logged an error that has not been looked into

	stop     context.CancelFunc
	watching sync.WaitGroup
}

func startEmbedded(ctx context.Context, config Config, logger *slog.Logger) (*embedded, error) {
	if config.DataDir == "" {
		return nil, errors.New("give a data directory or a NATS URL")
	}
	if err := os.MkdirAll(config.DataDir, 0o700); err != nil {
		return nil, fmt.Errorf("making the data directory: %w", err)
	}
	format, err := readFormatFile(config.DataDir)
	if err != nil {
		return nil, err
	}
	e := &embedded{config: config, logger: logger, lock: flock.New(filepath.Join(config.DataDir, "lock"))}
	switch locked, err := e.lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("locking the data directory: %w", err)
	case !locked:
		return nil, fmt.Errorf("the data directory %s is in use by another eventbus: stop that one, or choose another --data-dir", config.DataDir)
	}
	err = e.awaitRoom(ctx)
	if err == nil && format != Format {
		err = writeFormatFile(config.DataDir)
	}
	if err == nil {
		err = e.start()
	}
	if err != nil {
		return nil, errors.Join(err, e.close())
	}
	ctx, e.stop = context.WithCancel(context.WithoutCancel(ctx))
	e.checkDisk()
	e.watching.Go(func() { e.watch(ctx) })
	return e, nil
}

// awaitRoom holds a start back on a full disk. Failing instead would only make a supervisor restart us in a loop.
func (e *embedded) awaitRoom(ctx context.Context) error {
	for warned := false; ; warned = true {
		free, err := freeSpace(e.config.DataDir)
		if err != nil || free >= startReserve {
			return nil
		}
		if !warned {
			e.logger.Error("the data directory's disk is full; waiting for room before starting", "free", free, "needed", startReserve)
		}
		if !sleep(ctx, diskCheckEvery) {
			return ErrDiskFull
		}
	}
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
		if e.diskLow.Load() || !e.complained.Swap(false) || e.healthy() {
			continue
		}
		e.logger.Warn("restarting the embedded JetStream after a storage error")
		shutDown(e.server.Swap(nil))
		if err := e.start(); err != nil {
			e.logger.Error("the embedded JetStream did not restart", "error", err)
			e.complained.Store(true)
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
	if low := err == nil && free < diskReserve; e.diskLow.Swap(low) != low {
		if low {
			e.logger.Error("the disk is nearly full, so new events are refused", "free", free)
		} else {
			e.logger.Info("the disk has room again", "free", free)
		}
	}
}

func shutDown(srv *server.Server) {
	if srv != nil {
		srv.Shutdown()
		srv.WaitForShutdown()
	}
}

func (e *embedded) close() error {
	if e.stop != nil {
		e.stop()
	}
	e.watching.Wait()
	shutDown(e.server.Swap(nil))
	return e.lock.Unlock()
}

// serverLog passes on what the server finds wrong, and nothing else.
type serverLog struct {
	*embedded
	fatal atomic.Pointer[string]
}

func (*serverLog) Noticef(string, ...any) {}
func (*serverLog) Debugf(string, ...any)  {}
func (*serverLog) Tracef(string, ...any)  {}

func (l *serverLog) Warnf(format string, args ...any) {
	l.logger.Warn("JetStream warns", "detail", fmt.Sprintf(format, args...))
}

func (l *serverLog) Errorf(format string, args ...any) {
	l.complained.Store(true)
	l.logger.Error("JetStream failed", "detail", fmt.Sprintf(format, args...))
}

func (l *serverLog) Fatalf(format string, args ...any) {
	cause := fmt.Sprintf(format, args...)
	l.fatal.Store(&cause)
}
