package backup

import (
	"context"
	"slices"

	"github.com/eventbus/eventbus/internal/backupfile"
	"github.com/eventbus/eventbus/internal/store"
)

// maxPasses bounds the tries to come between the changes to one stream. Each is shorter than the last, unless the
// stream changes faster than the backup is read.
const maxPasses = 50

// A streamCopy follows a stream from which any message may be deleted.
type streamCopy struct {
	feed store.Feed
	kind backupfile.Kind
	// observe is told of each message that is copied, unless it is nil.
	observe func(store.Message) error

	// The stream has been read up to the sequence number last, and copied has those that the file holds, in order.
	last   uint64
	copied []uint64
	// held is how many messages the stream had when it ended at last.
	held uint64
}

func record(kind backupfile.Kind, m store.Message) backupfile.Record {
	return backupfile.Record{Kind: kind, Seq: m.Seq, Key: m.Key, ID: m.ID, Deleted: m.Deleted, Data: m.Data}
}

// readRange visits what a stream still has from first to last.
func readRange(ctx context.Context, feed store.Feed, first, last uint64, visit func(store.Message) error) error {
	for first <= last {
		page, err := feed.Read(ctx, first)
		if err != nil {
			return err
		}
		if len(page) == 0 {
			return confirmEnd(ctx, feed, first, last)
		}
		for _, m := range page {
			if m.Seq > last {
				return nil
			}
			if err := visit(m); err != nil {
				return err
			}
			first = m.Seq + 1
		}
	}
	return nil
}

// confirmEnd is needed because the server says "no message" also for one that it fails to read.
func confirmEnd(ctx context.Context, feed store.Feed, first, last uint64) error {
	newest, err := feed.Newest(ctx)
	if err == nil && first <= newest && newest <= last {
		return unreadable(feed)
	}
	return err
}

// catchUp copies the messages that are new. It reports whether the file now has all that the stream had when the call
// began. A message that was gone before its turn leaves that open, since it may have been replaced by a later one.
func (c *streamCopy) catchUp(ctx context.Context, out *backupfile.Writer) (whole bool, err error) {
	extent, err := c.feed.Extent(ctx)
	if err != nil {
		return false, err
	}
	before, last := len(c.copied), max(c.last, extent.Last)
	err = readRange(ctx, c.feed, c.last+1, last, func(m store.Message) error {
		if c.observe != nil {
			if err := c.observe(m); err != nil {
				return err
			}
		}
		c.copied = append(c.copied, m.Seq)
		return out.Write(record(c.kind, m))
	})
	whole = uint64(len(c.copied)-before) == last-c.last
	c.last, c.held = last, extent.Messages
	if err == nil && whole && uint64(len(c.copied)) < c.held {
		return false, unreadable(c.feed)
	}
	return whole, err
}

// settle returns once the file has all that the stream had at some moment during the call.
func (c *streamCopy) settle(ctx context.Context, out *backupfile.Writer) error {
	for range maxPasses {
		if whole, err := c.catchUp(ctx, out); whole || err != nil {
			return err
		}
	}
	return staleCutf("the stream %s changed faster than the backup was read: %s", c.feed, readFaster)
}

const readFaster = "download it over a faster connection, or under less load"

func (c *streamCopy) has(seq uint64) bool {
	_, found := slices.BinarySearch(c.copied, seq)
	return found
}

// dropDeleted writes a record of the given kind for each copied message that the stream no longer has.
func (c *streamCopy) dropDeleted(ctx context.Context, out *backupfile.Writer, gone backupfile.Kind) error {
	whole, err := c.catchUp(ctx, out)
	if err != nil || whole && c.held == uint64(len(c.copied)) {
		return err
	}
	kept := make([]uint64, 0, len(c.copied))
	err = readRange(ctx, c.feed, 1, c.last, func(m store.Message) error {
		if c.has(m.Seq) { // A follower that lags may give one that another had deleted.
			kept = append(kept, m.Seq)
		}
		return nil
	})
	if err != nil {
		return err
	}
	copied := c.copied
	c.copied = kept
	for _, seq := range copied {
		if c.has(seq) {
			continue
		}
		if err := out.Write(backupfile.Record{Kind: gone, Seq: seq}); err != nil {
			return err
		}
	}
	return nil
}
