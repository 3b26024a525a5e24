package api

import (
	"net/http"
)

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
