package deadletters

import (
	"slices"
	"testing"
	"unsafe"

	"github.com/eventbus/eventbus/internal/resource"
)

// Letters are kept for 30 days, so these are the words of stored formats, whatever a later release writes.
var storedReasons = []struct {
	reason string
	cause  resource.DeadLetterCause
	status int
}{
	{"the status is final: the sink answered 400 Bad Request: timeout: the sink answered 500", resource.CauseResponse, 400},
	{"out of attempts (3): the sink answered 599", resource.CauseResponse, 599},
	{"not delivered within maxage (1h0m0s): timeout: no answer within 15s: dial tcp: i/o timeout", resource.CauseTimeout, 0},
	{"given up: the sink answered 503 Service Unavailable", resource.CauseResponse, 503},
	{"given up: the sink did not answer", resource.CauseOther, 0},
	{"given up after a failed attempt", resource.CauseOther, 0},
	{"out of attempts (1): dial tcp 127.0.0.1:9: connect: connection refused", resource.CauseConnection, 0},
	{"a worker rejected it: the sink answered 500", resource.CauseWorker, 0},
	{"the log reached the bus's maxbytes before the event was delivered", resource.CauseEvicted, 0},
	{"the backlog reached --max-backlog before the event was delivered", resource.CauseEvicted, 0},
	{"the sink answered -12", resource.CauseOther, 0},
}

func TestCausesOfStoredReasons(t *testing.T) {
	for _, want := range storedReasons {
		if cause, status := Classify(want.reason); cause != want.cause || status != want.status {
			t.Errorf("%q: got %s and %d, want %s and %d", want.reason, cause, status, want.cause, want.status)
		}
	}
	equal(t, "the size of a record, of which an index has up to a million", unsafe.Sizeof(record{}), 48)
}

func FuzzClassify(f *testing.F) {
	for _, seed := range storedReasons {
		f.Add(seed.reason)
	}
	f.Fuzz(func(t *testing.T, reason string) {
		cause, status := Classify(reason)
		if !slices.Contains(resource.DeadLetterCauses, cause) || (cause == resource.CauseResponse) != (status >= 100) || status < 0 || status > 999 {
			t.Fatalf("got %s and %d", cause, status)
		}
	})
}
