package bus

import (
	"context"
	"time"

	"github.com/eventbus/eventbus/internal/bus/background"
)

const (
	// orphanAge is far longer than the making of a bus takes. It is also how often orphans are looked for.
	orphanAge = 10 * time.Minute

	messageOrphans = "what a deleted bus or subscription left could not be removed"
)

// keepDeletingOrphans removes what a crash or an outage left behind, halfway through making or deleting something.
func (e *Engine) keepDeletingOrphans(ctx context.Context) {
	// Tokens are secrets, and so do not wait for the first round.
	e.logger.Failure(ctx, messageOrphans, e.sinkTokens.ForgetOrphans(ctx))
	for background.Sleep(ctx, orphanAge) {
		e.logger.Failure(ctx, messageOrphans, e.sinkTokens.ForgetOrphans(ctx))
		e.logger.Failure(ctx, messageOrphans, e.dropOrphanedLogs(ctx))
		e.logger.Failure(ctx, messageOrphans, e.dropOrphanedTypes(ctx))
	}
}

func (e *Engine) dropOrphanedLogs(ctx context.Context) error {
	orphans, err := e.sortOutLogs(ctx, time.Now().Add(-orphanAge))
	if err != nil {
		return err
	}
	for _, uid := range orphans {
		if err := e.store.DropBus(ctx, uid); err != nil {
			return err
		}
	}
	return nil
}
