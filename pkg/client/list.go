package client

import (
	"context"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// pageSize is how many items of a list are asked for at once.
const pageSize = 100

var nextLink = regexp.MustCompile(`<([^>]*)>\s*;\s*rel="?next"?`)

// nextCursor returns the cursor in the link to the next page, or "". The rest
// of the link is not used, so it holds behind a proxy and cannot lead elsewhere.
func nextCursor(header http.Header) string {
	match := nextLink.FindStringSubmatch(strings.Join(header.Values("Link"), ","))
	if match == nil {
		return ""
	}
	link, err := url.Parse(match[1])
	if err != nil {
		return ""
	}
	return link.Query().Get("after")
}

// A page is one answer of a list.
type page[T any] struct {
	items  []T
	header http.Header
}

// pages yields the pages of a list, and ends after an error.
func pages[T any](ctx context.Context, c *Client, path string, query url.Values) iter.Seq2[page[T], error] {
	return func(yield func(page[T], error) bool) {
		query := maps.Clone(query) // The list may be gone through more than once.
		if !query.Has("limit") {
			query.Set("limit", strconv.Itoa(pageSize))
		}
		for {
			var items []T
			body, header, err := c.exchange(ctx, get(path, query))
			if err == nil {
				items, err = decode[[]T](c, body)
			}
			cursor := nextCursor(header)
			if !yield(page[T]{items, header}, err) || err != nil || cursor == "" {
				return
			}
			query.Set("after", cursor)
		}
	}
}

// list yields the items of a paged list, and ends after an error.
func list[T any](ctx context.Context, c *Client, path string, query url.Values) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for page, err := range pages[T](ctx, c, path, query) {
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range page.items {
				if !yield(item, nil) {
					return
				}
			}
		}
	}
}

// Collect returns the first limit items of a list, or all if limit is 0.
// The slice is not nil, so that it is an array in JSON.
func Collect[T any](items iter.Seq2[T, error], limit int) ([]T, error) {
	all := []T{}
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		if all = append(all, item); len(all) == limit {
			break
		}
	}
	return all, nil
}
