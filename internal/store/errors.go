package store

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

var (
	// ErrUnavailable means that NATS did not answer. A write may or may not have happened.
	ErrUnavailable = errors.New("NATS is not available")
	// ErrFull means that a budget or the disk is used up.
	ErrFull = errors.New("the store is full")
	// ErrDiskFull is the ErrFull of an embedded server's disk.
	ErrDiskFull = fmt.Errorf("%w: the data directory's disk has less than %d MiB free", ErrFull, diskReserve>>20)
	// ErrConflict means that a compare-and-set lost.
	ErrConflict = errors.New("the record was changed by another writer")
	// ErrNotFound means that there is no such message or stream.
	ErrNotFound = errors.New("not in the store")

	errAway = fmt.Errorf("%w: the connection is lost", ErrUnavailable)
	// A write that fails for lack of space gets no answer, so unlike ErrDiskFull this leaves open what became of it.
	errNoSpace = fmt.Errorf("%w: the data directory's disk is full", ErrUnavailable)
)

const (
	// A request to a leader that has just died gets no answer at all, so a try is short and is repeated, for long
	// enough to sit out an election.
	tryTimeout  = 2 * time.Second
	retryWindow = 12 * time.Second
	retryPause  = 50 * time.Millisecond

	// awayLimit is how long callers wait for a lost connection before they are refused at once.
	awayLimit = 2 * time.Second
)

// JetStream's error codes that nats.go has no name for.
const (
	codeAccountLimit    = 10002
	codeNoResources     = 10047
	codeStoreFailed     = 10077
	codeDuplicateStaged = 10158 // the first try of this write is still being replicated
	codeWriteInFlight   = 10164 // so is another write to the same subject
)

// retry runs an idempotent request until NATS answers it.
func (s *Store) retry(ctx context.Context, request func(context.Context) error) error {
	deadline := time.Now().Add(retryWindow)
	for {
		err := s.try(ctx, request)
		if !errors.Is(err, ErrUnavailable) {
			return err
		}
		if s.room() != nil {
			return errNoSpace
		}
		if time.Now().After(deadline) {
			return err
		}
		if since := s.awaySince.Load(); since != 0 && time.Since(time.Unix(0, since)) > awayLimit {
			return errAway
		}
		if !sleep(ctx, retryPause) {
			return ctx.Err()
		}
	}
}

func (s *Store) try(ctx context.Context, request func(context.Context) error) error {
	tryCtx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	err := request(tryCtx)
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return classify(err)
}

// classify turns an error of NATS into one of this package's.
func classify(err error) error {
	if err == nil {
		return nil
	}
	for _, ours := range []error{ErrUnavailable, ErrFull, ErrConflict, ErrNotFound} {
		if errors.Is(err, ours) {
			return err
		}
	}
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	if !ok {
		if errors.Is(err, nats.ErrMaxPayload) {
			return err
		}
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	switch code := refusal.ErrorCode; {
	case code == jetstream.JSErrCodeStreamWrongLastSequence:
		return ErrConflict
	case code == jetstream.JSErrCodeMessageNotFound, code == jetstream.JSErrCodeStreamNotFound:
		return ErrNotFound
	case code == codeNoResources, strings.Contains(refusal.Description, "insufficient storage"):
		return fmt.Errorf("%w: NATS says %q, so it needs more storage, or the bus a lower --max-store", ErrFull, refusal.Description)
	case code == codeAccountLimit, code == codeStoreFailed && strings.HasPrefix(refusal.Description, "maximum"):
		return fmt.Errorf("%w: NATS says %q", ErrFull, refusal.Description)
	case code == codeDuplicateStaged, code == codeWriteInFlight, refusal.Code == 503, refusal.Code == 429,
		strings.Contains(refusal.Description, "no suitable peers"), strings.Contains(refusal.Description, "offline"):
		return fmt.Errorf("%w: %s", ErrUnavailable, refusal.Description)
	}
	return err
}

// explainConnect tells a server that is not up yet from one that turns us away, and names the remedy for that.
func explainConnect(err error) error {
	netErr, onNetwork := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, malformed := errors.AsType[*url.Error](err)
	remedy := "check --nats-url and the other --nats flags"
	switch text := strings.ToLower(err.Error()); {
	case malformed: // its text would show a password
		return errors.New("--nats-url must look like nats://host:4222, with any special character of a password percent-encoded")
	case untrusted:
		remedy = "give the authority of the server's certificate with --nats-ca, and use a host name that it lists"
	case onNetwork && netErr.Op == "remote error":
		remedy = "the server wants a client certificate that it trusts: give one with --nats-cert and --nats-key"
	case onNetwork, errors.Is(err, nats.ErrNoServers), errors.Is(err, nats.ErrTimeout), errors.Is(err, io.EOF),
		errors.Is(err, nats.ErrMaxConnectionsExceeded), strings.Contains(text, "timeout"):
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	case strings.Contains(text, "auth"):
		remedy = "check --nats-creds, or the password or token in --nats-url"
	}
	// Not wrapped, or the error would be taken for one about the bus's own certificate.
	return fmt.Errorf("connecting to NATS: %s; %s", err.Error(), remedy)
}
