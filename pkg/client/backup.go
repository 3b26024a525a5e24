package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/eventbus/eventbus/internal/backupfile"
)

// A Backup describes a backup that has arrived whole.
type Backup struct {
	// Time is that of the state which it stands for, by the bus's clock.
	Time          time.Time `json:"time"`
	Buses         int       `json:"buses"`
	Subscriptions int       `json:"subscriptions"`
	// Bytes is the size of the file.
	Bytes int64 `json:"bytes"`
}

// Backup writes a backup of the running bus, which holds its secrets, and verifies it on the way. After an error, what
// was written is no backup. It needs the scope admin.
//
// progress may be nil. It is told about how many bytes of the store have been copied, and of how many. The total grows
// if the store does.
func (c *Client) Backup(ctx context.Context, to io.Writer, progress func(done, total int64)) (Backup, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	resp, err := c.open(ctx, get("/backup", nil))
	if err != nil {
		return Backup{}, err
	}
	defer resp.Body.Close()
	// The bus writes something every few seconds, whatever it is doing.
	silence := time.AfterFunc(answerTimeout, func() { cancel(fmt.Errorf("%s has sent nothing for %s", c.URL(), answerTimeout)) })
	defer silence.Stop()

	file, err := backupfile.NewReader(io.TeeReader(&backupBody{ctx, c, resp.Body, silence}, to))
	if errors.Is(err, backupfile.ErrNotBackup) {
		err = c.notABus(err)
	}
	if err != nil {
		return Backup{}, err
	}
	var reported int64
	manifest, err := file.Each(func(backupfile.Record) error {
		if progress != nil && file.Size() > reported {
			reported = file.Size()
			progress(file.Decoded(), max(file.Decoded(), file.Header.Bytes))
		}
		return nil
	})
	if err != nil {
		return Backup{}, err
	}
	return Backup{Time: manifest.Time, Buses: manifest.Buses, Subscriptions: manifest.Subscriptions, Bytes: file.Size()}, nil
}

// A backupBody runs a timer only while it waits for the bus, since the caller's writer may take any time.
type backupBody struct {
	ctx     context.Context
	client  *Client
	body    io.Reader
	silence *time.Timer
}

func (b *backupBody) Read(p []byte) (int, error) {
	b.silence.Reset(answerTimeout)
	defer b.silence.Stop()
	n, err := b.body.Read(p)
	switch {
	case err == nil || errors.Is(err, io.EOF):
		return n, err
	case b.ctx.Err() != nil:
		return n, context.Cause(b.ctx)
	}
	return n, fmt.Errorf("the backup broke off: %w", b.client.noAnswer(b.ctx, err))
}
