//go:build unix && !race

package faults

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"sync"
	"testing"
	"time"
)

// A certificate is its own authority, and is good for a server on loopback and for a client.
type certificate struct{ cert, key []byte } // in PEM

func newCertificate(name string) certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
	}
	return certificate{
		cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))}),
		key:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}),
	}
}

var sinkCertificate = sync.OnceValue(func() certificate { return newCertificate("sink") })

func (c certificate) files(t *testing.T) (cert, key string) {
	return writeFile(t, "cert.pem", c.cert), writeFile(t, "key.pem", c.key)
}

// must is for what fails only through a mistake in the test itself.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
