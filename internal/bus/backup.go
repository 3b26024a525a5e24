package bus

import (
	"context"
	"io"

	"github.com/eventbus/eventbus/internal/bus/sysevents"
)

// Backup writes a backup of the whole store, with its secrets. After an error, what it has written is no backup.
func (e *Engine) Backup(ctx context.Context, to io.Writer) error {
	err := e.backups.Take(ctx, to)
	if err == nil {
		e.system.Record(ctx, sysevents.Report{Type: sysevents.StoreBackedUp})
	}
	return err
}
