package api

import (
	"mime"
	"net/http"
	"strconv"
	"strings"

	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/dialects"
)

// events browses the log, or follows it.
func (s *Server) events(c call) error {
	c.w.Header().Set("Vary", "Accept")
	if c.r.Method == http.MethodGet && asksForStream(c.r.Header.Get("Accept")) {
		return countWaiting(s.tails.limit(s.tail))(c)
	}
	return s.scans.limit(listEvents)(c)
}

// asksForStream reports whether an Accept header names text/event-stream, other than to refuse it with q=0.
func asksForStream(accept string) bool {
	for choice := range strings.SplitSeq(accept, ",") {
		if name, parameters, _ := mime.ParseMediaType(choice); name == "text/event-stream" {
			quality, err := strconv.ParseFloat(parameters["q"], 64)
			return err != nil || quality > 0
		}
	}
	return false
}

func eventQuery(c call, after string) (bus.EventQuery, error) {
	q := bus.EventQuery{From: c.point("from"), To: c.point("to"), Source: c.query.Get("source"), ID: c.query.Get("id"), Type: c.query.Get("type")}
	order, err := c.choice("order", "oldest", "newest")
	if err != nil {
		return q, err
	}
	q.Newest = order == "newest"
	if after != "" {
		if q.After, err = position(after); err != nil {
			return q, err
		}
	}
	if c.query.Has("filter") {
		if q.Filter, err = searchFilter(c.query.Get("filter")); err != nil {
			return q, err
		}
	}
	q.Limit, err = c.limit()
	return q, err
}

// searchFilter compiles the filter of a request. To a subscription an empty one means every event, but here it is more
// likely a mistake, which would widen a search or a deletion.
func searchFilter(text string) (*dialects.Filter, error) {
	const example = `{"sql": "data.total > 100"}`
	if trimmed := strings.TrimSpace(text); !strings.HasPrefix(trimmed, "{") && !strings.HasPrefix(trimmed, "[") {
		return nil, invalid("/filter", "filter is %.60q, and must be a filter as JSON, such as %s", text, example)
	}
	filter, err := dialects.Compile([]byte(text))
	if err == nil && len(filter.Dialects()) == 0 {
		return nil, invalid("/filter", "filter is empty; leave it out, or give one such as %s", example)
	}
	return filter, within("/filter", err)
}

func position(text string) (resource.Position, error) {
	p, err := resource.ParsePosition(text)
	if err != nil {
		return 0, badRequest("%v", err)
	}
	return p, nil
}

func listEvents(c call) error {
	q, err := eventQuery(c, c.query.Get("after"))
	if err != nil {
		return err
	}
	page, err := c.engine.Events(c.ctx(), c.param("bus"), q)
	if err != nil {
		return err
	}
	c.w.Header().Set("Eventbus-Searched", strconv.Itoa(page.Searched))
	c.w.Header().Set("Eventbus-Progress", strconv.Itoa(page.Percent))
	if page.Next == 0 {
		return answerPage(c, page.Events, "", nil)
	}
	return answerPage(c, page.Events, page.Next.String(), nil)
}

func getEvent(c call) error {
	p, err := position(c.param("position"))
	if err != nil {
		return err
	}
	stored, err := c.engine.Event(c.ctx(), c.param("bus"), p)
	return answer(c, http.StatusOK, stored, err)
}

func traceEvent(c call) error {
	p, err := position(c.param("position"))
	if err != nil {
		return err
	}
	limit, err := c.limit()
	if err != nil {
		return err
	}
	trace, err := c.engine.Trace(c.ctx(), c.param("bus"), p, c.query.Get("subscription"), limit)
	trace.Subscriptions = orEmpty(trace.Subscriptions)
	for i, fate := range trace.Subscriptions {
		trace.Subscriptions[i].Attempts = orEmpty(fate.Attempts)
	}
	return answer(c, http.StatusOK, trace, err)
}
