package api

import (
	"cmp"
	"net/http"
	"net/url"
	"time"

	"github.com/eventbus/eventbus/internal/access"
)

func whoami(c call) error { return answer(c, http.StatusOK, c.caller.Describe(), nil) }

func (s *Server) createToken(c call, body []byte) error {
	if !s.needsTokens(c.engine) {
		return refusal(http.StatusForbidden,
			"this bus has no tokens, so anyone may do anything and a stored token would limit nobody; start it with --tokens admin:SECRET or --token-file, and send that token")
	}
	object, err := readObject(body)
	if err != nil {
		return err
	}
	token, err := access.ParseToken(object, time.Now())
	if err != nil {
		return err
	}
	if token, err = c.engine.CreateToken(c.ctx(), token); err == nil {
		c.w.Header().Set("Location", "/tokens/"+url.PathEscape(token.Name))
	}
	return answer(c, http.StatusCreated, token, err)
}

func listTokens(c call) error {
	limit, limitErr := c.limit()
	name, err := c.tenant()
	if err := cmp.Or(limitErr, err); err != nil {
		return err
	}
	page, next, err := c.engine.Tokens(c.ctx(), name, c.query.Get("after"), limit)
	return answerPage(c, page, next, err)
}

func getToken(c call) error {
	token, err := c.engine.Token(c.ctx(), c.param("token"))
	return answer(c, http.StatusOK, token, err)
}

func deleteToken(c call) error {
	token, err := c.engine.DeleteToken(c.ctx(), c.param("token"))
	return answer(c, http.StatusOK, token, err)
}
