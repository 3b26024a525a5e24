package natssink_test

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"

	"github.com/eventbus/eventbus/internal/apptest"
	"github.com/eventbus/eventbus/internal/natssink"
	"github.com/eventbus/eventbus/internal/natssubject"
	"github.com/eventbus/eventbus/pkg/delivery"
)

func TestCredentials(t *testing.T) {
	t.Parallel()
	operator, account, user := must(nkeys.CreateOperator()), must(nkeys.CreateAccount()), must(nkeys.CreateUser())
	userKey, seed, otherSeed := must(user.PublicKey()), string(must(user.Seed())), string(must(must(nkeys.CreateUser()).Seed()))
	userJWT := must(jwt.NewUserClaims(userKey).Encode(account))
	accountClaims, accounts := jwt.NewAccountClaims(must(account.PublicKey())), &server.MemAccResolver{}
	accountClaims.Limits.Payload = 1000
	must(0, accounts.Store(accountClaims.Subject, must(accountClaims.Encode(operator))))
	token := func(text string) *delivery.Credential {
		return &delivery.Credential{Type: delivery.AccessToken, AccessToken: text}
	}

	for name, c := range map[string]struct {
		options      *server.Options
		right, wrong *delivery.Credential
	}{
		"password": {&server.Options{Username: "shop:bus", Password: "s3cret"}, password("shop:bus", "s3cret"), password("shop:bus", "s3cret-2")},
		"token":    {&server.Options{Authorization: "s3cret"}, token("s3cret"), token("s3cret-2")},
		"NKey":     {&server.Options{Nkeys: []*server.NkeyUser{{Nkey: userKey}}}, password(userKey, seed), password(userKey, otherSeed)},
		"JWT": {&server.Options{TrustedKeys: []string{must(operator.PublicKey())}, AccountResolver: accounts},
			password(userJWT, seed), password(userJWT, otherSeed)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pool, url := newPool(t, loopback), urlOf(startServer(t, c.options))
			with := func(c *delivery.Credential) *natssink.Publisher {
				return publisher(pool, natssink.Target{URL: url, Credential: c})
			}
			must(0, natssubject.CheckCredential(*c.right))
			if name == "JWT" {
				if _, err := with(c.right).Publish(t.Context(), "orders", sized("1", 2000)); !natssink.IsFinal(err) {
					t.Errorf("a first message above the account's max_payload gave %v", err)
				}
				wantRetry(t, send(with(password(userJWT, "SU"+strings.Repeat("A", 56))), "orders"), "fails its checksum")
			}
			wantSent(t, with(c.right), "orders")
			// These must not get the connection that is now idle.
			wantRetry(t, send(with(c.wrong), "orders"), "Authorization Violation; check sinkcredential")
			wantRetry(t, send(with(nil), "orders"), "Authorization Violation; check sinkcredential")
			if name == "token" {
				c.right.AccessTokenExpires = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
				wantRetry(t, send(with(c.right), "orders"), "expired at 2020-01-01T00:00:00Z")
			}
		})
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	source := httptest.NewTLSServer(nil)
	source.Close()
	certificates, trusting := source.TLS.Certificates, loopback
	trusting.RootCAs = x509.NewCertPool()
	trusting.RootCAs.AddCert(source.Certificate())
	certified := trusting
	certified.Certificates = certificates
	start := func(clients tls.ClientAuthType, optional bool) *server.Server {
		return startServer(t, &server.Options{
			TLSConfig: &tls.Config{Certificates: certificates, ClientAuth: clients}, TLSTimeout: patience.Seconds(), AllowNonTLS: optional,
		})
	}
	plain, optional := startServer(t, &server.Options{}), start(tls.NoClientCert, true)
	required, mutual := start(tls.NoClientCert, false), start(tls.RequireAnyClientCert, false)

	for _, c := range []struct {
		server  *server.Server
		scheme  string
		config  natssink.Config
		secured bool
		failure string
	}{
		{server: plain, scheme: "nats", config: certified},
		{server: optional, scheme: "nats", config: trusting},
		{server: optional, scheme: "tls", config: trusting, secured: true},
		{server: required, scheme: "nats", config: trusting, secured: true},
		{server: required, scheme: "tls", config: trusting, secured: true},
		{server: mutual, scheme: "tls", config: certified, secured: true},
		{server: plain, scheme: "tls", config: trusting, failure: "does not offer TLS"},
		{server: required, scheme: "nats", config: loopback, failure: "TLS handshake: tls: failed to verify certificate"},
		{server: mutual, scheme: "tls", config: trusting, failure: "certificate required"},
	} {
		pool := newPool(t, c.config)
		p := publisher(pool, natssink.Target{URL: c.scheme + "://" + c.server.Addr().String()})
		if c.failure != "" {
			wantRetry(t, send(p, "orders"), c.failure)
			continue
		}
		wantSent(t, p, "orders")
		clients := must(c.server.Connz(nil)).Conns
		if secured := clients[len(clients)-1].TLSVersion != ""; secured != c.secured {
			t.Errorf("%+v: the connection has TLS: %v", c, secured)
		}
	}
}

func TestTheAddressPolicyAppliesAfterResolution(t *testing.T) {
	t.Parallel()
	s := startServer(t, &server.Options{})
	strict, lenient := newPool(t, natssink.Config{}), newPool(t, loopback)
	for _, url := range []string{urlOf(s), strings.Replace(urlOf(s), "127.0.0.1", "localhost", 1)} {
		wantRetry(t, strict.CheckURL(url), "--allow-sink")
		wantRetry(t, send(publisher(strict, natssink.Target{URL: url}), "orders"), "--allow-sink")
		if err := lenient.CheckURL(url); err != nil {
			t.Error(err)
		}
	}
	if seen := must(s.Varz(nil)).TotalConnections; seen != 0 {
		t.Errorf("the server has seen %d connections", seen)
	}
}

func TestAClusterStandsInUnderThePolicy(t *testing.T) {
	t.Parallel()
	probe, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		t.Skip("this system has only one loopback address")
	}
	probe.Close()
	cluster := server.ClusterOpts{Name: "shop", Host: "127.0.0.1", Port: server.RANDOM_PORT, PoolSize: -1}
	named := startServer(t, &server.Options{Cluster: cluster})
	other := startServer(t, &server.Options{Host: "127.0.0.2", Cluster: cluster, Routes: server.RoutesFromStr("nats://" + named.ClusterAddr().String())})
	watcher := connect(t, named)
	apptest.Eventually(t, "the cluster to form", func() bool { return len(watcher.DiscoveredServers()) > 0 })

	lenient := newPool(t, loopback)
	strict := newPool(t, natssink.Config{Policy: delivery.Policy{Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}}})
	target := natssink.Target{URL: urlOf(named)}
	free, confined, forgetful := publisher(lenient, target), publisher(strict, target), publisher(lenient, target)
	for _, p := range []*natssink.Publisher{free, confined, forgetful} {
		wantSent(t, p, "orders")
	}
	stopServer(named)
	waitForOpen(t, lenient, 0)
	waitForOpen(t, strict, 0)

	wantRetry(t, send(confined, "orders"), "no other server of its cluster", "--allow-sink 127.0.0.2/32")
	forgetful.ForgetClusterByAge()
	wantRetry(t, send(forgetful, "orders"), "refused")
	if seen := must(other.Varz(nil)).TotalConnections; seen != 0 {
		t.Errorf("the other server has seen %d connections", seen)
	}
	received := subscribe(connect(t, other), "orders")
	wantSent(t, free, "orders")
	must(received.NextMsg(patience))
}
