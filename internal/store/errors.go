package store

import (
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

var (
	// ErrUnavailable means that NATS did not answer. A write may or may not have happened.
	ErrUnavailable = errors.New("NATS is not available")
	// ErrFull means that a budget or the disk is used up.
	ErrFull = errors.New("the store is full")
	// ErrServerFull is the ErrFull of a disk or a NATS account, where no budget of ours is the cause.
	ErrServerFull = fmt.Errorf("%w", ErrFull)
	// ErrDiskFull is the ErrServerFull of an embedded server's disk.
	ErrDiskFull = fmt.Errorf("%w: the data directory's disk has less than %d MiB free", ErrServerFull, diskReserve>>20)
	// ErrLimit means that a setting of the NATS server or account forbids the request. The text names the setting.
	ErrLimit = errors.New("a limit of NATS forbids this")
	// ErrConflict means that a compare-and-set lost.
	ErrConflict = errors.New("the record was changed by another writer")
	// ErrNotFound means that there is no such message or stream.
	ErrNotFound = errors.New("not in the store")

	// errLagging makes retry ask again, which may reach another replica.
	errLagging = errors.New("a server that has not caught up answered")

	errAway = fmt.Errorf("%w: the connection is lost", ErrUnavailable)
	// A write that fails for lack of space gets no answer, so unlike ErrDiskFull this leaves open what became of it.
	errNoSpace = fmt.Errorf("%w: the data directory's disk is full", ErrUnavailable)
)

// JetStream's error codes that nats.go has no name for.
const (
	codeAccountLimit    = 10002
	codeServerLimit     = 10023
	codeStreamCount     = 10027
	codeNoResources     = 10047
	codeInvalidConfig   = 10052
	codeStoreFailed     = 10077
	codeNeedsMaxBytes   = 10113
	codeNoTier          = 10120
	codeStreamSize      = 10122
	codeDuplicateStaged = 10158 // The first try of this write is still being replicated.
	codeWriteInFlight   = 10164 // Another write to the same subject is still being replicated.
)

// classify turns an error of NATS into one of this package's.
func classify(err error) error {
	if err == nil {
		return nil
	}
	for _, ours := range []error{ErrUnavailable, ErrFull, ErrConflict, ErrNotFound, ErrLimit, errBatchRefused} {
		if errors.Is(err, ours) {
			return err
		}
	}
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	if !ok {
		if errors.Is(err, nats.ErrMaxPayload) {
			return fmt.Errorf("%w: a message is larger than the max_payload of the server or account", ErrLimit)
		}
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if limit := limitBehind(refusal); limit != "" {
		return fmt.Errorf("%w: %s", ErrLimit, limit)
	}
	switch code := refusal.ErrorCode; {
	case code == jetstream.JSErrCodeStreamWrongLastSequence:
		return ErrConflict
	case code == jetstream.JSErrCodeMessageNotFound, code == jetstream.JSErrCodeStreamNotFound:
		return ErrNotFound
	case code == codeNoResources, strings.Contains(refusal.Description, "insufficient storage"):
		return fmt.Errorf("%w: NATS says %q, so it needs more storage, or the bus a lower --max-store", ErrServerFull, refusal.Description)
	case code == codeAccountLimit:
		return fmt.Errorf("%w: the NATS account has used up its storage (max_file), in which other streams count too", ErrServerFull)
	case code == codeServerLimit:
		// In a cluster the leader steps down, and the next may have room.
		return fmt.Errorf("%w: NATS says %q, as when a server is full (max_file_store)", ErrUnavailable, refusal.Description)
	case code == codeStoreFailed && strings.HasPrefix(refusal.Description, "maximum"):
		return fmt.Errorf("%w: NATS says %q", ErrFull, refusal.Description)
	case code == codeDuplicateStaged, code == codeWriteInFlight, refusal.Code == 503, refusal.Code == 429,
		strings.Contains(refusal.Description, "no suitable peers"), strings.Contains(refusal.Description, "offline"):
		return fmt.Errorf("%w: %s", ErrUnavailable, refusal.Description)
	}
	return err
}

// limitBehind names the setting of NATS that a refusal comes from, and the remedy. It returns "" for any other refusal.
func limitBehind(refusal *jetstream.APIError) string {
	switch refusal.ErrorCode {
	case codeStreamCount:
		return fmt.Sprintf("the account has reached its max_streams; eventbus needs %d streams, and one for each bus", len(sharedStreams))
	case codeStreamSize:
		return "the account's disk_max_stream_bytes is below this stream's size; raise it, or lower the bus's maxbytes or --max-store"
	case codeNeedsMaxBytes:
		return "the account has max_bytes_required, and some streams of eventbus have no fixed size; turn it off"
	case codeNoTier:
		return "the account has no JetStream limits for this number of copies; check --replicas"
	case codeInvalidConfig:
		if _, limit, found := strings.Cut(refusal.Description, "server limit of "); found {
			return fmt.Sprintf("the server's duplicate_window is %s; it must be at least %s, and beside replicas of format 1 at least each bus's dedupwindow", limit, retryMemory)
		}
	}
	return ""
}
