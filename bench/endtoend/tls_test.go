//go:build linux

package endtoend

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"
)

const (
	certificateFile = "cert.pem"
	keyFile         = "key.pem"
	adminSecret     = "a-secret-for-the-benchmark-only"
)

// authorization goes with every request over TLS. It is empty in a child, so that the relay sends no token.
var authorization string

// secureSink returns the address of theSink behind TLS, with a certificate that it leaves in scratch for all to use.
var secureSink = sync.OnceValue(func() string {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{NotAfter: time.Now().Add(24 * time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	for name, block := range map[string]*pem.Block{
		certificateFile: {Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))},
		keyFile:         {Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))},
	} {
		fatalIf(os.WriteFile(filepath.Join(scratch, name), pem.EncodeToMemory(block), 0o600))
	}
	authorization = "Bearer " + adminSecret
	return serveTLS(&theSink, scratch)
})

// serveTLS is serve with the certificate in a folder, which it also makes the client trust. Both speak HTTP/1.1.
func serveTLS(handler http.Handler, dir string) (url string) {
	pair := must(tls.LoadX509KeyPair(filepath.Join(dir, certificateFile), filepath.Join(dir, keyFile)))
	roots := x509.NewCertPool()
	roots.AddCert(pair.Leaf)
	client.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
	listener := must(tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{pair}}))
	go func() { panic(http.Serve(listener, handler)) }()
	return "https://" + listener.Addr().String()
}

// BenchmarkRelayTLS has TLS and a token on the way in, and TLS and signatures on the way out. The relay has TLS on both
// sides, and neither checks a token nor signs.
func BenchmarkRelayTLS(b *testing.B) {
	sink, certificate := secureSink(), filepath.Join(scratch, certificateFile)
	w := orders(usualSubscriptions)
	filters := w.settings
	w.name, w.secure = "secure", true
	w.flags = []string{"--tokens", "admin:" + adminSecret, "--tls-cert", certificate, "--tls-key", filepath.Join(scratch, keyFile), "--sink-ca", certificate}
	w.settings = func(n int) string {
		secret := base64.StdEncoding.EncodeToString(fmt.Appendf(nil, "%032d", n))
		return fmt.Sprintf(`%s,"signingsecrets":["whsec_%s"]`, filters(n), secret)
	}
	bus := singly(startBus(b, "bus", w, syncing))
	relay := singly(start(b, "relay", w, child("securerelay", sink, strconv.Itoa(w.subscriptions), scratch)))
	race(b, bus, relay)
	report(b, bus.rate()/relay.rate(), "x-relay")
}
