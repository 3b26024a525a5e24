package bus

import (
	"context"
	"errors"
	"fmt"

	"github.com/eventbus/eventbus/internal/damage"
	"github.com/eventbus/eventbus/internal/store"
	"github.com/eventbus/eventbus/pkg/delivery"
)

// An Examination is what Examine found besides the findings in the store's register.
type Examination struct {
	// Logs has the buses' logs that exist, by the buses' names.
	Logs          map[string]store.Log
	Subscriptions int
	// Lasting is the damage that only a running bus can make up for.
	Lasting []damage.Finding
}

// Examine does to a store that no replica runs on what a start would do, but joins no cluster and sends nothing. The
// damage goes to the store's register, and is mended unless the store is read-only.
func Examine(ctx context.Context, st *store.Store) (found Examination, err error) {
	sender := delivery.NewSender(delivery.Config{})
	defer sender.Close()
	e := wire(ctx, Config{Store: st, Sender: sender, TenantSender: sender}, newHistograms())
	defer func() { err = errors.Join(err, e.Stop(ctx)) }()
	if err := e.examineCatalog(ctx); err != nil {
		return found, err
	}
	streams, err := st.Streams(ctx)
	if err != nil {
		return found, err
	}
	found.Logs = map[string]store.Log{}
	for _, b := range e.registry.allBuses() {
		if !streams.HasLog(b.UID) {
			continue
		}
		found.Logs[b.Name] = st.Log(b.UID)
		for n := range b.Settings.Shards {
			lasting, err := e.cluster.Examine(ctx, store.ShardID{Bus: b.UID, Number: n})
			if err != nil {
				return found, fmt.Errorf("shard %d of the bus %q: %w", n, b.Name, err)
			}
			found.Lasting = append(found.Lasting, lasting...)
		}
	}
	found.Subscriptions, _ = e.catalog.Size()
	return found, nil
}

func (e *Engine) examineCatalog(ctx context.Context) error {
	if err := e.cluster.CheckIdle(ctx); err != nil {
		return err
	}
	if err := e.catalog.Latest(ctx); err != nil {
		return err
	}
	if !e.store.ReadOnly() {
		if err := errors.Join(e.cluster.ResumeFormat(ctx), e.catalog.DropUnreadable(ctx), e.store.MendTables(ctx)); err != nil {
			return err
		}
	}
	return e.mendBuses(ctx)
}
