package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/resource"
)

// selectors holds what narrows a request about dead letters, as it was written. A field is nil if it was left out. One
// that is there and empty is refused, since a shell variable that is not set would otherwise widen a deletion.
type selectors struct{ cause, status, from, to, filter *string }

func querySelectors(c call) selectors {
	given := func(name string, value string) *string {
		if !c.query.Has(name) {
			return nil
		}
		return &value
	}
	return selectors{
		cause: given("cause", c.query.Get("cause")), status: given("status", c.query.Get("status")),
		from: given("from", c.point("from")), to: given("to", c.point("to")), filter: given("filter", c.query.Get("filter")),
	}
}

// choice returns the dead letters that the selectors mean, or else those at the positions.
func (s selectors) choice(positions []resource.Position) (choice bus.DeadLetterChoice, err error) {
	if positions != nil && s != (selectors{}) {
		return choice, badRequest("give either positions, or any of cause, status, from, to and filter, not both")
	}
	choice.Positions = positions
	only := &choice.Only
	if s.cause != nil {
		only.Cause = resource.DeadLetterCause(*s.cause)
		if !slices.Contains(resource.DeadLetterCauses, only.Cause) {
			return choice, invalid("/cause", "cause cannot be %.40q; %s", *s.cause, alternatives(*s.cause, resource.Names(resource.DeadLetterCauses)))
		}
	}
	if s.status != nil {
		status, err := strconv.Atoi(*s.status)
		if err != nil || status != 0 && (status < 100 || status > 999) {
			return choice, invalid("/status", "status is %.20q, and must be an HTTP status such as 503, or 0 for none", *s.status)
		}
		only.Status = &status
	}
	var fromErr, toErr error
	only.From, fromErr = nanoseconds("from", s.from)
	only.To, toErr = nanoseconds("to", s.to)
	if err := errors.Join(fromErr, toErr); err != nil {
		return choice, err
	}
	if only.To != 0 && only.To < only.From {
		return choice, invalid("/to", "to (%s) lies before from (%s)", *s.to, *s.from)
	}
	if s.filter != nil {
		choice.Filter, err = searchFilter(*s.filter)
	}
	return choice, err
}

// nanoseconds returns 0 only for no time. Those beyond the range of the number count as its ends.
func nanoseconds(name string, text *string) (int64, error) {
	if text == nil {
		return 0, nil
	}
	t, err := time.Parse(time.RFC3339Nano, *text)
	switch {
	case err != nil:
		return 0, invalid("/"+name, "%s is %.64q, and must be an RFC 3339 time such as 2026-03-01T09:30:00Z", name, *text)
	case !t.After(time.Unix(0, 0)):
		return 1, nil
	case t.After(time.Unix(0, math.MaxInt64)):
		return math.MaxInt64, nil
	}
	return t.UnixNano(), nil
}

func listDeadLetters(c call) error {
	limit, err := c.limit()
	if err != nil {
		return err
	}
	choice, err := querySelectors(c).choice(nil)
	if err != nil {
		return err
	}
	page, next, err := c.engine.DeadLetters(c.ctx(), c.param("id"), choice, c.query.Get("after"), limit)
	return answerPage(c, page, next, err)
}

func listDeadLetterCauses(c call) error {
	choice, err := querySelectors(c).choice(nil)
	if err != nil {
		return err
	}
	groups, err := c.engine.DeadLetterGroups(c.ctx(), c.param("id"), choice.Only)
	return answerPage(c, groups, "", err)
}

func deleteDeadLetters(c call) error {
	if c.r.ContentLength != 0 {
		// Ignoring positions that were sent as for a redrive would delete them all.
		return badRequest("DELETE takes no body; name dead letters in the query, as ?position=1-0&position=2-0")
	}
	chosen, err := positions(c.query["position"], func(_ int, err error) error { return badRequest("%v", err) })
	if err != nil {
		return err
	}
	choice, err := querySelectors(c).choice(chosen)
	if err != nil {
		return err
	}
	n, err := withoutDeadlines(c, func() (int, error) { return c.engine.DeleteDeadLetters(c.ctx(), c.param("id"), choice) })
	return answer(c, http.StatusOK, map[string]int{"deleted": n}, withCountSoFar(err, n, "deleted"))
}

func (s *Server) redrive(c call, body []byte) error {
	choice, err := readRedrive(body)
	if err != nil {
		return err
	}
	// A stop ends the redrive, which then answers with what remains.
	ctx, cancel := context.WithCancel(c.ctx())
	defer cancel()
	defer context.AfterFunc(s.draining, cancel)()
	result, err := withoutDeadlines(c, func() (resource.Redrive, error) { return c.engine.Redrive(ctx, c.param("id"), choice) })
	return answer(c, http.StatusAccepted, result, withCountSoFar(err, result.Redriven, "redriven"))
}

// withCountSoFar makes an error say how many dead letters were dealt with before it.
func withCountSoFar(err error, done int, participle string) error {
	if err == nil || done == 0 {
		return err
	}
	note := fmt.Sprintf(" (%d dead letters were %s before that)", done, participle)
	for _, input := range inputErrors(err) {
		input.Detail += note
	}
	return fmt.Errorf("%w%s", err, note)
}

func readRedrive(body []byte) (bus.DeadLetterChoice, error) {
	const wantTime = "an RFC 3339 time such as 2026-03-01T09:30:00Z"
	var texts []string
	var s selectors
	var status *json.Number
	var filter json.RawMessage
	err := readFields(body,
		field{"positions", &texts, `a list of positions such as ["42-0"]`},
		field{"cause", notNull{&s.cause}, `a cause such as "timeout"`},
		field{"status", notNull{&status}, "an HTTP status such as 503"},
		field{"from", notNull{&s.from}, wantTime},
		field{"to", notNull{&s.to}, wantTime},
		field{"filter", notNull{&filter}, "a filter"},
	)
	s.status = (*string)(status)
	if filter != nil {
		s.filter = new(string(filter))
	}
	chosen, positionErr := positions(texts, func(i int, err error) error { return invalid("/positions/"+strconv.Itoa(i), "%v", err) })
	if err := cmp.Or(err, positionErr); err != nil {
		return bus.DeadLetterChoice{}, err
	}
	return s.choice(chosen)
}

// positions keeps nil, which means all, apart from an empty list, which means none.
func positions(texts []string, refuse func(index int, err error) error) ([]resource.Position, error) {
	if texts == nil {
		return nil, nil
	}
	if len(texts) > bus.MaxPage {
		return nil, badRequest("%d positions are over the limit of %d; split the request", len(texts), bus.MaxPage)
	}
	parsed := make([]resource.Position, len(texts))
	for i, text := range texts {
		var err error
		if parsed[i], err = resource.ParsePosition(text); err != nil {
			return nil, refuse(i, err)
		}
	}
	return parsed, nil
}
