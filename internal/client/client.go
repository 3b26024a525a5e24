// Package client speaks the bus's REST API.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	// answerTimeout ends the wait for a server that took a request and went silent.
	answerTimeout = time.Minute
	// maxAnswer bounds an answer, which is held in memory. A page of the largest events fits.
	maxAnswer = 256 << 20
	// pageSize is how many items of a list are asked for at once.
	pageSize = 100
)

// Config says how to reach a bus.
type Config struct {
	URL       string      // without a scheme, http is meant
	Token     string      // sent as a bearer token, unless empty
	TLS       *tls.Config // nil trusts the system's authorities
	UserAgent string
}

// A Client calls one bus. It is safe for concurrent use.
type Client struct {
	config Config
	http   *http.Client
}

// New returns a client. It sends nothing yet.
func New(config Config) (*Client, error) {
	if !strings.Contains(config.URL, "://") {
		config.URL = "http://" + config.URL
	}
	base, err := url.Parse(config.URL)
	switch {
	case err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, errors.New("the bus's URL must look like http://127.0.0.1:8080 or https://bus.example.com")
	case base.User != nil || base.RawQuery != "" || base.Fragment != "":
		return nil, errors.New("the bus's URL takes no user, password or query; give a token in EVENTBUS_TOKEN")
	}
	config.URL = strings.TrimRight(base.String(), "/")
	config.Token = strings.TrimSpace(config.Token)

	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = config.TLS
	transport.ResponseHeaderTimeout = answerTimeout
	// Following a redirect would turn a POST into a GET, and could carry the token elsewhere.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{config: config, http: &http.Client{Transport: transport, CheckRedirect: stay}}, nil
}

// URL returns the bus's address, with no slash at the end.
func (c *Client) URL() string { return c.config.URL }

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

type request struct {
	method string
	path   string
	query  url.Values
	header map[string]string
	body   any // bytes as they are, or a value to encode as JSON
}

func get(path string, query url.Values) request {
	return request{method: http.MethodGet, path: path, query: query}
}

func post(path string, body any) request {
	return request{method: http.MethodPost, path: path, body: body}
}

// route joins the segments of a path, each of which stays one segment.
func route(segments ...string) string {
	var path strings.Builder
	for _, segment := range segments {
		path.WriteString("/" + url.PathEscape(segment))
	}
	return path.String()
}

// values makes a query of pairs of a name and a value, leaving out the empty ones.
func values(pairs ...string) url.Values {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return query
}

func (r request) encode() ([]byte, error) {
	if raw, ok := r.body.([]byte); ok || r.body == nil {
		return raw, nil
	}
	return json.Marshal(r.body)
}

// open returns the response to r if its status is 2xx. The caller closes its body.
func (c *Client) open(ctx context.Context, r request) (*http.Response, error) {
	body, err := r.encode()
	if err != nil {
		return nil, err
	}
	target := c.config.URL + r.path
	if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}
	req, err := http.NewRequestWithContext(ctx, r.method, target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", c.config.UserAgent)
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if c.config.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.config.Token)
	}
	for name, value := range r.header {
		req.Header.Set(name, value)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, c.noAnswer(ctx, err)
	}
	if resp.StatusCode/100 != 2 {
		defer resp.Body.Close()
		return nil, readProblem(resp)
	}
	return resp, nil
}

// exchange sends r and decodes the answer into out, unless that is nil.
func (c *Client) exchange(ctx context.Context, r request, out any) (http.Header, error) {
	resp, err := c.open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	var body []byte
	if resp.ContentLength <= maxAnswer {
		body, err = io.ReadAll(io.LimitReader(resp.Body, maxAnswer+1))
	}
	switch {
	case err != nil:
		return nil, c.noAnswer(ctx, err)
	case len(body) > maxAnswer || resp.ContentLength > maxAnswer:
		return nil, fmt.Errorf("the answer of %s is over the limit of %d MiB; ask for less at once", c.URL(), maxAnswer>>20)
	case out != nil:
		if err := json.Unmarshal(body, out); err != nil {
			return nil, fmt.Errorf("%s does not answer as a bus does (%w); check the URL", c.URL(), err)
		}
	}
	return resp.Header, nil
}

func call[T any](ctx context.Context, c *Client, r request) (T, error) {
	var answer T
	_, err := c.exchange(ctx, r, &answer)
	return answer, err
}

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

// list yields the items of a paged list, and ends after an error.
func list[T any](ctx context.Context, c *Client, path string, query url.Values) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if !query.Has("limit") {
			query.Set("limit", strconv.Itoa(pageSize))
		}
		for {
			var page []T
			header, err := c.exchange(ctx, get(path, query), &page)
			if err != nil {
				var none T
				yield(none, err)
				return
			}
			for _, item := range page {
				if !yield(item, nil) {
					return
				}
			}
			cursor := nextCursor(header)
			if cursor == "" {
				return
			}
			query.Set("after", cursor)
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

// Ready returns nil if the bus takes events and requests.
func (c *Client) Ready(ctx context.Context) error {
	_, err := c.exchange(ctx, get("/readyz", nil), nil)
	return err
}

// Alive returns nil if the bus's process answers, whatever the state of its storage.
func (c *Client) Alive(ctx context.Context) error {
	_, err := c.exchange(ctx, get("/healthz", nil), nil)
	return err
}
