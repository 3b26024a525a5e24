package deadletters

import (
	"slices"
	"strconv"
	"strings"

	"github.com/eventbus/eventbus/internal/resource"
)

// A letter is stored with a reason in words, and has been since format 1, so its cause is read from those. Only how a
// text begins counts, because the rest may quote a sink or a worker. Tests make a real letter of each cause.

// givenUpPrefixes lists how a reason may begin that goes on, after a colon, with the last failure.
var givenUpPrefixes = []string{"out of attempts (", "not delivered within maxage (", "the status is final", "given up"}

const sinkAnswered = "the sink answered "

var causePrefixes = map[resource.DeadLetterCause][]string{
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
	if slices.ContainsFunc(givenUpPrefixes, begins) {
		_, reason, _ = strings.Cut(reason, ": ")
	}
	if rest, answered := strings.CutPrefix(reason, sinkAnswered); answered && len(rest) >= 3 {
		if code, err := strconv.Atoi(rest[:3]); err == nil && code >= 100 {
			return resource.CauseResponse, code
		}
	}
	for _, cause := range resource.DeadLetterCauses {
		if slices.ContainsFunc(causePrefixes[cause], begins) {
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
