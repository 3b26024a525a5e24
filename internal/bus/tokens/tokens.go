// Package tokens knows the stored tokens by their secrets, and ends the requests of one that is revoked.
package tokens

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/store"
)

// secretPrefix lets secret scanners find a token, and spares the store a question about any other secret.
const secretPrefix = "ebt_"

// NewSecret returns one with 260 random bits, too many to guess from a digest. So that needs no salt and no slow hash.
func NewSecret() string { return secretPrefix + strings.ToLower(rand.Text()+rand.Text()) }

// MayBeStored reports whether a secret has the form of NewSecret's.
func MayBeStored(secret string) bool { return strings.HasPrefix(secret, secretPrefix) }

// A Table follows the catalog. It is safe for concurrent use.
type Table struct {
	refresher *background.Refresher
	used      atomic.Bool

	// mu guards the map.
	mu       sync.RWMutex
	byDigest map[access.Digest]*access.Principal
}

// NewTable is given a function that brings the catalog's copy up to date, and with it the Table.
func NewTable(refresh func(context.Context) error) *Table {
	return &Table{refresher: background.NewRefresher(refresh), byDigest: map[access.Digest]*access.Principal{}}
}

// TokenChanged follows the catalog.
func (t *Table) TokenChanged(old, next *catalog.Token) {
	t.used.Store(true)
	// A token never changes, but its record is written again when the key changes, or when it is restored from its copy.
	if old != nil && next != nil && digestOf(old) == digestOf(next) && old.Format == next.Format {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if old != nil {
		if p := t.byDigest[digestOf(old)]; p != nil {
			p.Revoke()
			delete(t.byDigest, digestOf(old))
		}
	}
	// A newer format may narrow a token in a way that this release would overlook.
	if next != nil && next.Format <= store.Format {
		t.byDigest[digestOf(next)] = access.NewPrincipal(next.Name, next.Rights, next.Expires)
	}
}

func digestOf(t *catalog.Token) (d access.Digest) {
	copy(d[:], t.Digest)
	return d
}

// Used reports whether a token was ever stored. Revoking the last one does not undo that, and so opens the bus to nobody.
func (t *Table) Used() bool { return t.used.Load() }

// Find returns nil for a token that no replica has. The one that it returns may have expired.
func (t *Table) Find(ctx context.Context, d access.Digest) (*access.Principal, error) {
	if p := t.known(d); p != nil {
		return p, nil
	}
	// It may have been made on another replica just now. A client takes a 401 for final, so doubt is a 503.
	if err := t.refresher.Refresh(ctx); err != nil {
		return nil, refusal.New(refusal.ErrUnavailable, "this replica cannot tell just now whether the token is valid; try again shortly")
	}
	return t.known(d), nil
}

func (t *Table) known(d access.Digest) *access.Principal {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.byDigest[d]
}
