package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// OldestServer is the oldest version of nats-server that the bus works with.
const OldestServer = "2.12.3"

// minPayload holds the largest message that is not an event.
const minPayload = 512 << 10

// checkServer refuses a server that can never work, and explains the wait for one that does not work yet.
func (s *Store) checkServer(ctx context.Context) error {
	if err := checkVersion(s.conn.ConnectedServerVersion()); err != nil {
		return err
	}
	if err := s.learnMaxPayload(s.conn); err != nil || !s.Shared() {
		return err
	}
	_, err := s.account(ctx)
	switch denied := s.conn.LastError(); {
	case errors.Is(denied, nats.ErrPermissionViolation):
		// A request without permission is never answered, so its own error is only a timeout.
		return fmt.Errorf("%w; the NATS user needs eventbus.>, $JS.API.>, _INBOX.> and the $KV buckets eventbus_*", denied)
	case err != nil:
		return fmt.Errorf("%w; check that JetStream is enabled for the account, and that most of the servers are up", err)
	}
	return s.checkStreamServer(ctx)
}

// checkStreamServer checks the version of the server that keeps the catalog. Behind a leaf node, that is never the one
// that we are connected to.
func (s *Store) checkStreamServer(ctx context.Context) error {
	info, err := s.streamInfo(ctx, s.Catalog.stream)
	switch {
	case errors.Is(err, ErrNotFound):
		return nil
	case err != nil:
		return err
	}
	return checkVersion(info.Config.Metadata["_nats.ver"])
}

func checkVersion(version string) error {
	var reason string
	switch {
	case !olderThan(version, OldestServer):
		return nil
	case olderThan(version, "2.12.0"):
		reason = "it has no atomic batches"
	case olderThan(version, "2.12.2"):
		reason = "it can deadlock when a stream is read and written at once"
	default:
		reason = "it lacks fixes to how a cluster recovers its streams"
	}
	return fmt.Errorf("the NATS server is version %s, and eventbus needs %s or later: %s; upgrade the server", version, OldestServer, reason)
}

// olderThan reports false for a version that it cannot read.
func olderThan(version, other string) bool {
	numbers := func(version string) []int {
		n := make([]int, 3)
		if _, err := fmt.Sscanf(version, "%d.%d.%d", &n[0], &n[1], &n[2]); err != nil {
			return nil
		}
		return n
	}
	return numbers(version) != nil && slices.Compare(numbers(version), numbers(other)) < 0
}

// learnMaxPayload waits for a round trip, because a server greets with its own limit, and tells that of the account
// or the user only after the client has signed in.
func (s *Store) learnMaxPayload(conn *nats.Conn) error {
	if err := conn.FlushTimeout(retryWindow); err != nil {
		return classify(err)
	}
	limit := conn.MaxPayload()
	s.maxPayload.Store(limit)
	if limit < minPayload {
		return fmt.Errorf("the max_payload of the NATS server, account or user is %d, and eventbus needs %d or more", limit, minPayload)
	}
	return nil
}

func (s *Store) account(ctx context.Context) (account *jetstream.AccountInfo, err error) {
	err = s.try(ctx, func(ctx context.Context) (err error) {
		account, err = s.js.AccountInfo(ctx)
		return err
	})
	return account, err
}
