package bus

import (
	"context"
	"io"
)

// Backup writes a backup of the whole store, with its secrets. After an error, what it has written is no backup.
func (e *Engine) Backup(ctx context.Context, to io.Writer) error { return e.backups.Take(ctx, to) }
