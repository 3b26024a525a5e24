package api

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/suggest"
	"github.com/eventbus/eventbus/internal/tenant"
)

// withQuery parses the query, and refuses other parameters than those named: a misspelt one that was ignored would
// widen a search, or a deletion.
func withQuery(known []string, h handler) handler {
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

func (c call) seconds(name string, unset int, most time.Duration) (time.Duration, error) {
	n, err := c.number(name, unset, 0, int(most/time.Second))
	return time.Duration(n) * time.Second, err
}

// tenant returns the tenant that a list is limited to, or nothing. An empty one is refused, since a variable that is not
// set would otherwise show one customer the list of all.
func (c call) tenant() (string, error) {
	name := c.query.Get("tenant")
	if err := tenant.CheckName(name); err != nil && c.query.Has("tenant") {
		return "", badRequest("%v", err)
	}
	return name, nil
}
