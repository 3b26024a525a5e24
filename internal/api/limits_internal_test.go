package api

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/iotest"
	"testing/synctest"
)

func TestReadGivesBackWhatItTakes(t *testing.T) {
	const limit = 2 << 20
	var b budget
	for _, size := range []int{0, 1, smallestBuffer - 1, smallestBuffer, smallestBuffer + 1, 1 << 20, 1<<20 + 1, limit, limit + 1} {
		body := bytes.Repeat([]byte("0123456"), size/7+1)[:size]
		for _, length := range []int{size, -1} {
			buf, err := b.read(iotest.HalfReader(bytes.NewReader(body)), length, limit)
			if (err != nil) != (size > limit) || err == nil && !bytes.Equal(buf.bytes, body) {
				t.Fatalf("%d bytes, announced as %d: %v", size, length, err)
			}
			if err == nil {
				buf.release()
			}
		}
		if _, err := b.read(io.MultiReader(bytes.NewReader(body), iotest.ErrReader(io.ErrUnexpectedEOF)), -1, limit); err == nil {
			t.Fatalf("%d bytes that were cut short passed", size)
		}
		if used := b.used.Load(); used != 0 {
			t.Fatalf("%d bytes left %d in the budget", size, used)
		}
	}
}

func TestGate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, finish := newGate("dry runs", maxEvaluations, gateWait), make(chan struct{})
		h := g.limit(func(call) error { <-finish; return nil })
		c := call{r: httptest.NewRequest(http.MethodGet, "/", nil), work: t.Context()}
		results := make(chan error, maxEvaluations+1)
		for range maxEvaluations {
			go func() { results <- h(c) }()
		}
		synctest.Wait()
		if p, ok := errors.AsType[*problem](h(c)); !ok || p.Status != http.StatusTooManyRequests {
			t.Errorf("past the limit: %v", p)
		}
		go func() { results <- h(c) }() // this one's turn comes in time
		synctest.Wait()
		close(finish)
		for range cap(results) {
			if err := <-results; err != nil {
				t.Error(err)
			}
		}
	})
}
