package api

import (
	"bytes"
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strconv"

	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/diagnosis"
	"github.com/eventbus/eventbus/internal/eventpath"
	"github.com/eventbus/eventbus/internal/jsonscan"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/suggest"
	"github.com/eventbus/eventbus/pkg/event"
	"github.com/eventbus/eventbus/pkg/subscription"
)

// evaluate waits for its turn only once the body is in, so that a slow client holds none.
func (s *Server) evaluate(c call, body []byte) error {
	return s.evaluations.limit(func(c call) error { return dryRun(c, body) })(c)
}

// A dryRunRequest holds the JSON text of each part of a dry run's body, which is empty for one that is absent.
type dryRunRequest struct {
	event, last, subscription string
	fields                    []jsonscan.Item // those of a subscription
}

func dryRun(c call, body []byte) error {
	request, err := readDryRun(body)
	if err != nil {
		return err
	}
	var stored subscription.Subscription
	fields := request.fields
	if request.subscription != "" {
		if stored, err = namedSubscription(c, request.subscription); err != nil {
			return err
		}
		if fields, err = replaceFields(stored, fields); err != nil {
			return err
		}
	}
	s, err := subscription.Parse(objectOf(fields))
	if err != nil {
		return err
	}
	if s.Tenant, err = c.caller.TenantFor(s.Tenant); err != nil {
		return err
	}
	compiled, err := s.CompileDryRun()
	switch {
	case err != nil:
		return err
	case request.event != "" && request.last != "":
		return invalid("/last", "give either event or last, not both")
	case request.event == "" && request.last == "":
		return invalid("/event", `give an event to try the subscription on, or "last": 100 to try it on the newest events of the log`)
	case len(request.fields) == 0:
		// The stored warnings include those about what is masked here.
		compiled.Warnings = stored.Warnings
	}
	busName := cmp.Or(s.Bus, stored.Bus, resource.DefaultBus)
	compiled.Warnings = slices.Concat(compiled.Warnings, c.engine.FilterWarnings(c.ctx(), busName, compiled.Filter))
	if request.event != "" {
		return tryEvent(c, compiled, request.event)
	}

	last, err := strconv.Atoi(plainNumber(request.last))
	if err != nil || last < 1 || last > bus.MaxSample {
		return invalid("/last", "last is %.20s, and must be a whole number from 1 to %d", request.last, bus.MaxSample)
	}
	events := c.engine.Sample(c.ctx(), busName, last)
	if request.subscription == "" || len(request.fields) == 0 {
		sample, err := diagnosis.Diagnose(c.ctx(), events, compiled)
		return answer(c, http.StatusOK, sample, scanError(err))
	}
	before, err := stored.CompileDryRun()
	if err != nil {
		return refusal(http.StatusConflict, "the stored subscription does not compile (%v), so there is nothing to compare with; try the fields without subscription", err)
	}
	change := diagnosis.Change{Before: before, After: compiled, SameTransformer: bytes.Equal(stored.Transformer, s.Transformer)}
	backtest, err := diagnosis.Backtest(c.ctx(), events, change)
	return answer(c, http.StatusOK, backtest, scanError(err))
}

// scanError blames a slow filter on the request, as a search does. A client would retry a fault of the bus.
func scanError(err error) error {
	if errors.Is(err, diagnosis.ErrTooSlow) {
		return invalid("/filters", "%v", err)
	}
	return err
}

func readDryRun(body []byte) (request dryRunRequest, err error) {
	object, err := readObject(body)
	if err != nil {
		return request, err
	}
	for member := range jsonscan.Items(object) {
		switch meant, ours := suggest.Nearest(member.Key, []string{"event", "last", "subscription"}); {
		case !ours, member.Key == "description": // That is a field, and no slip for "subscription".
			request.fields = append(request.fields, member)
		case member.Key != meant:
			return request, unknownField(member.Key, []string{meant})
		case member.Value == "null":
		case meant == "event":
			request.event = cmp.Or(request.event, member.Value)
		case meant == "last":
			request.last = cmp.Or(request.last, member.Value)
		default:
			request.subscription = cmp.Or(request.subscription, member.Value)
		}
	}
	return request, nil
}

// namedSubscription returns what the caller may see of a subscription. A dry run sends nothing and so needs no secret,
// and what it never holds no error or warning can give away.
func namedSubscription(c call, idJSON string) (subscription.Subscription, error) {
	id, _ := eventpath.FromJSON(idJSON).Text()
	if id == "" {
		return subscription.Subscription{}, invalid("/subscription", "subscription must be the id of a stored one; the fields to try go beside it, not within it")
	}
	s, err := c.engine.Subscription(c.ctx(), id)
	return c.masked(s), err
}

// replaceFields returns the given fields, and those of a stored subscription that they do not name.
func replaceFields(stored subscription.Subscription, given []jsonscan.Item) ([]jsonscan.Item, error) {
	stored.Warnings = nil // They would count against the limit on size.
	var text bytes.Buffer
	if err := newEncoder(&text).Encode(stored); err != nil {
		return nil, err
	}
	fields := slices.Clone(given)
	for kept := range jsonscan.Items(text.String()) {
		replaces := func(f jsonscan.Item) bool { return f.Key == kept.Key || f.Key == "filter" && kept.Key == "filters" }
		if !slices.ContainsFunc(given, replaces) {
			fields = append(fields, kept)
		}
	}
	return fields, nil
}

func objectOf(members []jsonscan.Item) []byte {
	object := []byte{'{'}
	for i, member := range members {
		if i > 0 {
			object = append(object, ',')
		}
		object = append(append(jsonscan.AppendString(object, member.Key), ':'), member.Value...)
	}
	return append(object, '}')
}

// parseEventField reads the member "event" of a body.
func parseEventField(text string) (event.Event, error) {
	e, err := event.Parse([]byte(text))
	return e, within("/event", err)
}

func tryEvent(c call, compiled *subscription.Compiled, eventJSON string) error {
	e, err := parseEventField(eventJSON)
	if err == nil {
		e, err = c.caller.Claim(e)
	}
	if err != nil {
		return err
	}
	return answer(c, http.StatusOK, compiled.Evaluate(c.ctx(), e), nil)
}
