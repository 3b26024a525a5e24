package api

import (
	"bufio"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/eventbus/eventbus/internal/access"
	"github.com/eventbus/eventbus/internal/bus"
	"github.com/eventbus/eventbus/internal/bus/pull"
	"github.com/eventbus/eventbus/internal/resource"
)

// This file has the routes in the form of Azure Event Grid's namespaces. A topic is a bus, an event subscription is a
// pull subscription, and a lock token is a receipt. The defaults are Azure's, and the limits are the bus's wider ones.

// gridVersions are served alike. The older one only lacks renewLock and the delay of a release.
var gridVersions = []string{"2024-06-01", "2023-11-01"}

// gridDefaultWait is in seconds.
const gridDefaultWait = 60

func (s *Server) routeEventGrid() {
	post := func(pattern string, rule access.Rule, h handler, query ...string) {
		s.router.Method(http.MethodPost, pattern, s.guard(rule, withQuery(append(query, "api-version"), withAPIVersion(h))))
	}
	settle := func(action pull.Action) handler { return lingering(longLinger, withBody(gridSettleHandler(action))) }

	post("/topics/{bus}:publish", access.Publish, func(c call) error { return s.ingest(c, c.param("bus"), answerPublished) }, "access_token")
	const subscription = "/topics/{bus}/eventsubscriptions/{id}"
	post(subscription+":receive", access.Consume, lingering(longLinger, countWaiting(s.gridReceive)), "maxEvents", "maxWaitTime")
	post(subscription+":acknowledge", access.Consume, settle(pull.Ack))
	post(subscription+":release", access.Consume, settle(pull.Release), "releaseDelayInSeconds")
	post(subscription+":reject", access.Consume, settle(pull.Reject))
	post(subscription+":renewLock", access.Consume, settle(pull.Extend))
}

// isEventGrid goes by the path alone, so that it also holds for a request that is refused before it has a route.
func isEventGrid(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, "/topics/") }

var colonUnescaper = strings.NewReplacer("%3A", ":", "%3a", ":")

// withPlainColons lets the router, which matches the path as it was sent, find an action behind an escaped colon.
// Azure's clients escape none, but most libraries do when they are asked to escape a segment. No name has a colon.
func withPlainColons(r *http.Request) *http.Request {
	r = r.Clone(r.Context())
	r.URL.RawPath = colonUnescaper.Replace(r.URL.RawPath)
	return r
}

// withAPIVersion refuses other versions than ours, since a client that expects another form would misread the answer.
func withAPIVersion(h handler) handler {
	return func(c call) error {
		switch version := c.query.Get("api-version"); {
		case version == "":
			return badRequest("the query parameter api-version is required; add ?api-version=%s", gridVersions[0])
		case !slices.Contains(gridVersions, version):
			return badRequest("the api-version %.40q is not supported; use %s", version, strings.Join(gridVersions, " or "))
		}
		return h(c)
	}
}

// answerPublished says 200, because Azure's clients take 202 for an error.
func answerPublished(c call, scratch []byte, _ []resource.Receipt) {
	writeHeader(c.w, http.StatusOK, "application/json")
	_, _ = c.w.Write(append(scratch, "{}\n"...)) // the events are stored, heard or not
}

// gridQueue returns the subscription that the path names, if it is of the path's topic.
func gridQueue(c call) (bus.Queue, error) {
	id, topic := c.param("id"), c.param("bus")
	queue, err := c.engine.Queue(c.ctx(), id)
	if err == nil && queue.Bus != topic {
		return bus.Queue{}, refusal(http.StatusNotFound, "the topic %.128q has no subscription %q; use that subscription's bus, %q, as the topic", topic, id, queue.Bus)
	}
	return queue, err
}

func (s *Server) gridReceive(c call) error {
	want, err := readGridReceive(c)
	if err != nil {
		return err
	}
	if s.draining.Err() != nil {
		return errStopping
	}
	queue, err := gridQueue(c)
	if err != nil {
		return err
	}
	return s.handOut(c, queue, want, writeGridEvents)
}

func readGridReceive(c call) (want pull.Want, err error) {
	if want.Max, err = c.number("maxEvents", 1, 1, resource.MaxMessages); err != nil {
		return want, err
	}
	if want.Wait, err = c.seconds("maxWaitTime", gridDefaultWait, resource.MaxWait); err != nil {
		return want, err
	}
	// A body may have no fields. Until it is read, net/http does not notice that its client has gone.
	body, err := c.readBody(maxDocumentSize)
	if err != nil {
		return want, err
	}
	defer body.release()
	return want, readFields(body.bytes)
}

// writeGridEvents copies the events as they are, like writeMessages.
func writeGridEvents(w *bufio.Writer, h pull.Handout) {
	head := []byte(`{"value":[`)
	for i, m := range h.Messages {
		if i > 0 {
			head = append(head, ',')
		}
		head = pull.AppendReceipt(append(head, `{"brokerProperties":{"lockToken":"`...), m.Receipt)
		head = strconv.AppendInt(append(head, `","deliveryCount":`...), int64(m.Attempt), 10)
		_, _ = w.Write(append(head, `},"event":`...))
		_, _ = w.Write(m.Event)
		head = append(head[:0], '}')
	}
	_, _ = w.Write(append(head, "]}\n"...))
}

// gridSettleHandler returns the handler of the route for an action.
func gridSettleHandler(action pull.Action) func(call, []byte) error {
	return func(c call, body []byte) error {
		queue, err := gridQueue(c)
		if err != nil {
			return err
		}
		s := pull.Settlement{Action: action}
		if action == pull.Release {
			// Without a delay the events come back at once, as in Azure, and not after the subscription's backoff.
			delay, err := c.seconds("releaseDelayInSeconds", 0, resource.MaxReleaseDelay)
			if err != nil {
				return err
			}
			s.After = &delay
		}
		if err := readFields(body, field{"lockTokens", &s.Receipts, "a list of the lock tokens that came with the events"}); err != nil {
			return err
		}
		if err := checkReceipts("lockTokens", s.Receipts); err != nil {
			return err
		}
		result, err := queue.Settle(c.ctx(), s)
		return answer(c, http.StatusOK, gridSettlementOf(result), err)
	}
}

// A gridSettlement has both lists even if they are empty, since Azure's JavaScript client fails without them.
type gridSettlement struct {
	Succeeded []string          `json:"succeededLockTokens"`
	Failed    []failedLockToken `json:"failedLockTokens"`
}

type failedLockToken struct {
	LockToken string    `json:"lockToken"`
	Error     gridError `json:"error"`
}

func gridSettlementOf(result resource.Settlement) gridSettlement {
	failed := make([]failedLockToken, len(result.Failed))
	for i, f := range result.Failed {
		why := gridError{Code: "BadToken", Message: "this is not a lock token; send the lockToken of an event as it came"}
		if pull.WellFormed(f.Receipt) {
			why = gridError{Code: "TokenLost", Message: "this token holds no lock: it was settled, ran out, or is of another subscription"}
		}
		failed[i] = failedLockToken{LockToken: f.Receipt, Error: why}
	}
	return gridSettlement{Succeeded: result.Succeeded, Failed: failed}
}

// A gridError is an error in Azure's form.
type gridError struct {
	Code    string      `json:"code"`
	Message string      `json:"message"`
	Target  string      `json:"target,omitempty"`
	Details []gridError `json:"details,omitempty"`
}

// writeGridError names the status as the code, such as BadRequest, as Azure does for an invalid event.
func writeGridError(w http.ResponseWriter, p *problem) {
	e := gridError{Code: strings.ReplaceAll(p.Title, " ", ""), Message: p.Detail}
	for _, fault := range p.Errors {
		e.Details = append(e.Details, gridError{Code: e.Code, Message: fault.Detail, Target: fault.Pointer})
	}
	w.Header().Set("X-Ms-Error-Code", e.Code)
	writeErrorHeader(w, p.Status, "application/json")
	_ = newEncoder(w).Encode(struct { // only a client that has left can fail it
		Error gridError `json:"error"`
	}{e})
}
