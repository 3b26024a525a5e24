package api

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/quota"
	"github.com/eventbus/eventbus/internal/suggest"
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
	query   url.Values // set by knowing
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

// knowing refuses other query parameters than those named: a misspelt one that
// was ignored would widen a search, or a deletion.
func knowing(known []string, h handler) handler {
	return func(c call) (err error) {
		if c.query, err = url.ParseQuery(c.r.URL.RawQuery); err != nil {
			return badRequest("the query is malformed; percent-encode its values")
		}
		for _, name := range slices.Sorted(maps.Keys(c.query)) {
			switch {
			case !slices.Contains(known, name):
				return badRequest("the query parameter %.40q is unknown; %s", name, alternatives(name, known))
			case len(c.query[name]) > 1 && name != "position" && name != "label":
				return badRequest("the query parameter %s is given more than once; keep one", name)
			}
		}
		return h(c)
	}
}

// alternatives is the remedy for an unknown name.
func alternatives(name string, known []string) string {
	if len(known) == 0 {
		return "leave it out"
	}
	return suggest.Remedy(name, known, "use one of "+strings.Join(known, ", "))
}

// limit returns the query's page size, or 0 if it gives none.
func (c call) limit() (int, error) { return c.number("limit", 0, 1, bus.MaxPage) }

// number returns a whole number from the query, or unset if the query has none.
func (c call) number(name string, unset, least, most int) (int, error) {
	if !c.query.Has(name) {
		return unset, nil
	}
	n, err := strconv.Atoi(c.query.Get(name))
	if err != nil || n < least || n > most {
		return 0, badRequest("%s is %.20q, and must be a whole number from %d to %d", name, c.query.Get(name), least, most)
	}
	return n, nil
}

// point returns a query parameter that may be a time. An offset whose plus sign nobody escaped arrives with a space.
func (c call) point(name string) string { return strings.ReplaceAll(c.query.Get(name), " ", "+") }

// choice returns a query parameter that must be empty or one of the given words.
func (c call) choice(name string, words ...string) (string, error) {
	word := c.query.Get(name)
	if word != "" && !slices.Contains(words, word) {
		return "", badRequest("%s cannot be %.40q; %s", name, word, alternatives(word, words))
	}
	return word, nil
}

func writeHeader(w http.ResponseWriter, status int, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
}

// newEncoder leaves <, > and & alone, so that events and filters read as they were written.
func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

// answer sends the result of an engine call, or passes its error on.
func answer[T any](c call, status int, value T, err error) error {
	if err != nil {
		return err
	}
	writeHeader(c.w, status, "application/json")
	abortIf(newEncoder(c.w).Encode(value))
	return nil
}

// putStatus is that of a PUT which has made its resource, or else replaced it.
func putStatus(created bool) int {
	if created {
		return http.StatusCreated
	}
	return http.StatusOK
}

// abortIf breaks the connection, the only way left to say that an answer is incomplete.
func abortIf(err error) {
	if err != nil {
		panic(http.ErrAbortHandler)
	}
}

// answerPage sends a list, and links to the page after the cursor next unless that is empty.
func answerPage[T any](c call, page []T, next string, err error) error {
	if err != nil {
		return err
	}
	if next != "" {
		c.query.Set("after", next)
		// The link is relative, so that it holds behind a proxy that adds a prefix. It repeats the last segment because
		// resolvers that follow RFC 2396 drop that from a link which is only a query.
		c.w.Header().Set("Link", "<"+path.Base(c.r.URL.EscapedPath())+"?"+c.query.Encode()+`>; rel="next"`)
	}
	list := startList(c)
	for i := range page {
		list.add(&page[i])
	}
	list.end()
	return nil
}

// A list writes a JSON array an element at a time, so that none is held whole.
type list struct {
	w       io.Writer
	encoder *json.Encoder
	started bool
}

func startList(c call) *list {
	writeHeader(c.w, http.StatusOK, "application/json")
	l := &list{w: c.w, encoder: newEncoder(c.w)}
	l.write("[")
	return l
}

func (l *list) add(element any) {
	if l.started {
		l.write(",")
	}
	l.started = true
	abortIf(l.encoder.Encode(element))
}

func (l *list) end() { l.write("]\n") }

func (l *list) write(s string) {
	_, err := io.WriteString(l.w, s)
	abortIf(err)
}

// orEmpty keeps a list that has nothing in it from being written as null.
func orEmpty[T any](s []T) []T {
	if s == nil {
		return []T{}
	}
	return s
}
