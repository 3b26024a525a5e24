//go:build linux

package endtoend

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	producers = 64
	batchSize = 100

	structuredType = "application/cloudevents+json"
	batchType      = "application/cloudevents-batch+json"

	// maxPaced bounds the requests that pace has open, when a subject stalls for seconds.
	maxPaced = 2000
)

var errBusy = errors.New("429 Too Many Requests")

// client keeps every connection, and has a buffer that sends any one event in one write. It gives up an idle
// connection before the bus closes one that was never used, since a POST that meets that close is not retried.
var client = &http.Client{Transport: &http.Transport{
	MaxIdleConnsPerHost: maxPaced, WriteBufferSize: 32 << 10, DisableCompression: true, IdleConnTimeout: 8 * time.Second,
}}

// send takes the names and values of further headers in turn.
func send(method, url, contentType string, body []byte, headers ...string) error {
	request, err := http.NewRequest(method, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", contentType)
	if request.URL.Scheme == "https" && authorization != "" {
		request.Header.Set("Authorization", authorization)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusTooManyRequests:
		return errBusy
	case response.StatusCode >= 300:
		detail, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s %s: %s: %s", method, url, response.Status, detail)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// post tries again when the bus is busy, since it has then stored nothing.
func post(url, contentType string, body []byte, headers ...string) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		if err := send(http.MethodPost, url, contentType, body, headers...); !errors.Is(err, errBusy) || time.Now().After(deadline) {
			return err
		}
	}
}

// share has the producers do n jobs, each taking the next when it has finished one.
func share(n int, job func(i int, buffer *[]byte) error) error {
	var next atomic.Int64
	group, ctx := errgroup.WithContext(context.Background())
	for range producers {
		group.Go(func() (err error) {
			var buffer []byte
			for err == nil && ctx.Err() == nil {
				i := int(next.Add(1)) - 1
				if i >= n {
					break
				}
				err = job(i, &buffer)
			}
			return err
		})
	}
	return group.Wait()
}

func (f *flight) appendEvent(dst []byte, i int) []byte {
	return f.templates[i%len(f.templates)].append(dst, strconv.Itoa(f.id)+"-"+strconv.Itoa(i), account(f.target(i)))
}

// flood posts the flight as fast as the subject answers, with batch events in a request.
func (f *flight) flood(url string, batch int) error { return f.floodAll([]string{url}, batch) }

// floodAll is flood through a load balancer, which gives each request to the next replica.
func (f *flight) floodAll(replicas []string, batch int) error {
	urls := make([]string, len(replicas))
	for i, url := range replicas {
		urls[i] = url + "/events"
	}
	return share((f.events+batch-1)/batch, func(n int, buffer *[]byte) error {
		url := urls[n%len(urls)]
		if batch == 1 {
			*buffer = f.appendEvent((*buffer)[:0], n)
			return post(url, structuredType, *buffer)
		}
		body := append((*buffer)[:0], '[')
		for i := n * batch; i < min((n+1)*batch, f.events); i++ {
			body = append(f.appendEvent(body, i), ',')
		}
		body[len(body)-1], *buffer = ']', body
		return post(url, batchType, body)
	})
}

// pace posts the flight at a fixed rate. No request waits for an earlier one, so a stall shows in full.
func (f *flight) pace(url string, rate int) error {
	group, ctx := errgroup.WithContext(context.Background())
	group.SetLimit(maxPaced)
	for i := 0; i < f.events && ctx.Err() == nil; i++ {
		time.Sleep(time.Duration(i)*time.Second/time.Duration(rate) - time.Since(f.began))
		f.posted[i].Store(int64(time.Since(f.began)))
		group.Go(func() error {
			return post(url+"/events", structuredType, f.appendEvent(make([]byte, 0, 2*eventSize), i))
		})
	}
	return group.Wait()
}
