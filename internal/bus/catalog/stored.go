package catalog

import (
	"encoding/json"

	"github.com/eventbus/eventbus/internal/codec"
)

// These are for a backup, which handles stored records without a Catalog.

// DecodeBus returns nil for a key of another kind.
func DecodeBus(key string, value []byte) (*Bus, error) {
	name, ok := busKeys.name(key)
	if !ok {
		return nil, nil
	}
	b := &Bus{Name: name}
	return b, json.Unmarshal(value, &b.busRecord)
}

// Encode returns the key and the value under which a bus is stored.
func (b *Bus) Encode() (key string, value []byte) {
	return busKeys.key(b.Name), codec.JSON(b.busRecord)
}

// DecodeSubscription returns nil for a key of another kind.
func DecodeSubscription(key string, value []byte) (*Subscription, error) {
	id, ok := subscriptionKeys.name(key)
	if !ok {
		return nil, nil
	}
	return decodeSubscription(id, value)
}
