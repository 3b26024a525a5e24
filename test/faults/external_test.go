//go:build unix && !race

package faults

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/eventbus/eventbus/internal/resource"
)

func TestOneNATSServer(t *testing.T) {
	begin(t)
	server, step := newNATS(t, "nats", ""), steps(t)
	replicas := fleet{newReplica(t, "bus-1", "--nats-url", server.url()), newReplica(t, "bus-2", "--nats-url", server.url())}

	for _, r := range replicas {
		r.launch(t)
		r.awaitLog(t, "waiting for NATS")
		r.awaitUnready(t, "")
		_, err := r.PublishJSON(t.Context(), resource.DefaultBus, must(json.Marshal(numbered("early", 1, 0))))
		check(t, refusal(err, ""))
	}
	replicas[1].stop(t) // a signal ends the wait
	server.start(t)
	replicas[0].awaitReady(t)
	replicas[1].start(t)

	step("away", func(t *testing.T) { natsIsAway(t, startTraffic(t, replicas...), natsCluster{server}) })
	if *long {
		step("log-full", func(t *testing.T) { logFillsUp(t, replicas) })
	}
}

// natsIsAway kills every server, for longer than a lease lasts.
func natsIsAway(t *testing.T, tr *traffic, servers natsCluster) {
	for _, server := range servers {
		server.kill()
	}
	outage := time.After(byForm(7*time.Second, time.Minute))
	for _, r := range tr.fleet {
		r.awaitUnready(t, "NATS")
		_, err := r.PublishJSON(t.Context(), resource.DefaultBus, must(json.Marshal(numbered("refused", 1, 0))))
		check(t, refusal(err, "NATS"))
	}
	<-outage
	back := time.Now()
	servers.start(t)
	timed(t, "recovery after NATS is started", tr.recovery(back), electionLimit)
	for _, r := range tr.fleet {
		r.awaitReady(t)
	}
	tr.flow()
	tr.finish()
}

func TestNATSAccess(t *testing.T) {
	begin(t)
	serve := func(t *testing.T, settings string) *natsServer {
		server := newNATS(t, "nats", settings)
		server.start(t)
		return server
	}
	refused := func(t *testing.T, hint string, flags ...string) {
		t.Helper()
		r := newReplica(t, "refused", flags...)
		r.refusesToStart(t, hint)
		check(t, expect(!strings.Contains(r.log(), "s3cret"), "the log shows the password"))
	}
	works := func(t *testing.T, flags ...string) *replica {
		t.Helper()
		r, sink := newReplica(t, "bus", flags...), newSink(t)
		r.start(t)
		r.subscribe(t, "{name: all, sink: %q}", sink.url+"all")
		r.publish(t, resource.DefaultBus, numbered("access", 1, 0))
		sink.awaitCount(t, "all", 1)
		check(t, expect(!strings.Contains(r.log(), "s3cret"), "the log shows the password"))
		return r
	}

	t.Run("password", func(t *testing.T) {
		// The permissions are those that docs/operations.md lists.
		address := serve(t, `authorization {users: [{user: bus, password: s3cret, permissions: {
			publish: ["eventbus.>", "$KV.eventbus_catalog.>", "$KV.eventbus_leases.>", "$KV.eventbus_tokens.>", "$JS.API.>", "_INBOX.>"]
			subscribe: ["eventbus.>", "_INBOX.>"]
		}}]}`).observerDoor.address()
		refused(t, "--nats-creds", "--nats-url", "nats://"+address)
		refused(t, "--nats-creds", "--nats-url", "nats://bus:s3cret-no@"+address)
		refused(t, "--nats-url", "--nats-url", "nats://bus:s3cret%@"+address)
		refused(t, "--replicas", "--nats-url", "nats://bus:s3cret@"+address, "--replicas", "3")
		refused(t, "--max-store", "--nats-url", "nats://bus:s3cret@"+address, "--max-store", "1TiB")
		works(t, "--nats-url", "nats://bus:s3cret@"+address)
	})

	t.Run("permissions", func(t *testing.T) {
		server := serve(t, `authorization {users: [{user: bus, password: s3cret, permissions: {publish: ["eventbus.>"]}}]}`)
		refused(t, "$JS.API", "--nats-url", "nats://bus:s3cret@"+server.observerDoor.address())
	})

	t.Run("credentials-file", func(t *testing.T) {
		const accountLimit = 400 << 20
		settings, credentials := newOperator(accountLimit)
		_, strangers := newOperator(accountLimit)
		url := serve(t, settings).url()
		refused(t, "--nats-creds", "--nats-url", url, "--nats-creds", writeFile(t, "stranger.creds", strangers))
		refused(t, "missing.creds", "--nats-url", url, "--nats-creds", t.TempDir()+"/missing.creds")
		r := works(t, "--nats-url", url, "--nats-creds", writeFile(t, "bus.creds", credentials))
		b, err := r.Bus(t.Context(), resource.DefaultBus)
		check(t, err)
		check(t, expect(b.MaxBytes < accountLimit/2, "the budget does not follow the account's limit: the default bus has %d bytes", b.MaxBytes))
	})

	t.Run("tls", func(t *testing.T) {
		serverCert, serverKey := newCertificate("nats").files(t)
		clientCert, clientKey := newCertificate("bus").files(t)
		url := serve(t, fmt.Sprintf("tls {cert_file: %q, key_file: %q, ca_file: %q, verify: true, timeout: 60}", serverCert, serverKey, clientCert)).url()
		refused(t, "--nats-ca", "--nats-url", url, "--nats-cert", clientCert, "--nats-key", clientKey)
		refused(t, "--nats-cert", "--nats-url", url, "--nats-ca", serverCert)
		works(t, "--nats-url", url, "--nats-ca", serverCert, "--nats-cert", clientCert, "--nats-key", clientKey)
	})

	t.Run("tls-handshake-first", func(t *testing.T) {
		cert, key := newCertificate("nats").files(t)
		url := serve(t, fmt.Sprintf("tls {cert_file: %q, key_file: %q, handshake_first: true, timeout: 60}", cert, key)).url()
		refused(t, "--nats-ca", "--nats-url", url)
		works(t, "--nats-url", url, "--nats-ca", cert)
	})

	t.Run("no-jetstream", func(t *testing.T) {
		server := newNATS(t, "nats", "")
		server.dir = ""
		server.start(t)
		r := newReplica(t, "bus", "--nats-url", server.url())
		r.launch(t)
		r.awaitLog(t, "waiting for NATS.*JetStream is enabled")
	})
}

// newOperator returns the settings of a server with one account, and the credentials file of a user of it.
func newOperator(diskLimit int64) (settings string, credentials []byte) {
	operator, system, account, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	systemID, accountID := must(system.PublicKey()), must(account.PublicKey())
	claims := jwt.NewAccountClaims(accountID)
	claims.Limits.JetStreamLimits = jwt.JetStreamLimits{DiskStorage: diskLimit, Streams: jwt.NoLimit}
	settings = fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload: {%[2]s: %q, %s: %q}",
		must(jwt.NewOperatorClaims(must(operator.PublicKey())).Encode(operator)),
		systemID, must(jwt.NewAccountClaims(systemID).Encode(operator)), accountID, must(claims.Encode(operator)))
	return settings, must(jwt.FormatUserConfig(must(jwt.NewUserClaims(must(user.PublicKey())).Encode(account)), must(user.Seed())))
}
