package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/event"
)

func listStatuses(c call) error {
	q, err := subscriptionQuery(c)
	if err != nil {
		return err
	}
	state, err := c.choice("state", resource.Names(resource.States)...)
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
	outcome, err := c.choice("outcome", string(resource.Failed), string(resource.Delivered), string(resource.Dropped))
	if err != nil {
		return err
	}
	attempts, err := c.engine.Attempts(c.ctx(), c.param("id"), resource.Outcome(outcome), limit)
	return answerPage(c, attempts, "", err)
}

func listBacklog(c call) error {
	limit, err := c.limit()
	if err != nil {
		return err
	}
	page, next, err := c.engine.Backlog(c.ctx(), c.param("id"), c.query.Get("after"), limit)
	return answerPage(c, page, next, err)
}

const wantPosition = `a position such as "42-0"`

func resend(c call, body []byte) error {
	var p resource.Position
	var force bool
	if err := readFields(body, field{"position", &p, wantPosition}, field{"force", &force, "true or false"}); err != nil {
		return err
	}
	if p == 0 {
		return invalid("/position", "position is required: %s", wantPosition)
	}
	stored, err := c.engine.Resend(c.ctx(), c.param("id"), p, force)
	if errors.Is(err, bus.ErrUnwanted) {
		conflict := refusal(http.StatusConflict, "%v", err)
		conflict.Errors = []resource.Fault{{Pointer: "/force", Detail: conflict.Detail}}
		return conflict
	}
	return answer(c, http.StatusAccepted, stored, err)
}

func retry(c call, body []byte) error {
	var given *resource.Position
	if err := readFields(body, field{"position", notNull{&given}, wantPosition}); err != nil {
		return err
	}
	if given != nil && *given == 0 {
		return invalid("/position", "no event has the position %s; to retry all, leave it out", given)
	}
	status, err := c.engine.Retry(c.ctx(), c.param("id"), *cmp.Or(given, new(resource.Position)))
	return answer(c, http.StatusOK, status, err)
}

func sendTest(c call, body []byte) error {
	var text json.RawMessage
	if err := readFields(body, field{"event", &text, "a CloudEvent"}); err != nil {
		return err
	}
	var given *event.Event
	if text != nil {
		e, err := parseEventField(string(text))
		if err != nil {
			return err
		}
		given = &e
	}
	stored, err := c.engine.SendTest(c.ctx(), c.param("id"), given)
	return answer(c, http.StatusAccepted, stored, err)
}
