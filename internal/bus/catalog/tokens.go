package catalog

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// A token is stored under the number of a slot, and not under its name. A product makes one for each visit to its
// portal, and the catalog remembers every key that was ever deleted. A new token takes the slot of one that has ended,
// so the keys are bounded by the most tokens that were valid at once, and nothing has to sweep them.

// MaxTokens is the number of slots.
const MaxTokens = 100_000

type tokenRecord struct {
	Format int `json:"format"`
	resource.Token
	// Digest is that of the secret, which is not stored.
	Digest []byte `json:"digest"`
}

// A Token is a stored token, which may have expired.
type Token struct {
	tokenRecord
	slot     int
	revision uint64
	size     int64
}

func (t *Token) validAt(now time.Time) bool {
	return t != nil && (t.Expires.IsZero() || now.Before(t.Expires))
}

func tokenKey(slot int) string { return tokenKeys.key(strconv.Itoa(slot)) }

func (c *Catalog) applyToken(name string, r store.Record) error {
	slot, err := strconv.Atoi(name)
	if err != nil || slot < 0 || slot >= MaxTokens {
		return fmt.Errorf("%.40q is not the number of a token's slot", name)
	}
	var next *Token
	if r.Value != nil {
		next = &Token{slot: slot, revision: r.Revision, size: int64(len(r.Value))}
		// A record that cannot be read has still replaced the one before it, whose token must end.
		err = json.Unmarshal(r.Value, &next.tokenRecord)
	}
	if err != nil {
		next = nil
	}
	c.mu.Lock()
	if missing := slot + 1 - len(c.tokens); missing > 0 {
		c.tokens = append(c.tokens, make([]*Token, missing)...)
	}
	old := c.tokens[slot]
	c.tokens[slot] = next
	if old != nil {
		c.bytes -= old.size
	}
	if next != nil {
		c.bytes += next.size
	}
	c.mu.Unlock()
	c.watcher.TokenChanged(old, next)
	return err
}

// Tokens returns those of the copy that have not expired and that keep accepts, in no order. keep must not call the catalog.
func (c *Catalog) Tokens(now time.Time, keep func(*Token) bool) (kept []*Token) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, t := range c.tokens {
		if t.validAt(now) && keep(t) {
			kept = append(kept, t)
		}
	}
	return kept
}

// A TokenSlot is a place for a new token.
type TokenSlot struct {
	number   int
	revision uint64
	// New is set unless the token would take the room of one that has expired.
	New bool
}

// FreeTokenSlot returns the first one, so that two replicas which make a token of the same name at once meet there. It
// reports false if there is none.
func (c *Catalog) FreeTokenSlot(now time.Time) (TokenSlot, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for slot := range MaxTokens {
		var t *Token
		if slot < len(c.tokens) {
			t = c.tokens[slot]
		}
		if t.validAt(now) {
			continue
		}
		if t != nil {
			return TokenSlot{number: slot, revision: t.revision}, true
		}
		if _, unreadable := c.unreadable[tokenKey(slot)]; !unreadable {
			return TokenSlot{number: slot, New: true}, true
		}
	}
	return TokenSlot{}, false
}

// PutToken stores a token without its secret.
func (c *Catalog) PutToken(ctx context.Context, slot TokenSlot, t resource.Token, digest []byte) error {
	t.Secret = ""
	_, err := c.put(ctx, tokenKey(slot.number), codec.JSON(tokenRecord{store.Format2, t, digest}), slot.revision)
	return err
}

// DeleteToken removes a token.
func (c *Catalog) DeleteToken(ctx context.Context, old *Token) error {
	return c.delete(ctx, tokenKey(old.slot), old.revision, 0)
}
