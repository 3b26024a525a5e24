package store

import (
	"fmt"
	"math"
	"time"
	"unsafe"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/eventbus/eventbus/internal/codec"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/event"
)

// A Pack is one message of a log: the events that arrived together. It does not change once it is stored.
type Pack struct {
	Seq      uint64
	Accepted time.Time
	// Revision is a revision of the catalog that a router must have seen before it routes this pack or a later one.
	Revision uint64
	Items    []Item
	Size     int // in the log
	// Deduplicated says that the bus had a dedupwindow when the pack was written, and that its events count toward it.
	Deduplicated bool
}

// Published counts the pack's events as a list of the log shows them: without copies and test events.
func (p *Pack) Published() (count int) {
	for _, item := range p.Items {
		if !item.Private() {
			count++
		}
	}
	return count
}

// An Item is an event with what came along with it.
type Item struct {
	Event event.Event
	Via   *Via // nil for most
	// Also lists the subscriptions that a copy is for besides Via.For. Only a log of format 2 keeps it.
	Also []ID
	// Dated says that the event is known to sinks by its time of acceptance as well as its position, which a restored
	// store gives out again. It is set by reading a pack of format 2; older events keep the names that they were sent under.
	Dated bool
}

// Via is how an event reached the log.
type Via struct {
	Hops                    int
	TraceParent, TraceState string
	// A redriven dead letter, or a delayed event that the log was about to give up, is a copy for one subscription.
	// It is known by the position where it first was.
	For    ID
	Origin resource.Position
}

// Private reports whether the item is a copy or a test event, which only its addressees see.
func (i Item) Private() bool { return i.Via != nil && i.Via.For != 0 }

// Test reports whether the item is a test event, which is private but no copy of another.
func (i Item) Test() bool { return i.Private() && i.Via.Origin == 0 }

// Addressees returns the subscriptions that a private item is for. One that is listed twice gets it twice.
func (i Item) Addressees() []ID { return append([]ID{i.Via.For}, i.Also...) }

// Size is about how many bytes the item takes in a pack.
func (i Item) Size() int {
	size := len(i.Event.Record()) + 4 + 8*len(i.Also)
	if i.Via != nil {
		size += len(i.Via.TraceParent) + len(i.Via.TraceState) + 24
	}
	return size
}

// storedOverhead is about what JetStream adds to a message: its record header, the subject and our headers.
const storedOverhead = 110

// encodePack uses format 2 for the sake of Item.Also too, if it must.
func encodePack(format uint64, accepted time.Time, revision uint64, items []Item) []byte {
	size, shared := 32, false
	for _, item := range items {
		size += item.Size()
		if len(item.Also) > 0 {
			format, shared = format2, true
		}
	}
	data := codec.Uints(make([]byte, 0, size), format, uint64(accepted.UnixNano()), revision, uint64(len(items)))
	for _, item := range items {
		data = appendItem(data, item)
	}
	for i := 0; shared && i < len(items); i++ {
		data = codec.Uints(data, uint64(len(items[i].Also)))
		for _, id := range items[i].Also {
			data = codec.Fixed(data, uint64(id))
		}
	}
	return data
}

func appendItem(data []byte, item Item) []byte {
	data = codec.Uints(codec.Text(data, item.Event.Record()), codec.Flag(item.Via != nil))
	if via := item.Via; via != nil {
		data = codec.Uints(data, uint64(via.Hops), uint64(via.For), uint64(via.Origin))
		data = codec.Text(codec.Text(data, via.TraceParent), via.TraceState)
	}
	return data
}

// pack decodes a message of a log.
func (m message) pack() (*Pack, error) {
	p, err := decodePack(m.seq, m.data)
	if err == nil {
		p.Deduplicated = len(m.header.Get(jetstream.MsgIDHeader)) > plainIDLength
	}
	return p, err
}

// decodePack takes over data: the events are views of it.
func decodePack(seq uint64, data []byte) (*Pack, error) {
	r := codec.NewReader(data)
	format := readFormat(&r)
	p := &Pack{Seq: seq, Accepted: time.Unix(0, int64(r.Uint())).UTC(), Revision: r.Uint(), Size: len(data) + storedOverhead}
	p.Items = make([]Item, r.AtMost(min(r.Len(), resource.MaxIndex+1)))
	for i := range p.Items {
		p.Items[i] = readItem(&r)
		p.Items[i].Event, p.Items[i].Dated = p.Items[i].Event.WithAccepted(p.Accepted), format > format1
	}
	for i := 0; r.Len() > 0 && i < len(p.Items); i++ {
		for range r.AtMost(r.Len() / 8) {
			p.Items[i].Also = append(p.Items[i].Also, ID(r.Fixed()))
		}
	}
	if r.Err() != nil {
		return nil, fmt.Errorf("log message %d: %w", seq, r.Err())
	}
	return p, nil
}

func readItem(r *codec.Reader) Item {
	record := r.Bytes()
	e, err := event.FromRecord(unsafe.String(unsafe.SliceData(record), len(record)))
	if err != nil {
		r.Fail()
	}
	item := Item{Event: e}
	if r.Uint() != 0 {
		item.Via = &Via{
			Hops: r.AtMost(1 << 16), For: ID(r.Uint()), Origin: resource.Position(r.Uint()),
			TraceParent: string(r.Bytes()), TraceState: string(r.Bytes()),
		}
	}
	return item
}

// readFormat tells a newer record from a damaged one, which would be given up as lost.
func readFormat(r *codec.Reader) int {
	format := r.AtMost(math.MaxInt32)
	if err := checkFormat(format); err != nil {
		r.FailWith(err)
	}
	return format
}
