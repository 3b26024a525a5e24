package bus

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/delivery"
)

// A tokenStore keeps a subscription's OAuth token across restarts and replicas.
type tokenStore struct {
	table *store.Table
	key   string
}

type tokenRecord struct {
	Format int            `json:"format"`
	Token  delivery.Token `json:"token"`
}

func (t tokenStore) Load(ctx context.Context) (delivery.Token, bool, error) {
	var record tokenRecord
	stored, err := t.table.Get(ctx, t.key)
	if errors.Is(err, store.ErrNotFound) {
		return delivery.Token{}, false, nil
	}
	if err == nil {
		err = json.Unmarshal(stored.Value, &record)
	}
	return record.Token, err == nil, err
}

func (t tokenStore) Save(ctx context.Context, token delivery.Token) error {
	stored, err := t.table.Get(ctx, t.key)
	if err == nil || errors.Is(err, store.ErrNotFound) {
		_, err = t.table.Put(ctx, t.key, encode(tokenRecord{store.Format, token}), stored.Revision)
	}
	return err
}
