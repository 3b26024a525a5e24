package api

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/suggest"
	"github.com/eventbus/eventbus/pkg/dialects"
	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// maxSamples is how many of the matching events a run over the log returns.
const maxSamples = 10

// evaluate waits for its turn only once the body is in, so that a slow client holds none.
func (s *Server) evaluate(c call, body []byte) error {
	return s.evaluations.limit(func(c call) error { return dryRun(c, body) })(c)
}

func dryRun(c call, body []byte) error {
	object, err := readObject(body)
	if err != nil {
		return err
	}
	fields, eventJSON, last, err := splitDryRun(object)
	if err != nil {
		return err
	}
	s, err := subscription.Parse(fields)
	if err != nil {
		return err
	}
	compiled, err := s.CompileDryRun()
	switch {
	case err != nil:
		return err
	case eventJSON != "" && last != "":
		return invalid("/last", "give either event or last, not both")
	case last != "":
		return sampleLog(c, cmp.Or(s.Bus, resource.DefaultBus), compiled, last)
	case eventJSON == "":
		return invalid("/event", `give an event to try the subscription on, or "last": 100 to try it on the newest events of the log`)
	}
	e, err := event.Parse([]byte(eventJSON))
	for _, input := range inputErrors(err) {
		input.Pointer = "/event" + input.Pointer
	}
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, compiled.Evaluate(c.ctx(), e), nil)
}

// splitDryRun separates a subscription's fields from the JSON text of event and last.
func splitDryRun(object string) (fields []byte, eventJSON, last string, err error) {
	fields = []byte{'{'}
	for name, value := range jsonscan.Members(object) {
		switch meant, ours := suggest.Nearest(name, []string{"event", "last"}); {
		case !ours:
			if len(fields) > 1 {
				fields = append(fields, ',')
			}
			fields = append(append(jsonscan.AppendString(fields, name), ':'), value...)
		case name != meant:
			return nil, "", "", unknownField(name, []string{meant})
		case value == "null":
		case name == "event":
			eventJSON = cmp.Or(eventJSON, value)
		default:
			last = cmp.Or(last, value)
		}
	}
	return append(fields, '}'), eventJSON, last, nil
}

func sampleLog(c call, busName string, compiled *subscription.Compiled, last string) error {
	n, err := strconv.Atoi(last)
	if err != nil || n < 1 || n > bus.MaxSample {
		return invalid("/last", "last is %.20s, and must be a whole number from 1 to %d", last, bus.MaxSample)
	}
	sample, err := c.engine.Sample(c.ctx(), busName, compiled.Filter, n, maxSamples)
	sample.Samples = orEmpty(sample.Samples)
	return answer(c, http.StatusOK, struct {
		resource.Sample
		Warnings []dialects.Warning `json:"warnings"`
	}{sample, orEmpty(compiled.Warnings)}, err)
}
