package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/eventbus/eventbus/internal/keyring"
)

// A replica that meets a key which it lacks has to stop. So before a start brings a new key, it asks those that run.

const (
	subjectKeys = subjectCall + "keys"
	// objectionWait is how long a running replica has to say that it lacks a key. One that is slower stops later.
	objectionWait = 500 * time.Millisecond
)

var errOldReplica = errors.New("a replica of an earlier release is a member of this store, and cannot read encrypted secrets: " +
	"upgrade all replicas without --encryption-key-file, and add it once the log says that the store has a new format")

// objectToMissingKeys answers with this host's name when a start asks about a key that the ring lacks. That lasts as long
// as the connection.
func (s *Store) objectToMissingKeys() error {
	_, err := s.subscribe(subjectKeys, func(m *nats.Msg) {
		if s.keys.Check(keyring.ID(m.Data)) != nil {
			host, _ := os.Hostname()    // The objection counts without a name too.
			_ = m.Respond([]byte(host)) // If it is lost, this replica stops when it meets the key.
		}
	})
	return err
}

// checkReplicasRead refuses a key that a running replica could not read.
func (s *Store) checkReplicasRead(ctx context.Context, id keyring.ID) error {
	switch old, err := s.hasOldMember(ctx); {
	case err != nil:
		return err
	case old:
		return refuseKeys(errOldReplica)
	}
	waiting, cancel := context.WithTimeout(ctx, objectionWait)
	defer cancel()
	objection, err := s.conn.RequestWithContext(waiting, subjectKeys, []byte(id))
	switch {
	case err == nil:
		return refuseKeys(fmt.Errorf("a replica on the host %q runs without the key with the id %s: stop it, or first restart every replica with "+
			"that key on the second line of --encryption-key-file, below the present key or the word %s", objection.Data, id, keyring.None))
	case errors.Is(err, nats.ErrNoResponders) || errors.Is(err, context.DeadlineExceeded):
		return ctx.Err()
	}
	return classify(err)
}

// hasOldMember reports whether a replica of format 1 is a member. The record of such a one does not say what it reads.
func (s *Store) hasOldMember(ctx context.Context) (bool, error) {
	old := map[string]bool{}
	err := s.Leases.each(ctx, func(r Record) error {
		var member struct{ Reads int }
		delete(old, r.Key)
		if strings.HasPrefix(r.Key, "member.") && json.Unmarshal(r.Value, &member) == nil && member.Reads < format2 {
			old[r.Key] = true
		}
		return nil
	})
	if errors.Is(err, ErrNotFound) {
		return false, nil // At a first start there is no stream yet.
	}
	return len(old) > 0, err
}

// requireFormat2 makes sure that no replica of format 1 can join, since it would take a sealed record for damage.
func (s *Store) requireFormat2(ctx context.Context) error {
	if s.Upgraded() {
		return nil
	}
	if err := s.Upgrade(ctx, func() (bool, error) { return s.hasOldMember(ctx) }); err != nil || s.Upgraded() {
		return err
	}
	return errOldReplica
}
