package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventbus/eventbus/internal/timetext"
)

// The tests in this file are about time, so they run on a virtual clock, where no real connection can be.

// A transport answers requests in place of a network. An error stands for a connection that failed.
type transport func(w http.ResponseWriter, r *http.Request) error

func (answer transport) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	if err := answer(w, r); err != nil {
		return nil, err
	}
	response := w.Result()
	response.Request = r
	return response, nil
}

func over(t *testing.T, answer transport) *Client {
	c, err := New(Config{URL: "bus.invalid"})
	if err != nil {
		t.Fatal(err)
	}
	c.standard.Transport, c.polling.Transport, c.unlimited.Transport = answer, answer, answer
	return c
}

func refuse(w http.ResponseWriter, status int, retryAfter string) error {
	w.Header().Set("Retry-After", retryAfter)
	w.WriteHeader(status)
	_, err := w.Write([]byte(`{"detail":"not now"}`))
	return err
}

func TestOnlyWhatIsSafeToRepeatIsRepeated(t *testing.T) {
	ctx := context.Background()
	for name, c := range map[string]struct {
		call     func(*Client) error
		after503 bool
	}{
		"read":                {func(c *Client) error { _, err := c.Status(ctx, "a"); return err }, true},
		"publish":             {func(c *Client) error { _, err := c.Publish(ctx, "a"); return err }, true},
		"ack":                 {func(c *Client) error { _, err := c.Ack(ctx, "a", []string{"r"}); return err }, true},
		"update any version":  {func(c *Client) error { _, err := c.UpdateSubscriptionJSON(ctx, "a", nil, 0); return err }, true},
		"update at a version": {func(c *Client) error { _, err := c.UpdateSubscriptionJSON(ctx, "a", nil, 3); return err }, false},
		"create":              {func(c *Client) error { _, err := c.CreateSubscriptionJSON(ctx, nil); return err }, false},
		"delete":              {func(c *Client) error { _, err := c.DeleteBus(ctx, "a"); return err }, false},
		"replay":              {func(c *Client) error { _, err := c.Replay(ctx, "a", ReplayRange{}); return err }, false},
		"redrive":             {func(c *Client) error { _, err := c.RedriveWhere(ctx, "a", DeadLetterQuery{}); return err }, false},
	} {
		for status, repeated := range map[int]bool{429: true, 503: c.after503, 500: false, 409: false} {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				err := c.call(over(t, func(w http.ResponseWriter, _ *http.Request) error {
					if time.Since(began) == 0 {
						return refuse(w, status, "7")
					}
					_, err := w.Write([]byte("{}"))
					return err
				}))
				if took := time.Since(began); repeated && (err != nil || took != 7*time.Second) || !repeated && (!HasStatus(err, status) || took != 0) {
					t.Errorf("%s after a %d: got %v after %s", name, status, err, took)
				}
			})
		}
	}
}

func TestRetriesEndWithTheirTimeOrTheContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := over(t, func(w http.ResponseWriter, _ *http.Request) error { return refuse(w, 429, "8") })
		expect := func(ctx context.Context, want time.Duration) error {
			t.Helper()
			began := time.Now()
			_, err := c.Buses(ctx)
			if !HasStatus(err, 429) || time.Since(began) != want {
				t.Errorf("got %v after %s, want a 429 after %s", err, time.Since(began), want)
			}
			return err
		}
		_ = expect(t.Context(), 24*time.Second)

		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		_ = expect(ctx, 8*time.Second)
		ctx, cancel = context.WithCancel(t.Context())
		time.AfterFunc(3*time.Second, cancel)
		if err := expect(ctx, 3*time.Second); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}

		c.config.RetryFor = NoRetries
		_ = expect(t.Context(), 0)
	})
}

// A stage is a consumer against a script: the bus gives out some messages with a lease of a minute, and notes each
// request about them with its time.
type stage struct {
	t     *testing.T
	began time.Time
	// interfere may answer a request in place of the bus, and says whether it did.
	interfere func(verb string, w http.ResponseWriter, r *http.Request) (bool, error)

	mu               sync.Mutex
	waiting, given   int
	requests, errors []string
}

func newStage(t *testing.T, messages int) *stage {
	return &stage{t: t, began: time.Now(), waiting: messages}
}

func (s *stage) now() time.Duration { return time.Since(s.began) }

func (s *stage) answer(w http.ResponseWriter, r *http.Request) error {
	verb := path.Base(r.URL.Path)
	if s.interfere != nil {
		if did, err := s.interfere(verb, w, r); did {
			return err
		}
	}
	var body struct {
		Max      int
		Wait     timetext.Duration
		Receipts []string
	}
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		return err
	}
	s.mu.Lock()
	var messages []string
	for ; len(messages) < body.Max && s.waiting > 0; s.waiting-- {
		s.given++
		messages = append(messages, fmt.Sprintf(`{"receipt":"r%d","position":"%[1]d-0","attempt":1,"event":{"id":"1","source":"/","type":"t"}}`, s.given))
	}
	if verb != "receive" {
		s.requests = append(s.requests, fmt.Sprint(s.now(), " ", verb, " ", body.Receipts))
	}
	s.mu.Unlock()
	if verb == "receive" && messages == nil && !sleep(r.Context(), time.Duration(body.Wait)) {
		return r.Context().Err()
	}
	_, err := fmt.Fprintf(w, `{"messages":[%s],"lease":"1m"}`, strings.Join(messages, ","))
	return err
}

// consume runs the consumer, and stops it at the given time if it has not stopped by itself.
func (s *stage) consume(stopAt time.Duration, o ConsumeOptions, handle Handler) error {
	ctx, cancel := context.WithCancel(s.t.Context())
	defer cancel()
	defer time.AfterFunc(stopAt, cancel).Stop()
	o.OnError = func(err error) { s.errors = append(s.errors, err.Error()) }
	return over(s.t, s.answer).Consume(ctx, "jobs", o, handle)
}

func (s *stage) wantRequests(want ...string) {
	s.t.Helper()
	if !slices.Equal(s.requests, want) {
		s.t.Errorf("the requests were\n%q, want\n%q", s.requests, want)
	}
}

func (s *stage) wantError(text string) {
	s.t.Helper()
	if !strings.Contains(strings.Join(s.errors, "\n"), text) {
		s.t.Errorf("no error says %q: %q", text, s.errors)
	}
}

// working returns a handler that takes so long for the first message, the second and so on.
func working(times ...time.Duration) Handler {
	return func(ctx context.Context, m Message) error {
		sleep(ctx, times[m.Position.Seq()-1])
		return context.Cause(ctx)
	}
}

var errRefused = errors.New("connection refused")

func TestLeasesAreExtendedTogetherUntilEachIsSettled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 3)
		if err := s.consume(time.Hour, ConsumeOptions{Concurrency: 2}, working(30*time.Second, 65*time.Second, time.Second)); err != nil || s.errors != nil {
			t.Errorf("got %v, %q", err, s.errors)
		}
		s.wantRequests("20s extend [r1 r2]", "30s ack [r1]", "31s ack [r3]", "40s extend [r2]", "1m0s extend [r2]", "1m5s ack [r2]")
	})
}

func TestALeaseThatTheBusTakesBackEndsOnlyItsHandler(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 2)
		s.interfere = func(verb string, w http.ResponseWriter, _ *http.Request) (bool, error) {
			if verb != "extend" {
				return false, nil
			}
			_, err := w.Write([]byte(`{"failed":[{"receipt":"r1","detail":"it has run out"}]}`))
			return true, err
		}
		if err := s.consume(time.Hour, ConsumeOptions{Concurrency: 2}, working(time.Hour, 30*time.Second)); err != nil {
			t.Error(err)
		}
		s.wantRequests("30s ack [r2]")
		s.wantError("event 1-0 was not settled, and may come again: the lease is lost: it has run out")
	})
}

func TestALeaseThatCannotBeExtendedIsLostWhenItRunsOut(t *testing.T) {
	for name, fail := range map[string]transport{
		"away":   func(http.ResponseWriter, *http.Request) error { return errRefused },
		"busy":   func(w http.ResponseWriter, _ *http.Request) error { return refuse(w, 503, "3600") },
		"silent": func(_ http.ResponseWriter, r *http.Request) error { <-r.Context().Done(); return r.Context().Err() },
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newStage(t, 1)
			s.interfere = func(verb string, w http.ResponseWriter, r *http.Request) (bool, error) {
				if verb != "extend" || s.now() < 30*time.Second {
					return false, nil
				}
				return true, fail(w, r)
			}
			err := s.consume(time.Hour, ConsumeOptions{Limit: 1}, working(time.Hour))
			if !errors.Is(err, ErrLeaseLost) || s.now() != 80*time.Second {
				t.Errorf("with a bus that is %s, got %v at %s", name, err, s.now())
			}
			s.wantRequests("20s extend [r1]")
			s.wantError("extending leases failed")
		})
	}
}

func TestAnOutageShorterThanTheLeaseCostsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 1)
		s.interfere = func(string, http.ResponseWriter, *http.Request) (bool, error) {
			return s.now() > time.Second && s.now() < 45*time.Second, errRefused
		}
		if err := s.consume(time.Hour, ConsumeOptions{Concurrency: 2}, working(25*time.Second)); err != nil {
			t.Error(err)
		}
		if !slices.ContainsFunc(s.requests, func(r string) bool { return strings.HasSuffix(r, "ack [r1]") }) {
			t.Errorf("the requests were %q", s.requests)
		}
		for _, text := range []string{"receiving failed", "extending leases failed", "settling event 1-0 failed"} {
			s.wantError(text)
		}
	})
}

func TestFinishedWorkIsAcknowledgedAfterAnOutageLongerThanTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 1)
		s.interfere = func(string, http.ResponseWriter, *http.Request) (bool, error) {
			return s.now() > time.Second && s.now() < 5*time.Minute, errRefused
		}
		if err := s.consume(time.Hour, ConsumeOptions{Limit: 1}, working(25*time.Second)); err != nil || s.now() > 5*time.Minute+maxSettleWait {
			t.Errorf("got %v at %s", err, s.now())
		}
		if len(s.requests) != 1 || !strings.HasSuffix(s.requests[0], "ack [r1]") {
			t.Errorf("the requests were %q", s.requests)
		}
	})
}

func TestAStopWaitsForHandlersUntilItsTimeoutAndTakesNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 5)
		if err := s.consume(time.Second, ConsumeOptions{Concurrency: 2}, working(5*time.Second, time.Hour)); err != nil {
			t.Error(err)
		}
		s.wantRequests("5s ack [r1]", "20s extend [r2]", "31s release [r2]")
		s.wantError("StopTimeout has passed")
	})
}

func TestAStopGivesUpOnABusThatIsAwayAndSaysSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 1)
		s.interfere = func(string, http.ResponseWriter, *http.Request) (bool, error) { return s.now() > 0, errRefused }
		err := s.consume(time.Second, ConsumeOptions{}, working(3*time.Second))
		if err == nil || !strings.Contains(err.Error(), "event 1-0 was not settled") || s.now() != 3*time.Second+settleTimeout {
			t.Errorf("got %v at %s", err, s.now())
		}
	})
}

func TestAcknowledgementsThatWaitShareARequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newStage(t, 3)
		s.interfere = func(verb string, _ http.ResponseWriter, _ *http.Request) (bool, error) {
			if verb == "ack" {
				time.Sleep(5 * time.Second)
			}
			return false, nil
		}
		if err := s.consume(time.Hour, ConsumeOptions{Concurrency: 3}, working(0, time.Second, 2*time.Second)); err != nil {
			t.Error(err)
		}
		s.wantRequests("5s ack [r1]", "10s ack [r2 r3]")
	})
}

func TestEmptyAnswersThatComeAtOnceAreNotAskedForInATightLoop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, asked := newStage(t, 0), 0
		s.interfere = func(_ string, w http.ResponseWriter, _ *http.Request) (bool, error) {
			if asked++; asked > 20 {
				return true, refuse(w, http.StatusForbidden, "")
			}
			_, err := w.Write([]byte(`{"messages":[]}`))
			return true, err
		}
		if err := s.consume(time.Second, ConsumeOptions{}, working()); err != nil {
			t.Errorf("got %v after %d requests", err, asked)
		}
	})
}
