package api

import (
	"net/http"

	"github.com/eventbus/eventbus/internal/tenant"
)

// tenant returns the one that a list is limited to, or nothing. An empty one is refused, since a variable that is not
// set would otherwise show one customer the list of all.
func (c call) tenant() (string, error) {
	name := c.query.Get("tenant")
	if err := tenant.CheckName(name); err != nil && c.query.Has("tenant") {
		return "", badRequest("%v", err)
	}
	return name, nil
}

func listTenants(c call) error {
	limit, err := c.limit()
	if err != nil {
		return err
	}
	page, next, err := c.engine.Tenants(c.ctx(), c.query.Get("after"), limit)
	return answerPage(c, page, next, err)
}

func deleteTenant(c call) error {
	deleted, err := c.engine.DeleteTenant(c.ctx(), c.param("tenant"))
	return answer(c, http.StatusOK, deleted, err)
}
