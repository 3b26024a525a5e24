// Package backlog keeps what each subscription still has to deliver, as packed lists of log positions, and
// encodes a shard's state for its journal. It does no I/O and no locking: the shard that owns it does both.
//
// Times are milliseconds since the epoch.
package backlog

import (
	"cmp"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
)

// An Entry is one event that one subscription has yet to deliver.
type Entry struct {
	Pos      resource.Position // where the log holds it
	Origin   resource.Position // for a redriven event, where it was first accepted
	Due      int64             // not before
	First    int64             // the first attempt, on the subscription's clock, which stands still in a pause
	Replay   uint32            // the number of the replay that asked for it
	Attempts uint32
	Status   uint16 // of the last attempt
	Alone    bool   // not to be sent in a batch with others
	GivenUp  bool   // it waits only for its dead letter to be stored
	Once     bool   // it is given up at its first failure; format 1 ignores that
}

// Known returns the position by which users know the event.
func (e Entry) Known() resource.Position { return cmp.Or(e.Origin, e.Pos) }

// FailedAfter reports whether the entry is a retry whose first attempt came at the given time or later.
func (e Entry) FailedAfter(t int64) bool { return e.Attempts > 0 && e.First >= t }

// appendTo writes the entry relative to the one before it. Most entries are a bare position, and take 1 to 3 bytes.
func (e Entry) appendTo(dst []byte, previous resource.Position) []byte {
	delta := int64(e.Pos - previous)
	head := uint64(delta<<1^delta>>63) << 1
	if e == (Entry{Pos: e.Pos}) {
		return codec.Uints(dst, head)
	}
	return codec.Uints(dst, head|1, uint64(e.Origin), uint64(e.Due), uint64(e.First), uint64(e.Replay),
		uint64(e.Attempts), uint64(e.Status), codec.Flag(e.Alone)|codec.Flag(e.GivenUp)<<1|codec.Flag(e.Once)<<2)
}

func readEntry(r *codec.Reader, previous resource.Position) Entry {
	head := r.Uint()
	delta := int64(head>>2) ^ -int64(head>>1&1)
	e := Entry{Pos: previous + resource.Position(delta)}
	if head&1 == 0 {
		return e
	}
	e.Origin, e.Due, e.First = resource.Position(r.Uint()), int64(r.Uint()), int64(r.Uint())
	e.Replay, e.Attempts, e.Status = uint32(r.Uint()), uint32(r.Uint()), uint16(r.Uint())
	flags := r.Uint()
	e.Alone, e.GivenUp, e.Once = flags&1 != 0, flags&2 != 0, flags&4 != 0
	return e
}

// readEntries reads count entries, and reports how many bytes they took.
func readEntries(data []byte, count int) ([]Entry, int, error) {
	r := codec.NewReader(data)
	entries := make([]Entry, 0, min(count, len(data)))
	var previous resource.Position
	for len(entries) < count && r.Err() == nil {
		e := readEntry(&r, previous)
		entries, previous = append(entries, e), e.Pos
	}
	return entries, len(data) - r.Len(), r.Err()
}
