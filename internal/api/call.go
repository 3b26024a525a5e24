package api

import (
	"context"
	"net/http"
	"net/url"

	"github.com/go-chi/chi/v5"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/quota"
)

// A call is one authorized request, with the means to answer it.
type call struct {
	w       http.ResponseWriter
	r       *http.Request
	work    context.Context // It outlasts the request's own; see lingering.
	engine  *bus.Engine
	caller  *access.Principal
	account *quota.Account // It is nil unless the caller is a tenant.
	bodies  *budget
	query   url.Values // set by withQuery
}

func (c call) ctx() context.Context { return c.work }

// param returns a part of the path.
func (c call) param(name string) string {
	value := chi.URLParam(c.r, name)
	if c.r.URL.RawPath != "" { // the router then matched the escaped form
		value, _ = url.PathUnescape(value)
	}
	return value
}
