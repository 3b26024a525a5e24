package cli

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/pkg/delivery"
)

func TestReceivePrintsInOrderAndTakesNoMoreThanItsCount(t *testing.T) {
	sh, bus := online(t)
	sh.ok("subscriptions", "create", "jobs", "--pull").says("`eventbus receive jobs` takes its events")
	sh.ok("subscriptions", "status", "jobs").says("leased 0", "none has asked yet")
	last := bus.Publish(orders(4), `{"id":"o5","source":"/shop","type":"evil\u202e","data":"\u001b[2J"}`)[4].Position

	printed := sh.ok("receive", "jobs", "--count", "3", "-o", "json")
	for i, line := range decoded[pulled](printed) {
		if line.Event.ID() != fmt.Sprint("o", i+1) || line.Attempt != 1 {
			t.Errorf("line %d is %+v", i, line)
		}
	}
	if status := bus.Status("jobs"); status.Delivered != 3 || status.Pull.Leased != 0 {
		t.Errorf("after three events the status is %+v, %+v", status, status.Pull)
	}

	following := sh.start("receive", "jobs")
	bus.Settle("jobs", last)
	sh.until("1 request waiting", "subscriptions", "status", "jobs")
	following.interrupt().exits(0).says("id o4", `{"total":4}`, `evil\u202e`).omits("o3")
	sh.until("the last asked", "subscriptions", "status", "jobs")
	sh.ok("subscriptions", "list").says("(pull)")
	sh.until(" 1 ack ", "subscriptions", "attempts", "jobs")
	sh.ok("trace", "o1").says("delivered").omits("did not answer")
	sh.pipe(printed.stdout.String(), "send").exits(0).says("3 events")
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestReceiveKeepsAnEventThatItCouldNotWrite(t *testing.T) {
	sh, bus := online(t)
	bus.Subscribe("name: jobs\nprotocol: PULL")
	bus.Publish(order(1, 1))
	var stderr output
	code := Run(Process{Args: []string{"receive", "jobs"}, Stdout: fullDisk{}, Stderr: &stderr, Getenv: func(name string) string { return sh.variables[name] }})
	if code != exitFailed || !strings.Contains(stderr.String(), "no space left") {
		t.Errorf("it exited with %d: %s", code, &stderr)
	}
	sh.ok("receive", "jobs", "--count", "1").says("attempt 2", "id o1")
}

func TestReceiveRefusesWhatCannotWork(t *testing.T) {
	sh, bus := online(t)
	sink := apptest.NewSink(t)
	bus.Subscribe("name: jobs\nprotocol: PULL")
	bus.Subscribe("name: jolly\nsink: " + sink.URL)
	sh.start("receive", "jbos").exits(1).says(`did you mean "jobs"?`)
	sh.start("receive", "jolly").exits(1).says("not a pull subscription", "--pull")
	sh.ok("__complete", "receive", "jo").says("jobs").omits("jolly")
	for flags, want := range map[string]string{
		"--mode binary":                      "--mode needs --forward",
		"--concurrency 0":                    "from 1 to 1,000",
		"--forward 3000":                     "--forward takes a URL",
		"--forward=":                         "--forward takes a URL",
		"--timeout 0s --forward " + sink.URL: "longer than 0",
		"--signing-secrets hunter2 --forward " + sink.URL: "whsec_",
	} {
		sh.start(append([]string{"receive", "jobs"}, strings.Fields(flags)...)...).exits(exitMisuse).says(want).omits("hunter2")
	}
}

func TestForwardSettlesByTheAnswer(t *testing.T) {
	const secret = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
	sh, bus := online(t)
	bus.Subscribe("name: jobs\nprotocol: PULL\ndelivery: {retry: {backoff: 10m}}")
	// The program answers with the status that an event has as its id.
	program := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if err := delivery.Verify([]string{secret}, r.Header, body); err != nil || string(body) != `{"a": 1}` {
			t.Errorf("the program got %s: %v", body, err)
		}
		status, _ := strconv.Atoi(r.Header.Get("Ce-Id"))
		w.Header().Set("Retry-After", "7200")
		http.Error(w, "said\x1b[2J so", status)
	}))
	defer program.Close()
	forward := func(ids ...string) *job {
		for _, id := range ids {
			bus.Publish(`{"id":"` + id + `","source":"/","type":"t","data":{"a": 1}}`)
		}
		return sh.with("EVENTBUS_SIGNING_SECRETS", secret).start("receive", "jobs", "--forward", program.URL, "--mode", "binary")
	}

	// After the 429 it holds, so that the last event is still there for the next run.
	j := forward("200", "422", "500", "429", "202")
	j.await("answered 429")
	j.interrupt().exits(0).says("acknowledged: the program answered 200 OK", "rejected: the program answered 422", "released: the program answered 500").omits("202", "warning")
	sh.until("the program answered 422 Unprocessable Entity: said", "deadletters", "list", "jobs")
	sh.ok("trace", "500").says("retrying", "failed")
	sh.ok("trace", "429").await(`next try .* in (2h|1h5\dm)`)

	forward("410").exits(1).says("answered 202", "410 Gone, which asks for no more")
	program.Close()
	line := decoded[pulled](sh.ok("receive", "jobs", "--forward", program.URL, "--count", "1", "-o", "json"))[0]
	if line.Event.ID() != "410" || line.Forwarded.Outcome != released || !strings.Contains(line.Forwarded.Detail, "did not answer") {
		t.Errorf("with the program gone, got %+v, %+v", line, line.Forwarded)
	}
	if status := bus.Status("jobs"); status.Delivered != 2 || status.DeadLetters != 1 || status.Backlog != 3 {
		t.Errorf("the status is %+v", status)
	}
}

func TestASecondSignalEndsARequestThatIsBeingForwarded(t *testing.T) {
	sh, bus := online(t)
	bus.Subscribe("name: jobs\nprotocol: PULL")
	bus.Publish(order(1, 1))
	arrived := make(chan struct{})
	program := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		close(arrived)
		<-r.Context().Done()
	}))
	defer program.Close()
	j := sh.start("receive", "jobs", "--forward", program.URL, "--timeout", "1h")
	<-arrived
	j.interrupt().interrupt().exits(exitInterrupted)
	if status := bus.Status("jobs"); status.Pull.Leased != 0 || status.Backlog != 1 {
		t.Errorf("the status is %+v, %+v", status, status.Pull)
	}
}
