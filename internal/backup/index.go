package backup

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"

	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/keyring"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

// An index is what a backup and a restore need to know of the catalog's records. Its maps go by the records' keys.
type index struct {
	buses         map[string]*catalog.Bus
	subscriptions map[string]indexedSubscription
	// unreadableBuses has the keys of the buses' records that cannot be decoded. A subscription's is merely copied.
	unreadableBuses map[string]bool
	// forgotten has, for each shard, the position before which its subscriptions have dropped earlier filters.
	forgotten map[store.ShardID]resource.Position
}

type indexedSubscription struct {
	uid store.ID
	// remembered is where the oldest filter begins that the record still has.
	remembered resource.Position
}

func newIndex() *index {
	return &index{
		buses: map[string]*catalog.Bus{}, subscriptions: map[string]indexedSubscription{}, unreadableBuses: map[string]bool{},
		forgotten: map[store.ShardID]resource.Position{},
	}
}

// add returns an error only for a record whose key the ring lacks. One that was altered is copied like any other damage.
func (x *index) add(keys *keyring.Ring, m store.Message) error {
	switch opened, err := store.OpenMessage(keys, m); {
	case err == nil:
		m.Data = opened
	case !errors.Is(err, keyring.ErrAltered):
		return err
	}
	x.apply(m)
	return nil
}

func (x *index) apply(m store.Message) {
	old := x.subscriptions[m.Key]
	delete(x.buses, m.Key)
	delete(x.unreadableBuses, m.Key)
	delete(x.subscriptions, m.Key)
	if m.Deleted {
		return
	}
	switch b, err := catalog.DecodeBus(m.Key, m.Data); {
	case err != nil:
		x.unreadableBuses[m.Key] = true
	case b != nil:
		x.buses[m.Key] = b
	}
	s, err := catalog.DecodeSubscription(m.Key, m.Data)
	if s == nil || err != nil {
		return
	}
	next := indexedSubscription{uid: s.UID, remembered: s.From}
	if len(s.Earlier) > 0 {
		next.remembered = s.Earlier[0].From
	}
	switch {
	case next.uid != old.uid || next.remembered <= old.remembered:
	case s.Backfill:
		// A journal does not tell a catch-up that has yet to begin from none, so no position of it is far enough.
		x.forgotten[s.Shard] = math.MaxUint64
	default:
		x.forgotten[s.Shard] = max(x.forgotten[s.Shard], next.remembered)
	}
	x.subscriptions[m.Key] = next
}

func (x *index) sortedBuses() []*catalog.Bus {
	return slices.SortedFunc(maps.Values(x.buses), func(a, b *catalog.Bus) int { return cmp.Compare(a.Name, b.Name) })
}
