package delivery

import (
	"bufio"
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
)

// The types of TLS records.
const (
	alertRecord     = 21
	handshakeRecord = 22
)

// zeros is a source of randomness by which a test knows the server's random.
type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// helloRequest returns the record by which a server asks to renegotiate, which crypto/tls cannot send. It is the first
// record after a TLS 1.2 handshake with AES-128-GCM, and its keys follow from the key log as RFC 5246, 6.3 says.
func helloRequest(keyLog string) []byte {
	var clientRandom, master []byte
	must(fmt.Sscanf(keyLog, "CLIENT_RANDOM %x %x", &clientRandom, &master))
	mac := func(parts ...[]byte) []byte {
		h := hmac.New(sha256.New, master)
		h.Write(slices.Concat(parts...))
		return h.Sum(nil)
	}
	seed := slices.Concat([]byte("key expansion"), make([]byte, 32), clientRandom)
	keys := slices.Concat(mac(mac(seed), seed), mac(mac(mac(seed)), seed))
	serverKey, serverSalt := keys[16:32], keys[36:40]

	sequence, message := []byte{7: 1}, make([]byte, 4)
	header := func(size int) []byte { return []byte{handshakeRecord, 3, 3, 0, byte(size)} }
	sealed := must(cipher.NewGCM(must(aes.NewCipher(serverKey)))).
		Seal(nil, slices.Concat(serverSalt, sequence), message, slices.Concat(sequence, header(len(message))))
	return slices.Concat(header(len(sequence)+len(sealed)), sequence, sealed)
}

// crypto/tls has no server that renegotiates, so this follows the exchange only as far as the sender's consent.
func TestOnlyASenderWithACertificateRenegotiates(t *testing.T) {
	issuer := httptest.NewTLSServer(nil)
	issuer.Close()
	roots := x509.NewCertPool()
	roots.AddCert(issuer.Certificate())
	replies := make(chan byte, 1)
	url := rawSink(t, func(plain peer) {
		var keyLog bytes.Buffer
		secured := tls.Server(plain.Conn, &tls.Config{
			Certificates: issuer.TLS.Certificates, MaxVersion: tls.VersionTLS12, Rand: zeros{}, KeyLogWriter: &keyLog,
			CipherSuites: []uint16{tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256},
		})
		if (peer{secured, bufio.NewReader(secured)}).readRequest() && plain.say(string(helloRequest(keyLog.String()))) {
			replies <- must(plain.reader.ReadByte())
		}
	})
	send := func(certificates []tls.Certificate) Result {
		s := localSender(t, Config{RootCAs: roots, Certificates: certificates})
		return must(s.Endpoint(Target{URL: strings.Replace(url, "http", "https", 1)}, nil)).Send(t.Context(), message())
	}
	if result := send(issuer.TLS.Certificates); await(t, replies) != handshakeRecord {
		t.Errorf("with a certificate, no new handshake began: %+v", result)
	}
	// The dispatcher knows this error by its words.
	if result := send(nil); await(t, replies) != alertRecord || !strings.HasSuffix(fmt.Sprint(result.Err), "tls: no renegotiation") {
		t.Errorf("without a certificate: %+v", result)
	}
}
