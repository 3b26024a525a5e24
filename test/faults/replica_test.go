//go:build unix && !race

package faults

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/pkg/client"
)

// A replica is an "eventbus serve", through all its restarts. It shows sinks a certificate with its name, so they
// know who sent what.
type replica struct {
	*process
	*client.Client
	name    string
	flags   []string
	token   string   // what the test's requests carry, if the bus asks for one
	binary  string   // if it is not the one under test
	wrapper []string // a command that runs it
	output  *output
	doors   []*proxy // to NATS

	identity  []string
	inService atomic.Pointer[string] // its URL, while a load balancer would use it
}

func newReplica(t *testing.T, name string, flags ...string) *replica {
	cert, key := newCertificate(name).files(t)
	r := &replica{name: name, flags: flags, output: newOutput(t, name)}
	r.identity = []string{"--sink-cert", cert, "--sink-key", key, "--sink-ca", writeFile(t, "ca.pem", sinkCertificate().cert)}
	t.Cleanup(r.kill)
	return r
}

// startNode runs a bus with embedded storage.
func startNode(t *testing.T, dir string, flags ...string) *replica {
	t.Helper()
	r := newReplica(t, "bus", append([]string{"--data-dir", dir}, flags...)...)
	r.start(t)
	return r
}

// launch returns when the process listens, ready or not.
func (r *replica) launch(t *testing.T) {
	t.Helper()
	r.spawn(t)
	r.connect(t)
}

func (r *replica) connect(t *testing.T) {
	t.Helper()
	r.Client = must(client.New(client.Config{URL: r.awaitLog(t, `msg=listening url=(\S+)\s`)[1], Token: r.token, RetryFor: client.NoRetries}))
}

func (r *replica) spawn(t *testing.T) {
	t.Helper()
	serve := []string{cmp.Or(r.binary, binary), "serve", "--listen", "127.0.0.1:0", "--log-level", "debug"}
	r.process = startProcess(t, r.output, nil, slices.Concat(r.wrapper, serve, r.identity, r.flags)...)
}

func (r *replica) start(t *testing.T) {
	t.Helper()
	r.launch(t)
	r.awaitReady(t)
}

func (r *replica) awaitReady(t *testing.T) {
	t.Helper()
	r.awaitLog(t, "msg=ready")
	await(t, func() error { return r.Ready(t.Context()) })
	r.inService.Store(new(r.URL()))
}

// awaitUnready waits for /readyz to give the reason, while /healthz stays well.
func (r *replica) awaitUnready(t *testing.T, reason string) {
	t.Helper()
	await(t, func() error { return refusal(r.Ready(t.Context()), reason) })
	check(t, r.Alive(t.Context()))
}

// refusal is nil if err is a 503 that gives the reason and says when to come back.
func refusal(err error, reason string) error {
	p, ok := errors.AsType[*client.Problem](err)
	return expect(ok && p.Status == http.StatusServiceUnavailable && p.RetryAfter > 0 && strings.Contains(p.Detail, reason),
		"want a 503 with Retry-After that says %q, got %v", reason, err)
}

// refusesToStart demands that the process ends by itself, with a message that holds the texts.
func (r *replica) refusesToStart(t *testing.T, texts ...string) {
	t.Helper()
	r.spawn(t)
	code := r.exitCode(t)
	_, message, _ := strings.Cut(r.log(), "error: ")
	for _, text := range texts {
		check(t, expect(code != 0 && strings.Contains(message, text), "want a failure that says %q, got exit code %d and %q", text, code, message))
	}
}

func (r *replica) kill() {
	r.inService.Store(nil)
	r.destroy()
}

func (r *replica) stop(t *testing.T) {
	t.Helper()
	fleet{r}.stop(t)
}

func (r *replica) freeze(t *testing.T) {
	r.inService.Store(nil)
	r.signal(t, syscall.SIGSTOP)
}

func (r *replica) thaw(t *testing.T) {
	r.signal(t, syscall.SIGCONT)
	r.awaitReady(t)
}

// cutOff severs the replica's links to NATS, or mends them. Producers and sinks still reach it.
func (r *replica) cutOff(severed bool) {
	for _, p := range r.doors {
		p.sever(severed)
	}
}

func (r *replica) subscribe(t *testing.T, format string, args ...any) {
	t.Helper()
	_, err := r.CreateSubscriptionJSON(t.Context(), fmt.Appendf(nil, format, args...))
	check(t, err)
}

func (r *replica) status(t *testing.T, id string) resource.Status {
	t.Helper()
	return eventually(t, func() (resource.Status, error) { return r.Status(t.Context(), id) })
}

// awaitStatus waits until a subscription's status satisfies ok.
func (r *replica) awaitStatus(t *testing.T, id, what string, ok func(resource.Status) bool) resource.Status {
	t.Helper()
	return eventually(t, func() (resource.Status, error) {
		s, err := r.Status(t.Context(), id)
		return s, cmp.Or(err, expect(ok(s), "%s should %s, and has the status %s", id, what, must(json.Marshal(s))))
	})
}

func (r *replica) deadLetters(t *testing.T, id string) []resource.DeadLetter {
	t.Helper()
	return eventually(t, func() ([]resource.DeadLetter, error) {
		return client.Collect(r.DeadLetters(t.Context(), id, client.DeadLetterQuery{}), 0)
	})
}

func (r *replica) get(path string) ([]byte, error) {
	request := must(http.NewRequest(http.MethodGet, r.URL()+path, nil))
	if r.token != "" {
		request.Header.Set("Authorization", "Bearer "+r.token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return body, cmp.Or(err, expect(response.StatusCode == http.StatusOK, "GET %s: %s", path, body))
}

// metric returns the value of one series, such as `eventbus_store_bytes{store="backlog"}`.
func (r *replica) metric(t *testing.T, series string) float64 {
	t.Helper()
	line := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (\S+)$`)
	return eventually(t, func() (float64, error) {
		body, err := r.get("/metrics")
		if match := line.FindSubmatch(body); match != nil {
			return strconv.ParseFloat(string(match[1]), 64)
		}
		return 0, cmp.Or(err, fmt.Errorf("there is no metric %s", series))
	})
}

// A fleet is the replicas of one bus.
type fleet []*replica

func (f fleet) start(t *testing.T) {
	t.Helper()
	for _, r := range f {
		r.spawn(t)
	}
	for _, r := range f {
		r.connect(t)
		r.awaitReady(t)
	}
}

// stop gives the load no warning: the processes have to turn it away themselves.
func (f fleet) stop(t *testing.T) {
	t.Helper()
	for _, r := range f {
		r.signal(t, syscall.SIGTERM)
		r.inService.Store(nil)
	}
	for _, r := range f {
		code := r.exitCode(t)
		check(t, expect(code == 0, "a clean stop of %s ended with exit code %d", r.name, code))
	}
}

func (f fleet) serving() fleet {
	return slices.DeleteFunc(slices.Clone(f), func(r *replica) bool { return r.inService.Load() == nil })
}

func (f fleet) named(name string) *replica {
	return f[slices.IndexFunc(f, func(r *replica) bool { return r.name == name })]
}

// awaitEven waits until each of the shards runs once, and no replica in service has two more than another.
func (f fleet) awaitEven(t *testing.T, shards int) {
	t.Helper()
	serving := f.serving()
	await(t, func() error {
		var stats resource.Stats
		body, err := serving[0].get("/stats")
		if err := cmp.Or(err, json.Unmarshal(body, &stats)); err != nil {
			return err
		}
		var owned []string
		even := len(stats.Replicas) == len(serving)
		for _, r := range stats.Replicas {
			owned = append(owned, r.Shards...)
			even = even && (len(r.Shards) == shards/len(serving) || len(r.Shards) == (shards+len(serving)-1)/len(serving))
		}
		slices.Sort(owned)
		return expect(even && len(owned) == shards && len(slices.Compact(owned)) == shards, "the shards are spread as %+v", stats.Replicas)
	})
}
