// Package store keeps everything that the bus remembers in NATS JetStream, embedded or external. It is the only
// package that speaks to NATS.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/keyring"
)

// Config says where the data lives.
type Config struct {
	DataDir      string // of the embedded server, which runs when URL is empty
	SyncInterval bool   // lets the embedded server sync every second, not on every write

	URL                                        string // of external servers, separated by commas
	Replicas                                   int    // copies of each stream; 0 keeps what is there, or means 1
	CredentialsFile, CAFile, CertFile, KeyFile string

	// MaxBytes is the budget of all streams together, and the other two are parts of it. Zero keeps what an
	// earlier start settled on, or else derives a value from the room there is.
	MaxBytes, MaxBacklogBytes, MaxDeadLetterBytes int64

	// Keys open the stored secrets, and a start that serves brings them all under the first. With nil they are in clear.
	Keys *keyring.Ring

	Purpose Purpose
	Logger  *slog.Logger // nil logs nothing

	// locked says that this process holds the directory's lock already.
	locked bool
}

// A Purpose is what a store is opened for.
type Purpose int

const (
	// Serving makes what is not there yet, and mends what it finds damaged.
	Serving Purpose = iota
	// Repairing wants data to be there, verifies every file of an embedded server, and mends the format file too.
	Repairing
	// Inspecting changes nothing: it repairs a temporary copy of a data directory, and only reads an external server.
	Inspecting
	// restoring wants no data to be there. OpenRestore sets it.
	restoring
)

// A Store is a connection to JetStream with the bus's streams in place. It is safe for concurrent use.
type Store struct {
	// Catalog holds what users make, Leases the replicas and the shards' owners, Tokens the sinks' OAuth tokens.
	Catalog, Leases, Tokens *Table

	// Damage collects what any part of this replica finds missing or unreadable.
	Damage *damage.Register

	conn     *nats.Conn
	js       jetstream.JetStream
	embedded *embedded // nil with an external server
	logger   *slog.Logger
	layout   layout
	copies   *copies
	readOnly bool

	keys       *keyring.Ring
	writingKey writingKey

	// ended is cancelled, with the cause, when the client gives the connection up, or a key is missing.
	ended context.Context
	end   context.CancelCauseFunc

	maxPayload           atomic.Int64
	batchLimit           atomic.Int64 // the most messages that the server is taken to allow in a batch
	upgraded, hasFormat2 atomic.Bool
	awaySince            atomic.Int64 // when the connection was lost, in Unix nanoseconds; 0 while it stands
}

// Open connects and makes what streams are missing. It waits for an external server until ctx ends.
func Open(ctx context.Context, config Config) (*Store, error) {
	s := newStore(config)
	if err := s.open(ctx, config); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func newStore(config Config) *Store {
	s := &Store{logger: cmp.Or(config.Logger, slog.New(slog.DiscardHandler)), keys: config.Keys}
	s.writingKey.id = keyring.None
	s.ended, s.end = context.WithCancelCause(context.Background())
	s.batchLimit.Store(batchMessages)
	s.Damage = damage.NewRegister(s.logger)
	s.Catalog, s.Leases, s.Tokens = s.table("catalog"), s.table("leases"), s.table("tokens")
	s.copies = &copies{store: s, table: &Table{store: s, stream: streamCopy, prefix: subjectCopy, keepsTombstones: true}}
	s.Catalog.keepsTombstones, s.Catalog.hasSecrets, s.Tokens.hasSecrets = true, true, true
	s.Catalog.copies, s.readOnly = s.copies, config.Purpose == Inspecting && config.URL != ""
	return s
}

func (s *Store) startIfEmbedded(ctx context.Context, config Config) (err error) {
	if config.URL != "" {
		return nil
	}
	if config.Replicas > 1 {
		return errors.New("the embedded server keeps one copy: --replicas needs a NATS cluster at --nats-url")
	}
	checkKeys := func() error { return checkKeysInFiles(config.DataDir, s.Catalog, s.keys) }
	if s.embedded, err = startEmbedded(ctx, config, s.logger, s.Damage, checkKeys); err != nil {
		return err
	}
	// The directory's lock and its format file keep every old replica out.
	s.upgraded.Store(true)
	return nil
}

// reach connects, once, to a server that can keep the store.
func (s *Store) reach(ctx context.Context, config Config) error {
	if err := s.connect(config); err != nil {
		return err
	}
	return s.checkServer(ctx)
}

const waitWarningEvery = 10 * time.Second

func (s *Store) open(ctx context.Context, config Config) (err error) {
	if err := s.startIfEmbedded(ctx, config); err != nil {
		return err
	}
	for warned := (time.Time{}); ; {
		if err = s.reach(ctx, config); err == nil {
			err = s.refuseUnfinishedRestore(ctx)
		}
		if err == nil {
			err = s.checkKeys(ctx, config.Purpose)
		}
		if err == nil {
			err = s.prepare(ctx, config, false)
		}
		if err == nil && s.Shared() {
			// At a first start there was no stream to ask yet.
			err = s.checkStreamServer(ctx)
		}
		if err == nil {
			err = s.applyKeys(ctx, config)
		}
		if err == nil && s.Shared() && config.Purpose == Serving {
			err = s.objectToMissingKeys()
		}
		if !errors.Is(err, ErrUnavailable) || s.embedded != nil || config.Purpose != Serving {
			return err
		}
		if s.ended.Err() != nil {
			return context.Cause(s.ended)
		}
		if time.Since(warned) >= waitWarningEvery {
			s.logger.Warn("waiting for NATS", "error", err)
			warned = time.Now()
		}
		if !sleep(ctx, 500*time.Millisecond) {
			return fmt.Errorf("stopped waiting for NATS: %w", err)
		}
	}
}

// Close ends the connection, and stops an embedded server.
func (s *Store) Close() error {
	if s.conn != nil {
		s.conn.Close()
	}
	if s.embedded != nil {
		return s.embedded.close()
	}
	return nil
}

// Ended returns a context that is cancelled, with the cause, if the NATS server turns the connection away for good,
// or another replica brings a key that this one lacks. Only a new Store can go on.
func (s *Store) Ended() context.Context { return s.ended }

// Shared reports whether other processes may use the same data.
func (s *Store) Shared() bool { return s.embedded == nil }

// ReadOnly reports whether callers must write nothing. Whatever mends damage then only notes it.
func (s *Store) ReadOnly() bool { return s.readOnly }

// Writable returns why new data cannot be taken now, or nil. It asks no server.
func (s *Store) Writable() error {
	if err := s.room(); err != nil || s.awaySince.Load() == 0 {
		return err
	}
	return errAway
}

// room returns ErrDiskFull while an embedded server's disk is nearly full.
func (s *Store) room() error {
	if s.embedded != nil && s.embedded.diskLow.Load() {
		return ErrDiskFull
	}
	return nil
}

// MaxRecordSize is the largest event that fits in one message, with room for what a dead letter adds.
func (s *Store) MaxRecordSize() int { return int(s.maxPayload.Load()) - envelopeSize }

// envelopeSize covers a message's headers, a pack's trace context and a dead letter's reason.
const envelopeSize = 4 << 10
