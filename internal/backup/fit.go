package backup

import (
	"fmt"

	"github.com/eventbus/eventbus/internal/bus/eventlog"
)

// Resized is a bus whose maxbytes was lowered.
type Resized struct {
	Bus  string `json:"bus"`
	From int64  `json:"from"`
	To   int64  `json:"to"`
}

const mebibyte = 1 << 20

// fitBuses lowers the buses' maxbytes as the budget for logs was lowered, if they no longer fit. A NATS server reserves
// each log's limit, and would refuse them. No bus gets so little that it would give up events.
func (c *contents) fitBuses(budget, was int64) ([]Resized, error) {
	resized := []Resized{}
	if budget >= was || c.reserved() <= budget {
		return resized, nil
	}
	for _, b := range c.catalog.sortedBuses() {
		from := b.Settings.MaxBytes
		to := max(int64(float64(from)/float64(was)*float64(budget))/mebibyte, 1) * mebibyte
		for to < from && eventlog.TrimAbove(to) < c.logs[b.UID.String()].volume.Bytes {
			to += mebibyte
		}
		if to >= from {
			continue
		}
		b.Settings.MaxBytes = to
		key, value := b.Encode()
		record := c.records[key]
		record.Data = value
		c.records[key] = record
		resized = append(resized, Resized{b.Name, from, to})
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
