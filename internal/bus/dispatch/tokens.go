package dispatch

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/limitlog"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/delivery"
)

// Tokens keeps the subscriptions' OAuth tokens across restarts and replicas, each for as long as its subscription
// exists. It is safe for concurrent use.
type Tokens struct {
	table   *store.Table
	catalog *catalog.Catalog
	logger  *limitlog.Logger
}

// NewTokens returns the tokens in a table, whose keys are the subscriptions' UIDs.
func NewTokens(table *store.Table, subscriptions *catalog.Catalog, logger *limitlog.Logger) *Tokens {
	return &Tokens{table, subscriptions, logger}
}

// Forget removes the token of a subscription that was deleted.
func (t *Tokens) Forget(ctx context.Context, uid store.ID) error {
	// Most subscriptions have none, and a read costs far less than a purge.
	_, err := t.table.Get(ctx, uid.String())
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return t.table.Forget(ctx, uid.String())
}

// ForgetOrphans removes the tokens that a crash or an outage left behind when their subscription was deleted.
func (t *Tokens) ForgetOrphans(ctx context.Context) error {
	orphans := map[store.ID]bool{}
	_, err := t.table.Changes(ctx, 0, 0, func(records []store.Record) {
		for _, r := range records {
			// The table also holds locks, whose keys are no IDs.
			if uid, err := store.ParseID(r.Key); err == nil {
				orphans[uid] = true
			}
		}
	})
	if err != nil || len(orphans) == 0 {
		return err
	}
	// A subscription is in the catalog before it has a token, so this order takes no new one for an orphan.
	if err := t.catalog.Latest(ctx); err != nil || t.catalog.Damaged() {
		return err
	}
	for _, sub := range t.catalog.Subscriptions(func(s *catalog.Subscription) bool { return orphans[s.UID] }) {
		delete(orphans, sub.UID)
	}
	for uid := range orphans {
		if err := t.Forget(ctx, uid); err != nil {
			return err
		}
	}
	return nil
}

// A tokenStore is the delivery.TokenStore of one subscription.
type tokenStore struct {
	*Tokens
	id  string
	uid store.ID
}

type tokenRecord struct {
	Format int            `json:"format"`
	Token  delivery.Token `json:"token"`
}

func (t tokenStore) Load(ctx context.Context) (delivery.Token, bool, error) {
	var record tokenRecord
	stored, err := t.table.Get(ctx, t.uid.String())
	if errors.Is(err, store.ErrNotFound) {
		return delivery.Token{}, false, nil
	}
	if err == nil {
		err = json.Unmarshal(stored.Value, &record)
	}
	return record.Token, err == nil, err
}

func (t tokenStore) Save(ctx context.Context, token delivery.Token) error {
	err := t.replace(ctx, token)
	if errors.Is(err, store.ErrConflict) {
		// A change of key writes each record again, once.
		err = t.replace(ctx, token)
	}
	if err != nil {
		return err
	}
	// The subscription may have been deleted while its token was fetched, by a request that found none to forget.
	sub, err := t.catalog.Subscription(ctx, t.id)
	if errors.Is(err, refusal.ErrNotFound) || err == nil && sub.UID != t.uid {
		err = t.Forget(ctx, t.uid)
	}
	// The token is stored, so the attempt can go on. ForgetOrphans finds it if it has to go.
	t.logger.Failure(ctx, "a token may have outlived its subscription", err, "subscription", t.id)
	return nil
}

func (t tokenStore) replace(ctx context.Context, token delivery.Token) error {
	stored, err := t.table.Get(ctx, t.uid.String())
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	_, err = t.table.Put(ctx, t.uid.String(), codec.JSON(tokenRecord{store.Format1, token}), stored.Revision)
	return err
}
