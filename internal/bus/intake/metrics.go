package intake

import "github.com/prometheus/client_golang/prometheus"

// A label may name a source, because their number is limited.
var (
	descEvents = prometheus.NewDesc("eventbus_source_events_total",
		"Events that a source has brought to this replica, by outcome: accepted or duplicate.", []string{"source", "outcome"}, nil)
	descRefusals = prometheus.NewDesc("eventbus_source_refusals_total",
		"Requests or messages that a source has refused on this replica, by cause.", []string{"source", "cause"}, nil)
	descFallbacks = prometheus.NewDesc("eventbus_source_fallbacks_total",
		"Requests or messages that were accepted although a source's attributes or split did not fit them.", []string{"source"}, nil)
)

// Describe says nothing, which makes the Intake an unchecked collector: its series come and go with the sources.
func (i *Intake) Describe(chan<- *prometheus.Desc) {}

// Collect gives the counts of each source.
func (i *Intake) Collect(out chan<- prometheus.Metric) {
	count := func(desc *prometheus.Desc, n uint64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n), labels...)
	}
	for _, s := range i.all() {
		status := s.tally.status()
		count(descEvents, status.Accepted, s.record.Name, "accepted")
		count(descEvents, status.Duplicates, s.record.Name, "duplicate")
		count(descFallbacks, status.Fallbacks, s.record.Name)
		for cause, n := range status.Causes {
			count(descRefusals, n, s.record.Name, string(cause))
		}
	}
}
