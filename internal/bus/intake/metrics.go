package intake

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/eventbus/eventbus/internal/resource"
)

// A label may name a source, because their number is limited.
var (
	descEvents = prometheus.NewDesc("eventbus_source_events_total",
		"Events that a source has brought to this replica, by outcome: accepted or duplicate.", []string{"source", "outcome"}, nil)
	descRefusals = prometheus.NewDesc("eventbus_source_refusals_total",
		"Requests or messages that a source has refused on this replica, by cause.", []string{"source", "cause"}, nil)
	descFallbacks = prometheus.NewDesc("eventbus_source_fallbacks_total",
		"Requests or messages that were accepted although a source's attributes or split did not fit them.", []string{"source"}, nil)
	descReaderState = prometheus.NewDesc("eventbus_source_reader_state",
		"1 for the state of a NATS source that this replica reads, and 0 for the others: connecting, reading or failing.", []string{"source", "state"}, nil)
	descPending = prometheus.NewDesc("eventbus_source_pending_messages",
		"Messages that a NATS source has yet to store, as last heard from its server.", []string{"source"}, nil)
)

// Describe says nothing, which makes the Intake an unchecked collector: its series come and go with the sources.
func (i *Intake) Describe(chan<- *prometheus.Desc) {}

// Collect gives the counts of each source.
func (i *Intake) Collect(out chan<- prometheus.Metric) {
	count := func(desc *prometheus.Desc, n uint64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n), labels...)
	}
	for _, s := range i.all() {
		status := s.status()
		count(descEvents, status.Accepted, s.record.Name, "accepted")
		count(descEvents, status.Duplicates, s.record.Name, "duplicate")
		count(descFallbacks, status.Fallbacks, s.record.Name)
		for cause, n := range status.Causes {
			count(descRefusals, n, s.record.Name, string(cause))
		}
		if status.Reader != nil {
			collectReader(out, s.record.Name, *status.Reader)
		}
	}
}

func collectReader(out chan<- prometheus.Metric, source string, reader resource.SourceReader) {
	out <- prometheus.MustNewConstMetric(descPending, prometheus.GaugeValue, float64(reader.Pending), source)
	for _, state := range []resource.ReaderState{resource.ReaderConnecting, resource.ReaderReading, resource.ReaderFailing} {
		value := 0.0
		if state == reader.State {
			value = 1
		}
		out <- prometheus.MustNewConstMetric(descReaderState, prometheus.GaugeValue, value, source, string(state))
	}
}
