package cli

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"strings"
	"testing"
)

func (sh shell) serve(args ...string) (server *job, url string) {
	sh.t.Helper()
	server = sh.with("EVENTBUS_LISTEN", anyLoopbackPort).with("EVENTBUS_DATA_DIR", sh.dir+"/data").start(append([]string{"serve"}, args...)...)
	return server, server.await(`ready.*?(` + anyURL + `)`)
}

func TestServeRefusesFlagsThatContradictEachOther(t *testing.T) {
	// Were a line accepted, the address would still keep it from starting.
	sh := offline(t).with("EVENTBUS_LISTEN", "no address")
	for line, want := range map[string]string{
		"--nats-url x --data-dir d":          "--data-dir contradicts --nats-url",
		"--nats-url x --sync always":         "--sync contradicts --nats-url",
		"--insecure --tokens admin:hunter2":  "--insecure contradicts --tokens",
		"--replicas 3":                       "--replicas needs --nats-url",
		"--nats-creds f":                     "--nats-creds needs --nats-url",
		"--tls-cert f":                       "--tls-cert needs --tls-key",
		"--sink-key f":                       "--sink-key needs --sink-cert",
		"--sink-no-proxy example.com":        "--sink-no-proxy needs --sink-proxy",
		"--max-store 1GB --max-backlog 1GiB": "leave none of it for events",
		"--max-store lots":                   "is not a size",
		"--allow-sink 10.0.0.0/8,intranet":   `"intranet" is not a range`,
		"--sync never":                       "not one of always, interval",
	} {
		sh.start(append([]string{"serve"}, strings.Fields(line)...)...).exits(exitMisuse).says(want).omits("hunter2")
	}
	sh.with("EVENTBUS_NATS_URL", "nats://u:hunter2@x").start("serve", "--data-dir", "d").exits(exitMisuse).
		says("--data-dir contradicts EVENTBUS_NATS_URL").omits("hunter2")
	sh.with("EVENTBUS_SHARDS", "many").start("serve").exits(exitMisuse).says(`EVENTBUS_SHARDS: "many" is not a whole number`)
}

func TestServeKeepsItsDataAndItsDirectoryToItself(t *testing.T) {
	sh := offline(t).with("EVENTBUS_LOG_FORMAT", "json").with("EVENTBUS_SHARDS", "5")
	server, url := sh.serve("--shards", "2", "--max-store", "1GiB")
	sh.ok("buses", "get", "default", "--url", url, "-o", "json").says(`"shards": 2`)
	sh.ok("send", "--url", url, "--type", "kept")

	sh.start("serve", "--listen", anyLoopbackPort, "--data-dir", sh.dir+"/data").exits(1).says("error:", "data")
	sh.with("EVENTBUS_URL", "").with("EVENTBUS_LISTEN", strings.TrimPrefix(url, "http://127.0.0.1")).ok("health").says(url + " is ready")
	server.interrupt().exits(0).says(`"msg":"stopped"`)

	_, url = sh.serve("--shards", "2")
	sh.ok("tail", "--url", url, "--no-follow").says("kept")
}

func TestASecondSignalCutsAStopShort(t *testing.T) {
	sh := offline(t)
	server, url := sh.serve()
	sink := sh.start("listen", "0", "--delay", "1h")
	sh = sh.with("EVENTBUS_URL", url)
	sh.pipe("name: slow\ndelivery: {timeout: 5m}\nsink: "+sink.await(anyURL), "apply", "-f", "-").exits(0)
	sh.ok("send", "--type", "in.flight")
	sink.await("in.flight")

	server.interrupt().await("stopping")
	if server.ended() {
		t.Fatal("the first signal did not wait for the delivery")
	}
	server.interrupt().exits(exitInterrupted).says("stopped in a hurry")
}

func TestHTTPS(t *testing.T) {
	sh := offline(t)
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	cert := sh.file("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw})))
	keyFile := sh.file("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	_, url := sh.serve("--tls-cert", cert, "--tls-key", keyFile)

	sh.start("buses", "list", "--url", url).exits(1).says("--ca")
	sh.start("buses", "list", "--url", url, "--ca", keyFile).exits(1).says("holds no certificate")
	sh.ok("buses", "list", "--url", url, "--ca", cert)
	inside := sh.with("EVENTBUS_URL", "").with("EVENTBUS_LISTEN", strings.TrimPrefix(url, "https://"))
	inside.with("EVENTBUS_TLS_CERT", cert).ok("health", "--live").says(url + " is alive")
	inside.with("EVENTBUS_TLS_CERT", keyFile).start("health").exits(1).says("another certificate")
}

func TestDemoPrintsWhatEachSinkReceived(t *testing.T) {
	sh := offline(t)
	demo := sh.start("demo", "--keep")
	url := demo.await(`console is at (` + anyURL + `)`)
	demo.says(" exact 1, 2, 3 ", " prefix 1, 3 ", " suffix 3 ", " not 2 ", " all 3 ", " any 1, 2 ", " sql 1, 2, 3 ")
	sh.ok("send", "--url", url, "--type", "later")
	demo.await(`/not → 204 later`)
	demo.interrupt().exits(0)
}
