package api

import (
	"net/http"

	"github.com/eventbus/eventbus/internal/eventtype"
)

func listEventTypes(c call) error {
	limit, err := c.limit()
	if err != nil {
		return err
	}
	page, next, err := c.engine.EventTypes(c.ctx(), c.param("bus"), c.query.Get("after"), limit)
	return answerPage(c, page, next, err)
}

func getEventType(c call) error {
	t, err := c.engine.EventType(c.ctx(), c.param("bus"), c.param("type"))
	return answer(c, http.StatusOK, t, err)
}

func putEventType(c call, body []byte) error {
	object, err := readObject(body)
	if err != nil {
		return err
	}
	settings, err := eventtype.Parse(c.param("type"), object)
	if err != nil {
		return err
	}
	t, created, err := c.engine.PutEventType(c.ctx(), c.param("bus"), c.param("type"), settings)
	return answer(c, putStatus(created), t, err)
}

func deleteEventType(c call) error {
	t, err := c.engine.DeleteEventType(c.ctx(), c.param("bus"), c.param("type"))
	return answer(c, http.StatusOK, t, err)
}
