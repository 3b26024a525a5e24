package api_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/eventbus/eventbus/internal/app"
	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/resource"
	"github.com/eventbus/eventbus/internal/store"
)

func TestASourceFromItsMakingToItsDeletion(t *testing.T) {
	t.Parallel()
	b, _ := start(t)
	put := func(status int, secrets string) resource.Source {
		t.Helper()
		r := b.Do("PUT", "/sources/repo", `{"kind": "github", "bus": "code", "secrets": [`+secrets+`]}`).Want(status)
		if strings.Contains(r.Body, "hush") {
			t.Errorf("the answer has a secret: %s", r.Body)
		}
		return apptest.Decode[resource.Source](r)
	}
	admits := func(old, next int) {
		t.Helper()
		postAsGitHub(b, "hush-old", "star", "1", starPayload).Want(old)
		postAsGitHub(b, "hush-new", "star", "2", starPayload).Want(next)
	}
	b.Do("PUT", "/sources/repo", `{"kind": "github", "bus": "code", "secrets": ["s"]}`).Want(400, `"pointer":"/bus"`)
	b.Do("PUT", "/buses/code", "").Want(201)
	b.Do("PUT", "/sources/repo", `{"kind": "github", "secrets": ["********"]}`).Want(400, `"pointer":"/secrets/0"`)
	b.Do("PUT", "/sources/a%20b", githubSource).Want(400, "no name for a source")
	first := put(201, `"hush-old"`)
	if put(200, `"hush-old"`).Version != first.Version || put(200, `"********"`).Version != first.Version {
		t.Error("a write that changed nothing has changed the version")
	}
	admits(200, 401)
	if both := put(200, `"hush-new", "********"`); both.Version == first.Version || len(both.Secrets) != 2 {
		t.Errorf("%+v", both)
	}
	admits(200, 200)
	if status := sourceStatus(b, "repo"); status.Accepted != 3 || status.Refused != 1 {
		t.Errorf("an edit has lost the counts: %+v", status)
	}

	b.Restart()
	admits(200, 200)
	put(200, `"********"`)
	admits(401, 200)
	b.Do("PUT", "/sources/repo", `{"kind": "standardwebhooks", "secrets": ["********"]}`).Want(400, "whsec_")
	if b.Do("GET", "/sources?bus=default", "").Want(200).Body != "[]\n" {
		t.Error("another bus's source is listed")
	}
	b.Do("DELETE", "/buses/code", "").Want(409, "repo")
	b.Do("DELETE", "/sources/repo", "").Want(200, `"secrets":["********"]`)
	admits(404, 404)
	b.Do("GET", "/buses/code/events", "").Want(200, "com.github.star.created")
	b.Do("DELETE", "/buses/code", "").Want(200)
}

func TestEveryReplicaTakesASourcesWebhooksAtOnce(t *testing.T) {
	t.Parallel()
	onNATS := sharedStore(t)
	one, _ := start(t, onNATS)
	other, _ := start(t, onNATS)
	const rounds = 10
	for i := range rounds {
		secret := fmt.Sprint("hush", i)
		one.Do("PUT", "/sources/repo", `{"kind": "github", "secrets": ["`+secret+`"]}`)
		postAsGitHub(other, secret, "star", secret, starPayload).Want(200)
	}
	postAsGitHub(one, "wrong", "star", "first", starPayload).Want(401)
	postAsGitHub(other, "wrong", "star", "second", starPayload).Want(401)
	for _, b := range []*apptest.Bus{one, other} {
		if status := sourceStatus(b, "repo"); status.Accepted != rounds || len(status.Refusals) != 2 || status.Refusals[0].Delivery != "second" {
			t.Errorf("%+v", status)
		}
	}
}

// sharedStore starts a NATS server, and returns the option that makes a bus one of its replicas.
func sharedStore(t *testing.T) func(*app.Config) {
	s, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true, JetStream: true, StoreDir: t.TempDir(), JetStreamMaxStore: 1 << 40,
	})
	if err != nil {
		t.Fatal(err)
	}
	s.Start()
	t.Cleanup(func() {
		s.Shutdown()
		s.WaitForShutdown()
	})
	if !s.ReadyForConnections(time.Minute) {
		t.Fatal("the NATS server did not start")
	}
	return func(c *app.Config) { c.Store = store.Config{URL: s.ClientURL(), MaxBytes: 1 << 30} }
}
