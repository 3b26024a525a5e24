package api

import (
	"encoding/json"
	"io"
	"net/http"
	"path"
)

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
