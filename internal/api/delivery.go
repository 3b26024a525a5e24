package api

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/resource"
)

func listStatuses(c call) error {
	q, err := subscriptionQuery(c)
	if err != nil {
		return err
	}
	state, err := c.choice("state", resource.StateNames()...)
	if err != nil {
		return err
	}
	q.State = resource.State(state)
	page, next, err := c.engine.Statuses(c.ctx(), q)
	return answerPage(c, page, next, err)
}

func getStatus(c call) error {
	status, err := c.engine.Status(c.ctx(), c.param("id"))
	return answer(c, http.StatusOK, status, err)
}

func pause(c call) error {
	status, err := c.engine.Pause(c.ctx(), c.param("id"))
	return answer(c, http.StatusOK, status, err)
}

func resume(c call) error {
	status, err := c.engine.Resume(c.ctx(), c.param("id"))
	return answer(c, http.StatusOK, status, err)
}

func replay(c call, body []byte) error {
	const point = `"earliest", an RFC 3339 time or a position`
	var r resource.ReplayRange
	if err := readFields(body, field{"from", &r.From, point}, field{"to", &r.To, point}); err != nil {
		return err
	}
	if r.From == "" {
		return invalid("/from", "from is required: %s", point)
	}
	status, err := c.engine.Replay(c.ctx(), c.param("id"), r)
	return answer(c, http.StatusAccepted, status, err)
}

func listAttempts(c call) error {
	limit, err := c.limit()
	if err != nil {
		return err
	}
	attempts, err := c.engine.Attempts(c.ctx(), c.param("id"), limit)
	return answerPage(c, attempts, "", err)
}

func listDeadLetters(c call) error {
	limit, err := c.limit()
	if err != nil {
		return err
	}
	page, next, err := c.engine.DeadLetters(c.ctx(), c.param("id"), c.query.Get("after"), limit)
	return answerPage(c, page, next, err)
}

func deleteDeadLetters(c call) error {
	if c.r.ContentLength != 0 {
		// Ignoring positions that were sent as for a redrive would delete them all.
		return badRequest("DELETE takes no body; name dead letters in the query, as ?position=1-0&position=2-0")
	}
	chosen, err := positions(c.query["position"], func(_ int, err error) error { return badRequest("%v", err) })
	if err != nil {
		return err
	}
	n, err := patiently(c, func() (int, error) { return c.engine.DeleteDeadLetters(c.ctx(), c.param("id"), chosen) })
	return answer(c, http.StatusOK, map[string]int{"deleted": n}, err)
}

func (s *Server) redrive(c call, body []byte) error {
	var texts []string
	if err := readFields(body, field{"positions", &texts, `a list of positions such as ["42-0"]`}); err != nil {
		return err
	}
	chosen, err := positions(texts, func(i int, err error) error { return invalid("/positions/"+strconv.Itoa(i), "%v", err) })
	if err != nil {
		return err
	}
	// A stop ends the redrive, which then answers with what remains.
	ctx, cancel := context.WithCancel(c.ctx())
	defer cancel()
	defer context.AfterFunc(s.draining, cancel)()
	result, err := patiently(c, func() (resource.Redrive, error) { return c.engine.Redrive(ctx, c.param("id"), chosen) })
	return answer(c, http.StatusAccepted, result, err)
}

// lateAnswerTimeout is for writing the few bytes that answer a request which had no time limit.
const lateAnswerTimeout = 10 * time.Second

// patiently lifts the server's time limits from a request whose body is read, while work runs.
func patiently[T any](c call, work func() (T, error)) (T, error) {
	// These fail only for a connection that has no such limits, or is broken, which ends the work.
	control := http.NewResponseController(c.w)
	_, _ = control.SetReadDeadline(time.Time{}), control.SetWriteDeadline(time.Time{})
	defer func() { _ = control.SetWriteDeadline(time.Now().Add(lateAnswerTimeout)) }()
	return work()
}

// positions keeps nil, which means all, apart from an empty list, which means none.
func positions(texts []string, refuse func(index int, err error) error) ([]resource.Position, error) {
	if texts == nil {
		return nil, nil
	}
	if len(texts) > bus.MaxPage {
		return nil, badRequest("%d positions are over the limit of %d; split the request", len(texts), bus.MaxPage)
	}
	parsed := make([]resource.Position, len(texts))
	for i, text := range texts {
		var err error
		if parsed[i], err = resource.ParsePosition(text); err != nil {
			return nil, refuse(i, err)
		}
	}
	return parsed, nil
}
