// Package computed fills in the parts of a webhook request that come from its event: a path, query parameters and
// headers. A template may hold a secret, so errors quote only placeholders, and never a value.
package computed

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/strictjson"
	"github.com/eventbus/eventbus/internal/transform"
	"github.com/eventbus/eventbus/internal/webhook"
	"github.com/eventbus/eventbus/pkg/delivery"
	"github.com/eventbus/eventbus/pkg/event"
)

const (
	// maxPlaceholders bounds the passes over an event that one request takes.
	maxPlaceholders = 32
	// maxFields bounds the query parameters, and the headers.
	maxFields = 32
	// maxText is the most that a URL or a header's value can hold, and so bounds a template and each value in it.
	maxText = min(webhook.MaxURL, webhook.MaxHeaderValue)
	// maxHeaderBytes bounds the headers once they are filled in.
	maxHeaderBytes = 16 << 10
)

// Templates are the compiled settings of one sink. They are immutable and safe for concurrent use.
type Templates struct {
	sink           webhook.URL
	path           transform.SinkText
	query, headers []field
}

type field struct {
	name  string
	value transform.SinkText
}

// Compile reads the templates that add to a sink's URL and headers. The names of the headers are for the caller to check.
// The error joins an *event.InputError for each fault, whose pointer is /path, /query/NAME or /headers/NAME.
func Compile(sink webhook.URL, path string, query, headers map[string]string) (*Templates, error) {
	var c compiler
	t := &Templates{sink: sink, path: c.text("/path", path), query: c.fields("query", query), headers: c.fields("headers", headers)}
	if _, unnamed := query[""]; unnamed {
		c.problems.Addf("/query", "a query parameter needs a name")
	}
	if c.placeholders > maxPlaceholders {
		c.problems.Addf("", "there can be at most %d placeholders in all", maxPlaceholders)
	}
	if c.problems == nil {
		c.problems.Add("/path", checkPathLiterals(t.path))
	}
	if c.problems == nil {
		// What fails with the shortest of values fails with every event.
		_, err := t.fill(sampleValues)
		c.problems.Add("", err)
	}
	if c.problems != nil {
		return nil, errors.Join(c.problems...)
	}
	return t, nil
}

type compiler struct {
	placeholders int
	problems     strictjson.Problems
}

func (c *compiler) text(pointer, source string) transform.SinkText {
	if len(source) > maxText {
		c.problems.Addf(pointer, "a template here has at most %d bytes", maxText)
		return transform.SinkText{}
	}
	text, err := transform.CompileSinkText(source)
	c.problems.Add(pointer, err)
	c.placeholders += max(len(text.Literals)-1, 0)
	return text
}

func (c *compiler) fields(member string, sources map[string]string) (fields []field) {
	if len(sources) > maxFields {
		c.problems.Addf("/"+member, "%s can have at most %d members", member, maxFields)
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		fields = append(fields, field{name, c.text(jsonscan.Pointer("/"+member, name), sources[name])})
	}
	return fields
}

// checkPathLiterals puts a value in that is no hexadecimal digit, so that no event can complete an escape.
func checkPathLiterals(path transform.SinkText) error {
	return webhook.CheckPath(strings.Join(path.Literals, sampleValue))
}

const sampleValue = "x"

// A valueSource gives the text of each placeholder in a template.
type valueSource func(transform.SinkText) ([]string, error)

func sampleValues(text transform.SinkText) ([]string, error) {
	return slices.Repeat([]string{sampleValue}, len(text.Literals)-1), nil
}

// Fill returns what an event adds to its request. After an error the event cannot be sent.
func (t *Templates) Fill(ev event.Event) (*delivery.Additions, error) {
	return t.fill(func(text transform.SinkText) ([]string, error) { return text.Values(ev) })
}

func (t *Templates) fill(source valueSource) (*delivery.Additions, error) {
	path, err := render(t.path, source, pathValue)
	if err != nil {
		return nil, fmt.Errorf("the path cannot be computed: %w", err)
	}
	query := make([]string, len(t.query))
	for i, f := range t.query {
		value, err := render(f.value, source, asItIs)
		if err != nil {
			return nil, fmt.Errorf("the query cannot be computed: %w", err)
		}
		query[i] = escape(f.name) + "=" + escape(value)
	}
	additions := &delivery.Additions{Path: path, Query: strings.Join(query, "&")}
	if _, err := t.sink.Extend(additions.Path, additions.Query); err != nil {
		return nil, fmt.Errorf("the URL cannot be computed: %w", err)
	}
	if additions.Headers, err = t.fillHeaders(source); err != nil {
		return nil, err
	}
	return additions, nil
}

func (t *Templates) fillHeaders(source valueSource) (map[string]string, error) {
	headers, size := make(map[string]string, len(t.headers)), 0
	for _, f := range t.headers {
		value, err := render(f.value, source, headerValue)
		size += len(f.name) + len(value)
		switch {
		case err != nil:
		case len(value) > webhook.MaxHeaderValue:
			err = fmt.Errorf("it would have more than the limit of %d bytes", webhook.MaxHeaderValue)
		case size > maxHeaderBytes:
			err = fmt.Errorf("the computed headers would have more than the limit of %d KiB in all", maxHeaderBytes>>10)
		}
		if err != nil {
			return nil, fmt.Errorf("the header %s cannot be computed: %w", f.name, err)
		}
		headers[f.name] = value
	}
	return headers, nil
}

// An encoder makes a value fit for its place. Its error goes on from the name of the placeholder.
type encoder func(value string) (string, error)

func render(text transform.SinkText, source valueSource, encode encoder) (string, error) {
	values, err := source(text)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	for i, value := range values {
		if len(value) > maxText {
			return "", fmt.Errorf("%s has %d bytes in this event, over the limit of %d", text.Placeholder(i), len(value), maxText)
		}
		encoded, err := encode(value)
		if err != nil {
			return "", fmt.Errorf("%s %w", text.Placeholder(i), err)
		}
		out.WriteString(text.Literals[i])
		out.WriteString(encoded)
	}
	out.WriteString(text.Literals[len(values)])
	return out.String(), nil
}

// escape leaves only the characters that mean nothing anywhere in a URL.
func escape(value string) string { return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") }

func asItIs(value string) (string, error) { return value, nil }

// pathValue refuses a value that would name the collection in place of one of its members. Slashes alone would, on a
// server that decodes them.
func pathValue(value string) (string, error) {
	if strings.Trim(value, `/\`) == "" {
		return "", errors.New("is empty in this event, or has only slashes")
	}
	return escape(value), nil
}

// headerValue encodes only what a header cannot hold, or would strip, since few sinks would decode the rest.
func headerValue(value string) (string, error) {
	if httpguts.ValidHeaderFieldValue(value) && strings.Trim(value, " \t") == value {
		return value, nil
	}
	return escape(value), nil
}
