package deadletters

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/eventbus/eventbus/internal/resource"
)

// A letter is stored with a reason in words, and has been since format 1, so its cause is read from those. Only how a
// text begins counts, because the rest may quote a sink or a worker. Tests make a real letter of each cause.

// givingUp lists how a reason may begin that goes on, after a colon, with the last failure.
var givingUp = []string{"out of attempts (", "not delivered within maxage (", "the status is final", "given up"}

const sinkAnswered = "the sink answered "

var beginnings = map[resource.DeadLetterCause][]string{
	resource.CauseTimeout: {"timeout: "},
	resource.CauseConnection: {
		"dial ", "TLS handshake", "writing the request", "reading the answer", "the sink closed the connection", "the kept-alive connection",
		"the answer is not valid HTTP", "through the proxy", "the handshake got no answer", "connecting to ", "the connection ", "the server closed the connection",
	},
	resource.CauseCredential: {
		"no token from the token endpoint", "the access token expired", "the token endpoint ", "still waiting for the token endpoint",
		"loading the stored token", "saving the refreshed token",
	},
	resource.CauseTransformer: {
		"the transformer failed", "the path cannot be computed", "the query cannot be computed", "the URL cannot be computed", "the header ",
		"protocolsettings.subject does not fit",
	},
	resource.CauseWorker:  {"a worker "},
	resource.CauseLease:   {"its lease ran out"},
	resource.CauseEvicted: {"the log reached", "the backlog reached"},
}

// Classify returns the cause that a reason tells of, and the sink's status if it gives one.
func Classify(reason string) (_ resource.DeadLetterCause, status int) {
	begins := func(prefix string) bool { return strings.HasPrefix(reason, prefix) }
	if slices.ContainsFunc(givingUp, begins) {
		_, reason, _ = strings.Cut(reason, ": ")
	}
	if rest, answered := strings.CutPrefix(reason, sinkAnswered); answered && len(rest) >= 3 {
		if code, err := strconv.Atoi(rest[:3]); err == nil && code >= 100 {
			return resource.CauseResponse, code
		}
	}
	for _, cause := range resource.DeadLetterCauses {
		if slices.ContainsFunc(beginnings[cause], begins) {
			return cause, 0
		}
	}
	return resource.CauseOther, 0
}

// A kind is a cause with its status, in a form that adds nothing to the size of an index's record.
type kind struct {
	status uint16
	// cause is an index into resource.DeadLetterCauses.
	cause uint8
}

func kindOf(reason string) kind {
	cause, status := Classify(reason)
	return kind{uint16(status), uint8(slices.Index(resource.DeadLetterCauses, cause))}
}

// A Selector narrows a subscription's letters by what the index knows of them. A zero field leaves none out.
type Selector struct {
	Cause resource.DeadLetterCause `json:"cause,omitempty"`
	// Status is 0 for the letters that have none.
	Status *int `json:"status,omitempty"`
	// From and To are included, and are nanoseconds since the epoch.
	From int64 `json:"from,omitempty"`
	To   int64 `json:"to,omitempty"`
}

func (s Selector) selects(r record) bool {
	return (s.Cause == "" || s.Cause == resource.DeadLetterCauses[r.kind.cause]) && (s.Status == nil || *s.Status == int(r.kind.status)) &&
		r.time >= s.From && (s.To == 0 || r.time <= s.To)
}

// adjacent reports whether no other letter of the subscription lies between those that are selected.
func (s Selector) adjacent() bool { return s.Cause == "" && s.Status == nil }

// A Group counts the letters of one kind.
type Group struct {
	Cause  resource.DeadLetterCause `json:"cause"`
	Status int                      `json:"status,omitempty"`
	Count  uint64                   `json:"count"`
	First  int64                    `json:"first"`
	// Newest is the last record, which is a list if Listed says so.
	Newest Mark `json:"newest"`
	Listed bool `json:"listed,omitempty"`
}

// groups has the largest first. There are fewer than a thousand, since a status has three digits.
func (a *account) groups(only Selector) (groups []Group) {
	places := map[kind]int{}
	for _, r := range a.records {
		if !only.selects(r) {
			continue
		}
		i, known := places[r.kind]
		if !known {
			i = len(groups)
			places[r.kind], groups = i, append(groups, Group{Cause: resource.DeadLetterCauses[r.kind.cause], Status: int(r.kind.status), First: r.time})
		}
		g := &groups[i]
		g.Count, g.Newest, g.Listed = g.Count+uint64(r.count), Mark{r.seq, r.time, r.from}, r.listed
	}
	slices.SortStableFunc(groups, func(p, q Group) int { return cmp.Compare(q.Count, p.Count) })
	return groups
}
