package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/eventbus/eventbus/internal/backoff"
	"github.com/eventbus/eventbus/internal/resource"
)

// maxAnswer bounds an answer, which is held in memory. A page of the largest events fits.
const maxAnswer = 256 << 20

type request struct {
	method string
	path   string
	query  url.Values
	header map[string]string
	body   any // bytes as they are, or a value to encode as JSON
	// repeatable says that the request may be made again although it may have taken effect.
	repeatable bool
	// via sets how long the answer may take. Nil means Client.standard.
	via *http.Client
}

func get(path string, query url.Values) request {
	return request{method: http.MethodGet, path: path, query: query, repeatable: true}
}

func post(path string, body any) request {
	return request{method: http.MethodPost, path: path, body: body}
}

func put(path string, body any) request {
	return request{method: http.MethodPut, path: path, body: body, repeatable: true}
}

func del(path string) request {
	return request{method: http.MethodDelete, path: path}
}

func repeatablePost(path string, body any) request {
	return request{method: http.MethodPost, path: path, body: body, repeatable: true}
}

// route joins the segments of a path, each of which stays one segment.
func route(segments ...string) string {
	var path strings.Builder
	for _, segment := range segments {
		escaped := url.PathEscape(segment)
		if segment == "." || segment == ".." { // A server would take these for steps between folders.
			escaped = strings.Repeat("%2E", len(segment))
		}
		path.WriteString("/" + escaped)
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
	// Escaping < and > would change the text of an event's data and of a template.
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(r.body)
	return body.Bytes(), err
}

// open returns the response to r if its status is 2xx, and tries again while the bus is busy. The caller closes the body.
func (c *Client) open(ctx context.Context, r request) (*http.Response, error) {
	if strings.Contains(r.path+"/", "//") {
		return nil, errors.New("the name of the bus, source, type, token or tenant, or the id of the subscription, is empty")
	}
	body, err := r.encode()
	if err != nil {
		return nil, err
	}
	began := time.Now()
	for failures := 1; ; failures++ {
		resp, err := c.send(ctx, r, body)
		problem, refused := errors.AsType[*Problem](err)
		if !refused || !r.mayFollow(problem.Status) {
			return resp, err
		}
		// The refusal says more than a deadline that passes while waiting.
		wait := max(problem.RetryAfter, retryDelay(failures))
		if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) < wait || time.Since(began)+wait > c.config.RetryFor {
			return nil, problem
		}
		if !sleep(ctx, wait) {
			return nil, fmt.Errorf("%w while waiting to try again: %w", ctx.Err(), problem)
		}
	}
}

// mayFollow reports whether r may be made again after a refusal with this status.
func (r request) mayFollow(status int) bool {
	return status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable && r.repeatable
}

// retryDelay returns how long to wait after so many failures in a row.
func retryDelay(failures int) time.Duration {
	const first, longest = 100 * time.Millisecond, 5 * time.Second
	return time.Duration(backoff.Delay(int64(first), int64(longest), failures, rand.Int64N))
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// send makes one try.
func (c *Client) send(ctx context.Context, r request, body []byte) (*http.Response, error) {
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
	resp, err := cmp.Or(r.via, c.standard).Do(req)
	if err != nil {
		return nil, c.noAnswer(ctx, err)
	}
	if resp.StatusCode/100 != 2 {
		defer resp.Body.Close()
		return nil, readProblem(resp)
	}
	return resp, nil
}

// exchange sends r, and returns the answer's body and header.
func (c *Client) exchange(ctx context.Context, r request) ([]byte, http.Header, error) {
	resp, err := c.open(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	var body bytes.Buffer
	if resp.ContentLength <= maxAnswer {
		body.Grow(int(min(resp.ContentLength, resource.MaxAnswerBytes)) + bytes.MinRead + 1)
		_, err = body.ReadFrom(io.LimitReader(resp.Body, maxAnswer+1))
	}
	switch {
	case err != nil:
		return nil, nil, c.noAnswer(ctx, err)
	case body.Len() > maxAnswer || resp.ContentLength > maxAnswer:
		return nil, nil, fmt.Errorf("the answer of %s is over the limit of %d MiB; ask for less at once", c.URL(), maxAnswer>>20)
	}
	return body.Bytes(), resp.Header, nil
}

// call sends r, and returns the answer's JSON as a T.
func call[T any](ctx context.Context, c *Client, r request) (answer T, _ error) {
	body, _, err := c.exchange(ctx, r)
	if err != nil {
		return answer, err
	}
	return decode[T](c, body)
}

func decode[T any](c *Client, body []byte) (answer T, _ error) {
	if err := json.Unmarshal(body, &answer); err != nil {
		return answer, c.notABus(err)
	}
	return answer, nil
}

func (c *Client) notABus(cause error) error {
	return fmt.Errorf("%s does not answer as a bus does (%w); check the URL", c.URL(), cause)
}
