package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

func (s *Store) makeStreams(ctx context.Context) error {
	for _, stream := range s.sharedConfigs(s.layout) {
		if err := s.putStream(ctx, stream); err != nil {
			return fmt.Errorf("%s: %w", stream.Name, err)
		}
	}
	return nil
}

func (s *Store) withCommonSettings(config jetstream.StreamConfig) jetstream.StreamConfig {
	config.Replicas, config.AllowDirect = s.layout.Replicas, true
	config.Duplicates = cmp.Or(config.Duplicates, retryMemory)
	return config
}

func (s *Store) putStream(ctx context.Context, config jetstream.StreamConfig) error {
	config = s.withCommonSettings(config)
	if err := s.fitToExisting(ctx, &config); err != nil {
		return err
	}
	err := s.retry(ctx, func(ctx context.Context) error {
		_, err := s.js.CreateOrUpdateStream(ctx, config)
		return err
	})
	if err != nil || s.embedded == nil {
		return err
	}
	return syncSettings(s.embedded.config.DataDir, config.Name)
}

// fitToExisting leaves out the changes to a stream that the server would refuse, or would make at a loss.
func (s *Store) fitToExisting(ctx context.Context, config *jetstream.StreamConfig) error {
	isLog := strings.HasPrefix(config.Name, streamLog)
	if !isLog && !slices.Contains([]string{streamAttempts, streamBacklog, streamDead}, config.Name) {
		return nil
	}
	old, err := s.streamInfo(ctx, config.Name)
	switch {
	case errors.Is(err, ErrNotFound):
	case err != nil:
		return err
	case isLog:
		// The server would meet a lower limit by dropping events that may still wait. Trimming shrinks the log instead.
		if int64(old.State.Bytes)+shrinkMargin > config.MaxBytes {
			config.MaxBytes = max(config.MaxBytes, old.Config.MaxBytes)
		}
		if _, restored := restoredAge(old); restored {
			config.Metadata = map[string]string{metadataRestored: old.Config.Metadata[metadataRestored]}
		}
	case config.Name != streamAttempts:
		// A restore can leave more than the budget, and the server would drop the oldest to meet that.
		if int64(old.State.Bytes) > config.MaxBytes || config.MaxMsgs > 0 && int64(old.State.Msgs) > config.MaxMsgs {
			config.MaxBytes, config.MaxMsgs = max(config.MaxBytes, old.Config.MaxBytes), max(config.MaxMsgs, old.Config.MaxMsgs)
		}
	case old.Config.PersistMode == jetstream.AsyncPersistMode && config.Replicas > 1:
		s.logger.Warn("the attempt log came from an embedded server and cannot be copied, so it begins anew")
		if err := s.manage(ctx, "DELETE", config.Name, nil); !errors.Is(err, ErrNotFound) {
			return err
		}
	default:
		// The mode cannot change, and differs after a move between an embedded server and an external one.
		config.PersistMode = old.Config.PersistMode
	}
	return nil
}

// shrinkMargin is for what is written while a log's limit is being lowered.
const shrinkMargin = 2 << 20

func (s *Store) streamInfo(ctx context.Context, name string) (info *jetstream.StreamInfo, err error) {
	err = s.retry(ctx, func(ctx context.Context) error {
		stream, err := s.js.Stream(ctx, name)
		if err == nil {
			info = stream.CachedInfo()
		}
		return err
	})
	return info, err
}
