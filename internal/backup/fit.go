package backup

import (
	"fmt"

	"github.com/eventbus/eventbus/internal/bus/catalog"
	"github.com/eventbus/eventbus/internal/bus/eventlog"
	"github.com/eventbus/eventbus/internal/store"
)

// Resized is a bus whose maxbytes was changed.
type Resized struct {
	Bus  string `json:"bus"`
	From int64  `json:"from"`
	To   int64  `json:"to"`
}

const mebibyte = 1 << 20

// fitBuses changes the buses' maxbytes where the restored store needs that. The budget for logs is now budget, and the
// system bus has a room of its own besides.
func (c *contents) fitBuses(budget, was, system int64) ([]Resized, error) {
	if l := c.logs[store.SystemBusID.String()]; l != nil {
		own := eventlog.Capacity(min(system, l.bus.Settings.MaxBytes))
		budget, was = budget+own, was+own
	}
	resized, err := c.shrinkBuses(budget, was)
	if err != nil {
		return nil, err
	}
	return append(resized, c.growBuses(budget)...), nil
}

// growBuses makes room for the header that a restore adds to each message, as far as the budget allows. A log that was
// nearly full would otherwise be trimmed at once, and make dead letters of the events that wait at its start.
func (c *contents) growBuses(budget int64) (resized []Resized) {
	for _, b := range c.catalog.sortedBuses() {
		l, from := c.logs[b.UID.String()], b.Settings.MaxBytes
		to := l.roomFor(from)
		if to > from && c.awaitsStartOf(l) && c.reserved()-eventlog.Capacity(from)+eventlog.Capacity(to) <= budget {
			resized = append(resized, c.resize(b, to))
		}
	}
	return resized
}

// awaitsStartOf looks at the oldest quarter of a log, which is more than the headers displace.
func (c *contents) awaitsStartOf(l *logContents) bool {
	for id, shard := range c.shards {
		if id.Bus == l.bus.UID && shard.state.OldestWaiting().Seq() < l.First+(l.Last+1-l.First)/4 {
			return true
		}
	}
	return false
}

// roomFor raises maxBytes until nothing of the log would be trimmed.
func (l *logContents) roomFor(maxBytes int64) int64 {
	for eventlog.TrimAbove(maxBytes) < l.volume.Bytes {
		maxBytes += mebibyte
	}
	return maxBytes
}

func (c *contents) resize(b *catalog.Bus, to int64) Resized {
	from := b.Settings.MaxBytes
	b.Settings.MaxBytes = to
	key, value := b.Encode()
	record := c.records[key]
	record.Data = value
	c.records[key] = record
	return Resized{b.Name, from, to}
}

// shrinkBuses lowers the buses' maxbytes as the budget for logs was lowered, if they no longer fit. A NATS server reserves
// each log's limit, and would refuse them. No bus gets so little that it would give up events.
func (c *contents) shrinkBuses(budget, was int64) ([]Resized, error) {
	resized := []Resized{}
	if budget >= was || c.reserved() <= budget {
		return resized, nil
	}
	for _, b := range c.catalog.sortedBuses() {
		from := b.Settings.MaxBytes
		share := max(int64(float64(from)/float64(was)*float64(budget))/mebibyte, 1) * mebibyte
		if to := c.logs[b.UID.String()].roomFor(share); to < from {
			resized = append(resized, c.resize(b, to))
		}
	}
	if needed := c.reserved(); needed > budget {
		return nil, fmt.Errorf("the backup's logs need %d MiB, and this --max-store leaves %d MiB for logs: give a larger one, or leave it out for the %d MiB of the backup's store",
			needed/mebibyte+1, budget/mebibyte, c.manifest.MaxBytes/mebibyte)
	}
	return resized, nil
}

func (c *contents) reserved() (bytes int64) {
	for _, b := range c.catalog.buses {
		bytes += eventlog.Capacity(b.Settings.MaxBytes)
	}
	return bytes
}
