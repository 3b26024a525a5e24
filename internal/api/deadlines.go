package api

import (
	"context"
	"net/http"
	"time"
)

// Package net/http ends a request's context when the client stops sending. A client that has only half-closed its
// connection still waits for the answer, and until something is written it looks like one that has left. So no
// handler works under that context. Most go on for a while after it has ended, a live tail goes on until a write
// fails, and a publish waits for the log's writer, which has time limits of its own.
const (
	// shortLinger is for work that holds what others wait for: a place behind a gate, or the lock on dead letters.
	// It is no longer than gateWait, so that abandoned requests make way for the one that replaced them.
	shortLinger = gateWait
	// longLinger is for changes. It outlasts the store's retries, so that one which is made is also reported.
	longLinger = 30 * time.Second
)

// lingering gives h a context that ends so long after the client has stopped sending.
func lingering(linger time.Duration, h handler) handler {
	return func(c call) error {
		work, cancel := lingeringContext(c, linger)
		defer cancel()
		c.work = work
		return h(c)
	}
}

func lingeringContext(c call, linger time.Duration) (context.Context, context.CancelFunc) {
	work, cancel := context.WithCancel(c.work)
	stop := context.AfterFunc(c.r.Context(), func() {
		select {
		case <-time.After(linger):
			cancel()
		case <-work.Done():
		}
	})
	return work, func() {
		stop()
		cancel()
	}
}

// lateAnswerTimeout is for writing the few bytes that answer a request which had no time limit.
const lateAnswerTimeout = 10 * time.Second

// withoutDeadlines lifts the server's time limits from a request whose body is read, while work runs.
func withoutDeadlines[T any](c call, work func() (T, error)) (T, error) {
	control := c.liftDeadlines()
	defer func() { _ = control.SetWriteDeadline(time.Now().Add(lateAnswerTimeout)) }()
	return work()
}

// liftDeadlines returns the means to set a new one.
func (c call) liftDeadlines() *http.ResponseController {
	control := http.NewResponseController(c.w)
	// These fail only for a connection that has no deadlines, or is broken, which ends the request anyway.
	_, _ = control.SetReadDeadline(time.Time{}), control.SetWriteDeadline(time.Time{})
	return control
}
