package backup

import (
	"context"
	"time"

	"github.com/eventbus/eventbus/internal/backupfile"
	"github.com/eventbus/eventbus/internal/bus/background"
	"github.com/eventbus/eventbus/internal/bus/refusal"
	"github.com/eventbus/eventbus/internal/store"
)

const (
	// followPause is far shorter than the time in which the smallest log can be written over.
	followPause = 2 * time.Millisecond
	// leaderLag is how long a leader may take to tell of a trim that a follower has carried out.
	leaderLag = 100 * time.Millisecond
)

// A logCopy follows a log, which grows at its end and is trimmed from its start.
type logCopy struct {
	feed store.Feed
	// The file has every message from first up to next that the log has not lost by damage.
	first, next uint64
	// followed is set once trimming has spoilt a cut. The log is then copied all through the next ones.
	followed bool
}

func unreadable(feed store.Feed) error {
	return refusal.New(refusal.ErrUnavailable, "NATS does not give all messages of the stream %s: try again, and if that lasts, run `eventbus check`", feed)
}

func (l *logCopy) catchUp(ctx context.Context, out *backupfile.Writer) error {
	extent, err := l.feed.Extent(ctx)
	if err != nil {
		return err
	}
	return l.copyThrough(ctx, out, extent.Last)
}

// follow copies what arrives, until stop is closed.
func (l *logCopy) follow(ctx context.Context, out *backupfile.Writer, stop <-chan struct{}) error {
	for {
		if err := l.catchUp(ctx, out); err != nil {
			return err
		}
		select {
		case <-stop:
			return nil
		case <-time.After(followPause):
		}
	}
}

func (l *logCopy) copyThrough(ctx context.Context, out *backupfile.Writer, last uint64) error {
	for l.next <= last {
		page, err := l.feed.Read(ctx, l.next)
		if err == nil && len(page) == 0 {
			return l.passEnd(ctx, last)
		}
		if err != nil {
			return err
		}
		for _, m := range page {
			if m.Seq > l.next {
				if err := l.passGap(ctx, m.Seq); err != nil {
					return err
				}
			}
			if err := out.Write(record(backupfile.Pack, m)); err != nil {
				return err
			}
			l.next = m.Seq + 1
		}
	}
	return nil
}

// passGap moves on to the message that follows some missing ones. If they were trimmed, what the file has before them is
// of no use. Otherwise they are damage, which the backup keeps as it is.
func (l *logCopy) passGap(ctx context.Context, seq uint64) error {
	start, err := l.startBeyond(ctx, l.next)
	if start > l.next {
		l.first = seq
	}
	return err
}

// passEnd is for a log that has nothing from the next message on.
func (l *logCopy) passEnd(ctx context.Context, last uint64) error {
	start, err := l.startBeyond(ctx, last)
	switch {
	case err != nil:
		return err
	case start <= last:
		return staleCutError{unreadable(l.feed)}
	}
	l.first, l.next = last+1, last+1
	return nil
}

// startBeyond returns where the log begins. It asks twice if that is not beyond seq.
func (l *logCopy) startBeyond(ctx context.Context, seq uint64) (uint64, error) {
	extent, err := l.feed.Extent(ctx)
	if err == nil && extent.First <= seq {
		background.Sleep(ctx, leaderLag)
		extent, err = l.feed.Extent(ctx)
	}
	return extent.First, err
}
