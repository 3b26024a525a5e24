package typecatalog

import "github.com/prometheus/client_golang/prometheus"

// A label may name a declared type, because their number is limited.
var descViolations = prometheus.NewDesc("eventbus_schema_violations_total",
	"Events that did not fit the schema of their type on this replica, by outcome: accepted or rejected.", []string{"bus", "type", "outcome"}, nil)

// Describe says nothing, which makes Types an unchecked collector: its series come and go with the declarations.
func (t *Types) Describe(chan<- *prometheus.Desc) {}

// Collect gives the counts of each type that is validated.
func (t *Types) Collect(out chan<- prometheus.Metric) {
	for _, b := range t.all() {
		bus := t.config.BusName(b.uid)
		for name, d := range b.declarations() {
			if bus == "" || !d.validates() {
				continue
			}
			out <- prometheus.MustNewConstMetric(descViolations, prometheus.CounterValue, float64(d.violations.accepted.Load()), bus, name, "accepted")
			out <- prometheus.MustNewConstMetric(descViolations, prometheus.CounterValue, float64(d.violations.rejected.Load()), bus, name, "rejected")
		}
	}
}
